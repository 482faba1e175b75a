"""Noise against frequency: the power in rings of coefficients, read where the picture is quietest.

Noise that is correlated looks like texture, and some pictures have no flat place at all. What tells
the two apart is that noise is equally strong in every block, and texture is not.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dldenoise.noise.blocks import ACROSS, DOWN, NOTHING, SIDE, Blocks

_RADIUS = np.hypot(DOWN, ACROSS)
#: Each coefficient's ring, from the coarsest. The constant term has none, and gets −1.
RING = np.digitize(_RADIUS, [0.5, 1.5, 2.5, 3.5, 4.5, 6, 7.5]) - 1
_SIZES = np.bincount(RING[1:])
_AVERAGES = (np.arange(len(_SIZES))[:, None] == RING) / _SIZES[:, None]
#: Each ring's frequency, in cycles a pixel.
FREQUENCIES = _AVERAGES @ _RADIUS / (2 * SIDE)
# How much each ring says about whether a block holds detail, and colour beside brightness.
_TELLING = np.array([1, 1.5, 1.5, 1.5, 1, 0.5, 0.2])
_COLOUR_TELLING = 0.25
_QUIET_SHARE = 0.06
_OWN = 0.5


class Quiet(NamedTuple):
    """What the quietest blocks hold."""

    #: Shaped (components, rings).
    variances: np.ndarray
    #: The blocks behind each component's middle rings.
    blocks: np.ndarray
    #: For every block, the power in the blocks around it. Pure noise gives 1.
    around: np.ndarray


@dataclass(frozen=True)
class Rings:
    """The blocks' squared coefficients in each component, the one with the detail first."""

    #: Shaped (components, blocks, 64) and (components, rings, blocks).
    squares: np.ndarray
    powers: np.ndarray
    among: np.ndarray
    neighbours: np.ndarray
    overlap: int

    @classmethod
    def of(cls, blocks: Blocks, basis: np.ndarray, strengths: np.ndarray | float = 1.0) -> "Rings":
        """`strengths`, shaped (colours, blocks), are divided out before the colours are mixed."""
        squares = np.tensordot(basis, blocks.coefficients / np.expand_dims(strengths, -1), 1)
        np.square(squares, out=squares)
        powers = _AVERAGES @ squares.swapaxes(1, 2) + NOTHING
        among = np.flatnonzero(blocks.usable.any(axis=0))
        return cls(squares, powers, among, blocks.neighbours, blocks.overlap)

    def quietest(self, least: int = 30) -> Quiet:
        """Read each ring in the blocks that are quietest going by all their other rings."""
        powers = self.powers[..., self.among]
        count = max(_QUIET_SHARE * len(self.among), least * self.overlap**0.5)
        count = max(min(int(count), len(self.among) // 2), 1)
        weights = np.outer([1] + [_COLOUR_TELLING] * (len(powers) - 1), _TELLING)[..., None]
        weights /= weights.sum()
        variances = np.exp(np.log(powers).mean(axis=-1, keepdims=True))
        for _ in range(2):
            parts = self.powers * (weights / variances)
            total = parts.sum(axis=(0, 1))
            around = np.sqrt(total)[self.neighbours].mean(axis=0) ** 2
            activity = _OWN * (total - parts) / (1 - weights) + (1 - _OWN) * around
            chosen = np.argpartition(activity[..., self.among], count - 1)[..., :count]
            read = np.take_along_axis(powers, chosen, axis=-1)
            ceiling = read.mean(axis=-1, keepdims=True) * (1 + 4 * np.sqrt(2 / _SIZES[:, None]))
            variances = np.minimum(read, ceiling).mean(axis=-1, keepdims=True)
        return Quiet(variances[..., 0], self.among[chosen[:, 3]], around)

    def signs_of_texture(self, quiet: Quiet) -> np.ndarray:
        """Four logarithms. Each tends to be larger where the quietest blocks hold texture."""
        ranked = self.among[np.argsort(quiet.around[self.among], kind="stable")]
        count = len(ranked)
        first = ranked[: max(count // 16, int(40 * self.overlap**0.5))]
        relative = self.powers[0] / quiet.variances[0, :, None]
        low, broad = (
            np.log(np.average(relative[rings], 0, _SIZES[rings]) + 1e-3)
            for rings in (slice(1, 3), slice(1, 4))
        )
        # The logarithm of a chi-square with n degrees of freedom has a variance near 2 / (n − 1).
        unevenness = np.log(low[first].std() / np.sqrt(2 / (_SIZES[1:3].sum() - 1)) + 1e-3)
        rarity = broad[ranked[count // 10 : count // 3 + 1]].mean() - broad[first].mean()
        levels = np.log(quiet.variances) / 2
        # Sensors add as much coarse noise to colour as to brightness. Textures are mostly grey.
        greyness = levels[0, 2] - levels[1:, 0].mean() if len(levels) > 1 else np.inf
        steepness = levels[0, 1] - 2 * levels[0, 3] + levels[0, 5]
        return np.array([unevenness, rarity / 2, np.clip(greyness, -0.7, 1.85), steepness])

    def skew(self, quiet: Quiet) -> np.ndarray:
        """The logarithm of each coefficient's strength over its ring's, by component.

        Only the difference between down and across is kept: scanning and JPEG's 4:2:2 cause it.
        """
        read = np.take_along_axis(self.squares, quiet.blocks[..., None], axis=1)
        power = np.minimum(read, 20 * quiet.variances[:, None, RING]).mean(axis=1)
        logarithms = np.log(power + NOTHING).reshape(-1, SIDE, SIDE)
        blur = np.exp(-(np.subtract.outer(range(SIDE), range(SIDE)) ** 2) / 1.3)
        blur /= blur.sum(axis=1, keepdims=True)
        return blur @ (logarithms - logarithms.swapaxes(1, 2)).clip(-4, 4) @ blur.T / 4
