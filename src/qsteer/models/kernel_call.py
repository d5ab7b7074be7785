"""Lets compiled code call any model's kernel by its address.

The solver and the walk are therefore compiled once, and not again for each formula.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner
from qsteer.models.lanes import DOUBLES, WIDTH

_DOUBLES = types.CPointer(types.float64)
SIGNATURE = types.void(_DOUBLES, _DOUBLES, _DOUBLES, _DOUBLES, types.intp)


class Kernel(NamedTuple):
    """A compiled kernel, with its working memory. It serves one thread at a time."""

    address: int
    work: FloatArray
    points: int
    x_start: int


@inner
def set_x(kernel: Kernel, lane: int, x: FloatArray) -> None:
    """Gives one lane of a values or Jacobian kernel its predictors (p·m,)."""
    kernel.work[0] = 0.0
    for i in range(len(x)):
        kernel.work[(kernel.x_start + i) * WIDTH + lane] = x[i]


@intrinsic
def call(typing_context: Any, kernel: Any, theta: Any, y: Any, out: Any) -> Any:
    """call(kernel, theta, y, out), in compiled code only, on contiguous doubles or lanes."""
    if any(
        array.layout != "C" or array.dtype not in (types.float64, DOUBLES)
        for array in (theta, y, out)
    ):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, work, points = (builder.extract_value(arguments[0], i) for i in range(3))
        arrays = zip((theta, y, out, kernel[1]), (*arguments[1:], work), strict=True)
        values = [context.make_array(kind)(context, builder, array).data for kind, array in arrays]
        values = [builder.bitcast(value, values[-1].type) for value in values] + [points]
        function = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(address, function.as_pointer()), values)

    return types.void(kernel, theta, y, out), generate
