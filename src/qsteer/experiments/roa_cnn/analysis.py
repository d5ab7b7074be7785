"""The report of the CNN experiment."""

from typing import Any

import numpy as np
import pandas as pd

from qsteer.agents.tuning.history import Past
from qsteer.agents.tuning.importance import importance
from qsteer.agents.tuning.space import Space
from qsteer.experiments.roa_cnn.settings import UNTUNED, CnnSettings
from qsteer.experiments.roa_cnn.stages import Trial, model_file, read_failures, read_search, winner
from qsteer.experiments.roa_looks import look
from qsteer.formats.network_file import read_history
from qsteer.platform.figures import COLOURS, panels, shared_legend
from qsteer.platform.report import Report, Section, counted
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import Estimate, mean_interval

# By method, then by seed.
Searches = dict[str, list[list[Trial]]]


def report(settings: CnnSettings, folder: RunFolder, results: pd.DataFrame) -> Report:
    by_method = dict(list(results.groupby("method", sort=False)))
    searches = {
        method: [read_search(folder, method, seed) for seed in settings.repeats()]
        for method in by_method
    }
    accuracy = {method: mean_interval(rows["test_accuracy"]) for method, rows in by_method.items()}
    best = max(settings.methods, key=lambda method: accuracy[method].mean)
    repeats = counted(settings.seeds, "repeat")
    shares, mattered = _importance(settings, searches)
    failures = [
        {"method": method, "seed": seed, "error": error}
        for method in by_method
        for seed in settings.repeats()
        for error in read_failures(folder, method, seed)
    ]
    lost = "Each crashed on every try, and its search went on without it."
    return Report(
        "Hyperparameter searches on a CNN",
        f"With {settings.budget} epochs for each search, the best was {best}, with "
        f"{accuracy[best].mean:.2%} on the test images, against {accuracy[UNTUNED].mean:.2%} "
        f"untuned ({repeats}{f'; trials that failed: {len(failures)}' if failures else ''}).",
        [
            *([Section("Failed trials", lost, table=pd.DataFrame(failures))] if failures else []),
            _scores(settings, by_method),
            _by_epoch(settings, folder, searches),
            _best_so_far(settings, searches),
            mattered,
            _winners(settings, results),
        ],
        {
            "test_accuracy": {method: each.as_json() for method, each in accuracy.items()},
            "repeats": settings.seeds,
            "importance": shares,
            "failed_trials": len(failures),
        },
    )


def _percent(values: Any) -> str:
    mean, low, high = Estimate(*(100 * each for each in mean_interval(values)))
    return f"{mean:.2f}" + ("" if np.isnan(low) else f" [{low:.2f}, {high:.2f}]")


def _scores(settings: CnnSettings, by_method: dict[str, pd.DataFrame]) -> Section:
    untuned = by_method[UNTUNED]["test_accuracy"].to_numpy()
    rows = [
        {
            "method": method,
            "test accuracy (%)": _percent(rows["test_accuracy"]),
            "gain over untuned (points)": _percent(rows["test_accuracy"] - untuned)
            if method != UNTUNED
            else "–",
            "test loss": mean_interval(rows["test_loss"]),
            "trials": rows["trials"].mean(),
            "epochs spent": rows["epochs_spent"].mean(),
        }
        for method, rows in by_method.items()
    ]
    text = (
        "Each search's winner was chosen on validation images, trained again on all training "
        "images, and scored once on the test images. Brackets hold 95% intervals over repeats."
    )
    made_up = " The images are generated: give data=PATH for your own." * (not settings.data)
    return Section("Test accuracy", text + made_up, table=pd.DataFrame(rows))


def _band(panel: Any, curves: pd.DataFrame, method: str, **options: Any) -> None:
    """The mean of the columns, shaded from the lowest to the highest."""
    style = look(method)
    panel.plot(curves.index, curves.mean(axis=1, skipna=False), **style, **options)
    ends = curves.min(axis=1, skipna=False), curves.max(axis=1, skipna=False)
    step = "post" if options.get("drawstyle") else None
    panel.fill_between(curves.index, *ends, color=style["color"], alpha=0.1, linewidth=0, step=step)
    panel.xaxis.get_major_locator().set_params(integer=True)


