"""The training problems of Smith and Elad's figures 1 and 2."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.common import load_images
from dldenoise import sparse_encode


class Problem(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    start: np.ndarray  # unit atoms drawn from the training patches
    sparsity: int

    def test_error(self, atoms: np.ndarray, codes=None) -> float:
        """The root mean square error of the test patches: by default, as OMP codes them."""
        if codes is None:
            codes = sparse_encode(self.test, atoms, n_nonzero_coefs=self.sparsity)
        return float(np.sqrt(np.mean(np.square(self.test - codes @ atoms), dtype=float)))


def make_problem(
    size: int, train: int = 50_000, test: int = 10_000, *, busiest: bool = True
) -> Problem:
    """Distinct patches of Set12 without their means, and the paper's n = 3d and k = d/10.

    Each image gives as many: those with the highest variance, or else random ones.
    """
    rng = np.random.default_rng(0)
    images = load_images("set12").values()
    drawn = []
    for image in images:
        windows = sliding_window_view(image, (size, size))
        rows, columns = windows.shape[:2]
        scores = _variances(image, size) if busiest else rng.random((rows, columns))
        places = np.argsort(-scores, axis=None)[: math.ceil((train + test) / len(images))]
        drawn.append(windows[places // columns, places % columns].reshape(len(places), -1))
    patches = rng.permutation(np.concatenate(drawn)).astype(np.float32)
    patches -= patches.mean(axis=1, keepdims=True)
    start = patches[np.flatnonzero(patches[:train].any(axis=1))[: 3 * size**2]]
    start /= np.linalg.norm(start, axis=1, keepdims=True)
    return Problem(patches[:train], patches[train : train + test], start, (size**2 + 5) // 10)


def _variances(image: np.ndarray, size: int) -> np.ndarray:
    powers = np.stack([image, np.square(image, dtype=float)])
    for axis in (1, 2):
        powers = sliding_window_view(powers, size, axis).mean(axis=-1)
    return powers[1] - powers[0] ** 2
