"""Change an image's scale, or blur it. Rows and columns are the last two axes."""

import numpy as np


def binned(image: np.ndarray, factor: int) -> np.ndarray:
    """The means of square blocks. Rows and columns that do not fill one are left out."""
    height, width = (size // factor * factor for size in image.shape[-2:])
    rows = sum(image[..., start:height:factor, :] for start in range(factor))
    return sum(rows[..., start:width:factor] for start in range(factor)) / factor**2  # type: ignore[index,return-value]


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
