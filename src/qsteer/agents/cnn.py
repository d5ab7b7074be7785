"""The CNN that a configuration describes."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn

_ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
_KERNEL_TYPES: dict[str, Any] = {
    "he": nn.init.kaiming_normal_,
    "glorot": nn.init.xavier_uniform_,
    "orthogonal": nn.init.orthogonal_,
}
_POOLED_SIDE, _MOST_WIDENING = 4, 4


def as_input(pixels: torch.Tensor) -> torch.Tensor:
    """What the network takes, of bytes (n, height, width, channels)."""
    return pixels.permute(0, 3, 1, 2) / 64.0 - 2


def build(config: Mapping[str, Any], shape: Sequence[int], classes: int) -> nn.Module:
    """For images of `shape` (height, width, channels).

    The kernel size, stride and padding are the first convolution's; the others are 3 × 3. Each is
    followed by pooling while the image is larger than 4 pixels, and by batch normalisation.
    """
    *sides, channels = shape
    activation = _ACTIVATIONS[config["activation"]]
    layers: list[nn.Module] = []
    for depth in range(config["conv_layers"]):
        kernel, stride = (3, 1) if depth else (config["kernel_size"], config["stride"])
        is_valid = not depth and config["padding"] == "valid" and min(sides) >= kernel
        padding, width = (
            kernel // 2 * (not is_valid),
            config["filters"] * min(2**depth, _MOST_WIDENING),
        )
        convolution = nn.Conv2d(channels, width, kernel, stride, padding, bias=False)
        _KERNEL_TYPES[config["kernel_type"]](convolution.weight)
        layers.append(convolution)
        sides = [(side + 2 * padding - kernel) // stride + 1 for side in sides]
        if min(sides) > _POOLED_SIDE and stride == 1:
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
            sides = [(side + 1) // 2 for side in sides]
        layers += [nn.BatchNorm2d(width), activation()]
        channels = width
    if max(sides) > 2 * _POOLED_SIDE:
        sides = [min(side, 2 * _POOLED_SIDE) for side in sides]
        layers.append(nn.AdaptiveAvgPool2d((sides[0], sides[1])))
    layers.append(nn.Flatten())
    width = channels * sides[0] * sides[1]
    for _ in range(config["dense_layers"]):
        layers += [nn.Linear(width, config["units"]), nn.BatchNorm1d(config["units"]), activation()]
        width = config["units"]
    network = nn.Sequential(*layers, nn.Linear(width, classes))
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
