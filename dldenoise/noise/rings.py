"""Noise against frequency: the power in rings of coefficients, where the picture is quietest."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dldenoise.noise.blocks import ACROSS, DOWN, NOTHING, SIDE, Blocks

_RADIUS = np.hypot(DOWN, ACROSS)
#: Each coefficient's ring, from the coarsest. The constant term has none, and gets −1.
RING = np.digitize(_RADIUS, [0.5, 1.5, 2.5, 3.5, 4.5, 6, 7.5]) - 1
_SIZES = np.bincount(RING[1:])
_AVERAGES = (np.arange(len(_SIZES))[:, None] == RING) / _SIZES[:, None]
#: Each ring's frequency, in cycles a pixel. A short cosine answers a little above its own.
FREQUENCIES = _AVERAGES @ np.hypot(DOWN + 0.3, ACROSS + 0.3) / (2 * SIDE)
# How much each ring says about whether a block holds detail, and colour beside brightness.
_TELLING = np.array([1, 1.5, 1.5, 1.5, 1, 0.5, 0.2])
_COLOUR_TELLING = 0.25
_QUIET_SHARE = 0.06
_OWN = 0.5
_QUIET = 1.15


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
    def of(cls, blocks: Blocks, basis: np.ndarray, strengths: np.ndarray | None = None) -> "Rings":
        """`strengths`, shaped (colours, blocks), are divided out before the colours are mixed."""
        even = (
            blocks.coefficients if strengths is None else blocks.coefficients / strengths[..., None]
        )
        squares = np.tensordot(basis, even, 1)
        np.square(squares, out=squares)
        powers = _AVERAGES @ squares.swapaxes(1, 2) + NOTHING
        usable = blocks.usable.any(axis=0)
        # Crushed shadows and highlights are the quietest of all, but unlike the rest.
        is_crushed = blocks.is_clipped.mean(axis=0) > 0.5
        clear = usable & ~is_crushed & ~is_crushed[blocks.neighbours].any(axis=0)
        among = np.flatnonzero(
            clear if strengths is not None and clear.sum() > usable.sum() / 4 else usable
        )
        return cls(squares, powers, among, blocks.neighbours, blocks.overlap)

    def quietest(self, least: int = 30) -> Quiet:
        """Read each ring in the blocks that are quietest going by all their other rings."""
        powers = self.powers[..., self.among]
        count = max(_QUIET_SHARE * len(self.among), least * self.overlap**0.5)
        count = max(min(int(count), len(self.among) // 2), 1)
        weights = np.outer([1] + [_COLOUR_TELLING] * (len(powers) - 1), _TELLING)[..., None]
        weights /= weights.sum()
        variances = np.exp(np.log(powers).mean(axis=-1, keepdims=True))
        least = count
        for _ in range(3):
            parts = self.powers * (weights / variances)
            total = parts.sum(axis=(0, 1))
            around = np.sqrt(total)[self.neighbours].mean(axis=0) ** 2
            activity = _OWN * (total - parts) / (1 - weights) + (1 - _OWN) * around
            count = max(least, int(np.sum((total + around)[self.among] < 2 * _QUIET)))
            chosen = np.argpartition(activity[..., self.among], count - 1)[..., :count]
            read = np.take_along_axis(powers, chosen, axis=-1)
            ceiling = read.mean(axis=-1, keepdims=True) * (1 + 4 * np.sqrt(2 / _SIZES[:, None]))
            variances = np.minimum(read, ceiling).mean(axis=-1, keepdims=True)
        return Quiet(variances[..., 0], self.among[chosen[:, 3]], around)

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
