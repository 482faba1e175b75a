"""Other processes on this machine, for a long batch of small files.

Half of a small file's time is spent in Python, where threads wait for each other. These are plain
children and not `multiprocessing`'s, which print tracebacks at Ctrl-C and outlive a killed parent.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from dldenoise.errors import DldenoiseError
from dldenoise.files.atomic import discard_unfinished
from dldenoise.jobs.outcome import Result
from dldenoise.jobs.request import Job, Request
from dldenoise.jobs.tasks import Task, run_file


class Processes:
    """Each thread that calls `denoise` gets a process of its own, until `close`."""

    def __init__(self) -> None:
        self._by_thread: dict[int, subprocess.Popen] = {}

    def denoise(self, job: Job, request: Request) -> Result:
        """Take a file through its journey, on one thread."""
        thread = threading.get_ident()
        process = self._by_thread[thread] = self._by_thread.get(thread) or _start()
        assert process.stdin and process.stdout
        try:
            pickle.dump(pickle.dumps(Task(job, request)), process.stdin)
            process.stdin.flush()
            outcome = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            _stop(self._by_thread.pop(thread))
            raise DldenoiseError("the process that had it died: is memory short?") from error
        if outcome.error:
            raise DldenoiseError(outcome.error)
        return outcome.result

    def close(self) -> None:
        while self._by_thread:
            _stop(self._by_thread.popitem()[1])


def _start() -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # so that only the parent hears Ctrl-C
    )


def _stop(process: subprocess.Popen) -> None:
    with suppress(BrokenPipeError), process:  # Leaving it closes its pipes, and waits.
        pass


def _serve() -> None:
    tasks: SimpleQueue[bytes] = SimpleQueue()
    replies, sys.stdout = sys.stdout.buffer, sys.stderr

    def work() -> None:
        while True:
            pickle.dump(run_file(tasks.get()), replies)
            replies.flush()

    def listen() -> None:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))

    threading.Thread(target=_exit_after, args=(listen,)).start()
    _exit_after(work)


def _exit_after(loop: Callable[[], None]) -> None:
    """The pipes close however the parent ends, and that ends a loop."""
    try:
        loop()
    finally:
        discard_unfinished()
        os._exit(0)


if __name__ == "__main__":
    _serve()
