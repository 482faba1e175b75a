"""Open a job's files, and line up each array to denoise with its mask and its reference."""

import math
import time
from dataclasses import dataclass
from typing import Any

from dldenoise.denoising.layout import Source
from dldenoise.denoising.planning import Plan, make_plan
from dldenoise.files.lazy import Region, Sliceable
from dldenoise.files.picture import Picture
from dldenoise.files.reading import read_picture
from dldenoise.jobs.request import Job, Request
from dldenoise.jobs.scoring import Range, Truth, match_truths
from dldenoise.jobs.views import facing, missing_pixels, orientation_notes, read_companion
from dldenoise.settings import Settings


@dataclass(frozen=True)
class Subject:
    """One array to denoise. Everything in it has the shape of `pixels`."""

    pixels: Source
    axes: str
    value_range: Range | None
    mask: Sliceable | None
    hidden: Sliceable | None
    truth: Truth | None

    @property
    def gaps(self) -> dict[str, Any]:
        """The pipeline's arguments for pixels that hold no data."""
        return {"mask": self.mask, "hidden": self.hidden}

    @property
    def samples(self) -> int:
        return math.prod(self.pixels.shape)

    def central_region(self, pixels: int) -> Region:
        """The middle of the middle frames, as square as it can be, of at most so many pixels."""
        shape = self.pixels.shape
        height, width = (shape[self.axes.index(axis)] for axis in "YX")
        height = min(height, max(math.isqrt(pixels), pixels // width))
        width = min(width, pixels // height)
        sizes, frames = {"Y": height, "X": width}, pixels // (height * width)
        region = []
        for axis, whole in zip(self.axes[::-1], shape[::-1], strict=True):
            size = whole if axis == "S" else sizes.get(axis, min(whole, frames))
            frames //= 1 if axis in "YXS" else size
            region.append(slice((whole - size) // 2, (whole + size) // 2))
        return tuple(region[::-1])

    def plan(self, settings: Settings) -> Plan:
        return make_plan(
            self.pixels, self.axes, settings, value_range=self.value_range, **self.gaps
        )


@dataclass(frozen=True)
class Opened:
    """A job's files. With `--add-noise` the picture is its own reference."""

    picture: Picture
    reference: Picture | None
    mask: Picture | None
    #: By the series' place in the picture. Series that are copied have none.
    subjects: dict[int, Subject]
    notes: list[str]
    #: The time that reading took.
    seconds: float

    @property
    def main_subject(self) -> Subject:
        return self.subjects[min(self.subjects)]

    @property
    def samples(self) -> int:
        return sum(subject.samples for subject in self.subjects.values())


def open_job(job: Job, request: Request) -> Opened:
    start = time.perf_counter()
    picture = read_picture(job.input, request.axes)
    mask, reference = (
        facing(read_companion(path, picture, axes), picture) if path else None
        for path, axes in ((request.mask, None), (job.reference, request.axes))
    )
    notes = [*picture.notes, *orientation_notes(picture, (mask, reference))]
    if request.add_noise:
        reference = picture
    truths = match_truths(picture, reference) if reference else None
    subjects = {
        index: Subject(
            series.pixels,
            series.axes,
            series.value_range,
            missing_pixels(mask, picture, index) if mask else None,
            series.hidden,
            truths[index] if truths else None,
        )
        for index, series in enumerate(picture.series)
        if not series.is_copied
    }
    return Opened(picture, reference, mask, subjects, notes, time.perf_counter() - start)
