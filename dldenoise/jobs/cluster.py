"""Run jobs on a dask.distributed cluster that shares this machine's files.

A batch is a task for each file, and a large file is a task for each tile and one to encode them.
Tasks carry paths and plans, never pixels. Dask schedules them, and reruns those of a dead worker.
"""

import asyncio
import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from dldenoise.errors import DldenoiseError, MissingExtraError, OptionError, OutputError
from dldenoise.files.atomic import scratch_folder
from dldenoise.files.picture import Picture
from dldenoise.files.writing import Assembly
from dldenoise.jobs.batch import Report
from dldenoise.jobs.failures import describe_failure
from dldenoise.jobs.journey import attempt, denoise_file
from dldenoise.jobs.outcome import Outcome, Result
from dldenoise.jobs.progress import Progress, file_sizes, scaled
from dldenoise.jobs.request import Job, Request
from dldenoise.jobs.subjects import Subject, open_job
from dldenoise.jobs.tasks import Task, forget_file, run_assembly, run_file, run_tile
from dldenoise.jobs.tiles import Runner, Tally, TileWork
from dldenoise.kernels.threads import thread_count, use_threads

try:
    from distributed import Client, Future, KilledWorker, LocalCluster, as_completed
    from distributed.client import ClosedClientError
except ImportError as error:
    raise MissingExtraError("--scheduler", "big") from error

WithPaths = TypeVar("WithPaths", Job, Request)

CONNECT_SECONDS = 4
_STOP_SECONDS = 0.1
_LOOPBACK = "127.0.0.1"
_TALKATIVE = ("distributed", "distributed.client", "tornado.application", "asyncio")
_LEAST_SPLIT_BYTES = 2**20


class ClusterError(DldenoiseError):
    """The cluster cannot be reached, or has lost a task for good."""


def run_on_cluster(
    jobs: Sequence[Job],
    request: Request,
    report: Report,
    progress: Progress,
    threads: int | None,
    *,
    address: str,
    say: Callable[[str], None],
) -> None:
    """Like `run_jobs`. `threads` is the workers of a local cluster, or the threads of a task."""
    with use_threads(threads):
        own_workers = thread_count() if address == "local" else 0
    with ExitStack() as folders, _connect(address, own_workers) as client:
        slots = sum(client.nthreads().values())
        if not slots:
            say(f"The cluster at {address} has no workers yet. Waiting for one.")
        cluster = _Cluster(client, request, 1 if own_workers else threads or 1, own_workers + 1)
        sizes = file_sizes(jobs)
        # A file that is more than one worker's share of the batch would keep the others waiting.
        most = max(sum(sizes) / (slots or len(jobs)), _LEAST_SPLIT_BYTES)
        is_batch = sum(job.is_due for job in jobs) > 1
        scratch = cache(lambda folder: folders.enter_context(scratch_folder(folder / "output")))
        futures = [
            cluster.submit_file(job, scratch) if is_batch and 0 < size <= most else None
            for job, size in zip(jobs, sizes, strict=True)
        ]
        for job, future, size in zip(jobs, futures, sizes, strict=True):
            with scaled(progress, size / (sum(sizes) or 1)) as advance, use_threads(threads):
                outcome = cluster.finish(job, future, advance)
            report(outcome)


def local_cluster(workers: int) -> LocalCluster:
    """One-thread worker processes and their scheduler, listening on loopback alone."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",
        worker_dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def _connect(address: str, own_workers: int) -> Iterator[Client]:
    with ExitStack() as stack:
        stack.enter_context(_quiet_dask())
        if own_workers:
            try:
                local = stack.enter_context(local_cluster(own_workers))
            except RuntimeError as error:
                raise ClusterError(f"the local cluster did not start: {error}") from error
            stack.callback(local.sync, _stop_workers, local)
            address = local.scheduler_address
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError as error:
            raise ClusterError(
                f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s"
            ) from error
        except (TypeError, ValueError, OverflowError) as error:
            raise OptionError(
                f"--scheduler takes `local` or an address such as tcp://host:8786, not {address!r}"
            ) from error
        yield stack.enter_context(client)


async def _stop_workers(local: LocalCluster) -> None:
    """At once. Dask would wait for their tasks, and Ctrl-C for Dask."""
    for nanny in local.workers.values():
        nanny.close_gracefully()  # so that it starts no other worker
    stopping = (nanny.kill(timeout=_STOP_SECONDS) for nanny in local.workers.values())
    await asyncio.gather(*stopping, return_exceptions=True)


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs tracebacks for what it goes on to retry, and for what we report in a line."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, _TALKATIVE):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


@dataclass(frozen=True)
class _Cluster:
    client: Client
    request: Request
    task_threads: int
    #: Those on this machine, which share the memory limit.
    processes: int

    def submit_file(self, job: Job, scratch_in: Callable[[Path], Path]) -> Future | None:
        assert job.output
        try:
            scratch = scratch_in(job.output.parent)
        except OutputError:
            return None  # Its journey here will say why.
        return self.client.submit(run_file, self.pack(job, scratch=scratch), pure=False)

    def pack(self, job: Job, **details: Any) -> bytes:
        task = Task(_absolute(job), _absolute(self.request), self.task_threads, self.processes)
        return pickle.dumps(replace(task, **details))

    def finish(self, job: Job, future: Future | None, progress: Progress) -> Outcome:
        """Wait for a file's own task, or else share out its tiles."""

        def denoise(job: Job) -> Result:
            runner = _ClusterRunner(self.processes, cluster=self, job=job)
            return denoise_file(job, self.request, open_job(job, self.request), runner, progress)

        if future is None:
            return attempt(job, denoise)
        try:
            with _naming_losses():
                return replace(future.result(), job=job)
        except Exception as error:  # One file's task must not stop the others.
            return Outcome(job, error=describe_failure(error, job.input))


@dataclass(frozen=True, kw_only=True)
class _ClusterRunner(Runner):
    is_remote: ClassVar[bool] = True
    cluster: _Cluster
    job: Job

    def run(
        self, work: TileWork, subject: Subject, most_at_once: int, progress: Progress
    ) -> list[Tally]:
        client, count = self.cluster.client, len(work.plan.tiles)
        with _naming_losses():
            # A task, not scattered data, so that it outlives the worker that holds it.
            shared = client.submit(bytes, self.cluster.pack(self.job, work=work), pure=False)
            futures: list[Future] = client.map(run_tile, range(count), pickled=shared, pure=False)
            # After an error the futures are dropped, and Dask then forgets their tasks.
            for future in as_completed(futures, loop=client.loop):
                future.result()
                progress(1 / count)
            tallies = client.gather(futures)
        client.run(forget_file, on_error="ignore")
        return tallies

    def assemble(self, assembly: Assembly, picture: Picture) -> None:
        # The other workers have nothing to do meanwhile, so it may use as many threads as we may.
        task = self.cluster.pack(self.job, work=assembly, threads=thread_count())
        with _naming_losses():
            self.cluster.client.submit(run_assembly, task, pure=False).result()


@contextmanager
def _naming_losses() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise ClusterError("every worker that tried it died: are they short of memory?") from error
    except (CancelledError, ClosedClientError) as error:
        raise ClusterError("the scheduler was lost, or cancelled the work") from error


def _absolute(holder: WithPaths) -> WithPaths:
    """Workers have working folders of their own."""
    paths = {name: path.absolute() for name, path in vars(holder).items() if isinstance(path, Path)}
    return replace(holder, **paths)  # type: ignore[arg-type]
