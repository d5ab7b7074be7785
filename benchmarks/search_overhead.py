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
    """From trial 500 to 550: all CPU time over the new trials, and the longest single step."""
    search, times = make_search(method, **GOAL, budget_epochs=10**6, **options), []
    began = time.process_time()
    for _ in replay(search, SPACE, curve):
        if len(search.entries) > TRIALS + 50:
            break
        if len(search.entries) > TRIALS:
            times.append(time.process_time() - began)
        began = time.process_time()
    return 1e3 * sum(times) / 50, 1e3 * max(times)


class Idle(tune.Trainable):
    def step(self):
        return {"loss": curve(self.config)[self.iteration], "cpu": time.process_time()}

    def save_checkpoint(self, folder):
        return {"weights": bytes(10**5)}

    def load_checkpoint(self, state):
        pass

    def reset_config(self, config):
        return True


class Clock(tune.Callback):
    """Notes each result's wall time, and the CPU time of the driver and the actor together."""

    def __init__(self):
        self.reports = []

    def on_trial_result(self, iteration, trials, trial, result, **_):
        times = np.array([time.perf_counter(), time.process_time() + result["cpu"]])
        self.reports.append((times, trial.trial_id, result["training_iteration"]))


def switch_ms(method):
    """Wall and CPU times from one trial's last result to the next's first: new ones, resumes."""
    config = tune_config(method, **GOAL, budget_epochs=250, max_concurrent_trials=1)
    with tempfile.TemporaryDirectory() as folder:
        where = tune.RunConfig(storage_path=folder, verbose=0, callbacks=[clock := Clock()])
        tune.Tuner(Idle, param_space=SPACE, tune_config=config, run_config=where).fit()
    pairs = pairwise(clock.reports)
    switches = [(now[0] - was[0], now[2]) for was, now in pairs if was[1] != now[1]]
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
                    wall, cpu = np.median(gaps, axis=0)
                    print(f"{method}: {wall:.1f} ms per {kind}, {cpu:.1f} ms of CPU time")


if __name__ == "__main__":
    main()
