"""Short vectors that stay in registers, for loops that the compiler does not vectorise well.

Inside a kernel, `load(array, offset)` gives `LANES` consecutive elements as one value, which takes
`+ - * /` with another such value or with a number. LLVM maps it to whatever the processor has:
one AVX-512 register, two AVX2 registers or four NEON registers. Offsets count elements from the
start of a C-contiguous array of any shape, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
HALF_LANES = LANES // 2
_FUSED = ("contract",)


class Lanes(types.Type):
    """Numba's type for `count` numbers of one `dtype`."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def padded(count: int, multiple: int = LANES) -> int:
    """Round a length up to whole vectors."""
    return -(-count // multiple) * multiple


def _address(context: Any, builder: Any, array_type: Any, args: Any, lanes: Lanes) -> Any:
    data = context.make_array(array_type)(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(lanes).as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    positions = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, positions)


def _as_lanes(context: Any, builder: Any, value: Any, value_type: Any, lanes: Lanes) -> Any:
    if isinstance(value_type, Lanes):
        return value
    number = context.cast(builder, value, value_type, lanes.dtype)
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * lanes.count)


def _loader(count: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        lanes = Lanes(array.dtype, count)

        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, array, args, lanes), align=1)

        return lanes(array, types.intp), generate

    return load


load = _loader(LANES)
load_half = _loader(HALF_LANES)


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write every lane into `array` from `offset` on."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, args, lanes), align=1)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def element(_: Any, array: Any, offset: Any) -> Any:
    """One number of `array`, without the check for a negative index that `array[i]` makes."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]]))

    return array.dtype(array, types.intp), generate


@intrinsic
def filled_like(_: Any, lanes: Any, number: Any) -> Any:
    """Lanes of the same type that all hold `number`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _as_lanes(context, builder, args[1], number, lanes)

    return lanes(lanes, number), generate


def _call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    vector = vectors[0].type
    signature = ir.FunctionType(vector, [vector] * len(vectors))
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, full_name), vectors
    )


def _unary(name: str) -> Any:
    @intrinsic
    def apply(_: Any, lanes: Any) -> Any:
        return lanes(lanes), lambda _c, builder, _s, args: _call_llvm(builder, name, args[0])

    return apply


def _binary(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Lanes) else right

        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            first = _as_lanes(context, builder, args[0], left, lanes)
            return combine(builder, first, _as_lanes(context, builder, args[1], right, lanes))

        return lanes(left, right), generate

    return apply


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def reduce(_: Any, lanes: Any) -> Any:
        def generate(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
            vector = args[0]
            while (half := vector.type.count // 2) > 0:
                low = _shuffle(builder, vector, list(range(half)))
                vector = combine(
                    builder, low, _shuffle(builder, vector, list(range(half, 2 * half)))
                )
            return builder.extract_element(vector, ir.IntType(32)(0))

        return lanes.dtype(lanes), generate

    return reduce


def _add(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right, flags=_FUSED)


def _ordered(comparison: str) -> Callable[[Any, Any, Any], Any]:
    def pick(builder: Any, left: Any, right: Any) -> Any:
        is_integer = isinstance(left.type.element, ir.IntType)
        compare = builder.icmp_signed if is_integer else builder.fcmp_ordered
        return builder.select(compare(comparison, left, right), left, right)

    return pick


absolute = _unary("fabs")
larger = _binary(_ordered(">"))
total = _reduction(_add)
largest = _reduction(_ordered(">"))


def _define_operator(operators: tuple[Any, Any], combine: Callable[[Any, Any, Any], Any]) -> None:
    apply = _binary(combine)

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares it with the lambda
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: apply(left, right)
        return None

    for symbol in operators:
        overload(symbol, jit_options={"forceinline": True, "_nrt": False})(choose)


_define_operator((operator.add, operator.iadd), _add)
_define_operator((operator.sub, operator.isub), lambda b, x, y: b.fsub(x, y, flags=_FUSED))
_define_operator((operator.mul, operator.imul), lambda b, x, y: b.fmul(x, y, flags=_FUSED))
_define_operator((operator.truediv, operator.itruediv), lambda b, x, y: b.fdiv(x, y))


@intrinsic
def lanes_below(_: Any, lanes: Any, limit: Any) -> Any:
    """A whole number with one bit set for each lane that is less than `limit`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        is_integer = isinstance(lanes.dtype, types.Integer)
        compare = builder.icmp_signed if is_integer else builder.fcmp_ordered
        flags = compare("<", args[0], _as_lanes(context, builder, args[1], limit, lanes))
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.count)), ir.IntType(64))

    return types.int64(lanes, limit), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """How many bits are set."""
    return bits(bits), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return bits(bits), lambda _c, builder, _s, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def put(_: Any, array: Any, offset: Any, number: Any) -> Any:
    """Write one number, as `element` reads one."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        builder.store(
            context.cast(builder, args[2], number, array.dtype), builder.gep(data, [args[1]])
        )

    return types.void(array, types.intp, number), generate


@intrinsic
def number_lanes(_: Any, lanes: Any, kept_bits: Any, first: Any) -> Any:
    """Whole-number lanes cut to `kept_bits`, with `first`, `first` + 1 and so on in the others."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kept = builder.and_(args[0], _as_lanes(context, builder, args[1], kept_bits, lanes))
        firsts = _as_lanes(context, builder, args[2], first, lanes)
        return builder.or_(kept, builder.add(firsts, firsts.type(list(range(lanes.count)))))

    return lanes(lanes, kept_bits, first), generate
