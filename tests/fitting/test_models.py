"""Every kind of model, through fit()."""

import math

import numpy as np
import pytest
from scipy import integrate, special

import plain_numpy
import qsteer
from qsteer import InputError, Status
from qsteer.models.model import Model

X = np.linspace(0, 10, 80)
B = np.array([0, 10, 20, 50, 100, 200, 400, 800, 1500, 2000])
ANGLES = np.array([2, 5, 10, 15, 20, 30])


def artery(t):
    return 6 * t * np.exp(-2 * t) + 0.5 * (1 - np.exp(-t))


def tofts(t, Ktrans, ve, vp=0):
    def leaked(now):
        return integrate.quad(lambda u: artery(u) * np.exp(-Ktrans / ve * (now - u)), 0, now)[0]

    return vp * artery(t) + Ktrans * np.vectorize(leaked)(t)


def spoiled_echo(S0, T1):
    angle, kept = np.radians(ANGLES), np.exp(-5 / T1)
    return S0 * np.sin(angle) * (1 - kept) / (1 - kept * np.cos(angle))


UNEVEN = np.r_[np.linspace(0, 2, 81), np.linspace(2.01, 5, 40)]
FINE, LOAD = np.linspace(0, 5, 2000), 2.5e-4 * np.minimum(UNEVEN, 2)
RECOVERY = 900 * (1 - 1.9 * np.exp(-B / 700))
BUILTINS = {
    "ivim": (B, [900, 0.2, 0.04, 1e-3], 900 * (0.2 * np.exp(-0.04 * B) + 0.8 * np.exp(-1e-3 * B))),
    "kurtosis": (B, [50, 1e-3, 0.9], 50 * np.exp(-B * 1e-3 + (B * 1e-3) ** 2 * 0.9 / 6)),
    "t2": (B, [7, 80], 7 * np.exp(-B / 80)),
    "t1-vfa": ({"x": ANGLES, "TR": 5}, [1e4, 1200], spoiled_echo(1e4, 1200)),
    "t1-ir": (B, [900, 0.9, 700], RECOVERY),
    "t1-ir-magnitude": (B, [900, 0.9, 700], np.abs(RECOVERY)),
    "tofts": ({"x": FINE, "ca": artery(FINE)}, [0.3, 0.25], tofts(FINE, 0.3, 0.25)),
    "extended-tofts": (
        {"ca": artery(FINE), "x": FINE},
        [0.1, 0.4, 0.05],
        tofts(FINE, 0.1, 0.4, 0.05),
    ),
    "prony-3": (
        X,
        [40, 0.3, 0.2, 0.1, 1.5, 0.4, 6],
        40 * (0.2 + 0.3 * np.exp(-X / 0.2) + 0.1 * np.exp(-X / 1.5) + 0.4 * np.exp(-X / 6)),
    ),
    "kvfd-stress": (
        {"x": UNEVEN, "strain": LOAD},
        [3000, 0.2, 20],
        plain_numpy.MODELS["kvfd-relaxation"](UNEVEN, 3000, 0.2, 20),
    ),
    "kvfd-strain": (
        {"x": UNEVEN, "stress": LOAD},
        [3000, 0.4, 10],
        plain_numpy.MODELS["kvfd-creep"](UNEVEN, 3000, 0.4, 10),
    ),
}


@pytest.mark.parametrize("name", BUILTINS)
def test_a_builtin_recovers_its_parameters_with_no_start_and_no_bounds(name):
    x, truth, y = BUILTINS[name]
    result = qsteer.fit(name, x, y)
    assert result.status == Status.OK
    np.testing.assert_allclose(list(result.params.values()), truth, rtol=2e-4)
    assert list(result.model.units) == list(result.params)


def test_a_convolution_follows_time_whatever_the_order_of_the_points():
    x, _, y = BUILTINS["tofts"]
    backwards = {name: values[::-1] for name, values in x.items()}
    result = qsteer.fit("tofts", backwards, np.where(FINE > 4, np.nan, y)[::-1])
    np.testing.assert_allclose(result.predict(backwards), y[::-1], atol=1e-5)


