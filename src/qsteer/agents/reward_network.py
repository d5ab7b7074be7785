"""The Deep Reward Network: the global rewards of all 3^k moves, from a residual and its guess."""

import math
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor, nn

from qsteer.agents.board_walk import HiddenReward
from qsteer.agents.device import best_device
from qsteer.arrays import FloatArray, IntArray
from qsteer.envs.board import Board, peak
from qsteer.formats.array_file import read_arrays
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header, write_network

_DROPOUT = (0.1, 0.1, 0.1, 0.2, 0.2, 0.3)  # after each LSTM layer; the last goes for the rest
_ROWS_PER_PASS = 1024


@dataclass(frozen=True)
class Shape:
    k: int
    points: int
    points_per_step: int
    layers: int
    width: int
    dense_width: int


class RewardNetwork(nn.Module):
    """Stacked LSTMs, batch norm and four dense layers.

    Only the differences between the moves' rewards steer a walk, and they are a hundredth of their
    level. The last layer therefore gives the level and the differences apart, each in its own unit.
    """

    units: Tensor  # the mean level, and the typical sizes of its deviation and of a difference

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        inputs = [shape.points_per_step + 1 + shape.k] + [shape.width] * (shape.layers - 1)
        self.lstms = nn.ModuleList(_lstm(size, shape.width) for size in inputs)
        self.head = nn.Sequential(
            nn.BatchNorm1d(shape.width),
            nn.Linear(shape.width, shape.dense_width),
            nn.ReLU(),
            nn.Linear(shape.dense_width, shape.dense_width),
            nn.ReLU(),
            nn.Linear(shape.dense_width, shape.dense_width),
            nn.ReLU(),
            nn.Linear(shape.dense_width, 3**shape.k),
        )
        self.register_buffer("units", torch.tensor([0.0, 1.0, 1.0]))

    def forward(self, residual: Tensor, unit_guess: Tensor) -> Tensor:
        """Encoded rewards (n, 3^k) from residuals (n, m) and guesses (n, k) scaled to 0–1."""
        size = residual.abs().mean(dim=1, keepdim=True) + 1e-6
        steps = math.ceil(self.shape.points / self.shape.points_per_step)
        padding = steps * self.shape.points_per_step - self.shape.points
        chunks = nn.functional.pad(residual / size, (0, padding)).view(len(size), steps, -1)
        context = torch.cat([0.5 * size.log().clamp(max=5.0) + 2.0, 4.0 * unit_guess - 2.0], dim=1)
        state = torch.cat([chunks.transpose(0, 1), context.expand(steps, -1, -1)], dim=2)
        for layer, lstm in enumerate(self.lstms):
            state = lstm(state)[0]
            if self.training:
                keep = 1.0 - _DROPOUT[min(layer, len(_DROPOUT) - 1)]
                # One mask for all steps, as random numbers cost a CPU more than the LSTM does.
                state = state * ((torch.rand_like(state[0]) < keep) / keep)
        encoded: Tensor = self.head(state[-1])
        return encoded

    def calibrate(self, rewards: Tensor) -> None:
        """Takes the units of the output from typical rewards (n, 3^k)."""
        level = rewards[:, rewards.shape[1] // 2, None]
        sizes = (level - level.mean()).abs().mean(), (rewards - level).abs().mean()
        self.units.copy_(torch.stack([level.mean(), *(size + 1e-9 for size in sizes)]))

    def encode(self, rewards: Tensor) -> Tensor:
        """Each move's difference from staying, with the level in the place of staying itself."""
        stay = rewards.shape[1] // 2
        encoded = (rewards - rewards[:, stay, None]) / self.units[2]
        encoded[:, stay] = (rewards[:, stay] - self.units[0]) / self.units[1]
        return encoded

    def decode(self, encoded: Tensor) -> Tensor:
        stay = encoded.shape[1] // 2
        level = self.units[0] + self.units[1] * encoded[:, stay]
        rewards = torch.addcmul(level[:, None], encoded, self.units[2])
        rewards[:, stay] = level
        return rewards

    def tensor(self, array: FloatArray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.units.device)

    @torch.inference_mode()
    def predict(self, residual: FloatArray, unit_guess: FloatArray) -> FloatArray:
        """R_g (n, 3^k)."""
        self.eval()
        inputs = (self.tensor(array).split(_ROWS_PER_PASS) for array in (residual, unit_guess))
        parts = [self.decode(self(*rows)) for rows in zip(*inputs, strict=True)]
        return torch.cat(parts).cpu().numpy()

    def guide(self, board: Board, y: FloatArray) -> HiddenReward:
        """The hidden reward for walks on the curves `y` (n, m). A NaN point has no residual."""
        per_peak = 1 / peak(np.nan_to_num(y))[:, None]

        def hidden_reward(theta: FloatArray, curves: IntArray) -> FloatArray:
            residual = (board.model.values(board.x, theta) - y[curves]) * per_peak[curves]
            residual[~(np.abs(residual) < 1e30)] = 0.0
            return self.predict(residual, board.unit(theta))

        return hidden_reward


def _lstm(inputs: int, width: int) -> nn.LSTM:
    lstm = nn.LSTM(inputs, width)
    # An open forget gate lets the first points reach the last step from the start of training.
    nn.init.ones_(lstm.get_parameter("bias_ih_l0")[width : 2 * width])
    return lstm


def save_network(
    path: Location,
    network: RewardNetwork,
    history: list[dict[str, float]],
    extras: dict[str, Tensor],
) -> None:
    """Writes the weights, a row of `history` for each epoch, and `extras`, as one file."""
    tensors = {f"network.{name}": value for name, value in network.state_dict().items()} | extras
    arrays = {name: value.detach().cpu().numpy() for name, value in tensors.items()}
    write_network(path, arrays, {"shape": asdict(network.shape), "history": history})


def load_network(path: Location) -> tuple[RewardNetwork, dict[str, Tensor]]:
    """The network of a file, on the best device, and the extras that were saved with it."""
    with torch.random.fork_rng():
        network = RewardNetwork(Shape(**read_header(path)["shape"]))
    tensors = {name: torch.tensor(array) for name, array in read_arrays(path).items()}
    network.load_state_dict({name: tensors.pop(f"network.{name}") for name in network.state_dict()})
    return network.to(best_device()), tensors
