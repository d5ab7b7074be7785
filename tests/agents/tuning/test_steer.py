import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray import tune
from threadpoolctl import ThreadpoolController

import toy_tuning as toy
from qsteer import InputError
from qsteer.agents.tuning.forecast import Forecast
from qsteer.agents.tuning.gaussian_process import Kernel, embed
from qsteer.agents.tuning.history import Past
from qsteer.agents.tuning.importance import importance
from qsteer.agents.tuning.space import Space
from qsteer.agents.tuning.standings import Standings


def typical_best(method, **options):
    searches = (toy.search(method, seed=seed, **options) for seed in range(7))
    return np.median([toy.best_final(toy.steps(search)) for search in searches])


def resumes(history):
    return sum(now[1] > 1 and now[0] is not before[0] for before, now in pairwise(history))


def table(sign=1):
    space = Space(toy.space())
    points = space.snapped(np.random.default_rng(0).random((80, len(space))))
    rows = [space.values(point) for point in points]
    return pd.DataFrame([row | {"loss": sign * toy.final_loss(space.nested(row))} for row in rows])


def test_steer_does_better_than_asha_with_half_the_epochs():
    assert typical_best("steer", budget_epochs=60) < typical_best("random-asha", budget_epochs=120)


def test_the_model_runs_on_one_blas_thread_and_leaves_the_users_as_they_were(monkeypatch):
    pools, update, seen = ThreadpoolController().select(user_api="blas"), Forecast.update, set()

    def threads():
        return {each["num_threads"] for each in pools.info()}

    monkeypatch.setattr(Forecast, "update", lambda *given: seen.update(threads()) or update(*given))
    with pools.limit(limits=2):
        toy.steps(toy.search())
        assert (seen, threads()) == ({1}, {2})


def test_only_trials_with_checkpoints_are_paused():
    assert resumes(toy.steps(toy.search())) > 0
    history = toy.steps(toy.search(), checkpoints=False)
    assert resumes(history) == 0
    assert sum(epoch == 1 for _, epoch, _ in history) > 15  # Bad trials are still stopped.


def test_a_history_helps_and_a_wrong_one_loses_its_trust():
    alone = typical_best("steer", budget_epochs=24)
    assert typical_best("steer", budget_epochs=24, history=[table()]) < alone / 2
    right, wrong = toy.search(history=[table()]), toy.search(history=[table(-1)])
    toy.steps(right)
    assert toy.best_final(toy.steps(wrong)) < 0.1
    assert wrong.trust < 0.01 < 0.99 < right.trust


def test_baselines_start_from_a_historys_best():
    first = toy.steps(toy.search("tpe-asha", history=table().rename(columns=str.upper)))[0][0]
    assert toy.final_loss(first) == pytest.approx(table()["loss"].min())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="rate"), "another space: it has no rate"),
        (lambda frame: frame.assign(rate=5.0), "its rate lies outside 1e-05 to 1"),
        (lambda frame: frame.assign(rate="fast"), "rate='fast' in trial 1"),
        (
            lambda frame: frame.assign(depth=range(80)).add_prefix("config/").assign(loss=1),
            "it also varies",
        ),
    ],
)
def test_a_history_over_another_space_is_named(change, message):
    with pytest.raises(InputError, match=message):
        toy.steps(toy.search(history=[change(table())]))


@given(
    epochs=st.integers(1, 30),
    trainings=st.floats(1, 7),
    checkpoints=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_budget_ends_with_the_best_trial_fully_trained(epochs, trainings, checkpoints, seed):
    def crossing(config):  # The quick starters end worst.
        start, end = 3 - 2 * config["x"], config["x"] * config["y"]
        return np.linspace(start, end, epochs + 1)[1:].tolist()

    search = toy.search(max_epochs=epochs, budget_epochs=int(epochs * trainings), seed=seed)
    space = {"x": tune.uniform(0, 1), "y": tune.uniform(0, 1)}
    history = toy.steps(search, crossing, space, checkpoints)
    assert len(history) <= search.budget_epochs
    assert min(history, key=lambda step: step[2])[1] == epochs
    assert all(entry.closed for entry in search.entries.values())


@pytest.mark.parametrize("value", [math.nan, 1.0, 1e308])
def test_results_that_say_nothing_still_end_in_a_full_training(value):
    history = toy.steps(toy.search(), lambda _: [value] * toy.EPOCHS)
    assert max(epoch for _, epoch, _ in history) == toy.EPOCHS


@given(budget=st.integers(toy.EPOCHS, 60), seed=st.integers(0, 99))
def test_curves_of_pure_noise_still_end_in_a_full_training(budget, seed):
    rng = np.random.default_rng(seed)
    history = toy.steps(toy.search(budget_epochs=budget), lambda _: rng.random(toy.EPOCHS).tolist())
    assert len(history) <= budget
    assert max(epoch for _, epoch, _ in history) == toy.EPOCHS


def test_a_trial_that_ends_early_counts_as_fully_trained():
    history = toy.steps(toy.search(), lambda config: toy.curve(config)[:3])
    assert min(history, key=lambda step: step[2])[1] == 3


def test_training_longer_does_not_by_itself_lift_a_trial():
    standings = Standings(8)
    curves = [[0.9, 0.5, 0.4, 0.3], [0.8], [0.95, 0.4], [1.0], [0.85, math.inf], [1.0]]
    for trial, curve in enumerate(curves):
        standings.record(trial, curve, final=False)
    scores = standings.scores(np.arange(6))
    assert scores[1] > scores[2] > scores[0] > scores[3] == scores[5] > scores[4]


def test_the_kernels_fit_climbs_the_true_posterior():
    rng = np.random.default_rng(0)
    embedded, scores = embed(rng.random((25, 3))), rng.normal(size=25)
    kernel = Kernel(np.array([0, 1, 1]))
    start = kernel.logs.copy()

    def evidence(logs):
        kernel.logs = logs
        covariance = kernel(embedded, embedded) + (kernel.unexplained + 1) * np.eye(25)
        return (
            -(scores @ np.linalg.solve(covariance, scores) + np.linalg.slogdet(covariance)[1]) / 2
        )

    slope = [(evidence(start + step) - evidence(start - step)) / 0.02 for step in 0.01 * np.eye(5)]
    kernel.logs = start.copy()
    kernel.fit(embedded, scores, np.eye(25), steps=1)
    assert kernel.logs - start == pytest.approx(np.clip(0.3 * np.array(slope), -0.5, 0.5), abs=2e-3)


def test_importance_follows_the_variance_that_each_hyperparameter_causes():
    space = Space({name: tune.uniform(0, 1) for name in "abc"})
    points = np.random.default_rng(0).random((150, 3))
    shares = importance([Past(points, [[2 * a + b] for a, b, _ in points])], space)
    assert shares == pytest.approx({"a": 0.8, "b": 0.2, "c": 0}, abs=0.08)
