import numpy as np
import pytest
from scipy import special

import plain_numpy
from qsteer.envs.board_settings import BoardSettings
from qsteer.models.builtin import BUILTINS
from qsteer.models.model import Model
from running import run_python

FORMULAS = {
    "a*sqrt(x + b) + log(c*x) - x**-2 + x**0.3": lambda x, a, b, c: (
        a * np.sqrt(x + b) + np.log(c * x) - x**-2 + x**0.3
    ),
    "a/(1 + (x/b)**c)**1.5": lambda x, a, b, c: a / (1 + (x / b) ** c) ** 1.5,
    "tanh(a*x) + atan(b*x)*erf(c - x) + tan(a*x/3)": lambda x, a, b, c: (
        np.tanh(a * x) + np.arctan(b * x) * special.erf(c - x) + np.tan(a * x / 3)
    ),
    "max(a*x, b) + min(c, x)*abs(log(x*a))": lambda x, a, b, c: (
        np.maximum(a * x, b) + np.minimum(c, x) * np.abs(np.log(x * a))
    ),
    "gamma(a*x) + sin(b)*sinh(c*x) + log10(b + x)": lambda x, a, b, c: (
        special.gamma(a * x) + np.sin(b) * np.sinh(c * x) + np.log10(b + x)
    ),
    "a*exp(-(x - b)**2/(2*c**2))": lambda x, a, b, c: a * np.exp(-((x - b) ** 2) / (2 * c**2)),
    "a*mittag_leffler(0.5, -b*x) + c*mittag_leffler(1, -x)": lambda x, a, b, c: (
        a * special.erfcx(b * x) + c * np.exp(-x)
    ),
}


@pytest.fixture(params=[*plain_numpy.MODELS, *FORMULAS])
def case(request):
    """A model, its NumPy version, x and three sets of parameters."""
    rng, name = np.random.default_rng(0), request.param
    if name in FORMULAS:
        x = np.linspace(0.1, 3, 601)  # more than one block
        return Model.of(name), FORMULAS[name], x, rng.uniform(0.5, 1.2, (3, 3))
    board = BoardSettings(model=name).board()
    return board.model, plain_numpy.MODELS[name], board.x, board.draw(rng, 3)


def test_values_match_numpy(case):
    model, function, x, theta = case
    expected = function(x, *theta.T[..., None])
    np.testing.assert_allclose(
        model.values(x, theta), expected, atol=1e-10 * np.abs(expected).max()
    )


def test_the_jacobian_matches_central_differences(case):
    model, function, x, (theta, *_) = case
    for row, nudge in zip(model.jacobian(x, theta), np.diag(1e-5 * theta), strict=True):
        expected = (function(x, *theta + nudge) - function(x, *theta - nudge)) / (2 * nudge.sum())
        np.testing.assert_allclose(row, expected, atol=1e-5 * np.abs(expected).max())


def test_move_scores_match_numpy(case):
    model, function, x, theta = case
    axes, y = theta[..., None] * [0.99, 1, 1.01], model.values(x, theta[::-1] * 1.003)
    expected = plain_numpy.move_errors(function, x, axes, y)
    np.testing.assert_allclose(model.lattice_errors(x, axes, y), expected, rtol=1e-7)


def test_one_parameter_makes_three_moves():
    errors = Model.of("a*x").lattice_errors([1, 3], np.array([[[1.0, 2, 3]]]), np.array([[2.0, 6]]))
    assert errors.tolist() == [[2, 0, 2]]


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("fourier", [0.1, 0.3, 0.5], [-23.53027295, 6.806037553, -8.748371967]),
        ("exp-decay", [1, 3, 5], [9.246518921, 8.117036556, 7.329921317]),
        ("kvfd-relaxation", [1, 3, 5], [2.216015615, 3.564479379, 3.282196529]),
        ("kvfd-creep", [1, 3, 5], [2.787015948e-8, 6.845121883e-8, 7.446927558e-8]),
        ("harmonic", [0.1, 0.3, 0.5], [609913.6263, 54675.45988, -576122.3337]),
    ],
)
def test_the_papers_models_give_their_reference_values(name, x, expected):
    np.testing.assert_allclose(
        Model.of(name).values(x, plain_numpy.TRUTHS[name]), expected, rtol=1e-9
    )


def test_every_builtin_lists_the_parameters_of_its_formula():
    for builtin in BUILTINS.values():
        assert sorted(Model.of(builtin.formula, builtin.predictors).parameters) == sorted(
            builtin.parameters
        )


def test_a_power_of_zero_has_its_limit_and_a_finite_slope():
    model = Model.of("(x/a)**b")
    assert model.values([0.0], [[2, 0.5], [2, 0]]).tolist() == [[0], [1]]
    assert model.jacobian([0.0], [2, 0.5]).tolist() == [[0], [0]]


def test_several_predictors():
    model = Model.of("a*u + b*exp(v)", ["u", "v"])
    np.testing.assert_allclose(model.values([[1, 2], [0, 1]], [3, 1]), [4, 6 + np.e])


def test_a_kernel_is_cached_on_disk_and_rebuilt_when_damaged(tmp_path):
    def evaluate():
        return run_python(
            "import sys; from qsteer.models.model import Model;"
            "print(Model.of('a*x').values([2], [3]), 'sympy' in sys.modules)",
            QSTEER_CACHE_DIR=tmp_path,
        ).strip()

    assert (evaluate(), evaluate()) == ("[6.] True", "[6.] False")
    (machine_code,) = tmp_path.rglob("*.nbc")
    machine_code.write_bytes(machine_code.read_bytes()[:100])
    assert evaluate() == "[6.] True"


def test_compiled_code_is_cached_under_the_version_of_all_that_it_calls():
    from qsteer.models.compiling import code_version
    from qsteer.models.model import _evaluate_all

    Model.of("a*x").values([1], [1])
    index = _evaluate_all._cache._cache_file._index_path
    with open(index, "rb") as file:  # noqa: PTH123
        assert code_version("models").encode() in file.read()
