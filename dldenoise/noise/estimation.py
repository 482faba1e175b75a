"""Measure a picture's noise and choose its model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dldenoise.noise.blocks import Blocks, cut_blocks
from dldenoise.noise.clipping import Bounds, find_bounds, surviving_variance
from dldenoise.noise.correlated import CorrelatedNoise
from dldenoise.noise.levels import FINE, Floor, Survey, find_floor, read_by_brightness
from dldenoise.noise.model import NoiseModel
from dldenoise.noise.poisson import Line, PoissonNoise, fit_line
from dldenoise.noise.spectra import KNOTS, Curve, measure_spectra, span_of
from dldenoise.noise.white import WhiteNoise

#: Brightness, red against blue, and green against both.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
# The chi-square by which a rising line must beat a constant.
_POISSON_EVIDENCE = 25
# How many times stronger than in the finest detail correlated noise must be over all.
_CORRELATED_EXCESS = 1.1
_LEAST_BLOCKS = 40


class _Colour(NamedTuple):
    """What is known of one colour, in the blocks' unit."""

    survey: Survey
    floor: Floor
    line: Line = Line(0.0, 0.0)
    evidence: float = 0.0


def measure_noise(
    windows: Sequence[np.ndarray],
    kind: str = "auto",
    *,
    sigma: float | None = None,
    value_range: Bounds | None = None,
) -> NoiseModel:
    """The noise model of a picture, from windows shaped (H, W, colours). NaN pixels are ignored."""
    bounds = find_bounds(windows, value_range)
    count = windows[0].shape[-1]
    if sigma is not None or (blocks := cut_blocks(windows)) is None:
        return WhiteNoise(np.full(count, float(sigma or 0)), bounds)
    surveys = [Survey.of(blocks, colour, bounds) for colour in range(count)]
    colours = [_Colour(survey, find_floor(survey)) for survey in surveys]
    white = WhiteNoise(blocks.unit * np.sqrt([each.floor.variance for each in colours]), bounds)
    if kind == "white" or white.sigma == 0:
        return white

    colours = [_with_line(each) if each.floor.variance else each for each in colours]
    poisson = _poisson_model(colours, blocks.unit, bounds)
    is_poisson = sum(each.evidence for each in colours) > _POISSON_EVIDENCE * count**0.5
    if kind == "poisson":
        return poisson
    plain = poisson if is_poisson else white
    is_shared = _colours_share_noise(blocks, colours)
    if kind == "auto":
        is_tilted = any(each.floor.is_tilted for each in colours)
        if not (is_shared or is_tilted) or blocks.usable.any(axis=0).sum() < _LEAST_BLOCKS:
            return plain
    correlated, excess = _correlated_model(windows, blocks, colours, plain, is_shared)
    return correlated if kind != "auto" or is_shared or excess > _CORRELATED_EXCESS else plain


def _with_line(colour: _Colour) -> _Colour:
    """Add the variance as a line in brightness, and the evidence for it against white noise."""
    survey, variance = colour.survey, colour.floor.variance

    def white(means: np.ndarray) -> np.ndarray:
        return variance * surviving_variance(means, np.sqrt(variance), survey.bounds)

    readings = read_by_brightness(survey, white(survey.means))
    if not len(readings.means):
        return colour
    line = fit_line(readings, survey.bounds)
    expected = np.maximum(line.variances(survey.means, survey.bounds), readings.variances.min() / 4)
    again = read_by_brightness(survey, expected)
    readings = again if len(again.means) else readings
    line = fit_line(readings, survey.bounds)
    level = white(readings.means)
    level *= np.average(readings.variances / level, weights=(level / readings.errors) ** 2)
    evidence = readings.misfit(level) - readings.misfit(
        line.variances(readings.means, survey.bounds)
    )
    # A few counts look much like white noise that is mostly clipped. Photons are the likelier.
    mostly_clipped = np.mean(white(readings.means) < 0.8 * variance) > 0.5
    return colour._replace(line=line, evidence=evidence + _POISSON_EVIDENCE * mostly_clipped)


