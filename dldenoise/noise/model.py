"""What every noise model offers to the pipeline and to users."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from dldenoise.noise.clipping import CLIPPING_HALO, Bounds, remove_clipping_bias


class NoiseModel(ABC):
    """The noise of one picture. Pixels are shaped (..., H, W, colours), in the file's units."""

    name: ClassVar[str]
    #: The values at which the file clips, which may be infinite.
    bounds: Bounds

    @property
    @abstractmethod
    def sigmas(self) -> np.ndarray:
        """Each colour's standard deviation over the picture."""

    @property
    def sigma(self) -> float:
        """The standard deviation over the whole picture. Zero means nothing to remove."""
        return float(np.hypot.reduce(self.sigmas) / np.sqrt(len(self.sigmas)))

    @property
    def halo(self) -> int:
        """The pixels of context that `whiten` and `restore` need on each side."""
        return CLIPPING_HALO

    @abstractmethod
    def sigmas_at(self, values: np.ndarray) -> np.ndarray:
        """The standard deviation, before clipping, at brightnesses shaped (..., colours)."""

    def spectrum_at(self, frequencies: np.ndarray) -> np.ndarray:
        """By component, the sigma of white noise that is as strong at these cycles a pixel."""
        return np.outer(self.sigmas, np.ones(len(frequencies)))

    @abstractmethod
    def whiten(self, pixels: np.ndarray) -> np.ndarray:
        """Transform finite pixels so that their noise is white, with a sigma of one."""

    @abstractmethod
    def _unwhiten(self, denoised: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """The expected value of the pixels whose whitened form was denoised."""

    def restore(self, denoised: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Take the denoised form of `whiten(pixels)` back to the file's units, without bias."""
        restored = self._unwhiten(denoised, pixels)
        restored = remove_clipping_bias(restored, pixels, self.bounds, self.sigmas_at)
        return restored if self.sigmas.all() else np.where(self.sigmas > 0, restored, pixels)

    def parameters(self) -> dict[str, Any]:
        """The model as plain numbers, for JSON."""
        return {"model": self.name, "sigma": self.sigma, "channel_sigmas": self.sigmas.tolist()}

    @abstractmethod
    def describe(self) -> str:
        """The model in one line of plain words and numbers."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.describe()}>"


def in_words(numbers: np.ndarray | float) -> str:
    """Numbers to three figures, without an exponent for ordinary counts."""
    return ", ".join(f"{float(f'{number:.3g}'):g}" for number in np.atleast_1d(numbers))


def divisors(scales: np.ndarray) -> np.ndarray:
    """Scales that are safe to divide by: a colour without noise borrows the largest."""
    return np.where(scales > 0, scales, scales.max() or 1.0)
