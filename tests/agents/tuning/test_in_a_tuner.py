"""The searches in Ray Tune itself."""

import math
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import psutil
import pytest
from ray import cloudpickle, tune

import toy_tuning as toy
from qsteer import InputError, RunError
from qsteer.agents.tuning.steer import SteerSearch
from qsteer.tune_configs.scheduler import SteerScheduler
from qsteer.tune_configs.searches import tune_config
from running import ended

USUAL = {"metric": "loss", "mode": "min", "max_epochs": toy.EPOCHS, "budget_epochs": 48}


@pytest.fixture(scope="module", autouse=True)
def workers_get_the_toy(ray_running):
    cloudpickle.register_pickle_by_value(toy)  # They cannot import from the tests.


@pytest.fixture
def fit(tmp_path):
    def run(trainable, config, name="run", failures=0, **extra):
        space = toy.space() | {"log": str(tmp_path / f"{name}.log")} | extra
        where = tune.RunConfig(name=name, storage_path=str(tmp_path), verbose=0)
        where.failure_config = tune.FailureConfig(max_failures=failures)
        results = tune.Tuner(
            trainable, param_space=space, tune_config=config, run_config=where
        ).fit()
        return results, toy.logged(tmp_path / f"{name}.log")

    return run


@pytest.mark.parametrize("method", ["steer", "tpe-asha"])
def test_the_replay_and_a_real_tuner_make_the_same_decisions(fit, method, monkeypatch):
    monkeypatch.setenv("TUNE_GLOBAL_CHECKPOINT_S", "0.5")
    results, epochs = fit(toy.resumable, tune_config(method, **USUAL, max_concurrent_trials=1))
    replayed = toy.steps(toy.search(method, **USUAL))
    assert epochs == [(toy.final_loss(config), epoch) for config, epoch, _ in replayed]
    assert results.get_best_result().metrics["loss"] == toy.best_final(replayed)
    assert len({result.metrics["pid"] for result in results}) == 1
    for result in results:  # Tune's own logs lose epochs of trials that pause between snapshots.
        logged = list(result.metrics_dataframe["training_iteration"])
        assert logged == list(range(1, result.metrics["training_iteration"] + 1))

    later = toy.search(history=[results.experiment_path])
    assert toy.final_loss(toy.steps(later)[0][0]) < 1


def test_parallel_trials_survive_faults_and_those_that_load_no_checkpoint_never_restart(fit):
    def train(config):
        for epoch in range(1, toy.EPOCHS + 1):
            result = toy.train(config, epoch)
            if config["rate"] == 0.9:
                raise MemoryError
            if config["rate"] == 0.5:
                result["loss"] = math.nan
            with tempfile.TemporaryDirectory() as folder:
                unread = tune.Checkpoint.from_directory(folder)
                tune.report(result | {"epoch": epoch}, checkpoint=unread)

    points = [{"rate": 0.9}, {"rate": 0.5}, {"rate": 0.01}]
    config = tune_config("steer", **USUAL, points_to_evaluate=points)
    results, epochs = fit(train, config, scale=tune.choice([abs, round]))
    assert [type(error.cause) for error in results.errors] == [MemoryError]
    assert 48 - toy.EPOCHS < len(epochs) <= 48
    # Trials that differ only in `scale` log the same lines, so each is asked for its own count.
    for metrics in (result.metrics for result in results if not result.error):
        assert metrics["epoch"] == metrics["training_iteration"]
    assert results.get_best_result().metrics["training_iteration"] == toy.EPOCHS


def test_the_best_result_is_fully_trained_though_curves_overfit_and_a_worker_is_killed(fit):
    def train(config):
        for epoch in range(1, 5):  # It ends by itself, before max_epochs.
            if epoch == 3 and not (killed := Path(config["log"] + ".killed")).exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            toy.train(config, epoch)
            result = {"loss": config["dropout"] + epoch, "epoch": epoch}
            with tempfile.TemporaryDirectory() as folder:
                tune.report(result, checkpoint=tune.Checkpoint.from_directory(folder))

    options = USUAL | {"budget_epochs": 24, "max_concurrent_trials": 1}
    results, _ = fit(train, tune_config("random-asha", **options), failures=1)
    reports = [result.metrics for result in results]
    assert all(each["epoch"] == each["training_iteration"] for each in reports)
    best = min(each["loss"] for each in reports if each["epoch"] == 4)
    assert min(each["loss"] for each in reports) < best
    stored = tune.ResultGrid(tune.ExperimentAnalysis(results.experiment_path))
    for grid in (results, stored):
        assert grid.get_best_result("loss", "min").metrics["loss"] == best


def test_the_parts_work_in_a_tune_config_of_ones_own(fit):
    class Trainable(tune.Trainable):
        def step(self):
            return toy.train(self.config, self.iteration + 1) | {"done": self.iteration == 3}

        def save_checkpoint(self, folder):
            return {"nothing": 0}

        def load_checkpoint(self, state):
            pass

        def reset_config(self, config):
            return True

    parts = {"search_alg": SteerSearch(), "scheduler": SteerScheduler(), "reuse_actors": True}
    config = tune.TuneConfig(metric="loss", mode="min", num_samples=8, **parts)
    results, epochs = fit(Trainable, config)
    assert (len(results), results.num_errors) == (8, 0)
    assert len(set(epochs)) == len(epochs) < 8 * 4
    assert results.get_best_result().metrics["training_iteration"] == 4


