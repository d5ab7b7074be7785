"""Names for trials, as TensorBoard and the log show them."""

import re
from typing import Any

from ray.tune.utils import flatten_dict

_LONGEST_NAME = 60


def _label(trial: Any) -> str:
    """What sets the trial apart, as in seed=1,rate=0.01."""
    values = flatten_dict(trial.evaluated_params, "/").items()
    pairs = [
        key.rpartition("/")[2] + (f"={value:.3g}" if isinstance(value, float) else f"={value}")
        for key, value in sorted(values, key=lambda pair: _place_in_label(*pair))
    ]
    return re.sub(r"[^\w=,.-]", "_", ",".join(pairs))[:_LONGEST_NAME]


def _place_in_label(key: str, value: Any) -> int:
    return 0 if key.endswith("seed") else 1 if isinstance(value, float) else 2


def trial_name(search: str, trial: Any) -> str:
    return f"{search} {_label(trial)}".strip()


def folder_name(trial: Any) -> str:
    return f"trial_{trial.trial_id}_{_label(trial)}".rstrip("_.")
