"""Photon noise, whose variance grows in a straight line with brightness.

The generalised Anscombe transform makes it white. Its inverse follows Mäkitalo and Foi (2013): a
denoiser returns the mean of the transformed values, so that mean is what has to be inverted.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dldenoise.noise.clipping import UNBOUNDED, Bounds, surviving_variance
from dldenoise.noise.flux import FLUX_HALO, keep_local_means
from dldenoise.noise.levels import Readings
from dldenoise.noise.model import NoiseModel, divisors, in_words

_SHIFT = 3 / 8
# A level line is stood in for by this many photons, whose noise is as good as white.
_MOST_PHOTONS = 1e6


@dataclass(frozen=True, eq=False, repr=False)
class PoissonNoise(NoiseModel):
    """Independent noise with variance gain × (value − offset), for each colour.

    The offset is the black level less read variance ÷ gain: one picture cannot tell the two apart.
    """

    name = "poisson"
    gains: np.ndarray
    offsets: np.ndarray
    #: Each colour's mean over the picture.
    means: np.ndarray
    bounds: Bounds = UNBOUNDED

    @property
    def sigmas(self) -> np.ndarray:
        return self.sigmas_at(self.means)

    @property
    def halo(self) -> int:
        return FLUX_HALO

    def sigmas_at(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(self.gains) * np.sqrt(np.maximum(values - self.offsets, 0))

    def whiten(self, pixels: np.ndarray) -> np.ndarray:
        return _anscombe((pixels - self.offsets) / divisors(self.gains))

    def _unwhiten(self, denoised: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        restored = unbiased_inverse(denoised) * divisors(self.gains) + self.offsets
        return keep_local_means(restored, pixels, 20 * (self.sigmas + self.gains))

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {"gain": self.gains.tolist(), "offset": self.offsets.tolist()}

    def describe(self) -> str:
        return (
            f"poisson noise, sigma {in_words(self.sigma)} on average, "
            f"gain {in_words(self.gains)}, offset {in_words(self.offsets)}"
        )


def _anscombe(photons: np.ndarray) -> np.ndarray:
    """Anscombe's root, carried on as a straight line below zero so that no value is lost."""
    return 2 * np.sqrt(np.maximum(photons, 0) + _SHIFT) + np.minimum(photons, 0) / math.sqrt(_SHIFT)


def unbiased_inverse(roots: np.ndarray) -> np.ndarray:
    """The photon rates whose counts have these mean roots."""
    floor = 2 * math.sqrt(_SHIFT)
    above = np.maximum(roots, floor)
    photons = (above / 2) ** 2 + np.interp(above, *_inverse_corrections())
    return photons + (roots - above) * math.sqrt(_SHIFT)


@cache
def _inverse_corrections() -> tuple[np.ndarray, np.ndarray]:
    """The mean root of Poisson counts, and what their rate exceeds a quarter of its square by."""
    rates, counts = np.linspace(0, 4, 60)[:, None] ** 2, np.arange(1, 60)
    chances = np.exp(-rates) * np.cumprod(np.insert(rates / counts, 0, 1, axis=1), axis=1)
    roots = chances @ _anscombe(np.arange(60))
    return roots, rates[:, 0] - (roots / 2) ** 2


class Line(NamedTuple):
    """A variance of gain × (value − offset)."""

    gain: float
    offset: float

    def clipping(self, bounds: Bounds) -> Bounds:
        """The bounds whose bias can be corrected: those where the noise is near to Gaussian.

        Counts that pile up at zero photons are not clipped at all.
        """
        low, high = bounds
        return (
            low if low - self.offset > self.gain else -math.inf,
            high if high - self.offset > 10 * self.gain else math.inf,
        )

    def surviving(self, means: np.ndarray, bounds: Bounds) -> np.ndarray:
        bounds = self.clipping(bounds)
        photons = np.clip((np.array(bounds) - self.offset) / self.gain, 1, _MOST_PHOTONS**2)
        return surviving_variance(means, self.gain * np.sqrt(photons), bounds)

    def variances(self, means: np.ndarray, bounds: Bounds) -> np.ndarray:
        """The variance, as clipping leaves it, of pixels with these means."""
        return self.gain * (means - self.offset) * self.surviving(means, bounds)


def fit_line(readings: Readings, bounds: Bounds) -> Line:
    """The rising line through the readings, giving little weight to those that stray from it."""
    means = readings.means
    shares = trust = np.ones(len(means))
    for _ in range(5):
        variances = readings.variances / shares
        weights = trust * (shares / readings.errors) ** 2
        centre, middle = (weights @ values / weights.sum() for values in (means, variances))
        moments = weights * (means - centre)
        slope = moments @ variances / (moments @ (means - centre)) if np.ptp(means) else 0.0
        gain = max(slope, math.sqrt(middle / _MOST_PHOTONS))
        line = Line(gain, centre - middle / gain)
        shares = line.surviving(means, bounds)
        trust = 1 / (1 + readings.misfits(line.variances(means, bounds)) ** 2 / 4)
    return line
