"""What a picture's quietest blocks hold, to set beside the model that was made from them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dldenoise.noise.blocks import ORDER, cut_blocks
from dldenoise.noise.clipping import UNBOUNDED
from dldenoise.noise.correlated import CorrelatedNoise
from dldenoise.noise.levels import Survey, read_by_brightness
from dldenoise.noise.model import NoiseModel
from dldenoise.noise.rings import FREQUENCIES, Rings

#: Places along an axis, and the standard deviation at each, in the file's units.
Points = tuple[np.ndarray, np.ndarray]


class Profile(NamedTuple):
    """Readings for each colour against brightness, and for each component against frequency."""

    model: NoiseModel
    by_brightness: list[Points]
    by_frequency: list[Points]


def measure_profile(windows: Sequence[np.ndarray], model: NoiseModel) -> Profile:
    """The readings include whatever detail even the quietest blocks hold."""
    blocks = cut_blocks(windows)
    if blocks is None or model.sigma == 0 or not blocks.usable.any():
        return Profile(model, [], [])
    is_correlated = isinstance(model, CorrelatedNoise)
    strengths = model.sigmas_at(blocks.unit * blocks.means.T).T
    strengths = np.maximum(strengths / np.where(model.sigmas > 0, model.sigmas, 1)[:, None], 0.1)
    by_brightness = []
    for colour, strength in enumerate(strengths):
        survey = Survey.of(blocks, colour, UNBOUNDED)
        if is_correlated:
            # The fine band no longer stands for the rest, so take all but the shading.
            whole = np.mean(blocks.coefficients[colour][:, ORDER > 1] ** 2, axis=1)
            survey = replace(survey, fine=whole)
        means, variances, *_ = read_by_brightness(survey, strength**2)
        by_brightness.append((blocks.unit * means, blocks.unit * np.sqrt(variances)))
    basis = model.basis if isinstance(model, CorrelatedNoise) else np.eye(len(strengths))
    levels = blocks.unit * np.sqrt(Rings.of(blocks, basis, strengths).quietest().variances)
    return Profile(model, by_brightness, [(FREQUENCIES, row) for row in levels])
