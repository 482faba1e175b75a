"""Squared error and SSIM, added up a piece at a time so that a picture may be of any size.

SSIM is that of Wang et al. (2004) with a uniform 7×7 window, as scikit-image computes it by
default. Importing that takes longer than scoring a photo, and it needs the whole picture at once.
"""

import math
from dataclasses import dataclass

import numpy as np

WINDOW = 7
_PIECE = 2**14  # samples that stay in cache through every step


@dataclass(frozen=True)
class Mean:
    """A mean in the making. It leaves out values that are not finite."""

    total: float = 0.0
    count: int = 0

    @classmethod
    def of(cls, values: np.ndarray) -> "Mean":
        if not math.isfinite(total := values.sum()):
            values = values[np.isfinite(values)]
            total = values.sum()
        return cls(float(total), values.size)

    def __add__(self, other: "Mean") -> "Mean":
        return Mean(self.total + other.total, self.count + other.count)

    @property
    def value(self) -> float:
        return self.total / self.count if self.count else math.nan


def decibels(peak: float, squared_error: float) -> float:
    """PSNR. It is infinite without error, and NaN without a peak."""
    if squared_error == 0:
        return math.inf
    return 20 * math.log10(peak) - 10 * math.log10(squared_error) if peak > 0 else math.nan


def squared_error(image: np.ndarray, clean: np.ndarray) -> Mean:
    image, clean, total = image.reshape(-1), clean.reshape(-1), Mean()
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, image.size, _PIECE):
            piece = slice(start, start + _PIECE)
            total += Mean.of(np.subtract(image[piece], clean[piece], dtype=float) ** 2)
    return total


def similarity(image: np.ndarray, clean: np.ndarray, peak: float) -> Mean:
    """SSIM over every window that lies whole within two planes."""
    total = Mean()
    if min(image.shape) < WINDOW or not peak > 0:
        return total
    rows = max(_PIECE // image.shape[1], 2 * WINDOW)
    with np.errstate(invalid="ignore", over="ignore"):
        for top in range(0, len(image) - WINDOW + 1, rows):
            band = slice(top, top + rows + WINDOW - 1)
            scaled = (np.divide(plane[band], peak, dtype=float) for plane in (image, clean))
            total += Mean.of(_similarity_map(*scaled))
    return total


def _similarity_map(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    mean_x, mean_y = _window_means(x), _window_means(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    unbiased = WINDOW**2 / (WINDOW**2 - 1)
    covariance = unbiased * (_window_means(x * y) - product)
    variances = unbiased * (_window_means(x * x + y * y) - squares)
    c1, c2 = 0.01**2, 0.03**2
    return (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))


def _window_means(plane: np.ndarray) -> np.ndarray:
    for _ in range(2):
        twos = plane[:-1] + plane[1:]
        plane = (twos[:-5] + twos[2:-3] + twos[4:-1] + plane[6:]).T
    return plane / WINDOW**2
