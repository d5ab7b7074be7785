"""Trains one CNN an epoch at a time. Stopping and going on later changes no result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from qsteer.agents.cnn import as_input, build
from qsteer.agents.device import best_device
from qsteer.formats.array_file import read_arrays
from qsteer.formats.image_set import ImageSet
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_history, write_network

_SGD_RATE = 20  # SGD takes so many times the learning rate, so that one range suits both.
_WARM_UP = 0.2
_LABEL_SMOOTHING = 0.05
_SHIFT = 1 / 14  # of the image's side
_SCORING_BATCH = 256
_SETTLING_SHARE = 16  # one image in so many
_OPTIMIZER = "optimizer."


class Training:
    """The learning rate rises for the first fifth of the steps, then falls in a line to zero."""

    def __init__(self, config: Mapping[str, Any], images: ImageSet, seed: int) -> None:
        self.config, self.images, self.seed = dict(config), images, seed
        self.history: list[dict[str, float]] = []
        self._device = best_device()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.network = build(config, images.x_train.shape[1:], len(images.classes))
        parameters, momentum = self.network.to(self._device).parameters(), config["momentum"]
        self._rate = config["learning_rate"] * (_SGD_RATE if config["optimizer"] == "sgd" else 1)
        self._optimizer = (
            torch.optim.SGD(parameters, 0, momentum, weight_decay=5e-4, nesterov=True, fused=True)
            if config["optimizer"] == "sgd"
            else torch.optim.AdamW(parameters, 0, (momentum, 0.999), weight_decay=0.05, fused=True)
        )

    @property
    def is_done(self) -> bool:
        return bool(len(self.history) >= self.config["epochs"])

    def train_epoch(self) -> dict[str, float]:
        x, y, epoch = self.images.x_train, self.images.y_train, len(self.history)
        rng = np.random.default_rng([self.seed, epoch])
        batches = np.array_split(
            rng.permutation(len(y)), max(len(y) // self.config["batch_size"], 1)
        )
        totals = torch.zeros(2, device=self._device)
        self.network.train()
        for step, rows in enumerate(batches):
            done = (epoch + (step + 0.5) / len(batches)) / self.config["epochs"]
            share = min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            self._optimizer.param_groups[0]["lr"] = self._rate * share
            logits, labels = self._forward(self._augmented(x[rows], rng), y[rows])
            self._optimizer.zero_grad()
            functional.cross_entropy(logits, labels, label_smoothing=_LABEL_SMOOTHING).backward()
            self._optimizer.step()
            totals += _totals(logits.detach(), labels)
        accuracy, loss = (each / len(y) for each in totals.tolist())
        self._settle(rng)
        self.history.append({"training_accuracy": accuracy, "training_loss": loss})
        return self.history[-1]

    @torch.no_grad()
    def _settle(self, rng: np.random.Generator) -> None:
        """Measures batch normalisation's statistics afresh. Running ones lag early on."""
        x, y = self.images.x_train, self.images.y_train
        rows = rng.permutation(len(y))[: max(len(y) // _SETTLING_SHARE, _SCORING_BATCH)]
        for layer in self.network.modules():
            if isinstance(layer, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
                layer.reset_running_stats()
                layer.momentum = None  # a plain mean over the batches
        for batch in np.array_split(rows, -(-len(rows) // _SCORING_BATCH)):
            self._forward(x[batch], y[batch])

    @torch.no_grad()
    def score(self) -> dict[str, float]:
        """The accuracy and cross-entropy on the images that it does not train on."""
        self.network.eval()
        x, y = self.images.x_test, self.images.y_test
        batches = np.array_split(np.arange(len(y)), -(-len(y) // _SCORING_BATCH))
        totals = torch.stack([_totals(*self._forward(x[rows], y[rows])) for rows in batches]).sum(0)
        return {"accuracy": totals[0].item() / len(y), "loss": totals[1].item() / len(y)}

    def _forward(self, pixels: np.ndarray, labels: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = as_input(torch.from_numpy(pixels).to(self._device))
        # Without the processor's own bfloat16 instructions, it would be slower than float32.
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            return self.network(inputs).float(), torch.from_numpy(labels).to(self._device)

    def _augmented(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.config["augment"] == "none":
            return pixels
        count, height, width, _ = pixels.shape
        reach = max(round(_SHIFT * max(height, width)), 1)
        down, across = rng.integers(-reach, reach + 1, (2, count, 1))
        rows = (np.arange(height) + down).clip(0, height - 1)
        columns = (np.arange(width) + across).clip(0, width - 1)
        if self.config["augment"] == "shift-mirror":
            columns = np.where(rng.random((count, 1)) < 0.5, columns, columns[:, ::-1])
        return pixels[np.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]]

    def save(self, path: Location) -> None:
        """The weights and, while there is training left, the optimizer's state."""
        tensors = dict(self.network.state_dict())
        for index, state in ({} if self.is_done else self._optimizer.state_dict()["state"]).items():
            tensors |= {f"{_OPTIMIZER}{index}.{name}": value for name, value in state.items()}
        header = {
            "config": self.config,
            "shape": self.images.x_train.shape[1:],
            "classes": self.images.classes,
            "history": self.history,
        }
        write_network(path, {name: each.cpu().numpy() for name, each in tensors.items()}, header)

    def load(self, path: Location) -> None:
        self.history = read_history(path)
        tensors = {name: torch.from_numpy(each) for name, each in read_arrays(path).items()}
        parameters = list(self.network.parameters())
        saved: dict[str, Any] = self._optimizer.state_dict() | {"state": {}}
        for key in [key for key in tensors if key.startswith(_OPTIMIZER)]:
            _, index, name = key.split(".")
            value = tensors.pop(key)
            if value.ndim:  # A fused optimizer needs its state laid out like the weights.
                value = torch.empty_like(parameters[int(index)]).copy_(value)
            saved["state"].setdefault(int(index), {})[name] = value
        self._optimizer.load_state_dict(saved)
        self.network.load_state_dict(tensors)


def _totals(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    right = (logits.argmax(dim=1) == labels).sum()
    return torch.stack([right, functional.cross_entropy(logits, labels, reduction="sum")])
