"""The report on a fit."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qsteer.fitting.methods import METHODS
from qsteer.fitting.result import FitResult
from qsteer.fitting.summary import MOST_ROWS, Example, Slice, Summary, examples
from qsteer.platform.figures import COLOURS, GREY, panels, plain, shared_legend
from qsteer.platform.report import Report, Section
from qsteer.platform.statistics import readable
from qsteer.solver.status import Status

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_MAPS = 10


def fit_report(summary: Summary, source: str, files: Mapping[str, str]) -> Report:
    """`files` names each parameter's map, if there are maps."""
    kind, total = "voxels" if files else "curves", sum(summary.counts.values())
    finding = f"{summary.counts.get(Status.OK, 0):,} of {total:,} {kind} have the status OK"
    has_r2 = np.isfinite(summary.median_r2)
    finding += f", and the median R² is {summary.median_r2:.4f}." if has_r2 else "."
    sections = [_status(summary, kind, total)]
    if summary.slice:
        sections.append(_maps(summary, summary.slice, files))
    sections.append(
        Section(
            "Fits",
            "Residuals that follow a pattern mean that the model misses something.",
            _plot_examples(summary.examples, *summary.labels),
        )
    )
    if summary.spread:
        sections.append(_spread(summary, kind))
    if summary.first_rows:
        sections.append(_first_rows(summary, total))
    return Report(f"{summary.model} fitted to {source}", finding, sections)


def plot_fits(result: FitResult) -> "Figure":
    """The best, the median and the worst fit by R², above their residuals."""
    return _plot_examples(examples(result), result.model.predictors[0], "y")


def _status(summary: Summary, kind: str, total: int) -> Section:
    rows = [
        (status.name, int(status), count, f"{count / total:.1%}", status.advice)
        for status, count in summary.counts.items()
    ]
    table = pd.DataFrame(rows, columns=["status", "code", kind, "share", "meaning"])
    sentences = (
        f"The formula is {summary.formula}.",
        f"The method is {summary.method}: {METHODS[summary.method]}.",
        *summary.notes,
    )
    return Section(
        "Status", " ".join(sentences), table=table if summary.slice else table.drop(columns="code")
    )


def _spread(summary: Summary, kind: str) -> Section:
    rows = [(_with_unit(summary, name), *values) for name, values in summary.spread.items()]
    columns = ["parameter", "5th percentile", "median", "95th percentile", "median standard error"]
    return Section(
        "Spread", f"Over the {kind} with the status OK.", table=pd.DataFrame(rows, columns=columns)
    )


def _first_rows(summary: Summary, total: int) -> Section:
    titles = [each for name in summary.parameters for each in (_with_unit(summary, name), "±")]
    which = f"The first {MOST_ROWS} rows of params.csv" if total > MOST_ROWS else "From params.csv"
    rows = [(name, *map(_unbroken, values), status) for name, *values, status in summary.first_rows]
    return Section(
        "Parameters",
        f"{which}, each with its standard error.",
        table=pd.DataFrame(rows, columns=["curve", *titles, "R²", "status"]),
    )


def _unbroken(value: float) -> str:
    """In a narrow column a browser would break 1e-07 at its hyphen."""
    return readable(value).replace("-", "−")


def _with_unit(summary: Summary, name: str) -> str:
    return f"{name} ({unit})" if (unit := summary.units.get(name)) else name


def _maps(summary: Summary, shown: Slice, files: Mapping[str, str]) -> Section:
    names = list(shown.params)[:_MOST_MAPS]
    maps = [(_with_unit(summary, name), shown.params[name]) for name in names] + [("R²", shown.r2)]
    text = (
        f"This is {shown.place}, counted from 0. Colours span its OK voxels without their "
        f"outliers, and white is not fitted. The files are {', '.join(files.values())}."
    )
    return Section("Maps", text, _plot_maps(maps, shown))


def _plot_maps(maps: Sequence[tuple[str, np.ndarray]], shown: Slice) -> "Figure":
    from matplotlib.colors import ListedColormap

    figure, axes = panels(len(maps) + 1, height=2.7)
    (i, j), (width, height) = shown.corner, shown.status.shape
    aspect = shown.aspect if 0.2 < shown.aspect * height / width < 5 else "auto"
    look: dict[str, Any] = {
        "origin": "lower",
        "extent": (i - 0.5, i + width - 0.5, j - 0.5, j + height - 0.5),
        "aspect": aspect,
        "interpolation": "nearest",
    }
    for panel, (title, values) in zip(axes, maps, strict=False):
        low, high = _colour_range(values, shown.status)
        image = panel.imshow(values.T, vmin=low, vmax=high, **look)
        figure.colorbar(image, ax=panel).ax.tick_params(labelsize=8.5)
        panel.set_title(plain(title), fontsize=10)
    colours = ListedColormap(COLOURS[: len(Status)])
    image = axes[-1].imshow(shown.status.T, colours, vmin=-0.5, vmax=len(Status) - 0.5, **look)
    bar = figure.colorbar(image, ax=axes[-1])
    bar.set_ticks(list(map(int, Status)), labels=[status.name for status in Status], fontsize=7)
    axes[-1].set_title("status", fontsize=10)
    for panel in axes:
        panel.set(xlabel="voxel i", ylabel="voxel j")
        panel.locator_params(nbins=5, integer=True)
    return figure


def _colour_range(values: np.ndarray, status: np.ndarray) -> tuple[float, float]:
    """That of the OK voxels, without the far values that fits to noise reach."""
    finite = np.isfinite(values)
    trusted = finite & (status == Status.OK)
    if not finite.any():
        return 0, 1
    usual = values[trusted if trusted.sum() > 1 else finite]
    low, first, third, high = np.percentile(usual, [2, 25, 75, 98])
    reach = 3 * (third - first) or np.inf
    return max(low, first - reach), min(high, third + reach)


def _plot_examples(shown: Sequence[Example], x_label: str, y_label: str) -> "Figure":
    figure, axes = panels(2 * len(shown), len(shown), height=2.6)
    # Fixed margins, since working them out takes longer than a small fit.
    figure.set_layout_engine(None)
    figure.subplots_adjust(0.85 / figure.get_figwidth(), 0.09, 0.985, 0.84, 0.32, 0.25)
    for panel in axes:
        panel.locator_params(nbins=5)
        panel.ticklabel_format(scilimits=(-2, 5))
    for example, top, bottom in zip(shown, axes, axes[len(shown) :], strict=False):
        x, y = example.x, example.y
        dots: dict[str, Any] = {
            "marker": ".",
            "linestyle": "none",
            "color": GREY,
            "markersize": 6 if len(x) < 100 else 2,
        }
        top.plot(x, y, label="data", **dots)
        top.plot(x, example.fitted, color=COLOURS[0], label="fit")
        top.set_title("\n".join(map(plain, example.title.split("\n"))), y=1.04, fontsize=10)
        top.set_ylabel(plain(y_label))
        bottom.plot(x, y - example.fitted, **dots)
        bottom.axhline(0, color=COLOURS[0], linewidth=1)
        bottom.set(xlabel=plain(x_label), ylabel="data − fit")
        if x.size and x[0] > 0 and np.median(x) < 1e-3 * x[-1]:  # as a master curve's decades
            top.set_xscale("log")
            bottom.set_xscale("log")
    shared_legend(figure)
    return figure