@pytest.mark.parametrize("name", ["extended-tofts", "kvfd-stress"])
def test_a_convolutions_jacobian_matches_differences(name):
    x, truth, _ = BUILTINS[name]
    model = Model.of(name, list(x))
    x, nudges = [x[each] for each in model.predictors], 1e-5 * np.diag(truth)
    expected = (model.values(x, truth + nudges) - model.values(x, truth - nudges)) / 2e-5
    found = model.jacobian(x, truth) * np.array(truth)[:, None]
    np.testing.assert_allclose(found, expected, atol=1e-7 * np.abs(expected).max())


def test_superposing_a_response_that_oscillates_gives_no_answer():
    assert np.isnan(Model.of("superpose(sin(w*x), load)", ["x", "load"]).values([X, X], [9])).all()


def test_the_rates_of_ivim_never_swap():
    x, truth, y = BUILTINS["ivim"]
    result = qsteer.fit("ivim", x, y, start={"S0": 800, "f": 0.7, "Dp": 1e-3, "D": 0.05})
    np.testing.assert_allclose(list(result.params.values()), truth, rtol=1e-6)


def test_any_word_names_a_parameter():
    result = qsteer.fit("S + E*exp(-lambda*x) + gamma*x", X, 1 + 2 * np.exp(-3 * X) + 4 * X)
    assert result.params == pytest.approx({"S": 1, "E": 2, "lambda": 3, "gamma": 4})


def test_a_piecewise_formula_ignores_the_branch_that_is_not_taken():
    y = 1 + 2 * np.sqrt(np.maximum(X - 4.2, 0))
    result = qsteer.fit("c + where(x > d, a*sqrt(x - d), 0)", X, y)
    assert result.params == pytest.approx({"c": 1, "d": 4.2, "a": 2})


def traceable(t, height, rate, floor):
    return height * np.exp(-rate * t) + np.where(t >= 5, floor, 0) * special.expit(np.float64(2))


def opaque(t, height, rate, floor):
    steps = np.array([floor / (1 + math.exp(-2)) if now >= 5 else 0 for now in t])
    return height * np.exp(-rate * t) + steps


def test_a_function_is_compiled_where_it_can_be_and_gives_the_same_fit_where_not():
    y = traceable(X, 3, 0.7, 1) + np.random.default_rng(0).normal(0, 0.02, (2, len(X)))
    quick, slow = (qsteer.fit(function, X, y) for function in (traceable, opaque))
    assert (quick.model.is_compiled, slow.model.is_compiled) == (True, False)
    for name, truth in {"height": 3, "rate": 0.7, "floor": 1}.items():
        np.testing.assert_allclose(quick.params[name], truth, rtol=0.02)
        np.testing.assert_allclose(slow.params[name], quick.params[name], rtol=1e-6)
        np.testing.assert_allclose(slow.stderr[name], quick.stderr[name], rtol=1e-5)
    np.testing.assert_allclose(slow.predict([1, 6]), quick.predict([1, 6]), rtol=1e-6)


def test_a_function_may_hold_an_array_in_the_order_of_the_points():
    x, background = X[::-1], np.random.default_rng(0).random(len(X))
    result = qsteer.fit(
        lambda x, w, b: np.sin(w * x) + b * background, x, np.sin(1.3 * x) + 2 * background
    )
    assert result.params == pytest.approx({"w": 1.3, "b": 2})


@pytest.mark.parametrize(
    "function", [lambda u, v, a, b: a * u + b * v, lambda x, a, b: a * x["u"] + b * x["v"]]
)
def test_a_function_takes_predictors_by_name_or_as_a_dict(function):
    result = qsteer.fit(function, {"u": X, "v": X**2}, 2 * X - X**2)
    assert result.params == pytest.approx({"a": 2, "b": -1})


def test_what_the_data_cannot_separate_is_found_in_a_function_too():
    assert qsteer.fit(lambda x, a, b: a * b * np.asarray(x), X, X).status == Status.UNIDENTIFIABLE


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x, *p: x, InputError, "must name its parameters"),
        (lambda x, a: a * x[:3], InputError, "one real number for each of the 80 points"),
        (lambda x, a: {}["mine"], KeyError, "mine"),
    ],
)
def test_a_faulty_function_is_reported(function, error, message):
    with pytest.raises(error, match=message):
        qsteer.fit(function, X, X)


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("a*sin(2*pi*f*x + p) + b*sin(2*pi*g*x + q)", [2, 0.4, 1, 1, 2.9, -2]),
        ("a*cos(2*pi*x/T + p)*exp(-x/d) + c", [2, 0.45, 1, 6, 30]),
        ("a/(1 + ((x - m)/s)**2) + b/(1 + ((x - n)/r)**2)", [5, 2, 0.3, 1, 8.5, 0.6]),
    ],
)
def test_oscillations_and_peaks_are_found_with_no_start_and_no_bounds(formula, truth):
    clean = Model.of(formula).values(X, truth)
    y = clean + np.random.default_rng(0).normal(0, 0.03, (50, len(X)))
    assert (qsteer.fit(formula, X, y).rss < ((y - clean) ** 2).sum(axis=1)).all()


