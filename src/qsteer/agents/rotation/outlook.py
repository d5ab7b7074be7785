"""A view's outlook: how well the object will show after turning it by each of several angles.

A small network learns it from a view's log belief. Even a belief that names no object betrays much
of the pose, and of where the hand is.
"""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.rotation.classifier import one_thread
from qsteer.arrays import FloatArray
from qsteer.envs.turning import frames_after
from qsteer.formats.tracks import Tracks

OFFSETS = np.arange(-135, 136, 22.5)
_WIDTH, _BATCH, _RATE, _DECAY, _NOISE = 128, 256, 5e-3, 0.1, 0.05
_PASSES, _FEWEST_STEPS, _CHECKS = 25, 200, 20
_WATCHED = 8  # One track in so many is not trained on, and says when to stop.
_FAINTEST = 0.01  # of the mean variance. Whitening raises no direction beyond this one's gain.


def true_outlooks(tracks: Tracks) -> FloatArray:
    """(frames, offsets): the belief in the true label, in the frame so many degrees on."""
    shown = np.exp(tracks.values[np.arange(len(tracks.track)), tracks.truth])
    return shown[np.column_stack([frames_after(tracks, offset) for offset in OFFSETS])]


def train_outlook(tracks: Tracks, rng: np.random.Generator) -> QNetwork:
    """A network from a view's log belief to the logits of its outlook."""
    views, mean = tracks.values, tracks.values.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(views, rowvar=False, ddof=0))
    # The pose hides in directions that vary little, so they are raised to the others' scale.
    whitening = axes / np.sqrt(variances.clip(0) + _FAINTEST * variances.mean() + 1e-9)
    inputs = torch.from_numpy((views - mean) @ whitening.astype(np.float32))
    watched = (rng.permutation(len(tracks.label)) % _WATCHED == 0)[tracks.track]
    sizes = (views.shape[1], _WIDTH, _WIDTH, len(OFFSETS))
    with one_thread(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**63)))
        targets = torch.from_numpy(true_outlooks(tracks))
        matrix, bias, *rest = _trained(sizes, inputs, targets, torch.from_numpy(watched))
    matrix = matrix @ whitening.T
    weights = [each.ravel() for each in (matrix, bias - matrix @ mean, *rest)]
    return QNetwork(sizes, np.concatenate(weights, dtype=np.float32))


def _trained(
    sizes: tuple[int, ...], inputs: torch.Tensor, targets: torch.Tensor, watched: torch.Tensor
) -> list[FloatArray]:
    """Each layer's matrix and bias, when the loss on the `watched` rows was least."""
    first, middle, last = (nn.Linear(sizes[at], sizes[at + 1]) for at in range(3))
    network = nn.Sequential(first, nn.ReLU(), middle, nn.ReLU(), last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_DECAY, fused=True)
    learnt = torch.where(watched if watched.all() else ~watched)[0]
    steps, checks = max(_FEWEST_STEPS, _PASSES * len(learnt) // _BATCH), []
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        rows = learnt[torch.randint(len(learnt), (_BATCH,))]
        noisy = inputs[rows] + _NOISE * torch.randn(_BATCH, sizes[0])
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(network(noisy), targets[rows]).backward()
        optimizer.step()
        if (steps - 1 - step) % (steps // _CHECKS) == 0:
            with torch.no_grad():
                loss = binary_cross_entropy_with_logits(network(inputs[watched]), targets[watched])
                checks.append((loss.item(), [each.numpy().copy() for each in network.parameters()]))
    return min(checks, key=lambda check: check[0])[1]
