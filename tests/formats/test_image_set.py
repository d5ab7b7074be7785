import gzip
import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from qsteer import InputError
from qsteer.formats.image_set import read_image_set

X = np.random.default_rng(0).integers(256, size=(18, 6, 6), dtype=np.uint8)
Y = np.repeat([0, 1, 2, 0, 1, 2], [4, 4, 4, 2, 2, 2])
PARTS = {"train": slice(12), "test": slice(12, None)}


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return file.getvalue()


def npz(folder, x=X, y=Y, names=("x_{}", "y_{}")):
    pairs = zip(names, (x, y), strict=True)
    arrays = {name.format(part): each[PARTS[part]] for name, each in pairs for part in PARTS}
    np.savez(folder / "set.npz", **arrays)
    return folder / "set.npz"


def parquet(folder, name="set-{}.parquet", cell=png):
    for part, rows in PARTS.items():
        frame = pd.DataFrame({"image": list(map(cell, X[rows])), "label": Y[rows]})
        frame.to_parquet(folder / name.format(part))
    return folder / name.format("train")


def idx(folder, suffix="", pack=bytes):
    for part, rows in zip(("train", "t10k"), PARTS.values(), strict=True):
        for name, array in (("images-idx3", X[rows]), ("labels-idx1", Y[rows].astype("u1"))):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (folder / f"{part}-{name}-ubyte{suffix}").write_bytes(pack(header + array.tobytes()))
    return folder


def class_folders(folder, parts=PARTS, change=lambda pixels: pixels):
    for part, rows in parts.items():
        for row in range(len(X))[rows]:
            (place := folder / part / str(Y[row])).mkdir(parents=True, exist_ok=True)
            (place / f"{row:02}.PNG").write_bytes(png(change(X[row])))
            for clutter in ("Thumbs.db", f"._{row:02}.PNG"):
                (place / clutter).write_text("not an image")
    return folder


SAVED = {
    "npz": npz,
    "npz's folder": lambda folder: npz(folder).parent,
    "floats, channels first, one-hot": lambda folder: npz(folder, X[:, None] / 255, np.eye(3)[Y]),
    "flat rows": lambda folder: npz(folder, X.reshape(18, -1).astype(int), Y.astype(float)),
    "other names": lambda folder: npz(folder, y=Y[:, None], names=("{}_images", "{}_labels")),
    "parquet": parquet,
    "Hugging Face": lambda folder: (
        parquet(folder, "{}-00000-of-00001.parquet", lambda each: {"bytes": png(each)}).parent
    ),
    "idx": idx,
    "idx.gz": lambda folder: idx(folder, ".gz", gzip.compress) / "train-images-idx3-ubyte.gz",
    "folders": class_folders,
    "16 bits": lambda folder: class_folders(folder, change=lambda each: each.astype("u2") * 257),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_to_save_a_set_reads_the_same(way, tmp_path):
    images = read_image_set(SAVED[way](tmp_path), side=32)
    assert np.array_equal(images.x_train, X[:12, ..., None])
    assert np.array_equal(images.x_test, X[12:, ..., None])
    assert [*images.y_train, *images.y_test] == list(Y)
    assert images.classes == ["0", "1", "2"]


def test_without_a_test_part_a_balanced_sixth_is_held_out(tmp_path):
    images = read_image_set(class_folders(tmp_path, {"": slice(None)}), side=32)
    assert sorted(images.y_test) == [0, 1, 2]
    assert len({each.tobytes() for each in (*images.x_train, *images.x_test)}) == 18


def test_images_of_mixed_sizes_and_colours_are_brought_to_one_shape(tmp_path):
    class_folders(tmp_path)
    Image.new("RGB", (50, 20), (200, 10, 10)).save(tmp_path / "test" / "2" / "red.bmp")
    images = read_image_set(tmp_path, side=4)
    assert images.x_train.shape == (12, 4, 4, 3)
    assert (images.x_test[-1] == (200, 10, 10)).all()


def damaged(path, keep=20):
    path.write_bytes(path.read_bytes()[:keep])
    return path


BROKEN = {
    "does not exist": lambda folder: folder / "absent",
    "holds no images": lambda folder: folder,
    "Name the arrays": lambda folder: npz(folder, names=("a_{}", "b_{}")),
    "Save plain arrays": lambda folder: npz(folder, y=Y.astype(object)),
    "Cannot read .*npz": lambda folder: damaged(npz(folder)),
    "6 images and labels of shape": lambda folder: npz(folder, y=Y[:-1]),
    "NaN or infinite": lambda folder: npz(folder, X * np.nan),
    "in 1 classes": lambda folder: npz(folder, y=0 * Y),
    "test images of the class '7'": lambda folder: npz(folder, y=np.append(Y[:-1], 7)),
    "as Parquet": lambda folder: damaged(parquet(folder)),
    "row 1, is not a readable image": lambda folder: parquet(folder, cell=lambda _: "a.png"),
    "not a whole IDX": lambda folder: damaged(idx(folder) / "train-images-idx3-ubyte"),
    "01.PNG is not": lambda folder: damaged(class_folders(folder) / "train/0/01.PNG").parents[2],
    "several image sets": lambda folder: npz(parquet(folder).parent).parent,
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_set_is_refused_with_its_cause(message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_image_set(BROKEN[message](tmp_path), side=32)
