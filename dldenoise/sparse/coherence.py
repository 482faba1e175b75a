"""How alike a dictionary's atoms are."""

from typing import NamedTuple

import numpy as np

_BLOCK_ATOMS = 512


class Coherence(NamedTuple):
    """Absolute cosines between pairs of different atoms. Both are 0 if there is no pair."""

    largest: float
    mean: float


def coherence(dictionary: np.ndarray) -> Coherence:
    """Atoms are the first axis, and may have any length. Zero atoms do not count."""
    atoms = dictionary.reshape(len(dictionary), -1)
    atoms = atoms[atoms.any(axis=1)].astype(np.float64)
    atoms /= np.abs(atoms).max(axis=1, keepdims=True)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    largest = total = 0.0
    for first in range(0, len(atoms), _BLOCK_ATOMS):
        cosines = np.triu(np.abs(atoms[first : first + _BLOCK_ATOMS] @ atoms[first:].T), 1)
        largest, total = max(largest, cosines.max()), total + cosines.sum()
    pairs = len(atoms) * (len(atoms) - 1) // 2
    return Coherence(min(float(largest), 1.0), float(total) / max(pairs, 1))
