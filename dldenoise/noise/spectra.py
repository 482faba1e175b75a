"""Measure correlated noise: its curve against brightness, and the spectrum of each component.

The constants were fitted on `benchmarks.simulator`'s cameras and on clean tuning images.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dldenoise.noise.blocks import SIDE, Blocks, cut_blocks
from dldenoise.noise.correlated import interpolation
from dldenoise.noise.levels import brightness_steps, without_leak
from dldenoise.noise.rings import FREQUENCIES, Rings
from dldenoise.noise.texture import texture_excess

KNOTS = 33
_BINNING = 4
_FREQUENCIES = np.concatenate([FREQUENCIES[:2] / _BINNING, FREQUENCIES])
_STEPS = 32
_MOST_STRENGTH = 3
# How much of the discount for texture applies: by ring, to colour, and to the white floor.
_DEPTH = np.linspace(1, 1.2, 9)
_COLOUR_DEPTH, _FLOOR_DEPTH = 0.36, 0.5
# For brightness and for colour: how far, as a logarithm, each of the four coarsest readings may
# exceed the next, and what share of that one's own rise it may add.
_RISES = [([0.05, 0.05, 0.1, 0.15], 0.3), ([0.3, 0.4, 0.7, 0.7], 0.8)]
# The filter's range, within a component and between them.
_WEAKEST, _WEAKEST_COMPONENT = 0.03, 0.01


class Curve(NamedTuple):
    """The noise's relative strength at rising brightnesses, in the blocks' unit."""

    knots: np.ndarray
    strengths: np.ndarray

    def at(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.knots, self.strengths)


def measure_spectra(
    windows: Sequence[np.ndarray],
    blocks: Blocks,
    basis: np.ndarray,
    curve: Curve | None = None,
) -> tuple[Curve, np.ndarray, float]:
    """The curve, unless it is known; the spectra; and how much noise they hold over the floor."""
    is_known = curve is not None
    curve = curve or _fit_curve(blocks, basis)
    rings = Rings.of(blocks, basis, curve.at(blocks.means))
    quiet = rings.quietest()
    texture = texture_excess(blocks, rings, quiet)

    fine = np.sqrt(quiet.variances)
    coarse = _read_blotches(windows, blocks.unit, basis, curve, fine[:, :2])
    levels = np.hstack([coarse, fine])
    levels = np.array([_level_out(row, *_RISES[min(at, 1)]) for at, row in enumerate(levels)])
    # Whatever else is texture, a spectrum that levels out at the finest rings is noise there.
    floor = np.sqrt(without_leak(quiet.variances[:, -1], quiet.variances[:, -3]))[:, None]
    floor *= np.exp(-texture * _FLOOR_DEPTH * np.log(fine[:, -3:-2] / fine[:, -1:]).clip(0, 1))
    depth = np.array([_DEPTH] + [np.full_like(_DEPTH, _COLOUR_DEPTH)] * (len(levels) - 1))
    levels = np.maximum(levels * np.exp(-texture * depth), np.minimum(levels, floor))
    excess = float(np.max(np.sqrt(np.mean(levels[:, 3:] ** 2, axis=1)) / fine[:, -1]))
    levels = np.maximum(levels, _WEAKEST * levels.max(axis=1, keepdims=True))
    levels = np.maximum(levels, _WEAKEST_COMPONENT * levels.max())

    scale = np.exp(np.log(curve.at(blocks.means.mean(axis=0)[quiet.blocks[0]])).mean())
    strengths = curve.strengths / scale
    if not is_known:
        # Texture can only make a brightness look noisier than the quietest one.
        strengths = np.minimum(strengths, strengths ** np.exp(-texture))
    skew = rings.skew(quiet) * np.exp(-texture)
    return Curve(curve.knots, strengths), _spread(scale * levels, skew), excess


def _level_out(levels: np.ndarray, rises: list[float], carried: float) -> np.ndarray:
    """Noise rises ever more slowly toward low frequencies. Past that, it is the picture."""
    logarithms = np.log(levels)
    for ring in reversed(range(len(rises))):
        finer, finest = logarithms[ring + 1 : ring + 3]
        most = finer + rises[ring] + carried * max(finer - finest, 0)
        # The binned picture's readings are too few to be believed when they fall.
        logarithms[ring] = np.clip(logarithms[ring], finer if ring < 2 else -np.inf, most)
    return np.exp(logarithms)


def _fit_curve(blocks: Blocks, basis: np.ndarray) -> Curve:
    """A smooth curve that keeps to the lower readings, since texture only adds."""
    rings = Rings.of(blocks, basis)
    quiet = rings.quietest()
    relative = rings.powers[0] / quiet.variances[0, :, None]
    low, middle = [0.4, 0.6] @ relative[:2], [0.2, 0.3, 0.3, 0.2] @ relative[2:6]
    activity, means = 0.6 * quiet.around + 0.4 * low, blocks.means.mean(axis=0)
    rows = []
    for step in brightness_steps(means[rings.among], 24 * blocks.overlap):
        group = rings.among[step]
        count = min(max(len(group) // 6, 8 * blocks.overlap), len(group))
        chosen = group[np.argpartition(activity[group], count - 1)[:count]]
        logarithms = np.log(middle[chosen] + 1e-6)
        tilt = max(np.log(low[chosen].sum() / middle[chosen].sum()), 0)
        unevenness = max(logarithms.var() - 0.15, 0)
        doubt = 0.05**2 + logarithms.var() / count + (0.4 * tilt) ** 2 + (0.5 * unevenness) ** 2
        rows.append((means[chosen].mean(), logarithms.mean() / 2, doubt))
    places, readings, doubts = np.array(rows).T

    knots = span_of(means[rings.among], np.linspace(0, 1, KNOTS))
    shares = interpolation((places - knots[0]) / (knots[1] - knots[0]), KNOTS)
    slopes, bends = (np.diff(np.eye(KNOTS), order, axis=0) for order in (1, 2))
    stiffness = 120 * slopes.T @ slopes + 4800 * bends.T @ bends
    weights = 1 / doubts
    for _ in range(3):
        weighted = shares.T * weights
        fitted = np.linalg.solve(weighted @ shares + stiffness, weighted @ readings)
        above = np.maximum(readings - shares @ fitted, 0)
        weights = 1 / doubts / (1 + above**2 / (doubts + 0.01))
    # Small print and the like are dark, even and busy, and would pass for noise in the shadows.
    typical = np.sort(np.interp(means[rings.among], knots, fitted))[len(rings.among) // 5]
    return Curve(knots, np.minimum(np.exp(fitted - typical), _MOST_STRENGTH))


def span_of(means: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Points at these shares of the way from the darkest blocks to the brightest, but for a few."""
    low, high = np.sort(means)[[len(means) // 500, -1 - len(means) // 500]]
    return low + shares * max(high - low, 1e-6 * abs(low), 1e-9)


def _read_blotches(
    windows: Sequence[np.ndarray],
    unit: float,
    basis: np.ndarray,
    curve: Curve,
    fallback: np.ndarray,
) -> np.ndarray:
    """The noise at the two coarsest rings of the binned picture."""
    blocks = cut_blocks([_binned(window) for window in windows], unit=unit)
    if blocks is None or blocks.usable.any(axis=0).sum() < 8:
        return fallback[:, [0, 0]]
    quiet = Rings.of(blocks, basis, curve.at(blocks.means)).quietest(least=12)
    return _BINNING * np.sqrt(quiet.variances[:, :2])


def _binned(window: np.ndarray) -> np.ndarray:
    height, width = (side // _BINNING for side in window.shape[:2])
    whole = window[: height * _BINNING, : width * _BINNING] / _BINNING**2
    rows = whole.reshape(height, _BINNING, width, _BINNING, window.shape[2]).sum(axis=1)
    return np.einsum("yxbc->yxc", rows)


def _spread(levels: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Levels by ring as a table over the frequencies down and across."""
    frequencies = np.linspace(0, 0.5, _STEPS + 1)
    radii = np.hypot.outer(frequencies, frequencies)
    round_part = np.array([np.interp(radii, _FREQUENCIES, row) for row in np.log(levels)])
    widen = interpolation(2 * SIDE * frequencies, SIDE)
    return np.exp(round_part + widen @ skew @ widen.T)
