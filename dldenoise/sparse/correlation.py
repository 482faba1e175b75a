"""Correlate signals and residuals with every atom, and find the atom that correlates best.

This is Batch-OMP's idea (Rubinstein, Zibulevsky and Elad, 2008): with the Gram matrix G = D Dᵀ,
the residual's correlations are D x − G α, so the residual itself is never formed.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dldenoise.kernels.compiling import inlined, subkernel
from dldenoise.kernels.lanes import (
    element,
    filled_like,
    lanes_below,
    largest,
    lowest_bit,
    padded,
    store,
)
from dldenoise.kernels.memory import (
    STRIP_BYTES,
    TILE_BYTES,
    aligned_empty,
    load_strip,
    short_loops,
    strip_length,
    tile_length,
)
from dldenoise.kernels.threads import map_blocks
from dldenoise.sparse.codes import cut
from dldenoise.sparse.rows import prefetch_row

#: Signals that share the reading of a strip of atoms.
STRIP_SIGNALS = 6
_RUN_PRODUCTS, _LEAST_RUN = 2**25, 192


class Atoms(NamedTuple):
    """A dictionary scaled to unit atoms, padded with zero atoms and laid out for the kernels."""

    panels: np.ndarray  #: (width / strip, features, strip): a strip of atoms side by side
    gram: np.ndarray  #: (width, width)
    scales: np.ndarray  #: (atoms,): 1 / each atom's length, or 0 for a zero atom


def unit_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows scaled to unit length, and the factors that did it. A zero row gets factor 0."""
    units = rows.astype(np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", units, units))
    if not 1e-140 < lengths.min(initial=1) <= lengths.max(initial=1) < 1e140:
        lengths = np.hypot.reduce(np.abs(units), axis=1)  # slow, but it forms no squares
        lengths[lengths < np.finfo(np.float64).tiny] = np.inf
    scales = 1 / lengths
    units *= scales[:, None]
    return units, scales


def product_runs(count: int, atoms: np.ndarray) -> list[slice]:
    """Runs of `count` rows whose products with all the atoms are worth handing to a thread."""
    return cut(count, max(_RUN_PRODUCTS // atoms.size, _LEAST_RUN))


def prepare_atoms(dictionary: np.ndarray, dtype: DTypeLike) -> Atoms:
    """Do the work that all signals share. Call it inside `use_threads`."""
    count, features = dictionary.shape
    width = padded(count, TILE_BYTES // np.dtype(dtype).itemsize)
    rows = np.zeros((width, features), dtype)
    rows[:count], scales = unit_rows(dictionary)
    strip = STRIP_BYTES // rows.itemsize
    panels = aligned_empty((width // strip, features, strip), dtype)
    panels[:] = rows.reshape(-1, strip, features).transpose(0, 2, 1)
    # With a copy NumPy calls the general product, and not a symmetric one that it mirrors slowly.
    gram, columns = aligned_empty((width, width), dtype), rows.copy().T
    map_blocks(lambda run: np.matmul(rows[run], columns, out=gram[run]), product_runs(width, rows))
    return Atoms(panels, gram, scales)


@subkernel
def correlate(
    signals: np.ndarray, chosen: np.ndarray, count: int, panels: np.ndarray, out: np.ndarray
) -> None:
    """out[i] = D signals[chosen[i]], for `count` rounded up to a multiple of six."""
    features, strip, width = signals.shape[1], strip_length(panels), out.shape[1]
    ahead = element(chosen, len(chosen) - 1) + 1
    for panel in range(len(panels)):
        for first in range(0, count, STRIP_SIGNALS):
            row0, row1 = element(chosen, first) * features, element(chosen, first + 1) * features
            row2 = element(chosen, first + 2) * features
            row3 = element(chosen, first + 3) * features
            row4 = element(chosen, first + 4) * features
            row5 = element(chosen, first + 5) * features
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = filled_like(load_strip(panels, 0), 0)
            for feature in range(features):
                atoms = load_strip(panels, (panel * features + feature) * strip)
                sum0 += atoms * element(signals, row0 + feature)
                sum1 += atoms * element(signals, row1 + feature)
                sum2 += atoms * element(signals, row2 + feature)
                sum3 += atoms * element(signals, row3 + feature)
                sum4 += atoms * element(signals, row4 + feature)
                sum5 += atoms * element(signals, row5 + feature)
            # Fetching the next batch's signals now costs nothing beside the arithmetic.
            if panel == 0:
                prefetch_row(signals, (ahead + first) * features, STRIP_SIGNALS * features)
            to = first * width + panel * strip
            store(out, to, sum0)
            store(out, to + width, sum1)
            store(out, to + 2 * width, sum2)
            store(out, to + 3 * width, sum3)
            store(out, to + 4 * width, sum4)
            store(out, to + 5 * width, sum5)


@inlined
def best_atom(peaks: Any, correlations: np.ndarray, start: int, width: int) -> int:
    """The atom with the largest absolute correlation in a row.

    `peaks` is a tile with the largest size in each lane, so only one lane has to be searched.
    """
    short_loops()
    top = largest(peaks)
    atom = other = lowest_bit(~lanes_below(peaks, top))
    while other < width:
        atom = other if abs(element(correlations, start + other)) >= top else atom
        other += tile_length(correlations)
    return atom
