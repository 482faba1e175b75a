"""Everything that a command prints: results on stdout; messages and progress on stderr."""

import json
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TextIO

_KEPT = "Later runs reuse the result."
_NOT_KEPT = "To do so only once, set NUMBA_CACHE_DIR to a folder that you can write to."

_printing = threading.RLock()
_bars: list[Any] = []


class Console:
    """A command's voice. Any thread may use it."""

    def __init__(self, *, as_json: bool = False, quiet: bool = False) -> None:
        self.as_json = as_json
        self.quiet = quiet
        self.failed = False

    def answer(self, record: Mapping[str, Any], *lines: str) -> None:
        """Print what the command was asked for: `record` under --json, else the lines."""
        if self.as_json:
            _print(sys.stdout, json.dumps(_plain(record)))
        elif lines:
            _print(sys.stdout, *lines)

    def report(self, record: Mapping[str, Any], *lines: str) -> None:
        """Like `answer`, for a command whose product is a file: --quiet drops the lines."""
        self.answer(record, *(() if self.quiet else lines))

    def summary(self, line: str) -> None:
        """The closing line of a batch. Under --json it goes to stderr."""
        if not self.quiet:
            _print(sys.stderr if self.as_json else sys.stdout, line)

    def message(self, line: str) -> None:
        if not self.quiet:
            _print(sys.stderr, line)

    def failure(self, record: Mapping[str, Any], line: str) -> None:
        """Report a failed input and carry on. The command will end with status 1."""
        self.failed = True
        print_error(line)
        self.answer({**record, "status": "error", "error": line})

    @contextmanager
    def progress(self, total: float, label: str = "") -> Iterator[Callable[[float], None]]:
        """Show a bar with the time left, on a terminal only. Call the result with each step."""
        if self.quiet or not sys.stderr.isatty():
            yield lambda step: None
            return
        from tqdm import tqdm

        layout = "{l_bar}{bar}| {elapsed} gone, {remaining} left"
        bar = tqdm(total=total, desc=printable(label), bar_format=layout, leave=False, smoothing=0)

        def advance(step: float) -> None:
            with _printing:
                bar.update(min(step, total - bar.n))

        _bars.append(bar)
        try:
            yield advance
        finally:
            _bars.remove(bar)
            bar.close()

    @contextmanager
    def announcing_compilation(self) -> Iterator[None]:
        """Say so, once, if Numba finds a kernel missing from its cache. Imports Numba."""
        from numba.core import event

        say, first = self.message, threading.Lock()

        class Announcer(event.Listener):
            def on_start(self, started: Any) -> None:
                if first.acquire(blocking=False):
                    is_kept = started.data["dispatcher"].stats.cache_path
                    say(f"Compiling for this processor. {_KEPT if is_kept else _NOT_KEPT}")

            def on_end(self, _: object) -> None:
                pass

        with event.install_listener("numba:compile", Announcer()):
            yield


def print_error(line: str) -> None:
    _print(sys.stderr, f"dldenoise: {line}")


def printable(text: str) -> str:
    """Spell out control characters, so that a file's name cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _print(stream: TextIO, *lines: str) -> None:
    encoding = stream.encoding or "utf-8"
    text = "".join(printable(line) + "\n" for line in lines)
    with _printing:
        for bar in _bars:
            bar.clear()
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
        for bar in _bars:
            bar.refresh()


def _plain(value: Any) -> Any:
    """`value` in JSON's own types, with null for NaN and infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value
