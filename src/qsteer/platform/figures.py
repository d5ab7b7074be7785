"""The look that all figures share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qsteer.platform.statistics import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
MARKERS = "os^Dv<>"
GREY = "#999999"


def panels(count: int, columns: int = 3, height: float = 2.9) -> tuple["Figure", list["Axes"]]:
    """A figure with `count` panels in rows of `columns`."""
    from matplotlib.figure import Figure  # late, since it takes half a second to load

    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(min(10.5, 5.5 * columns), height * rows + 0.4), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(which="both", labelsize=8.5)
    return figure, axes


def style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def plot_estimates(
    panel: "Axes", at: Sequence[float], estimates: Sequence[Estimate], **look: Any
) -> None:
    """Points with their confidence intervals."""
    means = [estimate.mean for estimate in estimates]
    bars = [[e.mean - e.low for e in estimates], [e.high - e.mean for e in estimates]]
    panel.errorbar(at, means, bars, linestyle="none", markersize=5, capsize=2, **look)


def shared_legend(figure: "Figure") -> None:
    """One legend above the panels, with each label once."""
    entries = {
        label: handle
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    look = {"ncols": int(figure.get_figwidth() / 1.5), "frameon": False, "fontsize": 9}
    figure.legend(entries.values(), entries, loc="outside upper center", **look)


def plain(text: str) -> str:
    """A user's text, which Matplotlib must not read as mathematics."""
    return (text if len(text) <= 48 else text[:47] + "…").replace("$", r"\$")
