"""What a hyperparameter search costs by itself: per decision, and per trial or resume in Tune."""

import tempfile
import time
from itertools import pairwise

import numpy as np
from ray import tune

from qsteer.agents.tuning.replay import replay
from qsteer.formats.search_history import PastSearch
from qsteer.platform.cluster import ray_session
from qsteer.tune_configs.searches import make_search, tune_config

SPACE = {f"x{index}": tune.uniform(0, 1) for index in range(8)}
EPOCHS, TRIALS = 27, 500
GOAL = {"metric": "loss", "mode": "min", "max_epochs": EPOCHS}


def curve(config):
    final = sum((config[name] - 0.3) ** 2 for name in SPACE)
    return [final + (1 + config["x0"]) / epoch for epoch in range(1, EPOCHS + 1)]


def decision_ms(method, **options):
    """The mean and longest CPU time of the steps that lead to a new trial, from 500 to 550."""
    search, times = make_search(method, **GOAL, budget_epochs=10**6, **options), []
    began = time.process_time()
    for trial in replay(search, SPACE, curve):
        if trial.epoch == 1:  # This step includes the decision that paused the trial before.
            times.append(time.process_time() - began)
        if len(times) == TRIALS + 50:
            break
        began = time.process_time()
    return 1e3 * np.mean(times[TRIALS:]), 1e3 * np.max(times[TRIALS:])


class Idle(tune.Trainable):
    def step(self):
        return {"loss": curve(self.config)[self.iteration], "at": time.perf_counter()}

    def save_checkpoint(self, folder):
        return {"weights": bytes(10**5)}

    def load_checkpoint(self, state):
        pass

    def reset_config(self, config):
        return True


def switch_ms(method):
    """Wall times from one trial's last result to the next's first: new trials, then resumes."""
    config = tune_config(method, **GOAL, budget_epochs=400, max_concurrent_trials=1)
    with tempfile.TemporaryDirectory() as folder:
        where = tune.RunConfig(storage_path=folder, verbose=0)
        results = tune.Tuner(Idle, param_space=SPACE, tune_config=config, run_config=where).fit()
        reports = sorted(
            (row.at, row.trial_id, row.training_iteration)
            for result in results
            for row in result.metrics_dataframe.itertuples()
        )
    switches = [(now[0] - was[0], now[2]) for was, now in pairwise(reports) if was[1] != now[1]]
    return [[1e3 * gap for gap, epoch in switches if (epoch == 1) == new] for new in (True, False)]


def main():
    rng = np.random.default_rng(0)
    configs = [[dict(zip(SPACE, x, strict=True)) for x in rng.random((30, 8))] for _ in range(22)]
    history = [PastSearch("earlier", each, list(map(curve, each))) for each in configs]
    peer = decision_ms("tpe-asha")
    for label, (mean, longest) in {
        "tpe-asha": peer,
        "steer": decision_ms("steer"),
        "steer with a history": decision_ms("steer", history=history),
    }.items():
        print(f"{label}: {mean:.1f} ms a decision ({mean / peer[0]:.2f}x), at most {longest:.1f}")
    with ray_session(cpus=1):
        for method in ("random-asha", "steer"):
            for kind, gaps in zip(("new trial", "resume"), switch_ms(method), strict=True):
                if gaps:
                    print(
                        f"{method}: {np.median(gaps):.1f} ms per {kind}, mean {np.mean(gaps):.1f}"
                    )


if __name__ == "__main__":
    main()
