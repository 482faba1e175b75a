"""White noise: the same strength at every brightness and frequency."""

from dataclasses import dataclass

import numpy as np

from dldenoise.noise.clipping import UNBOUNDED, Bounds
from dldenoise.noise.model import NoiseModel, divisors, in_words


@dataclass(frozen=True, eq=False, repr=False)
class WhiteNoise(NoiseModel):
    """Independent Gaussian noise, with a standard deviation for each colour."""

    name = "white"
    levels: np.ndarray
    bounds: Bounds = UNBOUNDED

    @property
    def sigmas(self) -> np.ndarray:
        return self.levels

    def sigmas_at(self, values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.levels, values.shape)

    def whiten(self, pixels: np.ndarray) -> np.ndarray:
        return pixels / divisors(self.levels)

    def _unwhiten(self, denoised: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        return denoised * divisors(self.levels)

    def describe(self) -> str:
        if self.sigma == 0:
            return "no measurable noise"
        by_channel = f" ({in_words(self.levels)} by channel)" if np.ptp(self.levels) else ""
        return f"white noise, sigma {in_words(self.sigma)}{by_channel}"
