"""Dictionaries to start learning from. All have unit atoms as rows."""

import math

import numpy as np

from dldenoise.sparse.correlation import unit_rows


def cosine_dictionary(features: int, atoms: int) -> np.ndarray:
    """The redundant DCT in one dimension: a constant, then cosines with their means removed."""
    frequencies = np.arange(atoms) / atoms
    # The half-sample shift gives the orthogonal DCT-II. A redundant set is better without it,
    # because its atoms are then neither all even nor all odd about the centre.
    positions = np.arange(features) + (0.5 if atoms <= features else 0)
    cosines = np.cos(np.pi * np.outer(frequencies, positions))
    if features > 1:
        cosines[1:] -= cosines[1:].mean(axis=1, keepdims=True)
    return unit_rows(cosines)[0]


def dct_dictionary(patch_size: int, atoms: int, colours: int = 1) -> np.ndarray:
    """The redundant DCT for square patches, shaped (atoms, colours × patch_size²).

    An atom covers one colour. The first colour, taken to be the strongest, gets the redundancy,
    and each other colour at most a quarter of the atoms, up to a complete basis.
    """
    area = patch_size**2
    weak = min(atoms // (colours + 1), area)
    counts = [atoms - weak * (colours - 1)] + [weak] * (colours - 1)
    dictionary = np.zeros((atoms, colours, area))
    for colour, stop in enumerate(np.cumsum(counts)):
        dictionary[stop - counts[colour] : stop, colour] = _plane(patch_size, counts[colour])
    return dictionary.reshape(atoms, -1)


def sample_dictionary(signals: np.ndarray, atoms: int, rng: np.random.Generator) -> np.ndarray:
    """Signals drawn at random. Noise stands in for zero signals, and where there are too few."""
    dictionary = rng.standard_normal((atoms, signals.shape[1]))
    drawn = signals[rng.choice(len(signals), min(atoms, len(signals)), replace=False)]
    drawn = drawn[drawn.any(axis=1)]
    dictionary[: len(drawn)] = drawn
    return unit_rows(dictionary)[0].astype(signals.dtype)


def _plane(patch_size: int, atoms: int) -> np.ndarray:
    """The lowest `atoms` frequencies of the smallest separable DCT that has so many."""
    side = max(math.ceil(math.sqrt(atoms)), patch_size)
    cosines = cosine_dictionary(patch_size, side)
    down, across = np.divmod(np.arange(side**2), side)
    lowest = np.argsort(down**2 + across**2, kind="stable")[:atoms]
    products = cosines[down[lowest], :, None] * cosines[across[lowest], None, :]
    return products.reshape(atoms, patch_size**2)
