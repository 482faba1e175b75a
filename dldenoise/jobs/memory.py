"""Keep a file's journey inside `--memory`."""

import math
from collections.abc import Sequence

import numpy as np

from dldenoise.denoising.pipeline import tile_memory
from dldenoise.denoising.planning import Plan, plan_memory
from dldenoise.errors import InputError
from dldenoise.files.picture import Picture
from dldenoise.files.writing import memory_needed
from dldenoise.jobs.names import noisy_path
from dldenoise.jobs.request import Job, Request
from dldenoise.jobs.subjects import Opened
from dldenoise.jobs.tiles import Runner

_MB = 10**6
# Measured, with a margin. They are constants so that the least that works is the same every time.
_PROCESS = 280 * _MB  # Python, the libraries and the compiled kernels
_DASK = 60 * _MB
_SCORING = 40 * _MB
_FIGURE = 300 * _MB
# Without a limit, further tiles are taken on only while the whole stays under this.
_MODEST = 1000 * _MB


def tiles_at_once(
    job: Job, request: Request, opened: Opened, plans: Sequence[Plan], runner: Runner
) -> int:
    """How many tiles a process may hold. Raises an InputError if not even one fits the limit."""
    fixed = _PROCESS + _SCORING + _DASK * bool(runner.dask_processes) + _files(job, request, opened)
    tile = max(map(tile_memory, plans), default=1)
    planning = (plan_memory(plan.layout.shape, plan.layout.axes) for plan in plans)
    processes = runner.dask_processes or 1
    least = processes * (fixed + max(tile, _FIGURE if request.figure else 0, *planning))
    if request.memory is not None and request.memory < least:
        raise InputError(
            f"{job.input}: --memory {request.memory / _MB:g}MB is too small: "
            f"the least that works is {math.ceil(least / _MB)}MB"
        )
    room = request.memory // processes if request.memory else _MODEST
    return max(1, (room - fixed) // tile)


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