def _poisson_model(colours: Sequence[_Colour], unit: float, bounds: Bounds) -> PoissonNoise:
    gains, offsets = unit * np.array([each.line for each in colours]).T
    surveys = [each.survey for each in colours]
    means = unit * np.array([s.means[s.usable].sum() / max(s.usable.sum(), 1) for s in surveys])
    low = min(Line(*line).clipping(bounds)[0] for line in zip(gains, offsets, strict=True))
    return PoissonNoise(gains, offsets, means, (low, bounds[1]))


def _is_grey(blocks: Blocks) -> bool:
    """Whether all colours hold the same picture."""
    return bool((blocks.means == blocks.means[0]).all())


def _colours_share_noise(blocks: Blocks, colours: Sequence[_Colour]) -> bool:
    """Whether red, green and blue mostly move together in the finest detail of quiet blocks."""
    if len(colours) != 3 or _is_grey(blocks) or not all(each.floor.variance for each in colours):
        return False
    signs = np.sign(blocks.coefficients[:, colours[1].floor.blocks][..., FINE])
    return np.mean(signs * np.roll(signs, 1, axis=0)) > 0.15 + 3 / np.sqrt(signs.size)


def _correlated_model(
    windows: Sequence[np.ndarray],
    blocks: Blocks,
    colours: Sequence[_Colour],
    plain: NoiseModel,
    is_shared: bool,
) -> tuple[CorrelatedNoise, float]:
    """The model, and how many times stronger than in the finest detail its noise is."""
    is_poisson = isinstance(plain, PoissonNoise)
    are_alike = not is_poisson and plain.sigmas.max() < 1.5 * plain.sigmas.min()
    is_photo = is_shared or (len(colours) == 3 and are_alike and not _is_grey(blocks))
    if is_photo:
        curve, spectra, excess = measure_spectra(windows, blocks, OPPONENT)
        curves, basis, bounds = [curve] * 3, OPPONENT, find_bounds(windows, plain.bounds)
    else:
        alone = [
            _measure_alone(windows, blocks, index, colour, is_poisson)
            for index, colour in enumerate(colours)
        ]
        curves, basis, bounds = [each[0] for each in alone], np.eye(len(colours)), plain.bounds
        spectra, excess = np.vstack([each[1] for each in alone]), max(each[2] for each in alone)
    knots, strengths = np.swapaxes(curves, 0, 1)
    # The spectra stand for the picture's average noise.
    used = blocks.means[:, blocks.usable.any(axis=0)]
    averages = np.sqrt([np.mean(c.at(means) ** 2) for c, means in zip(curves, used, strict=True)])
    averages = np.full(3, averages.mean()) if is_photo else averages
    strengths, spectra = strengths / averages[:, None], spectra * averages[:, None, None]
    model = CorrelatedNoise(blocks.unit * knots, strengths, basis, blocks.unit * spectra, bounds)
    return model, excess


def _measure_alone(
    windows: Sequence[np.ndarray], blocks: Blocks, index: int, colour: _Colour, is_poisson: bool
) -> tuple[Curve, np.ndarray, float]:
    if not colour.floor.variance:
        return Curve(np.arange(KNOTS), np.ones(KNOTS)), np.zeros((1, 33, 33)), 0.0
    curve = None
    if is_poisson and colour.line.gain:
        knots = span_of(colour.survey.means[colour.survey.usable], np.linspace(0, 1, KNOTS) ** 2)
        photons = np.maximum((knots - colour.line.offset) / colour.line.gain, 0) + 0.1
        curve = Curve(knots, np.sqrt(photons / photons.mean()))
    own = [window[..., index : index + 1] for window in windows]
    return measure_spectra(own, blocks.colour(index), np.eye(1), curve)
