import glob
import os
import signal
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from ray import tune

from qsteer import InputError, RunError
from qsteer.agents.tuning.replay import replay
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.trials import reports_of, run_trials
from qsteer.tune_configs.searches import make_search, tune_config


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with ActorPool(1, None, False, tmp_path_factory.getbasetemp()) as workers:
        yield workers


@pytest.fixture(autouse=True)
def few_retries(monkeypatch):
    monkeypatch.setattr("qsteer.platform.trials._RETRIES", 1)


def test_trials_get_the_pools_cpus_and_resume_after_ctrl_c_in_a_moved_folder(pool, tmp_path, capfd):
    def train(config):
        for epoch in range(3):
            tune.report({"loss": config["x"] / (epoch + 1), "pid": os.getpid()})

    class Interrupt(tune.Callback):
        def on_trial_complete(self, iteration, trials, trial, **_):
            if len(trials) == 2 and not (tmp_path / "sent").exists():
                (tmp_path / "sent").touch()
                signal.raise_signal(signal.SIGINT)

    def search(place):
        config = tune_config("tpe", metric="loss", mode="min", max_epochs=3, budget_epochs=16)
        space, folder = {"x": tune.uniform(0, 1)}, RunFolder(tmp_path / place)
        return run_trials(
            "tpe", train, space, config, folder, pool, reports=15, callbacks=[Interrupt()]
        )

    pool.run("before", [[partial(Path.touch, tmp_path / "before")]])
    with pytest.raises(KeyboardInterrupt):
        search("first")
    (tmp_path / "first").rename(tmp_path / "moved")
    results = search("moved")
    assert [len(reports_of(result)) for result in results] == [3] * 5
    assert not (tmp_path / "first").exists()
    assert len({result.metrics["pid"] for result in results}) <= 2
    assert len(list(tmp_path.glob("moved/tune/tpe/trial_*/events.out.tfevents.*"))) >= 5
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


class Lost:
    """Getting it raises neither a task's error nor an actor's, as after a kill for memory."""

    def __reduce__(self):
        return int, ("lost",)


class Counter(tune.Trainable):
    """Counts to six, and logs each step. Its name says what befalls it."""

    def setup(self, config):
        self.count = 0

    def reset_config(self, config):
        if config["name"] == "unlucky":
            os._exit(1)
        self.count = 0
        return config["name"] != "stubborn"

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
        if log.read_text() in ("12", "122345") and self.config["name"] == "hunted":
            return {"count": Lost()}
        return {"count": self.count, "done": self.count == 6}

    def save_checkpoint(self, folder):
        Path(folder, "count").write_text(str(self.count))

    def load_checkpoint(self, folder):
        if self.config["name"] == "hunted" and not (died := Path(self.config["log"], "d")).exists():
            died.touch()
            os._exit(1)
        self.count = int(Path(folder, "count").read_text())


def count(names, pool, folder, **options):
    space = {"name": tune.grid_search(names), "log": str(folder)}
    every_step = tune.CheckpointConfig(num_to_keep=1, checkpoint_frequency=1)
    arguments = "count", Counter, space, tune.TuneConfig(), RunFolder(folder), pool
    return run_trials(*arguments, reports=6, checkpoint_config=every_step, **options)


def test_a_killed_trial_goes_on_from_its_checkpoint_or_starts_over_if_that_is_torn(pool, tmp_path):
    assert [each.metrics["count"] for each in count(["killed", "torn"], pool, tmp_path)] == [6, 6]
    assert (tmp_path / "killed.txt").read_text() == "1234456"
    assert (tmp_path / "torn.txt").read_text() == "1234123456"


def test_a_trial_that_gets_further_outlives_its_retries_and_keeps_a_sound_checkpoint(
    pool, tmp_path, monkeypatch
):
    monkeypatch.setattr("qsteer.platform.trials._RETRIES", 2)
    count(["hunted"], pool, tmp_path)
    assert (tmp_path / "hunted.txt").read_text() == "12234556"


