"""The report of the probe experiment."""

from typing import Any

import numpy as np
import pandas as pd

from qsteer.agents.probe.policies import POLICIES
from qsteer.agents.probe.population import chest_of
from qsteer.arrays import BoolArray, FloatArray
from qsteer.experiments.probe.comparison import RULE_SETS, read_searches
from qsteer.experiments.probe.searches import Searches
from qsteer.experiments.probe.settings import ProbeSettings
from qsteer.experiments.probe.subjects import kept_subjects
from qsteer.experiments.probe.tuning import TUNED, read_trials
from qsteer.platform.figures import panels, plain, plot_estimates, shared_legend, style
from qsteer.platform.report import Report, Section, counted
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import Estimate

_PAPER = {"best cell reached (%)": 74.4, "confidence lost otherwise (%)": 16.3, "seconds": 48.6}
_Z = 1.959964


def percent(outcomes: BoolArray) -> Estimate:
    """The share of outcomes (seeds, subjects) in percent, with Wilson's interval over subjects.

    Seeds repeat the same subjects, so they do not narrow it.
    """
    share, count = float(outcomes.mean()), outcomes.shape[-1]
    middle = (share + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    half = _Z * (share * (1 - share) * count + _Z**2 / 4) ** 0.5 / (count + _Z**2)
    low, high = max(0, min(middle - half, share)), min(1, max(middle + half, share))
    return Estimate(*(round(100.0 * value, 6) for value in (share, low, high)))


class _Study:
    def __init__(self, settings: ProbeSettings, folder: RunFolder) -> None:
        self.settings, self.folder = settings, folder
        self.training, self.test = kept_subjects(folder)
        self.chest = chest_of(self.test)
        self.headline = settings.max_moves.index(settings.headline_moves)

    def searches(self, method: str, rules: str | None = None) -> list[Searches]:
        rules = self.settings.rules if rules is None else rules
        return [read_searches(self.folder, method, seed, rules) for seed in self.settings.repeats()]

    def succeeded(self, method: str, rules: str | None = None) -> BoolArray:
        """(limits, seeds, subjects)"""
        return np.stack([each.succeeded(self.test) for each in self.searches(method, rules)], 1)

    def losses(self, method: str) -> FloatArray:
        return np.stack([each.loss(self.test) for each in self.searches(method)], axis=1)

    def success(self, method: str, rules: str | None = None) -> list[Estimate]:
        return [percent(outcomes) for outcomes in self.succeeded(method, rules)]

    def by_limit(self, estimates: list[Estimate]) -> dict[str, Estimate]:
        return {f"{n} moves": e for n, e in zip(self.settings.max_moves, estimates, strict=True)}


def _look(method: str) -> dict[str, Any]:
    return style(POLICIES.index(method))


def report(settings: ProbeSettings, folder: RunFolder, results: pd.DataFrame) -> Report:
    study = _Study(settings, folder)
    success = {method: study.success(method) for method in settings.methods}
    ranked = sorted(success, key=lambda method: -success[method][study.headline].mean)
    shares = [f"{method} {success[method][study.headline].mean:.0f}%" for method in ranked]
    subject = "unseen subject" if settings.data else "unseen simulated subject"
    finding = (
        f"Success within {settings.headline_moves} moves, on {counted(len(study.test), subject)}: "
        f"{', '.join(shares)}."
    )
    sections = [_success_section(study, success, results), _cost_section(study, results)]
    headlines: dict[str, Any] = {
        "subjects": {"training": len(study.training), "test": len(study.test)},
        "success_percent": {
            method: {limit: each.as_json() for limit, each in study.by_limit(estimates).items()}
            for method, estimates in success.items()
        },
    }
    if "dqn" in settings.methods:
        sections += [_rules_section(study), _tuning_section(study)]
        headlines["dqn"] = {name: read_trials(folder)[0][name] for name in TUNED}
    sections += [_paths_section(study, method) for method in settings.methods]
    return Report("Probe navigation on unseen subjects", finding, sections, headlines)


def _success_section(
    study: _Study, success: dict[str, list[Estimate]], results: pd.DataFrame
) -> Section:
    settings = study.settings
    figure, (by_moves, by_time) = panels(2, height=3.4)
    for index, (method, estimates) in enumerate(success.items()):
        means = [estimate.mean for estimate in estimates]
        at = np.add(settings.max_moves, 0.006 * settings.max_moves[-1] * (index - len(success) / 2))
        by_moves.plot(at, means, color=_look(method)["color"], linewidth=1.2)
        plot_estimates(by_moves, at.tolist(), estimates, label=method, **_look(method))
        seconds = results[results["method"] == method].groupby("max_moves")["seconds"].mean()
        by_time.plot(seconds, means, linewidth=1.2, markersize=5, **_look(method))
    by_moves.set(xlabel="moves allowed", ylabel="success (%)", ylim=(0, 102))
    by_time.set(xlabel="mean time of a search (s)", ylabel="success (%)", ylim=(0, 102))
    shared_legend(figure)
    noise = f" Each reading has fresh noise of {settings.noise:g}." if settings.noise else ""
    text = (
        "A search succeeds if its answer has at least 95% of the subject's best confidence. Every "
        "cell crossed is a move. The policies learnt from "
        f"{counted(len(study.training), 'other subject')}.{noise} Figures are percent, averaged "
        f"over {counted(settings.seeds, 'seed')}; bars and brackets are 95% intervals over the "
        "test subjects. They are no clinical evidence."
    )
    rows = [{"method": method} | study.by_limit(each) for method, each in success.items()]
    return Section("Success against moves", text, figure, pd.DataFrame(rows))


def _cost_section(study: _Study, results: pd.DataFrame) -> Section:
    settings, rows = study.settings, list[dict[str, Any]]()
    longest = results[results["max_moves"] == settings.max_moves[-1]]
    for method in settings.methods:
        losses, own = study.losses(method)[-1], longest[longest["method"] == method]
        lost = round(100 * losses[losses > 0].mean(), 1) if losses.any() else None
        values = round(100 * (losses == 0).mean(), 1), lost, round(own["seconds"].mean(), 1)
        rows.append(
            {"method": method, "success (%)": round(100 * own["success"].mean(), 1)}
            | dict(zip(_PAPER, values, strict=True))
            | {"moves made": round(own["moves"].mean(), 1)}
        )
    rows.append({"method": "the paper's dqn, on other data", **_PAPER})
    text = (
        f"With {settings.max_moves[-1]} moves allowed. The time is for a probe that moves at "
        f"{settings.speed:g} mm/s and dwells {settings.dwell:g} s in each cell. The paper counts "
        "only the very best cell, and its row (Shida, Kumagai and Iwata, 2024) is from recordings "
        "that are not public, so it cannot be ranked with the others."
    )
    return Section("What a search costs, beside the paper", text, table=pd.DataFrame(rows))


def _rules_section(study: _Study) -> Section:
    success = {rules: study.success("dqn", rules) for rules in RULE_SETS}
    figure, (panel,) = panels(1)
    at, moves = range(len(RULE_SETS)), study.settings.headline_moves
    plot_estimates(panel, at, [each[study.headline] for each in success.values()], **_look("dqn"))
    panel.set_xticks(at, [rules or "none" for rules in RULE_SETS])
    panel.set(xlabel="path rules", ylabel=f"success within {moves} moves (%)", ylim=(0, 102))
    full = success["ABC"][study.headline].mean
    adds = (
        f"{rule} adds {full - success['ABC'.replace(rule, '')][study.headline].mean:.1f}"
        for rule in "ABC"
    )
    text = (
        "The same networks under each set of rules. A: in a cell visited before, take the best "
        "action not yet taken. B: on stopping at a confidence of 0, go back to the best cell and "
        "continue. C: answer with the best cell of the path, not the last. To the other two, "
        f"within {moves} moves, {', '.join(adds)} points."
    )
    rows = [{"rules": rules or "none"} | study.by_limit(each) for rules, each in success.items()]
    return Section("What each path rule adds", text, figure, pd.DataFrame(rows))


def _tuning_section(study: _Study) -> Section:
    trials = pd.DataFrame(read_trials(study.folder))
    history = study.folder.table("training.csv")
    figure, (returns, successes) = panels(2)
    for _, epochs in history.groupby(["seed", "attempt"]):
        for panel, values in ((returns, epochs["return"]), (successes, 100 * epochs["success"])):
            panel.plot(epochs["steps"] / 1000, values, markersize=2, lw=0.8, **_look("dqn"))
            panel.set_xlabel("steps (thousands)")
    returns.set_ylabel("return, with exploration")
    successes.set(ylabel="success on training subjects (%)", ylim=(0, 102))
    names = ("D", "m_L", "start x (mm)", "start y (mm)")
    shown = trials.rename(columns=dict(zip(TUNED, names, strict=True)))
    text = "Nothing was tuned: the table has the values used."
    if "score" in trials:
        shown = shown.rename(columns={"training_iteration": "epochs"})
        text = (
            f"Tune ran {len(trials)} trials by {study.settings.tuning.method} search, and scored "
            "them on training subjects set aside: success, less a quarter of the confidence "
            "lost. The table has the best, and the first was trained again on all."
        )
    text += " The curves are the final trainings. Each seed keeps the best epoch of its attempts."
    return Section("The DQN's tuning and training", text, figure, shown.head(8).round(3))


def _paths_section(study: _Study, method: str) -> Section:
    searches, row, test = study.searches(method)[0], study.headline, study.test
    good, loss = searches.succeeded(test)[row], searches.loss(test)[row]
    failures = np.flatnonzero(~good)[np.argsort(-loss[~good], kind="stable")]
    failures = np.unique(failures[[0, len(failures) // 2]]) if len(failures) else failures
    shown = [*np.flatnonzero(good)[: 4 - len(failures)], *failures]
    figure, axes = panels(len(shown), 4, height=3.4)
    figure.set_layout_engine("compressed")  # made for panels of a fixed shape
    for panel, index in zip(axes, shown, strict=True):
        path = searches.paths[row, index]
        image = study.chest.draw(panel, test.maps[index], path[path >= 0])
        answer = study.chest.positions[searches.answers[row, index]]
        panel.plot(*answer, "o", color="white", fillstyle="none", markersize=9)
        verdict = "found" if good[index] else "failed"
        title = f"{plain(test.names[index][-24:])}\n{verdict}: {1 - loss[index]:.0%} of the best"
        panel.set_title(title, fontsize=9)
    figure.colorbar(image, ax=axes, label="confidence", shrink=0.8)
    text = (
        f"The first seed, within {study.settings.headline_moves} moves, had "
        f"{counted(int((~good).sum()), 'failure')}. These are the first successes, and of any "
        "failures the worst and the median. The square is the start, the ring the answer and the "
        "green cross the best cell."
    )
    return Section(f"Paths: {method}", text, figure)
