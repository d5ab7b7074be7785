"""The parts of a report that both board experiments have."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from qsteer.envs.board import Board
from qsteer.experiments.board_study.trials import METHODS, Trial, network_path
from qsteer.formats.network_file import read_history
from qsteer.platform.figures import COLOURS, GREY, panels, plot_estimates, shared_legend, style
from qsteer.platform.report import Section
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import Estimate, positive_interval


def look(method: str, **changes: Any) -> dict[str, Any]:
    return style(METHODS.index(method)) | {"label": method.upper()} | changes


def _judged(ratio: Estimate) -> str:
    if np.isnan(ratio.low):
        return "known from only one seed"
    if 0.99 < ratio.low <= ratio.high < 1.01:
        return "within 1%"
    return "lower" if ratio.high < 1 else "higher" if ratio.low > 1 else "not clearly different"


class Scores:
    """One error for each model, method and seed: the RMSE over parameters, in bounds' widths."""

    def __init__(self, results: pd.DataFrame, boards: Mapping[str, Board]) -> None:
        per_range = [
            boards[model].per_range[boards[model].model.index(name)]
            for model, name in zip(results["model"], results["parameter"], strict=True)
        ]
        squared = results.assign(error=(results["rmse"] * per_range) ** 2)
        self._errors = squared.groupby(["model", "method", "seed"])["error"].mean() ** 0.5
        self.models, self.methods = list(boards), list(results["method"].unique())

    def error(self, model: str, method: str) -> Estimate:
        return positive_interval(self._errors[model, method])

    def ratio(self, model: str, method: str) -> Estimate:
        """The method's error over least squares', on the same curves."""
        return positive_interval(self._errors[model, method] / self._errors[model, "lsm"])

    @property
    def rivals(self) -> list[str]:
        return [method for method in self.methods if method != "lsm" and "lsm" in self.methods]

    def headlines(self) -> dict[str, Any]:
        return {
            model: {
                f"{method}_error": self.error(model, method).as_json() for method in self.methods
            }
            | {f"{method}_over_lsm": self.ratio(model, method).as_json() for method in self.rivals}
            for model in self.models
        }

    def finding(self) -> str:
        if not self.rivals:
            method = self.methods[0]
            errors = (f"{self.error(model, method)} on {model}" for model in self.models)
            return f"{method.upper()}'s error, in widths of the bounds, is {', '.join(errors)}."
        shown = [method for method in ("dqmp", "posterior") if method in self.rivals]
        return " ".join(map(self._verdict, shown or self.rivals[:1]))

    def _verdict(self, method: str) -> str:
        verdicts = dict[str, list[str]]()
        for model in self.models:
            ratio = self.ratio(model, method)
            verdicts.setdefault(_judged(ratio), []).append(f"{model} ({ratio.mean:.2f}×)")
        parts = (
            f"{verdict} on {', '.join(models)}"
            for verdict, models in sorted(verdicts.items(), key=lambda item: item[0] != "lower")
        )
        return f"{method.upper()}'s error, against least squares', is {'; '.join(parts)}."

    def section(self, title: str, text: str) -> Section:
        figure, axes = panels(2 if self.rivals else 1, height=3.4)
        for panel, measure, methods in zip(
            axes, (self.error, self.ratio), (self.methods, self.rivals), strict=False
        ):
            for index, method in enumerate(methods):
                at = np.arange(len(self.models)) + 0.16 * (index - (len(methods) - 1) / 2)
                plot_estimates(
                    panel,
                    at.tolist(),
                    [measure(model, method) for model in self.models],
                    **look(method),
                )
            slant: dict[str, Any] = {"rotation": 20, "ha": "right"} if len(self.models) > 3 else {}
            panel.set_xticks(range(len(self.models)), self.models, **slant)
            panel.set_xlim(-0.6, len(self.models) - 0.4)
        axes[0].set(ylabel="RMSE (widths of the bounds)", ylim=(0, 1.05 * axes[0].get_ylim()[1]))
        if self.rivals:
            axes[1].axhline(1, color=look("lsm")["color"], linewidth=1)
            low, high = axes[1].get_ylim()
            axes[1].set_ylim(min(low, 0.9), max(high, 1.1))
            axes[1].set_ylabel("RMSE over LSM's (lower is better)")
        shared_legend(figure)
        plain = [method for method in self.methods if method not in self.rivals]
        rows = [
            {"model": model}
            | {method.upper(): self.error(model, method) for method in plain}
            | {f"{method.upper()} / LSM": self.ratio(model, method) for method in self.rivals}
            for model in self.models
        ]
        text += (
            " The error is the RMSE over all parameters, each in widths of its bounds. Bars and "
            "brackets are 95% confidence intervals over seeds."
        )
        return Section(title, text, figure, pd.DataFrame(rows))


def network_scores(folder: RunFolder, models: Sequence[str]) -> dict[str, dict[str, float]]:
    """The test figures of each trained network."""
    last = {model: read_history(network_path(folder, model))[-1:] for model in models}
    return {
        model: {key: value for key, value in rows[0].items() if key.startswith("test_")}
        for model, rows in last.items()
        if rows
    }


def network_sections(folder: RunFolder, models: Sequence[str]) -> list[Section]:
    scores = network_scores(folder, models)
    if not scores:
        return []
    figure, (losses, ranks) = panels(2, height=3.2)
    for index, model in enumerate(scores):
        history = pd.DataFrame(read_history(network_path(folder, model)))
        epochs, colour = history.index + 1, COLOURS[index % len(COLOURS)]
        losses.plot(epochs, history["train_loss"], ":", color=colour, marker=".")
        losses.plot(epochs, history["validation_loss"], markersize=4, label=model, **style(index))
        ranks.plot(epochs, history["validation_rank_correlation"], markersize=4, **style(index))
    losses.set(xlabel="epoch", ylabel="L1 loss (dotted: training)")
    ranks.set(xlabel="epoch", ylabel="rank correlation (validation)", ylim=(None, 1))
    for panel in (losses, ranks):
        panel.locator_params("x", integer=True, min_n_ticks=1)
    shared_legend(figure)
    columns = {
        "test_loss": "test loss",
        "test_l1": "mean absolute error of R_g",
        "test_rank_correlation": "rank correlation",
        "test_top_move_percentile": "moves no better than its choice",
    }
    table = pd.DataFrame(scores).T[list(columns)].rename(columns=columns).reset_index(names="model")
    text = (
        "Only the order of the moves steers a walk, so look at Spearman's rank correlation between "
        "predicted and true rewards: 0 is chance. The table is on the test samples."
    )
    return [Section("The reward network", text, figure, table)]


def curves_section(trials: Sequence[Trial], folder: RunFolder, methods: Sequence[str]) -> Section:
    """The first curve of each model's first trial, with every method's fit."""
    firsts = list({trial.model: trial for trial in reversed(trials)}.values())[::-1]
    figure, axes = panels(len(firsts))
    for panel, trial in zip(axes, firsts, strict=True):
        arrays, x = trial.read(folder), trial.board.x
        order = np.argsort(x)
        panel.plot(x, arrays["y"], ".", color=GREY, markersize=3, label="noisy curve")
        for method, dashes in zip(methods, ("-", "--", ":", "-.", ":"), strict=False):
            fitted = trial.board.model.values(x[order], arrays[method][0])
            panel.plot(x[order], fitted, dashes, **look(method, marker=None))
        panel.set(xlabel="x", ylabel="y", title=trial.model)
    shared_legend(figure)
    text = "Fits that the eye cannot tell apart may still differ widely in their parameters."
    return Section("Fitted curves", text, figure)