def _by_epoch(settings: CnnSettings, folder: RunFolder, searches: Searches) -> Section:
    figure, axes = panels(4, columns=2)
    for method, repeats in searches.items():
        curves = []
        for seed, trials in zip(settings.repeats(), repeats, strict=True):
            final, best = (
                pd.DataFrame(read_history(model_file(folder, method, seed))),
                winner(trials),
            )
            columns = {
                "validation accuracy (%)": 100 * np.array(best["accuracy"]),
                "validation loss": best["loss"],
            }
            frame = pd.DataFrame(columns, index=best["training_iteration"])
            frame = frame.reindex(range(1, settings.epochs + 1))
            final.index += 1
            frame["training accuracy (%)"] = 100 * final["training_accuracy"]
            frame["training loss"] = final["training_loss"]
            curves.append(frame.ffill())
        for panel, column in zip(axes, curves[0], strict=True):
            _band(panel, pd.concat([each[column] for each in curves], axis=1), method, marker=".")
            panel.set(xlabel="epoch", ylabel=column)
    shared_legend(figure)
    text = (
        "Each method's winner, above in the search and below in its training on all images. "
        "Lines are means over repeats, shaded over their range. The loss is the "
        "cross-entropy. A network that trains for fewer epochs keeps its last value."
    )
    return Section("Accuracy and loss by epoch", text, figure)


def _best_so_far(settings: CnnSettings, searches: Searches) -> Section:
    figure, axes = panels(2, columns=2, height=3.2)
    for method, repeats in searches.items():
        for panel, finished_only in zip(axes, (False, True), strict=True):
            curves = pd.concat([_progress(each, finished_only) for each in repeats], axis=1)
            spent = range(1, max(settings.budget, len(curves)) + 1)
            _band(panel, 100 * curves.reindex(spent).ffill(), method, drawstyle="steps-post")
    for panel, title in zip(axes, ("After any epoch", "Fully trained"), strict=True):
        panel.set(title=title, xlabel="epochs spent", ylabel="best validation accuracy (%)")
    shared_legend(figure)
    text = "The mean over repeats, shaded over their range."
    return Section("Best so far, against the budget", text, figure)


def _progress(trials: list[Trial], finished_only: bool) -> pd.Series:
    epochs = sorted(
        (
            time,
            accuracy
            if not finished_only or (each["finished"] and time == each["ended_at"][-1])
            else np.nan,
        )
        for each in trials
        for time, accuracy in zip(each["ended_at"], each["accuracy"], strict=True)
    )
    return pd.Series([accuracy for _, accuracy in epochs], range(1, len(epochs) + 1)).cummax()


def _importance(settings: CnnSettings, searches: Searches) -> tuple[dict[str, float], Section]:
    space, repeats = Space(settings.space()), []
    for repeat in range(settings.seeds):
        # Trials of one repeat share their images, so they rank as one search.
        trials = [each for method in settings.methods for each in searches[method][repeat]]
        points = np.array([space.point(each["config"]) for each in trials])
        curves = [[-accuracy for accuracy in each["accuracy"]] for each in trials]
        repeats.append(importance([Past(points, curves)], space))
    shares = pd.DataFrame(repeats)
    shares = shares[shares.mean().sort_values().index]
    figure, (panel,) = panels(1, height=3.6)
    panel.barh(shares.columns, 100 * shares.mean(), color=COLOURS[0])
    if settings.seeds > 1:
        panel.hlines(shares.columns, 100 * shares.min(), 100 * shares.max(), color="black")
    panel.set(xlabel="share of the main effects on a trial's rank (%)")
    count = sum(len(trials) for method in settings.methods for trials in searches[method])
    text = (
        f"From a Gaussian process fitted to the {count} trials, in which "
        f"{' and '.join(shares.columns[:-3:-1])} mattered most. Lines span the repeats. "
        "With fewer than about 50 trials, take the order as a hint."
    )
    return shares.mean()[::-1].to_dict(), Section("Which hyperparameters mattered", text, figure)


def _winners(settings: CnnSettings, results: pd.DataFrame) -> Section:
    first = results[results["seed"] == settings.seed].set_index("method")[list(settings.space())]
    table = first.astype(object).T.rename_axis("hyperparameter").reset_index()
    return Section("The winners", "Those of the first repeat; results.csv has all.", table=table)
