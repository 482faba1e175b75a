"""The least-squares fit of one signal on a few unit atoms, kept current as atoms come and go.

The fit holds the inverse of its atoms' Gram matrix, in float64. Adding or removing an atom is then
one rank-one update, with no square root and no triangular solve. Callers keep the count of atoms,
and the inverse and the weights are zero beyond it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dldenoise.kernels.compiling import inlined, subkernel
from dldenoise.kernels.lanes import HALF_LANES, element, filled_like, load_half, padded, put, store
from dldenoise.kernels.memory import aligned_zeros, short_loops


class Fit(NamedTuple):
    """The buffers of one fit."""

    support: np.ndarray  #: the atoms in use
    weights: np.ndarray  #: their coefficients
    inverse: np.ndarray
    overlaps: np.ndarray  #: scratch: a new atom's inner products with the support
    direction: np.ndarray  #: scratch: the vector of a rank-one update
    pulse: np.ndarray  #: zeros with −1 in the middle, to load any −eᵢ from
    least_distance: float


def least_distance(dtype: DTypeLike) -> float:
    """An atom nearer than this (squared) to the span of others differs from it only by rounding."""
    return 1e-5 if np.dtype(dtype) == np.float32 else 1e-11


def new_fit(capacity: int, dtype: DTypeLike) -> Fit:
    """Buffers for up to `capacity` atoms, whose Gram matrix has the precision of `dtype`."""
    width = padded(capacity + 1, HALF_LANES)
    rows = aligned_zeros((width + 5, width), np.float64)
    pulse = rows[-2:].ravel()
    pulse[width] = -1
    support = np.zeros(width, np.int64)
    return Fit(support, rows[-5], rows[:width], rows[-4], rows[-3], pulse, least_distance(dtype))


@inlined
def clear(fit: Fit, size: int) -> None:
    """Empty a fit of `size` atoms."""
    short_loops()
    zeros = filled_like(load_half(fit.weights, 0), 0)
    for at in range(0, size, HALF_LANES):
        store(fit.weights, at, zeros)
        for row in range(size):
            store(fit.inverse, row * len(fit.weights) + at, zeros)


@inlined
def add_atom(fit: Fit, size: int, atom: int, correlation: float, gram: np.ndarray) -> float:
    """Add an atom, given its correlation with the signal, and return the fall in squared error.

    If the atom lies in the span of the others, nothing changes and the result is negative.
    """
    short_loops()
    width, overlaps, direction = len(fit.weights), fit.overlaps, fit.direction
    left = np.float64(correlation)
    for member in range(size):
        overlap = element(gram, element(fit.support, member) * len(gram) + atom)
        put(overlaps, member, overlap)
        left -= overlap * element(fit.weights, member)
    for at in range(0, size + 1, HALF_LANES):
        part = load_half(fit.pulse, width - size + at)
        for member in range(size):
            part += load_half(fit.inverse, member * width + at) * element(overlaps, member)
        store(direction, at, part)
    own = np.float64(element(gram, atom * len(gram) + atom))
    distance, leverage = own, 1.0
    for member in range(size):
        distance -= element(overlaps, member) * element(direction, member)
        leverage += element(direction, member) * element(direction, member)
    # Rounding in the Gram matrix reaches the distance multiplied by the leverage.
    if not distance > fit.least_distance * (1 + leverage / 16):
        return -1.0
    put(fit.support, size, atom)
    reciprocal = 1 / distance
    _update(fit, size + 1, reciprocal, -left * reciprocal)
    return left * left * reciprocal


@subkernel
def remove_atom(fit: Fit, size: int, member: int) -> float:
    """Remove an atom, move the last one into its place, and return the rise in squared error."""
    short_loops()
    width, inverse, last = len(fit.weights), fit.inverse, size - 1
    for at in range(0, size, HALF_LANES):
        store(fit.direction, at, load_half(inverse, member * width + at))
    weight, reciprocal = element(fit.weights, member), 1 / element(inverse, member * (width + 1))
    _update(fit, size, -reciprocal, -weight * reciprocal)
    for at in range(0, size, HALF_LANES):
        moved = load_half(inverse, last * width + at)
        store(inverse, member * width + at, moved)
        store(inverse, last * width + at, filled_like(moved, 0))
    for row in range(last):
        put(inverse, row * width + member, element(inverse, row * width + last))
        put(inverse, row * width + last, 0)
    put(fit.support, member, element(fit.support, last))
    put(fit.weights, member, element(fit.weights, last))
    put(fit.weights, last, 0)
    return weight * weight * reciprocal


@inlined
def _update(fit: Fit, size: int, inverse_step: float, weight_step: float) -> None:
    """inverse += inverse_step · v vᵀ and weights += weight_step · v, for v the fit's direction."""
    short_loops()
    width = len(fit.weights)
    for at in range(0, size, HALF_LANES):
        part = load_half(fit.direction, at)
        store(fit.weights, at, load_half(fit.weights, at) + part * weight_step)
        part *= inverse_step
        for row in range(size):
            to = row * width + at
            store(fit.inverse, to, load_half(fit.inverse, to) + part * element(fit.direction, row))
