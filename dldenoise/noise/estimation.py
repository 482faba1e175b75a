"""Measure a picture's noise and choose its model."""

from collections.abc import Sequence

import numpy as np

from dldenoise.noise.blocks import cut_blocks
from dldenoise.noise.clipping import Bounds, find_bounds
from dldenoise.noise.levels import Survey, white_variance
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
    blocks = cut_blocks(windows)
    if blocks is None:
        return WhiteNoise(np.zeros(colours), bounds)
    variances = [white_variance(Survey.of(blocks, colour, bounds)) for colour in range(colours)]
    return WhiteNoise(blocks.unit * np.sqrt(variances), bounds)
