"""Denoise one tile into its sink, and measure it while its pixels are at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from dldenoise.denoising.layout import Source
from dldenoise.denoising.pipeline import denoise_tile, map_tiles
from dldenoise.denoising.planning import Plan
from dldenoise.denoising.tiles import Tile
from dldenoise.files.picture import Picture
from dldenoise.files.writing import Assembly, Sink
from dldenoise.jobs.metrics import Mean, decibels, squared_error
from dldenoise.jobs.outcome import Scores
from dldenoise.jobs.progress import Progress, scaled
from dldenoise.jobs.scoring import Range, Score, range_of
from dldenoise.jobs.subjects import Subject


@dataclass(frozen=True)
class Tally:
    """Squared errors: of the result against the input, and of two stages against the reference."""

    result_range: Range
    removed: Mean
    noisy: Mean = field(default_factory=Mean)
    ksvd: Mean = field(default_factory=Mean)


@dataclass(frozen=True)
class TileWork:
    """What the tiles of one series share, apart from the open files. A cluster pickles it."""

    series: int
    plan: Plan
    sink: Sink
    #: With `--add-noise`, the pixels to denoise in place of the file's.
    noisy: Sink | None = None

    def source(self, subject: Subject) -> Source:
        return subject.pixels if self.noisy is None else self.noisy

    def run(self, tile: Tile, subject: Subject, progress: Progress) -> Tally:
        source, truth = self.source(subject), subject.truth
        result = denoise_tile(
            self.plan,
            tile,
            source,
            **subject.gaps,
            dtype=self.sink.dtype,
            with_ksvd=truth is not None,
            progress=progress,
        )
        self.sink[tile.region] = result.pixels
        before = source[tile.region]
        after, known = result.pixels, before
        if marks := [gaps[tile.region] for gaps in subject.gaps.values() if gaps is not None]:
            is_known = ~np.any(marks, axis=0)
            after, known = after[is_known], known[is_known]
        measures = range_of(after), squared_error(after, known)
        if truth is None or result.ksvd is None:
            return Tally(*measures)
        clean = truth.pixels[tile.region]
        return Tally(
            *measures, squared_error(before, clean), squared_error(truth.clip(result.ksvd), clean)
        )


def stage_scores(tallies: Sequence[Tally], final: Score) -> Scores:
    noisy = sum((tally.noisy for tally in tallies), Mean()).value
    ksvd = sum((tally.ksvd for tally in tallies), Mean()).value
    return Scores(decibels(final.peak, noisy), decibels(final.peak, ksvd), **vars(final))


@dataclass(frozen=True)
class Runner:
    """Denoises a file's tiles, and encodes them, on this process's threads."""

    #: Whether other processes write to the sinks.
    is_remote: ClassVar[bool] = False
    #: On a cluster, how many of its processes share the memory limit.
    dask_processes: int = 0

    def run(
        self, work: TileWork, subject: Subject, most_at_once: int, progress: Progress
    ) -> list[Tally]:
        """Each tile's tally, in the plan's order. A process may hold `most_at_once` tiles."""

        def run_tile(tile: Tile) -> Tally:
            with scaled(progress, 1 / len(work.plan.tiles)) as advance:
                return work.run(tile, subject, advance)

        return map_tiles(run_tile, work.plan, most_at_once)

    def assemble(self, assembly: Assembly, picture: Picture) -> None:
        assembly.run(picture)
