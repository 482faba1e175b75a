"""What other processes run. A task carries paths and a plan, and opens the files itself."""

import pickle
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from dldenoise.files.atomic import scratch_parent
from dldenoise.files.reading import read_picture
from dldenoise.files.writing import Assembly
from dldenoise.jobs.journey import attempt, denoise_file
from dldenoise.jobs.outcome import Outcome, Result
from dldenoise.jobs.progress import ignore
from dldenoise.jobs.request import Job, Request
from dldenoise.jobs.subjects import Subject, open_job
from dldenoise.jobs.tiles import Runner, Tally, TileWork
from dldenoise.kernels.threads import use_threads

_opening = threading.Lock()


@dataclass(frozen=True)
class Task:
    """It travels pickled, because Dask passes bytes on without searching them for other tasks."""

    job: Job
    request: Request
    threads: int = 1
    #: How many of a cluster's processes share the memory limit.
    processes: int = 0
    work: TileWork | Assembly | None = None
    #: For a whole file: the client's folder for unfinished outputs.
    scratch: Path | None = None


def run_file(pickled: bytes) -> Outcome:
    task = pickle.loads(pickled)
    runner = Runner(task.processes)

    def denoise(job: Job) -> Result:
        return denoise_file(job, task.request, open_job(job, task.request), runner, ignore)

    token = scratch_parent.set(task.scratch)
    try:
        with use_threads(task.threads):
            return attempt(task.job, denoise)
    finally:
        scratch_parent.reset(token)


def run_tile(index: int, pickled: bytes) -> Tally:
    with _opening:
        threads, work, subject = _open(pickled)
    with use_threads(threads):
        return work.run(work.plan.tiles[index], subject, ignore)


def run_assembly(pickled: bytes) -> None:
    task = pickle.loads(pickled)
    with use_threads(task.threads):
        task.work.run(read_picture(task.job.input, task.request.axes))


def forget_file() -> None:
    _open.cache_clear()


@lru_cache(maxsize=1)
def _open(pickled: bytes) -> tuple[int, TileWork, Subject]:
    """Once for all of a worker's tiles, since a format that does not stream is decoded whole."""
    task = pickle.loads(pickled)
    return task.threads, task.work, open_job(task.job, task.request).subjects[task.work.series]
