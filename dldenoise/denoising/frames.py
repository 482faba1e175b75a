"""Make a block of pixels fit for the denoiser: finite, in range, and large enough for a patch."""

from typing import NamedTuple

import numpy as np

from dldenoise.denoising.holes import fill_smoothly
from dldenoise.denoising.layout import Block

#: Smaller images are padded to this side, so that patches and their groups fit.
_LEAST_SIDE = 20
#: A value this many times the noise from the rest, such as a mark for "no data", is left as it is:
#: the rounding errors of its square would swamp its neighbours.
_WIDEST_RANGE = 1e7
_FINEST_REACH = 1e-9
_CENTRE_SAMPLES = 1000


class Frames(NamedTuple):
    """Arrays are shaped (frames, height, width, colours)."""

    pixels: np.ndarray
    centre: np.ndarray  #: a typical value of each colour
    blank: np.ndarray  #: only stands in for what is hidden, not finite, out of range or padding
    missing: np.ndarray  #: to be filled in

    @classmethod
    def of(
        cls,
        block: Block,
        sigmas: np.ndarray,
        patch_size: int | None,
        typical: np.ndarray | float = 0,
    ) -> "Frames":
        """Fill whatever is unknown smoothly. Without holes, the pixels are the block's own."""
        pixels, missing, unknown = block
        centre = _typical_values(block, typical)
        with np.errstate(over="ignore"):
            reach = _WIDEST_RANGE * sigmas.max()
            # A noise too faint to show in a float64 leaves every pixel out of range.
            centre[np.abs(centre) > reach / _FINEST_REACH] = 0
            lowest, highest = centre - reach, centre + reach
        least = max(_LEAST_SIDE, patch_size or 0)
        padding = [(0, 0), *((0, max(least - side, 0)) for side in pixels.shape[1:3]), (0, 0)]
        is_whole = min(pixels.shape[1:3]) >= least and not unknown.any()
        if is_whole and lowest.max() <= pixels.min() and pixels.max() <= highest.min():
            return cls(pixels, centre, unknown, missing)

        pixels = np.pad(block.known_pixels(), padding, constant_values=np.nan)
        missing = np.pad(missing, padding)
        holes = ~((lowest <= pixels) & (pixels <= highest))
        for frame, colour in np.argwhere(holes.any(axis=(1, 2))):
            fill_smoothly(pixels[frame, ..., colour], holes[frame, ..., colour], centre[colour])
        return cls(pixels, centre, holes & ~missing, missing)


def _typical_values(block: Block, default: np.ndarray | float) -> np.ndarray:
    """Each colour's median, leaving out flat areas, which may be marks and hold no noise."""
    frames, height, width, colours = block.pixels.shape
    step = int((frames * height * width / _CENTRE_SAMPLES) ** 0.5) | 1
    centre = np.zeros(colours) + default
    for colour in range(colours):
        pixels, unknown = block.pixels[..., colour], block.unknown[..., colour]
        values = pixels[:, ::step, ::step][~unknown[:, ::step, ::step]]
        values = values if len(values) else pixels[~unknown]
        varied = values[1:][values[1:] != values[:-1]]
        if len(values := varied if len(varied) else values):
            centre[colour] = np.partition(values, len(values) // 2)[len(values) // 2]
    return centre
