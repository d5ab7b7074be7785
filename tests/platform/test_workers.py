import os
import re
from functools import partial
from pathlib import Path

import pytest

from qsteer import InputError
from qsteer.models.model import Model
from qsteer.platform.cluster import ray_session
from qsteer.platform.progress import progress
from qsteer.platform.workers import ActorPool


@pytest.fixture(scope="module")
def ray_running():
    with ray_session(cpus=2):
        yield


@pytest.fixture
def pool(ray_running, tmp_path):
    with ActorPool(2, None, False, tmp_path) as workers:
        yield workers


def test_a_tasks_steps_run_in_order_on_actors(pool, tmp_path):
    def note(path, step):
        with path.open("a") as file:
            file.write(f"{step}:{os.getpid() != driver} ")

    driver, paths = os.getpid(), [tmp_path / name for name in "abc"]
    pool.run(
        "steps", [[partial(note, path, step) for step in range(3)] for path in paths], gpu=True
    )
    assert [path.read_text() for path in paths] == ["0:True 1:True 2:True "] * 3


def test_a_step_whose_actor_dies_runs_again(pool, tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        (tmp_path / "done").touch()

    pool.run("fault", [[die_once]])
    assert (tmp_path / "done").exists()


def test_an_actors_error_arrives_as_itself(pool):
    with pytest.raises(InputError, match=r"^Unknown model 'nonsense'"):
        pool.run("error", [[partial(Model.of, "nonsense")]])


def test_workers_that_cannot_see_the_run_folder_get_no_work(ray_running, tmp_path):
    with (
        ActorPool(1, None, False, tmp_path / "absent") as pool,
        pytest.raises(InputError, match="cannot see"),
    ):
        pool.run("unshared", [[partial(Path.touch, tmp_path / "ran")]])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("terminal", [True, False])
def test_a_progress_bar_estimates_the_time_left_on_a_terminal_only(monkeypatch, capsys, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    with progress("Work", 10) as advance:
        advance()
        advance()
    shown = re.sub(r"\x1b\[[\d;?]*\w", "", capsys.readouterr().err)
    assert bool(re.search(r"2/10 .* left \d:\d\d:\d\d", shown)) == terminal
