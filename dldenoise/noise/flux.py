"""Keep intensities quantitative through a transform that is not linear.

Smoothing detail under a square root darkens it by about a percent, whatever the inverse. So the
local mean of what was removed is put back.
"""

import numpy as np

FLUX_HALO = 12


def keep_local_means(restored: np.ndarray, pixels: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Shift `restored` to the pixels' local means. No pixel counts for over `most`, by colour."""
    removed = np.clip(pixels - restored, -most, most)
    return restored + _box_mean(_box_mean(removed, -2), -3)


def _box_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Mirroring the edges keeps the sum."""
    side = 2 * FLUX_HALO + 1
    widths = [(0, 0)] * values.ndim
    widths[axis] = (FLUX_HALO + 1, FLUX_HALO)
    padded = np.pad(values / side, widths, mode="symmetric")
    sums = np.moveaxis(np.cumsum(padded, axis, out=padded), axis, 0)
    return np.moveaxis(sums[side:] - sums[:-side], 0, axis)
