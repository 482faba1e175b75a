"""Score a picture against its clean reference."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dldenoise.errors import InputError
from dldenoise.files.lazy import LazyArray, Region, Sliceable, blocks, relative
from dldenoise.files.picture import Picture, Series
from dldenoise.files.reading import read_picture
from dldenoise.jobs.metrics import WINDOW, Mean, decibels, similarity, squared_error
from dldenoise.jobs.views import aligned, describe_size, facing, read_companion

Range = tuple[float, float]

_BLOCK_SAMPLES = 2**20
_BLOCK_SIDE = 512
_EMPTY_RANGE: Range = (math.inf, -math.inf)


@dataclass(frozen=True)
class Truth:
    """Clean pixels in the layout of the image, with NaN where there is nothing to score."""

    pixels: Sliceable
    #: What a result is clipped to before it is scored, if either file's type has a range.
    valid: Range | None

    def clip(self, result: np.ndarray) -> np.ndarray:
        if self.valid is None or result.dtype == bool:
            return result
        return result.clip(*self.valid)


@dataclass(frozen=True)
class Score:
    psnr: float
    ssim: float
    peak: float


def score_files(
    image: Path, clean: Path, *, axes: str | None = None, peak: float | None = None
) -> Score:
    picture = read_picture(image, axes)
    reference = facing(read_companion(clean, picture, axes), picture)
    truths = match_truths(picture, reference)
    return score(picture.series, truths, peak or find_peak(picture, reference))


def match_truths(image: Picture, reference: Picture, *, repeat: bool = False) -> list[Truth]:
    """The reference of each series of the image. `repeat` lets a grey one serve for RGB."""
    if len(image.series) != len(reference.series):
        raise InputError(
            f"{image.path} holds {len(image.series)} images, but its reference "
            f"{reference.path} holds {len(reference.series)}"
        )
    truths = []
    for series, clean in zip(image.series, reference.series, strict=True):
        pixels = aligned(without(clean.pixels, clean.hidden), clean.axes, series, repeat=repeat)
        if pixels is None:
            raise InputError(
                f"{image.path} is {describe_size(series)}, but its reference {reference.path} is "
                f"{describe_size(clean)}"
            )
        truths.append(Truth(pixels, clean.value_range or series.value_range))
    return truths


def without(pixels: Sliceable, left_out: Sliceable | None) -> Sliceable:
    """The pixels, with NaN in place of those that are left out."""
    if left_out is None:
        return pixels
    gap = np.array(np.nan, np.result_type(pixels.dtype, np.float32))
    return LazyArray(
        pixels.shape, gap.dtype, lambda region: np.where(left_out[region], gap, pixels[region])
    )


def find_peak(image: Picture, reference: Picture) -> float:
    """255 for 8-bit files, and else the reference's range."""
    if has_eight_bits(reference) or (has_eight_bits(image) and _is_float(reference)):
        return 255.0
    clean = [without(series.pixels, series.hidden) for series in reference.series]
    return span(range_of(each[region]) for each in clean for region in blocks(each.shape))


def has_eight_bits(picture: Picture) -> bool:
    kinds = (series for series in picture.series if not series.is_copied)
    return {(series.dtype.itemsize, series.scaling) for series in kinds} == {(1, None)}


def range_of(values: np.ndarray) -> Range:
    """The least and the greatest finite value."""
    if values.dtype.kind == "f":
        values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if values.size else _EMPTY_RANGE


def span(ranges: Iterable[Range]) -> float:
    lows, highs = zip(_EMPTY_RANGE, *ranges, strict=True)
    return max(max(highs) - min(lows), 0.0)


def score(images: Sequence[Series], truths: Sequence[Truth], peak: float) -> Score:
    """PSNR over every sample of every series, and SSIM averaged over their planes."""
    error, alike = Mean(), Mean()
    for series, truth in zip(images, truths, strict=True):
        pixels, plane = series.pixels, (series.axes.index("Y"), series.axes.index("X"))
        unit = tuple(
            min(size, _BLOCK_SIDE) if axis in "YXS" else 1
            for axis, size in zip(series.axes, pixels.shape, strict=True)
        )
        for region in blocks(pixels.shape, unit, _BLOCK_SAMPLES):
            wide = _with_margin(region, plane)
            image, clean = truth.clip(pixels[wide]), truth.pixels[wide]
            error += squared_error(image[relative(region, wide)], clean[relative(region, wide)])
            image, clean = (np.moveaxis(each, plane, (-2, -1)) for each in (image, clean))
            for index in np.ndindex(image.shape[:-2]):
                alike += similarity(image[index], clean[index], peak)
    return Score(decibels(peak, error.value), alike.value, peak)


def _with_margin(region: Region, plane: tuple[int, int]) -> Region:
    """The region, and the rest of each SSIM window that starts in it."""
    return tuple(
        slice(part.start, part.stop + WINDOW - 1) if axis in plane else part
        for axis, part in enumerate(region)
    )


def _is_float(picture: Picture) -> bool:
    return all(series.dtype.kind == "f" for series in picture.series)
