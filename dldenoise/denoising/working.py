"""The space that the denoiser works in: unit white noise, no offset, and uncorrelated colours.

Images there are shaped (components, frames, height, width).
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dldenoise.denoising.frames import Frames
from dldenoise.denoising.resampling import binned
from dldenoise.kernels.threads import map_blocks
from dldenoise.noise.correlated import CorrelatedNoise
from dldenoise.noise.model import NoiseModel

#: Past this many times the noise, float32 cannot tell a patch's energy from its error.
_FLOAT32_RANGE = 500
#: Values are rounded to this share of the noise. An image that is scaled or shifted then gives the
#: same numbers, and so the same choices of atoms and matches. The nudge moves the turning point
#: off one half, which round numbers would hit exactly.
_GRAIN, _NUDGE = 2.0**-9, math.pi / 1000
_TYPICAL_CONTRAST = 50
_FIT_SAMPLES = 8000
_BAND_PIXELS, _LEAST_BAND_ROWS = 2**16, 64


@dataclass(frozen=True, eq=False)
class WorkingSpace:
    """Takes frames to components, and back."""

    noise: NoiseModel
    #: Orthonormal rows, the component with the most detail first. A grey picture that was saved
    #: as colour has only one.
    basis: np.ndarray
    scale: float  #: the components' noise after whitening
    #: The sigma that would hide as much of an ordinary 8-bit photo. Presets follow it.
    level: float

    @classmethod
    def fit(cls, noise: NoiseModel, white: Sequence[np.ndarray], boost: float) -> "WorkingSpace":
        """Choose the space for windows from `whiten`, taking their noise `boost` times over."""
        spacing = math.ceil(math.sqrt(sum(window[0].size for window in white) / _FIT_SAMPLES))
        pixel, neighbour, here, below, beside = np.concatenate(
            [_survey(window[:, 0], spacing) for window in white], axis=-1, dtype=float
        )
        basis = _colour_basis(pixel, neighbour, np.hstack([below - here, beside - here]))
        # The colours of a grey picture have the same noise, which adds up.
        scale = boost * math.sqrt(len(pixel) / len(basis))
        tones = np.sort(basis[0] @ here) / scale
        spread = (tones[-1 - len(tones) // 20] - tones[len(tones) // 20]) / 3.3
        contrast = math.sqrt(max(min(spread, 1e3) ** 2 - 0.25, 0.1))
        return cls(noise, basis, scale, round(_TYPICAL_CONTRAST / contrast, 1))

    def enter(self, white: np.ndarray, blank: np.ndarray, seed: int) -> np.ndarray:
        """The components of whitened frames."""
        components = mix(self.basis / self.scale, white)
        if blank.any():
            # Without noise of their own, blank pixels would let their neighbours' pass for detail.
            where = blank.any(axis=-1)
            sigmas, rng = np.sqrt(blank[where].mean(axis=-1)), np.random.default_rng([seed, 1])
            for component in components:
                component[where] += sigmas * rng.standard_normal(len(sigmas))
        return components

    def leave(self, components: np.ndarray, pixels: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """A frame's denoised components, in the units of the float64 `pixels` they came from."""
        white = mix(self.basis.T * self.scale, components).astype(float)
        white += _offset(self.noise, centre)
        restored = self.noise.restore(np.moveaxis(white, 0, -1), pixels)
        if len(self.basis) < len(white):
            # Any colour in a grey picture, such as a label, is kept as it is.
            tint = pixels - pixels[..., :1]
            restored += tint - tint.mean(axis=-1, keepdims=True)
        return restored

    def to_components(self, atoms: np.ndarray) -> np.ndarray:
        """Rotate atoms, shaped (atoms, colours, size, size), from the file's colours."""
        return np.einsum("kc,acyx->akyx", self.basis, atoms)

    def to_colours(self, atoms: np.ndarray) -> np.ndarray:
        return np.einsum("kc,akyx->acyx", self.basis, atoms)


def whiten(noise: NoiseModel, frames: Frames) -> np.ndarray:
    """Planes of each colour with unit noise and no offset, in the narrowest type that is safe."""
    count, height, width, colours = frames.pixels.shape
    offset = _offset(noise, frames.centre)

    def whiten_band(band: tuple[int, slice]) -> np.ndarray:
        white = np.moveaxis(noise.whiten(as_planar(frames.pixels[band])), -1, 0) - offset
        white /= _GRAIN
        white += _NUDGE
        np.rint(white, out=white)
        white *= _GRAIN
        is_narrow = max(white.max(), -white.min()) < _FLOAT32_RANGE
        return white.astype(np.float32 if is_narrow else np.float64, order="C", copy=False)

    parts = map_blocks(whiten_band, bands(noise, range(count), range(height), width))
    return np.concatenate(parts, axis=1).reshape(colours, count, height, width)


def bands(noise: NoiseModel, frames: range, rows: range, width: int) -> list[tuple[int, slice]]:
    """Runs of rows that stay in the cache, and that threads can share."""
    most = max(_BAND_PIXELS // width, _LEAST_BAND_ROWS)
    # A filter takes whole frames, and shares out its own work.
    count = 1 if isinstance(noise, CorrelatedNoise) else math.ceil(len(rows) / most)
    edges = [rows.start + len(rows) * index // count for index in range(count + 1)]
    return [(frame, slice(*span)) for frame in frames for span in itertools.pairwise(edges)]


def as_planar(pixels: np.ndarray) -> np.ndarray:
    """The same pixels as float64, each colour in one piece. NumPy is slow along a short axis."""
    return np.moveaxis(np.moveaxis(pixels, -1, 0).astype(float, order="C"), 0, -1)


def mix(rows: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """A mixture of the planes for each row, in their type. Grey at its own scale is not copied."""
    rows = rows.astype(planes.dtype)
    if rows.size == 1:
        return planes if rows == 1 else planes * rows.item()
    return (rows @ planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])


def _offset(noise: NoiseModel, centre: np.ndarray) -> np.ndarray:
    return noise.whiten(centre[None, None]).reshape(-1, 1, 1)


def _survey(planes: np.ndarray, spacing: int) -> np.ndarray:
    """On a grid: a pixel, the next, the mean of their 2×2 block, and those below and beside it."""
    blocks = sliding_window_view(planes, (4, 4), (1, 2))[:, ::spacing, ::spacing]
    at = np.moveaxis(blocks, (3, 4), (0, 1)).reshape(4, 4, len(planes), -1)
    means = binned(at.transpose(2, 3, 0, 1), 2)
    return np.array([at[0, 0], at[0, 1], means[..., 0, 0], means[..., 1, 0], means[..., 0, 1]])


def _colour_basis(pixel: np.ndarray, neighbour: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The principal axes of the steps in colour, or the grey axis where even the noise is grey."""
    colours, changes = len(pixel), neighbour - pixel
    is_grey = (changes == changes[0]).all(axis=0)[changes.any(axis=0)]
    if colours == 1 or np.count_nonzero(is_grey) > 0.9 * len(is_grey):
        return np.full((1, colours), colours**-0.5)
    # Limiting each step's length keeps a few hot pixels from choosing the basis.
    steps = steps / np.maximum(np.abs(steps).max(axis=0) / 8, 1)
    basis = np.linalg.eigh(steps @ steps.T)[1].T[::-1]
    return basis * np.sign(basis[range(colours), np.abs(basis).argmax(axis=1)])[:, None]
