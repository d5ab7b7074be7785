import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

REFERENCE_DATA = Path(
    os.environ.get("QSTEER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")
)


def require(present, reason):
    """Skips the test where something that it needs is absent, except in CI, where it must run."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def reference_data():
    require(REFERENCE_DATA.is_dir(), "no reference data: set QSTEER_TEST_DATA to its folder")
    return REFERENCE_DATA


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keeps the tests out of the user's cache and off the user's cluster."""
    with pytest.MonkeyPatch.context() as patch:
        if "QSTEER_CACHE_DIR" not in os.environ:
            patch.setenv("QSTEER_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("RAY_ADDRESS", raising=False)
        yield
