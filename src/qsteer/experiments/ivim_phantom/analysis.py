"""The report of the IVIM phantom: our methods ranked among the published ones."""

from typing import TYPE_CHECKING

import pandas as pd

from qsteer.experiments.ivim_phantom.protocol import BOUNDS, METHODS, PhantomSettings
from qsteer.platform.figures import GREY, panels, plain, style
from qsteer.platform.report import Report, Section
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import Estimate, positive_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# What each RMSE is divided by. The first is the headline.
_SCALES = {
    "the parameter's mean over the tissues": lambda rows: rows.groupby("parameter")[
        "truth"
    ].transform("mean"),
    "the tissue's own value, where that is not 0": lambda rows: rows["truth"].where(
        rows["truth"] > 0
    ),
    "the width of the bounds": lambda rows: rows["parameter"].map(
        {name: high - low for name, (low, high) in BOUNDS.items()}
    ),
}
_TEXT = (
    "The mean over all tissues and over f, Dp and D, with 95% confidence intervals over seeds. "
    "Any in grey are OSIPI's published results, on their own draws of the noise. The learned "
    "prior comes from the curves of all tissues together; the other methods see one at a time."
)
Scores = dict[float, dict[str, Estimate]]


def report(settings: PhantomSettings, folder: RunFolder, results: pd.DataFrame) -> Report:
    scores = {name: _scores(results, scale(results)) for name, scale in _SCALES.items()}
    main, lead = next(iter(scores.values())), settings.methods[-1]
    parts = []
    for snr, ranked in main.items():
        rivals = [name for name in ranked if name not in METHODS] or [
            name for name in ranked if name == "lsq" != lead
        ]
        against = f" against {ranked[rivals[0]].mean:.3f} for {rivals[0]}" if rivals else ""
        parts.append(f"{ranked[lead].mean:.3f}{against} at SNR {snr:g}")
    rival = ", beside the best published algorithm's," if settings.data else ""
    sections = [
        Section(
            f"RMSE divided by {name}",
            _TEXT * (each is main),
            _figure(each) if each is main else None,
            _table(each),
        )
        for name, each in scores.items()
    ]
    headlines = {
        f"snr_{snr:g}": {method: score.as_json() for method, score in ranked.items()}
        for snr, ranked in main.items()
    }
    return Report(
        "IVIM on OSIPI's phantom" if settings.data else "IVIM on made-up tissues",
        f"The mean normalised RMSE of {lead}{rival} is {'; '.join(parts)}.",
        sections,
        headlines,
    )


def _scores(results: pd.DataFrame, scale: pd.Series) -> Scores:
    """For each ratio, the methods from best to worst."""
    rows = results.assign(error=results["rmse"] / scale)
    errors = rows.groupby(["snr", "method", "seed"], dropna=False)["error"].mean()
    found: Scores = {}
    for (snr, method), by_seed in errors.groupby(["snr", "method"]):
        found.setdefault(snr, {})[method] = positive_interval(by_seed)
    return {
        snr: dict(sorted(each.items(), key=lambda item: item[1].mean))
        for snr, each in found.items()
    }


def _table(scores: Scores) -> pd.DataFrame:
    methods = list(next(iter(scores.values())))
    columns = {f"SNR {snr:g}": [each.get(name) for name in methods] for snr, each in scores.items()}
    return pd.DataFrame({"method": methods} | columns)


def _figure(scores: Scores) -> "Figure":
    methods = list(next(iter(scores.values())))[::-1]
    figure, axes = panels(len(scores), len(scores), height=1.2 + 0.2 * len(methods))
    for panel, (snr, each) in zip(axes, scores.items(), strict=True):
        for method, score in each.items():
            look = (
                style(list(METHODS).index(method))
                if method in METHODS
                else {"color": GREY, "marker": "o"}
            )
            panel.plot([score.low, score.high], [methods.index(method)] * 2, color=look["color"])
            panel.plot(score.mean, methods.index(method), markersize=5, **look)
        labels = [plain(method) if panel is axes[0] else "" for method in methods]
        panel.set_yticks(range(len(methods)), labels)
        panel.set(title=f"SNR {snr:g}", xlabel="mean normalised RMSE")
        panel.set_ylim(-0.6, len(methods) - 0.4)
        means = [score.mean for score in each.values()]
        if max(means) > 10 * min(means):
            panel.set_xscale("log")
            panel.xaxis.set_major_formatter("{x:g}")
            panel.xaxis.set_minor_formatter("")
        panel.grid(axis="y", alpha=0.25)
    return figure
