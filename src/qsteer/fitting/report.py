"""The report on a fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qsteer.fitting.methods import METHODS
from qsteer.fitting.result import FitResult
from qsteer.platform.figures import COLOURS, GREY, panels, plain, shared_legend
from qsteer.platform.report import Report, Section
from qsteer.solver.status import Status

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 50


def fit_report(result: FitResult, source: str, names: Sequence[str], x_label: str) -> Report:
    model, counts = result.problem.model, result.status_counts()
    r2 = np.ravel(result.r2)[np.isfinite(np.ravel(result.r2))]
    finding = f"{counts.get(Status.OK, 0):,} of {len(names):,} curves have the status OK"
    finding += f", and the median R² is {np.median(r2):.4f}." if len(r2) else "."
    statuses = [(status.name, count, status.advice) for status, count in counts.items()]
    table = result.to_frame().assign(curve=names)
    return Report(
        f"{model.name} fitted to {source}",
        finding,
        [
            Section(
                "Status",
                f"The formula is {model.formula}. "
                f"The method is {result.method}: {METHODS[result.method]}.",
                table=pd.DataFrame(statuses, columns=["status", "curves", "meaning"]),
            ),
            Section(
                "Fits",
                "Residuals that follow a pattern mean that the model misses something.",
                plot_fits(result, names, x_label),
            ),
            Section(
                "Parameters",
                f"The first {_MOST_ROWS} rows of params.csv."
                if len(names) > _MOST_ROWS
                else "As in params.csv.",
                table=table.head(_MOST_ROWS),
            ),
        ],
    )


def plot_fits(result: FitResult, names: Sequence[str] = (), x_label: str = "") -> "Figure":
    """The best, the median and the worst fit by R², above their residuals."""
    model, batch, r2 = result.problem.model, result.problem.batch, np.ravel(result.r2)
    ranked = np.argsort(r2)[: max(1, np.isfinite(r2).sum())]
    shown = {ranked[len(ranked) // 2]: "median: ", ranked[-1]: "best: ", ranked[0]: "worst: "}
    figure, axes = panels(2 * len(shown), len(shown), height=2.5)
    for column, curve in enumerate(sorted(shown, key=lambda curve: -r2[curve])):
        predictors = batch.x[curve % len(batch.x)].reshape(len(model.predictors), -1)
        order = np.argsort(predictors[0])
        x, y = predictors[0, order], batch.y[curve, order]
        fitted = model.values(predictors, result.theta[curve])[order]
        top, bottom = axes[column], axes[len(shown) + column]
        dots: dict[str, Any] = {
            "marker": ".",
            "linestyle": "none",
            "color": GREY,
            "markersize": 6 if len(x) < 100 else 2,
        }
        top.plot(x, y, label="data", **dots)
        top.plot(x, fitted, color=COLOURS[0], label="fit")
        name = plain(names[curve] if names else f"curve {curve}")
        top.set_title(f"{shown[curve] * (len(shown) > 1)}{name}, R² = {r2[curve]:.4f}", fontsize=10)
        top.set_ylabel("y")
        bottom.plot(x, y - fitted, **dots)
        bottom.axhline(0, color=COLOURS[0], linewidth=1)
        bottom.set(xlabel=plain(x_label or model.predictors[0]), ylabel="data − fit")
    shared_legend(figure)
    return figure
