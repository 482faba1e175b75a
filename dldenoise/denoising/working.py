"""The space that the denoiser works in: unit white noise, no offset, and uncorrelated colours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dldenoise.denoising.holes import fill_smoothly, stand_in_noise
from dldenoise.denoising.resampling import binned
from dldenoise.noise.model import NoiseModel

#: Smaller images are padded to this side, so that patches and their groups fit.
LEAST_SIDE = 20
#: Past this many times the noise, float32 cannot tell a patch's energy from its error.
_FLOAT32_RANGE = 500
#: Values are rounded to this share of the noise. An image that is scaled or shifted then gives the
#: same numbers, and so the same choices of atoms and matches.
_GRAIN = 2.0**-12
#: Far past any real signal, and its sixth power still fits in float64.
_WIDEST_RANGE = 1e30
_TYPICAL_CONTRAST = 50


@dataclass(frozen=True, eq=False)
class WorkingSpace:
    """Takes frames from (height, width, colours) to (components, height, width), and back."""

    noise: NoiseModel
    basis: np.ndarray  #: orthonormal rows, the component with the most detail first
    scales: np.ndarray  #: each component's noise after whitening
    #: The sigma that would hide as much of an ordinary 8-bit photo. Presets follow it.
    level: float

    @classmethod
    def fit(cls, noise: NoiseModel, white: Sequence[np.ndarray], boost: float) -> "WorkingSpace":
        """Choose the space for windows that `noise` has whitened, taking it `boost` times over."""
        colours = white[0].shape[-1]
        coarse = [binned(np.moveaxis(window, -1, 0), min(2, *window.shape[:2])) for window in white]
        steps = np.hstack(
            [np.diff(image, axis=axis).reshape(colours, -1) for image in coarse for axis in (1, 2)]
        )
        # Limiting each step's length keeps a few hot pixels from choosing the basis.
        steps /= np.maximum(np.abs(steps).max(axis=0) / 8, 1)
        basis = np.linalg.eigh(steps @ steps.T)[1].T[::-1].copy()
        basis *= np.sign(basis[range(colours), np.abs(basis).argmax(axis=1)])[:, None]
        scales = np.full(colours, float(boost))
        if colours > 1 and all((window == window[..., :1]).all() for window in white):
            # A grey picture saved as colour has the same noise in each, which adds up.
            scales[0] *= np.sqrt(colours)
        tones = np.hstack([basis[0] @ window.reshape(colours, -1) for window in coarse]) / scales[0]
        spread = np.ptp(np.quantile(tones[:: len(tones) // 20_000 + 1], [0.05, 0.95])) / 3.3
        contrast = np.sqrt(max(min(spread, 1e3) ** 2 - 0.25, 0.1))
        return cls(noise, basis, scales, round(_TYPICAL_CONTRAST / contrast, 1))

    def enter(self, white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A whitened frame's components, in float64, and the offset that was taken from each."""
        components = np.tensordot(self.basis / self.scales[:, None], white, (1, 2))
        return components, np.median(components[:, ::8, ::8], axis=(1, 2), keepdims=True)

    def leave(self, components: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Denoised components in the units of the `pixels` that they came from."""
        white = np.tensordot(components, self.basis * self.scales[:, None], (0, 0))
        return self.noise.restore(white, pixels)

    def to_components(self, atoms: np.ndarray) -> np.ndarray:
        """Rotate atoms, shaped (atoms, colours, size, size), from the file's colours."""
        return np.einsum("kc,acyx->akyx", self.basis, atoms)

    def to_colours(self, atoms: np.ndarray) -> np.ndarray:
        return np.einsum("kc,akyx->acyx", self.basis, atoms)


def whiten_filled(noise: NoiseModel, pixels: np.ndarray, seed: int) -> np.ndarray:
    """Whiten a frame whose unknown pixels are NaN. Those become smooth, plus unit noise."""
    white = np.clip(noise.whiten(fill_smoothly(pixels)), -_WIDEST_RANGE, _WIDEST_RANGE)
    holes = np.isnan(pixels)
    return white + holes * stand_in_noise(white.shape, seed) if holes.any() else white


def pad_small(pixels: np.ndarray, patch_size: int | None) -> np.ndarray:
    """Extend a frame that is too small for the denoiser with unknown pixels."""
    short = [(0, max(LEAST_SIDE, patch_size or 0, size) - size) for size in pixels.shape[:2]]
    return np.pad(pixels, [*short, (0, 0)], constant_values=np.nan) if np.any(short) else pixels


def settle(frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Round components that have no offset, and give them the narrowest type that is safe."""
    widest = max(max(frame.max(), -frame.min()) for frame in frames)
    dtype = np.float32 if widest < _FLOAT32_RANGE else np.float64
    return [np.rint(frame / _GRAIN).astype(dtype) * dtype(_GRAIN) for frame in frames]
