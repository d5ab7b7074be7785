"""A toy tuning problem whose best final loss is 0, as recorded curves and as trainables."""

import json
import math
import tempfile
from pathlib import Path

from ray import tune

from qsteer.agents.tuning.replay import replay
from qsteer.tune_configs.searches import make_search

EPOCHS = 8


def space():
    return {
        "rate": tune.loguniform(1e-5, 1),
        "net": {"width": tune.qrandint(16, 256, 16), "kind": tune.choice(["a", "b", "c"])},
        "dropout": tune.quniform(0, 0.8, 0.05),
        "constant": 7,
    }


def final_loss(config):
    return (
        0.2 * (math.log10(config["rate"]) + 2) ** 2
        + (config["dropout"] - 0.2) ** 2
        + (1 - config["net"]["width"] / 256) ** 2 / 2
        + 0.1 * "bac".index(config["net"]["kind"])
    )


def curve(config):
    start = 1 + config["dropout"]
    return [final_loss(config) + start * (1 / epoch - 1 / EPOCHS) for epoch in range(1, EPOCHS + 1)]


def search(method="steer", **options):
    usual = {"metric": "loss", "mode": "min", "max_epochs": EPOCHS, "budget_epochs": 10 * EPOCHS}
    return make_search(method, **usual | options)


def steps(searcher, curve_of=curve, param_space=None, checkpoints=True):
    """(configuration, epoch, metric) for every epoch that the search trains, in order."""
    trials = replay(searcher, param_space or space(), curve_of, checkpoints)
    return [(each.config, each.epoch, each.curve[each.epoch - 1]) for each in trials]


def best_final(history):
    return min(loss for _, epoch, loss in history if epoch == EPOCHS and not math.isnan(loss))


def resumable(config):
    """Notes every epoch in the file `config["log"]`, with the final loss to tell trials apart."""
    checkpoint = tune.get_checkpoint()
    done = int(Path(checkpoint.path, "epoch").read_text()) if checkpoint else 0
    for epoch in range(done + 1, EPOCHS + 1):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "epoch").write_text(str(epoch))
            tune.report(train(config, epoch), checkpoint=tune.Checkpoint.from_directory(folder))


def train(config, epoch):
    with Path(config["log"]).open("a") as file:
        file.write(json.dumps([final_loss(config), epoch]) + "\n")
    return {"loss": curve(config)[epoch - 1]}


def logged(path):
    return [tuple(json.loads(line)) for line in path.read_text().splitlines()]
