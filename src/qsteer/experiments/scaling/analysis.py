"""The report of the scaling experiment."""

from typing import Any

import pandas as pd

from qsteer.experiments.scaling.sweep import ScalingSettings
from qsteer.experiments.scaling.workloads import WORKLOADS
from qsteer.platform.figures import GREY, panels, plot_estimates, shared_legend, style
from qsteer.platform.report import Report, Section, counted
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import Estimate, positive_interval, readable

_TITLES = {"strong": "Strong: the same work in all", "weak": "Weak: the same work for each"}


def report(settings: ScalingSettings, folder: RunFolder, results: pd.DataFrame) -> Report:
    results = results.assign(rate=results["items"] / results["seconds"])
    alone = results.groupby(["workload", "against", "scaling", "seed"])["rate"].transform("first")
    results["speed_up"] = results["rate"] / alone
    most = int(results["workers"].max())
    widest = results.query("against == 'workers' and scaling == 'strong' and workers == @most")
    figures = {str(name): _figures(rows) for name, rows in widest.groupby("workload", sort=False)}
    gains = ", ".join(f"{each['speed_up'].mean:.2f}× for {name}" for name, each in figures.items())
    return Report(
        "Scaling",
        f"The speed-up on {counted(most, 'worker')} over one is {gains}.",
        [
            *(
                _curves(str(against), rows)
                for against, rows in results.groupby("against", sort=False)
            ),
            _table(figures, most),
        ],
        {"workers": most}
        | {
            name: {key: value.as_json() for key, value in each.items()}
            for name, each in figures.items()
        },
    )


def _figures(rows: pd.DataFrame) -> dict[str, Estimate]:
    share = rows["driver_seconds"] / (rows["seconds"] * rows["workers"])
    return {
        "per_second": positive_interval(rows["rate"]),
        "speed_up": positive_interval(rows["speed_up"]),
        "driver_share": positive_interval(share),
    }


def _table(figures: dict[str, dict[str, Estimate]], most: int) -> Section:
    rows: list[dict[str, Any]] = [
        {
            "workload": name,
            "a second": f"{readable(each['per_second'].mean, 3)} {WORKLOADS[name].items}",
            "speed-up": each["speed_up"],
            "driver's share (%)": Estimate(*(100 * end for end in each["driver_share"])),
        }
        for name, each in figures.items()
    ]
    text = (
        "The driver's share is its CPU time over the workers' time. Starting workers and "
        "compiling are not timed."
    )
    return Section(
        f"The same work on {most}, and the driver's load", text, table=pd.DataFrame(rows)
    )


def _curves(against: str, results: pd.DataFrame) -> Section:
    figure, axes = panels(2, height=3.4)
    counts = sorted(set(results[against]))
    for panel, (scaling, title) in zip(axes, _TITLES.items(), strict=True):
        panel.plot(counts, counts, color=GREY, linestyle="--", linewidth=1, label="ideal")
        for index, name in enumerate(WORKLOADS):
            rows = results[(results["workload"] == name) & (results["scaling"] == scaling)]
            if gains := [positive_interval(each) for _, each in rows.groupby(against)["speed_up"]]:
                # A little apart, so that the intervals do not hide each other.
                at = [count * len(counts) ** (0.02 * (index - 1.5)) for count in counts]
                panel.plot(at, [gain.mean for gain in gains], color=style(index)["color"], lw=1)
                plot_estimates(panel, at, gains, label=name, **style(index))
        panel.set(xscale="log", yscale="log", title=title, xlabel=against)
        panel.set_ylabel(f"throughput over that of one {against[:-1]}")
        low, high = panel.get_ylim()
        steps = counts if len(counts) > 3 else [0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8]
        heights = [step for step in steps if low <= step <= high]
        panel.set_xticks(counts, map(str, counts))
        panel.set_yticks(heights, [f"{height:g}×" for height in heights])
        panel.minorticks_off()
    shared_legend(figure)
    text = {
        "workers": "Workers fill one node before the next.",
        "nodes": f"Workers on each node: {results['workers'].min()}.",
    }[against]
    return Section(f"Against {against}", f"{text} Bars are 95% intervals over repeats.", figure)
