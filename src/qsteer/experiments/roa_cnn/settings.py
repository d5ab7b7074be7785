"""The experiment's settings, its search space and the untuned network."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, model_validator
from ray import tune

from qsteer.errors import InputError
from qsteer.platform.experiment import RepeatedSettings
from qsteer.settings import choices
from qsteer.tune_configs.searches import SEARCHES

UNTUNED = "untuned"


class CnnSettings(RepeatedSettings):
    data: str = ""
    """An .npz, Parquet or IDX file, or a folder per class. Empty: generated images of shapes."""
    methods: Annotated[tuple[str, ...], choices("method", SEARCHES)] = tuple(SEARCHES)
    """Which searches to compare with the untuned network."""
    seeds: int = Field(2, ge=1, le=10_000)
    """Repeats of every search and final training."""
    epochs: int = Field(5, ge=1, le=10_000)
    """The most epochs for which one network is trained."""
    budget_epochs: int = Field(0, ge=0)
    """The epochs of all of a search's trials together; 0 is eight times epochs."""
    search_images: int = Field(4000, ge=0)
    """How many images a trial trains on; 0 is all. The winner always trains on all."""
    validation_images: int = Field(2000, ge=1)
    """How many training images are set aside to score trials; at most a quarter of them."""
    image_size: int = Field(32, ge=4, le=512)
    """Larger images are shrunk to so many pixels."""
    concurrent_trials: int = Field(1, ge=0)
    """Trials at once; 0 is one per worker. With more than 1, results depend on timing."""

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.budget < self.epochs:
            raise InputError(
                f"budget_epochs={self.budget} cannot fully train one network. "
                f"Give at least epochs={self.epochs}."
            )
        return self

    @property
    def budget(self) -> int:
        return self.budget_epochs or 8 * self.epochs

    def space(self) -> dict[str, Any]:
        """The paper's two groups. It gives no ranges, so these are ours."""
        structure = {
            "kernel_size": tune.choice([3, 5, 7]),
            "kernel_type": tune.choice(["he", "glorot", "orthogonal"]),
            "stride": tune.choice([1, 2]),
            "padding": tune.choice(["same", "valid"]),
            "conv_layers": tune.randint(3, 6),
            "filters": tune.qrandint(16, 40, 8),
            "dense_layers": tune.randint(0, 3),
            "units": tune.choice([64, 128, 256]),
            "activation": tune.choice(["relu", "tanh", "sigmoid"]),
        }
        training = {
            "optimizer": tune.choice(["adam", "sgd"]),
            "learning_rate": tune.loguniform(2e-4, 2e-2),
            "momentum": tune.uniform(0.5, 0.95),
            "epochs": tune.randint(math.ceil(0.8 * self.epochs), self.epochs + 1),
            "batch_size": tune.choice([32, 64, 128]),
            "augment": tune.choice(["none", "shift", "shift-mirror"]),
        }
        return structure | training

    def untuned(self) -> dict[str, Any]:
        """A textbook CNN, with Adam's usual settings."""
        return {
            "kernel_size": 3,
            "kernel_type": "he",
            "stride": 1,
            "padding": "same",
            "conv_layers": 2,
            "filters": 32,
            "dense_layers": 1,
            "units": 128,
            "activation": "relu",
            "optimizer": "adam",
            "learning_rate": 1e-3,
            "momentum": 0.9,
            "epochs": self.epochs,
            "batch_size": 64,
            "augment": "none",
        }
