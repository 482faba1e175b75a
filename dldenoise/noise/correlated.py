"""Noise that a camera has demosaiced, toned and compressed, or that a detector has smeared.

It is made white in three steps: a tone curve evens out its strength, a rotation separates its
colours, and a filter flattens the spectrum of each.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dldenoise.kernels.threads import map_blocks
from dldenoise.noise.clipping import UNBOUNDED, Bounds
from dldenoise.noise.model import NoiseModel, in_words

_BLUR = 1.5
# How many times too strong the denoiser is told that the noise is, at the coarsest and the finest
# detail. Edges and JPEG blocks carry more noise than the flat places where it is measured.
_EMPHASIS = (1.0, 1.2)
_COLOUR_EMPHASIS = (1.3, 1.3)
# Values this many times the noise past the picture's range, such as marks for missing data, stay
# out of the filter, whose rounding errors would spread them.
_WILD = 1e5
#: Where `parameters` lists the spectrum, in cycles a pixel.
_LISTED = np.array([0, 1, 2, 4, 8, 16, 24, 32]) / 64


class _Tangent(NamedTuple):
    """The tone curve's tangent at each pixel's local mean."""

    mean: np.ndarray
    tone: np.ndarray
    strength: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class CorrelatedNoise(NoiseModel):
    """Noise with a spectrum for each colour component, and a strength that follows brightness."""

    name = "correlated"
    #: Shaped (colours, knots): rising values, and the noise there relative to its average.
    knots: np.ndarray
    strengths: np.ndarray
    #: Orthonormal rows: the mixtures of colours whose noise is independent.
    basis: np.ndarray
    #: Shaped (components, down, across), at even steps from 0 to half a cycle a pixel: the sigma
    #: of the white noise that would be as strong at that frequency.
    spectra: np.ndarray
    bounds: Bounds = UNBOUNDED

    @cached_property
    def sigmas(self) -> np.ndarray:
        unit = self.spectra.max() or 1.0
        middles = interpolation(np.arange(0.5, self.spectra.shape[-1] - 1), self.spectra.shape[-1])
        variances = np.mean((middles @ self.spectra @ middles.T / unit) ** 2, axis=(1, 2))
        return unit * np.sqrt(variances @ self.basis**2)

    @property
    def halo(self) -> int:
        return 24

    @property
    def mixes_colours(self) -> bool:
        return bool(np.count_nonzero(self.basis) > len(self.basis))

    def sigmas_at(self, values: np.ndarray) -> np.ndarray:
        curves = zip(np.moveaxis(values, -1, 0), self.knots, self.strengths, strict=True)
        return self.sigmas * np.stack([np.interp(*curve) for curve in curves], axis=-1)

    def spectrum_at(self, frequencies: np.ndarray) -> np.ndarray:
        size, angles = self.spectra.shape[-1], np.linspace(0, np.pi / 2, 9)
        down, across = (
            interpolation(2 * (size - 1) * np.outer(frequencies, part), size)
            for part in (np.sin(angles), np.cos(angles))
        )
        return np.einsum("fay,cyx,fax->cf", down, self.spectra, across) / len(angles)

    def whiten(self, pixels: np.ndarray) -> np.ndarray:
        planes = self._tame(pixels)

        def even_out(colour: int) -> np.ndarray:
            tangent = self._tangent(planes[colour], colour)
            return tangent.tone + (planes[colour] - tangent.mean) / tangent.strength

        even = np.stack(map_blocks(even_out, range(len(planes))))
        return np.moveaxis(self._filter(even, np.divide), 0, -1)

    def _unwhiten(self, denoised: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        planes, even = self._tame(pixels), self._filter(np.moveaxis(denoised, -1, 0), np.multiply)

        def untone(colour: int) -> np.ndarray:
            tangent = self._tangent(planes[colour], colour)
            wild_part = pixels[..., colour] - planes[colour]
            return tangent.mean + (even[colour] - tangent.tone) * tangent.strength + wild_part

        return np.stack(map_blocks(untone, range(len(planes))), axis=-1)

    def _tame(self, pixels: np.ndarray) -> np.ndarray:
        reach = _WILD * self.spectra.max()
        planes = np.moveaxis(pixels, -1, 0).astype(float, order="C")
        return planes.clip(self.knots.min() - reach, self.knots.max() + reach, out=planes)

    def _tangent(self, plane: np.ndarray, colour: int) -> _Tangent:
        """Noise goes through the tangent, as the curve itself would bias its mean."""
        from scipy import ndimage

        knots, strengths = self.knots[colour], self.strengths[colour]
        tones = np.cumsum(
            np.diff(knots, prepend=knots[0]) * 2 / (strengths + np.roll(strengths, 1))
        )
        mean = ndimage.gaussian_filter(plane, _BLUR, axes=(-2, -1), truncate=2.5)
        mean.clip(knots[0], knots[-1], out=mean)
        # As one complex table, both are read with one search.
        found = np.interp(mean, knots, tones + 1j * strengths)
        return _Tangent(mean, found.real, found.imag)

    def _filter(self, planes: np.ndarray, apply: np.ufunc) -> np.ndarray:
        """Divide or multiply by the spectra. Cosines mirror the edges, so this inverts exactly."""
        from scipy import fft

        size = self.spectra.shape[-1]
        down, across = (
            interpolation(np.arange(side) * (size - 1) / side, size) for side in planes.shape[-2:]
        )
        radii = np.hypot.outer(*[np.linspace(0, 1, size)] * 2)
        components = np.tensordot(self.basis, planes, 1) if self.mixes_colours else planes

        def filter_one(index: int) -> np.ndarray:
            emphasis = _COLOUR_EMPHASIS if index and self.mixes_colours else _EMPHASIS
            table = self.spectra[index] if self.spectra[index].any() else self.spectra.max(axis=0)
            response = down @ (table * np.interp(radii, (0, 1), emphasis)) @ across.T
            cosines = fft.dctn(components[index], axes=(-2, -1))
            return fft.idctn(apply(cosines, response, out=cosines), axes=(-2, -1), overwrite_x=True)

        filtered = np.stack(map_blocks(filter_one, range(len(components))))
        return np.tensordot(self.basis.T, filtered, 1) if self.mixes_colours else filtered

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {
            "brightness": self.knots[:, ::4].tolist(),
            "sigma_by_brightness": self.sigmas_at(self.knots[:, ::4].T).T.tolist(),
            "components": self.basis.tolist(),
            "frequency": _LISTED.tolist(),
            "sigma_by_frequency": self.spectrum_at(_LISTED).tolist(),
        }

    def describe(self) -> str:
        levels = self.spectrum_at(np.array([0.45, 0.06]))
        fine, coarse = levels[0] if self.mixes_colours else levels.max(axis=0)
        text = (
            f"correlated noise, sigma {in_words(self.sigma)} on average; like white noise of "
            f"{in_words(fine)} in fine detail and {in_words(coarse)} in coarse"
        )
        if self.mixes_colours:
            text += f", and of {in_words(self.spectrum_at(np.array([0.02]))[1:].max())} in colour"
            text += " blotches"
        return text


def interpolation(positions: np.ndarray, count: int) -> np.ndarray:
    """The weights, along a new last axis, that read a table of `count` entries between them."""
    return np.maximum(1 - np.abs(positions.clip(0, count - 1)[..., None] - np.arange(count)), 0)
