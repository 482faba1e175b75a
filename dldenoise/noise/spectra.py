"""Measure correlated noise: its curve against brightness, and the spectrum of each component."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dldenoise.noise.blocks import SIDE, Blocks, cut_blocks
from dldenoise.noise.calibration import judge_levels
from dldenoise.noise.correlated import interpolation
from dldenoise.noise.levels import brightness_steps
from dldenoise.noise.rings import FREQUENCIES, Rings
from dldenoise.noise.texture import busier_levels, levels_across_colours, texture_signs

KNOTS = 33
_BINNING = 4
LEVEL_FREQUENCIES = np.concatenate([FREQUENCIES[:2] / _BINNING, FREQUENCIES])
#: Where those frequencies' bands meet, and each band's share of a plane's cosines.
LEVEL_EDGES = np.sqrt(LEVEL_FREQUENCIES[1:] * LEVEL_FREQUENCIES[:-1])
LEVEL_SHARES = np.diff([0, *np.pi * LEVEL_EDGES**2, 1])
_STEPS = 32
_MOST_STRENGTH = 3
# A photo's colours differ in brightness and its shadows may be crushed, so its readings overstate
# the curve. They are drawn toward the usual one, whose logarithm falls toward the highlights.
_CURVE_TRUST, _USUAL_FALL = 0.55, 0.18
# Compression can empty a ring. It then reads this far, as a logarithm, under the strongest.
_DEEPEST = 5
# As the log-odds of texture rise through these, the noise is taken as read, then as too faint to
# see in the picture's range of tones, and then as far fainter still.
_ODDS, _FAINT, _FAINTER = (-0.5, 0.5, 2.5), 0.01, 1.5
# Fewer blocks than this, about 44×44 pixels, always leave a doubt.
_LEAST_JUDGED = 100
# Texture fades toward the finest rings by more than these logarithms. What does not is noise.
_FADING = (0.25, 0.45)
# The filter's range, within a component and between them.
_WEAKEST, _WEAKEST_COMPONENT = 0.03, 0.01


class Curve(NamedTuple):
    """The noise's relative strength at rising brightnesses, in the blocks' unit."""

    knots: np.ndarray
    strengths: np.ndarray

    def at(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.knots, self.strengths)


class Reading(NamedTuple):
    """What a picture's quietest blocks hold, once the curve has evened them out."""

    curve: Curve
    #: The logarithm of the strength, shaped (components, frequencies).
    levels: np.ndarray
    skew: np.ndarray
    #: What `calibration` judges the levels by. None depends on the picture's scale or offset.
    signs: np.ndarray


def measure_spectra(
    windows: Sequence[np.ndarray],
    blocks: Blocks,
    basis: np.ndarray,
    curve: Curve | None = None,
    *,
    may_be_clean: bool,
) -> tuple[Curve, np.ndarray]:
    """The curve, unless it is known, and the spectra."""
    reading = read_spectra(windows, blocks, basis, curve)
    corrections, odds = judge_levels(reading.signs, len(basis))
    if may_be_clean:
        corrections -= _texture_discount(reading, corrections, odds, blocks)
    levels = np.exp(reading.levels + corrections)
    levels = np.maximum(levels, _WEAKEST * levels.max(axis=1, keepdims=True))
    levels = np.maximum(levels, _WEAKEST_COMPONENT * levels.max())
    trust = min(np.exp(corrections[0, 3:6].mean()), 1)
    knots, strengths = reading.curve
    if curve is None:
        # Texture can only make a brightness look noisier than the quietest one.
        strengths = np.minimum(strengths, strengths**trust)
    return Curve(knots, strengths), _spread(levels, trust * reading.skew)


def _texture_discount(
    reading: Reading, corrections: np.ndarray, odds: float, blocks: Blocks
) -> float:
    """As a logarithm. A doubtful picture is changed too little to see, since it may be clean."""
    usable = blocks.means[:, blocks.usable.any(axis=0)]
    means = usable.ravel()
    odds = odds if usable.shape[1] >= _LEAST_JUDGED else max(odds, _ODDS[1])
    if odds <= _ODDS[0] or not len(means):
        return 0.0
    powers = np.exp(2 * (reading.levels + corrections)) @ LEVEL_SHARES
    sigma = np.sqrt(powers.mean() * np.mean(reading.curve.at(means) ** 2))
    to_faint = max(np.log(sigma / (_FAINT * np.ptp(span_of(means, np.arange(2))))), 0)
    fading = np.interp(reading.levels[0, -3] - reading.levels[0, -1], _FADING, (0, 1))
    return float(fading * np.interp(odds, _ODDS, (0, to_faint, to_faint + _FAINTER)))


def read_spectra(
    windows: Sequence[np.ndarray], blocks: Blocks, basis: np.ndarray, curve: Curve | None = None
) -> Reading:
    curve = curve or _fit_curve(blocks, basis)
    rings = Rings.of(blocks, basis, curve.at(blocks.means))
    quiet = rings.quietest()
    fine = np.sqrt(quiet.variances)
    levels = np.log(np.hstack([_read_blotches(windows, blocks.unit, basis, curve, fine), fine]))
    least = levels[:, 2:].max() - _DEEPEST
    levels = np.maximum(levels, least)
    others = np.vstack([busier_levels(rings, quiet), levels_across_colours(blocks, rings, quiet)])
    others = np.maximum(others, least) - levels[:, 2:]
    middle = levels[0, 3:6].mean()
    means = blocks.means.mean(axis=0)
    contrast = np.ptp(np.sort(means[rings.among])[len(rings.among) * np.array([1, 9]) // 10])
    strengths = np.log(curve.at(means))
    scale = strengths[quiet.blocks[0]].mean()
    signs = [
        (levels - middle).ravel(),
        others[:, 0].ravel(),
        (others[:, 1:, :4].sum(axis=1) / 2).ravel() if len(basis) > 1 else [],
        texture_signs(blocks, rings, quiet),
        np.log([contrast / np.exp(middle) + 0.2, len(rings.among) / blocks.overlap]),
        [strengths[rings.among].mean() - scale, strengths[rings.among].std()],
    ]
    curve = Curve(curve.knots, curve.strengths / np.exp(scale))
    return Reading(curve, levels + scale, rings.skew(quiet), np.concatenate(signs))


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
    if len(basis) > 1:
        fitted = _CURVE_TRUST * fitted + np.linspace(0, -_USUAL_FALL, KNOTS)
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
    round_part = np.array([np.interp(radii, LEVEL_FREQUENCIES, row) for row in np.log(levels)])
    widen = interpolation(2 * SIDE * frequencies, SIDE)
    return np.exp(round_part + widen @ skew @ widen.T)
