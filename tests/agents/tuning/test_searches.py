"""What every search must do, on recorded curves."""

import math
from collections import Counter
from inspect import signature
from pathlib import Path

import numpy as np
import pytest
from ray import tune
from ray.tune.impl.placeholder import create_resolvers_map, inject_placeholders

import toy_tuning as toy
from qsteer import InputError, ROASearch, SteerScheduler, SteerSearch
from qsteer.agents.tuning.ledger import State
from qsteer.agents.tuning.replay import replay
from qsteer.tune_configs.searches import SEARCHES, tune_config

every_search = pytest.mark.parametrize("method", SEARCHES)


def quick(method, **options):
    """Optuna's Gaussian process is slow, so it gets fewer trials."""
    return toy.search(method, **{"budget_epochs": 35 if method == "bayes" else 83} | options)


@every_search
def test_the_budget_holds_and_ends_with_the_best_trial_fully_trained(method):
    search = quick(method)
    history = toy.steps(search)
    assert search.budget_epochs - toy.EPOCHS < len(history) <= search.budget_epochs
    assert toy.best_final(history) == min(loss for *_, loss in history)
    for config, *_ in history:
        assert 1e-5 <= config["rate"] <= 1
        assert config["net"]["width"] in range(16, 257, 16)
        assert type(config["net"]["width"]) is int
        assert config["dropout"] in [step / 20 for step in range(17)]


@every_search
def test_maximising_the_negative_makes_the_same_decisions(method):
    if method == "roa":  # Its reward is one minus an error.
        mirrored = lambda config: [1 - loss for loss in toy.curve(config)]  # noqa: E731
    else:
        mirrored = lambda config: [-loss for loss in toy.curve(config)]  # noqa: E731
    lowest, highest = toy.steps(quick(method)), toy.steps(quick(method, mode="max"), mirrored)
    assert [step[:2] for step in lowest] == [step[:2] for step in highest]


@every_search
def test_given_points_come_first_and_nans_do_no_harm(method):
    def diverging(config):
        return [math.nan] * toy.EPOCHS if config["rate"] > 0.05 else toy.curve(config)

    whole = {"rate": 0.3, "net": {"width": 32, "kind": "c"}, "dropout": 0.1}
    history = toy.steps(quick(method, points_to_evaluate=[whole, {"rate": 0.0123}]), diverging)
    first, second, *_ = [config for config, epoch, _ in history if epoch == 1]
    assert (first, second["rate"]) == (whole, 0.0123)
    assert math.isfinite(toy.best_final(history))


@every_search
def test_crashes_and_a_killed_worker_neither_end_a_search_nor_shrink_it(method):
    def crashing(config):
        return [] if config["net"]["kind"] == "c" else toy.curve(config)

    search = quick(method, points_to_evaluate=[{"net": {"kind": kind}} for kind in "ca"])
    for trial in replay(search, toy.space(), crashing):
        if (trial.trial_id, trial.epoch) == ("1", 1):
            trial.status = "ERROR"
    states = [entry.state for entry in search.entries.values()]
    assert states[0] is State.FAILED and states[1] is not State.FINISHED
    assert State.FINISHED in states
    assert search.budget_epochs - toy.EPOCHS < search.spent <= search.budget_epochs


def test_a_trial_that_a_fault_sets_back_at_its_end_is_trained_to_the_end_again():
    search = toy.search("random", max_epochs=2)
    search.set_search_properties(None, None, toy.space())
    search.suggest("0")
    decisions = [
        search.decide("0", {"loss": 1, "training_iteration": n}, False) for n in (1, 2) * 2
    ]
    assert (decisions, search.spent) == (["CONTINUE", "STOP"] * 2, 2)


def test_a_grid_that_runs_out_is_followed_by_a_finer_one_with_no_repeats():
    history = toy.steps(toy.search("grid"), lambda _: [1.0], {"x": tune.uniform(0, 1)})
    assert len({config["x"] for config, *_ in history}) == len(history) > 9 * toy.EPOCHS


def test_a_search_saved_in_format_version_1_goes_on_as_it_did_then():
    search = toy.search()
    search.restore(Path(__file__).with_name("stored") / "steer-version-1.pkl")
    config = search.suggest("10")
    assert (config["net"], config["dropout"]) == ({"kind": "b", "width": 240}, 0.05)
    assert config["rate"] == pytest.approx(0.00993002)


