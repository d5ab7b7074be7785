"""A model: one formula, from which come its values, its Jacobian and the scores of its moves."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from qsteer.arrays import FloatArray, IntArray
from qsteer.errors import InputError, unknown
from qsteer.models.builtin import BUILTINS, DESCRIPTIONS, Builtin
from qsteer.models.compiling import outer
from qsteer.models.formula import CONVOLUTIONS, functions, names, parse
from qsteer.models.kernel_cache import kernel_module, working_memory
from qsteer.models.kernel_call import Kernel, call, set_x
from qsteer.models.lanes import WIDTH, by_lane, lane_array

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

    # Derivatives that differ by less than this share cannot be told apart.
    resolution = 1e-9
    # The only number of points that the model can take, if there is one.
    points = 0
    is_compiled = True

    def __post_init__(self) -> None:
        if not 0 < len(self.parameters) <= MAX_PARAMETERS:
            raise InputError(
                f"The model {self.name!r} has {len(self.parameters)} parameters to fit; "
                f"it needs from 1 to {MAX_PARAMETERS}."
            )

    @staticmethod
    def of(text: str, predictors: Sequence[str] = ()) -> "Model":
        """A built-in model by name, or a formula in `predictors`: by default x, or else t."""
        return _model_of(text, tuple(predictors))

    @property
    def builtin(self) -> Builtin | None:
        return BUILTINS.get(self.name)

    @property
    def units(self) -> dict[str, str]:
        """Of a built-in model's parameters, in terms of the units of x and y."""
        return dict(zip(self.parameters, self.builtin.units, strict=True)) if self.builtin else {}

    @cached_property
    def has_memory(self) -> bool:
        """Whether its value at one point depends on the points before it."""
        return not CONVOLUTIONS.isdisjoint(functions(parse(self.formula)))

    def index(self, parameter: str) -> int:
        if parameter not in self.parameters:
            raise unknown("parameter", str(parameter), self.parameters)
        return self.parameters.index(parameter)

    def order(self, x: FloatArray) -> IntArray:
        """The order (n, m) in which to take the points of the predictors (n, p, m)."""
        return np.argsort(x[:, 0], axis=1, kind="stable")

    def bounds(self, given: Mapping[str, tuple[float, float]]) -> tuple[FloatArray, FloatArray]:
        """The low and high bounds (k,): those given, else the model's physical limits."""
        table = [(-math.inf, math.inf)] * len(self.parameters)
        for name, (low, high) in {**(self.builtin.limits if self.builtin else {}), **given}.items():
            if not low <= high:
                raise InputError(
                    f"The bounds of {name} are reversed: {low:g} is not below {high:g}. "
                    "Give the low bound first."
                )
            table[self.index(name)] = low, high
        lows, highs = zip(*table, strict=True)
        return np.array(lows, float), np.array(highs, float)

    def kernel(self, kind: str, points: int) -> Kernel:
        """The "values" or "jacobian" kernel for compiled code, whose lanes still need their x."""
        module = kernel_module(self.formula, self.parameters, self.predictors, kind)
        work = working_memory((module.TABLES + module.ROWS * points) * WIDTH)
        return Kernel(module.kernel.address, work, points, module.TABLES)

    def check_calls(self) -> None:
        """Raises what went wrong inside a kernel. Nothing can, in a compiled formula."""

    def lattice_kernel(self, x: ArrayLike, width: int) -> Kernel:
        """The kernel of `lattice_errors` at `x`, for compiled code."""
        module = kernel_module(self.formula, self.parameters, self.predictors, width)
        x = np.asarray(x, float).ravel()
        points = len(x) // len(self.predictors)
        work = working_memory(module.TABLES + module.ROWS * points)
        work[module.TABLES :][: len(x)] = x
        return Kernel(module.kernel.address, work, points, module.TABLES)

    def values(self, x: ArrayLike, theta: ArrayLike) -> FloatArray:
        """The curves (..., m) of parameters (..., k)."""
        return self.evaluate("values", _doubles(x).reshape(1, -1), theta)[..., 0, :]

    def jacobian(self, x: ArrayLike, theta: ArrayLike) -> FloatArray:
        """The exact derivatives (..., k, m) of the curves by each parameter."""
        return self.evaluate("jacobian", _doubles(x).reshape(1, -1), theta)[..., 1:, :]

    def evaluate(self, kind: str, x: FloatArray, theta: ArrayLike) -> FloatArray:
        """A kernel's rows (..., 1 or 1 + k, m), at predictors (1 or one for each θ, p·m)."""
        theta, k = _doubles(theta), len(self.parameters)
        predictors = x.reshape(len(x), len(self.predictors), -1)
        m, flat = predictors.shape[2], theta.reshape(math.prod(theta.shape[:-1]), k)
        if self.has_memory:
            order = self.order(predictors)[:, None]
            x = np.take_along_axis(predictors, order, 2).reshape(x.shape)
        out = np.empty((len(flat), 1 + k * (kind == "jacobian"), m))
        _evaluate_all(self.kernel(kind, m), _doubles(x), flat, out)
        self.check_calls()
        if self.has_memory:
            out = np.take_along_axis(out, order.argsort(axis=2), 2)
        return out.reshape(*theta.shape[:-1], *out.shape[1:])

    def lattice_errors(self, x: ArrayLike, axes: FloatArray, y: FloatArray) -> FloatArray:
        """Mean absolute errors (n, w**k) against the curves y (n, m), over lattices (n, k, w).

        Each lattice is every combination of its parameters' w values, the last varying fastest.
        """
        count, k, width = axes.shape
        kernel = self.lattice_kernel(x, width)
        if k != len(self.parameters) or y.shape != (count, kernel.points):
            raise ValueError(f"lattices {axes.shape} and curves {y.shape} do not fit {self.name}")
        errors = np.empty((count, width**k))
        _call_each(kernel, _doubles(axes).reshape(count, k * width), _doubles(y), errors)
        return errors


