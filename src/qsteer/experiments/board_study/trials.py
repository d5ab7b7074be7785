"""Trains a network for each board, then fits simulated curves by every method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from qsteer.agents.board_walk import WalkSettings, walk
from qsteer.agents.posterior_reward import DRAWS, posterior_guide
from qsteer.agents.reward_settings import NetworkSettings
from qsteer.arrays import FloatArray
from qsteer.envs.board import Board, peak
from qsteer.envs.board_samples import Noise, draw_truths, noisy
from qsteer.fitting.reward_pipeline import SampleSet, Training, bytes_needed, train_networks
from qsteer.formats.array_file import is_whole, read_arrays, write_arrays
from qsteer.formats.locations import Location
from qsteer.platform.experiment import RepeatedSettings
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers
from qsteer.settings import choices
from qsteer.solver.batch import Batch
from qsteer.solver.least_squares import assess, least_squares
from qsteer.solver.posterior.inference import posteriors
from qsteer.solver.posterior.prior import Prior

METHODS = ("dqmp", "ql", "lsm", "posterior", "dqmp-posterior")


class StudySettings(RepeatedSettings):
    seeds: int = Field(5, ge=1)
    """Repeats with new curves and noise. They share one network for each model."""
    methods: Annotated[tuple[str, ...], choices("method", METHODS)] = METHODS
    """Which of dqmp, ql, lsm, posterior and dqmp-posterior to compare."""
    samples: int = Field(100_000, ge=100)
    """Samples for each model's reward network, split 80/10/10."""
    noise: float = Field(0.01, gt=0)
    """The noise's standard deviation, as a share of each curve's peak."""
    network: NetworkSettings = NetworkSettings()
    walk: WalkSettings = WalkSettings()

    def sample_bytes(self, boards: Mapping[str, Board]) -> int:
        """What the samples need on disk. Refuses a board on which there is nothing to sample."""
        for board in boards.values():
            draw_truths(board, np.random.default_rng(0), 1)
        return sum(bytes_needed(board, self.samples) for board in boards.values()) * (
            "dqmp" in self.methods
        )


@dataclass(frozen=True)
class Trial:
    """One set of noisy curves, which every method fits."""

    protocol: str
    model: str
    seed: int
    board: Board
    truth: FloatArray | int  # (n, k), or how many to draw from the bounds

    def path(self, folder: RunFolder) -> Location:
        return folder / f"fits/{self.model}-{self.protocol}-{self.seed}.safetensors"

    def read(self, folder: RunFolder) -> dict[str, FloatArray]:
        """`truth`, `crlb` and each METHOD's estimates (n, k); METHOD_r2; the first curve, `y`."""
        return read_arrays(self.path(folder))


def network_path(folder: RunFolder, model: str) -> Location:
    return folder / f"models/{model}.safetensors"


def run_trials(
    trials: Sequence[Trial], settings: StudySettings, folder: RunFolder, workers: Workers
) -> None:
    boards, noise = {trial.model: trial.board for trial in trials}, Noise(*[settings.noise] * 2)
    trainings = []
    for model, board in boards.items() if "dqmp" in settings.methods else ():
        place = folder / (f"samples/{model}" if len(boards) > 1 else "samples")
        samples = SampleSet(board, noise, settings.samples, settings.seed, place)
        log_folder = folder / f"tune/{model}"
        trainings.append(
            Training(samples, settings.network, network_path(folder, model), log_folder)
        )
    train_networks(trainings, workers)
    unfinished = [trial for trial in trials if not is_whole(trial.path(folder))]
    workers.run(
        "Sets of curves", [[partial(_run_trial, each, settings, folder)] for each in unfinished]
    )


def _run_trial(trial: Trial, settings: StudySettings, folder: RunFolder) -> None:
    board, rng = trial.board, np.random.default_rng([trial.seed, *trial.protocol.encode()])
    truth = (
        draw_truths(board, rng, trial.truth)[0]
        if isinstance(trial.truth, int)
        else trial.truth.copy()
    )
    clean = board.model.values(board.x, truth)
    y = noisy(clean, settings.noise, rng)
    arrays = fit_by_each_method(board, y, settings, network_path(folder, trial.model))
    batch, everywhere = Batch.sharing(board.x, y, board.low, board.high), np.ones(len(y), bool)
    for method in settings.methods:
        arrays[f"{method}_r2"] = assess(board.model, batch, arrays[method], everywhere).r2
    known = batch._replace(noise=settings.noise * peak(clean)[:, None])
    crlb = assess(board.model, known, truth, everywhere).errors
    write_arrays(trial.path(folder), arrays | {"truth": truth, "crlb": crlb, "y": y[0]})


def fit_by_each_method(
    board: Board, y: FloatArray, settings: StudySettings, network: Location
) -> dict[str, FloatArray]:
    """Each method's estimates (n, k). They see the curves and the bounds, never the truth or σ."""
    batch = Batch.sharing(board.x, y, board.low, board.high, known_noise=False)
    lsm = least_squares(board.model, batch).theta
    estimates = {"lsm": lsm}
    if {"posterior", "dqmp-posterior"} & set(settings.methods):
        prior = Prior.even(np.zeros(board.k, bool))
        found = posteriors(board.model, batch, prior, settings.seed, resampled=DRAWS).summaries
        estimates["posterior"] = found.mean
        if "dqmp-posterior" in settings.methods:
            guide = posterior_guide(board, y, found.resampled)
            estimates["dqmp-posterior"] = walk(board, y, lsm, settings.walk, guide).theta
    if "ql" in settings.methods:
        estimates["ql"] = walk(board, y, lsm, settings.walk).theta
    if "dqmp" in settings.methods:
        from qsteer.agents.reward_network import load_network  # late, since it loads torch

        guide = load_network(network)[0].guide(board, y)
        estimates["dqmp"] = walk(board, y, lsm, settings.walk, guide).theta
    return estimates


def result_rows(
    trial: Trial, protocol: str, arrays: Mapping[str, FloatArray], methods: Sequence[str]
) -> list[dict[str, Any]]:
    """The rows of results.csv for some curves of a trial. `sd` is the spread of their errors."""
    truth, rows = arrays["truth"], []
    for method in methods:
        error = arrays[method] - truth
        for j, parameter in enumerate(trial.board.model.parameters):
            case = {"protocol": protocol, "model": trial.model, "method": method}
            rows.append(
                case
                | {
                    "parameter": parameter,
                    "seed": trial.seed,
                    "truth": truth[0, j]
                    + (truth[:, j] - truth[0, j]).mean(),  # exact if all are equal
                    "mean": arrays[method][:, j].mean(),
                    "sd": error[:, j].std(ddof=1),
                    "rmse": np.sqrt(np.mean(error[:, j] ** 2)),
                    "crlb": np.sqrt(np.mean(arrays["crlb"][:, j] ** 2)),
                }
            )
    return rows
