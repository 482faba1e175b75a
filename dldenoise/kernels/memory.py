"""Memory as kernels see it: whole cache lines, row ends, and counters that threads share.

As in `lanes`, offsets count elements from the start of a C-contiguous array and are not checked.
"""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from dldenoise.kernels.lanes import HALF_LANES, LANES, Lanes, _address, _as_lanes

LINE_BYTES = 64
#: Four lines: enough independent sums to hide the latency of a multiply-add.
TILE_BYTES = 4 * LINE_BYTES
_CHOSEN_FEATURES = vars(config)["CPU_FEATURES"]
_FEATURES = get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES
#: Six strips take three quarters of the vector registers, with AVX-512, AVX2 and NEON alike.
STRIP_BYTES = TILE_BYTES if "+avx512f" in _FEATURES else LINE_BYTES
_INT32 = ir.IntType(32)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + LINE_BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
    return np.ndarray(shape, dtype, memory, -address % LINE_BYTES)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """`aligned_empty`, filled with zeros."""
    array = aligned_empty(shape, dtype)
    array.fill(0)
    return array


def read_only(array: np.ndarray) -> np.ndarray:
    """A C-contiguous, read-only view. Numba would compile writable arrays a second time."""
    view = (
        np.ascontiguousarray(array) if array.flags.aligned else np.array(array, order="C")
    ).view()
    view.flags.writeable = False
    return view


def _whole_lines(size: int) -> tuple[Any, Any]:
    """How many of an array's numbers fill `size` bytes, as a constant, and a load of so many.

    Such lanes take the same registers in either precision.
    """

    def kind(array: Any) -> Lanes:
        return Lanes(array.dtype, 8 * size // array.dtype.bitwidth)

    @intrinsic
    def length(_: Any, array: Any) -> Any:
        return types.intp(array), lambda *_: ir.IntType(64)(kind(array).count)

    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, array, args, kind(array)), align=1)

        return kind(array)(array, types.intp), generate

    return length, load


line_length, load_line = _whole_lines(LINE_BYTES)
tile_length, load_tile = _whole_lines(TILE_BYTES)
strip_length, load_strip = _whole_lines(STRIP_BYTES)


def _partial_loader(width_for: Callable[[Any], int]) -> Any:
    @intrinsic
    def load_first(_: Any, array: Any, offset: Any, count: Any) -> Any:
        """The first `count` lanes from memory and zeros after them. Nothing else is read."""
        width = width_for(array.dtype)
        lanes = Lanes(array.dtype, width)

        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            limit = _as_lanes(context, builder, args[2], types.intp, Lanes(types.int32, width))
            wanted = builder.icmp_signed("<", limit.type(list(range(width))), limit)
            zeros = context.get_value_type(lanes)(None)
            values = [_address(context, builder, array, args, lanes), _INT32(1), wanted, zeros]
            signature = ir.FunctionType(zeros.type, [value.type for value in values])
            name = f"llvm.masked.load.v{width}{zeros.type.element.intrinsic_name}.p0"
            return builder.call(
                cgutils.get_or_insert_function(builder.module, signature, name), values
            )

        return lanes(array, types.intp, types.intp), generate

    return load_first


load_first = _partial_loader(lambda _: LANES)
load_half_first = _partial_loader(lambda _: HALF_LANES)
load_tile_first = _partial_loader(lambda dtype: 8 * TILE_BYTES // dtype.bitwidth)


def _pointer(context: Any, builder: Any, array: Any, args: Any) -> Any:
    return builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching the line that holds this element. An offset out of range is harmless."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = builder.bitcast(_pointer(context, builder, array, args), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, types.intp), generate


@intrinsic
def fill_zeros(_: Any, array: Any) -> Any:
    """Set a whole array to zero."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        fields = context.make_array(array)(context, builder, args[0])
        cgutils.memset(builder, fields.data, builder.mul(fields.nitems, fields.itemsize), 0)

    return types.void(array), generate


@intrinsic
def atomic_read(_: Any, counters: Any, offset: Any) -> Any:
    """Read a shared int64, and see all that its writer wrote before it."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load_atomic(_pointer(context, builder, counters, args), "acquire", 8)

    return types.int64(counters, types.intp), generate


@intrinsic
def atomic_increment(_: Any, counters: Any, offset: Any) -> Any:
    """Add one to a shared int64, and return the new value."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        one = ir.IntType(64)(1)
        pointer = _pointer(context, builder, counters, args)
        return builder.add(builder.atomic_rmw("add", pointer, one, "acq_rel"), one)

    return types.int64(counters, types.intp), generate


@intrinsic
def atomic_claim(_: Any, counters: Any, offset: Any, turn: Any) -> Any:
    """Move a shared int64 on from `turn` to the next. True for the one thread that did."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = _pointer(context, builder, counters, args)
        following = builder.add(args[2], args[2].type(1))
        outcome = builder.cmpxchg(pointer, args[2], following, "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.intp, types.int64), generate


@intrinsic
def short_loops(_: Any) -> Any:
    """Keep the compiler from unrolling or vectorising this function's loops.

    Loops of a few turns, and loops that already work on lanes, are slower for it, and take longer
    to compile.
    """

    def generate(_c: Any, builder: Any, *_: Any) -> None:
        builder.function.attributes.add("optsize")
        builder.function.attributes.add("noimplicitfloat")

    return types.void(), generate
