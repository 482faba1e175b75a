"""Measure a picture's noise and choose its model."""

from collections.abc import Sequence

import numpy as np

from dldenoise.noise.clipping import Bounds, find_bounds
from dldenoise.noise.model import NoiseModel
from dldenoise.noise.white import WhiteNoise


def measure_noise(
    windows: Sequence[np.ndarray],
    kind: str = "auto",
    *,
    sigma: float | None = None,
    value_range: Bounds | None = None,
) -> NoiseModel:
    """The noise model of a picture, from windows shaped (H, W, colours). NaN pixels are ignored."""
    bounds = find_bounds(windows, value_range)
    colours = windows[0].shape[-1]
    if sigma is not None:
        return WhiteNoise(np.full(colours, float(sigma)), bounds)
    details = [np.diff(np.diff(w, 2, 0), 2, 1).reshape(-1, colours) / 6 for w in windows]
    detail = np.concatenate(details)
    detail = detail[np.isfinite(detail).all(axis=1)]
    if not len(detail):
        return WhiteNoise(np.zeros(colours), bounds)
    return WhiteNoise(np.median(np.abs(detail), axis=0) / 0.6745, bounds)
