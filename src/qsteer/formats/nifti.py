"""NIfTI images, read a volume at a time and written as plain floats."""

import io
import itertools
import logging
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.openers import ImageOpener
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation, ornt_transform
from nibabel.spatialimages import HeaderDataError

from qsteer.arrays import BoolArray
from qsteer.errors import InputError
from qsteer.formats.mapped import assembled

log = logging.getLogger(__name__)

_GEOMETRY = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z", "dim_info"),
)
_MOST_SHIFT = 0.1  # in voxels
_BLOCK = 1 << 18  # values in one read or write
_BEST_COMPRESSION = 1032  # that deflate can reach


class Nifti:
    """An image of `shape`, three axes in space, with `volumes` values in each voxel."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading():
            size = path.stat().st_size
            image: Any = nibabel.load(path)
        self.header, self._stored = image.header, image.dataobj
        if not isinstance(image, nibabel.Nifti1Image):
            raise InputError(f"{path} is not a NIfTI volume. Convert it to one.")
        self.shape: tuple[int, ...] = (*image.shape, 1, 1)[:3]
        self.volumes = math.prod(image.shape[3:])
        if self._stored.dtype.kind not in "iuf":
            raise InputError(f"{path} holds complex or colour values. Save their magnitude.")
        if min(image.shape) < 1 or self.volumes != max(image.shape[3:], default=1):
            raise InputError(f"{path} has shape {image.shape}. Give one series of 3-D volumes.")
        room = size * (_BEST_COMPRESSION if path.suffix.lower() == ".gz" else 1)
        if room < math.prod(image.shape) * self._stored.dtype.itemsize:
            raise self._damaged(f"it is too small for the shape {image.shape}")

    def read(self, inside: BoolArray | None = None, chosen: BoolArray | None = None) -> np.ndarray:
        """The (voxels, volumes) that are `inside` and `chosen`, with voxels in Fortran order.

        Values keep their stored type, or become the smallest floats that hold their scaling.
        """
        stored, size = self._stored, math.prod(self.shape)
        scaled = (stored.slope, stored.inter) != (1, 0)
        dtype = np.result_type(stored.dtype, np.float32) if scaled else stored.dtype
        chosen = np.ones(self.volumes, bool) if chosen is None else chosen
        count = size if inside is None else inside.sum()
        shape = int(chosen.sum()), int(count)
        return assembled(self._blocks(inside, chosen, scaled), shape, dtype.newbyteorder("=")).T

    def _blocks(
        self, inside: BoolArray | None, chosen: BoolArray, scaled: bool
    ) -> Iterator[np.ndarray]:
        stored, size = self._stored, math.prod(self.shape)
        with self._reading(), ImageOpener(str(self.path)) as file:
            file.seek(stored.offset)
            for wanted, first in itertools.product(chosen, range(0, size, _BLOCK)):
                length = min(_BLOCK, size - first) * stored.dtype.itemsize
                if len(data := file.read(length)) < length:
                    raise EOFError("it ends before its last voxel")
                if wanted:
                    block = np.frombuffer(data, stored.dtype)
                    block = block if inside is None else block[inside[first : first + _BLOCK]]
                    yield self._scale(block) if scaled else block
            file.read(1)  # gzip checks its checksum on reaching the end

    def on_grid(self, scan: Any, zero_is_exact: bool = False) -> np.ndarray:
        """The image (*shape, volumes), with its axes turned like those of the header `scan`.

        With `zero_is_exact`, the stored integer that scales to nearest zero is zero.
        """
        values = self.read().reshape(*self.shape, -1, order="F")
        if zero_is_exact and self._stored.inter and self._stored.dtype.kind != "f":
            values = np.where(abs(values) < abs(self._stored.slope) * 0.51, 0, values)
        if scan is None:
            return values
        own, wanted = self.header.get_best_affine(), scan.get_best_affine()
        if not (_is_placed(self.header) and _is_placed(scan)):
            if not np.allclose(own, wanted):
                log.warning("%s or the scan has no position, so voxels match by index.", self.path)
            return values
        turn = ornt_transform(io_orientation(own), io_orientation(wanted))
        values, own = apply_orientation(values, turn), own @ inv_ornt_aff(turn, self.shape)
        if values.shape[:3] == scan.get_data_shape()[:3]:
            corners = np.array(list(itertools.product(*((0, n) for n in values.shape[:3]), [1])))
            shift = abs(corners @ (np.linalg.solve(wanted, own) - np.eye(4)).T).max()
            if shift > _MOST_SHIFT:
                raise InputError(
                    f"{self.path} lies up to {shift:.1f} voxels from the scan, by their affines. "
                    "Resample it onto the scan's grid, or copy the scan's geometry to it."
                )
        return values

    def _scale(self, block: np.ndarray) -> np.ndarray:
        return block * np.float64(self._stored.slope) + self._stored.inter

    def _damaged(self, cause: object) -> InputError:
        return InputError(
            f"{self.path} is cut short, damaged or not NIfTI: {cause}. Copy or convert it again."
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise InputError(
                f"Cannot read {self.path}: {error.strerror}. Check the path."
            ) from None
        except (
            OSError,
            EOFError,
            ValueError,
            zlib.error,
            ImageFileError,
            HeaderDataError,
        ) as error:
            raise self._damaged(error) from None


def _is_placed(header: Any) -> bool:
    """Whether the header says where the image lies. Scripts write the identity for "unknown"."""
    affine = header.get_best_affine()
    is_real = np.isfinite(affine).all() and np.linalg.det(affine) and (affine != np.eye(4)).any()
    return bool(is_real and (header["qform_code"] or header["sform_code"]))


def write_map(path: Path, image: np.ndarray, scan: Any) -> None:
    """Writes a 3-D array of floats as .nii.gz. Of the header `scan` it takes only the geometry."""
    header = type(scan)()
    header.set_data_dtype(image.dtype)
    header.set_data_shape(image.shape)
    header.set_slope_inter(1, 0)
    for key in _GEOMETRY:
        header[key] = scan[key]
    header["pixdim"][:4] = scan["pixdim"][:4]
    header["xyzt_units"] = scan["xyzt_units"] % 8  # the units of space, without those of time
    start = io.BytesIO()
    header.write_to(start)
    flat = image.ravel(order="F")
    with path.open("wb") as file:
        packer = zlib.compressobj(1, wbits=31, strategy=_strategy(flat))
        file.write(packer.compress(start.getvalue().ljust(header.get_data_offset(), b"\0")))
        for first in range(0, len(flat), _BLOCK):
            file.write(packer.compress(flat[first : first + _BLOCK].tobytes()))
        file.write(packer.flush())


def _strategy(flat: np.ndarray) -> int:
    """Searching noisy floats for repeats takes most of deflate's time, and finds none."""
    sample = flat[:: len(flat) // 1000 + 1]
    is_noisy = 2 * len(np.unique(sample)) > len(sample)
    return zlib.Z_HUFFMAN_ONLY if is_noisy else zlib.Z_DEFAULT_STRATEGY
