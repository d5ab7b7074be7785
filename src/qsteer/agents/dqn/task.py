"""What an experiment tells the DQN's trials. It loads neither Ray nor torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.dqn.settings import DqnSettings
from qsteer.formats.locations import Location


@dataclass(frozen=True)
class Recipe:
    env: str  # a Gymnasium id
    env_config: Mapping[str, Any]
    settings: DqnSettings
    seed: int
    save_to: Location | None = None  # where the fully trained network goes, with this header
    header: Mapping[str, Any] = field(default_factory=dict)
    # One of the task's metrics. If given, the epoch where it is highest is saved, not the last.
    keep_best: str | None = None


class DqnTask(Protocol):
    def recipe(self, config: Mapping[str, Any]) -> Recipe:
        """What to train, for the values that Tune chose."""

    def score(self, config: Mapping[str, Any], network: QNetwork) -> dict[str, float]:
        """The task's own metrics, after each epoch."""