def test_a_term_that_has_died_out_leaves_its_rate_undetermined():
    result = qsteer.fit("c + a*exp(-x/b)", X, np.full(80, 2.0), start={"c": 1, "a": 1, "b": 2})
    assert result.status == Status.UNIDENTIFIABLE
    assert result.stderr["b"] == np.inf


def test_a_fit_that_runs_away_is_never_ok():
    assert qsteer.fit("t2", X, 1 + 0.01 * X).status in (Status.NOT_CONVERGED, Status.UNIDENTIFIABLE)


def test_ragged_curves_and_gaps_in_a_map_of_fixed_values():
    x = np.stack([X, np.where(X < 5, X, np.nan), X])
    result = qsteer.fit("t2", x, 3 * np.exp(-x / 2), fixed={"S0": [3, 3, np.nan]})
    np.testing.assert_allclose(result.params["T2"], [2, 2, np.nan])
    assert result.status.tolist() == [Status.OK, Status.OK, Status.NO_DATA]


def test_a_term_that_only_one_point_sees_is_never_ok():
    b, y = B[1:], 300 * np.exp(-1e-3 * B[1:]) + np.random.default_rng(0).normal(0, 10, (500, 9))
    result = qsteer.fit("ivim", b, y)
    assert (result.params["S0"] > 1e4).any()
    assert result.params["S0"][result.status == Status.OK].max() < 1e4


@pytest.mark.parametrize(
    "options", [{"bounds": {"Dp": (0, 0.1)}}, {"bounds": {"f": (0, 0.15)}}, {"fixed": {"f": 0.8}}]
)
def test_the_rates_of_ivim_stay_in_order_under_any_bounds(options):
    y = BUILTINS["ivim"][2] + np.random.default_rng(0).normal(0, 30, (500, len(B)))
    found = qsteer.fit("ivim", B, y, **options).params
    assert (found["D"] <= found["Dp"]).all()


@pytest.mark.parametrize("bounds", [{}, {"f": (0.1, 5)}])
def test_frequencies_are_found_on_clustered_points(bounds):
    rng = np.random.default_rng(0)
    x = (rng.choice(200, (20, 1), replace=False) + rng.uniform(0, 0.3, (20, 5))).ravel()
    f = rng.uniform(0.1, 3, 20)
    y = np.sin(2 * np.pi * f[:, None] * x) + rng.normal(0, 0.05, (20, 100))
    result = qsteer.fit("a*sin(2*pi*f*x + p) + c", x, y, bounds=bounds)
    np.testing.assert_allclose(result.params["f"], f, atol=1e-3)


@pytest.mark.parametrize("low", [0.1, 0.8])
def test_a_bound_past_nyquists_frequency_is_searched(low):
    x, bounds = np.linspace(0, 10, 21), {"f": (low, 1.5)}
    result = qsteer.fit("sin(2*pi*f*x)", x, np.sin(2 * np.pi * 1.3 * x), bounds=bounds)
    assert result.params["f"] == pytest.approx(1.3)


def test_truth_values_keep_numpys_meaning():
    def steps(x, a, b):
        return a + b * ((x > 2) + (x > 5)) + (x > 1) * (x < 3)

    assert qsteer.fit(steps, X, steps(X, 1, 2)).params == pytest.approx({"a": 1, "b": 2})


def test_a_size_that_overflows_is_not_converged():
    assert qsteer.fit("t2", X + 2000, np.exp(-X / 2)).status == Status.NOT_CONVERGED


def test_the_point_at_which_a_model_is_undefined_is_named(caplog):
    assert qsteer.fit("a + b*log(x)", X, X).status == Status.NOT_CONVERGED
    assert "not finite at x = 0" in caplog.text
