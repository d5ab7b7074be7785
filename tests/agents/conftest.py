from contextlib import ExitStack
from pathlib import Path

import pytest

from qsteer.platform.cluster import ray_session

_shared = ExitStack()


@pytest.fixture(scope="module")
def ray_running():
    """One Ray for all of this folder's tests that run in a row."""
    _shared.enter_context(ray_session(cpus=2))


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    if nextitem is None or Path(__file__).parent not in nextitem.path.parents:
        _shared.close()
