"""The settings and the two protocols of the curve experiment."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, StringConstraints, model_validator

from qsteer.arrays import FloatArray
from qsteer.envs.board import Board
from qsteer.envs.board_settings import PAPER_BOARDS, BoardSettings
from qsteer.errors import InputError, unknown
from qsteer.experiments.board_study.trials import StudySettings, Trial, result_rows, run_trials
from qsteer.experiments.dqmp.paper import true_values
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers
from qsteer.settings import choices

PROTOCOLS = ("fixed", "drawn")
# It becomes part of file names.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")]


class CaseSettings(BoardSettings):
    truth: dict[str, float] = Field(default_factory=dict)
    """The parameters of the fixed protocol's curves."""

    def true_parameters(self) -> FloatArray:
        board, given = self.board(), true_values(self.model) | self.truth
        truth = np.full(board.k, np.nan)
        truth[[board.model.index(name) for name in given]] = list(given.values())
        inside = (board.low <= truth) & (truth <= board.high)
        if not (inside.all() and np.isfinite(board.model.values(board.x, truth)).all()):
            raise InputError(
                f"The fixed protocol needs a truth for every parameter of {self.model}, inside the "
                "bounds and with a finite curve. Give boards.NAME.truth, or protocols=drawn."
            )
        return truth


class DqmpSettings(StudySettings):
    models: Annotated[tuple[str, ...], choices("model")] = tuple(PAPER_BOARDS)
    """Which to compare the methods on: the paper's models, or names from `boards`."""
    boards: dict[Name, CaseSettings] = Field(default_factory=dict)
    """Your own models, or changes to the paper's: boards.NAME.model, .bounds, .x and .truth."""
    protocols: Annotated[tuple[str, ...], choices("protocol", PROTOCOLS)] = PROTOCOLS
    """fixed: noisy copies of one curve, as in the paper. drawn: truths drawn from the bounds."""
    curves: int = Field(500, ge=2, le=1_000_000)
    """Curves for each model, protocol and seed."""

    def case(self, model: str) -> CaseSettings:
        return self.boards.get(model) or CaseSettings(model=model)

    def all_boards(self) -> dict[str, Board]:
        return {model: self.case(model).board() for model in self.models}

    @model_validator(mode="before")
    @classmethod
    def _name_boards(cls, values: Any) -> Any:
        """A board that gives no model is the built-in model of its name."""
        boards = values.get("boards") if isinstance(values, Mapping) else None
        if not isinstance(boards, Mapping):
            return values
        named = {
            name: {"model": name, **board} if isinstance(board, Mapping) else board
            for name, board in boards.items()
        }
        return {**values, "boards": named}

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        for model in self.models:
            if model not in PAPER_BOARDS | self.boards:
                raise unknown("model", model, PAPER_BOARDS | self.boards)
        for name in self.boards:
            if name not in self.models:
                raise InputError(f"boards.{name} is set but would not run. Add {name} to models.")
        return self


def trials_of(settings: DqmpSettings) -> list[Trial]:
    trials = []
    for protocol in settings.protocols:
        for model, board in settings.all_boards().items():
            truth: FloatArray | int = settings.curves
            if protocol == "fixed":
                truth = np.broadcast_to(
                    settings.case(model).true_parameters(), (settings.curves, board.k)
                )
            trials += [Trial(protocol, model, seed, board, truth) for seed in settings.repeats()]
    return trials


def check(settings: DqmpSettings) -> int:
    return settings.sample_bytes({trial.model: trial.board for trial in trials_of(settings)})


def run(settings: DqmpSettings, folder: RunFolder, workers: Workers) -> pd.DataFrame:
    trials = trials_of(settings)
    run_trials(trials, settings, folder, workers)
    return pd.DataFrame(
        row
        for trial in trials
        for row in result_rows(trial, trial.protocol, trial.read(folder), settings.methods)
    )
