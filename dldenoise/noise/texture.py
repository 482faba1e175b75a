"""Signs of whether a picture's quietest blocks hold noise or texture.

Correlated noise looks like texture, and some pictures have no flat place at all. No one sign tells
them apart, so `calibration` weighs them together.
"""

import numpy as np

from dldenoise.noise.blocks import ACROSS, BASIS, DOWN, NOTHING, ORDER, Blocks, median
from dldenoise.noise.rings import RING, Quiet, Rings

_LOW, _HIGH, _BROAD = (np.isin(RING, rings) for rings in ((1, 2), (3, 4), (1, 2, 3)))
_ON_AXIS = (DOWN == 0) | (ACROSS == 0)
# A block this many times over the rest holds a star or a hot pixel, not the ground under them.
_SPIKE = 7.5


def busier_levels(rings: Rings, quiet: Quiet) -> np.ndarray:
    """Each ring's typical logarithmic strength in the next quietest blocks, and in middling ones.

    Noise is as strong there as in the quietest. Texture is stronger.
    """
    ranked = rings.among[np.argsort(quiet.around[rings.among], kind="stable")]
    tenth = len(ranked) / 10
    groups = (
        ranked[int(first * tenth) : int(last * tenth) + 1] for first, last in ((1, 3), (3, 7))
    )
    middles = [np.sort(rings.powers[..., group])[..., len(group) // 2] for group in groups]
    return np.log(middles) / 2


def levels_across_colours(blocks: Blocks, rings: Rings, quiet: Quiet) -> np.ndarray:
    """Each ring's logarithmic strength in the quiet blocks of a typical colour, and a noisy one.

    A camera's noise depends on the colour, so the quietest blocks of all understate the rest.
    """
    means = blocks.means / np.sqrt(quiet.variances.max())
    tints = np.diff(means, axis=0) if len(means) > 1 else means[[0, 0]]
    keys = [means.sum(axis=0), *tints, means.sum(axis=0), quiet.around]
    # Halving four times gives 16 groups of equal size. The last key puts their quietest first.
    count = len(rings.among)
    groups = rings.among[np.linspace(0, count - 1, count + -count % 16, dtype=int)]
    for split, key in enumerate(keys):
        groups = groups.reshape(2**split, -1)
        # Rounding keeps equal colours equal in any units.
        order = np.argsort(key[groups].round(6), kind="stable")
        groups = np.take_along_axis(groups, order, axis=1)
    powers = rings.powers[..., groups[:, : groups.shape[1] // 5 + 1]]
    levels = np.sort(np.log(powers).mean(axis=-1) / 2)
    return np.array([levels[..., 4:10].mean(axis=-1), levels[..., 9:14].mean(axis=-1)])


def texture_signs(blocks: Blocks, rings: Rings, quiet: Quiet) -> list[float]:
    """How the quietest blocks differ from even Gaussian noise."""
    # Chosen by their neighbours alone, so that their own coefficients are a fair sample.
    count = max(len(rings.among) // 16, int(40 * blocks.overlap**0.5))
    chosen = rings.among[np.argsort(quiet.around[rings.among], kind="stable")[:count]]
    powers = (rings.squares[0, chosen] + NOTHING) / quiet.variances[0, RING]
    broad = powers[:, _BROAD].mean(axis=1)
    is_ground = broad <= _SPIKE * median(broad)
    chosen, powers = chosen[is_ground], powers[is_ground]
    coefficients = blocks.coefficients[:, chosen].mean(axis=0)
    signs = [
        _unevenness(powers[:, _LOW]),
        _unevenness(powers[:, _HIGH]),
        # Edges, grain and print favour the axes or avoid them. Noise has no direction.
        abs(np.log(powers[:, _BROAD & _ON_AXIS].mean() / powers[:, _BROAD & ~_ON_AXIS].mean())),
        np.std(np.log(powers[:, _LOW].mean(axis=0))),
        np.log(powers[:, _LOW].mean()),
        # Sparse photons are uneven, yet noise: they are far spikier than texture.
        _spikiness(coefficients * (ORDER > 1)),
        _spikiness(coefficients * (ORDER > 4)),
    ]
    if len(blocks.means) > 1:
        signs.append(_colour_lockstep(blocks.coefficients[:, chosen][..., _BROAD]))
    return signs


def _colour_lockstep(coefficients: np.ndarray) -> float:
    """How closely colour follows brightness within a block, as it does across a shaded surface."""
    brightness = coefficients.mean(axis=0)
    tints = coefficients - brightness
    shared = np.sum(np.sum(tints * brightness, axis=-1) ** 2, axis=0)
    powers = np.sum(tints**2, axis=(0, 2)) * np.sum(brightness**2, axis=-1)
    return np.log(np.mean(shared / (powers + NOTHING**2)) + 0.02)


def _unevenness(powers: np.ndarray) -> float:
    """How much more the blocks differ in power than chance would have it."""
    # The logarithm of a chi-square with n degrees of freedom has a variance near 2 / (n − 1).
    by_chance = np.sqrt(2 / (powers.shape[1] - 1))
    return np.log(np.log(powers.mean(axis=1) + 1e-3).std() / by_chance + 0.1)


def _spikiness(coefficients: np.ndarray) -> float:
    """The logarithm of the pixels' kurtosis over a Gaussian's."""
    squares = (coefficients @ BASIS) ** 2 + NOTHING
    return np.log(np.mean((squares / squares.mean(axis=1, keepdims=True)) ** 2) / 3)
