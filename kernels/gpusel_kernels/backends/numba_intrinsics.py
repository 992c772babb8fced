"""`gpusel_kernels.intrinsics` on Numba, where a value is one LLVM vector."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gpusel_kernels.backends.buckets import Bucket

INDEX = ir.IntType(32)
Emit: TypeAlias = Callable[..., Any]


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Vector({element}, {width})")


class VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


register_model(Vector)(VectorModel)


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(INDEX, len(lanes))(lanes))


def _broadcast(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    if isinstance(value_type, Vector):
        return value
    scalar = context.cast(builder, value, value_type, vector.element)
    first = builder.insert_element(context.get_value_type(vector)(ir.Undefined), scalar, INDEX(0))
    return _shuffle(builder, first, [0] * vector.width)


def _define_binary(operators: list[Any], emit: Emit, *, compares: bool = False) -> None:
    """Registers an operator on two vectors, or on a vector and a number."""

    def infer_type(a: Any, b: Any) -> Vector | None:
        vector = a if isinstance(a, Vector) else b
        if not isinstance(vector, Vector):
            return None
        return Vector(types.boolean, vector.width) if compares else vector

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = next(value_type for value_type in signature.args if isinstance(value_type, Vector))
        pairs = zip(values, signature.args, strict=True)
        return emit(
            builder,
            *(_broadcast(context, builder, v, value_type, vector) for v, value_type in pairs),
        )

    for operation in operators:
        type_callable(operation)(lambda _: infer_type)
        for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            lower_builtin(operation, *operands)(generate)


def _emit_arithmetic(instruction: str) -> Emit:
    # "contract" allows fused multiply-adds. Nothing is reordered, as it would be by fastmath.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _emit_comparison(symbol: str) -> Emit:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


_define_binary([operator.add, operator.iadd], _emit_arithmetic("fadd"))
_define_binary([operator.sub, operator.isub], _emit_arithmetic("fsub"))
_define_binary([operator.mul], _emit_arithmetic("fmul"))
_define_binary([operator.truediv], _emit_arithmetic("fdiv"))
_define_binary([operator.and_], lambda builder, a, b: builder.and_(a, b))
_define_binary([operator.or_], lambda builder, a, b: builder.or_(a, b))
_define_binary([operator.gt], _emit_comparison(">"), compares=True)
_define_binary([operator.ge], _emit_comparison(">="), compares=True)
_define_binary([operator.lt], _emit_comparison("<"), compares=True)
_define_binary([operator.le], _emit_comparison("<="), compares=True)
type_callable(operator.neg)(lambda _: lambda a: a if isinstance(a, Vector) else None)
lower_builtin(operator.neg, Vector)(lambda _c, builder, _s, values: builder.fneg(values[0]))


def _compute_address(
    context: Any, builder: Any, signature: Any, values: Any, width: int = 0
) -> Any:
    """Of element `values[1]` in the array `values[0]`, or of that slot if `width` is value_type."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    if width:
        element = context.get_data_type(signature.args[0].dtype)
        data = builder.bitcast(data, ir.VectorType(element, width).as_pointer())
    return builder.gep(data, [context.cast(builder, values[1], signature.args[1], types.intp)])


def _get_item(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _compute_address(context, builder, signature, values)
        return context.unpack_value(builder, array.dtype, address)

    return array.dtype(array, index), generate


def _set_item(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        converted = context.cast(builder, values[2], value, array.dtype)
        address = _compute_address(context, builder, signature, values)
        context.pack_value(builder, array.dtype, converted, address)

    return types.none(array, index, value), generate


def _store(_: Any, work: Any, slot: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _compute_address(context, builder, signature, values, value.width)
        builder.store(values[2], address, align=4)

    return types.none(work, slot, value), generate


def _where(_: Any, flags: Any, if_true: Any, if_false: Any) -> Any:
    return if_true(flags, if_true, if_false), lambda _c, builder, _s, v: builder.select(*v)


def _sqrt(_: Any, value: Any) -> Any:
    suffix = f"v{value.width}f{value.element.bitwidth}" if isinstance(value, Vector) else "f64"

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vector_type, name = values[0].type, f"llvm.sqrt.{suffix}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector_type, [vector_type]), name
        )
        return builder.call(function, values)

    return value(value), generate


def _exp2(_: Any, exponent: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        # Adding 2^digits leaves the biased exponent in the low bits, to be shifted up.
        vector_type, limits = values[0].type, np.finfo(exponent.element.name)
        bits = ir.VectorType(ir.IntType(limits.bits), exponent.width)
        biased = builder.fadd(values[0], vector_type(2.0**limits.nmant + limits.maxexp - 1))
        return builder.bitcast(
            builder.shl(builder.bitcast(biased, bits), bits(limits.nmant)), vector_type
        )

    return exponent(exponent), generate


def _any_lane(_: Any, flags: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        bits = ir.IntType(flags.width)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(flags), generate


def _to_index(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        first = builder.extract_element(values[0], INDEX(0))
        return context.cast(builder, first, value.element, types.intp)

    return types.intp(value), generate


def _to_scalar(_: Any, value: Any) -> Any:
    return value.element(value), lambda _c, builder, _s, v: builder.extract_element(v[0], INDEX(0))


def _define_reduction(team: int, emit: Emit) -> Emit:
    def typing(_: Any, value: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            result = values[0]
            for level in range(team.bit_length() - 1):
                partners = [lane ^ (1 << level) for lane in range(value.width)]
                result = emit(builder, result, _shuffle(builder, result, partners))
            return result

        return value(value), generate

    return typing


def build_intrinsics(bucket: Bucket) -> dict[str, Any]:
    lanes = Vector(numba.from_dtype(bucket.real), bucket.width)

    def real(_: Any, number: Any) -> Any:
        return lanes(number), lambda c, builder, _s, v: _broadcast(c, builder, v[0], number, lanes)

    def load(_: Any, work: Any, slot: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = builder.load(
                _compute_address(context, builder, signature, values, bucket.width), align=4
            )
            is_same_type = work.dtype == lanes.element
            return value if is_same_type else builder.fpext(value, context.get_value_type(lanes))

        return lanes(work, slot), generate

    def emit_max(builder: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), a, b)

    definitions: dict[str, Emit] = {
        "any_lane": _any_lane,
        "get_item": _get_item,
        "to_index": _to_index,
        "to_scalar": _to_scalar,
        "reduce_max": _define_reduction(bucket.team, emit_max),
        "load": load,
        "exp2": _exp2,
        "set_item": _set_item,
        "real": real,
        "sqrt": _sqrt,
        "store": _store,
        "reduce_sum": _define_reduction(bucket.team, lambda builder, a, b: builder.fadd(a, b)),
        "where": _where,
    }
    implementations = {name: intrinsic(typing) for name, typing in definitions.items()}
    # These spare the compilation of a wrapper for each.
    aliases = {"load_team": implementations["load"], "store_team": implementations["store"]}
    aliases["split_range"] = range
    return implementations | aliases
