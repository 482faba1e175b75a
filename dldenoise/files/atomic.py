"""Outputs that appear whole or not at all."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from dldenoise.errors import OutputError
from dldenoise.files.formats import is_zarr
from dldenoise.files.guards import one_line

_unfinished: set[Path] = set()
_finishing = threading.RLock()
#: Another process's scratch folder, to make ours in: that process then clears up if we are killed.
scratch_parent: ContextVar[Path | None] = ContextVar("scratch_parent", default=None)


def discard_unfinished() -> None:
    """Remove this process's partial outputs, just before it exits. Other threads finish no more."""
    _finishing.acquire()
    for folder in list(_unfinished):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """A hidden folder beside a future output, removed afterwards. An OSError names the output."""
    with _naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Not mkdtemp: its folder is private, and a cluster's workers may be another user.
        parent = scratch_parent.get() or path.parent.absolute()
        folder = parent / f".dldenoise-{os.urandom(8).hex()}"
        try:
            with _finishing:
                _unfinished.add(folder)
                folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            _unfinished.discard(folder)


def check_writable(path: str | os.PathLike[str], *, is_folder: bool = False) -> None:
    """Raise an OutputError now if the path could not be written later. Nothing is left behind."""
    path = Path(path)
    with _naming(path):
        _check_replaceable(path, is_folder)
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        with tempfile.TemporaryDirectory(prefix=".dldenoise-", dir=nearest) as trial:
            Path(trial, path.name).touch()


@contextmanager
def atomic_path(path: str | os.PathLike[str], *, is_folder: bool = False) -> Iterator[Path]:
    """Give a path to write to, with the same suffix, which becomes `path` if the block succeeds.

    It lies in a folder of its own, so anything else put beside it is removed afterwards.
    """
    path = Path(path)
    with scratch_folder(path) as folder:
        _check_replaceable(path, is_folder)
        partial = folder / f"partial{path.suffix}"
        yield partial
        if not is_folder:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())  # some file systems report a full disk only now
        with _finishing:
            if is_folder and os.path.lexists(path):
                _replace_folder(partial, path, folder / "earlier")
            else:
                partial.replace(path)


def _replace_folder(new: Path, path: Path, aside: Path) -> None:
    """A rename cannot replace a folder, so the earlier one steps aside first."""
    try:
        path.rename(aside)
        new.rename(path)
    finally:
        if not os.path.lexists(path):
            aside.rename(path)


def _check_replaceable(path: Path, is_folder: bool) -> None:
    if path.is_dir():
        if not is_folder or not (is_zarr(path) or not any(path.iterdir())):
            raise OutputError(f"cannot write {path}: it is a folder")
    elif path.exists() and not path.is_file():
        raise OutputError(f"cannot write {path}: it is not an ordinary file")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ConnectionError, TimeoutError):  # a pipe or a cluster, not the disk
        raise
    except OSError as error:
        raise OutputError(f"cannot write {path}: {one_line(error)}") from error
