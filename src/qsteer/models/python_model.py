"""A model that a user wrote as a Python function, f(x, a, b, ...).

Where the function can be traced to a formula it is compiled like one. Otherwise the solver calls
it back for every guess, and takes its derivatives from differences.
"""

import ctypes
import inspect
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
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

    def order(self, x: FloatArray) -> IntArray:
        return np.broadcast_to(np.arange(x.shape[2]), x[:, 0].shape)

    def call(self, x: Sequence[Any], theta: Sequence[Any]) -> Any:
        predictors = dict(zip(self.predictors, x, strict=True))
        given = {self.arguments[0]: predictors} if self.packed else predictors
        given |= dict(zip(self.parameters, theta, strict=True))
        return self.function(*(given[name] for name in self.arguments))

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
                for lane in np.flatnonzero(np.isfinite(guesses).all(axis=0) & (not self.failures)):
                    self._fill_lane(x[..., lane], guesses[:, lane], results[..., lane])
            except BaseException as failure:  # It cannot cross compiled code; see check_calls.
                self.failures.append(failure)

        callback, work = _CALLBACK(fill), working_memory((1 + p * points) * WIDTH)
        weakref.finalize(work, lambda _: None, callback)  # keeps it alive as long as the kernel
        return Kernel(ctypes.cast(callback, ctypes.c_void_p).value or 0, work, points, 1)

    def _curve(self, x: FloatArray, theta: FloatArray) -> FloatArray:
        try:
            with np.errstate(all="ignore"):
                curve = np.asarray(self.call(list(x.copy()), list(theta)))
        except (ArithmeticError, ValueError) as error:
            if isinstance(error, ValueError) and "domain" not in str(error):
                raise
            return np.full(x.shape[1], np.nan)
        if curve.shape not in ((), x.shape[1:]) or curve.dtype.kind not in "fiub":
            raise InputError(
                f"{self.name} must return one real number for each of the {x.shape[1]} points, but "
                f"returned {curve.dtype} of shape {curve.shape}."
            )
        return np.broadcast_to(curve, x.shape[1]).astype(float)

    def _fill_lane(self, x: FloatArray, theta: FloatArray, rows: FloatArray) -> None:
        rows[0] = middle = self._curve(x, theta)
        size = np.abs(middle[np.isfinite(middle)]).max(initial=0)
        for j, direction in enumerate(np.eye(len(theta))[: len(rows) - 1]):
            # A parameter near zero needs a longer nudge than its own size suggests.
            nudge = _NUDGE * abs(theta[j]) or 1e-20
            while True:
                ahead, behind = (self._curve(x, theta + s * nudge * direction) for s in (1, -1))
                with np.errstate(all="ignore"):
                    one_sided = 2 * np.where(np.isfinite(ahead), ahead - middle, middle - behind)
                    change = np.where(np.isfinite(ahead - behind), ahead - behind, one_sided)
                    bend = np.fmax.reduce(np.abs(ahead + behind - 2 * middle))
                largest = np.fmax.reduce(np.abs(change))
                if not largest < 1e-7 * size or bend > 1e-13 * size or nudge > 1e30:
                    break
                nudge *= min(1e3, 1e-6 * size / (largest or 1e-300))
            rows[1 + j] = change / (2 * nudge) if not bend > 0.1 * largest else 0.0
