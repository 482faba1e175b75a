"""Products and inverses of matrices so small that a call to BLAS would cost more than the sums.

Matrices are C-contiguous, and their sides are multiples of `LANES`.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dldenoise.kernels.compiling import subkernel
from dldenoise.kernels.lanes import (
    LANES,
    Lanes,
    _address,
    _as_lanes,
    element,
    load,
    store,
)
from dldenoise.kernels.memory import short_loops

BLOCK_ROWS = 8
# What `multiply_block` does: sink = A B, sink = Aᵀ B, or sink −= Aᵀ B.
A_B, AT_B, MINUS_AT_B = range(3)


@intrinsic
def multiply_block(_: Any, sink: Any, left: Any, right: Any, count: Any, operation: Any) -> Any:
    """Set a block of 8 × LANES to a product of `count` terms, by one of the `operation`s above.

    Each matrix is given as (array, offset of its first element). `operation` must be a constant.
    """
    if not isinstance(operation, types.IntegerLiteral):
        return None
    subtracts, transposes = operation.literal_value == MINUS_AT_B, operation.literal_value != A_B
    kinds = [matrix[0] for matrix in (sink, left, right)]

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        # Eight sums of one register each hide the latency of an FMA, and never spill.
        register_bits = 512 if "+avx512f" in context.codegen().magic_tuple()[2] else 256
        lanes = Lanes(kinds[0].dtype, register_bits // kinds[0].dtype.bitwidth)
        matrices = [cgutils.unpack_tuple(builder, matrix) for matrix in args[:3]]
        arrays = [
            context.make_array(kind)(context, builder, array)
            for kind, (array, _) in zip(kinds, matrices, strict=True)
        ]
        strides = [cgutils.unpack_tuple(builder, array.shape)[-1] for array in arrays]
        number = args[3].type

        def offset(matrix: int, row: Any, column: Any) -> Any:
            start = builder.add(matrices[matrix][1], builder.mul(row, strides[matrix]))
            return builder.add(start, column)

        def vector(matrix: int, row: Any, column: int) -> Any:
            place = matrices[matrix][0], offset(matrix, row, number(column))
            return _address(context, builder, kinds[matrix], place, lanes)

        combine = builder.fsub if subtracts else builder.fadd
        zeros = context.get_value_type(lanes)(None)
        for column in range(0, LANES, lanes.count):
            targets = [vector(0, number(row), column) for row in range(BLOCK_ROWS)]
            starts = [builder.load(t, align=1) if subtracts else zeros for t in targets]
            sums = [cgutils.alloca_once_value(builder, start) for start in starts]
            with cgutils.for_range(builder, args[3]) as loop:
                row = builder.load(vector(2, loop.index, column), align=1)
                for index, total in enumerate(sums):
                    place = (loop.index, number(index))[:: 1 if transposes else -1]
                    factor = builder.load(builder.gep(arrays[1].data, [offset(1, *place)]))
                    factors = _as_lanes(context, builder, factor, lanes.dtype, lanes)
                    term = builder.fmul(row, factors, flags=("contract",))
                    builder.store(combine(builder.load(total), term, flags=("contract",)), total)
            for target, total in zip(targets, sums, strict=True):
                builder.store(builder.load(total), target, align=1)

    placed = [types.Tuple([kind, types.intp]) for kind in kinds]
    return types.void(*placed, types.intp, operation), generate


@subkernel
def invert(pair: np.ndarray, inverse: np.ndarray) -> None:
    """Invert a positive definite A, given as `pair` = [A | I], of which A's upper half is read.

    Cholesky's elimination turns the pair into [U | M], with A = UᵀU and M = U⁻ᵀ. Then A⁻¹ = MᵀM.
    """
    short_loops()
    size, width = pair.shape
    for top in range(0, size, BLOCK_ROWS):
        first = top & -LANES
        stop = size + first + LANES
        for column in range(first, stop, LANES):
            # M is lower triangular.
            start = max(column - size, 0)
            multiply_block(
                (pair, top * width + column),
                (pair, start * width + top),
                (pair, start * width + column),
                top - start,
                MINUS_AT_B,
            )
        for row in range(top, top + BLOCK_ROWS):
            scale = 1 / np.sqrt(element(pair, row * width + row))
            for column in range(first, stop, LANES):
                scaled = load(pair, row * width + column) * scale
                store(pair, row * width + column, scaled)
                for below in range(row + 1, top + BLOCK_ROWS):
                    at = below * width + column
                    store(pair, at, load(pair, at) - scaled * element(pair, row * width + below))
    for top in range(0, size, BLOCK_ROWS):
        for column in range(0, size, LANES):
            start = max(top, column)
            multiply_block(
                (inverse, top * size + column),
                (pair, start * width + size + top),
                (pair, start * width + size + column),
                size - start,
                AT_B,
            )
