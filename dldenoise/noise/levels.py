"""The strength of one colour's noise, read from the finest detail of its quietest blocks."""

from dataclasses import dataclass

import numpy as np

from dldenoise.noise.blocks import ORDER, Blocks
from dldenoise.noise.clipping import Bounds, surviving_variance

FINE = ORDER >= 9
COARSE = (ORDER > 0) & ~FINE
_LEAST_SHARE = 0.04
_LEAST_BLOCKS = 24
# A block is as good as flat if its surroundings hold this little beyond the noise.
_QUIET = 1.1
# Noise alone gives one block in a million more than this times the median. Stars do.
_OUTLIER = 3.5


@dataclass(frozen=True)
class Survey:
    """One colour's blocks: their brightness, and their mean squared coefficients by band."""

    means: np.ndarray
    fine: np.ndarray
    coarse: np.ndarray
    usable: np.ndarray
    neighbours: np.ndarray
    overlap: int
    bounds: Bounds

    @classmethod
    def of(cls, blocks: Blocks, colour: int, bounds: Bounds) -> "Survey":
        bands = np.stack([FINE / FINE.sum(), COARSE / COARSE.sum()])
        fine, coarse = bands @ np.square(blocks.coefficients[colour]).T
        low, high = (bound / blocks.unit for bound in bounds)
        return cls(
            blocks.means[colour],
            fine,
            coarse,
            blocks.usable[colour],
            blocks.neighbours,
            blocks.overlap,
            (low, high),
        )

    def activity(self, expected: np.ndarray) -> np.ndarray:
        """The power in and around each block, leaving out its fine band. Pure noise gives 1."""
        coarse = self.coarse / expected
        around = ((coarse + self.fine / expected) / 2)[self.neighbours]
        return 0.4 * coarse + 0.6 * around.mean(axis=0)

    def quiet_level(self, expected: np.ndarray, among: np.ndarray) -> tuple[float, np.ndarray]:
        """The fine power of the quietest of some blocks, over that expected, and those blocks."""
        activity = self.activity(expected)[among]
        order = np.argsort(activity, kind="stable")
        ranked = among[order]
        ratios = self.fine[ranked] / expected[ranked]
        count = max(int(_LEAST_SHARE * len(among)), _LEAST_BLOCKS * self.overlap)
        count = max(min(count, len(among) // 3), 1)
        limit = _QUIET * robust_mean(ratios[:count])
        count = max(count, int(np.searchsorted(activity[order], limit)))
        return robust_mean(ratios[:count]), ranked[:count]


def robust_mean(powers: np.ndarray) -> float:
    return float(powers[powers <= _OUTLIER * np.median(powers)].mean())


def white_variance(survey: Survey) -> float:
    """The variance, before clipping, of noise that is the same at every brightness."""
    among = np.flatnonzero(survey.usable)
    if not len(among):
        return 0.0
    variance = float(np.median(survey.fine[among]))
    for _ in range(3):
        if variance == 0:
            break
        share = surviving_variance(survey.means, np.sqrt(variance), survey.bounds)
        clear = among[share[among] >= 0.8 * np.median(share[among])]
        variance, _ = survey.quiet_level(share, clear)
        if share.min() > 0.99:
            break
    return variance
