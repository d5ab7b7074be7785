"""Trains the reward network from shards, holding one shard in memory at a time."""

import math
import time
from collections.abc import Sequence

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from qsteer.agents.device import best_device
from qsteer.agents.reward_network import (
    RewardNetwork,
    Shape,
    load_network,
    save_network,
)
from qsteer.agents.reward_settings import NetworkSettings
from qsteer.arrays import FloatArray
from qsteer.envs.board import Board
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_history
from qsteer.formats.shards import read_shard
from qsteer.formats.tensorboard_log import log_scalars

_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")
# Ranking all the moves of every sample would take longer than training on them.
_MOST_RANKED_MOVES = 2_000_000


def train_epoch(
    board: Board,
    shards: Sequence[Location],
    settings: NetworkSettings,
    seed: int,
    path: Location,
    log_folder: Location | None = None,
) -> None:
    """Trains the network in `path` for one more epoch, or a new one for its first.

    All state is in that file, so an interrupted run that resumes equals an undisturbed one.
    """
    history = read_history(path)
    epoch, began = len(history), time.perf_counter()
    rng = np.random.default_rng([seed, epoch, *b"training"])
    with torch.random.fork_rng(), torch.enable_grad():
        torch.manual_seed(int(rng.integers(2**63)))
        network, saved = load_network(path) if history else (_new(board, shards[0], settings), {})
        optimiser = _optimiser(network, saved)
        network.train()
        total, seen = torch.zeros((), device=best_device()), 0
        for done, index in enumerate(rng.permutation(len(shards))):
            samples = read_shard(shards[index], "train")
            residual, guess, reward = map(
                network.tensor, (samples.residual, board.unit(samples.guess), samples.reward)
            )
            target, order = network.encode(reward), torch.randperm(len(reward))
            batches = order.tensor_split(max(1, len(order) // settings.batch_size))
            for step, rows in enumerate(batches if len(order) > 1 else ()):
                progress = (epoch + (done + step / len(batches)) / len(shards)) / settings.epochs
                optimiser.param_groups[0]["lr"] = settings.rate_for(board.model.name) * (
                    0.5 + 0.5 * math.cos(math.pi * progress)
                )
                loss = _loss(network(residual[rows], guess[rows]), target[rows])
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total, seen = total + loss.detach() * len(rows), seen + len(rows)
    row = {
        "train_loss": float(total) / seen,
        "samples_per_second": seen / (time.perf_counter() - began),
    }
    for part in ("validation", "test") if epoch + 1 == settings.epochs else ("validation",):
        row |= {
            f"{part}_{name}": value
            for name, value in evaluate(network, board, shards, part).items()
        }
    if log_folder:
        log_scalars(log_folder, {epoch + 1: row})
    state = optimiser.state_dict()["state"]
    extras = {f"adam.{index}.{name}": state[index][name] for index in state for name in _ADAM_STATE}
    save_network(path, network, [*history, row], extras)


def evaluate(
    network: RewardNetwork, board: Board, shards: Sequence[Location], part: str
) -> dict[str, float]:
    """Means over one part of the samples.

    `loss` is what training minimises and `l1` the mean absolute error of R_g. `rank_correlation` is
    Spearman's between a sample's predicted and true rewards. `top_move_percentile` is the share of
    moves that are truly no better than the predicted best, about 0.5 by chance.
    """
    totals, count = np.zeros(4), 0
    for samples in (read_shard(shard, part) for shard in shards):
        true = samples.reward
        if not len(true):
            continue
        predicted = network.predict(samples.residual, board.unit(samples.guess))
        loss = _loss(*(network.encode(network.tensor(rewards)) for rewards in (predicted, true)))
        ranked = max(1, _MOST_RANKED_MOVES // (len(shards) * true.shape[1]))
        correlation = rank_correlation(predicted[:ranked], true[:ranked])
        chosen = np.take_along_axis(true, predicted.argmax(axis=1)[:, None], axis=1)
        means = float(loss), np.abs(predicted - true).mean(), correlation, (true <= chosen).mean()
        totals, count = totals + len(true) * np.array(means), count + len(true)
    names = "loss", "l1", "rank_correlation", "top_move_percentile"
    return dict(zip(names, (totals / count).tolist(), strict=True))


def rank_correlation(a: FloatArray, b: FloatArray) -> float:
    """The mean of Spearman's correlation between each row of `a` and of `b`; 0 for a flat row."""
    a, b = (rankdata(rows, axis=1) - (rows.shape[1] + 1) / 2 for rows in (a, b))
    lengths = np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    return float(np.mean((a * b).sum(axis=1) / np.maximum(lengths, 1e-9)))


def _loss(predicted: Tensor, target: Tensor) -> Tensor:
    """L1 on the encoded rewards, with the level worth a quarter of all the differences."""
    errors = (predicted - target).abs()
    return errors.mean() + 0.25 * errors[:, errors.shape[1] // 2].mean()


def _new(board: Board, shard: Location, settings: NetworkSettings) -> RewardNetwork:
    per_step = math.ceil(board.points / settings.steps)
    layers = settings.layers_for(board.k)
    shape = Shape(board.k, board.points, per_step, layers, settings.width, settings.dense_width)
    network = RewardNetwork(shape).to(best_device())
    network.calibrate(network.tensor(read_shard(shard, "train").reward))
    return network


def _optimiser(network: RewardNetwork, saved: dict[str, Tensor]) -> torch.optim.Adam:
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    state = {
        index: {name: saved[f"adam.{index}.{name}"] for name in _ADAM_STATE}
        for index in range(len(saved) // len(_ADAM_STATE))
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return optimiser
