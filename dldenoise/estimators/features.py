"""Ways to describe an image by a vector. None depends on the image's scale.

Images are shaped (images, colours, height, width). Saved models name these functions, so what one
computes must never change: add another instead.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

#: Images are reduced to this many pixels before they are described.
WORKING_PIXELS = 4096
#: The paper describes whole images, so files are read at up to this size for it.
PAPER_PIXELS = 256 * 256

_CONTRAST_RADIUS = 2.0
_DIRECTIONS = 12
_FLOOR = 0.1  # of an image's mean contrast: flat areas are not raised to full contrast


def reduced_size(size: tuple[int, ...], most_pixels: int) -> tuple[int, int]:
    """A height and width of about the same proportions, with at most so many pixels."""
    shrink = min(math.sqrt(most_pixels / math.prod(size)), 1)
    height, width = (min(max(int(side * shrink), 1), most_pixels) for side in size)
    return height, width


def resize(images: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Resample the last two axes linearly, averaging over all that a new pixel covers."""
    if images.shape[-2:] == tuple(size):
        return images
    return _filtered(images, size, lambda gaps, step: np.maximum(1 - gaps / max(step, 1), 0))


def unit_length(rows: np.ndarray) -> np.ndarray:
    """Rows of moderate numbers, flattened and scaled to unit length. Zero rows stay zero."""
    rows = rows.reshape(len(rows), -1)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows / np.where(lengths > 0, lengths, 1)


def roots(values: np.ndarray) -> np.ndarray:
    """Square roots, which even out light and shadow."""
    return np.copysign(np.sqrt(np.abs(values)), values)


def contrast(images: np.ndarray) -> np.ndarray:
    """Fine detail over its local strength, which leaves little of the lighting."""
    grey = roots(images.mean(axis=1))
    detail = grey - _blurred(grey, _CONTRAST_RADIUS)
    return _over_local(detail, np.sqrt(_blurred(detail**2, _CONTRAST_RADIUS)))


def edges(images: np.ndarray, cells: int) -> np.ndarray:
    """How much edge faces each way in each cell of a grid, which small shifts hardly change."""
    grey = np.pad(roots(images.mean(axis=1)), ((0, 0), (1, 1), (1, 1)), mode="edge")
    down, across = grey[:, 2:, 1:-1] - grey[:, :-2, 1:-1], grey[:, 1:-1, 2:] - grey[:, 1:-1, :-2]
    slope = np.sqrt(down**2 + across**2)
    parts = np.stack([down, across, slope], axis=1)
    parts = _over_local(parts, _blurred(slope, 2 * _CONTRAST_RADIUS)[:, None])
    # Each direction answers to slopes that face between its two neighbours.
    angles = 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
    mixing = np.stack([np.sin(angles), np.cos(angles), np.full_like(angles, -np.cos(angles[1]))])
    answers = mixing.T.astype(parts.dtype) @ parts.reshape(len(parts), 3, -1)
    answers = np.maximum(answers, 0, out=answers).reshape(len(parts), -1, *slope.shape[1:])
    grid = tuple(min(cells, side) for side in slope.shape[1:])
    return np.sqrt(_filtered(answers, grid, lambda gaps, step: _bell(gaps, step / 2)))


#: For any vector, and for images alone.
VECTOR_FEATURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plain": np.asarray,
    "roots": roots,
}
IMAGE_FEATURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "fine-edges": partial(edges, cells=12),
    "coarse-edges": partial(edges, cells=6),
    "contrast": contrast,
}


def _over_local(values: np.ndarray, strength: np.ndarray) -> np.ndarray:
    # The last term keeps a flat image's rounding errors from becoming its features.
    return values / (strength + _FLOOR * strength.mean(axis=(-2, -1), keepdims=True) + 1e-6)


def _blurred(images: np.ndarray, deviation: float) -> np.ndarray:
    return _filtered(images, images.shape[-2:], lambda gaps, _: _bell(gaps, deviation))


def _bell(gaps: np.ndarray, deviation: float) -> np.ndarray:
    """A Gaussian, cut off before its tail reaches the tiny numbers that slow a processor."""
    return np.exp(-0.5 * (gaps / deviation) ** 2) * (gaps <= 4 * deviation)


def _filtered(
    images: np.ndarray, size: tuple[int, ...], weigh: Callable[[np.ndarray, float], np.ndarray]
) -> np.ndarray:
    """Weighted means on a grid of `size`. `weigh` is given distances and the grid's step."""

    def matrix(old: int, new: int) -> np.ndarray:
        centres = (np.arange(new) + 0.5) * old / new - 0.5
        weights = weigh(np.abs(np.arange(old) - centres[:, None]), old / new)
        return (weights / weights.sum(axis=1, keepdims=True)).astype(images.dtype)

    *others, height, width = images.shape
    narrow = images.reshape(-1, width) @ matrix(width, size[1]).T
    return matrix(height, size[0]) @ narrow.reshape(*others, height, size[1])
