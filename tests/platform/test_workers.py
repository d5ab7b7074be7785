import os
import re
from functools import partial

import numpy as np
import pytest

from qsteer import InputError, RunError
from qsteer.models.model import Model
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.cluster import ray_session
from qsteer.platform.dispatch import Dispatch
from qsteer.platform.progress import progress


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


@pytest.mark.parametrize(
    ("crash", "message"),
    [(partial(int, "x"), "ValueError: invalid literal"), (partial(os._exit, 1), "died 3 times")],
)
def test_a_step_that_always_crashes_is_reported_once_the_others_are_done(pool, crash, message):
    answers, tasks = [], [[partial(abs, -n)] for n in range(200)]
    with pytest.raises(RunError, match=f"^Sums: 1 of 201 failed, the first with .*{message}"):
        pool.run("Sums", [*tasks[:50], [crash], *tasks[50:]], finish=answers.append)
    assert sorted(answers) == list(range(200))


def test_quick_steps_travel_together_and_a_shared_value_only_once(pool, monkeypatch):
    def look(shared):
        shared.value[0] += 1
        return shared.value[0]

    calls, watch, counts = [], Dispatch._watch, []
    monkeypatch.setattr(Dispatch, "_watch", lambda *given: calls.append(watch(*given)))
    shared = pool.share(np.zeros(100_000))
    pool.run("Looks", [[partial(look, shared)]] * 2000, finish=counts.append)
    assert (len(counts), counts.count(1) <= 2, len(calls) < 100) == (2000, True, True)


@pytest.mark.parametrize("terminal", [True, False])
def test_a_progress_bar_estimates_the_time_left_on_a_terminal_only(monkeypatch, capsys, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    with progress("Work", 10) as advance:
        advance()
        advance()
    shown = re.sub(r"\x1b\[[\d;?]*\w", "", capsys.readouterr().err)
    assert bool(re.search(r"2/10 .* left \d:\d\d:\d\d", shown)) == terminal
