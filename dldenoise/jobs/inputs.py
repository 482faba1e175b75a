"""Turn the files, globs and folders of a command line into a list of inputs."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from dldenoise.files.formats import is_image, is_zarr
from dldenoise.jobs.names import is_output, is_saved_noise, subject


@dataclass(frozen=True)
class Input:
    path: Path
    #: Its place under the folder or pattern that it was found in; else just its name.
    relative: Path
    #: Why it cannot be read, where that is already known.
    problem: str | None = None


def find_inputs(arguments: Iterable[str | Path], *, with_outputs: bool = False) -> list[Input]:
    """Each image that the arguments name, once, in their order; folders are searched in depth.

    A file that is named is always taken. A search passes over hidden files, other kinds of file
    and, unless `with_outputs`, earlier outputs. An argument that yields nothing gives an `Input`
    with a `problem`, so that the others can go on.
    """
    found: dict[Path, Input] = {}
    for argument in arguments:
        for item in _expand(Path(argument), with_outputs):
            found.setdefault(place(item.path), item)
    return list(found.values())


def find_results(argument: Path) -> list[Input]:
    """The images to score. Where an input lies beside its output, that is the output."""
    items = find_inputs([argument], with_outputs=True)
    items = [item for item in items if item.path == argument or not is_saved_noise(item.path)]
    done = {subject(item.path) for item in items if is_output(item.path)}
    return [item for item in items if is_output(item.path) or subject(item.path) not in done]


def place(path: Path) -> Path:
    """The directory entry that `path` names, however it is spelled. A final link stays a link."""
    return Path(os.path.realpath(path.parent), path.name)


def _expand(path: Path, with_outputs: bool) -> list[Input]:
    alone = Path(path.name)
    if is_folder(path):
        root, matches, nothing = path, [path], "no images in this folder"
    elif os.path.lexists(path):
        return [Input(path, alone)]
    elif glob.escape(str(path)) != str(path):
        root = next(parent for parent in path.parents if glob.escape(str(parent)) == str(parent))
        matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        nothing = "no images match this pattern"
    else:
        return [Input(path, alone, f"{path}: no such file or folder")]
    items = [item for match in matches for item in _search(match, root, with_outputs, set())]
    return items or [Input(path, alone, f"{path}: {nothing}")]


def _search(path: Path, root: Path, with_outputs: bool, above: set[Path]) -> Iterator[Input]:
    if not is_folder(path):
        if is_image(path) and (with_outputs or not is_output(path)):
            yield Input(path, path.relative_to(root))
    elif (real := path.resolve()) not in above:  # A link may lead back up the tree.
        try:
            children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
        except OSError as error:
            yield Input(path, path.relative_to(root), f"{path}: {error.strerror}")
            return
        for child in children:
            yield from _search(child, root, with_outputs, above | {real})


def is_folder(path: Path) -> bool:
    """A Zarr image is a directory too, but counts as a file."""
    try:
        return path.is_dir() and not is_zarr(path)
    except OSError:  # Whoever opens it next will say why it cannot be read.
        return False
