"""Make Ctrl-C, a polite kill or a closed terminal end the process within a second."""

import os
import signal
import socket
import threading
import time
from contextlib import suppress

from dldenoise.cli.console import print_error
from dldenoise.files.atomic import discard_unfinished

INTERRUPTED = 130
_STOPS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_GRACE_SECONDS = 0.5
_unsaid = threading.Lock()


def watch_for_interrupts() -> None:
    """Each signal unwinds the main thread, which removes unfinished outputs.

    Python only acts on a signal between calls, and a codec or the compiler may not return for
    seconds. So a thread hears of it too, and ends the process itself if unwinding takes long.
    """
    for number in _STOPS:
        if signal.getsignal(number) == signal.SIG_DFL:  # and not ignored, as under nohup
            signal.signal(number, signal.default_int_handler)
    listener, speaker = socket.socketpair()
    speaker.setblocking(False)
    signal.set_wakeup_fd(speaker.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_stop_at_signal, args=(listener,), daemon=True).start()


def say_interrupted() -> None:
    """Only the first of the main thread and the watcher says it."""
    if _unsaid.acquire(blocking=False):
        with suppress(OSError):
            print_error("interrupted")


def _stop_at_signal(listener: socket.socket) -> None:
    while listener.recv(1)[0] not in _STOPS:
        pass
    time.sleep(_GRACE_SECONDS)
    discard_unfinished()
    # Printing may wait for ever on a pipe that nobody reads.
    farewell = threading.Thread(target=say_interrupted, daemon=True)
    farewell.start()
    farewell.join(_GRACE_SECONDS / 5)
    os._exit(INTERRUPTED)
