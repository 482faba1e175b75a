"""Write new pixels as the same kind of file, or as another, in one atomic step."""

import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dldenoise.files.atomic import atomic_path, check_writable
from dldenoise.files.converting import Target, check_fit, choose_target, convert, stored_dtype
from dldenoise.files.lazy import BLOCK_SAMPLES
from dldenoise.files.picture import SMALL_BYTES, Picture, Series
from dldenoise.files.staging import TileFolder

Sink = np.ndarray | TileFolder
Dtype = str | np.dtype | None


def check_destination(
    picture: Picture, path: str | os.PathLike[str], dtype: Dtype = None
) -> list[str]:
    """Raise an OutputError if the picture cannot be written there; else give notes on changes."""
    target = choose_target(picture, Path(path), dtype)
    notes = check_fit(picture, target)
    target.format.load()  # a missing extra
    check_writable(path, is_folder=target.format.name == "Zarr")
    return notes


def memory_needed(picture: Picture, path: str | os.PathLike[str], dtype: Dtype = None) -> int:
    """About the most bytes that reading the picture and writing its result hold at once."""
    target = choose_target(picture, Path(path), dtype)
    held = sum(each.nbytes for each in picture.series if isinstance(each.stored, np.ndarray))
    result = _result_bytes(picture, target)
    working = min(8 * result, 24 * BLOCK_SAMPLES) + max(s.working_bytes for s in picture.series)
    encoding = 0 if target.format.streams else 4 * result
    return held + working + encoding + (result if result <= SMALL_BYTES else 0)


@dataclass(frozen=True)
class Assembly:
    """The last step of an output: encode its finished sinks. Any process may take it."""

    partial: Path
    target: Target
    sinks: list[Sink | None]

    def run(self, picture: Picture) -> None:
        """Add the alpha, metadata and pyramid levels of the input, which is `picture`."""
        shutil.rmtree(self.partial, ignore_errors=True)  # if a worker died while it wrote a Zarr
        target, pairs = self.target, zip(picture.series, self.sinks, strict=True)
        result = replace(picture, series=[_filled(*pair, target) for pair in pairs])
        if target.is_conversion:
            result = convert(result, target)
        elif all(series.is_copied for series in result.series) and not target.format.streams:
            shutil.copyfile(picture.path, self.partial)
            return
        else:
            result = replace(result, series=[series.as_stored() for series in result.series])
        target.format.load().write(self.partial, result, target)


@contextmanager
def open_output(
    picture: Picture,
    path: str | os.PathLike[str],
    dtype: Dtype = None,
    *,
    shared: bool = False,
    assemble: Callable[[Assembly, Picture], None] = Assembly.run,
) -> Iterator[list[Sink | None]]:
    """Give a sink for each series, and write the file if the block succeeds.

    A sink has the shape of the series' `pixels` and takes values of its own dtype, a region at a
    time. It is None for a series that is copied. With `shared`, the sinks and the assembly can be
    sent to other processes.
    """
    target = choose_target(picture, Path(path), dtype)
    check_fit(picture, target)
    on_disk = shared or _result_bytes(picture, target) > SMALL_BYTES
    with atomic_path(path, is_folder=target.format.name == "Zarr") as partial:
        sinks = [
            _new_sink(series, target, partial.with_name(str(index)) if on_disk else None)
            for index, series in enumerate(picture.series)
        ]
        yield sinks
        assemble(Assembly(partial, target, sinks), picture)


def _sink_dtype(series: Series, target: Target) -> np.dtype:
    """Pixels that still have to be scaled or premultiplied are rounded only after that."""
    if series.scaling or series.premultiplied:
        return series.pixels.dtype
    return stored_dtype(series, target) or series.dtype


def _result_bytes(picture: Picture, target: Target) -> int:
    return sum(math.prod(s.shape) * _sink_dtype(s, target).itemsize for s in picture.series)


def _new_sink(series: Series, target: Target, folder: Path | None) -> Sink | None:
    if series.is_copied:
        return None
    shape, dtype = series.pixels.shape, _sink_dtype(series, target)
    return TileFolder(folder, shape, dtype) if folder else np.zeros(shape, dtype)


def _filled(series: Series, sink: Sink | None, target: Target) -> Series:
    if sink is None:
        return series
    pixels = sink.written() if isinstance(sink, TileFolder) else sink
    return series.with_pixels(pixels, stored_dtype(series, target))