def test_a_class_that_cannot_be_reset_gets_new_actors(fit):
    class Trainable(tune.Trainable):
        def step(self):
            return toy.train(self.config, 1)

    small = USUAL | {"max_epochs": 1, "budget_epochs": 2, "max_concurrent_trials": 1}
    results, _ = fit(Trainable, tune_config("roa", **small))
    assert (len(results), results.num_errors) == (2, 0)


def test_a_class_whose_checkpoints_are_empty_is_never_paused(fit):
    class Trainable(tune.Trainable):
        def setup(self, config):
            self.epoch = 0

        def reset_config(self, config):
            self.epoch = 0
            return True

        def step(self):
            self.epoch += 1
            return toy.train(self.config, self.epoch)

        def save_checkpoint(self, folder):
            pass

        def load_checkpoint(self, folder):
            pass

    results, epochs = fit(Trainable, tune_config(**USUAL, max_concurrent_trials=1))
    assert len(set(epochs)) == len(epochs)
    assert results.num_errors == 0


def test_a_missing_metric_is_named_at_the_first_report(fit, tmp_path):
    with pytest.raises(tune.TuneError, match=r"metric\(s\) `accuracy`"):
        fit(toy.resumable, tune_config(**USUAL | {"metric": "accuracy"}, max_concurrent_trials=1))
    assert len(toy.logged(tmp_path / "run.log")) == 1


def test_the_example_explains_most_of_its_data(capsys):
    example = Path(__file__).parents[3] / "examples/tune_your_own.py"
    names = runpy.run_path(str(example), run_name="__main__")
    assert names["best"].metrics["loss"] < (names["Y"][100:] ** 2).mean() / 2
    assert "after 20 epochs" in capsys.readouterr().out


def test_a_newer_search_or_one_with_no_whole_snapshot_is_refused(fit, tmp_path, monkeypatch):
    fit(toy.resumable, tune_config("random", **USUAL | {"budget_epochs": toy.EPOCHS}))
    space = toy.space() | {"log": str(tmp_path / "run.log")}
    restore = partial(tune.Tuner.restore, str(tmp_path / "run"), toy.resumable, param_space=space)
    monkeypatch.setattr("qsteer.agents.tuning.budgeted.FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="version 1"):
        restore().fit()
    for file in (tmp_path / "run/snapshot.zip", *tmp_path.glob("run/search_gen*")):
        file.write_bytes(b"")
    with pytest.raises(RunError, match="run holds no snapshot that can be restored"):
        restore().fit()


KILLED = """
import os, sys, ray, toy_tuning as toy
from ray import tune
from qsteer.tune_configs.searches import tune_config
from qsteer.platform.tune_snapshots import SnapshotSyncer

# Snapshots are stored in the background, which lags on a busy machine.
begin = SnapshotSyncer.sync_up
SnapshotSyncer.sync_up = lambda self, *paths: (begin(self, *paths), self.wait())[0]

class Kill(tune.Callback):
    def on_trial_result(self, iteration, trials, trial, **_):
        if os.environ.get("DIE") and len(trials) == 9:
            assert ray.util.get_node_ip_address() == "127.0.0.1"
            print(os.environ["RAY_USAGE_STATS_ENABLED"], flush=True)
            sys.stdin.read()

config = tune_config(**{usual}, max_concurrent_trials=1)
where = tune.RunConfig(name="run", storage_path=os.getcwd(), verbose=0, callbacks=[Kill()])
space = toy.space() | dict(log=os.path.abspath("run.log"))
tune.Tuner(toy.resumable, param_space=space, tune_config=config, run_config=where).fit()
"""


def test_a_killed_search_is_restored_and_a_bare_tuner_starts_the_private_ray(tmp_path):
    paths = os.pathsep.join([str(Path(toy.__file__).parent), os.environ.get("PYTHONPATH", "")])
    settings = {"DIE": "1", "TUNE_GLOBAL_CHECKPOINT_S": "1e-9", "RAY_AIR_NEW_OUTPUT": "0"}
    environment = {name: value for name, value in os.environ.items() if "RAY_" not in name}
    with subprocess.Popen(
        [sys.executable, "-c", KILLED.format(usual=USUAL)],
        cwd=tmp_path,
        env=environment | settings | {"PYTHONPATH": paths},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as driver:
        usage_reports = driver.stdout.readline()
        family = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
    assert ended(family)
    assert usage_reports.strip() == b"0"

    space = toy.space() | {"log": str(tmp_path / "run.log")}
    results = tune.Tuner.restore(str(tmp_path / "run"), toy.resumable, param_space=space).fit()
    replayed = [
        (toy.final_loss(config), epoch) for config, epoch, _ in toy.steps(toy.search(**USUAL))
    ]
    epochs = Counter(toy.logged(tmp_path / "run.log"))
    assert (list(epochs), epochs.total()) == (replayed, len(replayed) + 1)
    assert results.get_best_result().metrics["training_iteration"] == toy.EPOCHS
