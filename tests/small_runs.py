"""Settings under which each experiment does all its stages, in seconds."""

import numpy as np

_NETWORK = {"samples": 500, "network": {"epochs": 1, "width": 8}, "walk.max_steps": 3, "seeds": 1}
_DQN = {"epochs": 1, "epoch_steps": 1000, "warm_up": 500, "envs": 64}

SMALL = {
    "drn-data": {"model": "harmonic", "samples": 50},
    "dqmp": _NETWORK | {"models": ["harmonic"], "curves": 5, "methods": ["lsm", "dqmp"]},
    "dqmp-imaging": {"seeds": 1, "methods": ["lsm"], "region_size": 2, "models": ["kvfd-creep"]},
    "ivim-phantom": {"seeds": 1, "draws": 20, "snr": [30], "methods": ["lsq"]},
    "roa-tables": {"methods": ["random"], "seeds": 1},
    "roa-cnn": {"methods": ["steer"], "seeds": 1, "epochs": 2, "budget_epochs": 5, "workers": 1},
    "board-dqn": {"seeds": 1, "curves": 5, "max_steps": 5, "dqn": _DQN},
    "rotation": {
        "seeds": 1,
        "moves": 2,
        "episodes": 20,
        "validation_grasps": 1,
        "dqn_scales": ["log"],
        "classifier": {"image_size": 8, "filters": 2, "epochs": 1, "epoch_images": 64},
        "dqn": _DQN,
    },
    "probe": {
        "simulated": 8,
        "seeds": 1,
        "attempts": 1,
        "max_moves": [5],
        "methods": ["dqn", "raster"],
        "tuning": {"trials": 0},
        "dqn": _DQN,
    },
}


def write_curves(path, count):
    """Decays in a .npy file, with their x in a .txt file beside it."""
    x, rng = np.arange(1.0, 101), np.random.default_rng(0)
    y = np.exp(-x / rng.uniform(10, 60, (count, 1))) + rng.normal(0, 0.01, (count, len(x)))
    np.save(path, y)
    np.savetxt(path.with_suffix(".txt"), x)


def write_images(path):
    """Noisy pictures, 8 pixels wide, in three classes that differ in brightness."""
    labels = np.arange(120) % 3
    images = np.random.default_rng(0).normal(60 * labels + 60, 20, (8, 8, 120)).T.astype("uint8")
    np.savez(path, x_train=images[:90], y_train=labels[:90], x_test=images[90:], y_test=labels[90:])
    return path
