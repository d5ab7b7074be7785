"""A small made-up suite, so that the experiment runs without any data."""

import numpy as np
import pandas as pd

from qsteer.formats.tuning_tables import Bounds, SpaceFile, TuningTable, Values

SUITE = "generated"
TASKS = ("task-1", "task-2", "task-3", "task-4")
SPACE: SpaceFile = {
    "learning_rate": Bounds(type="float", low=1e-5, high=1, log=True),
    "weight_decay": Bounds(type="float", low=1e-6, high=0.1, log=True),
    "dropout": Bounds(type="float", low=0, high=0.8),
    "width": Bounds(type="int", low=16, high=512, log=True),
    "activation": Values(type="category", values=["relu", "tanh", "sigmoid"]),
}
_ROWS, _EPOCHS = 1000, 27


def generate(task: str) -> TuningTable:
    """Noisy power laws. Low learning rates start slowly, and the highest diverge."""
    rng = np.random.default_rng(TASKS.index(task))
    rate, decay, dropout, width = unit = rng.random((4, _ROWS))
    activation = rng.integers(3, size=_ROWS)
    best = np.array([0.6, 0.4, 0.3, 0.8]) + rng.normal(0, 0.08, 4)
    floor = 0.1 + np.array([1.5, 0.3, 0.4, 0.2]) @ (unit - best[:, None]) ** 2 + 0.02 * activation
    floor *= rng.lognormal(0, 0.08, _ROWS)
    speed = (0.3 + rate - 0.3 * dropout) * rng.lognormal(0, 0.15, _ROWS) + 0.1
    curves = floor[:, None] + (1 + np.arange(1, _EPOCHS + 1)) ** -speed[:, None]
    curves *= rng.lognormal(0, 0.01, curves.shape)
    curves[rate > 0.95, 2:] = np.nan
    configs = {
        "learning_rate": 1e-5 * 1e5**rate,
        "weight_decay": 1e-6 * 1e5**decay,
        "dropout": 0.8 * dropout,
        "width": np.round(16 * 32**width).astype(int),
        "activation": np.array(["relu", "tanh", "sigmoid"])[activation],
    }
    return TuningTable(pd.DataFrame(configs), curves)
