"""Trains a DQN on the board, and fits new curves by it, by the QL walk and by least squares."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from qsteer.agents.board_walk import WalkSettings, walk
from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.dqn.settings import DqnSettings
from qsteer.agents.dqn.task import Recipe
from qsteer.arrays import FloatArray
from qsteer.envs.board import Board
from qsteer.envs.board_samples import draw_truths, noisy
from qsteer.envs.board_settings import BoardSettings
from qsteer.envs.parameter_board import ID, moved, seen
from qsteer.experiments.dqn_trials import train_dqns
from qsteer.formats.array_file import is_whole, read_arrays, write_arrays
from qsteer.formats.locations import Location
from qsteer.platform.experiment import RepeatedSettings
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers
from qsteer.solver.batch import Batch
from qsteer.solver.least_squares import least_squares

# `start` is the random guess from which both walks set out.
METHODS = ("dqn", "ql", "lsq", "start")
_WATCHED_CURVES = 32


class BoardDqnSettings(RepeatedSettings):
    seeds: int = Field(3, ge=1, le=1000)
    """Repeats, each with its own network and curves."""
    board: BoardSettings = BoardSettings()
    noise: float = Field(0.01, gt=0)
    """The noise's standard deviation, as a share of each curve's peak."""
    curves: int = Field(500, ge=2, le=100_000)
    """Test curves for each seed."""
    max_steps: int = Field(200, ge=1, le=100_000)
    """The moves of an episode, and the most that either walk may make."""
    dqn: DqnSettings = DqnSettings()


def dqn_walk(
    network: QNetwork, board: Board, y: FloatArray, start: FloatArray, steps: int
) -> FloatArray:
    """The closest fit (n, k) on the greedy walk from each start. It sees only the curves."""
    guess, answer, least = start, start.copy(), np.full(len(y), np.inf)
    for _ in range(steps + 1):
        observation, error = seen(board, guess, y, shaped=True)
        closer = error < least
        answer[closer], least[closer] = guess[closer], error[closer]
        guess = moved(board, guess, network.values(observation).argmax(axis=1))
    return answer


def _problems(
    settings: BoardDqnSettings, count: int, *key: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Truths, their noisy curves, and starts drawn with no regard to either."""
    board, rng = settings.board.board(), np.random.default_rng(key)
    truth, curves = draw_truths(board, rng, count)
    return truth, noisy(curves, settings.noise, rng), board.draw(rng, count)


@dataclass(frozen=True)
class BoardTask:
    settings: BoardDqnSettings
    folder: RunFolder

    def recipe(self, config: Mapping[str, Any]) -> Recipe:
        settings, seed = self.settings, config["case"]["seed"]
        env_config = settings.board.model_dump() | settings.model_dump(
            include={"noise", "max_steps"}
        )
        path = _network_path(self.folder, seed)
        return Recipe(ID, env_config | {"shaped": True}, settings.dqn, seed, path)

    def score(self, config: Mapping[str, Any], network: QNetwork) -> dict[str, float]:
        settings, board = self.settings, self.settings.board.board()
        _, y, start = _problems(settings, _WATCHED_CURVES, settings.seed, 1)
        fits = dqn_walk(network, board, y, start, settings.max_steps)
        return {"curve_error": float(np.median(seen(board, fits, y, shaped=False)[1]))}


def _network_path(folder: RunFolder, seed: int) -> Location:
    return folder / f"models/dqn-{seed}.safetensors"


def fits_path(folder: RunFolder, seed: int) -> Location:
    """`truth`, and each METHOD's estimates (n, k) and METHOD_error (n,); the first curves, `y`."""
    return folder / f"fits/{seed}.safetensors"


def check(settings: BoardDqnSettings) -> int:
    _problems(settings, 1, 0)
    return 0


def run(settings: BoardDqnSettings, folder: RunFolder, workers: Workers) -> pd.DataFrame:
    seeds, board = settings.repeats(), settings.board.board()
    train_dqns(BoardTask(settings, folder), [{"seed": seed} for seed in seeds], folder, workers)
    unfinished = [seed for seed in seeds if not is_whole(fits_path(folder, seed))]
    workers.run("Sets of curves", [[partial(_fit, settings, folder, seed)] for seed in unfinished])
    fits = {seed: read_arrays(fits_path(folder, seed)) for seed in seeds}
    return pd.DataFrame(
        {
            "method": method,
            "seed": seed,
            "curve_error": np.median(arrays[f"{method}_error"]),
            "parameter_error": np.sqrt(
                np.mean(((arrays[method] - arrays["truth"]) * board.per_range) ** 2)
            ),
        }
        for method in METHODS
        for seed, arrays in fits.items()
    )


def _fit(settings: BoardDqnSettings, folder: RunFolder, seed: int) -> None:
    board, steps = settings.board.board(), settings.max_steps
    truth, y, start = _problems(settings, settings.curves, seed, 2)
    estimates = {
        "dqn": dqn_walk(QNetwork.load(_network_path(folder, seed)), board, y, start, steps),
        "ql": walk(board, y, start, WalkSettings(max_steps=steps)).theta,
        "lsq": least_squares(board.model, Batch.sharing(board.x, y, board.low, board.high)).theta,
        "start": start,
    }
    errors = {
        f"{method}_error": seen(board, theta, y, shaped=False)[1]
        for method, theta in estimates.items()
    }
    write_arrays(fits_path(folder, seed), estimates | errors | {"truth": truth, "y": y[:3]})
