"""A better start for the learning loop, from many quick K-SVD steps on small random batches.

An update moves the atoms only as far as the old codes allow, however many signals it sees. Small
batches give more updates for the same work, and their jitter shakes the atoms out of poor minima.
The steps shrink to nothing, which averages the jitter away.
"""

from collections.abc import Callable

import numpy as np

from dldenoise.kernels.threads import use_threads
from dldenoise.sparse.codes import Codes
from dldenoise.sparse.correlation import unit_rows
from dldenoise.sparse.updates import update_ksvd

_PASSES = 3
_SIGNALS_AN_ATOM, _LEAST_BATCH = 12, 1024
_FIRST_STEP = 2.0  # in K-SVD's own steps


def online_start(
    signals: np.ndarray,
    start: np.ndarray,
    pursuit: Callable[[np.ndarray, np.ndarray], Codes],
    rng: np.random.Generator,
) -> np.ndarray:
    """Improve unit atoms in three passes, unless the signals are too few for two batches."""
    size = max(_SIGNALS_AN_ATOM * len(start), _LEAST_BATCH)
    batches = len(signals) // size
    if batches < 2:
        return start
    atoms, steps = start.astype(signals.dtype), _PASSES * batches
    with use_threads():
        for step in range(steps):
            if step % batches == 0:
                order = rng.permutation(len(signals))
            batch = signals.take(order[step % batches :: batches], axis=0)
            moved = update_ksvd(batch, atoms, pursuit(batch, atoms))[0] - atoms
            atoms += _FIRST_STEP * (1 - step / steps) * moved
            atoms[:] = unit_rows(atoms)[0]
    return atoms
