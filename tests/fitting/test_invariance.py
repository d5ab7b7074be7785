"""Faults that users report of other fitters. Each must not happen, for any model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qsteer
from plain_numpy import table
from qsteer import Status

X = np.linspace(0, 10, 64)
# The truth, and each parameter's unit as powers of the units of x and y.
MODELS = {
    "a + b*exp(-x/c)": ([1, 3, 2.5], [0, 0, 1], [1, 1, 0]),
    "a*exp(-k*x)*sin(w*x + p)": ([2, 0.2, 5, 0.7], [0, -1, -1, 0], [1, 0, 0, 0]),
    "a*exp(-(x - m)**2/(2*s**2)) + b*x": ([4, 7, 0.5, 0.1], [0, 1, 1, -1], [1, 0, 0, 1]),
    "V*x**n/(K**n + x**n)": ([3, 2.5, 4], [0, 0, 1], [1, 0, 0]),
    "1/(a + b*x)": ([0.5, 0.3], [0, -1], [-1, -1]),
    "ivim": ([2, 0.3, 3, 0.2], [0, 0, -1, -1], [1, 0, 0, 0]),
}
models = st.sampled_from(list(MODELS))


def curve(model, seed=0, noise=0.01):
    clean = qsteer.fit(model, X, X).model.values(X, MODELS[model][0])
    return clean + np.random.default_rng(seed).normal(0, noise, X.shape)


def assert_same(result, expected, units=1, rtol=1e-5):
    assert result.status == expected.status == Status.OK
    np.testing.assert_allclose(table(result.params), table(expected.params) * units, rtol=rtol)
    np.testing.assert_allclose(table(result.stderr), table(expected.stderr) * units, rtol=10 * rtol)


@pytest.mark.parametrize("model", MODELS)
@given(st.integers(-15, 15), st.integers(-15, 15), st.booleans())
def test_units_do_not_change_the_answer(model, x_power, y_power, started):
    (truth, of_x, of_y), y = MODELS[model], curve(model)
    units, expected = (
        10.0 ** (x_power * np.r_[of_x] + y_power * np.r_[of_y]),
        qsteer.fit(model, X, y),
    )
    start = dict(zip(expected.params, 1.03 * units * truth, strict=True)) if started else None
    assert_same(
        qsteer.fit(model, X * 10.0**x_power, y * 10.0**y_power, start=start), expected, units
    )


@given(models, st.integers(0, 1000))
def test_the_order_of_the_points_does_not_matter(model, seed):
    y, order = curve(model, seed), np.random.default_rng(seed).permutation(len(X))
    sigma = 1 + X
    shuffled = qsteer.fit(model, X[order], y[order], sigma=sigma[order])
    assert shuffled.params == qsteer.fit(model, X, y, sigma=sigma).params


@given(models, st.sampled_from([np.float32, np.int16, np.int64, np.uint16, ">f8"]))
def test_the_type_of_the_numbers_does_not_matter(model, kind):
    x, y = np.arange(64).astype(kind), np.abs(1000 * curve(model)).astype(kind)
    as_doubles = qsteer.fit(model, x.astype(float), y.astype(float))
    assert qsteer.fit(model, x, y).params == as_doubles.params


@given(models, st.integers(0, 3), st.sampled_from([1e3, 1e6, 1e30, 1e300]), st.booleans())
def test_a_loose_bound_changes_nothing(model, which, size, both_sides):
    expected = qsteer.fit(model, X, curve(model))
    name = list(expected.params)[which % len(expected.params)]
    bounds = {name: (-size if both_sides and model != "ivim" else 0, size)}
    assert_same(qsteer.fit(model, X, curve(model), bounds=bounds), expected)


@pytest.mark.parametrize("value", [0, 1e-300, 1e-20, 1e-8])
@pytest.mark.parametrize("names", ["a", "b", "c", "ab", "abc"])
@pytest.mark.parametrize("bounded", [False, True])
def test_a_start_at_zero_or_on_a_bound_still_moves(value, names, bounded):
    model = "a + b*exp(-x/c)"
    start = {"a": 2, "b": 2, "c": 2} | dict.fromkeys(names, value)
    bounds = dict.fromkeys(names, (value, 100)) if bounded else {}
    result = qsteer.fit(model, X, curve(model), start=start, bounds=bounds)
    assert_same(result, qsteer.fit(model, X, curve(model)))


@pytest.mark.parametrize("model", ["a + b*x", "a*exp(b*x)", lambda x, a, b: a + b * np.asarray(x)])
def test_a_parameter_whose_best_value_is_zero_has_the_right_error(model):
    x = np.linspace(-1, 1, 21)
    result = qsteer.fit(model, x, 1 + (x**2 - np.mean(x**2)), sigma=0.1)
    assert result.params["b"] == pytest.approx(0, abs=1e-7)
    assert result.stderr["b"] == pytest.approx(0.1 / np.linalg.norm(x), rel=1e-5)
    assert result.status == Status.OK


@pytest.mark.parametrize("start", [None, {"a": 1, "b": 30}, {"a": 1, "b": 5}])
@pytest.mark.parametrize(("name", "function"), [("log", np.log), ("sqrt", np.sqrt)])
def test_a_model_that_is_nan_in_part_of_its_range_is_fitted(name, function, start):
    result = qsteer.fit(f"a*{name}(b - x)", X, 2 * function(10.3 - X), start=start)
    assert result.params == pytest.approx({"a": 2, "b": 10.3})


@given(models, st.integers(0, 1000), st.sampled_from([np.float64, np.float32]))
def test_results_never_leave_their_bounds(model, seed, dtype):
    rng, truth = np.random.default_rng(seed), np.array(MODELS[model][0])
    low, high = np.sort(truth * rng.uniform(0.1, 3, (2, 5, len(truth))), axis=0)
    names = qsteer.fit(model, X, X).params
    bounds = {name: (low[:, j], high[:, j]) for j, name in enumerate(names)}
    y = [curve(model, seed + n) for n in range(5)]
    found = table(qsteer.fit(model, X, y, bounds=bounds, dtype=dtype).params)
    assert ((low <= found) & (found <= high)).all()


@pytest.mark.parametrize("model", MODELS)
def test_a_curve_has_the_same_bits_alone_as_among_bad_ones_and_on_any_number_of_threads(model):
    y = np.tile([curve(model, seed, 0.05) for seed in range(7)], (700, 1))
    y[1], y[2], y[3, ::2], y[4, 9], y[5] = np.nan, 1e300, np.nan, np.inf, 0
    alone = qsteer.fit(model, X, y[6])
    for workers in (1, 3):
        together = qsteer.fit(model, X, y, workers=workers)
        assert (table(together.params)[6::7] == table(alone.params)).all()
    assert together.status[1] == Status.NO_DATA
    assert Status.OK not in together.status[[2, 5]]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("sigma", [None, 0.01])
def test_intervals_cover_the_truth(model, sigma):
    y = curve(model, noise=0) + np.random.default_rng(1).normal(0, 0.01, (3000, len(X)))
    intervals = qsteer.fit(model, X, y, sigma=sigma).interval(0.95).values()
    for truth, (low, high) in zip(MODELS[model][0], intervals, strict=True):
        assert 0.93 < np.mean((low < truth) & (truth < high)) < 0.97
