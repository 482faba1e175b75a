"""What the pursuits' kernels work on: their rules, and a batch of signals with their codes."""

from typing import NamedTuple

import numpy as np

from dldenoise.kernels.memory import aligned_empty
from dldenoise.sparse.correlation import STRIP_SIGNALS, Atoms

_CACHED_BYTES = 2**17


class Rules(NamedTuple):
    """When to add atoms, drop them and stop."""

    most_atoms: int
    bound: float  #: on the squared error; −∞ for none
    most_energy: float  #: a signal with a larger squared length needs more precision
    rounding: float  #: a correlation below this share of the signal's length means nothing
    least_distance: float  #: an atom this near (squared) to the support's span adds only rounding
    rounds: int  #: CoefROMP's most rounds of adding and pruning; 0 is plain OMP
    group: int  #: atoms added in a round
    most_kept: int  #: atoms left after a round
    threshold: float  #: smaller coefficients are dropped; 0 in the fixed-sparsity form
    finish: bool  #: whether OMP goes on from where CoefROMP stops


class Batch(NamedTuple):
    """A row for each signal that is correlated, and then coded while that is still in cache."""

    signals: np.ndarray  #: which of the block's signals it is
    correlations: np.ndarray  #: with every atom
    energies: np.ndarray  #: float64: the signal's squared length
    is_final: np.ndarray  #: whether the code needs no more work
    sizes: np.ndarray  #: how many atoms are in use
    supports: np.ndarray  #: those atoms
    weights: np.ndarray  #: their coefficients, as unit atoms


def new_batch(capacity: int, atoms: Atoms) -> Batch:
    """Room for codes of up to `capacity` atoms."""
    # Each batch reads the whole dictionary, so a large one is better read by more signals at once.
    rows = STRIP_SIGNALS * (2 if atoms.panels.nbytes <= _CACHED_BYTES else 16)
    return Batch(
        np.empty(rows, np.int64),
        aligned_empty((rows, len(atoms.gram)), atoms.gram.dtype),
        np.empty(rows),
        np.empty(rows, np.int8),
        np.empty(rows, np.int64),
        np.empty((rows, capacity), np.int64),
        np.empty((rows, capacity), atoms.gram.dtype),
    )
