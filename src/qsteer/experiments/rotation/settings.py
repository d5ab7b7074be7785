"""The settings of the rotation experiment."""

from typing import Annotated, Literal

from pydantic import Field

from qsteer.agents.dqn.settings import DqnSettings
from qsteer.agents.rotation.policies import POLICIES
from qsteer.envs.object_rotation import Scale
from qsteer.platform.experiment import RepeatedSettings
from qsteer.settings import File, Settings, choices


class ClassifierSettings(Settings):
    image_size: int = Field(32, ge=8, le=256)
    """Images are resized to so many pixels square."""
    filters: int = Field(16, ge=1, le=256)
    """Of the first convolution. The later ones have up to four times as many."""
    epochs: int = Field(6, ge=1, le=10_000)
    """Epochs of training. A run resumes from the last one that ended."""
    epoch_images: int = Field(20_000, ge=16, le=10**6)
    """Training frames drawn for an epoch; at most ten times as many as there are."""


class RotationSettings(RepeatedSettings):
    data: File = ""
    """Turntable images (a folder or zip), a CSV manifest or belief pickles. By default, toys."""
    gripper: bool | Literal["auto"] = "auto"
    """Whether to draw a gripper over data's images. auto: over turntable images only."""
    seeds: int = Field(3, ge=1, le=1000)
    """Repeats, each with its own grasps, classifier and policies."""
    methods: Annotated[tuple[str, ...], choices("method", POLICIES)] = POLICIES
    """Which of planner, dqn, largest, random, sequential and oracle to compare."""
    moves: int = Field(5, ge=1, le=6)
    """Turns in an episode. The oracle's search grows tenfold with each."""
    episodes: int = Field(4000, ge=1, le=10**6)
    """Test episodes for each seed and arm, each from another frame; at most one for every frame."""
    validation_grasps: int = Field(8, ge=1, le=100)
    """Simulated grasps of each object, or of each track, that the policies learn from."""
    test_grasps: int = Field(2, ge=1, le=100)
    """The same, to test on."""
    dqn_scales: Annotated[tuple[Scale, ...], choices("scale", ("linear", "log"))] = (
        "linear",
        "log",
    )
    """How dqn gets the belief: as the paper's does, or its logarithm. Validation picks one."""
    classifier: ClassifierSettings = ClassifierSettings()
    dqn: DqnSettings = DqnSettings()

    @property
    def headline_moves(self) -> int:
        return min(3, self.moves)