def test_a_trial_gets_a_new_actor_if_the_one_handed_on_to_it_dies_or_refuses(pool, tmp_path):
    results = count(["sound", "unlucky", "stubborn"], pool, tmp_path)
    assert [each.metrics["count"] for each in results] == [6, 6, 6]


def test_a_checkpoint_outlives_the_snapshots_that_name_it(pool, tmp_path):
    class Watch(tune.Callback):
        def on_trial_save(self, iteration, trials, trial, **_):
            epoch = trial.last_result["training_iteration"]
            assert epoch == 1 or Path(trial.path, f"checkpoint_{epoch - 2:06}").exists()

    count(["sound"], pool, tmp_path, callbacks=[Watch()])
    assert [each.name for each in tmp_path.glob("tune/*/*/checkpoint_*")] == ["checkpoint_000005"]

    gone = patch("qsteer.platform.tune_snapshots._archived", side_effect=OSError("It is gone."))
    with gone, pytest.raises(OSError, match="It is gone"):  # Nor does a search end unstored.
        count(["sound"], pool, tmp_path)


def test_a_search_stops_without_its_gpus_and_resumes_on_cpus(pool, tmp_path):
    def count_with(gpus):
        trainable = tune.with_resources(Counter, {"cpu": 1, "gpu": gpus})
        space = {"name": "sound", "log": str(tmp_path)}
        arguments = "count", trainable, space, tune.TuneConfig(), RunFolder(tmp_path), pool
        return run_trials(*arguments, reports=6)

    none = patch("qsteer.platform.trial_recovery.processors", return_value=0)
    with none, pytest.raises(RunError, match="lost its last GPU"):
        count_with(1000)  # More than any machine has.
    assert count_with(0)[0].metrics["count"] == 6


def test_a_trial_that_always_crashes_is_reported_and_the_others_are_kept(pool, tmp_path):
    for _ in range(2):
        with pytest.raises(RunError, match=r"1 of 2 trials failed.* ZeroDivisionError: always"):
            count(["broken", "sound"], pool, tmp_path)
    assert (tmp_path / "sound.txt").read_text() == "123456"


def test_faults_during_saves_change_no_decision_and_cost_no_last_checkpoint(pool, tmp_path):
    class Trainable(Counter):
        def step(self):
            self.count += 1
            return {"loss": self.config["x"] + 1 / self.count}

        def save_checkpoint(self, folder):
            if self.trial_id in Path(self.config["log"], "doomed").read_text():
                Path(self.config["log"], "doomed").write_text("")
                os._exit(1)
            super().save_checkpoint(folder)

    class Faults(tune.Callback):
        """Ctrl-C at the first pause and the first end, and a kill at the third trial's pause."""

        def on_trial_result(self, iteration, trials, trial, result, **_):
            mark = tmp_path / f"epoch {result['training_iteration']}"
            if result["training_iteration"] in (1, 3) and not mark.exists():
                mark.touch()
                signal.raise_signal(signal.SIGINT)
            elif len(trials) == 3 and not (mark := tmp_path / "killed").exists():
                mark.touch()
                (tmp_path / "doomed").write_text(trial.trial_id)

    def search():
        config = tune_config("steer", **options)
        arguments = "steer", Trainable, space, config, RunFolder(tmp_path), pool
        return run_trials(*arguments, reports=1, callbacks=[Faults()])

    (tmp_path / "doomed").touch()
    options = {"metric": "loss", "mode": "min", "max_epochs": 3, "budget_epochs": 12}
    space = {"x": tune.uniform(0, 1), "name": "sound", "log": str(tmp_path)}
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            search()
    results = search()
    calm = replay(make_search("steer", **options), space, lambda c: c["x"] + 1 / np.arange(1, 4))
    assert {each.config["x"]: len(reports_of(each)) for each in results} == {
        each.config["x"]: each.epoch for each in calm
    }
    trained = [each for each in results if each.metrics["training_iteration"] == 3]
    assert {Path(each.checkpoint.path, "count").read_text() for each in trained} == {"3"}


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
