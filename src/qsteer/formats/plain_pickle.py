"""Reads pickles of arrays and plain containers, and runs none of their code.

Not even NumPy's own constructors are called, since they trust their arguments. Stand-ins note what
the file says, and arrays are then built from the bytes.
"""

import io
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from qsteer.errors import InputError

_PLAIN_TYPE = re.compile(r"[biufSUO]\d{1,4}")


def text(value: Any) -> str:
    """Python 2's strings arrive as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


class _Type:
    def __init__(self, code: Any, *_: Any) -> None:
        self.code, self.order = text(code), "="

    def __setstate__(self, state: Any) -> None:
        self.order = text(state[1])
        if self.code[0] == "U":  # The code counts bytes in some versions, and characters in others.
            self.code = f"U{state[5] // 4}"

    def filled(self, data: Any) -> np.ndarray:
        if not (_PLAIN_TYPE.fullmatch(self.code) and self.order in ("<", ">", "=", "|")):
            raise ValueError(f"arrays of type {self.code!r:.20} are not read")
        if self.code[0] == "O":
            return np.fromiter(data, object)
        return np.frombuffer(data, self.order + self.code)


class _Array:
    def __init__(self, *_: Any) -> None:
        self.array = np.empty(0)

    def __setstate__(self, state: Any) -> None:
        shape, kind, is_fortran, data = state[-4:]
        self.array = _from_buffer(data, kind, shape, "F" if is_fortran else "C")

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.array, dtype)


def _from_buffer(data: Any, kind: _Type, shape: Any, order: Any) -> np.ndarray:
    return _Type.filled(kind, data).reshape(shape, order=order)


def _scalar(kind: _Type, data: Any) -> Any:
    return _Type.filled(kind, data).item()


def _bytes(characters: str = "", _encoding: str = "") -> bytes:
    return characters.encode("latin-1")


_STAND_INS: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): _Type,
    ("numpy", "ndarray"): _Array,
    ("numpy", "matrix"): _Array,
    ("numpy", "_reconstruct"): _Array,
    ("numpy", "_frombuffer"): _from_buffer,
    ("numpy", "scalar"): _scalar,
    ("_codecs", "encode"): _bytes,
    ("__builtin__", "bytes"): _bytes,
    ("collections", "OrderedDict"): dict,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (stand_in := _STAND_INS.get((module.partition(".")[0], name))) is None:
            raise ValueError(f"it asks for {f'{module}.{name}'!r:.60}, which is never run")
        # A pickle may set attributes on what it is given, so it gets something of its own.
        return lambda *arguments: stand_in(*arguments)


def read_plain_pickle(path: Path) -> Any:
    """What the file holds. Pass the arrays in it to `np.asarray`."""
    try:
        return _Unpickler(io.BytesIO(path.read_bytes()), encoding="bytes").load()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except Exception as error:  # A damaged pickle can raise anything.
        raise InputError(
            f"Cannot read {path}: {str(error) or 'it is damaged'}. "
            "Give a whole pickle of only arrays, numbers, strings, lists and dictionaries."
        ) from None
