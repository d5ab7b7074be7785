"""What runs on the workers: a search's trials, and the epochs of a final training."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from ray import tune

from qsteer.allotment import keep_to_allotment
from qsteer.formats.array_file import read_arrays
from qsteer.formats.image_set import ImageSet, balanced_order
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_history
from qsteer.formats.tensorboard_log import log_scalars

if TYPE_CHECKING:
    from qsteer.agents.cnn_training import Training

_CHECKPOINT = "network.safetensors"


@dataclass(frozen=True)
class Images:
    """The run's images, in a file that every worker can read."""

    path: Location
    classes: tuple[str, ...]
    fingerprint: str

    def whole(self) -> ImageSet:
        return _loaded(self)

    def for_search(self, training: int, validation: int, seed: int) -> ImageSet:
        """Two separate parts of the training images. The test images play no part in a search."""
        x, y = self.whole().x_train, self.whole().y_train
        order = balanced_order(y, np.random.default_rng(seed))
        held, rest = np.split(order, [min(validation, len(y) // 4)])
        rest = rest[: max(training, 2) if training else None]
        return ImageSet(x[rest], y[rest], x[held], y[held], list(self.classes))


@lru_cache(maxsize=1)
def _loaded(images: Images) -> ImageSet:
    arrays: Any = read_arrays(images.path)
    return ImageSet(**arrays, classes=list(images.classes))


def _training(config: Mapping[str, Any], images: ImageSet, seed: int) -> "Training":
    from qsteer.agents.cnn_training import Training  # Only workers need torch.

    return Training(config, images, seed)


class CnnTrial(tune.Trainable):
    def setup(self, config: dict[str, Any], images: ImageSet, seed: int) -> None:  # type: ignore[override]
        keep_to_allotment()
        self._images, self._seed = images, seed
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._training = _training(new_config, self._images, self._seed)
        return True

    def step(self) -> dict[str, Any]:
        metrics = self._training.train_epoch() | self._training.score()
        return metrics | {"done": self._training.is_done, "ended_at": time.time()}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        self._training.save(Path(checkpoint_dir, _CHECKPOINT))

    def load_checkpoint(self, checkpoint: Any) -> None:
        self._training.load(Path(checkpoint, _CHECKPOINT))


def final_epoch(
    config: Mapping[str, Any], images: Images, seed: int, path: Location, logs: Location, epoch: int
) -> None:
    """One epoch of the network in `path`, on all images. The last scores the test images."""
    if len(read_history(path)) >= epoch:
        return
    training = _training(config, images.whole(), seed)
    if epoch > 1:
        training.load(path)
    training.train_epoch()
    if training.is_done:
        training.history[-1] |= training.score()
    log_scalars(logs, {epoch: training.history[-1]})
    training.save(path)
