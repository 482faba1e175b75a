"""Clipped noise: where a file clips, and the bias that this leaves in shadows and highlights.

A denoiser returns the mean of the clipped values, which lies further from the bound than the true
value does. Foi (2009) inverts that mean; so do we.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from dldenoise.kernels.compiling import kernel

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-math.inf, math.inf)
CLIPPING_HALO = 7
_LEAST_PILE = 8
_SAMPLES = 2**16
# Past this many sigmas from a bound there is no bias. The table has so many entries to a sigma.
_REACH, _ENTRIES = 4, 128


class ClippedNormal(NamedTuple):
    """A table of max(0, level + unit normal noise), by rising level."""

    level: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


@cache
def clipped_normal() -> ClippedNormal:
    level = np.linspace(-3, 5, 401)
    kept = np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in level])
    density = np.exp(-(level**2) / 2) / math.sqrt(2 * math.pi)
    mean = level * kept + density
    return ClippedNormal(level, mean, level * mean + kept - mean**2)


def find_bounds(windows: Sequence[np.ndarray], value_range: Bounds | None) -> Bounds:
    """Where the pixels clip: at an extreme where they pile up, or else at the type's range.

    Piles reveal 12-bit data in a 16-bit file, and floating-point data clipped to [0, 1].
    """
    low, high = value_range or UNBOUNDED
    step = sum(window.size for window in windows) // _SAMPLES | 1
    values = np.concatenate([window[::step].ravel() for window in windows])
    values = values[np.isfinite(values)]
    if values.size == 0:
        return low, high
    least, most = float(values.min()), float(values.max())
    inner = values[(values > least) & (values < most)]
    if inner.size == 0:
        return low, high

    def piles_up(extreme: float, neighbour: float) -> bool:
        count = np.count_nonzero(values == extreme)
        return bool(count >= _LEAST_PILE and count >= 2 * np.count_nonzero(inner == neighbour))

    return (
        least if piles_up(least, inner.min()) else low,
        most if piles_up(most, inner.max()) else high,
    )


def surviving_variance(means: np.ndarray, sigmas: np.ndarray | float, bounds: Bounds) -> np.ndarray:
    """The share of the variance that clipping leaves at these means, given each bound's sigma."""
    table = clipped_normal()
    below, above = (
        np.interp(np.abs(means - bound) / sigma, table.mean, table.variance)
        for bound, sigma in zip(bounds, np.broadcast_to(sigmas, 2).tolist(), strict=True)
    )
    return below * above


def remove_clipping_bias(
    means: np.ndarray,
    pixels: np.ndarray,
    bounds: Bounds,
    sigmas_at: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """The true values whose noisy, clipped `pixels` have these means."""
    corrected = means.copy(order="K")
    for bound, inward in zip(bounds, (1, -1), strict=True):
        if math.isinf(bound):
            continue
        for colour, sigma in enumerate(sigmas_at(np.full(pixels.shape[-1], bound))):
            if sigma > 0 and (hits := pixels[..., colour] == bound).any():
                # Where no pixel nearby was clipped there is no bias, whatever the model expects.
                near, plane = _widen(_widen(hits, -1), -2).ravel(), corrected[..., colour]
                values = plane.ravel()
                _subtract_bias(values, near, float(bound), inward * float(sigma), _biases())
                plane[...] = values.reshape(plane.shape)
    return corrected


@cache
def _biases() -> np.ndarray:
    """The bias at evenly spaced distances of the mean from the bound, all in sigmas."""
    table, distances = clipped_normal(), np.arange(_REACH * _ENTRIES + 2) / _ENTRIES
    return np.minimum(np.interp(distances, table.mean, table.mean - table.level), distances)


@kernel
def _subtract_bias(
    values: np.ndarray, near: np.ndarray, bound: float, sigma: float, biases: np.ndarray
) -> None:
    """`sigma` is negative for an upper bound."""
    for at in range(len(values)):
        place = (values[at] - bound) / sigma * _ENTRIES
        if near[at] and 0 < place < _REACH * _ENTRIES:
            index = int(place)
            rise = biases[index + 1] - biases[index]
            values[at] -= sigma * (biases[index] + (place - index) * rise)


def _widen(marks: np.ndarray, axis: int) -> np.ndarray:
    """Spread marks by `CLIPPING_HALO` pixels each way along an axis, doubling the reach."""
    wide = np.moveaxis(marks.copy(), axis, 0)
    for power in range(CLIPPING_HALO.bit_length()):
        wide[1 << power :] |= wide[: -(1 << power)]
        wide[: -(1 << power)] |= wide[1 << power :]
    return np.moveaxis(wide, 0, axis)
