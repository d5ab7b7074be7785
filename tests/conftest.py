import gc
import logging
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from running import require

gc.set_threshold(100_000, 50, 100)  # as the command line does
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

REFERENCE_DATA = Path(
    os.environ.get("QSTEER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")
)


@pytest.fixture(scope="session")
def reference_data():
    require(REFERENCE_DATA.is_dir(), "no reference data: set QSTEER_TEST_DATA to its folder")
    return REFERENCE_DATA


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keeps the tests out of the user's cache and off the user's cluster."""
    with pytest.MonkeyPatch.context() as patch:
        if "QSTEER_CACHE_DIR" not in os.environ:
            own = tmp_path_factory.getbasetemp()
            shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
            patch.setenv("QSTEER_CACHE_DIR", str(shared / "cache"))
        patch.delenv("RAY_ADDRESS", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_works():
    """A shell starts a background job with Ctrl-C ignored, which child processes would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command line in this process, in an empty folder: (exit code, output, errors)."""
    from qsteer.cli import main

    def run(*words):
        monkeypatch.setattr("sys.argv", ["qsteer", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("qsteer"), "handlers", [])
    return run


@pytest.fixture
def without_ray(monkeypatch):
    """Experiments run their tasks in this process, which is quicker than starting Ray."""
    from qsteer.platform.actor_pool import ActorPool
    from qsteer.platform.workers import Workers

    monkeypatch.setattr(ActorPool, "_work_off", Workers._work_off)
