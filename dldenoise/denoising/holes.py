"""Fill in pixels that hold no data, so that the denoiser can run over them."""

import numpy as np

from dldenoise.denoising.resampling import binned, doubled


def fill_smoothly(plane: np.ndarray, holes: np.ndarray, default: float = 0) -> None:
    """Give each hole the mean of the nearest known pixels, or `default` if there are none."""
    if holes.any():
        sums = np.where(holes, default, plane)
        sums -= default
        plane[holes] = _coarser(sums, (~holes).astype(np.float32))[holes] + default


def _coarser(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The means at half the scale. Where nothing is known, they come from coarser scales still."""
    shape, even = sums.shape, [(0, size % 2) for size in sums.shape]
    sums, weights = (4 * binned(np.pad(array, even), 2) for array in (sums, weights))
    means = sums / np.maximum(weights, 1)
    if means.size > 1 and not weights.all():
        means = np.where(weights > 0, means, _coarser(sums, weights))
    return doubled(means, shape)
