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

KNOTS = 33
_BINNING = 4
_FREQUENCIES = np.concatenate([FREQUENCIES[:2] / _BINNING, FREQUENCIES])
_STEPS = 32
# The weights of `Rings.signs_of_texture`, their threshold, and the discount's depth by frequency.
_SIGN_WEIGHTS, _SIGN_THRESHOLD = np.array([3.6, 2.0, 0.56, 0.75]), 1.4
_DEPTH = np.array([1, 1, 1, 0.92, 0.85, 0.77, 0.7, 0.62, 0.55])
_COLOUR_DEPTH = 0.26
# How far each of the four coarsest readings may exceed the next. Past that it is the picture.
_BRIGHTNESS_RISE = np.array([1.1, 1.15, 1.2, 1.4])
_COLOUR_RISE = np.array([1.4, 2.2, 2.2, 2.2])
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
    signs = rings.signs_of_texture(quiet)
    texture = np.logaddexp(0, 4 * (signs @ _SIGN_WEIGHTS - _SIGN_THRESHOLD)) / 4

    fine = np.sqrt(quiet.variances)
    coarse = _read_blotches(windows, blocks.unit, basis, curve, fine[:, :2])
    levels = np.hstack([coarse, fine])
    rises = np.array([_BRIGHTNESS_RISE] + [_COLOUR_RISE] * (len(levels) - 1))
    for ring in reversed(range(rises.shape[1])):
        least = levels[:, ring + 1] if ring < 2 else 0
        levels[:, ring] = levels[:, ring].clip(least, rises[:, ring] * levels[:, ring + 1])
    # Whatever else is texture, a spectrum that levels out at the finest rings is noise there.
    floor = np.sqrt(without_leak(quiet.variances[:, -1], quiet.variances[:, -3]))[:, None]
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
    return Curve(knots, np.exp(fitted - np.mean(shares @ fitted)))


def span_of(means: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Points at these shares of the way from the darkest blocks to the brightest, but for a few."""
    low, high = np.sort(means)[[len(means) // 500, -1 - len(means) // 500]]
    return low + shares * (high - low or 1)


def _read_blotches(
    windows: Sequence[np.ndarray],
    unit: float,
    basis: np.ndarray,
    curve: Curve,
    fallback: np.ndarray,
) -> np.ndarray:
    """The noise at the two coarsest rings of the binned picture."""
    blocks = cut_blocks([_binned(window) for window in windows], unit)
    if blocks is None or blocks.usable.any(axis=0).sum() < 8:
        return fallback[:, [0, 0]]
    quiet = Rings.of(blocks, basis, curve.at(blocks.means)).quietest(least=12)
    return _BINNING * np.sqrt(quiet.variances[:, :2])


def _binned(window: np.ndarray) -> np.ndarray:
    height, width = (side // _BINNING for side in window.shape[:2])
    whole = window[: height * _BINNING, : width * _BINNING] / _BINNING**2
    rows = sum(whole[start::_BINNING] for start in range(_BINNING))
    return sum(rows[:, start::_BINNING] for start in range(_BINNING))


def _spread(levels: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Levels by ring as a table over the frequencies down and across."""
    frequencies = np.linspace(0, 0.5, _STEPS + 1)
    radii = np.hypot.outer(frequencies, frequencies)
    round_part = np.array([np.interp(radii, _FREQUENCIES, row) for row in np.log(levels)])
    widen = interpolation(2 * SIDE * frequencies, SIDE)
    return np.exp(round_part + widen @ skew @ widen.T)
