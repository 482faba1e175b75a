"""Recognise pictures whose own detail would pass for noise: drawings and crowded stars."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from dldenoise.noise.blocks import AREA, BASIS, NOTHING, ORDER, Blocks, median
from dldenoise.noise.levels import FINE

#: A drawing has under these shares of the lone pixels that noise would give by chance.
_LONE_SHARE, _FAINT_LONE_SHARE = 0.25, 0.05
_FAINT, _LEAST_CHANCES = 0.25, 10
_STARRY_SKEWNESS = 1.2
_FINEST, _LEAST_FLATNESS = ORDER >= 12, 0.6
_DARK_SHARES = (0.002, 0.02)


def is_drawing(blocks: Blocks, windows: Sequence[np.ndarray], is_tilted: bool) -> bool:
    """Whether nearly every block is strokes on an even ground, as in text and diagrams.

    Photons and clipped noise leave an even ground too, but scatter lone pixels over it.
    """
    is_marked = blocks.ground < 1
    by_bare_ground = ~is_marked[:, blocks.neighbours].all(axis=1)
    if np.mean(((blocks.ground > 0.25) | by_bare_ground)[is_marked]) <= 0.8:
        return False
    by_chance = float(np.sum(AREA * (1 - blocks.ground) * blocks.ground**8)) / blocks.overlap
    if _count_lone_pixels(windows, _FAINT) >= _FAINT_LONE_SHARE * by_chance:
        return False
    # Where the spectrum speaks for a drawing, its dots and full stops do not count against it.
    return is_tilted or (
        by_chance > _LEAST_CHANCES and _count_lone_pixels(windows, 1) < _LONE_SHARE * by_chance
    )


def _count_lone_pixels(windows: Sequence[np.ndarray], most_contrast: float) -> int:
    """Those that differ, by up to a share of the range, from eight equal neighbours."""
    count = 0
    for window in windows:
        halves = window / 2  # so that no difference overflows
        height, width = (max(side - 2, 0) for side in window.shape[:2])
        around = [halves[y : y + height, x : x + width] for y, x in np.ndindex(3, 3)]
        centre = around.pop(4)
        is_even = np.all([each == around[0] for each in around[1:]], axis=0)
        contrasts = np.abs(centre[is_even] - around[0][is_even])
        spread = np.fmax.reduce(halves, axis=None) - np.fmin.reduce(halves, axis=None)
        count += int(np.count_nonzero((contrasts > 0) & (contrasts <= most_contrast * spread)))
    return count


def is_starry(blocks: Blocks) -> bool:
    """Whether a typical block is skewed toward the bright side, as correlated noise is not."""
    coefficients = blocks.coefficients[blocks.usable]
    pixels = (coefficients[:: len(coefficients) // 1000 + 1] * (ORDER > 1)) @ BASIS
    pixels /= np.sqrt(np.mean(pixels**2, axis=1, keepdims=True) + NOTHING)
    return median(np.mean(pixels**2 * pixels, axis=1)) > _STARRY_SKEWNESS


def stars_hide_noise(blocks: Blocks) -> bool:
    """Whether the fine band of the brighter blocks still fades with frequency. Noise does not."""
    means = blocks.means[blocks.usable]
    powers = blocks.coefficients[blocks.usable][means >= median(means)] ** 2 + NOTHING
    return np.mean(powers[:, _FINEST].mean(axis=1) / powers[:, FINE].mean(axis=1)) < _LEAST_FLATNESS


def sky_sigmas(windows: Sequence[np.ndarray]) -> np.ndarray:
    """The spread of each colour's darkest pixels, which bounds the noise: stars only widen it."""
    pixels = np.concatenate([window.reshape(-1, window.shape[-1]) for window in windows])
    darkest, dark = np.nanquantile(pixels, _DARK_SHARES, axis=0)
    spread = (dark - darkest) / np.ptp([NormalDist().inv_cdf(share) for share in _DARK_SHARES])
    # A sky that is clipped or coarsely rounded gives no bound.
    return np.where(spread > 0, spread, np.inf)
