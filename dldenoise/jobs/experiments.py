"""The papers' experiment: add Gaussian noise to a clean picture, denoise it and score it."""

import math
from dataclasses import replace

import numpy as np

from dldenoise.denoising.layout import Source
from dldenoise.denoising.planning import measure_parts
from dldenoise.files.lazy import blocks, shape_of
from dldenoise.files.picture import Series
from dldenoise.files.writing import Sink
from dldenoise.jobs.outcome import Scores, overall_sigma
from dldenoise.jobs.progress import Progress
from dldenoise.jobs.request import Request
from dldenoise.jobs.scoring import Truth, score, without
from dldenoise.jobs.subjects import Subject
from dldenoise.jobs.tiles import Runner, TileWork, stage_scores
from dldenoise.settings import Settings

_COPY_PIXELS = 10**6


def add_noise(clean: Source, noisy: Sink, settings: Settings, series: int = 0) -> None:
    """The noise is `default_rng(seed).normal(0, sigma, shape)`, drawn a block at a time."""
    generator = np.random.default_rng([settings.seed, series] if series else settings.seed)
    for region in blocks(clean.shape):
        noise = generator.normal(0, settings.sigma or 0, shape_of(region))
        noisy[region] = np.add(noise, clean[region], out=noise)


def own_sigma(subject: Subject, settings: Settings) -> float:
    """The noise that is really in the pixels, whatever `--sigma` says."""
    parts = measure_parts(
        subject.pixels,
        subject.axes,
        replace(settings, sigma=None, noise="auto"),
        value_range=subject.value_range,
        **subject.gaps,
    )
    return overall_sigma([part.noise for part in parts])


def score_test_copy(subject: Subject, request: Request, peak: float, progress: Progress) -> Scores:
    """Run the experiment on the subject's central megapixel, in memory."""
    region, settings = subject.central_region(_COPY_PIXELS), request.settings
    clean = subject.pixels[region]
    mask, hidden = (
        gaps if gaps is None else gaps[region] for gaps in (subject.mask, subject.hidden)
    )
    noisy = np.empty(clean.shape, np.float32)
    result = np.empty(clean.shape, request.chosen_dtype or clean.dtype)
    add_noise(clean, noisy, settings)
    truth = Truth(without(without(clean, hidden), mask), subject.value_range)
    copy = Subject(noisy, subject.axes, None, mask, hidden, truth)
    tallies = Runner().run(TileWork(0, copy.plan(settings), result), copy, 1, progress)
    return stage_scores(tallies, score([Series(result, copy.axes)], [truth], peak))


def copy_samples(subject: Subject) -> int:
    return math.prod(shape_of(subject.central_region(_COPY_PIXELS)))
