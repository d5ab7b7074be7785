import mpmath
import numpy as np
import pytest
from scipy import special

from qsteer.models.model import Model

RNG = np.random.default_rng(0)
ODD = [0.0, -0.0, np.nan, np.inf, -np.inf]


def compiled(function, u):
    return Model.of(f"{function}(a*x)").values(u, [1.0])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("function", "u", "absolute"),
    [
        ("exp", [*RNG.uniform(-700, 700, 5000), *RNG.normal(size=5000), -800, 800, *ODD], 0),
        ("log", [*10 ** RNG.uniform(-320, 308, 5000), *RNG.uniform(0.5, 2, 5000), -1, 1, *ODD], 0),
        ("sin", [*RNG.uniform(-1e6, 1e6, 5000), *RNG.normal(size=5000), *ODD], 3e-16),
        ("cos", [*RNG.uniform(-1e6, 1e6, 5000), *RNG.normal(size=5000), *ODD], 3e-16),
    ],
    ids=["exp", "log", "sin", "cos"],
)
def test_vectorised_functions_match_the_c_library(function, u, absolute):
    np.testing.assert_allclose(
        compiled(function, u), getattr(np, function)(u), rtol=1e-15, atol=absolute
    )


def test_the_gamma_functions_slope_matches_scipy():
    u = np.array([-2.5, -0.3, 0.01, 0.9, 3, 40])
    slope = Model.of("gamma(x + a)").jacobian(u, [0.0])[0]
    np.testing.assert_allclose(slope, special.gamma(u) * special.digamma(u), rtol=1e-12)


def by_mpmath(alpha, beta, z):
    """The power series at high precision, or the asymptotic series where it has long converged."""
    alpha, beta, z = map(mpmath.mpf, (alpha, beta, z))
    growth = abs(z) ** (1 / alpha)
    if growth > 150:
        return -sum(z**-n * mpmath.rgamma(beta - alpha * n) for n in range(1, 60))
    with mpmath.workdps(100):
        terms = range(int((4 * growth + 40) / alpha))
        return sum(z**n * mpmath.rgamma(beta + alpha * n) for n in terms)


@pytest.mark.parametrize("alpha", [0.05, 0.2, 0.5, 0.8, 0.99])
@pytest.mark.parametrize("beta", [1, 2, 2.8])
def test_mittag_leffler_matches_mpmath_for_small_and_large_arguments(alpha, beta):
    z = -np.array([0, 1e-6, 0.3, 1, 2, 8, 50, 1e3, 1e8, 1e40, 1e200])
    expected = [float(by_mpmath(alpha, beta, each)) for each in z]
    found = Model.of("mittag_leffler(a, b, x)").values(z, [alpha, beta])
    np.testing.assert_allclose(found, expected, rtol=1e-10)


def test_mittag_leffler_is_nan_outside_its_domain():
    found = Model.of("mittag_leffler(a, b, x)").values([-1, 1], [[0.5, 1], [1.5, 1], [0.5, 4]])
    assert np.isnan(found).tolist() == [[False, True], [True, True], [True, True]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "function", ["tan", "atan", "asin", "acos", "sinh", "cosh", "tanh", "erf", "erfc"]
)
def test_the_other_functions_match_numpy_and_scipy(function):
    u = np.r_[RNG.normal(size=3000) * np.geomspace(1e-9, 8, 3000), 1, -1, ODD]
    expected = getattr(np, function, None) or getattr(special, function)
    np.testing.assert_allclose(compiled(function, u), expected(u), rtol=3e-14)