@lru_cache(256)
def _model_of(text: str, predictors: tuple[str, ...]) -> Model:
    if builtin := BUILTINS.get(text):
        if len(builtin.predictors) != max(1, len(predictors)):
            needed = ", ".join(builtin.predictors)
            raise InputError(f"{text} needs the predictors {needed}, and no others, by name.")
        return Model(text, builtin.formula, builtin.parameters, builtin.predictors)
    if re.fullmatch(r"[\w -]*", text) and not {"x", "t", *predictors} & set(re.split(r"\W", text)):
        raise unknown("model", text, DESCRIPTIONS)
    tree = parse(text)
    variables = names(tree)
    main = "t" if "t" in variables and "x" not in variables else "x"
    if main not in predictors:
        predictors = tuple(main if name == "x" else name for name in predictors or ["x"])
    predictors = tuple(sorted(predictors, key=lambda name: name != main))
    # A convolution runs along the first predictor, whether or not the formula names it.
    for predictor in predictors[not CONVOLUTIONS.isdisjoint(functions(tree)) :]:
        if predictor not in variables:
            raise InputError(f"The formula {text!r} does not use the predictor {predictor}.")
    return Model(
        text, text, tuple(name for name in variables if name not in predictors), predictors
    )


def _doubles(array: ArrayLike) -> FloatArray:
    return np.require(array, float, ["C", "W"])


@outer
def _evaluate_all(kernel: Kernel, x: FloatArray, theta: FloatArray, out: FloatArray) -> None:
    guesses, rows = lane_array((theta.shape[1],)), lane_array(out.shape[1:])
    guess, row = by_lane(guesses), by_lane(rows)
    for first in range(0, len(theta), WIDTH):
        count = min(WIDTH, len(theta) - first)
        for lane in range(WIDTH):
            if lane < count and (first == 0 or len(x) > 1):
                set_x(kernel, lane, x[min(first + lane, len(x) - 1)])
            for j in range(len(guess)):
                guess[j, lane] = theta[first + lane, j] if lane < count else np.nan
        call(kernel, guesses, guesses, rows)
        for lane in range(count):
            for j in range(out.shape[1]):
                for i in range(out.shape[2]):
                    out[first + lane, j, i] = row[j, i, lane]


@outer
def _call_each(kernel: Kernel, theta: FloatArray, y: FloatArray, out: FloatArray) -> None:
    for row in range(len(theta)):
        call(kernel, theta[row], y[row], out[row])
