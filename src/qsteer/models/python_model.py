"""A model that a user wrote as a Python function, f(x, a, b, ...).

Where the function can be traced to a formula it is compiled like one. Otherwise the solver calls
it back for every guess, and takes its derivatives from differences.
"""

import ctypes
import inspect
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.errors import InputError
from qsteer.models.formula import parse
from qsteer.models.kernel_cache import working_memory
from qsteer.models.kernel_call import Kernel
from qsteer.models.lanes import WIDTH
from qsteer.models.model import Model
from qsteer.models.tracing import Symbol

_CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_double)] * 4, ctypes.c_ssize_t)
_NUDGE = 6e-6  # balances a central difference's truncation against its rounding


def model_of_function(
    function: Callable[..., Any], predictors: Sequence[str], points: int
) -> Model:
    """Named predictors go to the arguments of their names, or else as a dict to the first."""
    name = getattr(function, "__name__", "the function")
    arguments = inspect.signature(function).parameters.values()
    if any(argument.kind == argument.VAR_POSITIONAL for argument in arguments):
        raise InputError(f"{name} must name its parameters, as in f(x, a, b), and not use *args.")
    names = [each.name for each in arguments if each.kind <= each.POSITIONAL_OR_KEYWORD]
    if not predictors:
        predictors = names[:1]
    packed = not set(predictors) <= set(names)
    parameters = tuple(each for each in names[packed:] if packed or each not in predictors)
    model = PythonModel(
        f"{name}()",
        name,
        parameters,
        tuple(predictors),
        points,
        id(function),
        function,
        names,
        packed,
    )
    try:
        symbols = [[Symbol(each) for each in group] for group in (predictors, parameters)]
        formula = model.call(*symbols).text
        parse(formula)
    except Exception:  # Its real call raises whatever is truly wrong with it.
        return model
    if "pi" in (*predictors, *parameters) or set(predictors) & set(parameters):
        return model
    return Model(model.name, formula, parameters, model.predictors)


@dataclass(frozen=True)
class PythonModel(Model):
    # The function may hold arrays of its own, so it always gets all the points, in their order.
    points: int = 0
    identity: int = 0
    function: Any = field(default=None, compare=False)
    arguments: Sequence[str] = field(default=(), compare=False)
    packed: bool = False
    failures: list[BaseException] = field(default_factory=list, compare=False)

    resolution = 1e-6
    is_compiled = False

    @property
    def has_memory(self) -> bool:
        return False

    @cached_property
    def _takes_x_first(self) -> bool:
        return not self.packed and tuple(self.arguments) == self.predictors + self.parameters

    def order(self, x: FloatArray) -> IntArray:
        return np.broadcast_to(np.arange(x.shape[2]), x[:, 0].shape)

    def call(self, x: Iterable[Any], theta: Iterable[Any]) -> Any:
        if self._takes_x_first:
            return self.function(*x, *theta)
        predictors = dict(zip(self.predictors, x, strict=True))
        given = {self.arguments[0]: predictors} if self.packed else predictors
        given |= dict(zip(self.parameters, theta, strict=True))
        return self.function(*[given[name] for name in self.arguments])

    def check_calls(self) -> None:
        if self.failures:
            failure = self.failures[0]
            self.failures.clear()
            raise failure

    def kernel(self, kind: str, points: int) -> Kernel:
        k, p = len(self.parameters), len(self.predictors)
        rows = 1 + k * (kind == "jacobian")

        def fill(theta: Any, _: Any, out: Any, memory: Any, m: int) -> None:
            guesses = np.ctypeslib.as_array(theta, (k, WIDTH))
            x = np.ctypeslib.as_array(memory, (1 + p * m, WIDTH))[1:].reshape(p, m, WIDTH)
            results = np.ctypeslib.as_array(out, (rows, m, WIDTH))
            results[:] = np.nan
            try:
                lanes = np.flatnonzero(np.isfinite(guesses).all(axis=0) & (not self.failures))
                with np.errstate(all="ignore"):
                    found = self._rows(x.transpose(2, 0, 1)[lanes], guesses.T[lanes], rows > 1)
                results[..., lanes] = found.transpose(1, 2, 0)
            except BaseException as failure:  # It cannot cross compiled code; see check_calls.
                self.failures.append(failure)

        callback, work = _CALLBACK(fill), working_memory((1 + p * points) * WIDTH)
        weakref.finalize(work, lambda _: None, callback)  # keeps it alive as long as the kernel
        return Kernel(ctypes.cast(callback, ctypes.c_void_p).value or 0, work, points, 1)

    def _curves(self, x: FloatArray, theta: FloatArray) -> FloatArray:
        """(n, m), of parameters (n, k) and predictors (n, p, m), which may be overwritten."""
        curves = np.full((len(x), x.shape[2]), np.nan)
        for row, (predictors, guess) in enumerate(zip(x, theta, strict=True)):
            try:
                curve = np.asarray(self.call(predictors, guess))
            except (ArithmeticError, ValueError) as error:
                if isinstance(error, ValueError) and "domain" not in str(error):
                    raise
                continue
            if curve.shape not in ((), x.shape[2:]) or curve.dtype.kind not in "fiub":
                raise InputError(
                    f"{self.name} must return one real number for each of the {x.shape[2]} points, "
                    f"but returned {curve.dtype} of shape {curve.shape}."
                )
            curves[row] = curve
        return curves

    def _rows(self, x: FloatArray, theta: FloatArray, derivatives: bool) -> FloatArray:
        """The curves of n guesses, and then their derivatives: (n, 1 or 1 + k, m)."""
        middles, (n, k) = self._curves(x.copy(), theta), theta.shape
        if not derivatives:
            return middles[:, None]
        rows = np.repeat(middles[:, None], 1 + k, axis=1)
        sizes = np.abs(middles).max(axis=1, where=np.isfinite(middles), initial=0)
        guess, j = np.divmod(np.arange(n * k), k)
        nudge = np.where(theta == 0, 1e-20, _NUDGE * np.abs(theta)).ravel()
        while len(guess):
            moves, middle, size = nudge[:, None] * np.eye(k)[j], middles[guess], sizes[guess]
            ahead, behind = (
                self._curves(x[guess], theta[guess] + move) for move in (moves, -moves)
            )
            if not np.isfinite(change := ahead - behind).all():
                one_sided = 2 * np.where(np.isfinite(ahead), ahead - middle, middle - behind)
                change = np.where(np.isfinite(change), change, one_sided)
            bend = np.fmax.reduce(np.abs(ahead + behind - 2 * middle), axis=1)
            largest = np.fmax.reduce(np.abs(change), axis=1)
            kinked = (bend > 0.1 * largest)[:, None]
            rows[guess, 1 + j] = np.where(kinked, 0.0, change / (2 * nudge[:, None]))
            # A parameter near zero needs a longer nudge than its own size suggests.
            faint = (largest < 1e-7 * size) & ~(bend > 1e-13 * size) & (nudge <= 1e30)
            guess, j, nudge = (
                guess[faint],
                j[faint],
                (nudge * np.fmin(1e3, 1e-6 * size / largest))[faint],
            )
        return rows
