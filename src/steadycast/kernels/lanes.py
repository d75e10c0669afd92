"""Eight doubles handled as one value, and arrays of such values.

A time-series recursion is serial in time, so the kernels vectorise across parameter sets instead:
lane 0 holds a point and the others hold its forward differences. LLVM maps the type onto whatever
vector width the processor has.

    rows = as_lanes(array)    # a view of a C-contiguous (n, 8) float array, which must stay alive
    rows[i]                   # all lanes of row i; supports + - * / with lanes or a float
    rows[i, lane]             # one float
"""

import operator
from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from steadycast.arrays import Floats

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT32 = ir.IntType(32)
_LANE_BYTES = 8 * LANES

# Callers leave out an intrinsic's first argument, which Numba's type stubs do not know.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


def lane_array(rows: int) -> Floats:
    """Allocate (rows, LANES) floats so that no row straddles two cache lines."""
    raw = np.empty((rows + 1) * LANES)
    start = -addressof(c_char.from_buffer(raw.data)) % _LANE_BYTES // 8
    return raw[start : start + rows * LANES].reshape(rows, LANES)


class _LanesType(types.Type):
    pass


class _LaneRowsType(types.Type):
    pass


_lanes = _LanesType("lanes")
_rows = _LaneRowsType("lane_rows")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


@register_model(_LaneRowsType)
class _LaneRowsModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("data", types.CPointer(types.float64)), ("length", types.intp)]
        super().__init__(manager, kind, members)


def _widen(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    single = builder.insert_element(_VECTOR(None), value, _INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT32, LANES)(None))


def _define_arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    pairs = [(_lanes, _lanes), (_lanes, types.float64), (types.float64, _lanes)]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (_widen(builder, arg) for arg in args)
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(operation)(lambda _: lambda a, b: _lanes if (a, b) in pairs else None)
    for pair in pairs:
        lower_builtin(operation, *pair)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)


def _element(container: Any, index: Any) -> Any:
    if container != _rows:
        return None
    return _lanes if isinstance(index, types.Integer) else types.float64


def _pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Address `rows[i]` or `rows[i, lane]`. Under NUMBA_BOUNDSCHECK, check the row too."""
    rows = context.make_helper(builder, _rows, args[0])
    whole = isinstance(signature.args[1], types.Integer)
    row = args[1] if whole else builder.extract_value(args[1], 0)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, rows.length, 0)
    start = builder.gep(rows.data, [builder.mul(row, row.type(LANES))])
    if whole:
        return builder.bitcast(start, _VECTOR.as_pointer())
    return builder.gep(start, [builder.extract_value(args[1], 1)])


type_callable(operator.getitem)(lambda _: _element)
type_callable(operator.setitem)(
    lambda _: lambda rows, index, value: types.none if _element(rows, index) == value else None
)


@lower_builtin(operator.getitem, _rows, types.Any)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_pointer(context, builder, signature, args), align=8)


@lower_builtin(operator.setitem, _rows, types.Any, types.Any)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[2], _pointer(context, builder, signature, args), align=8)
    return context.get_dummy_value()


@intrinsic
def as_lanes(typing: Any, array: Any) -> Any:
    """View a C-contiguous float array as one value for each whole run of LANES floats."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        rows = context.make_helper(builder, _rows)
        rows.data = source.data
        rows.length = builder.udiv(source.nitems, source.nitems.type(LANES))
        return rows._getvalue()

    return (_rows(array), lower) if array in (types.float64[::1], types.float64[:, ::1]) else None


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """Copy one float into every lane."""
    return _lanes(types.float64), lambda context, builder, signature, args: _widen(builder, *args)


@intrinsic
def lane(typing: Any, value: Any, index: Any) -> Any:
    """Read one lane."""
    signature = types.float64(_lanes, types.intp)
    return signature, lambda context, builder, signature, args: builder.extract_element(*args)


def _call(name: str, result: Any) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(result, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{LANES}f64")
        return builder.call(function, args)

    return lower


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    """Take the square root of each lane."""
    return _lanes(_lanes), _call("llvm.sqrt", _VECTOR)


@intrinsic
def lowest(typing: Any, value: Any) -> Any:
    """Return the smallest lane, passing over NaN."""
    return types.float64(_lanes), _call("llvm.vector.reduce.fmin", ir.DoubleType())


@intrinsic
def inserted(typing: Any, ordered: Any, value: Any) -> Any:
    """Put a float in its place among rising lanes, without a branch. The highest lane drops out."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        old, new = args[0], _widen(builder, args[1])
        places = ir.VectorType(_INT32, LANES)([LANES, *range(LANES - 1)])
        below = builder.shuffle_vector(old, new, places)
        raised = builder.select(builder.fcmp_ordered(">", below, new), below, new)
        return builder.select(builder.fcmp_ordered("<", old, raised), old, raised)

    return _lanes(_lanes, types.float64), lower


@intrinsic
def across(typing: Any, value: Any) -> Any:
    """Add up the lanes, by halves."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, half = args[0], LANES
        while half := half // 2:
            places = ir.VectorType(_INT32, LANES)([k ^ half for k in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, places))
        return builder.extract_element(sums, _INT32(0))

    return types.float64(_lanes), lower
