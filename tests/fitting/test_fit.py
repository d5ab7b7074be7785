import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import plain_numpy
import qsteer
from plain_numpy import table
from qsteer import InputError, Status

X = np.linspace(0, 10, 40)
DECAY = "a + b*exp(-x/c)"


def decay(x, a, b, c):
    return a + b * np.exp(-x / c)


def curves(*shape):
    return decay(X, 1, 3, 2.5) + np.random.default_rng(0).normal(0, 0.05, (*shape, len(X)))


@pytest.mark.parametrize(
    "sigma", [None, 0.05, np.linspace(0.02, 0.1, 40)], ids=["none", "one", "each"]
)
def test_estimates_and_errors_match_curve_fit(sigma):
    known = sigma is not None
    expected, covariance = optimize.curve_fit(
        decay, X, curves(), [1, 3, 2.5], sigma * np.ones(40) if known else None, known, ftol=1e-14
    )
    result = qsteer.fit(DECAY, X, curves(), sigma=sigma)
    np.testing.assert_allclose(table(result.params), expected, rtol=1e-6)
    np.testing.assert_allclose(table(result.stderr), np.diag(covariance) ** 0.5, rtol=1e-5)
    assert result.status == Status.OK


def test_a_line_has_the_textbook_interval_and_r2():
    line, result = stats.linregress(X, curves()), qsteer.fit("a + b*x", X, curves())
    assert result.interval(0.9)["b"] == pytest.approx(
        stats.t.interval(0.9, 38, line.slope, line.stderr)
    )
    assert result.r2 == pytest.approx(line.rvalue**2)
    assert result.rss == pytest.approx(((line.intercept + line.slope * X - curves()) ** 2).sum())


def test_results_have_the_shape_of_y_and_no_curve_affects_another():
    y = curves(2, 3)
    y[0, 0], y[0, 1, ::3], y[0, 2, 5] = np.nan, np.nan, np.inf
    result = qsteer.fit(DECAY, X, y)
    assert result.status.tolist() == [[Status.NO_DATA, 0, 0], [0, 0, 0]]
    assert np.isnan(result.params["c"][0, 0])
    assert result.predict([0, 1]).shape == (2, 3, 2)
    for index in [(0, 1), (0, 2), (1, 2)]:
        present = np.isfinite(y[index])
        alone = qsteer.fit(DECAY, X[present], y[index][present])
        np.testing.assert_allclose(table(result.params)[index], table(alone.params), rtol=1e-6)
        np.testing.assert_allclose(table(result.stderr)[index], table(alone.stderr), rtol=1e-5)


@given(st.integers(-15, 15), st.integers(-15, 15))
def test_units_do_not_change_a_walk(x_power, y_power):
    x_unit, y_unit = 10.0**x_power, 10.0**y_power
    scaled = qsteer.fit(DECAY, X * x_unit, curves() * y_unit, method="ql")
    expected = table(qsteer.fit(DECAY, X, curves(), method="ql").params) * [
        y_unit,
        y_unit,
        x_unit,
    ]
    np.testing.assert_allclose(table(scaled.params), expected, rtol=1e-6)


def test_x_starts_and_fixed_values_may_differ_by_curve():
    x, a = np.stack([X, 3 * X + 1]), np.array([1.0, -2.0])
    y = decay(x, a[:, None], 3, 2.5)
    result = qsteer.fit(DECAY, x, y, fixed={"a": a}, start={"b": [1, 2]})
    np.testing.assert_allclose(table(result.params), [[1, 3, 2.5], [-2, 3, 2.5]])
    np.testing.assert_allclose(result.predict(x), y)
    assert result.stderr["a"].tolist() == [0, 0]


def test_named_predictors():
    x = {"TE": X, "TR": X[::-1] ** 2}
    result = qsteer.fit(
        "S*exp(-TE/T2)*(1 - exp(-TR/T1))", x, 5 * np.exp(-X / 4) * (1 - np.exp(-x["TR"] / 30))
    )
    assert result.params == pytest.approx({"S": 5, "T2": 4, "T1": 30})


def test_a_start_is_followed_and_without_one_the_search_is_global():
    y = np.sin(7 * X)
    assert qsteer.fit("sin(w*x)", X, y).params["w"] == pytest.approx(7)
    assert qsteer.fit("sin(w*x)", X, y, start={"w": 1}).params["w"] < 2


