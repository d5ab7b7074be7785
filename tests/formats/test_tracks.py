import os
import pickle
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from made_tracks import germs_part, tracks_of, write_germs
from qsteer import InputError
from qsteer.formats.plain_pickle import read_plain_pickle
from qsteer.formats.track_sources import read_tracks
from qsteer.formats.track_splits import with_every_split
from qsteer.formats.tracks import TEST, TRAIN, VALIDATION, load_tracks, save_tracks


@pytest.fixture
def turntable(tmp_path):
    """A picture's grey level is half its angle."""
    folder = tmp_path / "coil"
    folder.mkdir()
    for name, mode, size in (
        ("obj2", "RGB", (9, 9)),
        ("obj10", "L", (30, 12)),
        ("é", "RGBA", (5, 7)),
    ):
        for angle in range(0, 360, 30):
            image = Image.new("L", size, angle // 2).convert(mode)
            image.save(folder / f"{name}__{angle}.png")
    return folder


@pytest.fixture
def manifest(turntable):
    rows = [
        (f"coil/{name}__{angle}.png", name, track, angle)
        for name in ("obj2", "obj10")
        for track, angles in (("a", (0, 30, 90)), ("b", (120, 150, 180)), ("c", (210, 240, 270)))
        for angle in angles
    ]
    return pd.DataFrame(rows, columns=["image", "label", "track", "angle"])


@pytest.fixture
def read(tmp_path):
    def read(frame, **options):
        frame.to_csv(tmp_path / "m.csv", index=False, **options)
        return read_tracks(tmp_path / "m.csv", 8)

    return read


def test_a_folder_and_its_zip_give_one_wrapping_track_for_each_object(turntable, tmp_path):
    (turntable / "obj2__60.png").unlink()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file in turntable.iterdir():
            archive.write(file, f"inside/{file.name}")
        archive.writestr("__MACOSX/inside/._obj2__0.png", "junk")
        archive.writestr("README.txt", "words")
    for path in (turntable, tmp_path / "a.zip"):
        tracks = read_tracks(path, 8)
        assert tracks.names == ("obj2", "obj10", "é") and tracks.wraps.all()
        assert tracks.values.shape == (35, 8, 8, 3)
        assert (tracks.values == tracks.angle[:, None, None, None] // 2).all()
    save_tracks(tmp_path / "t", tracks)
    assert all(
        map(np.array_equal, vars(load_tracks(tmp_path / "t")).values(), vars(tracks).values())
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("obj2__15.png", r"obj2__15.png is not a readable image"),
        ("obj3__0.png", r"obj3__0.png: this track of 'obj3' has only one frame"),
        ("cover.png", r"cover.png has no angle"),
        ("obj2__030.jpg", r"show one object at one angle"),
    ],
)
def test_a_stray_file_on_a_turntable_is_named(turntable, name, message):
    (turntable / name).write_bytes(b"junk")
    with pytest.raises(InputError, match=message):
        read_tracks(turntable, 8)


def test_coil_100_is_100_turntables_of_72_frames(reference_data):
    tracks = read_tracks(reference_data / "rotation/coil-100.zip", 8)
    assert tracks.names == tuple(f"obj{i}" for i in range(1, 101)) and tracks.wraps.all()
    assert tracks.angle.tolist() == list(range(0, 360, 5)) * 100


def test_a_turntable_gives_each_split_frames_of_its_own(turntable):
    tracks = with_every_split(read_tracks(turntable, 8))
    for split, first in ((TRAIN, 0), (TEST, 30), (VALIDATION, 60)):
        part = tracks.where(tracks.split == split)
        assert part.angle.tolist() == list(range(first, 360, 90)) * 3 and part.wraps.all()


def test_several_tracks_of_an_object_are_held_out_whole(manifest, read):
    tracks = with_every_split(read(manifest))
    assert tracks.split.tolist() == [TRAIN, VALIDATION, TEST] * 2
    assert (np.diff(tracks.first) == 3).all() and not tracks.wraps.any()


def test_a_manifest_reads_the_same_however_it_is_written(manifest, read):
    plain = read(manifest)
    messy = manifest.sample(frac=1, random_state=0).assign(note="x", angle=lambda f: f.angle + 0.0)
    messy["image"] = messy["image"].str.replace("/", "\\")
    messy = messy.rename(columns={"angle": "Angle (deg)", "label": " LABEL"}).iloc[:, ::-1]
    other = read(messy, sep=";", decimal=",", encoding="utf-8-sig")
    assert all(map(np.array_equal, vars(plain).values(), vars(other).values()))
    assert (plain.values[:, 0, 0, 0] == plain.angle // 2).all()


@pytest.mark.parametrize("column", ["label", "track"])
def test_names_may_be_words_in_the_first_rows_and_numbers_later(manifest, read, column):
    tracks = read(manifest.replace({column: {"obj10": "007", "b": "2", "c": "3"}}))
    assert len(tracks.label) == 6 and len(tracks.track) == 18
    assert set(tracks.names) == {"obj2", "007" if column == "label" else "obj10"}


def test_an_image_in_two_tracks_is_pointed_out(manifest, read, caplog):
    read(manifest)
    assert not caplog.text
    read(changed(manifest, 3, image=manifest["image"][0]))
    assert "obj2__0.png (1 in all) are in several tracks" in caplog.text


def test_one_short_track_in_whole_degrees_is_not_taken_for_radians(manifest, read):
    manifest.loc[:2, "angle"] = 0, 2, 5
    assert read(manifest).angle[:3].tolist() == [0, 2, 5]


def test_arms_and_splits_are_kept(manifest, read):
    manifest["arm"] = manifest["track"].map({"a": "Left", "b": "right", "c": "left"})
    manifest["split"] = manifest["track"].map({"a": "train", "b": "Test", "c": "val"})
    tracks = read(manifest)
    assert tracks.arms == ("left", "right")
    assert set(zip(tracks.split, tracks.arm, strict=True)) == {
        (TRAIN, 0),
        (VALIDATION, 0),
        (TEST, 1),
    }


@pytest.mark.parametrize(
    "box", [{"left": 10, "top": 0, "right": 20, "bottom": 5}, {"x": 10, "y": 0, "w": 10, "h": 5}]
)
def test_an_image_is_cut_to_its_box(manifest, read, tmp_path, box):
    pixels = np.zeros((20, 30), np.uint8)
    pixels[:5, 10:20] = 200
    Image.fromarray(pixels).save(tmp_path / "boxed.png")
    assert (read(manifest.assign(image="boxed.png", **box)).values == 200).all()


def changed(frame, row, **cells):
    frame = frame.astype(object)
    for name, cell in cells.items():
        frame.loc[row, name] = cell
    return frame


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: changed(f, 3, image="gone.png"), r"line 5: there is no file .*gone.png"),
        (lambda f: changed(f, 3, image="m.csv"), r"line 5: .*m.csv is not a readable image"),
        (lambda f: changed(f, 4, track="z"), r"line 6 .track 'z'.* has only one frame"),
        (lambda f: changed(f, 4, angle="north"), r"line 6, column 'angle': 'north' is not a n"),
        (lambda f: changed(f, 4, label=""), r"line 6, column 'label': '' is empty"),
        (lambda f: f.assign(angle=np.radians(f.angle)), r"line 2: .* looks like radians"),
        (lambda f: f.assign(split=["train"] * 9 + ["test"] * 9), r"line 11 .*'obj10' is missing"),
        (lambda f: f.assign(split="trian"), r"'trian' is no split"),
        (lambda f: f.drop(columns="track"), r"no column 'track'"),
        (lambda f: f.assign(left=1, top=1), r"part of a bounding box"),
        (lambda f: f.assign(x=0.1, y=0.1, w=0.5, h=0.5), r"line 2: the box .* holds nothing"),
        (lambda f: f[:9], r"has 1 object"),
    ],
)
def test_a_wrong_manifest_names_the_row(manifest, read, change, message):
    with pytest.raises(InputError, match=message):
        read(change(manifest))


