"""Arithmetic on matrix rows of any length, for kernels. A row is an array and a flat offset."""

import numpy as np

from dldenoise.kernels.compiling import inlined
from dldenoise.kernels.lanes import LANES, element, load, put, store, total
from dldenoise.kernels.memory import line_length, load_first, prefetch, short_loops


@inlined
def dot(left: np.ndarray, first: int, right: np.ndarray, second: int, length: int) -> float:
    """The inner product of two rows."""
    short_loops()
    whole = length & -LANES
    sums = load_first(left, first, 0)
    for at in range(0, whole, LANES):
        sums += load(left, first + at) * load(right, second + at)
    if whole < length:
        tail = load_first(left, first + whole, length - whole)
        sums += tail * load_first(right, second + whole, length - whole)
    return total(sums)


@inlined
def add_scaled(
    sink: np.ndarray, to: int, scale: float, source: np.ndarray, start: int, length: int
) -> None:
    """Add a multiple of a row to a row of `sink`, which must be padded to whole vectors."""
    short_loops()
    whole = length & -LANES
    for at in range(0, whole, LANES):
        store(sink, to + at, load(sink, to + at) + load(source, start + at) * scale)
    if whole < length:
        tail = load_first(source, start + whole, length - whole)
        store(sink, to + whole, load(sink, to + whole) + tail * scale)


@inlined
def put_unit(sink: np.ndarray, to: int, source: np.ndarray, length: int) -> None:
    """Write the first row of `source` at unit length. One with no direction writes nothing."""
    energy = 0.0
    for at in range(length):
        energy += np.float64(element(source, at)) * element(source, at)
    if 0 < energy < np.inf:
        scale = 1 / np.sqrt(energy)
        for at in range(length):
            put(sink, to + at, element(source, at) * scale)


@inlined
def prefetch_row(array: np.ndarray, start: int, length: int) -> None:
    """Start fetching a row that will soon be read."""
    short_loops()
    for at in range(start, start + length, line_length(array)):
        prefetch(array, at)
    prefetch(array, start + length - 1)
