import pickle

import numpy as np
import pytest
from scipy import stats

import brute_force
import qsteer
from brute_force import CASES
from plain_numpy import table
from qsteer import InputError, Status

IVIM = CASES["ivim"]
X = np.linspace(-1, 1, 12)


def posterior(case, y, **options):
    return qsteer.fit(case.model, case.x, y, bounds=case.bounds, method="posterior", **options)


def coverage(result, truth, level=0.95):
    low, high = table(result.interval(level))
    return np.mean((low < truth) & (truth < high), axis=0)


def rmse(result, truth):
    return np.sqrt(np.mean((result.theta - truth) ** 2, axis=0))


@pytest.mark.parametrize("name", CASES)
def test_means_and_deviations_match_brute_force(name):
    _, y = brute_force.simulate(CASES[name], 24, seed=0)
    grid = 2**15 if "kvfd" in name else 2**12
    mean, deviation = brute_force.posterior_moments(CASES[name], y, 0, grid=grid, count=8000)
    result = posterior(CASES[name], y, sigma=CASES[name].sigma)
    # An error of 0.15 deviations would raise the RMSE by 1%.
    assert np.sqrt(np.mean(((result.theta - mean) / deviation) ** 2)) < 0.15
    assert np.median(table(result.stderr) / deviation) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("sigma", [IVIM.sigma, None])
@pytest.mark.parametrize("noise", ["gaussian", "rician"])
def test_intervals_cover_the_truth(sigma, noise):
    truth, y = brute_force.simulate(IVIM, 4000, seed=0)
    if noise == "rician":
        y = np.hypot(y, np.random.default_rng(1).normal(0, IVIM.sigma, y.shape))
    result = posterior(IVIM, y, sigma=sigma, noise=noise)
    assert (np.abs(coverage(result, truth) - 0.95) < 0.02).all()
    assert (np.abs(coverage(result, truth, 0.5) - 0.5) < 0.04).all()
    assert np.mean(result.status == Status.OK) > 0.99


def test_a_mean_of_unknown_noise_has_students_interval():
    y = np.random.default_rng(0).normal(3, 1, (200, 6))
    result = qsteer.fit("a + 0*x", X[:6], y, bounds={"a": (-50, 50)}, method="posterior")
    expected = stats.t.interval(0.9, 5, y.mean(axis=1), stats.sem(y, axis=1))
    misses = (np.array(result.interval(0.9)["a"]) - expected) / stats.sem(y, axis=1)
    assert np.abs(misses.mean(axis=1)).max() < 0.1


@pytest.mark.parametrize(("prior", "mean"), [("uniform", 50.5), ("log-uniform", 99 / np.log(100))])
def test_data_that_say_nothing_leave_the_prior(prior, mean):
    options = {"bounds": {"a": (1, 100)}, "sigma": 1e9, "prior": {"a": prior}}
    result = qsteer.fit("a*x", X, X, method="posterior", **options)
    assert result.params["a"] == pytest.approx(mean, rel=0.06)


@pytest.mark.parametrize(
    ("formula", "bounds", "y", "symmetric"),
    [
        ("(a**3 - 3*a)*x", {"a": (-2, 2)}, 0 * X, "a"),
        ("a**2*x", {"a": (-3, 3)}, 4 * X, "a"),
        ("sin(3*x + p)", {"p": (-np.pi, np.pi)}, np.sin(3 * X + np.pi), "p"),
        (
            "a*exp(-9*(x - m)**2) + b*exp(-9*(x - n)**2)",
            {"a": (0, 3), "b": (0, 3), "m": (-1, 1), "n": (-1, 1)},
            np.exp(-9 * (X - 0.6) ** 2) + 2 * np.exp(-9 * (X + 0.6) ** 2),
            "m",
        ),
    ],
)
def test_both_of_two_equal_peaks_count(formula, bounds, y, symmetric):
    result = qsteer.fit(formula, X, y, bounds=bounds, sigma=0.01, method="posterior")
    assert abs(result.params[symmetric]) < 0.2 * result.stderr[symmetric]


def test_a_learned_prior_beats_the_uniform_one_and_still_believes_a_rare_curve():
    rng, model = np.random.default_rng(0), qsteer.fit("ivim", IVIM.x, IVIM.x).model
    kinds = np.array([[1, 0.1, 0.02, 8e-4], [1, 0.3, 0.06, 1.5e-3]])
    truth = kinds[rng.integers(2, size=1000)] * rng.normal(1, [0.03, 0.15, 0.2, 0.1], (1000, 4))
    truth[0] = 0.8, 0.8, 0.15, 3e-3
    y = model.values(IVIM.x, truth) + rng.normal(0, IVIM.sigma, (1000, 16))
    uniform, learned = (posterior(IVIM, y, prior=prior) for prior in ("uniform", "learned"))
    assert (rmse(learned, truth) < [1, 0.9, 0.4, 0.9] * rmse(uniform, truth)).all()
    assert (coverage(learned, truth) > 0.92).all()
    assert learned.params["f"][0] == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("sigma", [IVIM.sigma, None])
