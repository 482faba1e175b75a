"""Noise that a camera has demosaiced, toned and compressed, or that a detector has smeared.

It is made white in three steps: a tone curve evens out its strength, a rotation separates its
colours, and a filter flattens the spectrum of each.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dldenoise.kernels.threads import map_blocks
from dldenoise.noise.blotches import remove_blotches
from dldenoise.noise.clipping import UNBOUNDED, Bounds
from dldenoise.noise.cosines import from_cosines, to_cosines
from dldenoise.noise.flux import keep_local_means
from dldenoise.noise.model import NoiseModel, in_words


class _Treatment(NamedTuple):
    """How hard a component is denoised. Fitted on `benchmarks.simulator`'s cameras."""

    #: How many times too strong the denoiser is told that coarse and fine noise are. Edges carry
    #: more noise than flat places, and too weak a figure costs far more than too strong a one.
    emphasis: tuple[float, float]
    #: The share of the coarse brightness noise that it is told of at every frequency. Whitening in
    #: full would magnify JPEG's and the mosaic's leavings until they passed for detail.
    floor: float
    blotch_threshold: float


_EMPHASIS_FREQUENCIES, _COARSE_FREQUENCY = (0.05, 0.2), np.array([0.12])
_BRIGHTNESS = _Treatment((0.9, 1.15), 0.5, 0.8)
_COLOUR = _Treatment((1.0, 1.2), 0.3, 1.2)
# Values this many times the noise past the picture's range, such as marks for missing data, stay
# out of the filter, whose rounding errors would spread them.
_WILD = 1e5
#: Where `parameters` lists the spectrum, in cycles a pixel.
_LISTED = np.array([0, 1, 2, 4, 8, 16, 24, 32]) / 64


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
        tones = _through_curves(np.moveaxis(pixels, -1, 0), *self._tone_curves)
        components = self._mix(self.basis, tones)

        def flatten(at: tuple[int, ...]) -> None:
            cosines = to_cosines(components[at])
            cosines /= self._response(at[0], cosines.shape)
            components[at] = from_cosines(cosines)

        map_blocks(flatten, np.ndindex(components.shape[:-2]))
        return np.moveaxis(self._mix(self.basis.T, components), 0, -1)

    def _unwhiten(self, denoised: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        components = np.array(self._mix(self.basis, np.moveaxis(denoised, -1, 0)))

        def recolour(at: tuple[int, ...]) -> None:
            cosines = to_cosines(components[at])
            remove_blotches(cosines, self._treatment(at[0]).blotch_threshold)
            cosines *= self._response(at[0], cosines.shape)
            components[at] = from_cosines(cosines)

        map_blocks(recolour, np.ndindex(components.shape[:-2]))
        values, tones = self._tone_curves
        restored = _through_curves(self._mix(self.basis.T, components), tones, values)
        restored = np.moveaxis(restored, 0, -1)
        np.copyto(restored, pixels, where=(pixels < values[:, 0]) | (pixels > values[:, -1]))
        if self.mixes_colours:
            # A photo's curve is gentle, and its local means are the very blotches to remove.
            return restored
        return keep_local_means(restored, pixels, 20 * self.sigmas)

    def _mix(self, rows: np.ndarray, planes: np.ndarray) -> np.ndarray:
        return np.tensordot(rows, planes, 1) if self.mixes_colours else planes

    def _treatment(self, component: int) -> _Treatment:
        return _COLOUR if component and self.mixes_colours else _BRIGHTNESS

    def _response(self, component: int, shape: tuple[int, ...]) -> np.ndarray:
        """The noise that the denoiser is told of, at each cosine of a plane."""
        table = self._told_spectra[component]
        size = len(table)
        down, across = (interpolation(np.arange(side) * (size - 1) / side, size) for side in shape)
        return down @ table @ across.T

    @cached_property
    def _told_spectra(self) -> list[np.ndarray]:
        frequencies = np.linspace(0, 0.5, self.spectra.shape[-1])
        radii, coarse = (
            np.hypot.outer(frequencies, frequencies),
            self.spectrum_at(_COARSE_FREQUENCY),
        )
        tables = []
        for component, table in enumerate(self.spectra):
            emphasis, floor, _ = self._treatment(component)
            least = floor * coarse[0 if self.mixes_colours else component]
            tables.append(
                np.hypot(table * np.interp(radii, _EMPHASIS_FREQUENCIES, emphasis), least)
            )
        # A colour without noise borrows the others'.
        return [table if table.any() else np.max(tables, axis=0) for table in tables]

    @cached_property
    def _tone_curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Values, and tones in which the noise is even. Straight lines carry on both ends."""
        reach = _WILD * self.spectra.max()
        values = np.hstack([self.knots[:, :1] - reach, self.knots, self.knots[:, -1:] + reach])
        strengths = np.pad(self.strengths, [(0, 0), (1, 1)], mode="edge")
        rises = 2 * np.diff(values) / (strengths[:, 1:] + strengths[:, :-1])
        rises = np.insert(rises, 0, -rises[:, 0], axis=1)
        return values, np.cumsum(rises, axis=1)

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


def _through_curves(planes: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    curves = zip(planes, before, after, strict=True)
    return np.stack(map_blocks(lambda curve: np.interp(*curve), curves))


def interpolation(positions: np.ndarray, count: int) -> np.ndarray:
    """The weights, along a new last axis, that read a table of `count` entries between them."""
    return np.maximum(1 - np.abs(positions.clip(0, count - 1)[..., None] - np.arange(count)), 0)
