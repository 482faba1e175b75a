"""Measure a picture's noise and choose its model."""

from collections.abc import Sequence

import numpy as np

from dldenoise.noise.blocks import Blocks, cut_blocks
from dldenoise.noise.clipping import Bounds, find_bounds, surviving_variance
from dldenoise.noise.levels import Survey, read_by_brightness, white_variance
from dldenoise.noise.model import NoiseModel
from dldenoise.noise.poisson import Line, PoissonNoise, fit_line
from dldenoise.noise.white import WhiteNoise

# The chi-square by which a rising line must beat a constant.
_POISSON_EVIDENCE = 25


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
    surveys = [Survey.of(blocks, colour, bounds) for colour in range(colours)]
    variances = np.array([white_variance(survey) for survey in surveys])
    white = WhiteNoise(blocks.unit * np.sqrt(variances), bounds)
    if kind == "white" or not variances.any():
        return white
    poisson, evidence = _measure_poisson(blocks, surveys, variances, bounds)
    return poisson if kind == "poisson" or evidence > _POISSON_EVIDENCE * colours**0.5 else white


def _measure_poisson(
    blocks: Blocks, surveys: Sequence[Survey], variances: np.ndarray, bounds: Bounds
) -> tuple[PoissonNoise, float]:
    fits = [
        _compare_line(survey, variance) if variance else (Line(0.0, 0.0), 0.0)
        for survey, variance in zip(surveys, variances, strict=True)
    ]
    gains, offsets = blocks.unit * np.array([line for line, _ in fits]).T
    means = blocks.unit * np.array(
        [s.means[s.usable].sum() / max(s.usable.sum(), 1) for s in surveys]
    )
    low = min(Line(*line).clipping(bounds)[0] for line in zip(gains, offsets, strict=True))
    return PoissonNoise(gains, offsets, means, (low, bounds[1])), sum(fit[1] for fit in fits)


def _compare_line(survey: Survey, variance: float) -> tuple[Line, float]:
    """The variance as a line in brightness, and the evidence for it against white noise."""

    def white(means: np.ndarray) -> np.ndarray:
        return variance * surviving_variance(means, np.sqrt(variance), survey.bounds)

    readings = read_by_brightness(survey, white(survey.means))
    if not len(readings.means):
        return Line(0.0, 0.0), 0.0
    line = fit_line(readings, survey.bounds)
    expected = np.maximum(line.variances(survey.means, survey.bounds), readings.variances.min() / 4)
    readings = read_by_brightness(survey, expected)
    line = fit_line(readings, survey.bounds)
    level, rising = (
        readings.misfits(predicted) @ readings.misfits(predicted)
        for predicted in (white(readings.means), line.variances(readings.means, survey.bounds))
    )
    # A few counts look much like white noise that is mostly clipped. Photons are the likelier.
    mostly_clipped = np.median(white(readings.means)) < 0.8 * variance
    return line, level - rising + _POISSON_EVIDENCE * mostly_clipped
