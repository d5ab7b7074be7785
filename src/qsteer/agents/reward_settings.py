"""The reward network's settings, apart from it so that checking them does not load torch."""

from pydantic import Field

from qsteer.settings import Settings


class NetworkSettings(Settings):
    epochs: int = Field(12, ge=1)
    """Passes over the training samples. The paper's network converged within 12."""
    layers: int = Field(0, ge=0)
    """LSTM layers. 0 takes the paper's: 5, 6 or 7 for 3, 5 or 6 parameters."""
    width: int = Field(64, ge=1)
    """Units in each LSTM layer."""
    dense_width: int = Field(128, ge=1)
    """Units in each hidden dense layer."""
    steps: int = Field(4, ge=1)
    """In how many pieces the LSTM reads a residual. At 200, it reads one point at a time."""
    batch_size: int = Field(256, ge=2)
    """Samples for each gradient step."""
    learning_rate: float = Field(0, ge=0)
    """Adam's first rate, which decays to zero. 0 takes the paper's for its models, else 0.001."""

    def layers_for(self, k: int) -> int:
        return self.layers or min(max(k + 1, 5), 7)

    def rate_for(self, model: str) -> float:
        return self.learning_rate or _PAPER_RATES.get(model, 1e-3)


_PAPER_RATES = {
    "fourier": 1e-3,
    "exp-decay": 8.8e-4,
    "exp-rise": 8.8e-4,
    "kvfd-relaxation": 6.5e-4,
    "kvfd-creep": 6.5e-4,
    "harmonic": 5e-4,
}
