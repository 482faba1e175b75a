"""Share independent blocks of work among threads, with BLAS held to one thread meanwhile."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from dldenoise.errors import OptionError

Block = TypeVar("Block")
Result = TypeVar("Result")

_thread_count: ContextVar[int | None] = ContextVar("thread_count", default=None)
# Set while a thread works on a block, so that nested work stops when the outer work is abandoned.
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


def thread_count() -> int:
    """The threads that `map_blocks` would use here: by default, one for each usable core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _thread_count.get() or cores or 1


@contextmanager
def use_threads(threads: int | None = None) -> Iterator[None]:
    """Give `map_blocks` this many threads (None: as before), and BLAS one.

    One BLAS thread also keeps NumPy's sums in a fixed order, so results are the same bytes on any
    number of threads.
    """
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise OptionError(f"threads must be a whole number of at least 1, not {threads!r}")
    token = _thread_count.set(threads or _thread_count.get())
    try:
        with _shared().one_blas_thread():
            yield
    finally:
        _thread_count.reset(token)


def map_blocks(
    work: Callable[[Block], Result],
    blocks: Iterable[Block],
    waits_for: Sequence[Sequence[int]] = (),
) -> list[Result]:
    """Return `work(block)` for each block, in order. The calling thread takes its share.

    Where blocks run side by side, a `map_blocks` inside one of them stays on that block's thread.
    `waits_for` may list, for each block, the earlier ones that must be finished before it starts.
    """
    pending = list(blocks)
    results: list[Any] = [None] * len(pending)
    turns = iter(range(len(pending)))
    helpers = min(thread_count(), len(pending)) - 1
    abandoned = _abandoned.get() or threading.Event()
    finished = [threading.Event() for _ in waits_for]

    def take_turns() -> None:
        token = _abandoned.set(abandoned)
        try:
            with use_threads(1 if helpers > 0 else None):
                for turn in turns:
                    for earlier in waits_for[turn] if finished else ():
                        finished[earlier].wait()
                    if abandoned.is_set():
                        raise CancelledError
                    results[turn] = work(pending[turn])
                    if finished:
                        finished[turn].set()
        except BaseException:
            # Leave the other threads no turns, and nothing to wait for.
            for _ in turns:
                pass
            for event in finished:
                event.set()
            raise
        finally:
            _abandoned.reset(token)

    # Only the thread that limited BLAS can lift the limit, so this one holds it throughout.
    with use_threads():
        futures = [_shared().pool.submit(take_turns) for _ in range(helpers)]
        try:
            take_turns()
            for future in futures:
                if not future.cancel():
                    future.result()
        except KeyboardInterrupt:
            abandoned.set()
            raise
        finally:
            wait([future for future in futures if not future.cancel()])
    return results


class _SharedState:
    """The pool and the BLAS limit, which belong to the whole process."""

    def __init__(self) -> None:
        # Threads start only when they are needed, so this is a ceiling and costs nothing.
        self.pool = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="dldenoise")
        self._libraries: dict[bool, ThreadpoolController] = {}
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()

    @contextmanager
    def one_blas_thread(self) -> Iterator[None]:
        with self._lock:
            # SciPy has a BLAS of its own, which can be found only once it has been loaded.
            has_scipy = "scipy.linalg._fblas" in sys.modules
            if is_new := has_scipy not in self._libraries:
                self._libraries[has_scipy] = ThreadpoolController()
            if is_new or self._users == 0:
                libraries = self._libraries[has_scipy]
                self._limit.enter_context(libraries.limit(limits=1, user_api="blas"))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.close()


_shared = cache(_SharedState)
if hasattr(os, "register_at_fork"):
    # A child inherits the pool but none of its threads.
    os.register_at_fork(after_in_child=_shared.cache_clear)
