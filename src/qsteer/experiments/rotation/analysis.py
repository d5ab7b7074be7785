"""The report of the rotation experiment."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from qsteer.agents.rotation.policies import FIXED, LEARNT, POLICIES, Models, objects_path
from qsteer.arrays import FloatArray
from qsteer.experiments.rotation.comparison import (
    AS_PUBLISHED,
    WEIGHTED,
    cases,
    read_episodes,
    rows_of,
)
from qsteer.experiments.rotation.filmstrips import filmstrips
from qsteer.experiments.rotation.settings import RotationSettings
from qsteer.formats.network_file import read_header
from qsteer.platform.figures import GREY, panels, plot_estimates, shared_legend, style
from qsteer.platform.report import Report, Section, counted
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import Estimate, mean_interval

_CONFIDENCES = (0.5, 0.8, 0.9, 0.95, 0.99)
_PAIRS = 8


def moves_needed(accuracy: FloatArray, wanted: float) -> float:
    """The moves after which `accuracy` first reaches `wanted`, in between whole moves on a straight
    line; NaN if it never does."""
    for move in np.flatnonzero(accuracy >= wanted)[:1]:
        before, after = accuracy[move - 1], accuracy[move]
        return float(move and move - (after - wanted) / (after - before))
    return np.nan


def _within(values: Any, low: float = -np.inf, high: float = np.inf) -> Estimate:
    return Estimate(*np.clip(mean_interval(values), low, high).round(6).tolist())


class _Arm:
    """One arm's results. `accuracy` is each row's (seeds, moves + 1), in percent."""

    def __init__(
        self, settings: RotationSettings, models: list[Models], results: pd.DataFrame, title: str
    ) -> None:
        self.settings, self.models, self.title = settings, models, title
        self.moves = settings.headline_moves
        self.accuracy = {
            row: 100
            * results["accuracy"][results["method"] == row].to_numpy().reshape(len(models), -1)
            for row in rows_of(settings)
        }
        self.estimates = {
            row: [_within(each, 0, 100) for each in values.T]
            for row, values in self.accuracy.items()
        }
        self.ranked = sorted(
            settings.methods, key=lambda row: -self.estimates[row][self.moves].mean
        )
        self.players = [method for method in POLICIES[:-1] if method in settings.methods]

    def margins(self) -> list[dict[str, Any]]:
        """For each learnt policy, its lead over the fixed rules. Every figure pairs the seeds."""
        at = {row: values[:, self.moves] for row, values in self.accuracy.items()}
        best, rows = next((method for method in self.ranked if method in FIXED), None), []
        for method in (each for each in (*LEARNT, AS_PUBLISHED, WEIGHTED) if best and each in at):
            lead = at[method] - at[str(best)]
            row = {"method": method, f"points over {best}": _within(lead)}
            if "oracle" in at and (gap := at["oracle"] - at[str(best)]).all():
                row["gap to the oracle closed (%)"] = _within(100 * lead / gap)
            if "random" in at:
                curves = zip(self.accuracy[method], self.accuracy["random"][:, -1], strict=True)
                needed = [moves_needed(*each) for each in curves]
                row[f"moves to match random's {self.settings.moves}"] = _within(needed, 0)
            rows.append(row)
        return rows


def report(settings: RotationSettings, folder: RunFolder, results: pd.DataFrame) -> Report:
    by_arm, names = cases(settings, folder), read_header(objects_path(folder.path))["names"]
    # Arms go by their place, since a table's reader may take a name such as 01 for a number.
    place = np.arange(len(results)) // (settings.seeds * (settings.moves + 1)) % len(by_arm)
    findings, sections, headlines = [], [], {}
    for index, (name, models) in enumerate(by_arm.items()):
        arm = _Arm(settings, models, results[place == index], f", arm {name}" * (len(by_arm) > 1))
        shares = (f"{row} {arm.estimates[row][arm.moves].mean:.1f}%" for row in arm.ranked)
        one_view = arm.estimates[arm.ranked[0]][0].mean
        findings.append(f"{arm.title}: {', '.join(shares)}, against {one_view:.1f}% from one view")
        sections += [_accuracy_section(arm), *_margin_sections(arm), *_stopping_sections(arm)]
        if arm.players:
            sections += [_film_section(arm, folder), _confusion_section(arm, names)]
        headlines[name] = _headlines(arm)
    finding = (
        f"Accuracy on {len(names)} {'' if settings.data else 'simulated '}objects after "
        f"{counted(settings.headline_moves, 'move')}{'; then'.join(findings)}."
    ).replace("; then,", ";")
    return Report("Turning an object to recognise it", finding, sections, {"arms": headlines})


def _headlines(arm: _Arm) -> dict[str, Any]:
    accuracy = {
        row: {f"{moves} moves": each.as_json() for moves, each in enumerate(estimates)}
        for row, estimates in arm.estimates.items()
    }
    margins = {
        row.pop("method"): {key: each.as_json() for key, each in row.items()}
        for row in arm.margins()
    }
    return {"accuracy_percent": accuracy, "margins": margins}


def _look(method: str) -> dict[str, Any]:
    return {"color": GREY, "marker": "*"} if method == "oracle" else style(POLICIES.index(method))


def _accuracy_section(arm: _Arm) -> Section:
    figure, (by_moves, needed) = panels(2, height=3.6)
    means = {method: arm.accuracy[method].mean(axis=0) for method in arm.settings.methods}
    levels = np.linspace(np.min(list(means.values())), np.max(list(means.values())), 400)
    for method, curve in means.items():
        line = {"color": _look(method)["color"], "ls": "--" if method == "oracle" else "-"}
        by_moves.plot(curve, **line)
        at = range(len(curve))
        plot_estimates(by_moves, at, arm.estimates[method], label=method, **_look(method))
        needed.plot(levels, [moves_needed(curve, level) for level in levels], **line)
        needed.plot(
            curve, [moves_needed(curve, each) for each in curve], ls="", ms=5, **_look(method)
        )
    by_moves.set(xlabel="moves", ylabel="accuracy (%)", xticks=at)
    needed.set(xlabel="accuracy wanted (%)", ylabel="moves needed", yticks=at)
    shared_legend(figure)
    episodes = len(read_episodes(arm.models[0], arm.settings.methods[0])["right"])
    text = (
        f"{counted(arm.settings.seeds, 'seed')} of {counted(episodes, 'episode')}, from the same "
        "test frames for every policy. Bars and brackets are 95% intervals over seeds. On the "
        "right, a line ends at its policy's best. All combine their views by naive Bayes, except "
        f"{WEIGHTED}: the planner's own episodes, where views from nearly one angle share a vote. "
        "The oracle knows the label and the track, and takes the best sequence of each length."
    )
    if AS_PUBLISHED in arm.accuracy:
        scales = [read_header(models.path("dqn"))["scale"] for models in arm.models]
        text += (
            f" {AS_PUBLISHED} sees the belief as in the paper. For dqn, validation preferred its "
            f"logarithm in {counted(scales.count('log'), 'seed')}."
        )
    rows = [
        {"moves": row} | {str(moves): each for moves, each in enumerate(estimates)}
        for row, estimates in arm.estimates.items()
    ]
    return Section(f"Accuracy against moves{arm.title}", text, figure, pd.DataFrame(rows))


def _margin_sections(arm: _Arm) -> list[Section]:
    text = (
        f"After {counted(arm.moves, 'move')}, against the best fixed rule. Moves between whole "
        "numbers lie on the straight line between them, and a dash means that some seed never got "
        "there."
    )
    title, rows = f"What learning adds{arm.title}", arm.margins()
    return [Section(title, text, table=pd.DataFrame(rows))] if rows else []


def _stopping_sections(arm: _Arm) -> list[Section]:
    if "planner" not in arm.players:
        return []
    seeds, rows = [read_episodes(models, "planner") for models in arm.models], []
    for confidence in _CONFIDENCES:
        moves, accuracy = [], []
        for noted in seeds:
            stops = noted["weighted_confidence"] >= confidence
            stops[:, -1] = True
            made = stops.argmax(axis=1)
            moves.append(made.mean())
            accuracy.append(100 * noted["weighted_right"][np.arange(len(made)), made].mean())
        rows.append((confidence, _within(moves, 0), _within(accuracy, 0, 100)))
    text = (
        "The planner stops once the weighted rule gives one object this belief, or after "
        f"{counted(arm.settings.moves, 'move')}, as Recognizer does with confidence=."
    )
    table = pd.DataFrame(rows, columns=["confidence", "mean moves", "accuracy (%)"])
    return [Section(f"Stopping when sure{arm.title}", text, table=table)]


def _film_section(arm: _Arm, folder: RunFolder) -> Section:
    text = (
        "Episodes of the first seed, drawn at random from those whose first view misled. Under "
        "each view are the turn that led to it, whether the answer is now right, and the belief in "
        "the true object."
    )
    figure = filmstrips(arm.settings, folder, arm.models[0], arm.players[:3])
    return Section(f"Sample episodes{arm.title}", text, figure)


def _confusion_section(arm: _Arm, names: list[str]) -> Section:
    method, shown = arm.players[0], Counter[int]()
    mistakes = {0: Counter[tuple[int, ...]](), arm.moves: Counter[tuple[int, ...]]()}
    for noted in (read_episodes(models, method) for models in arm.models):
        shown.update(noted["truth"].tolist())
        for moves, counts in mistakes.items():
            pairs = np.sort([noted["truth"], noted["answers"][:, moves]], axis=0).T
            counts.update(map(tuple, pairs[~noted["right"][:, moves]].tolist()))
    late = mistakes[arm.moves]
    worst = sorted(mistakes[0] | late, key=lambda pair: (-late[pair], -mistakes[0][pair], pair))
    rows = [
        [names[each] for each in pair]
        + [
            round(100 * counts[pair] / sum(shown[each] for each in pair), 1)
            for counts in mistakes.values()
        ]
        for pair in worst[:_PAIRS]
    ]
    after = counted(arm.moves, "move")
    columns = ["object", "other object", "one view (%)", f"{method}, {after} (%)"]
    text = "The share of a pair's episodes, over all seeds, in which one was taken for the other."
    return Section(
        f"The most confused pairs{arm.title}", text, table=pd.DataFrame(rows, columns=columns)
    )
