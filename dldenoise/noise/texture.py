"""Tell whether a picture's quietest blocks hold noise or texture.

Correlated noise looks like texture, and some pictures have no flat place at all. Five signs tell
them apart. Their weights were fitted on `benchmarks.simulator`'s noise over the tuning images, for
the best PSNR while clean pictures stay as they are.
"""

import numpy as np

from dldenoise.noise.blocks import ACROSS, BASIS, DOWN, NOTHING, ORDER, Blocks, median
from dldenoise.noise.rings import RING, Quiet, Rings

_WEIGHTS = np.array([2.6, 3.25, -1.5, 1.1, 0.28])
_THRESHOLD = 2.6
_LOW, _BROAD = np.isin(RING, (1, 2)), np.isin(RING, (1, 2, 3))
_ON_AXIS = (DOWN == 0) | (ACROSS == 0)
# A block this many times over the rest holds a star or a hot pixel, not the ground under them.
_SPIKE = 7.5


def texture_excess(blocks: Blocks, rings: Rings, quiet: Quiet) -> float:
    """The logarithm of how many times too high the coarse rings read. Pure noise gives 0."""
    # Chosen by their neighbours alone, so that their own coefficients are a fair sample.
    count = max(len(rings.among) // 16, int(40 * blocks.overlap**0.5))
    chosen = rings.among[np.argsort(quiet.around[rings.among], kind="stable")[:count]]
    powers = (rings.squares[0, chosen] + NOTHING) / quiet.variances[0, RING]
    broad = powers[:, _BROAD].mean(axis=1)
    is_ground = broad <= _SPIKE * median(broad)
    chosen, powers = chosen[is_ground], powers[is_ground]
    levels = np.log(quiet.variances) / 2
    signs = [
        _unevenness(powers),
        # Edges, grain and print favour the axes or avoid them. Noise has no direction.
        abs(np.log(powers[:, _BROAD & _ON_AXIS].mean() / powers[:, _BROAD & ~_ON_AXIS].mean())),
        _spikiness(blocks.coefficients[:, chosen].mean(axis=0)),
        # Sensors add as much coarse noise to colour as to brightness. Textures are mostly grey.
        np.clip(levels[0, 2] - levels[1:, 0].mean() if len(levels) > 1 else np.inf, -0.7, 1.85),
        # Noise levels out toward low frequencies, and texture goes on rising.
        levels[0, 1] - 2 * levels[0, 3] + levels[0, 5],
    ]
    return float(np.logaddexp(0, 4 * (_WEIGHTS @ signs - _THRESHOLD)) / 4)


def _unevenness(powers: np.ndarray) -> float:
    """How much more the blocks differ in power than chance would have it."""
    # The logarithm of a chi-square with n degrees of freedom has a variance near 2 / (n − 1).
    by_chance = np.sqrt(2 / (_LOW.sum() - 1))
    return np.log(np.log(powers[:, _LOW].mean(axis=1) + 1e-3).std() / by_chance + 1e-3)


def _spikiness(coefficients: np.ndarray) -> float:
    """How far the pixels' kurtosis is from a Gaussian's. Sparse photons are uneven, yet noise."""
    squares = ((coefficients * (ORDER > 1)) @ BASIS) ** 2 + NOTHING
    kurtosis = np.mean((squares / squares.mean(axis=1, keepdims=True)) ** 2)
    return abs(np.log(kurtosis / 2.9))
