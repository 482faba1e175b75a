"""Clean test sequences, made from a still picture."""

import numpy as np
from scipy import ndimage


def moving_scene(picture, frames, side, speed=1.5):
    """A window that pans over (height, width, colours), while a textured disc crosses it."""
    rows, columns = np.indices((side, side), float)
    sequence = []
    for time in np.arange(frames) - (frames - 1) / 2:
        top, left = (np.array(picture.shape[:2]) - side) / 2 + speed * time * np.array([0.28, 0.96])
        down, across = rows - side / 2 - 2 * time, columns - side / 2 + 1.2 * time
        opacity = np.clip(side / 7 - np.hypot(down, across), 0, 1)[..., None]
        scene = _sample(picture, rows + top, columns + left)
        disc = _sample(picture, across + side / 4, down + side / 4)
        sequence.append(scene + opacity * (disc - scene))
    return np.clip(sequence, 0, 255)


def _sample(picture, rows, columns):
    planes = np.moveaxis(picture, -1, 0)
    return np.dstack([ndimage.map_coordinates(p, (rows, columns), mode="mirror") for p in planes])
