import glob
import os
import signal
from functools import partial
from pathlib import Path

import pytest
from ray import tune

from qsteer import InputError, RunError
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.trials import reports_of, run_trials
from qsteer.tune_configs.searches import tune_config


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with ActorPool(1, None, False, tmp_path_factory.getbasetemp()) as workers:
        yield workers


@pytest.fixture(autouse=True)
def few_retries(monkeypatch):
    monkeypatch.setattr("qsteer.platform.trials._RETRIES", 1)


def test_trials_get_the_pools_cpus_and_resume_after_ctrl_c(pool, tmp_path, capfd):
    def train(config):
        for epoch in range(3):
            tune.report({"loss": config["x"] / (epoch + 1), "pid": os.getpid()})

    class Interrupt(tune.Callback):
        def on_trial_complete(self, iteration, trials, trial, **_):
            if len(trials) == 2 and not (tmp_path / "sent").exists():
                (tmp_path / "sent").touch()
                signal.raise_signal(signal.SIGINT)

    def search():
        config = tune_config("tpe", metric="loss", mode="min", max_epochs=3, budget_epochs=16)
        space, folder = {"x": tune.uniform(0, 1)}, RunFolder(tmp_path)
        return run_trials(
            "tpe", train, space, config, folder, pool, reports=15, callbacks=[Interrupt()]
        )

    pool.run("before", [[partial(Path.touch, tmp_path / "before")]])
    with pytest.raises(KeyboardInterrupt):
        search()
    results = search()
    assert [result.metrics["training_iteration"] for result in results] == [3] * 5
    assert len({result.metrics["pid"] for result in results}) <= 2
    assert len(list(tmp_path.glob("tune/tpe/trial_*/events.out.tfevents.*"))) >= 5
    assert capfd.readouterr() == ("", "")
    pool.run("after", [[partial(Path.touch, tmp_path / "after")]])
    assert (tmp_path / "after").exists()


def test_a_trials_error_arrives_as_itself_and_the_trial_is_tried_again(pool, tmp_path):
    def train(config):
        if not (tmp_path / "mended").exists():
            raise InputError("It is broken.")
        return {"loss": 1.0}

    arguments = "one", train, {}, tune.TuneConfig(), RunFolder(tmp_path), pool
    with pytest.raises(InputError, match=r"^It is broken"):
        run_trials(*arguments, reports=1)
    (tmp_path / "mended").touch()
    assert run_trials(*arguments, reports=1)[0].metrics["loss"] == 1


class Counter(tune.Trainable):
    """Counts to six, and logs each step. Its name says what befalls it."""

    def setup(self, config):
        self.count = 0

    def reset_config(self, config):
        if config["name"] == "unlucky":
            os._exit(1)
        self.count = 0
        return True

    def step(self):
        self.count += 1
        log = Path(self.config["log"], f"{self.config['name']}.txt")
        with log.open("a") as file:
            file.write(str(self.count))
        if self.config["name"] == "broken":
            raise ZeroDivisionError("always")
        if log.read_text() == "1234" and self.config["name"] in ("killed", "torn"):
            for saved in log.parent.glob("tune/*/*=torn*/checkpoint_*/count"):
                saved.write_text("")
            os._exit(1)
        return {"count": self.count, "done": self.count == 6}

    def save_checkpoint(self, folder):
        Path(folder, "count").write_text(str(self.count))

    def load_checkpoint(self, folder):
        self.count = int(Path(folder, "count").read_text())


def count(names, pool, folder):
    space = {"name": tune.grid_search(names), "log": str(folder)}
    every_step = tune.CheckpointConfig(checkpoint_frequency=1)
    arguments = "count", Counter, space, tune.TuneConfig(), RunFolder(folder), pool
    return run_trials(*arguments, reports=6, checkpoint_config=every_step)


def test_a_killed_trial_goes_on_from_its_checkpoint_or_starts_over_if_that_is_torn(pool, tmp_path):
    assert [each.metrics["count"] for each in count(["killed", "torn"], pool, tmp_path)] == [6, 6]
    assert (tmp_path / "killed.txt").read_text() == "1234456"
    assert (tmp_path / "torn.txt").read_text() == "1234123456"


def test_a_trial_gets_a_new_actor_if_the_one_handed_on_to_it_dies(pool, tmp_path):
    assert [each.metrics["count"] for each in count(["sound", "unlucky"], pool, tmp_path)] == [6, 6]


def test_a_trial_that_always_crashes_is_reported_and_the_others_are_kept(pool, tmp_path):
    for _ in range(2):
        with pytest.raises(RunError, match=r"1 of 2 trials failed.* ZeroDivisionError: always"):
            count(["broken", "sound"], pool, tmp_path)
    assert (tmp_path / "sound.txt").read_text() == "123456"


def test_a_damaged_search_keeps_its_budget_and_only_starts_over_with_no_snapshot_left(
    pool, tmp_path
):
    def train(config):
        with (tmp_path / "trained.txt").open("a") as file:
            file.write("x")
        return {"loss": config["x"]}

    def search_after_tearing(*patterns):
        for pattern in patterns:
            (file,) = tmp_path.glob(f"tune/random/{pattern}")
            file.write_bytes(file.read_bytes()[:-9])
        config = tune_config("random", metric="loss", mode="min", max_epochs=1, budget_epochs=3)
        arguments = "random", train, {"x": tune.uniform(0, 1)}, config, RunFolder(tmp_path), pool
        results = run_trials(*arguments, reports=3)
        assert [len(reports_of(each)) for each in results] == [1, 1, 1]
        return len((tmp_path / "trained.txt").read_text())

    assert search_after_tearing() == 3
    log = next(tmp_path.glob("tune/random/*/result.json")).relative_to(tmp_path / "tune/random")
    assert search_after_tearing("search_gen*", "experiment_state*", glob.escape(str(log))) == 3
    assert search_after_tearing("snapshot.zip") == 3
    assert search_after_tearing("tuner.pkl") == 6
    assert search_after_tearing("snapshot.zip", "search_gen*") == 9
