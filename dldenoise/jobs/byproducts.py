"""What `run` writes besides the picture: `--figure` and `--save-dictionary`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dldenoise.denoising.layout import Source
from dldenoise.denoising.planning import Part
from dldenoise.errors import InputError
from dldenoise.files.atomic import check_writable
from dldenoise.files.converting import upright
from dldenoise.files.picture import Series
from dldenoise.files.tiff_tags import exif_orientation
from dldenoise.jobs.outcome import Result
from dldenoise.jobs.request import Job, Request
from dldenoise.jobs.subjects import Opened
from dldenoise.jobs.tiles import TileWork
from dldenoise.plots.saving import save_figure

Crops = tuple[np.ndarray, np.ndarray]

_FIGURE_PIXELS = 1200**2


def check(job: Job, request: Request, opened: Opened) -> None:
    for path in filter(None, (request.figure, request.save_dictionary)):
        check_writable(path)
        if not opened.subjects:
            raise InputError(f"{job.input} is 1-bit and is not denoised, so {path} cannot be made")


def figure_crops(opened: Opened, work: TileWork) -> Crops:
    """The middle of the first frame before and after, each shaped (height, width, 1 or 3)."""
    subject, series = opened.subjects[work.series], opened.picture.series[work.series]
    centre = zip(subject.axes, subject.central_region(_FIGURE_PIXELS), strict=True)
    region = tuple(part if axis in "YXS" else slice(1) for axis, part in centre)

    def crop(pixels: Source) -> np.ndarray:
        shown = upright(Series(pixels[region], subject.axes), exif_orientation(opened.picture.exif))
        frame = shown.as_frames()[0].astype(float)
        if series.model in ("inverted grey", "CMYK"):
            frame = sum(series.value_range or (1,)) - frame
        return frame[..., : 3 if frame.shape[-1] > 2 and series.model in ("RGB", "CMYK") else 1]

    return crop(work.source(subject)), crop(work.sink)


def save(
    job: Job,
    request: Request,
    opened: Opened,
    parts: Sequence[Part],
    crops: Crops | None,
    result: Result,
) -> list[str]:
    """Returns notes for the user."""
    notes = []
    if request.figure and crops:
        series = opened.picture.series[min(opened.subjects)]
        _save_figure(request.figure, job, series, crops, parts[0], result)
    if request.save_dictionary:
        _save_atoms(request.save_dictionary, job, request, parts[0])
        if len(parts) > 1:
            notes.append(f"{request.save_dictionary} holds the first of {len(parts)} dictionaries")
    return notes


def _save_figure(
    path: Path, job: Job, series: Series, crops: Crops, part: Part, result: Result
) -> None:
    from dldenoise.plots.comparison import comparison_figure

    captions, scores = ("Noisy", "Denoised"), result.scores
    if scores.psnr is not None:
        captions = (f"Noisy, {scores.psnr_noisy:.2f} dB", f"Denoised, {scores.psnr:.2f} dB")
    figure = comparison_figure(
        *crops,
        part.dictionary,
        title=f"{job.input.name}: {part.noise.describe()}",
        captions=captions,
        shown_range=series.value_range if series.dtype == np.uint8 else None,
    )
    save_figure(figure, path)


def _save_atoms(path: Path, job: Job, request: Request, part: Part) -> None:
    from dldenoise.files.saved import save_dictionary

    origin = {"command": "run", "inputs": [job.input.name], "noise": part.noise.describe()}
    training = ("pursuit", "update", "duc", "iterations", "gain", "incoherence", "seed")
    save_dictionary(
        path, part.dictionary, origin | {name: getattr(part.method.ksvd, name) for name in training}
    )