@pytest.mark.parametrize("method", [name for name in SEARCHES if name != "bayes"])
def test_a_saved_search_goes_on_as_the_original_does(method, tmp_path):
    def trials(search, numbers):
        for number in map(str, numbers):
            config = search.suggest(number)
            search.on_trial_complete(number, {"loss": toy.final_loss(config)})
            yield config

    original, restored = (toy.search(method, max_epochs=1) for _ in range(2))
    original.set_search_properties(None, None, toy.space())
    list(trials(original, range(12)))
    original.save(tmp_path / "state")
    restored.restore(tmp_path / "state")
    assert list(trials(restored, range(12, 16))) == list(trials(original, range(12, 16)))


@pytest.mark.parametrize("method", ["steer", "grid"])
def test_a_small_space_is_searched_once_through(method):
    space = {"a": tune.randint(0, 3), "b": tune.choice([None, (1, 2), "x"])}
    history = toy.steps(toy.search(method, max_epochs=1), lambda config: [config["a"]], space)
    assert len({str(config) for config, *_ in history}) == len(history) == 9


@pytest.mark.parametrize("method", ["steer", "tpe", "random"])
def test_only_candidates_are_tried_and_each_once(method):
    candidates = [{"x": x} for x in (0.11, 0.5, 0.52, 0.9)]
    search = toy.search(method, max_epochs=1, candidates=candidates)
    history = toy.steps(search, lambda config: [config["x"]], {"x": tune.uniform(0, 1)})
    assert sorted(config["x"] for config, *_ in history) == [0.11, 0.5, 0.52, 0.9]


def test_candidates_may_hold_lists_and_repeats():
    layers = [[64], [64, 64]]
    search = toy.search(max_epochs=1, candidates=[{"layers": each} for each in 2 * layers])
    history = toy.steps(search, lambda config: [1.0], {"layers": tune.choice([[8], *layers])})
    assert sorted(config["layers"] for config, *_ in history) == layers


@pytest.mark.parametrize("method", ["steer", "roa", "tpe"])
def test_a_given_point_between_two_steps_is_tried_as_given(method):
    point = {"rate": 0.1, "net": {"width": 100.0, "kind": "a"}, "dropout": 0.33}
    first = toy.steps(toy.search(method, points_to_evaluate=[point]))[0][0]
    assert first == point
    assert type(first["net"]["width"]) is int


def test_a_given_point_may_repeat_a_constant_that_tune_hides():
    constants = {"weights": np.ones(3), "name": "run"}
    search = toy.search(points_to_evaluate=[constants | {"x": 0.25}])
    space = inject_placeholders(constants | {"x": tune.uniform(0, 1)}, create_resolvers_map())
    search.set_search_properties(None, None, space)
    assert search.suggest("0") == {"x": 0.25}


def test_a_grid_of_dicts_is_refused_since_tune_would_garble_it():
    space = {"net": tune.grid_search([{"depth": 1}, {"depth": 2}])}
    with pytest.raises(InputError, match="net uses grid_search between dicts"):
        toy.search("grid").set_search_properties(None, None, space)


def test_a_search_whose_trials_all_crash_ends():
    search = toy.search(budget_epochs=10**6)
    search.set_search_properties(None, None, toy.space())
    for number in map(str, range(12)):
        assert isinstance(search.suggest(number), dict)
        search.on_trial_complete(number, error=True)
    assert search.suggest("next") == search.FINISHED


def test_roa_updates_one_q_table_per_hyperparameter():
    search = ROASearch("accuracy", "max", levels=3, learning_rate=0.5, discount=0.5)
    search.set_search_properties(None, None, {"a": tune.uniform(0, 3), "b": tune.choice("xy")})
    start, config = search.table, search.suggest("0")
    search.on_trial_complete("0", {"accuracy": 0.8})
    assert search.table == ([0.5, 1.5, 2.5].index(config["a"]), "xy".index(config["b"]))
    for table, action, actions in zip(search.q_tables, search.table, (3, 2), strict=True):
        assert table[start].tolist() == [0.4 * (each == action) for each in range(actions)]


