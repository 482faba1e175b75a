"""One colour's noise against brightness, read from the finest detail of its quietest blocks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dldenoise.noise.blocks import NOTHING, ORDER, Blocks, median
from dldenoise.noise.clipping import Bounds, surviving_variance

FINE = ORDER >= 9
MIDDLE = (ORDER >= 5) & ~FINE
COARSE = (ORDER > 0) & ~FINE
_BANDS = np.stack([band / band.sum() for band in (FINE, MIDDLE, COARSE)])
_LEAST_SHARE = 0.04
_LEAST_BLOCKS = 24
# A block is as good as flat if its surroundings hold this little beyond the noise.
_QUIET = 1.1
# Gaussian noise gives one block in a million more than this times the median. Stars do.
_OUTLIER = 3.5
_MOST_STEPS = 10
_LEAST_SURVIVING = 0.5
# Natural detail is several times weaker in the fine band than in the middle one.
_LEAK = 0.2


@dataclass(frozen=True)
class Survey:
    """One colour's blocks: their brightness, and their mean squared coefficients by band."""

    means: np.ndarray
    fine: np.ndarray
    middle: np.ndarray
    coarse: np.ndarray
    usable: np.ndarray
    neighbours: np.ndarray
    overlap: int
    bounds: Bounds

    @classmethod
    def of(cls, blocks: Blocks, colour: int, bounds: Bounds) -> "Survey":
        fine, middle, coarse = _BANDS @ np.square(blocks.coefficients[colour]).T
        return cls(
            blocks.means[colour],
            fine,
            middle,
            coarse,
            blocks.usable[colour],
            blocks.neighbours,
            blocks.overlap,
            (bounds[0] / blocks.unit, bounds[1] / blocks.unit),
        )

    def activity(self, expected: np.ndarray, own_weight: float) -> np.ndarray:
        """The power in and around each block, leaving out its fine band. Pure noise gives 1."""
        coarse = self.coarse / expected
        around = ((coarse + self.fine / expected) / 2)[self.neighbours]
        return own_weight * coarse + (1 - own_weight) * around.mean(axis=0)


class Readings(NamedTuple):
    """The noise's variance at rising brightnesses, each with its standard error."""

    means: np.ndarray
    variances: np.ndarray
    errors: np.ndarray
    #: The middle band's power over the fine band's.
    tilts: np.ndarray

    def misfits(self, predicted: np.ndarray) -> np.ndarray:
        """By how many standard errors each reading differs from a prediction."""
        return (self.variances - predicted) / self.errors

    def misfit(self, predicted: np.ndarray) -> float:
        """The chi-square of a prediction."""
        return float(np.sum(self.misfits(predicted) ** 2))


class Floor(NamedTuple):
    """The noise, taken to be white."""

    #: Before clipping.
    variance: float
    #: The quiet blocks in which it was read, and whether they hold much more in coarser bands.
    blocks: np.ndarray
    is_tilted: bool = False


def find_floor(survey: Survey) -> Floor:
    """Read the fine band in the quietest few blocks, and in all others that are as good as flat."""
    quiet = among = np.flatnonzero(survey.usable)
    powers = np.sort(survey.fine[among])
    variance = powers[len(powers) // 5] if len(powers) else 0.0
    for _ in range(4):
        if variance <= NOTHING:
            return Floor(0.0, quiet)
        share = surviving_variance(survey.means, np.sqrt(variance), survey.bounds)
        clear = among[share[among] >= min(_LEAST_SURVIVING, median(share[among]))]
        activity = survey.activity(share, own_weight=0.4)[clear]
        order = np.argsort(activity, kind="stable")
        powers = (survey.fine / share)[clear[order]]
        count = max(int(_LEAST_SHARE * len(clear)), _LEAST_BLOCKS * survey.overlap)
        count = max(min(count, len(clear) // 3), 1)
        limit = _QUIET * _robust_mean(powers[:count])
        count = max(count, int(np.searchsorted(activity[order], limit)))
        variance, quiet = _robust_mean(powers[:count]), clear[order[:count]]
        if share.min() > 0.99:
            break
    if variance <= NOTHING:
        return Floor(0.0, quiet)
    fine, middle, coarse = (
        _robust_mean(band[quiet]) + NOTHING for band in (survey.fine, survey.middle, survey.coarse)
    )
    chance = np.sqrt(survey.overlap / len(quiet))
    is_tilted = middle > (1.12 + chance) * fine or coarse > 4 * fine
    return Floor(variance * float(without_leak(1.0, middle / fine - chance)), quiet, is_tilted)


def without_leak(fine: np.ndarray | float, middle: np.ndarray | float) -> np.ndarray:
    """The fine band's power less the picture's, which shows in a middle band that is stronger."""
    return np.maximum(fine - _LEAK * np.maximum(middle - fine, 0), fine / 6)


def _robust_mean(powers: np.ndarray) -> float:
    return float(powers[powers <= _OUTLIER * median(powers)].mean())


def brightness_steps(means: np.ndarray, least: int) -> list[np.ndarray]:
    """Split blocks by brightness, so that both common and rare brightnesses get groups."""
    order = np.argsort(means, kind="stable")
    ranked = means[order]
    if len(order) < 2 * least or ranked[0] == ranked[-1]:
        return [order]
    # The extremes are left out of the span, or one hot pixel would take half of the steps.
    low, high = ranked[least // 2], ranked[-1 - least // 2]
    position = np.linspace(0, 1, len(order)) + np.clip((ranked - low) / (high - low or 1), 0, 1)
    cuts = [0]
    for cut in np.searchsorted(position, np.linspace(0, 2, _MOST_STEPS + 1)[1:-1]):
        if cuts[-1] + least <= cut <= len(order) - least:
            cuts.append(cut)
    return np.split(order, cuts[1:])


def read_by_brightness(survey: Survey, expected: np.ndarray) -> Readings:
    """Read the variance, as clipping left it, in groups of blocks, given a guess for each block."""
    among = np.flatnonzero(survey.usable)
    # A lone photon lifts every band of its block, so a block's own power counts for little here.
    activity = survey.activity(expected, own_weight=0.15)
    if not len(among):
        return Readings(*np.empty((4, 0)))
    rows = []
    for step in brightness_steps(survey.means[among], _LEAST_BLOCKS * survey.overlap):
        group = among[step]
        count = min(max(len(group) // 4, 10 * survey.overlap), len(group))
        quiet = group[np.argpartition(activity[group], count - 1)[:count]]
        powers = survey.fine[quiet]
        kept = powers <= 2 * _OUTLIER * median(powers)
        quiet, powers = quiet[kept], powers[kept]
        if (variance := powers.mean()) > NOTHING:
            tilt = survey.middle[quiet].sum() / survey.fine[quiet].sum()
            chance = max(powers.var() / variance**2, 2 / FINE.sum()) / len(quiet)
            rows.append((survey.means[quiet].mean(), variance, chance, tilt))
    means, variances, chances, tilts = np.reshape(rows, (-1, 4)).T
    # Detail fades with frequency, so a spectrum tilted past the others tells how much leaked in.
    leaks = 0.3 * (tilts / max(np.sort(tilts)[len(tilts) // 4 :][:1].sum(), 1) - 1)
    errors = np.sqrt(chances * np.sqrt(survey.overlap) + leaks**2 + 0.02**2)
    # In a dark background the quietest blocks are those that caught no photon, and read too low.
    doubt = 0.02 * variances.sum() / max(len(rows), 1)
    return Readings(means, variances, errors * (variances + doubt), tilts)
