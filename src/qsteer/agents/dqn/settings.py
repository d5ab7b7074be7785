"""The DQN's settings, apart from it so that checking them loads neither Ray nor torch."""

from typing import Literal

from pydantic import Field

from qsteer.settings import Settings


class DqnSettings(Settings):
    algorithm: Literal["fast", "stock"] = "fast"
    """fast: qsteer's DQN. stock: RLlib's own, with no action masks and with an n_step of 1."""
    epochs: int = Field(10, ge=1, le=100_000)
    """Epochs of a full training. A trial reports after each."""
    epoch_steps: int = Field(20_000, ge=1, le=10**9)
    """Steps of the environment in an epoch."""
    layers: int = Field(2, ge=1, le=32)
    """Hidden layers."""
    width: int = Field(100, ge=1, le=4096)
    """Units in each hidden layer."""
    dueling: bool = False
    """Whether the network splits Q into a state's value and each action's advantage."""
    discount: float = Field(0.99, ge=0, le=1)
    """γ."""
    n_step: int = Field(3, ge=1, le=100)
    """Rewards summed before the target network's estimate takes over."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's first rate. It falls linearly to a twentieth."""
    batch_size: int = Field(64, ge=1, le=65_536)
    """Transitions in each gradient step."""
    steps_per_update: float = Field(4, gt=0)
    """Steps of the environment for each gradient step."""
    gradient_clip: float = Field(10, gt=0)
    """The largest norm of a gradient."""
    target_every: int = Field(1000, ge=1)
    """Steps of the environment between copies to the target network."""
    replay_size: int = Field(50_000, ge=1, le=10**8)
    """Transitions in the replay buffer."""
    warm_up: int = Field(1000, ge=0)
    """Steps before learning starts."""
    final_epsilon: float = Field(0.05, ge=0, le=1)
    """The share of random actions, once it has fallen from 1."""
    exploration: float = Field(0.3, gt=0, le=1)
    """The share of the training over which ε falls."""
    envs: int = Field(64, ge=1, le=65_536)
    """Episodes that each env runner steps at once."""
    runners: int = Field(0, ge=0, le=1000)
    """Remote env runners, a CPU each. With 0 the learner's process samples, which is quickest
    unless the environment is slow."""

    @property
    def steps(self) -> int:
        return self.epochs * self.epoch_steps
