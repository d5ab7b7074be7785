"""The report of the board's DQN."""

import numpy as np
import pandas as pd

from qsteer.experiments.board_dqn.comparison import METHODS, BoardDqnSettings, fits_path
from qsteer.formats.array_file import read_arrays
from qsteer.platform.figures import GREY, panels, plot_estimates, shared_legend, style
from qsteer.platform.report import Report, Section
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import Estimate, positive_interval, readable

_MEASURES = {
    "curve_error": "curve error (share of the peak)",
    "parameter_error": "parameter RMSE (widths of the bounds)",
}


def report(settings: BoardDqnSettings, folder: RunFolder, results: pd.DataFrame) -> Report:
    errors = {
        method: {measure: positive_interval(rows[measure]) for measure in _MEASURES}
        for method, rows in results.groupby("method", sort=False)
    }
    curve, parameter = (
        [readable(errors[method][measure].mean, 3) for method in METHODS] for measure in _MEASURES
    )
    finding = (
        f"From random starts on {settings.board.model}, the DQN's curve error is {curve[0]} of the "
        f"peak, against {curve[1]} for the QL walk and {curve[2]} for least squares; their "
        f"parameter errors are {parameter[0]}, {parameter[1]} and {parameter[2]} widths of the "
        "bounds."
    )
    headlines = {
        method: {measure: estimate.as_json() for measure, estimate in each.items()}
        for method, each in errors.items()
    }
    sections = [
        _errors_section(settings, errors),
        _training_section(folder),
        _curves_section(settings, folder),
    ]
    return Report("A DQN on the parameter board", finding, sections, headlines)


def _errors_section(settings: BoardDqnSettings, errors: dict[str, dict[str, Estimate]]) -> Section:
    figure, axes = panels(2, height=3.2)
    for panel, (measure, label) in zip(axes, _MEASURES.items(), strict=True):
        for index, method in enumerate(METHODS):
            plot_estimates(panel, [index], [errors[method][measure]], **style(index))
        panel.set_xticks(range(len(METHODS)), METHODS)
        panel.set(ylabel=label, xlim=(-0.5, len(METHODS) - 0.5))
    axes[0].set_yscale("log")
    axes[1].set_ylim(0, None)
    text = (
        f"On {settings.curves} new curves a seed. dqn and ql set out from the same random start, "
        f"make at most {settings.max_steps} moves, and answer with the closest fit that they "
        "passed; lsq searches the whole of the bounds. None sees the truth. The curve error is the "
        f"median of the mean absolute residual, and noise alone gives {0.8 * settings.noise:.2g}. "
        "Bars and brackets are 95% confidence intervals over seeds."
    )
    rows = [
        {"method": method} | {_MEASURES[measure]: value for measure, value in each.items()}
        for method, each in errors.items()
    ]
    return Section("Errors", text, figure, pd.DataFrame(rows))


def _training_section(folder: RunFolder) -> Section:
    figure, axes = panels(2)
    labels = {"return": "return, with exploration", "curve_error": _MEASURES["curve_error"]}
    for _, epochs in folder.table("training.csv").groupby("seed"):
        for panel, (column, label) in zip(axes, labels.items(), strict=True):
            panel.plot(epochs["steps"] / 1000, epochs[column], markersize=3, **style(0))
            panel.set(xlabel="steps (thousands)", ylabel=label)
    text = "A line for each seed. The curve error is on curves that are not among the test curves."
    return Section("Training", text, figure)


def _curves_section(settings: BoardDqnSettings, folder: RunFolder) -> Section:
    board, arrays = settings.board.board(), read_arrays(fits_path(folder, settings.seed))
    figure, axes = panels(len(arrays["y"]))
    x = np.sort(board.x)
    for curve, panel in enumerate(axes):
        panel.plot(board.x, arrays["y"][curve], ".", color=GREY, markersize=3, label="noisy curve")
        for index, (method, dashes) in enumerate(zip(METHODS, ("-", "--", ":", "-."), strict=True)):
            values = board.model.values(x, arrays[method][curve])
            panel.plot(x, values, dashes, color=style(index)["color"], label=method)
        panel.set(xlabel="x", ylabel="y")
    shared_legend(figure)
    return Section("Fitted curves", "The first seed's first curves.", figure)
