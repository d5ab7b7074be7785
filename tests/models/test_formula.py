import numpy as np
import pytest

from qsteer import InputError
from qsteer.models.model import Model

X = np.array([0.5, 1.0, 2.0])


@pytest.mark.parametrize(
    "name", ["S", "E", "I", "N", "e", "gamma", "lambda", "if", "τ", "w0", "x0"]
)
def test_any_word_names_a_parameter(name):
    model = Model.of(f"{name}*x + 1e-1")
    assert model.parameters == (name,)
    np.testing.assert_allclose(model.values(X, [3.0]), 3 * X + 0.1)


@pytest.mark.parametrize(
    "text", ["a*x^2", "a*x**2", "a × x^2", "a*np.exp(2*ln(x))", "a*t**2", " a*x\n*x"]
)
def test_common_spellings_mean_the_same(text):
    np.testing.assert_allclose(Model.of(text).values(X, [2.0]), 2 * X**2)


def test_a_power_binds_tighter_than_a_sign_or_a_product():
    np.testing.assert_allclose(Model.of("-x^2*a + 2^3^2").values(X, [2.0]), 512 - 2 * X**2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a*exp(-x/b", "does not parse"),
        ("2x + a*", "does not parse"),
        ("a*x # b", "does not parse"),
        ("a*x.real", "does not parse"),
        ("a*x if b else c", "does not parse"),
        ("a*x + 'b'", "does not parse"),
        ("a*x + 1j", "does not parse"),
        ("a*expp(x)", "Did you mean 'exp'"),
        ("a*exp(x, 2)", "takes 1 argument"),
        ("exp-decy", "Did you mean 'exp-decay'"),
        ("a*b", "does not use the predictor x"),
        ("2*x", "0 parameters"),
        ("a*x" + "+x" * 3000, "the limit is 4000"),
        ("a*" + "sin(" * 150 + "x" + ")" * 150, "nested more than 100"),
        ("a*x/0", "not a finite real number"),
        ("a*x*log(-1)", "not a finite real number"),
        ("a*x*9**9**9**9", "not a finite real number"),
        ("mittag_leffler(x, -a)", "Only the last argument"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_formula_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Model.of(text).values(X, [1.0])


def test_a_formula_is_never_executed(tmp_path):
    with pytest.raises(InputError):
        Model.of(f"a*x + __import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()")
    assert not (tmp_path / "ran").exists()
