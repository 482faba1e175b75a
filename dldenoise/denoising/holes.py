"""Fill in pixels that hold no data, so that the denoiser can run over them."""

import numpy as np

from dldenoise.denoising.resampling import binned, doubled


def fill_smoothly(pixels: np.ndarray) -> np.ndarray:
    """Replace the NaNs of (height, width, colours) by the mean of the nearest known pixels."""
    holes = np.isnan(pixels)
    if not holes.any():
        return pixels
    sums, weights = (np.moveaxis(a, -1, 0) for a in (np.where(holes, 0, pixels), 1.0 - holes))
    return np.where(holes, np.moveaxis(_spread(sums, weights), 0, -1), pixels)


def _spread(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted means that lean on ever coarser scales where the weights are short of one."""
    if weights.min() >= 1 or sums.shape[1:] == (1, 1):
        return sums / np.maximum(weights, 1)
    even = [(0, 0), *((0, size % 2) for size in sums.shape[1:])]
    coarse = _spread(*(4 * binned(np.pad(array, even), 2) for array in (sums, weights)))
    return np.where(weights > 0, sums / np.maximum(weights, 1), doubled(coarse, sums.shape))
