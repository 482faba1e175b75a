"""Measure a picture's noise and choose its model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dldenoise.noise.blocks import Blocks, cut_blocks, median
from dldenoise.noise.clipping import Bounds, find_bounds, surviving_variance
from dldenoise.noise.contents import is_drawing, is_starry, sky_sigmas, stars_hide_noise
from dldenoise.noise.correlated import CorrelatedNoise
from dldenoise.noise.levels import FINE, Floor, Survey, find_floor, read_by_brightness
from dldenoise.noise.model import NoiseModel, divisors
from dldenoise.noise.poisson import Line, PoissonNoise, fit_line
from dldenoise.noise.spectra import KNOTS, Curve, measure_spectra, span_of
from dldenoise.noise.white import WhiteNoise

#: Brightness, red against blue, and green against both.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
# The chi-square by which a rising line must beat a constant.
_POISSON_EVIDENCE = 25
# The spectrum may hold this many times a plain model's noise, and that model still stands. More is
# correlated noise. Less means that even the finest detail is texture.
_PLAIN = (0.6, 1.15)
LEAST_BLOCKS = 40

_Measure = Callable[..., tuple[Curve, np.ndarray]]


class _Colour(NamedTuple):
    """What is known of one colour, in the blocks' unit."""

    survey: Survey
    floor: Floor
    line: Line = Line(0.0, 0.0)
    evidence: float = 0.0
    #: Whether the quiet blocks of most brightnesses hold more in the middle band than the fine.
    is_tilted: bool = False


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
    if sigma is not None or (blocks := _cut_colours(windows, bounds)) is None:
        return WhiteNoise(np.full(count, float(sigma or 0)), bounds)
    surveys = [Survey.of(blocks, colour, bounds) for colour in range(count)]
    colours = [_Colour(survey, find_floor(survey)) for survey in surveys]
    white = WhiteNoise(blocks.unit * np.sqrt([each.floor.variance for each in colours]), bounds)
    if kind == "white" or white.sigma == 0:
        return white
    is_tilted = any(each.floor.is_tilted for each in colours)
    if kind == "auto" and is_drawing(blocks, windows, is_tilted):
        return WhiteNoise(np.zeros(count), bounds)

    colours = [_with_line(each) if each.floor.variance else each for each in colours]
    poisson = _poisson_model(colours, blocks.unit, bounds)
    is_poisson = sum(each.evidence for each in colours) > _POISSON_EVIDENCE * count**0.5
    if kind == "poisson":
        return poisson
    plain = poisson if is_poisson else white
    is_shared = _colours_share_noise(blocks, colours)
    is_tilted |= is_poisson and any(each.is_tilted for each in colours)
    has_spectrum = (is_shared or is_tilted) and blocks.usable.any(axis=0).sum() >= LEAST_BLOCKS
    if kind == "auto" and not has_spectrum:
        return plain
    if kind == "auto" and is_starry(blocks):
        if stars_hide_noise(blocks):
            return WhiteNoise(np.minimum(white.levels, sky_sigmas(windows)), bounds)
        return plain
    measure = partial(measure_spectra, may_be_clean=kind == "auto")
    correlated = _correlated_model(measure, windows, blocks, colours, plain, is_shared)
    excess = np.max(correlated.sigmas / divisors(plain.sigmas))
    is_plain = kind == "auto" and not is_shared and _PLAIN[0] < excess < _PLAIN[1]
    return plain if is_plain else correlated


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
    darkest, brightest = line.gain * (readings.means[[0, -1]] - line.offset)
    evidence = (evidence + _POISSON_EVIDENCE * mostly_clipped) * (brightest > 1.1 * darkest)
    return _Colour(survey, colour.floor, line, evidence, median(readings.tilts) > 1.1)


def _poisson_model(colours: Sequence[_Colour], unit: float, bounds: Bounds) -> PoissonNoise:
    gains, offsets = unit * np.array([each.line for each in colours]).T
    surveys = [each.survey for each in colours]
    means = unit * np.array([s.means[s.usable].sum() / max(s.usable.sum(), 1) for s in surveys])
    lines = [Line(*line) for line in zip(gains, offsets, strict=True) if line[0]]
    lows, highs = zip(bounds, *(line.clipping(bounds) for line in lines), strict=True)
    return PoissonNoise(gains, offsets, means, (min(lows), max(highs)))


def _cut_colours(windows: Sequence[np.ndarray], bounds: Bounds) -> Blocks | None:
    """A grey picture saved as colour is cut once, so that its colours stay exactly equal."""
    count = windows[0].shape[-1]
    planes = ((each[..., 0], each[..., index]) for each in windows for index in range(1, count))
    if count == 1 or not all(np.array_equal(*pair, equal_nan=True) for pair in planes):
        return cut_blocks(windows, bounds)
    grey = cut_blocks([window[..., :1] for window in windows], bounds)
    return grey and grey.take([0] * count)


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
    measure: _Measure,
    windows: Sequence[np.ndarray],
    blocks: Blocks,
    colours: Sequence[_Colour],
    plain: NoiseModel,
    is_shared: bool,
) -> CorrelatedNoise:
    is_poisson = isinstance(plain, PoissonNoise)
    are_alike = not is_poisson and plain.sigmas.max() < 1.5 * plain.sigmas.min()
    is_photo = is_shared or (len(colours) == 3 and are_alike and not _is_grey(blocks))
    if is_photo:
        curve, spectra = measure(windows, blocks, OPPONENT)
        curves, basis, bounds = [curve] * 3, OPPONENT, find_bounds(windows, plain.bounds)
    else:
        alone = [
            _measure_alone(measure, windows, blocks, index, colour, is_poisson)
            for index, colour in enumerate(colours)
        ]
        curves, basis, bounds = [each[0] for each in alone], np.eye(len(colours)), plain.bounds
        spectra = np.vstack([each[1] for each in alone])
    knots, strengths = np.swapaxes(curves, 0, 1)
    # The spectra stand for the picture's average noise.
    used = blocks.means[:, blocks.usable.any(axis=0)]
    averages = np.sqrt([np.mean(c.at(means) ** 2) for c, means in zip(curves, used, strict=True)])
    averages = np.full(3, averages.mean()) if is_photo else averages
    strengths, spectra = strengths / averages[:, None], spectra * averages[:, None, None]
    return CorrelatedNoise(blocks.unit * knots, strengths, basis, blocks.unit * spectra, bounds)


def _measure_alone(
    measure: _Measure,
    windows: Sequence[np.ndarray],
    blocks: Blocks,
    index: int,
    colour: _Colour,
    is_poisson: bool,
) -> tuple[Curve, np.ndarray]:
    if not colour.floor.variance:
        return Curve(np.arange(KNOTS), np.ones(KNOTS)), np.zeros((1, 33, 33))
    curve = None
    if is_poisson and colour.line.gain:
        knots = span_of(colour.survey.means[colour.survey.usable], np.linspace(0, 1, KNOTS) ** 2)
        photons = np.maximum((knots - colour.line.offset) / colour.line.gain, 0) + 0.1
        curve = Curve(knots, np.sqrt(photons / photons.mean()))
    own = [window[..., index : index + 1] for window in windows]
    return measure(own, blocks.take([index]), np.eye(1), curve)
