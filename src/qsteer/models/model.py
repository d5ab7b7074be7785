"""A model: one formula, from which come its values, its Jacobian and the scores of its moves."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qsteer.arrays import FloatArray
from qsteer.errors import InputError, unknown
from qsteer.models.builtin import BUILTINS, Builtin
from qsteer.models.compiling import outer
from qsteer.models.formula import names, parse
from qsteer.models.kernel_cache import bind, kernel_module
from qsteer.models.kernel_call import Kernel, call

MAX_PARAMETERS = 64


@dataclass(frozen=True)
class Model:
    """y = f(x; θ). Arrays of parameters have θ on their last axis, in the order of `parameters`.

    `x` has shape (m,), or (p, m) for p predictors.
    """

    name: str
    formula: str
    parameters: tuple[str, ...]
    predictors: tuple[str, ...] = ("x",)

    @staticmethod
    def of(text: str, predictors: Sequence[str] = ()) -> "Model":
        """A built-in model by name, or a formula in `predictors`: by default x, or else t."""
        if text in BUILTINS:
            if len(predictors) > 1:
                raise InputError(f"{text} has one predictor, but x has {len(predictors)}.")
            return Model(text, BUILTINS[text].formula, BUILTINS[text].parameters)
        if re.fullmatch(r"[\w -]*", text) and not {"x", "t", *predictors} & set(
            re.split(r"\W", text)
        ):
            raise unknown("model", text, BUILTINS)
        variables = names(parse(text))
        predictors = predictors or ["t" if "t" in variables and "x" not in variables else "x"]
        for predictor in predictors:
            if predictor not in variables:
                raise InputError(f"The formula {text!r} does not use the predictor {predictor}.")
        parameters = tuple(name for name in variables if name not in predictors)
        if not 0 < len(parameters) <= MAX_PARAMETERS:
            raise InputError(
                f"The formula {text!r} has {len(parameters)} parameters to fit; "
                f"it needs from 1 to {MAX_PARAMETERS}."
            )
        return Model(text, text, parameters, tuple(predictors))

    @property
    def builtin(self) -> Builtin | None:
        return BUILTINS.get(self.name)

    def index(self, parameter: str) -> int:
        if parameter not in self.parameters:
            raise unknown("parameter", parameter, self.parameters)
        return self.parameters.index(parameter)

    def bounds(self, given: Mapping[str, tuple[float, float]]) -> tuple[FloatArray, FloatArray]:
        """The low and high bounds (k,): those given, else the model's physical limits."""
        table = np.tile([-np.inf, np.inf], (len(self.parameters), 1))
        for name, (low, high) in {**(self.builtin.limits if self.builtin else {}), **given}.items():
            if not low <= high:
                raise InputError(
                    f"The bounds of {name} are reversed: {low:g} is not below {high:g}. "
                    "Give the low bound first."
                )
            table[self.index(name)] = low, high
        return table[:, 0].copy(), table[:, 1].copy()

    def kernel(self, kind: str, x: ArrayLike, width: int = 1) -> Kernel:
        """The "values", "jacobian" or "errors" kernel at `x`, for use in compiled code."""
        module = kernel_module(self.formula, self.parameters, self.predictors, kind, width)
        return bind(module, np.asarray(x, dtype=float).reshape(len(self.predictors), -1))

    def values(self, x: ArrayLike, theta: ArrayLike) -> FloatArray:
        """The curves (..., m) of parameters (..., k)."""
        return self._rows("values", x, theta, 1)[..., 0, :]

    def jacobian(self, x: ArrayLike, theta: ArrayLike) -> FloatArray:
        """The exact derivatives (..., k, m) of the curves by each parameter."""
        return self._rows("jacobian", x, theta, 1 + len(self.parameters))[..., 1:, :]

    def lattice_errors(self, x: ArrayLike, axes: FloatArray, y: FloatArray) -> FloatArray:
        """Mean absolute errors (n, w**k) against the curves y (n, m), over lattices (n, k, w).

        Each lattice is every combination of its parameters' w values, the last varying fastest.
        """
        count, k, width = axes.shape
        kernel = self.kernel("errors", x, width)
        if k != len(self.parameters) or y.shape != (count, kernel.points):
            raise ValueError(f"lattices {axes.shape} and curves {y.shape} do not fit {self.name}")
        errors = np.empty((count, width**k))
        _call_each(kernel, _doubles(axes).reshape(count, k * width), _doubles(y), errors)
        return errors

    def _rows(self, kind: str, x: ArrayLike, theta: ArrayLike, rows: int) -> FloatArray:
        kernel, theta = self.kernel(kind, x), _doubles(theta)
        flat = theta.reshape(int(np.prod(theta.shape[:-1])), len(self.parameters))
        out = np.empty((len(flat), rows * kernel.points))
        _call_each(kernel, flat, out, out)
        return out.reshape(*theta.shape[:-1], rows, kernel.points)


def _doubles(array: ArrayLike) -> FloatArray:
    return np.require(array, float, ["C", "W"])


@outer
def _call_each(kernel: Kernel, theta: FloatArray, y: FloatArray, out: FloatArray) -> None:
    for row in range(len(theta)):
        call(kernel, theta[row], y[row], out[row])
