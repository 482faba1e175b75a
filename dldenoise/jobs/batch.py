"""Run jobs on this machine: small files side by side, and a large one on every thread."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from dldenoise.jobs.journey import attempt, denoise_file
from dldenoise.jobs.outcome import Outcome, Result
from dldenoise.jobs.processes import Processes
from dldenoise.jobs.progress import Progress, file_sizes, scaled
from dldenoise.jobs.request import Job, Request
from dldenoise.jobs.subjects import open_job
from dldenoise.jobs.tiles import Runner
from dldenoise.kernels.threads import map_blocks, thread_count, use_threads

Report = Callable[[Outcome], None]

# A file gets a thread for this many samples, which also bounds what a batch holds at once.
_SAMPLES_A_THREAD = 2**20
# From this many files on, other processes save more time than they take to start.
_LONG_BATCH = 32


def run_jobs(
    jobs: Sequence[Job], request: Request, report: Report, progress: Progress, threads: int | None
) -> None:
    """Report each job's outcome, in order. The steps given to `progress` add up to one."""
    with use_threads(threads):
        total = thread_count()
    # Under a memory limit, one file at a time: each is checked against the whole of it.
    left = sum(job.is_due for job in jobs)
    at_once = 1 if request.memory else max(1, min(total, left))
    seats, in_order, sizes = _Seats(total), _InOrder(report), file_sizes(jobs)
    whole = sum(sizes) or 1

    processes, is_long = Processes(), left >= _LONG_BATCH
    caller = threading.current_thread()

    def denoise(job: Job, advance: Progress) -> Result:
        nonlocal left
        with ExitStack() as stack:
            with seats.door:
                share, left = total // min(at_once, left), left - 1  # The last files get more.
                opened = open_job(job, request)
                wanted = max(share, min(total, opened.samples // _SAMPLES_A_THREAD))
                stack.enter_context(seats.take(wanted))
            if is_long and wanted == 1 and threading.current_thread() is not caller:
                return processes.denoise(job, request)
            stack.enter_context(use_threads(wanted))
            return denoise_file(job, request, opened, Runner(), advance)

    def run(index: int) -> None:
        with scaled(progress, sizes[index] / whole) as advance:
            outcome = attempt(jobs[index], lambda job: denoise(job, advance))
        in_order.add(index, outcome)

    with closing(processes), use_threads(at_once):
        map_blocks(run, range(len(jobs)))


class _Seats:
    """The threads that files share. A file holds the `door` until it has all that it wants."""

    def __init__(self, count: int) -> None:
        self.door = threading.Lock()
        self._free = count
        self._changed = threading.Condition()

    @contextmanager
    def take(self, count: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._free >= count)
            self._free -= count
        try:
            yield
        finally:
            with self._changed:
                self._free += count
                self._changed.notify()


class _InOrder:
    """Holds an outcome back until those before it have been reported."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._waiting: dict[int, Outcome] = {}
        self._next = 0
        self._lock = threading.Lock()

    def add(self, index: int, outcome: Outcome) -> None:
        with self._lock:
            self._waiting[index] = outcome
            while self._next in self._waiting:
                self._next += 1
                self._report(self._waiting.pop(self._next - 1))
