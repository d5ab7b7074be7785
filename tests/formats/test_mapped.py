import numpy as np
import pytest

import qsteer
from qsteer.formats import mapped


@pytest.mark.parametrize("limit", [0, 2**26])
def test_an_array_on_disk_has_the_values_of_one_in_memory(monkeypatch, limit):
    monkeypatch.setattr(mapped, "_MOST_BYTES_IN_MEMORY", limit)
    blocks = np.split(np.arange(12, dtype=">i2"), [5, 5, 6])
    array = mapped.assembled(blocks, (3, 4), np.dtype(np.float32))
    mapped.release(array.T[1:])
    assert array.tolist() == np.arange(12).reshape(3, 4).tolist()


def test_a_fit_keeps_the_unsaved_changes_of_a_users_map(tmp_path):
    np.save(tmp_path / "y.npy", np.ones((2, 5), np.float32))
    y = np.load(tmp_path / "y.npy", mmap_mode="c")
    y *= 3
    qsteer.fit("a + 0*x", np.arange(5), y)
    assert (y == 3).all()