@pytest.mark.parametrize(
    "y",
    [0.8 + IVIM.x / 1000, 5 * np.exp(-IVIM.x / 500), np.cos(np.arange(16) / 2), -np.ones(16)],
    ids=["rising", "too high", "waving", "negative"],
)
def test_a_curve_that_nothing_in_the_prior_explains_gets_no_confident_answer(y, sigma):
    result = posterior(IVIM, y + np.random.default_rng(0).normal(0, IVIM.sigma, 16), sigma=sigma)
    assert result.status == Status.UNEXPLAINED
    assert (table(result.stderr) == np.inf).all()
    assert result.interval() == IVIM.bounds


@pytest.mark.parametrize("name", ["ivim", "stretched"])
def test_garbage_is_not_taken_for_a_noisy_curve_when_sigma_is_unknown(name):
    y = np.random.default_rng(0).uniform(0, 1, (300, len(CASES[name].x)))
    assert np.mean(posterior(CASES[name], y).status == Status.OK) < 0.03


def test_no_curve_affects_another_and_units_do_not_matter():
    _, y = brute_force.simulate(IVIM, 3000, seed=0)
    y[0], y[1, 3:], y[2, 5] = np.nan, np.nan, np.nan
    together = posterior(IVIM, y, workers=2)
    assert together.status[:3].tolist() == [Status.NO_DATA, Status.NO_DATA, Status.OK]
    assert (posterior(IVIM, y[-1]).theta[0] == together.theta[-1]).all()
    assert (posterior(IVIM, y[-1], seed=1).theta[0] != together.theta[-1]).all()
    units = dict(zip(IVIM.bounds, (1e-12, 1, 1e-6, 1e-6), strict=True))
    bounds = {name: np.multiply(ends, units[name]) for name, ends in IVIM.bounds.items()}
    scaled = posterior(IVIM._replace(x=IVIM.x * 1e6, bounds=bounds), y[-5:] * 1e-12)
    np.testing.assert_allclose(scaled.theta, together.theta[-5:] * table(units), rtol=1e-4)


def test_curves_with_one_point_to_spare_are_seldom_called_unexplained():
    case = CASES["stretched"]._replace(x=np.linspace(0, 3, 4))
    result = posterior(case, brute_force.simulate(case, 2000, seed=0)[1])
    assert np.mean(result.status == Status.UNEXPLAINED) < 0.005


def test_a_result_can_be_pickled():
    result = posterior(IVIM, brute_force.simulate(IVIM, 1, seed=0)[1][0])
    assert pickle.loads(pickle.dumps(result)).interval(0.8) == result.interval(0.8)


def test_fixed_values_x_and_a_curve_without_noise():
    x = np.stack([X, 2 * X]) + 2
    options = {"bounds": {"T2": (0.1, 9)}, "fixed": {"S0": [2, 3]}, "method": "posterior"}
    result = qsteer.fit("t2", x, [[2], [3]] * np.exp(-x / 1.5), **options)
    np.testing.assert_allclose(result.theta, [[2, 1.5], [3, 1.5]], rtol=1e-6)
    assert result.stderr["S0"].tolist() == [0, 0]
    assert (result.status == Status.OK).all()


def test_the_walk_that_the_posterior_guides_ends_nearer_the_truth_than_least_squares():
    truth, y = brute_force.simulate(case := CASES["exp-decay"], 60, seed=0)
    y[0, ::2], widths = np.nan, np.ptp(list(case.bounds.values()), axis=1)
    walked, plain = (
        np.linalg.norm(
            rmse(qsteer.fit(*case[:2], y, bounds=case.bounds, method=method), truth) / widths
        )
        for method in ("dqmp-posterior", "lsq")
    )
    assert walked < 0.9 * plain


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"a": (0, 1)}}, "posterior .* needs finite bounds for b"),
        ({"prior": "log-uniform"}, "low bound above 0 for a"),
        ({"prior": "unifrom"}, "Did you mean 'uniform'"),
        ({"prior": {"c": "uniform"}}, "Unknown parameter 'c'"),
        ({"prior": {"a": "learned"}}, "for all parameters together"),
        ({"prior": "learned"}, "at least 20 curves"),
        ({"prior": "learned", "y": np.zeros((30, 12))}, "there are 0"),
        ({"x": X[:2], "y": X[:2]}, "give sigma"),
        ({"loss": "huber"}, "only with Gaussian noise and the method lsq"),
        ({"method": "lsq", "prior": "learned"}, "only to the methods posterior"),
    ],
)
def test_wrong_input_is_refused_with_its_cause(options, message):
    usual = {"x": X, "y": X, "bounds": {"a": (0, 1), "b": (1, 2)}, "method": "posterior"}
    with pytest.raises(InputError, match=message):
        qsteer.fit("a + b*x", **usual | options)
