"""Remove noise that is too coarse for the denoiser's patches to see.

The lowest frequencies of a denoised plane are a small picture that still holds much of its white
noise. That is cleaned apart, and lends the plane its own lowest frequencies (Facciolo, Pierazzo
and Morel, 2017).
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dldenoise.noise.blocks import AREA, BASIS, SIDE
from dldenoise.noise.cosines import from_cosines, to_cosines

_REDUCTION = 4
_STEP = 2
# The small picture's say ends at this share of its own highest frequency.
_REACH = 0.8


def remove_blotches(cosines: np.ndarray, threshold: float) -> None:
    """Correct a plane's orthonormal cosine transform in place. The noise was unit."""
    height, width = (side // _REDUCTION for side in cosines.shape)
    if min(height, width) < 2:
        return
    lowest = cosines[:height, :width]
    small = _shrink(from_cosines(lowest), threshold)
    radii = np.hypot.outer(np.arange(height) / height, np.arange(width) / width)
    lowest += np.clip(2 - 2 * radii / _REACH, 0, 1) * (to_cosines(small) - lowest)


def _shrink(plane: np.ndarray, threshold: float) -> np.ndarray:
    """Suppress the small coefficients of overlapping blocks, and average the blocks."""
    padded = np.pad(plane, SIDE, mode="symmetric")
    blocks = sliding_window_view(padded, (SIDE, SIDE))[::_STEP, ::_STEP]
    rows, columns = blocks.shape[:2]
    cosines = BASIS @ blocks.reshape(-1, AREA).T
    gains = 1 - threshold**4 / (np.square(np.square(cosines)) + threshold**4)
    gains[0] = 1
    # A block that keeps fewer coefficients keeps less noise.
    weights = 1 / np.einsum("ij,ij->j", gains, gains)
    cleaned = (BASIS.T @ (cosines * gains * weights)).reshape(SIDE, SIDE, rows, columns)
    sums, totals = np.zeros_like(padded), np.zeros_like(padded)
    for top, left in np.ndindex(SIDE, SIDE):
        places = np.s_[top : top + _STEP * rows : _STEP, left : left + _STEP * columns : _STEP]
        sums[places] += cleaned[top, left]
        totals[places] += weights.reshape(rows, columns)
    return sums[SIDE:-SIDE, SIDE:-SIDE] / totals[SIDE:-SIDE, SIDE:-SIDE]