@pytest.mark.parametrize(
    ("model", "options", "status", "undetermined"),
    [
        (DECAY, {"bounds": {"c": (0.1, 2)}}, Status.AT_BOUND, []),
        ("a*b*x + c", {}, Status.UNIDENTIFIABLE, ["a", "b"]),
        ("harmonic", {}, Status.UNIDENTIFIABLE, ["a1", "a2", "a3"]),
        ("a*log(b - x)", {"bounds": {"b": (-3, -1)}}, Status.NOT_CONVERGED, ["a", "b"]),
    ],
)
def test_a_doubtful_fit_says_so(model, options, status, undetermined):
    result = qsteer.fit(model, X, curves(), **options)
    assert result.status == status
    assert [name for name, error in result.stderr.items() if not np.isfinite(error)] == undetermined


def test_two_exponentials_come_back_fast_term_first():
    y = plain_numpy.exp_decay(X, 1, 2, 0.5, 3, 4)
    for start in ({}, {"a0": 1, "a1": 3, "b1": 5, "a2": 2, "b2": 0.4}):
        np.testing.assert_allclose(
            table(qsteer.fit("exp-decay", X, y, start=start).params), [1, 2, 0.5, 3, 4]
        )


@pytest.mark.parametrize("name", ["fourier", "exp-rise", "kvfd-relaxation", "kvfd-creep"])
def test_a_builtin_is_found_without_bounds_or_a_start(name):
    x = np.linspace(0, 2 if name == "fourier" else 20, 100)
    y = plain_numpy.MODELS[name](x, *plain_numpy.TRUTHS[name])
    np.testing.assert_allclose(qsteer.fit(name, x, y).predict(x), y, atol=1e-8 * np.abs(y).max())


def test_ql_finds_the_median_and_skips_missing_points():
    y = np.array([[1, 2, 3, np.nan, 4, 40], [np.nan] * 6, [5, 6, 7, 8, 9, 6]])
    result = qsteer.fit(
        "a + 0*x", np.arange(6), y, method="ql", walk={"lookahead": "all", "max_steps": 400}
    )
    assert result.params["a"][0] == pytest.approx(3, rel=1e-3)
    assert result.status.tolist() == [Status.OK, Status.NO_DATA, Status.OK]


def test_a_parameter_named_like_a_column_keeps_its_values():
    frame = qsteer.fit("exp(-x*r2)", X, np.exp(-X * 0.3)).to_frame()
    assert list(frame.columns) == ["curve", "r2_", "r2__stderr", "rss", "r2", "status"]
    assert frame.loc[0, ["r2_", "r2"]].tolist() == pytest.approx([0.3, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": X[1:]}, "x has 39 values, but each curve has 40 points"),
        ({"x": np.where(X > 5, np.nan, X)}, "x has missing"),
        ({"x": X[:2], "y": X[:2]}, "2 points, and the model has 3 free parameters"),
        ({"y": ["a"] * 40}, "y must be real numbers"),
        ({"y": X * 1j}, "y must be real numbers"),
        ({"bounds": {"c": (3, 1)}}, "bounds of c are reversed"),
        ({"bounds": {"c": 3}}, "must be two numbers"),
        ({"start": {"C": 1}}, "Did you mean 'c'"),
        ({"start": {"c": 5}, "bounds": {"c": (0, 1)}}, "outside its bounds"),
        ({"fixed": {"c": [1, 2]}}, r"c has shape \(2,\)"),
        ({"start": np.ones(3)}, "the start as a dict by parameter name"),
        ({"bounds": ([0, 0, 0], [5, 5, 5])}, "bounds as a dict"),
        ({"walk": {"lookahead": 2}}, "does not walk"),
        ({"sigma": 0}, "sigma must be positive"),
        ({"method": "lsm"}, "Did you mean 'lsq'"),
        ({"method": "dqmp", "bounds": {"c": (1, 5)}}, "finite bounds for a, b"),
        ({"method": "ql", "sigma": X + 1}, "one sigma"),
        ({"method": "ql", "walk": {"steps": 3}}, "Did you mean 'max_steps'"),
    ],
)
def test_wrong_input_is_refused_with_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        qsteer.fit(DECAY, **{"x": X, "y": curves()} | options)
