"""The report of the replayed searches."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator

from qsteer.experiments.roa_looks import look
from qsteer.experiments.roa_tables.races import TablesSettings
from qsteer.platform.figures import panels, plain, shared_legend
from qsteer.platform.report import Report, Section, counted
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import Estimate

_RESAMPLES = 1000


def typical_epochs(rows: pd.DataFrame) -> Estimate:
    """The median over seeds, then the geometric mean over tasks. Seeds are resampled."""
    epochs = rows.pivot(index="task", columns="seed", values="epochs_to_target").to_numpy(float)
    tasks, seeds = epochs.shape
    draws = np.random.default_rng(0).integers(seeds, size=(_RESAMPLES, tasks, seeds))
    resampled = np.log(np.median(np.take_along_axis(epochs[None], draws, 2), axis=2)).mean(axis=1)
    ends = np.exp(np.quantile(resampled, [0.025, 0.975])) if seeds > 1 else [np.nan] * 2
    return Estimate(float(np.exp(np.log(np.median(epochs, axis=1)).mean())), *map(float, ends))


def report(settings: TablesSettings, folder: RunFolder, results: pd.DataFrame) -> Report:
    results = results.astype({"suite": str, "task": str})
    suites = dict(list(results.groupby("suite", sort=False)))
    typical = {
        suite: {method: typical_epochs(each) for method, each in rows.groupby("method", sort=False)}
        for suite, rows in suites.items()
    }
    table = pd.DataFrame(typical, dtype=object).rename_axis("method")
    table["reached"] = results.groupby("method")["reached"].mean().map("{:.0%}".format)
    by_task = results.groupby(["suite", "task", "method"], sort=False)["epochs_to_target"].median()
    kind = f"{settings.misleading} " * (settings.misleading != "no")
    given = f", with a {kind}history of {settings.history} per other task" * (settings.history > 0)
    findings = [_finding(suite, each) for suite, each in typical.items()]
    return Report(
        "Hyperparameter searches on recorded curves",
        f"Epochs to fully train a configuration in the best 1%{given}: {'; '.join(findings)}.",
        [
            Section(
                "Epochs to the target",
                f"The median over {counted(settings.seeds, 'seed')}, then the geometric mean over "
                "tasks, with a 95% bootstrap interval. A search that had not reached the target "
                f"after {counted(settings.budget, 'full training')} counts as having needed that "
                "many. In a suite without curves, an epoch is a trial."
                + " The curves are made up: give tables=DIR for real ones."
                * (not settings.tables),
                table=table.reset_index(),
            ),
            Section(
                "Searches that have reached the target",
                "Over all tasks and seeds. Further left is better.",
                _figure(suites),
            ),
            Section(
                "Each task",
                "The median epochs to the target.",
                table=by_task.unstack(sort=False)[list(settings.methods)].reset_index(),
            ),
        ],
        {
            "epochs_to_target": {
                suite: {method: estimate.as_json() for method, estimate in each.items()}
                for suite, each in typical.items()
            }
        },
    )


def _finding(suite: str, typical: dict[str, Estimate]) -> str:
    leaders = sorted(typical, key=lambda method: typical[method].mean)[:2]
    return f"on {suite}, " + " and ".join(
        f"{method} needs {typical[method].mean:,.0f}" for method in leaders
    )


def _figure(suites: dict[str, pd.DataFrame]) -> Any:
    figure, axes = panels(len(suites), columns=2, height=3.2)
    for panel, (suite, rows) in zip(axes, suites.items(), strict=True):
        first, last = rows["epochs_to_target"].agg(["min", "max"])
        for method, each in rows.groupby("method", sort=False):
            epochs = np.sort(each.loc[each["reached"], "epochs_to_target"])
            shares = 100 * np.arange(len(epochs) + 1) / len(each)
            panel.step([first, *epochs, last], [*shares, shares[-1]], where="post", **look(method))
        panel.set(title=plain(suite), xscale="log", xlabel="epochs spent", ylabel="searches (%)")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        panel.xaxis.set_major_formatter("{x:,.0f}")
        panel.xaxis.set_minor_formatter("")
    shared_legend(figure)
    return figure
