"""Put the atoms that do no work to better use."""

from collections.abc import Callable

import numpy as np

from dldenoise.kernels.threads import map_blocks
from dldenoise.sparse.codes import Codes
from dldenoise.sparse.correlation import product_runs, unit_rows

#: Two atoms with a larger absolute cosine are duplicates.
MOST_COSINE = 0.99


def replace_atoms(
    signals: np.ndarray, dictionary: np.ndarray, codes: Codes, measure: Callable[[], np.ndarray]
) -> tuple[np.ndarray, Codes]:
    """Replace unused and duplicate atoms by the signals whose errors `measure` finds largest.

    A duplicate's coefficients are set to zero, for the next pursuit to make good. An atom stays
    if every candidate would be a duplicate itself.
    """
    atoms = unit_rows(dictionary)[0].astype(np.float32)
    is_used = np.zeros(len(atoms), bool)
    is_used[codes.atoms] = True
    is_used &= atoms.any(axis=1)
    is_idle = ~is_used | _repeats(atoms * is_used[:, None])
    idle = np.flatnonzero(is_idle)
    if not len(idle) or not len(signals):
        return dictionary, codes
    errors, count = measure(), min(2 * len(idle) + 16, len(signals))
    worst = np.argpartition(-errors, count - 1)[:count]
    worst = worst[np.lexsort((worst, -errors[worst]))]
    candidates = unit_rows(signals[worst[errors[worst] > 0]])[0]
    is_new = ~_repeats(np.concatenate([atoms, candidates], dtype=np.float32), len(atoms))
    fresh = candidates[is_new & candidates.any(axis=1)][: len(idle)]
    # Duplicates go first, since an unused atom does no harm.
    replaced = idle[np.argsort(~is_used[idle], kind="stable")][: len(fresh)]
    dictionary = dictionary.copy()
    dictionary[replaced] = fresh
    if is_used[replaced].any():
        codes = codes.scaled(~np.isin(np.arange(len(atoms)), replaced))
    return dictionary, codes


def _repeats(atoms: np.ndarray, first: int = 0) -> np.ndarray:
    """For each unit atom from `first` on, whether it duplicates an earlier one."""
    repeats = np.zeros(len(atoms), bool)

    def mark(run: slice) -> None:
        start, stop = first + run.start, first + run.stop
        cosines = atoms[start:stop].copy() @ atoms[:stop].T
        later, earlier = np.divmod(np.flatnonzero(np.abs(cosines, out=cosines) > MOST_COSINE), stop)
        later += start
        repeats[later[earlier < later]] = True

    # The longest rows go first, so that the threads end together.
    map_blocks(mark, product_runs(len(atoms) - first, atoms)[::-1])
    return repeats[first:]
