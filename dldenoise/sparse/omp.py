"""Batch-OMP: add the atom that correlates best with the residual, and repeat.

Each chosen atom is made orthogonal to the earlier ones, and only its correlations with all atoms
are kept. A step then updates the residual's correlations and its squared length directly. The
overlaps met on the way are the L of the support's Gram matrix L Δ Lᵀ, which gives the coefficients.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dldenoise.kernels.compiling import inlined, subkernel
from dldenoise.kernels.lanes import absolute, element, filled_like, larger, put, store
from dldenoise.kernels.memory import aligned_empty, load_tile, short_loops, tile_length
from dldenoise.sparse.batch import Batch, Rules
from dldenoise.sparse.correlation import best_atom


class Basis(NamedTuple):
    """The buffers for one signal's orthogonalised atoms."""

    rows: np.ndarray  #: (capacity, width): their correlations with every atom
    factor: np.ndarray  #: (capacity, capacity): L, with 1 / Δ on its diagonal


def new_basis(capacity: int, width: int, dtype: DTypeLike) -> Basis:
    """Buffers for up to `capacity` of `width` atoms."""
    return Basis(aligned_empty((capacity, width), dtype), np.empty((capacity, capacity), dtype))


@subkernel
def omp(gram: np.ndarray, rules: Rules, batch: Batch, basis: Basis, count: int) -> None:
    """Code the rows of a batch that are not final, and overwrite their correlations.

    The atoms that a row has already are taken first.
    """
    short_loops()
    correlations, supports, weights = batch.correlations, batch.supports, batch.weights
    width, capacity = len(gram), len(basis.factor)
    # The search is one long chain of operations, but different signals' chains can overlap.
    for place in range(count):
        if element(batch.sizes, place) == 0 and not element(batch.is_final, place):
            peaks = filled_like(load_tile(gram, 0), 0)
            for at in range(place * width, (place + 1) * width, tile_length(gram)):
                peaks = larger(peaks, absolute(load_tile(correlations, at)))
            put(supports, place * capacity, best_atom(peaks, correlations, place * width, width))
    for place in range(count):
        if element(batch.is_final, place):
            continue
        start, first = place * width, place * capacity
        given, error = element(batch.sizes, place), element(batch.energies, place)
        size, atom, magnitude = np.int64(0), element(supports, first), np.sqrt(error)
        while True:
            correlation = element(correlations, start + atom)
            distance = _factorise(basis, size, atom)
            is_signal = size < given or abs(correlation) > rules.rounding * magnitude
            if not (is_signal and distance > rules.least_distance):
                break
            weight = correlation / distance
            put(supports, first + size, atom)
            put(weights, first + size, weight)
            size, error, magnitude = size + 1, error - correlation * weight, magnitude + abs(weight)
            if size >= rules.most_atoms or error <= rules.bound:
                break
            peaks = _deflate(gram, basis, size - 1, atom, weight, correlations, start)
            atom = best_atom(peaks, correlations, start, width)
            if size < given:
                atom = element(supports, first + size)
        put(batch.sizes, place, size)
        for member in range(size - 1, 0, -1):
            weight = element(weights, first + member)
            for earlier in range(member):
                excess = element(basis.factor, member * capacity + earlier) * weight
                put(weights, first + earlier, element(weights, first + earlier) - excess)


@inlined
def _factorise(basis: Basis, size: int, atom: int) -> Any:
    """Fill a new atom's row of the factor. Returns its squared distance from the others' span."""
    short_loops()
    capacity, width = basis.rows.shape
    distance = np.float32(1)
    for member in range(size):
        overlap = element(basis.rows, member * width + atom)
        share = overlap * element(basis.factor, member * (capacity + 1))
        put(basis.factor, size * capacity + member, share)
        distance -= share * overlap
    put(basis.factor, size * (capacity + 1), np.float32(1) / distance)
    return distance


@inlined
def _deflate(
    gram: np.ndarray,
    basis: Basis,
    size: int,
    atom: int,
    weight: float,
    correlations: np.ndarray,
    start: int,
) -> Any:
    """Orthogonalise an atom, take it out of the residual, and return the peaks for `best_atom`."""
    short_loops()
    width, tile, shares = len(gram), tile_length(gram), size * len(basis.factor)
    peaks = filled_like(load_tile(gram, 0), 0)
    # Turning round at each step starts on the columns that the last step left in the cache.
    at, stride = (width - tile, -tile) if size & 1 else (0, tile)
    while 0 <= at < width:
        row = filled_like(peaks, 0)
        for member in range(size):
            share = element(basis.factor, shares + member)
            row -= load_tile(basis.rows, member * width + at) * share
        # A large Gram matrix is not in the cache, so the sum does not wait for it.
        row += load_tile(gram, atom * width + at)
        store(basis.rows, size * width + at, row)
        left = load_tile(correlations, start + at) - row * weight
        store(correlations, start + at, left)
        peaks = larger(peaks, absolute(left))
        at += stride
    return peaks