def test_roa_learns_where_states_come_back():
    search = toy.search("roa", max_epochs=1, budget_epochs=300, mode="max")
    history = toy.steps(search, lambda c: [float(c["a"] == "z")], {"a": tune.choice("xyz")})
    assert Counter(config["a"] for config, *_ in history[100:])["z"] > 150


def test_every_kind_of_dimension_keeps_tunes_own_range():
    space = {
        "int": tune.randint(2, 5),
        "log": tune.lograndint(1, 5),
        "stepped": tune.qlograndint(3, 12, 4),
        "real": tune.qloguniform(0.1, 0.3, 0.1),
        "layers": [tune.choice([8, 4]), "fixed", (tune.qrandn(0, 0.01, 1),)],
    }
    history = toy.steps(toy.search(max_epochs=1), lambda config: [config["int"] % 2], space)
    rng = np.random.default_rng(0)
    for name in ("int", "log", "stepped", "real"):
        drawn = {round(value, 9) for value in space[name].sample(size=500, random_state=rng)}
        assert {config[name] for config, *_ in history} == drawn
    assert history[0][0]["layers"] in ([4, "fixed", (0,)], [8, "fixed", (0,)])


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"a": {"b": tune.grid_search([1, 2])}}, "a/b uses grid_search"),
        ({"a": tune.sample_from(lambda _: 1)}, "a uses sample_from"),
        ({"a": tune.choice([{"b": tune.uniform(0, 1)}])}, "a uses a choice between search spaces"),
        ({"a": tune.uniform(2, 1)}, "a runs from 2 to 1"),
        ({"a": tune.choice([])}, "a is a choice between no values"),
        ({"a": 1}, "nothing to search"),
    ],
)
def test_an_unsupported_space_is_named(space, message):
    with pytest.raises(InputError, match=message):
        toy.search().set_search_properties(None, None, space)


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ({"rat": 0.1}, "sets rat,"),
        ({"constant": 8}, "sets constant,"),
        ({"rate": 2}, "rate=2, and .* 1e-05 to 1"),
        ({"net": {"width": 20.5}}, "net/width=20.5. Give a whole number"),
    ],
)
def test_a_point_outside_the_space_is_named(point, message):
    with pytest.raises(InputError, match=message):
        toy.steps(toy.search(points_to_evaluate=[point]))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"method": "stear"}, "Did you mean 'steer'"),
        ({"metric": None}, "needs metric"),
        ({"mode": "minimum"}, "mode cannot be 'minimum'"),
        ({"max_epochs": 2.5}, "max_epochs cannot be 2.5"),
        ({"budget_epochs": 4}, "budget_epochs=4 cannot fully train"),
        ({"history": ["absent"]}, "absent does not exist"),
        ({"histroy": []}, "Did you mean 'history'"),
        ({"method": "tpe-asha", "reduction_factor": 1}, "reduction_factor cannot be 1"),
        ({"method": "roa", "discount": 2}, "discount cannot be 2"),
        ({"method": "roa", "levels": None}, "levels cannot be None. Give a whole number from 2"),
        ({"reuse_actors": "no"}, "reuse_actors cannot be 'no'"),
        ({"candidates": 3}, "candidates cannot be 3. Give a list of dicts"),
    ],
)
def test_tune_config_refuses_wrong_arguments_at_once(wrong, message):
    usual = {"metric": "loss", "mode": "min", "max_epochs": 5, "budget_epochs": 50}
    with pytest.raises(InputError, match=message):
        tune_config(**usual | wrong)


ODD = [None, True, -1, 0, 2.5, 10**30, math.nan, "", "a", [], [1], [{}], {1: 2}, np.ones(2), len]


@pytest.mark.parametrize("make", [ROASearch, SteerSearch, SteerScheduler, tune_config])
def test_any_value_of_any_argument_works_or_is_refused_in_one_line(make):
    usual = {"metric": "loss", "mode": "min", "max_epochs": 2, "budget_epochs": 4}
    takers = (make, SteerSearch)
    names = {name for each in takers for name in signature(each).parameters} | {"reduction_factor"}
    base = {SteerScheduler: {}, tune_config: usual | {"method": "random-asha"}}.get(make, usual)
    for name in sorted(names):
        for value in ODD:
            try:
                made = make(**base | {name: value})
                if make is not SteerScheduler:
                    next(replay(getattr(made, "search_alg", made), toy.space(), toy.curve))
            except InputError as error:
                assert "\n" not in str(error)
