"""The 8×8 cosine transforms of a picture's blocks, from which all noise is measured.

Noise gives every coefficient of a block an independent value. So blocks can be chosen as quiet by
some coefficients and measured by the others, without bias (Ponomarenko et al. 2007).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dldenoise.noise.clipping import UNBOUNDED, Bounds

SIDE = 8
AREA = SIDE * SIDE
#: Each coefficient's vertical and horizontal index, and their sum.
DOWN, ACROSS = np.divmod(np.arange(AREA), SIDE)
ORDER = DOWN + ACROSS

#: A power, in the blocks' unit, far under any noise and far over rounding errors.
NOTHING = 1e-26

_COSINES = np.cos(np.pi * np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) / SIDE)
_COSINES /= np.linalg.norm(_COSINES, axis=1, keepdims=True)
BASIS = np.kron(_COSINES, _COSINES)
_SHADING = BASIS[ORDER <= 2].T @ BASIS[ORDER <= 2]
# Blocks overlap by half in pictures with fewer pixels than this.
_OVERLAP_BELOW = 150_000
_LEAST_KNOWN = 0.35
# No-data markers such as 1e308 must not overflow when squared twice.
_LARGEST = 1e50


@dataclass(frozen=True)
class Blocks:
    """Blocks of one picture, in multiples of `unit` so that no scale overflows."""

    unit: float
    #: Shaped (colours, blocks, 64), with the constant term set to zero.
    coefficients: np.ndarray
    #: Shaped (colours, blocks).
    means: np.ndarray
    #: Whether a block is clear of holes, and of blocks that are constant in that colour.
    usable: np.ndarray
    #: The share of a block's pixels that equal its least or its greatest, whichever is more.
    ground: np.ndarray
    #: Whether a block reaches a value at which the file clips.
    is_clipped: np.ndarray
    #: The 8 blocks around each, shaped (8, blocks).
    neighbours: np.ndarray
    #: How many blocks cover a pixel.
    overlap: int

    def take(self, colours: list[int]) -> "Blocks":
        """The blocks of some colours alone."""
        arrays = ("coefficients", "means", "usable", "ground", "is_clipped")
        return replace(self, **{name: getattr(self, name)[colours] for name in arrays})


def cut_blocks(
    windows: Sequence[np.ndarray], bounds: Bounds = UNBOUNDED, unit: float | None = None
) -> Blocks | None:
    """The blocks of windows shaped (H, W, colours), or None if no window is large enough."""
    windows = [window for window in windows if min(window.shape[:2]) >= SIDE]
    # JPEG empties the fine detail of its own blocks, and moves that noise to their edges.
    windows = [window[3:, 3:] if min(window.shape[:2]) > 64 else window for window in windows]
    if not windows:
        return None
    colours = windows[0].shape[-1]
    per_side = 2 if sum(window.size for window in windows) < _OVERLAP_BELOW * colours else 1
    step = SIDE // per_side
    grids = [
        sliding_window_view(np.moveaxis(window, -1, 0), (SIDE, SIDE), (1, 2))[:, ::step, ::step]
        for window in windows
    ]
    pixels = np.concatenate([grid.reshape(colours, -1, AREA) for grid in grids], axis=1)
    neighbours = _find_neighbours([grid.shape[1:3] for grid in grids], per_side)

    known = np.isfinite(pixels)
    unit = unit or _typical_size(pixels[..., AREA // 2])
    with np.errstate(over="ignore"):
        pixels /= unit
    np.clip(pixels, -_LARGEST, _LARGEST, out=pixels)
    share = np.count_nonzero(known, axis=-1) / AREA
    holed = share < 1
    extremes = (pixels.min(axis=-1, keepdims=True), pixels.max(axis=-1, keepdims=True))
    ground = np.maximum(*(np.count_nonzero(pixels == each, axis=-1) for each in extremes)) / AREA
    flat = ground == 1
    is_clipped = ((extremes[0] <= bounds[0] / unit) | (extremes[1] >= bounds[1] / unit))[..., 0]
    if holed.any():
        pixels[holed], flat[holed] = _fill_holes(pixels[holed], known[holed])

    coefficients = (pixels.reshape(-1, AREA) @ BASIS.T).reshape(pixels.shape)
    means = coefficients[..., 0] / SIDE
    coefficients[..., 0] = 0
    coefficients[holed] /= np.sqrt(np.maximum(share[holed], _LEAST_KNOWN))[:, None]
    usable = ~flat & ~flat[:, neighbours].any(axis=1)
    # Holes blur the spectrum, so blocks with holes serve only when there are few others.
    usable &= share >= (1 if np.mean(~holed) > np.mean(share) / 4 else _LEAST_KNOWN)
    return Blocks(unit, coefficients, means, usable, ground, is_clipped, neighbours, per_side**2)


def median(values: np.ndarray) -> float:
    """The upper median. NumPy's own is slower, and its first call imports masked arrays."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _typical_size(values: np.ndarray) -> float:
    """A power of two, so that dividing by it is exact."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return 2.0 ** (int(np.frexp(median(sizes))[1]) - 1) if sizes.size else 1.0


def _find_neighbours(shapes: Sequence[tuple[int, ...]], distance: int) -> np.ndarray:
    found, first = [], 0
    for rows, columns in shapes:
        numbers = first + np.arange(rows * columns).reshape(rows, columns)
        around = sliding_window_view(np.pad(numbers, distance, mode="reflect"), (rows, columns))
        found.append(np.delete(around[::distance, ::distance].reshape(9, -1), 4, axis=0))
        first += numbers.size
    return np.concatenate(found, axis=1)


def _fill_holes(pixels: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill each block's holes with its smooth shading. Also say which blocks are constant."""
    highest = pixels.max(axis=1, where=known, initial=-np.inf)
    flat = highest == pixels.min(axis=1, where=known, initial=np.inf)
    shading = (pixels.sum(axis=1, where=known) / np.maximum(known.sum(axis=1), 1))[:, None]
    for _ in range(5):
        shading = np.where(known, pixels, shading) @ _SHADING
    return np.where(known, pixels, shading), flat
