import numpy as np
import pytest
from scipy import optimize, stats

import qsteer
from plain_numpy import table

X = np.linspace(0, 10, 60)


def coverage(result, truth):
    low, high = np.transpose(list(result.interval().values()), (1, 2, 0))
    return np.mean((low < truth) & (truth < high), axis=0)


def magnitudes(count, sigma):
    noise = np.random.default_rng(0).normal(0, sigma, (2, count, len(X)))
    return np.hypot(10 * np.exp(-X / 2) + noise[0], noise[1])


@pytest.mark.parametrize(("loss", "width"), [("huber", 1.345), ("cauchy", 2.385)])
def test_a_robust_fit_matches_scipy(loss, width):
    y = 3 * np.exp(-X / 4) + 0.05 * np.random.default_rng(0).standard_t(2, len(X))
    peer = optimize.least_squares(
        lambda p: (p[0] * np.exp(-X / p[1]) - y) / 0.05,
        [3, 4],
        loss=loss,
        f_scale=width,
        ftol=1e-15,
    )
    result = qsteer.fit("t2", X, y, sigma=0.05, loss=loss)
    np.testing.assert_allclose(table(result.params), peer.x, rtol=1e-6)
    assert result.aic == pytest.approx(2 * peer.cost + 4)


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_gross_outliers_neither_capture_a_peak_nor_spoil_its_intervals(loss):
    rng, truth = np.random.default_rng(0), [3, 4, 1.5]
    y = 3 * np.exp(-(((X - 4) / 1.5) ** 2)) + rng.normal(0, 0.05, (1000, len(X)))
    y[np.arange(1000), rng.integers(len(X), size=1000)] += 5 if loss == "huber" else 300
    result = qsteer.fit("a*exp(-((x - m)/w)**2)", X, y, loss=loss)
    assert np.abs(table(result.params) - truth).max() < 0.15
    assert (np.abs(coverage(result, truth) - 0.95) < 0.025).all()


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
@pytest.mark.parametrize(("truth", "step"), [([5.25, 0], 1), ([3, 59], 1), ([5.1, 0.1], 0.00488)])
def test_rounded_curves_with_mostly_tied_values_get_honest_errors(loss, truth, step):
    rng, truth = np.random.default_rng(0), np.array(truth) * step
    clean = truth[0] + truth[1] * X
    y = np.round(clean / step + rng.normal(0, 0.35, (500, len(X)))) * step
    plain = qsteer.fit("a + b*x", X, y)
    y[np.arange(500), rng.integers(len(X), size=500)] += 50.3 * step
    robust = qsteer.fit("a + b*x", X, y, loss=loss)
    errors = table(robust.stderr)
    assert np.median(errors / table(plain.stderr), axis=0) == pytest.approx(1, abs=0.2)
    assert (np.mean(np.abs(robust.theta - plain.theta.mean(0)) < 2 * errors, axis=0) > 0.88).all()


def test_equal_outliers_on_an_exact_line_are_still_outliers():
    x = np.arange(30)
    result = qsteer.fit("a + b*x", x, 1 + 2 * x + 50 * (x % 7 == 3), loss="cauchy")
    assert result.params == pytest.approx({"a": 1, "b": 2})


def test_a_rician_fit_maximises_the_likelihood():
    (y,) = magnitudes(1, 1.0)
    peer = optimize.minimize(
        lambda p: -stats.rice.logpdf(y, p[0] * np.exp(-X / p[1])).sum(), [10, 2], tol=1e-10
    )
    result = qsteer.fit("t2", X, y, sigma=1, noise="rician")
    np.testing.assert_allclose(table(result.params), peer.x, rtol=1e-5)


@pytest.mark.parametrize("sigma", [0.5, None])
def test_the_noise_floor_biases_a_gaussian_fit_but_not_a_rician_one(sigma):
    y = magnitudes(2000, 0.5)
    result = qsteer.fit("t2", X, y, sigma=sigma, noise="rician")
    assert qsteer.fit("t2", X, y).params["T2"].mean() > 2.1
    assert result.params["T2"].mean() == pytest.approx(2, rel=0.01)
    assert (np.abs(coverage(result, [10, 2]) - 0.95) < 0.02).all()


def test_the_criteria_follow_their_definitions_and_prefer_the_true_model():
    y = 1 + 2 * X + np.random.default_rng(0).normal(size=(100, len(X)))
    line, cubic = (qsteer.fit(model, X, y) for model in ("a + b*x", "a + b*x + c*x**2 + d*x**3"))
    assert line.aic == pytest.approx(60 * np.log(line.rss / 60) + 2 * 2)
    assert line.bic == pytest.approx(60 * np.log(line.rss / 60) + 2 * np.log(60))
    assert np.mean(line.bic < cubic.bic) > 0.9


@pytest.mark.parametrize("shape", [(3,), (3, 1), (3, 60)])
def test_sigma_may_differ_by_curve(shape):
    sigma = np.broadcast_to(np.array([1, 2, 4]).reshape(3, *[1] * (len(shape) - 1)), shape)
    errors = qsteer.fit("a + 0*x", X, np.ones((3, 60)), sigma=sigma).stderr["a"]
    np.testing.assert_allclose(errors, np.array([1, 2, 4]) / 60**0.5)


@pytest.mark.parametrize("count", [3, 200])
@pytest.mark.parametrize("method", ["lsq", "posterior"])
def test_a_missing_sigma_touches_only_its_own_curve(count, method):
    y, sigma = magnitudes(count, 0.1), np.linspace(0.1, 0.2, count)
    options = {"bounds": {"S0": (1, 20), "T2": (1, 5)}, "method": method}
    whole = qsteer.fit("t2", X, y, sigma=sigma, **options)
    sigma[0] = np.nan
    result = qsteer.fit("t2", X, y, sigma=sigma, **options)
    assert result.status[0] == qsteer.Status.NO_DATA
    assert (table(result.stderr)[1:] == table(whole.stderr)[1:]).all()


@pytest.mark.parametrize("point", [0, 1, -1])
@pytest.mark.parametrize("sigma", [0.05, None])
@pytest.mark.parametrize("start", [None, {"a": 2, "b": 2, "c": 4}])
def test_an_outlier_at_an_end_does_not_capture_a_decay(point, sigma, start):
    y = 1 + 3 * np.exp(-X / 2.5) + np.random.default_rng(0).normal(0, 0.05, (50, len(X)))
    y[:, point] = 50
    result = qsteer.fit("a + b*exp(-x/c)", X, y, loss="cauchy", sigma=sigma, start=start)
    assert np.abs(table(result.params) - [1, 3, 2.5]).max() < 0.25


@pytest.mark.parametrize("sigma", [0.1, None])
@pytest.mark.parametrize("method", ["lsq", "posterior"])
def test_rician_noise_is_on_the_magnitude_of_a_signed_model(sigma, method):
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 30, len(X)))
    y, bounds = np.hypot(5 - 10 * np.exp(-X / 3) + noise[0], noise[1]), {"a": (1, 9), "T": (1, 9)}
    options = {"sigma": sigma, "method": method, "bounds": bounds, "noise": "rician"}
    result = qsteer.fit("a*(1 - 2*exp(-x/T))", X, y, **options)
    assert np.abs(table(result.params) - [5, 3]).max() < 0.15
    assert (result.status == qsteer.Status.OK).all()
    assert result.r2.min() > 0.98
