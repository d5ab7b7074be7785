"""The report of the curve experiment."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from qsteer.experiments.board_study.sections import (
    Scores,
    curves_section,
    look,
    network_scores,
    network_sections,
)
from qsteer.experiments.board_study.trials import Trial
from qsteer.experiments.dqmp.paper import NOISE, PUBLISHED, Published
from qsteer.experiments.dqmp.protocols import DqmpSettings, trials_of
from qsteer.platform.figures import panels, plot_estimates, shared_legend
from qsteer.platform.report import Report, Section
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import positive_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PROTOCOLS = {
    "drawn": (
        "With each truth drawn from the bounds",
        "This is the fair test of a method that has learned from the bounds. Answering with "
        "their middle, without looking at the curve, would score 0.289.",
    ),
    "fixed": (
        "At one fixed truth",
        "This is the paper's protocol. A method that leans towards the middle of the bounds gains "
        "or loses here by where that one truth happens to lie.",
    ),
}


def report(settings: DqmpSettings, folder: RunFolder, results: pd.DataFrame) -> Report:
    trials, boards = trials_of(settings), settings.all_boards()
    rows = {
        name: results[results["protocol"] == name]
        for name in _PROTOCOLS
        if name in settings.protocols
    }
    scores = {name: Scores(table, boards) for name, table in rows.items()}
    sections = [score.section(*_PROTOCOLS[name]) for name, score in scores.items()]
    if "fixed" in rows:
        fixed = [
            trial for trial in trials if trial.protocol == "fixed" and trial.seed == settings.seed
        ]
        sections += [_spreads(settings, rows["fixed"]), _maps(fixed, folder, settings.methods)]
    sections += [
        *network_sections(folder, settings.models),
        curves_section(trials, folder, settings.methods),
    ]
    lead = next(iter(scores))
    return Report(
        "DQMP, the posterior and their baselines on simulated curves",
        f"{_PROTOCOLS[lead][0]}, {scores[lead].finding()}",
        sections,
        {name: score.headlines() for name, score in scores.items()}
        | {"network": network_scores(folder, settings.models)},
    )


def _published(settings: DqmpSettings, model: str) -> dict[str, Published]:
    """The paper's figures, unless the experiment was changed so that they do not apply."""
    return {} if model in settings.boards or settings.noise != NOISE else PUBLISHED[model]


def _spreads(settings: DqmpSettings, results: pd.DataFrame) -> Section:
    figure, axes = panels(len(settings.models), height=3.1)
    rows = []
    for panel, (model, of_model) in zip(axes, results.groupby("model", sort=False), strict=True):
        parameters = of_model.groupby("parameter", sort=False)
        for at, (name, cases) in enumerate(parameters):
            truth, bound = cases[["truth", "crlb"]].iloc[0]
            paper, percent = _published(settings, model).get(name), 100 / (abs(truth) or np.nan)
            row = {"model": model, "parameter": name, "truth": truth, "bound": bound}
            panel.plot([at - 0.4, at + 0.4], [bound * percent] * 2, "k", label="Cramér–Rao bound")
            for index, method in enumerate(settings.methods):
                spreads = cases[cases["method"] == method]["sd"]
                beside = at + 0.8 * ((index + 0.5) / len(settings.methods) - 0.5)
                plot_estimates(
                    panel, [beside], [positive_interval(spreads * percent)], **look(method)
                )
                row[method.upper()] = positive_interval(spreads).mean
                if hasattr(paper, method):
                    row[label := f"{method.upper()}, paper"] = spread = float(
                        getattr(paper, method)
                    )
                    hollow = look(method, label=label, fillstyle="none", linestyle="none")
                    panel.plot(beside, spread * percent, **hollow)
            rows.append(row)
        panel.set_xticks(range(len(parameters)), [name for name, _ in parameters])
        panel.set(title=model, ylabel="SD (% of the truth)")
        _log_axis(panel)
    shared_legend(figure)
    text = (
        "Standard deviations of the estimates at the fixed truth. No unbiased method spreads less "
        "than the Cramér–Rao bound. Ours fall below it only where the bounds on the parameters, or "
        "a prior's pull towards their middle, bias them. Where no bound is drawn, the curve "
        "does not determine the parameter. The table also has what lies beyond an axis."
    )
    return Section("Our spreads, the paper's and the bound", text, figure, pd.DataFrame(rows))


def _log_axis(panel: "Axes") -> None:
    """Of six decades at most: estimates that all rest on a bound have no spread."""
    points = [line.get_ydata() for line in panel.lines if line.get_marker() != "_"]  # no bar's cap
    heights = np.concatenate(points).astype(float)
    if len(heights := heights[np.isfinite(heights)]):  # A truth of 0 has no percentages.
        shown = heights[heights >= 1e-6 * heights.max()]
        panel.set_ylim(shown.min() / 3, shown.max() * 3)
        panel.set_yscale("log")


def _maps(trials: Sequence[Trial], folder: RunFolder, methods: Sequence[str]) -> Section:
    figure, axes = panels(len(trials))
    for panel, trial in zip(axes, trials, strict=True):
        arrays, names = trial.read(folder), trial.board.model.parameters
        loosest = np.argsort(-trial.board.unit(arrays["lsm"]).std(axis=0))[:2]
        first, second = loosest.min(), loosest.max()
        for method in reversed(methods):
            points = arrays[method][:500]
            panel.scatter(
                points[:, first], points[:, second], 7, alpha=0.55, linewidths=0, **look(method)
            )
        panel.plot(*arrays["truth"][0, [first, second]], "k+", markersize=13, label="truth")
        panel.set(title=trial.model, xlabel=names[first], ylabel=names[second])
        panel.locator_params(nbins=5)
    shared_legend(figure)
    for handle in figure.legends[0].legend_handles[: len(methods)]:
        handle.set(sizes=[30], alpha=1)  # type: ignore[union-attr]
    text = "The first seed's estimates at the fixed truth, for the two least certain parameters."
    return Section("Parameter maps", text, figure)
