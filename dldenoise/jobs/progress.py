"""Share one progress bar among files, stages and tiles."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from dldenoise.jobs.request import Job

#: Takes each step as a fraction of the whole. Any thread may call it.
Progress = Callable[[float], None]

_LEAST_BYTES = 2**13
_FOLDER_BYTES = 2**30


def ignore(step: float) -> None:
    pass


@contextmanager
def scaled(progress: Progress, share: float) -> Iterator[Progress]:
    """Progress within a part that is `share` of the whole. Leaving it completes the part."""
    left, lock = 1.0, threading.Lock()

    def advance(step: float) -> None:
        nonlocal left
        with lock:
            step = min(step, left)
            left -= step
        progress(step * share)

    yield advance
    advance(1.0)


def file_sizes(jobs: Sequence[Job]) -> list[int]:
    """Bytes on disk, which tell how much work each job is without opening it."""
    return [_file_size(job) if job.is_due else 0 for job in jobs]


def _file_size(job: Job) -> int:
    try:
        return _FOLDER_BYTES if job.input.is_dir() else _LEAST_BYTES + job.input.stat().st_size
    except OSError:
        return _LEAST_BYTES
