"""Correlate signals and residuals with every atom, and find the atom that correlates best.

This is Batch-OMP's idea (Rubinstein, Zibulevsky and Elad, 2008): with the Gram matrix G = D Dᵀ,
the residual's correlations are D x − G α, so the residual itself is never formed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dldenoise.kernels.compiling import inlined, subkernel
from dldenoise.kernels.lanes import (
    absolute,
    element,
    filled_like,
    lanes_below,
    larger,
    largest,
    lowest_bit,
    padded,
    put,
    store,
)
from dldenoise.kernels.memory import LINE_BYTES, aligned_zeros, line_length, load_line

#: Six signals by one cache line of atoms fill 12 of AVX2's 16 registers.
TILE_SIGNALS = 6
_TILE_LINES = 4


class Atoms(NamedTuple):
    """A dictionary scaled to unit atoms, padded with zero atoms and laid out for the kernels."""

    panels: np.ndarray  #: (width / line, features, line): a cache line of atoms side by side
    gram: np.ndarray  #: (width, width)
    scales: np.ndarray  #: (atoms,): 1 / each atom's length, or 0 for a zero atom


def unit_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows scaled to unit length, and the factors that did it. A zero row gets factor 0."""
    # Dividing by the peak first keeps the squares from overflowing or vanishing.
    peaks = np.abs(rows).max(axis=1).astype(np.float64)
    is_zero = peaks < np.finfo(np.float64).tiny
    peaks[is_zero] = np.inf
    levelled = rows / peaks[:, None]
    lengths = np.sqrt(np.einsum("ij,ij->i", levelled, levelled)) + is_zero
    levelled /= lengths[:, None]
    return levelled, 1 / peaks / lengths


def prepare_atoms(dictionary: np.ndarray, dtype: DTypeLike) -> Atoms:
    """Do the work that all signals share. Call it inside `use_threads`."""
    count, features = dictionary.shape
    line = LINE_BYTES // np.dtype(dtype).itemsize
    width = padded(count, _TILE_LINES * line)
    rows = np.zeros((width, features), dtype)
    rows[:count], scales = unit_rows(dictionary)
    panels = aligned_zeros((width // line, features, line), dtype)
    panels[:] = rows.reshape(-1, line, features).transpose(0, 2, 1)
    # With a copy NumPy calls the general product, and not a symmetric one that it mirrors slowly.
    gram = np.matmul(rows, rows.copy().T, out=aligned_zeros((width, width), dtype))
    return Atoms(panels, gram, scales)


@subkernel
def correlate(
    signals: np.ndarray, chosen: np.ndarray, count: int, panels: np.ndarray, out: np.ndarray
) -> None:
    """out[i] = D signals[chosen[i]], for `count` rounded up to whole tiles."""
    features, line, width = signals.shape[1], line_length(panels), out.shape[1]
    for panel in range(len(panels)):
        for first in range(0, count, TILE_SIGNALS):
            row0, row1 = element(chosen, first) * features, element(chosen, first + 1) * features
            row2 = element(chosen, first + 2) * features
            row3 = element(chosen, first + 3) * features
            row4 = element(chosen, first + 4) * features
            row5 = element(chosen, first + 5) * features
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = filled_like(load_line(panels, 0), 0)
            for feature in range(features):
                atoms = load_line(panels, (panel * features + feature) * line)
                sum0 += atoms * element(signals, row0 + feature)
                sum1 += atoms * element(signals, row1 + feature)
                sum2 += atoms * element(signals, row2 + feature)
                sum3 += atoms * element(signals, row3 + feature)
                sum4 += atoms * element(signals, row4 + feature)
                sum5 += atoms * element(signals, row5 + feature)
            to = first * width + panel * line
            store(out, to, sum0)
            store(out, to + width, sum1)
            store(out, to + 2 * width, sum2)
            store(out, to + 3 * width, sum3)
            store(out, to + 4 * width, sum4)
            store(out, to + 5 * width, sum5)


@inlined
def score_atoms(
    correlations: np.ndarray,
    start: int,
    gram: np.ndarray,
    support: np.ndarray,
    weights: np.ndarray,
    size: int,
    scores: np.ndarray,
) -> None:
    """scores = |D x − G α|, followed by one more line that holds the largest score of each lane."""
    width, line = len(gram), line_length(gram)
    tile = _TILE_LINES * line
    peaks = filled_like(load_line(gram, 0), 0)
    # Turning round at each step starts on the columns that the last step left in the cache.
    at, stride = (width - tile, -tile) if size & 1 else (0, tile)
    while 0 <= at < width:
        part0 = load_line(correlations, start + at)
        part1 = load_line(correlations, start + at + line)
        part2 = load_line(correlations, start + at + 2 * line)
        part3 = load_line(correlations, start + at + 3 * line)
        for member in range(size):
            row, weight = element(support, member) * width + at, element(weights, member)
            part0 -= load_line(gram, row) * weight
            part1 -= load_line(gram, row + line) * weight
            part2 -= load_line(gram, row + 2 * line) * weight
            part3 -= load_line(gram, row + 3 * line) * weight
        part0, part1 = absolute(part0), absolute(part1)
        part2, part3 = absolute(part2), absolute(part3)
        store(scores, at, part0)
        store(scores, at + line, part1)
        store(scores, at + 2 * line, part2)
        store(scores, at + 3 * line, part3)
        peaks = larger(peaks, larger(larger(part0, part1), larger(part2, part3)))
        at += stride
    store(scores, width, peaks)


@inlined
def best_atom(scores: np.ndarray) -> tuple[int, float]:
    """The atom with the largest score, and that score. Only one lane has to be searched."""
    line = line_length(scores)
    width = len(scores) - line
    peaks = load_line(scores, width)
    top = largest(peaks)
    atom = lane = lowest_bit(~lanes_below(peaks, top))
    for tile in range(lane, width, _TILE_LINES * line):
        for step in range(_TILE_LINES):
            atom = tile + step * line if element(scores, tile + step * line) >= top else atom
    return atom, top


@inlined
def strike_out(scores: np.ndarray, atom: int) -> None:
    """Take an atom out of the running, so that `best_atom` gives the next best."""
    line = line_length(scores)
    width, lane = len(scores) - line, atom & (line - 1)
    put(scores, atom, 0)
    peak = element(scores, atom)
    for other in range(lane, width, line):
        peak = element(scores, other) if element(scores, other) > peak else peak
    put(scores, width + lane, peak)
