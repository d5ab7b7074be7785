"""Eight numbers as one value in compiled code, with the arithmetic of a single number.

The solver keeps a different curve, or a different guess, in each lane. Every operation is lane by
lane, so no lane affects another, and LLVM maps it to the widest vector instructions of the CPU.
A plain number beside such a value stands for eight copies of itself.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    overload,
    register_model,
)
from numba.np.arrayobj import populate_array

WIDTH = 8

# For annotations. These exist only in compiled code.
Lanes: TypeAlias = Any
Mask: TypeAlias = Any
LaneArray: TypeAlias = Any

_ELEMENTS = {
    types.float64: ir.DoubleType(),
    types.int64: ir.IntType(64),
    types.boolean: ir.IntType(1),
}


class _LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes({element})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        is_number = isinstance(types.unliteral(other), types.Number | types.Boolean)
        return Conversion.safe if is_number else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


DOUBLES, _INTEGERS, _MASK = map(_LanesType, _ELEMENTS)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(_ELEMENTS[kind.element], WIDTH))


@lower_cast(types.Number, _LanesType)
@lower_cast(types.Boolean, _LanesType)
@lower_cast(types.IntegerLiteral, _LanesType)
@lower_cast(types.BooleanLiteral, _LanesType)
def _repeat(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    empty, zeros = context.get_constant_null(target), ir.VectorType(cgutils.int32_t, WIDTH)(None)
    value = context.cast(builder, value, source, target.element)
    first = builder.insert_element(empty, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, zeros)


def _widest(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


def _define(function: Any, count: int, emit: Callable[..., Any], result: Any = None) -> None:
    """Lets `function` take lanes. `emit(builder, *values)` writes its instructions."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, _: Any) -> Any:
            kind = _widest(*arguments)
            if kind is not None and len(arguments) == count:
                return (result or kind)(*[kind] * count)
            return None

    @lower_builtin(function, *[_LanesType] * count)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *values)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, values)

    return emit


def _instruction(for_doubles: str, for_integers: str = "") -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        is_double = isinstance(values[0].type.element, ir.DoubleType)
        return getattr(builder, for_doubles if is_double else for_integers)(*values)

    return emit


def _comparison(sign: str) -> Callable[..., Any]:
    compare = ir.IRBuilder.fcmp_unordered if sign == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, a, b: compare(builder, sign, a, b)


for _name, _emit in {
    "add": _instruction("fadd", "add"),
    "sub": _instruction("fsub", "sub"),
    "mul": _instruction("fmul"),
    "truediv": _instruction("fdiv"),
    "and": ir.IRBuilder.and_,
    "or": ir.IRBuilder.or_,
    "lshift": ir.IRBuilder.shl,
    "rshift": ir.IRBuilder.ashr,
}.items():
    _define(getattr(operator, f"__{_name}__"), 2, _emit)
    _define(getattr(operator, f"__i{_name}__"), 2, _emit)
for _name, _sign in dict(lt="<", le="<=", gt=">", ge=">=", eq="==", ne="!=").items():  # noqa: C408
    _define(getattr(operator, _name), 2, _comparison(_sign), _MASK)
_define(operator.neg, 1, ir.IRBuilder.fneg)
_define(operator.invert, 1, ir.IRBuilder.not_)
_define(abs, 1, _llvm("fabs"))
_define(math.sqrt, 1, _llvm("sqrt"))
_define(math.copysign, 2, _llvm("copysign"))
# As for Python's numbers, a NaN passes on only as the first argument.
_define(max, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
_define(min, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))


@intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes` where the condition holds and else `no`, for lanes or plain numbers."""
    kind = _widest(yes, no) or (DOUBLES if condition == _MASK else types.float64)
    test = _MASK if condition == _MASK else types.boolean
    return kind(test, kind, kind), lambda _, builder, __, values: builder.select(*values)


def _conversion(source: Any, target: Any, instruction: str) -> Any:
    def convert(_: Any, value: Any) -> Any:
        result = _LanesType(target) if _widest(value) else target

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return getattr(builder, instruction)(values[0], context.get_value_type(result))

        return result(_LanesType(source) if _widest(value) else source), emit

    return intrinsic(convert)


bits = _conversion(types.float64, types.int64, "bitcast")
from_bits = _conversion(types.int64, types.float64, "bitcast")


@intrinsic
def repeated(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return DOUBLES(DOUBLES), lambda _, __, ___, values: values[0]


@intrinsic
def gathered(_: Any, row: Any) -> Any:
    """The first eight numbers of a contiguous array of doubles."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(row)(context, builder, values[0]).data
        pointer = builder.bitcast(data, context.get_value_type(types.CPointer(DOUBLES)))
        return builder.load(pointer, align=8)

    return DOUBLES(row), emit


@intrinsic
def only(_: Any, lane: Any) -> Any:
    """The mask of one lane."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        numbers = context.get_value_type(_INTEGERS)(list(range(WIDTH)))
        return builder.icmp_signed("==", numbers, values[0])

    return _MASK(_INTEGERS), emit


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return cgutils.is_not_null(builder, builder.bitcast(values[0], ir.IntType(WIDTH)))

    return types.boolean(_MASK), emit


@intrinsic
def at(_: Any, value: Any, lane: Any) -> Any:
    """The number or truth value in one lane."""
    signature = value.element(value, types.intp)
    return signature, lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def to_lanes(_: Any, pointer: Any) -> Any:
    """A pointer to doubles on a cache line, as a pointer to lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(DOUBLES)(pointer), emit


def _view(context: Any, builder: Any, signature: Any, array: Any, shape: list[Any]) -> Any:
    """The memory of `array` as a contiguous array of the signature's result type."""
    kind, source = signature.return_type, context.make_array(signature.args[0])
    source, view = source(context, builder, array), context.make_array(kind)(context, builder)
    strides = [cgutils.intp_t(8 * WIDTH if kind.dtype == DOUBLES else 8)]
    for length in reversed(shape):
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(source.data, view.data.type)
    populate_array(view, data, shape, strides[1:], strides[-1], source.meminfo)
    if context.enable_nrt:
        context.nrt.incref(builder, kind, view._getvalue())
    return view._getvalue()


@intrinsic
def _as_lanes(_: Any, memory: Any, shape: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, values[1])
        return _view(context, builder, signature, values[0], lengths)

    lengths = types.UniTuple(types.intp, len(shape))
    return types.Array(DOUBLES, len(shape), "C")(memory, lengths), emit


@intrinsic
def by_lane(_: Any, array: Any) -> Any:
    """An array of lanes as one of doubles, with the lane as a last index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = context.make_array(array)(context, builder, values[0]).shape
        lengths = [*cgutils.unpack_tuple(builder, shape), cgutils.intp_t(WIDTH)]
        return _view(context, builder, signature, values[0], lengths)

    return types.Array(types.float64, array.ndim + 1, "C")(array), emit


def lane_array(shape: tuple[int, ...]) -> LaneArray:
    """Zeros, as an array of lanes that starts on a cache line."""
    raise TypeError("lanes exist only in compiled code")


@overload(lane_array, jit_options={"_nrt": True})
def _lane_array(shape: Any) -> Any:
    def allocate(shape: Any) -> Any:
        size = WIDTH
        for length in shape:
            size *= length
        memory = np.zeros(size + WIDTH)
        return _as_lanes(memory[-np.intp(memory.ctypes.data) // 8 % WIDTH :], shape)

    return allocate
