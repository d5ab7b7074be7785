"""Tunes a small ridge regression, trained by gradient descent, with the steer search."""

import tempfile
from pathlib import Path

import numpy as np
from ray import tune

import qsteer

EPOCHS = 20
rng = np.random.default_rng(0)
X = rng.normal(size=(200, 60))
Y = X @ rng.normal(size=60) + 3 * rng.normal(size=200)


def train(config):
    weights, done = np.zeros(60), 0
    if checkpoint := tune.get_checkpoint():  # A paused trial goes on from here.
        with checkpoint.as_directory() as folder, np.load(Path(folder, "state.npz")) as state:
            weights, done = state["weights"], int(state["epoch"])
    for epoch in range(done + 1, EPOCHS + 1):
        slope = X[:100].T @ (X[:100] @ weights - Y[:100]) / 100 + config["decay"] * weights
        weights -= config["rate"] * slope
        loss = float(np.mean((X[100:] @ weights - Y[100:]) ** 2))
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder, "state.npz"), weights=weights, epoch=epoch)
            tune.report({"loss": loss}, checkpoint=tune.Checkpoint.from_directory(folder))


space = {"rate": tune.loguniform(1e-3, 3), "decay": tune.loguniform(1e-4, 10)}
config = qsteer.tune_config(
    "steer", metric="loss", mode="min", max_epochs=EPOCHS, budget_epochs=100
)

with qsteer.ray_session(), tempfile.TemporaryDirectory() as results_folder:
    where = tune.RunConfig(storage_path=results_folder, verbose=0)
    results = tune.Tuner(train, param_space=space, tune_config=config, run_config=where).fit()
    best = results.get_best_result()

print(f"{len(results)} trials. The best, {best.config}, has a loss of {best.metrics['loss']:.1f}")
print(f"after {best.metrics['training_iteration']} epochs.")
