"""NumPy's .npy files."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from qsteer.errors import InputError


def is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def read_npy(path: Path) -> np.ndarray:
    """A read-only memory map of real numbers. A map cannot hold objects, so none is unpickled."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, OverflowError, TokenError) as error:
        cause = "holds Python objects" if "objects" in str(error) else "is cut short or not .npy"
        raise InputError(f"{path} {cause}. Save an array of numbers with numpy.save.") from None
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(
            f"{path} holds {array.dtype} in the shape {array.shape}. Save an array of real numbers."
        )
    return array
