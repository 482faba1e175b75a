"""What the pursuits' kernels work on: their rules, and a batch of signals with their codes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dldenoise.kernels.memory import aligned_empty
from dldenoise.sparse.correlation import STRIP_SIGNALS

#: Signals that are correlated together, and coded while their correlations are still in cache.
BATCH = 4 * STRIP_SIGNALS


class Rules(NamedTuple):
    """When to add atoms, drop them and stop."""

    most_atoms: int
    bound: float  #: on the squared error; −∞ for none
    rounding: float  #: a correlation below this share of the signal's length means nothing
    least_distance: float  #: an atom this near (squared) to the support's span adds only rounding
    rounds: int  #: CoefROMP's most rounds of adding and pruning; 0 is plain OMP
    group: int  #: atoms added in a round
    most_kept: int  #: atoms left after a round
    threshold: float  #: smaller coefficients are dropped; 0 in the fixed-sparsity form
    finish: bool  #: whether OMP goes on from where CoefROMP stops


class Batch(NamedTuple):
    """A row for each of the signals that are being coded."""

    signals: np.ndarray  #: which of the block's signals it is
    correlations: np.ndarray  #: with every atom
    energies: np.ndarray  #: float64: the signal's squared length
    is_final: np.ndarray  #: whether the code needs no more work
    sizes: np.ndarray  #: how many atoms are in use
    supports: np.ndarray  #: those atoms
    weights: np.ndarray  #: their coefficients, as unit atoms


def new_batch(capacity: int, width: int, dtype: DTypeLike) -> Batch:
    """Room for codes of up to `capacity` of `width` atoms."""
    return Batch(
        np.empty(BATCH, np.int64),
        aligned_empty((BATCH, width), dtype),
        np.empty(BATCH),
        np.empty(BATCH, np.int8),
        np.empty(BATCH, np.int64),
        np.empty((BATCH, capacity), np.int64),
        np.empty((BATCH, capacity), dtype),
    )