@pytest.mark.parametrize(
    ("angles", "expected", "wraps"),
    [
        ([0, 30, 60, 300, 330], [-60, -30, 0, 30, 60], False),
        ([-170, -140, 140, 170], [-220, -190, -170, -140], False),
        ([0, 60, 120, 180], None, False),
        ([0, 180], None, False),
        ([0, 120, 240], None, True),
        ([0, 90, 180, 270, 360], None, True),
        ([0, 180, 360, 540], None, False),
    ],
)
def test_only_a_whole_circle_wraps(angles, expected, wraps):
    tracks = tracks_of(angles, np.zeros((len(angles), 2)))
    assert (tracks.angle.tolist(), tracks.wraps[0]) == (expected or angles, wraps)


def python2(array):
    """A float64 matrix as Python 2's NumPy pickled it, with its bytes in a str."""
    shape = b"".join(b"K" + bytes([size]) for size in array.shape)
    return (
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01("
        + shape
        + b"tcnumpy\ndtype\nU\x02f8K\x00K\x01\x87R(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xff"
        + b"K\x00tb\x89T"
        + struct.pack("<i", array.nbytes)
        + array.tobytes()
        + b"tb"
    )


def test_python_2_pickles_give_degrees_and_the_training_dictionarys_labels(tmp_path):
    beliefs = np.array([[1, 0], [0.75, 0.25], [0.5, 0.5], [0.25, 0.75]])
    arrays = beliefs, np.array([512.0, 0, 0, 2048]), np.array([0.0, 0, 1, 1]), np.zeros(4)
    for part, names in (("train", b"U\x01aK\x00U\x01bK\x01"), ("test", b"U\x01bK\x00U\x01aK\x01")):
        content = b"\x80\x02](" + b"".join(map(python2, arrays)) + b"}(" + names + b"ue."
        (tmp_path / f"{part}-left.pickle").write_bytes(content)
    tracks = read_tracks(tmp_path / "test-left.pickle", 8)
    assert (tracks.names, tracks.arms) == (("a", "b"), ("left",))
    assert tracks.angle.tolist() == [0, 45, 0, 180, 0, 180, 0, 45]
    assert np.exp(tracks.values[:, 0]) == pytest.approx([0.75, 1, 0.5, 0.25, 0.5, 0.25, 0.75, 1])
    assert np.isfinite(tracks.values).all()


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
def test_plain_pickles_read_as_pickle_reads_them(tmp_path, protocol):
    arrays = [
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.arange(3, dtype=">i4"),
        np.array(["é", "bc"]),
        np.array(["a", 1], object),
        np.float32(1.5),
    ]
    (tmp_path / "a").write_bytes(pickle.dumps(arrays, protocol))
    assert all(map(np.array_equal, read_plain_pickle(tmp_path / "a"), arrays))


def test_joint_positions_that_may_be_degrees_are_pointed_out(tmp_path, caplog):
    part = germs_part(np.random.default_rng(0), 2)
    part[1] *= 360 / 4096
    (tmp_path / "train-left.pickle").write_bytes(pickle.dumps(part))
    read_tracks(tmp_path, 8)
    assert "turns only 15°" in caplog.text


def test_a_pickle_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "train-left.pickle").write_bytes(pickle.dumps([Trap()]))
    with pytest.raises(InputError, match=r"train-left.pickle: it asks for .*mkdir"):
        read_tracks(tmp_path, 8)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("item", "change", "message"),
    [
        (0, np.log, "row 1: its belief is not"),
        (0, lambda x: x[:, :5], "other objects"),
        (1, lambda p: p[1:], "another layout"),
        (1, lambda p: p * np.pi / 2048, "radians"),
        (2, lambda y: y + 1, "not in the dictionary"),
        (4, lambda names: {b"new" + name: i for name, i in names.items()}, "missing from training"),
    ],
)
def test_a_wrong_pickle_is_named(tmp_path, item, change, message):
    part = germs_part(np.random.default_rng(0), 1)
    part[item] = change(part[item])
    (write_germs(tmp_path) / "test-left.pickle").write_bytes(pickle.dumps(part))
    with pytest.raises(InputError, match=f"test-left.pickle.*{message}"):
        read_tracks(tmp_path, 8)
