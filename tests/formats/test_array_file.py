from pathlib import PurePosixPath
from unittest.mock import Mock

import numpy as np
import pytest
from pyarrow.fs import LocalFileSystem

from qsteer import InputError
from qsteer.formats.array_file import read_arrays, write_arrays
from qsteer.formats.locations import S3Path


@pytest.fixture
def file(tmp_path):
    write_arrays(path := tmp_path / "a.safetensors", {"a": np.arange(9.0)})
    return path


def far(file):
    return S3Path(PurePosixPath(file), Mock(wraps=LocalFileSystem()))


def test_a_far_file_is_opened_once(file):
    assert read_arrays(path := far(file))["a"].tolist() == list(range(9))
    assert len(path.filesystem.mock_calls) == 1


@pytest.mark.parametrize("length", [None, 0, 4, 20, -1])
def test_a_missing_or_cut_file_is_named(file, length):
    if length is None:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:length])
    for path in (file, far(file)):
        with pytest.raises(InputError, match=r"a\.safetensors is missing or cut short"):
            read_arrays(path)
