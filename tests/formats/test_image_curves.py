import gzip
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qsteer.errors import InputError
from qsteer.formats import nifti
from qsteer.formats.image_curves import read_image_curves

AFFINE = np.array([[-2, 0.1, 0, 30], [0.1, 1.5, 0, -20], [0, 0, 4, 5], [0, 0, 0, 1]])
SERIES = np.arange(4 * 3 * 2 * 5.0).reshape(4, 3, 2, 5) * 1.25 + 3
MASK = (np.arange(24).reshape(4, 3, 2) % 5 == 0).astype(np.uint8)


def save(name, values, affine=AFFINE, kind=nib.Nifti1Image, **options):
    kind(values, affine, **options).to_filename(name)
    return Path(name)


def as_image(curves):
    return np.stack([curves.voxels.image(volume) for volume in curves.y.T], axis=-1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(nifti, "_BLOCK", 7)
    Path("scan.bval").write_text("0 10 20 30 40 \n")


@pytest.mark.parametrize(
    ("name", "options", "dtype"),
    [
        ("scan.nii", {}, np.float64),
        ("scan.nii.gz", {"dtype": np.float32}, np.float32),
        ("scan.nii.gz", {"dtype": np.int16}, np.float32),
        ("scan.nii", {"header": nib.Nifti1Header(endianness=">")}, np.float32),
        ("scan.nii.gz", {"kind": nib.Nifti2Image}, np.float64),
    ],
)
def test_voxels_are_what_nibabel_reads_in_the_smallest_type(name, options, dtype):
    curves = read_image_curves(save(name, SERIES, **options))
    assert (curves.x.tolist(), curves.y.dtype) == ([0, 10, 20, 30, 40], dtype)
    assert_allclose(as_image(curves), nib.load(name).get_fdata(), rtol=1e-7)


@pytest.mark.parametrize("name", ["scan.nii.gz", "scan.npy", "fortran.npy"])
def test_a_mask_and_a_range_keep_their_voxels_and_volumes(name):
    save("scan.nii.gz", SERIES)
    np.save("scan.npy", SERIES)
    np.save("fortran.npy", np.asfortranarray(SERIES))
    mask = save("mask.nii", MASK)
    curves = read_image_curves(Path(name), x="scan.bval", mask=mask, x_range=(10, 30))
    assert_array_equal(as_image(curves), np.where(MASK[..., None], SERIES[..., 1:4], np.nan))
    for name, y in zip(curves.names, curves.y, strict=True):
        assert name == "voxel ({}, {}, {})".format(*np.argwhere(y[0] == SERIES)[0])


def test_masks_as_tools_save_them_mark_the_same_voxels():
    scan = save("scan.nii", SERIES)
    np.save("mask.npy", MASK > 0)
    nib.Nifti1Image(MASK, AFFINE).as_reoriented([[1, -1], [0, 1], [2, -1]]).to_filename(
        "turned.nii"
    )
    for mask in (
        Path("mask.npy"),
        Path("turned.nii"),
        save("fourth axis.nii", MASK[..., None]),
        save("nan.nii", np.where(MASK, 0.4, np.nan)),
        save("scaled.nii", MASK * np.linspace(-3.3, 7, 24).reshape(MASK.shape), dtype=np.int16),
        save("unplaced.nii", MASK, np.eye(4)),
    ):
        voxels = read_image_curves(scan, mask=mask).voxels
        assert_array_equal(voxels.inside, MASK.ravel("F") > 0, err_msg=str(mask))


def test_x_is_found_beside_the_scan_only_where_it_is_the_scans_own():
    other = save("other.nii.gz", SERIES)
    with pytest.raises(InputError, match=r"no other\.bval or other\.txt beside it"):
        read_image_curves(other)
    Path("bvals").write_text("1\n2\n3\n4\n5\n")
    assert read_image_curves(other).x.tolist() == [1, 2, 3, 4, 5]


def test_an_array_is_mapped_and_may_have_an_x_for_each_curve():
    np.save("y.npy", SERIES[0, 0].astype(np.int16))
    np.save("x.npy", SERIES[1, 0])
    curves = read_image_curves(Path("y.npy"), x="x.npy")
    assert (curves.y.dtype, curves.y.flags.owndata) == (np.int16, False)
    assert_array_equal(curves.x, SERIES[1, 0])


@pytest.mark.parametrize(
    ("values", "affine", "message"),
    [
        (MASK[:3], AFFINE, r"has shape \(3, 3, 2\), but the data need \(4, 3, 2\)"),
        (MASK.T, AFFINE, r"has shape \(2, 3, 4\)"),
        (MASK, AFFINE + np.eye(4, k=3) * 6, "lies up to 3.0 voxels from the scan"),
        (0 * MASK, AFFINE, "is zero everywhere"),
    ],
)
def test_a_wrong_mask_is_named(values, affine, message):
    with pytest.raises(InputError, match=f"mask.nii {message}"):
        read_image_curves(save("scan.nii", SERIES), mask=save("mask.nii", values, affine))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (SERIES[..., :4], "has 4 volumes, but scan.bval lists 5 values"),
        (SERIES[..., 0], "is one volume"),
        (SERIES.astype(np.complex64), "holds complex"),
        (np.stack([SERIES, SERIES], axis=-1), "has shape"),
    ],
)
def test_a_wrong_scan_is_named(values, message):
    with pytest.raises(InputError, match=f"scan.nii {message}"):
        read_image_curves(save("scan.nii", values))


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz", "scan.npy"])
def test_a_file_cut_anywhere_is_refused(name):
    path = Path(name)
    np.save(path, SERIES) if name.endswith("npy") else save(name, SERIES)
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 23), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"{name} is cut short"):
            read_image_curves(path)


def test_a_changed_byte_fails_the_checksum():
    packed = bytearray(gzip.compress(save("scan.nii", SERIES.repeat(99, 0)).read_bytes(), 0))
    packed[-100] ^= 1
    Path("scan.nii.gz").write_bytes(packed)
    with pytest.raises(InputError, match="damaged"):
        read_image_curves(Path("scan.nii.gz"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array([{}] * 5), "Python objects"),
        (np.array(["a"] * 5), "<U1"),
        (np.ones(5) * 1j, "com"),
    ],
)
def test_an_array_holds_only_real_numbers(values, message):
    np.save("scan.npy", values)
    with pytest.raises(InputError, match=f"scan.npy holds {message}"):
        read_image_curves(Path("scan.npy"))


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
def test_a_map_takes_the_geometry_and_nothing_else(kind):
    scan = kind(SERIES, AFFINE, dtype=np.int16)
    scan.set_qform(np.diag([-2, 1.5, 4, 1]), "scanner")
    scan.header.set_xyzt_units("mm", "sec")
    scan.header.set_intent("time series")
    scan.header["cal_max"] = 900
    scan.to_filename("scan.nii")
    header = nifti.Nifti(Path("scan.nii")).header
    values = np.where(MASK, SERIES[..., 0] * 1e-9, np.nan).astype(np.float32)
    nifti.write_map(Path("map.nii.gz"), values, header)
    image = nib.load("map.nii.gz")
    assert_array_equal(np.asarray(image.dataobj), values, strict=True)
    for form in ("get_qform", "get_sform"):
        np.testing.assert_equal(getattr(image.header, form)(True), getattr(header, form)(True))
    assert image.header.get_zooms() == header.get_zooms()[:3]
    assert image.header.get_xyzt_units() == ("mm", "unknown")
    assert (image.header["cal_max"], image.header["intent_code"]) == (0, 0)
