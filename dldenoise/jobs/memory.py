"""Keep a file's journey inside `--memory`."""

import math
from collections.abc import Sequence

import numpy as np

from dldenoise.denoising.layout import Layout
from dldenoise.denoising.pipeline import tile_memory
from dldenoise.denoising.planning import Plan, plan_memory
from dldenoise.denoising.tiles import sample_boxes
from dldenoise.errors import InputError
from dldenoise.files.picture import Picture
from dldenoise.files.writing import memory_needed
from dldenoise.jobs.names import noisy_path
from dldenoise.jobs.request import Job, Request
from dldenoise.jobs.subjects import Opened, Subject
from dldenoise.jobs.tiles import Runner
from dldenoise.settings import Settings

_MB = 10**6
# Measured, with a margin. They are constants so that the least that works is the same every time.
_PROCESS = 280 * _MB  # Python, the libraries and the compiled kernels
_DASK = 60 * _MB
_SCORING = 40 * _MB
_FIGURE = 300 * _MB
_PATCH_SAMPLE, _ATOM_PAIR = 24, 24
_USUAL_PATCH_SIZE, _USUAL_PATCHES = 8, 20_000
# Without a limit, further tiles are taken on only while the whole stays under this.
_MODEST = 1000 * _MB


class Budget:
    """What a process holds throughout a job, and what is left for planning and for tiles."""

    def __init__(self, job: Job, request: Request, opened: Opened, runner: Runner) -> None:
        self._job, self._limit = job, request.memory
        self._processes = runner.dask_processes or 1
        self._held = _PROCESS + _SCORING + _files(job, request, opened)
        self._held += _DASK if runner.dask_processes else 0
        planning = [_planning(subject, request.settings) for subject in opened.subjects.values()]
        self._largest_step = max([_FIGURE if request.figure else 0, *planning])

    @property
    def is_hopeless(self) -> bool:
        """Whether the job will be refused, whatever the size of its tiles."""
        return self._limit is not None and self._limit < self._least(0)

    def tiles_at_once(self, plans: Sequence[Plan]) -> int:
        """How many tiles a process may hold. Raises an InputError if not even one fits."""
        tile = max(map(tile_memory, plans), default=1)
        if self._limit is None:
            return max(1, (_MODEST - self._held) // tile)
        if self._limit < self._least(tile):
            raise InputError(
                f"{self._job.input}: --memory is too small: "
                f"the least that works is {math.ceil(self._least(tile) / _MB)}MB"
            )
        return (self._limit // self._processes - self._held) // tile

    def _least(self, tile: int) -> int:
        return self._processes * (self._held + max(tile, self._largest_step))


def _planning(subject: Subject, settings: Settings) -> int:
    """What a preset needs, and more for method options that ask for more."""
    layout = Layout(subject.pixels.shape, subject.axes)
    total = plan_memory(layout.shape, layout.axes, subject.mask is not None)
    size = settings.chosen_patch_size or _USUAL_PATCH_SIZE
    if settings.train_patches or size > _USUAL_PATCH_SIZE:
        sampled = sum(math.prod(box.shape) for box in sample_boxes(next(layout.channels())))
        wanted = settings.train_patches or _USUAL_PATCHES
        patches = sampled if wanted == "all" else min(wanted, sampled)
        total += _PATCH_SAMPLE * patches * layout.colours * size**2
    atoms = settings.atoms or 4 * size**2
    return (
        total
        + _ATOM_PAIR * (atoms if settings.dictionary is None else len(settings.dictionary)) ** 2
    )


def _files(job: Job, request: Request, opened: Opened) -> int:
    assert job.output
    total = memory_needed(opened.picture, job.output, request.dtype)
    if request.add_noise:
        total += memory_needed(opened.picture, noisy_path(job.output), "float32")
    companions = {opened.reference, opened.mask} - {opened.picture}
    return total + sum(_reading(picture) for picture in companions if picture)


def _reading(picture: Picture) -> int:
    """What is held whole, a copy while it is decoded, and the chunks of what streams."""
    whole = sum(each.nbytes for each in picture.series if isinstance(each.stored, np.ndarray))
    return 2 * whole + max(each.working_bytes for each in picture.series)
