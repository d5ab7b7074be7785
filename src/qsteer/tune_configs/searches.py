"""The hyperparameter searches by name. Ray loads only when one is built."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from qsteer.errors import InputError, unknown

if TYPE_CHECKING:
    from ray.tune import TuneConfig

    from qsteer.agents.tuning.budgeted import BudgetedSearch


@dataclass(frozen=True)
class Search:
    description: str
    home: str  # module.Class, in qsteer.agents.tuning
    options: Mapping[str, Any] = field(default_factory=dict)


_ASHA = {"reduction_factor": 3}

SEARCHES = {
    "steer": Search("One model decides what to start, pause and resume", "steer.SteerSearch"),
    "roa": Search("The paper's method: a Q-table per hyperparameter", "roa.ROASearch"),
    "grid": Search("An even grid that fills the budget", "baselines.GridSearch"),
    "random": Search("Tune's random sampling", "baselines.RandomSearch"),
    "bayes": Search("Optuna's Gaussian process", "optuna_baselines.BayesSearch"),
    "tpe": Search("Optuna's tree-structured Parzen estimator", "optuna_baselines.TPESearch"),
    "genetic": Search("Optuna's genetic algorithm, NSGA-II", "optuna_baselines.GeneticSearch"),
    "random-asha": Search("random, stopped early by Ray's ASHA", "baselines.RandomSearch", _ASHA),
    "tpe-asha": Search("tpe, stopped early by Ray's ASHA", "optuna_baselines.TPESearch", _ASHA),
}


def make_search(method: str, **options: Any) -> "BudgetedSearch":
    if not isinstance(method, str) or method not in SEARCHES:
        raise unknown("search", str(method), SEARCHES)
    module, name = SEARCHES[method].home.split(".")
    kind = getattr(import_module(f"qsteer.agents.tuning.{module}"), name)
    search: BudgetedSearch = kind(**{**SEARCHES[method].options, **options})
    return search


def tune_config(
    method: str = "steer",
    *,
    metric: str | None = None,
    mode: str | None = None,
    max_epochs: int | None = None,
    budget_epochs: int | None = None,
    seed: int | None = 0,
    max_concurrent_trials: int | None = None,
    reuse_actors: bool = True,
    **options: Any,
) -> "TuneConfig":
    """A `TuneConfig` that runs one of the `SEARCHES` for at most `budget_epochs` in all.

    An epoch is one report of the trainable. A trial is fully trained after `max_epochs`, or when
    it ends by itself. By default as many trials run at once as the cluster holds. The `options`,
    such as `history` and `points_to_evaluate`, go to the searcher.
    """
    from qsteer.agents.tuning.arguments import check_count, refusal
    from qsteer.platform.private_tune import PrivateTuneConfig
    from qsteer.tune_configs.scheduler import SteerScheduler

    needed = {
        "metric": metric,
        "mode": mode,
        "max_epochs": max_epochs,
        "budget_epochs": budget_epochs,
    }
    search = make_search(method, **needed, seed=seed, **options)
    if missing := [name for name, value in needed.items() if value is None]:
        raise InputError(
            f"tune_config needs {' and '.join(missing)}, as in: "
            "metric='loss', mode='min', max_epochs=50, budget_epochs=1000."
        )
    if max_concurrent_trials is not None:
        check_count("max_concurrent_trials", max_concurrent_trials, 1)
    if not isinstance(reuse_actors, bool):
        raise refusal("reuse_actors", reuse_actors, "True or False")
    return PrivateTuneConfig(
        metric=metric,
        mode=mode,
        search_alg=search,
        scheduler=SteerScheduler(),
        num_samples=-1,
        max_concurrent_trials=max_concurrent_trials,
        reuse_actors=reuse_actors,
    )
