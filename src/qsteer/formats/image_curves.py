"""Curves from the voxels of a NIfTI image or a .npy array, and maps that go with them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from qsteer.errors import InputError
from qsteer.formats.curves import Curves, Range, within
from qsteer.formats.npy import is_npy, read_npy
from qsteer.formats.value_list import read_x
from qsteer.formats.voxels import VoxelNames, Voxels

_NIFTI_SUFFIXES = (".nii.gz", ".nii")


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(_NIFTI_SUFFIXES)


def is_image(path: Path) -> bool:
    return is_nifti(path) or is_npy(path)


def read_image_curves(
    path: Path, *, x: str | None = None, mask: Path | None = None, x_range: Range | None = None
) -> Curves:
    """A curve for each voxel in the `mask`, along the last axis.

    `x` is a file, by default the one beside the image: a list, or an image of the same shape.
    """
    if is_nifti(path):
        from qsteer.formats.nifti import Nifti  # late, since tables never need NiBabel

        scan = Nifti(path)
        if scan.volumes == 1:
            raise InputError(
                f"{path} is one volume, of shape {scan.shape}. Give a 4-D series, with a volume "
                "for each x value."
            )
        voxels, points, unit = Voxels(scan.shape, "F", header=scan.header), scan.volumes, "volume"
    else:
        array = np.atleast_2d(read_npy(path))
        voxels = Voxels(array.shape[:-1], "C" if array.flags.c_contiguous else "F")
        points, unit = array.shape[-1], "point"
    if mask:
        voxels = _masked(voxels, mask)

    x_path = Path(x) if x else _x_beside(path)
    if is_nifti(x_path) or (is_npy(x_path) and read_npy(x_path).squeeze().ndim > 1):
        values, label, chosen = voxels.pick(read_map(x_path, voxels, points)), "x", None
    else:
        values, label = read_x(x_path)
        if len(values) != points:
            where = "" if is_nifti(path) else f" on the last axis of its shape {array.shape}"
            raise InputError(
                f"{path} has {points} {unit}s{where}, but {x_path} lists {len(values)} values. "
                f"Give one x value per {unit} with --x."
            )
        chosen = within(path, values, x_range)
        values = values[chosen]

    if is_nifti(path):
        y = scan.read(voxels.inside, chosen)
    else:
        y = voxels.pick(array)
        y = y if chosen is None or chosen.all() else y[:, chosen]
    if chosen is None and x_range:
        y = np.where(within(path, values, x_range), y, np.nan)
    notes = () if x else (f"x is read from {x_path}.",)
    return Curves(values, y, VoxelNames(voxels), label, chosen=chosen, voxels=voxels, notes=notes)


def read_array(path: Path, voxels: Voxels | None, is_mask: bool = False) -> np.ndarray:
    """A NIfTI or .npy file's values. A NIfTI image is checked against the place of `voxels`."""
    if is_npy(path):
        return read_npy(path)
    if not is_nifti(path):
        raise InputError(f"{path} is not an image. Give a .nii, .nii.gz or .npy file.")
    from qsteer.formats.nifti import Nifti

    values = Nifti(path).on_grid(voxels.header if voxels else None, zero_is_exact=is_mask)
    return values[..., 0] if values.shape[-1] == 1 else values


def read_map(path: Path, voxels: Voxels, points: int = 0, is_mask: bool = False) -> np.ndarray:
    """An image with a value for each voxel, or a curve of so many `points`."""
    values = read_array(path, voxels, is_mask)
    shape = (*voxels.shape, points) if points else voxels.shape
    if not has_shape(values, shape):
        raise InputError(
            f"{path} has shape {values.shape}, but the data need {shape}. "
            f"Give a {'mask' if is_mask else 'map'} on the same grid."
        )
    return values.reshape(shape)


def has_shape(values: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Axes of length one do not count: a slice is often saved without its third."""
    return values.squeeze().shape == tuple(length for length in shape if length != 1)


def _masked(voxels: Voxels, path: Path) -> Voxels:
    values = voxels.pick(read_map(path, voxels, is_mask=True))
    inside = np.asarray((values != 0) & ~np.isnan(values))
    if not inside.any():
        raise InputError(f"{path} is zero everywhere. Give a mask that marks the voxels to fit.")
    return replace(voxels, inside=inside)


def _x_beside(path: Path) -> Path:
    """The file with the image's own name, or else the folder's only one named like FSL's bvals."""
    stem = path.name[: -len(".nii.gz")] if path.suffix.lower() == ".gz" else path.stem
    for suffix in (".bval", ".bvals", ".txt"):
        if (own := path.with_name(stem + suffix)).is_file():
            return own
    shared = [each for each in path.parent.glob("bval*") if each.is_file() and not is_image(each)]
    if len(shared) != 1:
        raise InputError(
            f"{path} has no {stem}.bval or {stem}.txt beside it. "
            "Give a file of its x values with --x."
        )
    return shared[0]
