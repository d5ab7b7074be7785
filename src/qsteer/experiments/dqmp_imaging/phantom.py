"""The paper's two images: four square regions of different tissue, with a curve in each pixel."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from qsteer.arrays import IntArray
from qsteer.envs.board import Board
from qsteer.envs.board_settings import BoardSettings
from qsteer.experiments.board_study.trials import StudySettings, Trial, result_rows, run_trials
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers
from qsteer.settings import choices

# E0, alpha and tau of each region.
REGIONS = {
    "kvfd-relaxation": [(20000, 0.7, 800), (40000, 0.5, 600), (60000, 0.3, 400), (80000, 0.1, 200)],
    "kvfd-creep": [(2000, 0.7, 80), (4000, 0.5, 40), (6000, 0.3, 60), (8000, 0.1, 20)],
}
# The relaxation image lies outside the bounds of the curve experiment, so it takes ten times them.
_BOUNDS = {"kvfd-relaxation": {"E0": (1e4, 1e5), "tau": (100, 1000)}, "kvfd-creep": {}}


class ImagingSettings(StudySettings):
    models: Annotated[tuple[str, ...], choices("model", REGIONS)] = tuple(REGIONS)
    """Which of the two images to fit."""
    region_size: int = Field(8, ge=2, le=256)
    """Pixels along the side of each of the four regions."""
    noise: float = Field(1e-3, gt=0)
    """The noise's standard deviation, as a share of each curve's peak."""

    def all_boards(self) -> dict[str, Board]:
        return {
            name: BoardSettings(model=name, bounds=_BOUNDS[name]).board() for name in self.models
        }

    def regions(self) -> IntArray:
        """The region, 0 to 3, of each pixel of the image."""
        return np.array([[0, 1], [2, 3]]).repeat(self.region_size, 0).repeat(self.region_size, 1)


def trials_of(settings: ImagingSettings) -> list[Trial]:
    return [
        Trial("image", model, seed, board, np.array(REGIONS[model])[settings.regions().ravel()])
        for model, board in settings.all_boards().items()
        for seed in settings.repeats()
    ]


def check(settings: ImagingSettings) -> int:
    return settings.sample_bytes(settings.all_boards())


def run(settings: ImagingSettings, folder: RunFolder, workers: Workers) -> pd.DataFrame:
    trials, rows = trials_of(settings), []
    run_trials(trials, settings, folder, workers)
    for trial in trials:
        arrays = trial.read(folder)
        for region in range(4):
            pixels = settings.regions().ravel() == region
            inside = {name: arrays[name][pixels] for name in ("truth", "crlb", *settings.methods)}
            rows += result_rows(trial, f"region-{region + 1}", inside, settings.methods)
    return pd.DataFrame(rows)
