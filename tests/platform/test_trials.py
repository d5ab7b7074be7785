import os
import signal
from functools import partial
from pathlib import Path

import pytest
from ray import tune

from qsteer import InputError
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.trials import run_trials
from qsteer.platform.workers import ActorPool
from qsteer.tune_configs.searches import tune_config


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with ActorPool(1, None, False, tmp_path_factory.getbasetemp()) as workers:
        yield workers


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
