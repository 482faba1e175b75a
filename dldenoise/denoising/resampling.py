"""Change an image's scale, or blur it. Rows and columns are the last two axes."""

from functools import reduce

import numpy as np


def binned(image: np.ndarray, factor: int) -> np.ndarray:
    """The means of square blocks. Rows and columns that do not fill one are left out."""
    height, width = (size // factor * factor for size in image.shape[-2:])
    rows = reduce(np.add, (image[..., start:height:factor, :] for start in range(factor)))
    return reduce(np.add, (rows[..., start:width:factor] for start in range(factor))) / factor**2


def doubled(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Interpolate linearly to twice the size, and cut to the rows and columns of `shape`."""
    for axis in (-2, -1):
        lines = np.moveaxis(image, axis, 0)
        edged = np.concatenate([lines[:1], lines, lines[-1:]])
        twice = np.repeat(0.75 * lines, 2, axis=0)
        twice[0::2] += 0.25 * edged[:-2]
        twice[1::2] += 0.25 * edged[2:]
        image = np.moveaxis(twice[: shape[axis]], 0, axis)
    return image


def local_mean(image: np.ndarray, radius: int) -> np.ndarray:
    """The mean over the square of this radius around each pixel, with the borders mirrored."""
    return local(np.add, image, radius) / (2 * radius + 1) ** 2


def local(combine: np.ufunc, image: np.ndarray, radius: int) -> np.ndarray:
    """Combine the values in the square of this radius around each pixel."""
    image = np.pad(image, [(0, 0)] * (image.ndim - 2) + [(radius, radius)] * 2, "symmetric")
    for _ in range(2):
        image = _running(combine, image, 2 * radius + 1).swapaxes(-1, -2)
    return image


def _running(combine: np.ufunc, image: np.ndarray, length: int) -> np.ndarray:
    """Combine `length` neighbours in a row, by doubling. A cumulative sum would lose precision."""
    if length == 1:
        return image
    halves = _running(combine, image, length // 2)
    whole = combine(halves[..., : -(length // 2)], halves[..., length // 2 :])
    return combine(whole[..., :-1], image[..., length - 1 :]) if length % 2 else whole
