"""The report of the image experiment."""

import numpy as np
import pandas as pd

from qsteer.experiments.board_study.sections import (
    Scores,
    curves_section,
    network_scores,
    network_sections,
)
from qsteer.experiments.board_study.trials import Trial
from qsteer.experiments.dqmp_imaging.phantom import ImagingSettings, trials_of
from qsteer.platform.figures import panels
from qsteer.platform.report import Report, Section
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import positive_interval


def report(settings: ImagingSettings, folder: RunFolder, results: pd.DataFrame) -> Report:
    trials, scores = trials_of(settings), Scores(results, settings.all_boards())
    fits = [trial.read(folder) for trial in trials]
    lowest_r2 = {
        method: float(min(arrays[f"{method}_r2"].min() for arrays in fits))
        for method in settings.methods
    }
    text = f"Over all four regions. The lowest R² of any fit is {min(lowest_r2.values()):.5f}."
    maps = [
        _maps(trial, settings, folder, results) for trial in trials if trial.seed == settings.seed
    ]
    return Report(
        "DQMP, the posterior and their baselines on simulated images",
        f"On the paper's images, {scores.finding()}",
        [
            scores.section("Errors", text),
            *maps,
            *network_sections(folder, settings.models),
            curves_section(trials, folder, settings.methods),
        ],
        {
            "image": scores.headlines(),
            "lowest_r2": lowest_r2,
            "network": network_scores(folder, settings.models),
        },
    )


def _maps(
    trial: Trial, settings: ImagingSettings, folder: RunFolder, results: pd.DataFrame
) -> Section:
    board, arrays, columns = trial.board, trial.read(folder), ("truth", *settings.methods)
    figure, axes = panels(board.k * len(columns), len(columns), height=1.5)
    figure.set_figwidth(1.5 * len(columns) + 1.2)
    for j, row in enumerate(np.reshape(np.array(axes, object), (board.k, -1))):
        for panel, column in zip(row, columns, strict=True):
            values = arrays[column][:, j].reshape(settings.regions().shape)
            image = panel.imshow(values, vmin=board.low[j], vmax=board.high[j])
            panel.set(xticks=[], yticks=[])
            panel.set_title(column.upper() if j == 0 else "", fontsize=10)
        figure.colorbar(image, ax=row.tolist(), label=board.model.parameters[j])
    rows = [
        {
            "region": region,
            "parameter": name,
            "truth": cases["truth"].iloc[0],
            "bound": cases["crlb"].iloc[0],
        }
        | {
            method.upper(): positive_interval(errors)
            for method, errors in cases.groupby("method", sort=False)["rmse"]
        }
        for (region, name), cases in results[results["model"] == trial.model].groupby(
            ["protocol", "parameter"], sort=False
        )
    ]
    text = (
        "The first seed's maps, coloured across the bounds. Regions 1 to 4 run in reading order. "
        "The table has each method's RMSE beside the Cramér–Rao bound."
    )
    return Section(f"Parameter maps: {trial.model}", text, figure, pd.DataFrame(rows))
