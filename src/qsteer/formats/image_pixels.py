"""Pictures and arrays, brought to one size as (n, height, width, channels) bytes."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from qsteer.errors import InputError

Pixels = NDArray[np.uint8]
MOST_BYTES = 4 * 10**9
_CHANNELS = (1, 3, 4)


def check_size(source: object, size: float) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{source} holds {size / 1e9:,.1f} GB of pixels, and at most {MOST_BYTES / 1e9:g} GB "
            "are read. Use fewer or smaller images."
        )


def fitted(shape: Sequence[int], side: int) -> tuple[int, int]:
    """The height and width, shrunk if need be so that neither is more than `side`."""
    scale = min(side / max(shape[:2]), 1)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def from_files(source: Path, files: Sequence[Path | bytes], side: int) -> Pixels:
    """Decodes image files to the shape of the first. All-grey sets keep one channel."""

    def image(index: int) -> Image.Image:
        file = files[index]
        return decoded(file, file if isinstance(file, Path) else f"{source}, row {index + 1},")

    shape = fitted(image(0).size[::-1], side)
    check_size(source, len(files) * math.prod(shape) * 3)
    pixels = np.empty((len(files), *shape, 3), np.uint8)
    for index in range(len(files)):
        pixels[index] = shrunk(image(index), shape)
    return pixels[..., :1] if (pixels[..., 1:] == pixels[..., :1]).all() else pixels


def decoded(file: Any, place: object) -> Image.Image:
    """The RGB picture in a file, or in a file's bytes. `place` names it in an error."""
    try:
        with Image.open(file if isinstance(file, Path) else io.BytesIO(file)) as opened:
            return as_rgb(ImageOps.exif_transpose(opened))
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError):
        raise InputError(f"{place} is not a readable image. Remove or replace it.") from None


def as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8.
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:  # What lies under clear pixels is arbitrary.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def from_arrays(source: Path, arrays: list[np.ndarray], side: int) -> list[Pixels]:
    """Arrays of any number type and usual layout. All are scaled to bytes in the same way."""
    arrays = [_channels_last(source, array) for array in arrays]
    if any(array.dtype != np.uint8 for array in arrays):
        ends = np.array([(array.min(), array.max()) for array in arrays], float)
        if not np.isfinite(ends).all():
            raise InputError(f"{source} has pixels that are NaN or infinite. Replace them.")
        low, high = min(ends.min(), 0), ends.max()
        if low == 0 and high <= 255:
            high = 1 if high <= 1 else 255 if high > 64 else high
        scale = np.float32(255 / ((high - low) or 1))
        arrays = [((each - np.float32(low)) * scale).round().astype(np.uint8) for each in arrays]
    return [resized(array, fitted(arrays[0].shape[1:], side)) for array in arrays]


def _channels_last(source: Path, array: np.ndarray) -> np.ndarray:
    if array.ndim == 2 and (side := math.isqrt(array.shape[1])) ** 2 == array.shape[1]:
        array = array.reshape(len(array), side, side)
    if array.ndim == 3:
        array = array[..., None]
    elif array.ndim == 4 and array.shape[3] not in _CHANNELS and array.shape[1] in _CHANNELS:
        array = array.transpose(0, 2, 3, 1)
    is_images = array.ndim == 4 and array.shape[3] in _CHANNELS and array.size
    if not is_images or array.dtype.kind not in "buif":
        raise InputError(
            f"{source} has images of shape {array.shape} and type {array.dtype}. "
            "Give numbers of shape (n, height, width), with 1, 3 or 4 channels if any."
        )
    return array


def resized(pixels: Pixels, shape: Sequence[int]) -> Pixels:
    if pixels.shape[1:3] == tuple(shape):
        return pixels
    planes = pixels.transpose(0, 3, 1, 2).reshape(-1, *pixels.shape[1:3])
    small = np.stack([shrunk(Image.fromarray(each), shape) for each in planes])
    return small.reshape(len(pixels), -1, *shape).transpose(0, 2, 3, 1)


def shrunk(image: Image.Image, shape: Sequence[int]) -> Pixels:
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
