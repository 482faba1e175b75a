"""Arrays that are read a region at a time, so that a file may be larger than memory."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Shape = tuple[int, ...]
Region = tuple[slice, ...]

BLOCK_SAMPLES = 2**21


@dataclass(frozen=True, eq=False)
class LazyArray:
    """A read-only array whose `read` is given a slice for every axis, in range and of step 1."""

    shape: Shape
    dtype: np.dtype
    read: Callable[[Region], np.ndarray]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: Any) -> np.ndarray:
        region, selection = split_key(key, self.shape)
        if 0 in shape_of(region):
            return np.empty(shape_of(region), self.dtype)[selection]
        return self.read(region)[selection]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        pixels = np.empty(self.shape, dtype or self.dtype)
        for region in blocks(self.shape):
            pixels[region] = self.read(region)
        return pixels


Sliceable = np.ndarray | LazyArray


def split_key(key: Any, shape: Shape) -> tuple[Region, tuple[int | slice, ...]]:
    """Turn integers, slices and an ellipsis into a box, and what to select from that box."""
    items = list(key) if isinstance(key, tuple) else [key]
    at = items.index(...) if ... in items else len(items)
    items[at : at + 1] = [slice(None)] * (len(shape) - len(items) + items.count(...))
    picks = [range(size)[item] for item, size in zip(items, shape, strict=True)]
    spans = [sorted((*p[:1], *p[-1:])) if isinstance(p, range) else [p, p] for p in picks]
    return (
        tuple(slice(span[0], span[1] + 1) if span else slice(0, 0) for span in spans),
        tuple(slice(None, None, p.step) if isinstance(p, range) else 0 for p in picks),
    )


def shape_of(region: Region) -> Shape:
    return tuple(part.stop - part.start for part in region)


def whole(shape: Shape) -> Region:
    return tuple(slice(0, size) for size in shape)


def relative(region: Region, origin: Region) -> Region:
    """Where a region lies in an array that holds just `origin`."""
    pairs = zip(region, origin, strict=True)
    return tuple(slice(part.start - base.start, part.stop - base.start) for part, base in pairs)


def overlap(first: Region, second: Region) -> Region:
    pairs = zip(first, second, strict=True)
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def cells(region: Region, cell: Sequence[int]) -> Iterator[Region]:
    """The cells of a regular grid that touch a region, in C order and not cut to it."""
    return itertools.product(
        *(
            [slice(at, at + size) for at in range(part.start // size * size, part.stop, size)]
            for part, size in zip(region, cell, strict=True)
        )
    )


def block_shape(shape: Shape, unit: Shape | None = None, samples: int = BLOCK_SAMPLES) -> Shape:
    """A multiple of `unit` of about `samples` samples, grown from the last axis to the first."""
    block = list(unit or (1,) * len(shape))
    for axis in reversed(range(len(shape))):
        block[axis] *= max(1, min(-(-shape[axis] // block[axis]), samples // math.prod(block)))
    return tuple(block)


def blocks(
    shape: Shape, unit: Shape | None = None, samples: int = BLOCK_SAMPLES
) -> Iterator[Region]:
    """Cover a shape with regions that fit in memory. Without a unit they follow C order."""
    bounds = whole(shape)
    return (overlap(cell, bounds) for cell in cells(bounds, block_shape(shape, unit, samples)))


def transposed(source: Sliceable, order: Sequence[int]) -> Sliceable:
    if isinstance(source, np.ndarray):
        return source.transpose(order)
    shape = tuple(source.shape[axis] for axis in order)
    return LazyArray(shape, source.dtype, partial(_read_transposed, source, order))


def _read_transposed(source: Sliceable, order: Sequence[int], region: Region) -> np.ndarray:
    return source[tuple(region[axis] for axis in np.argsort(order))].transpose(order)


def reshaped(source: Sliceable, shape: Shape) -> Sliceable:
    """The same array with axes of one entry added or removed."""

    def read(region: Region) -> np.ndarray:
        parts = (part for part, size in zip(region, shape, strict=True) if size > 1)
        inner = tuple(next(parts) if size > 1 else slice(0, 1) for size in source.shape)
        return source[inner].reshape(shape_of(region))

    return LazyArray(shape, source.dtype, read)


def selected(source: Sliceable, index: tuple[int, ...]) -> LazyArray:
    """`source[index]`, not yet read."""
    return LazyArray(source.shape[len(index) :], source.dtype, lambda part: source[index + part])


def stacked(arrays: Sequence[LazyArray], leading: Shape) -> LazyArray:
    """Arrays of one shape, laid out in C order along new leading axes."""
    numbers = np.arange(len(arrays)).reshape(leading)

    def read(region: Region) -> np.ndarray:
        wanted, inner = np.ravel(numbers[region[: len(leading)]]), region[len(leading) :]
        return np.stack([arrays[n].read(inner) for n in wanted.tolist()]).reshape(shape_of(region))

    return LazyArray(leading + arrays[0].shape, arrays[0].dtype, read)


def raw_array(path: Path, offset: int, shape: Shape, dtype: np.dtype) -> LazyArray:
    """Uncompressed samples that lie in C order in a file."""
    if offset + math.prod(shape) * dtype.itemsize > path.stat().st_size:
        raise EOFError("the file ends before its pixels do")
    read = partial(_read_raw, path.absolute(), offset, shape, dtype)
    return LazyArray(shape, dtype.newbyteorder("="), read)


def _read_raw(path: Path, offset: int, shape: Shape, dtype: np.dtype, region: Region) -> np.ndarray:
    pixels = np.empty(shape_of(region), dtype.newbyteorder("="))
    with path.open("rb") as file:
        for cell in cells(region, block_shape(shape)):
            # Mapped anew each time, because touched pages count as resident until unmapped.
            part = overlap(cell, region)
            pixels[relative(part, region)] = np.memmap(file, dtype, "r", offset, shape)[part]
    return pixels
