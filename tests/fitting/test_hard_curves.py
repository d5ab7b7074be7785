"""Curves that are very long, lie far from the origin, or have no minimum to reach."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

import qsteer
from plain_numpy import table
from qsteer import Status
from qsteer.models.model import Model

DECAY, WAVE = "a + b*exp(-x/c)", "a*exp(-k*x)*sin(w*x + p)"
LONG = np.linspace(0, 10, 20_003)


@pytest.mark.parametrize("start", [None, {"a": 2, "b": 2, "c": 2}])
def test_a_very_long_curve_has_scipys_fit_and_errors(start):
    rng, sigma = np.random.default_rng(0), 0.1 + 0.02 * LONG
    y = 1 + 3 * np.exp(-LONG / 2.5) + rng.normal(0, sigma, (3, len(LONG)))
    y[0, 3000:9000], y[0, :: 2 * 7], y[1, 100:] = np.nan, np.nan, np.nan
    result = qsteer.fit(DECAY, LONG, y, sigma=sigma, start=start)
    for row in (0, 2):
        kept = np.isfinite(y[row])
        theta, covariance = curve_fit(
            lambda x, a, b, c: a + b * np.exp(-x / c),
            *(LONG[kept], y[row, kept], [1, 3, 2.5], sigma[kept], True),
        )
        np.testing.assert_allclose(result.theta[row], theta, rtol=1e-6)
        np.testing.assert_allclose(table(result.stderr)[row], np.diag(covariance) ** 0.5, rtol=1e-4)
    assert result.rss == pytest.approx(np.nansum(((result.predict(LONG) - y) / sigma) ** 2, axis=1))
    assert (qsteer.fit(DECAY, LONG, y[2], sigma=sigma, start=start).theta == result.theta[2]).all()


def test_a_very_long_curve_keeps_a_fast_wave_and_sheds_its_outliers():
    rng, truth = np.random.default_rng(0), [2, 0.2, 300, 0.7]
    y = Model.of(WAVE).values(LONG, truth) + rng.normal(0, 0.3, len(LONG))
    np.testing.assert_allclose(qsteer.fit(WAVE, LONG, y).theta[0], truth, rtol=0.02)
    y = 1 + 3 * np.exp(-LONG / 2.5) + rng.normal(0, 0.1, len(LONG))
    clean, y[::100] = qsteer.fit(DECAY, LONG, y), 40
    robust = qsteer.fit(DECAY, LONG, y, loss="cauchy")
    np.testing.assert_allclose(robust.theta, clean.theta, rtol=0.003)
    np.testing.assert_allclose(table(robust.stderr), table(clean.stderr), rtol=0.08)


def test_a_faint_wave_on_a_steep_trend_is_not_averaged_away():
    x = LONG[:9000]
    y = 100 * x + np.sin(1500 * x + 1) + np.random.default_rng(0).normal(0, 1, len(x))
    assert qsteer.fit("b*x + a*sin(w*x + p)", x, y).params["w"] == pytest.approx(1500, rel=1e-4)


@pytest.mark.parametrize(
    ("formula", "x", "ranges", "noise"),
    [
        pytest.param(
            "(f + (u + s*x)*exp(-H/8.314*(1/x - 1/Tm)))/(1 + exp(-H/8.314*(1/x - 1/Tm)))",
            np.linspace(293, 363, 70),
            [(-20, -15), (-5, -2), (0, 0.005), (2e5, 5e5), (315, 345)],
            0.2,
            id="melting",
        ),
        pytest.param(
            "1 + (1 + T*exp(-x/tt))/(N*(1 + x/td)*sqrt(1 + x/(25*td)))",
            np.geomspace(1e-7, 1, 150),
            [(0.1, 0.4), (1e-6, 1e-5), (1, 5), (1e-4, 1e-2)],
            0.004,
            id="correlation",
        ),
        pytest.param(
            "a*(eta/(1 + ((x - m)/w)**2) + (1 - eta)*exp(-0.693*((x - m)/w)**2)) + c + d*x",
            np.linspace(1500, 1700, 400),
            [(100, 900), (0.1, 0.9), (1540, 1660), (2, 15), (10, 50), (0, 0.05)],
            5,
            id="Raman line",
        ),
    ],
)
def test_the_search_does_as_well_as_a_start_at_the_truth(formula, x, ranges, noise):
    model, rng = Model.of(formula), np.random.default_rng(1)
    truth = rng.uniform(*np.transpose(ranges), (200, len(ranges)))
    y = model.values(x, truth) + rng.normal(0, noise, (200, len(x)))
    started = qsteer.fit(formula, x, y, start=dict(zip(model.parameters, truth.T, strict=True)))
    assert np.mean(qsteer.fit(formula, x, y).rss <= started.rss * 1.0001) >= 0.985


def test_a_fit_that_runs_off_along_a_valley_reaches_its_floor_and_says_so():
    x = np.linspace(0, 10, 30)
    y = 1 + 2 * x + np.random.default_rng(0).normal(0, 0.01, (50, 30)) + 0.01 * x**2
    result = qsteer.fit(DECAY, x, y, bounds={"c": (0, None)}, start={"a": 9, "b": -9, "c": 5})
    assert result.rss == pytest.approx(qsteer.fit("a + b*x", x, y).rss, rel=1e-3)
    assert Status.OK not in result.status


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"fixed": {"a": [1, 11, 1]}}, Status.NO_DATA),
        ({"fixed": {"a": [1, np.inf, 1]}}, Status.NO_DATA),
        ({"bounds": {"a": ([0, 20, 0], 10)}}, Status.NO_DATA),
        ({"sigma": [0.001, 0, 0.001]}, Status.NO_DATA),
        ({"x": LONG[::1000] * [[1], [np.nan], [1]]}, Status.NO_DATA),
        ({"start": {"a": [1, 11, 1], "b": [2, np.inf, 2], "c": 2}}, Status.OK),
    ],
)
@pytest.mark.parametrize("method", ["lsq", "posterior"])
def test_a_bad_value_for_one_curve_touches_no_other(options, status, method):
    x, bounds = LONG[::1000], dict.fromkeys("abc", (0, 10))
    arguments = {"x": x, "y": np.tile(1 + 3 * np.exp(-x / 2.5), (3, 1)), "sigma": 0.001} | options
    arguments["bounds"] = bounds | options.get("bounds", {})
    result = qsteer.fit(DECAY, method=method, **arguments)
    assert result.status.tolist() == [Status.OK, status, Status.OK]
    assert np.abs(result.theta[result.status == Status.OK] - [1, 3, 2.5]).max() < 0.01
