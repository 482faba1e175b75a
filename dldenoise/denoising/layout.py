"""Read an array of any axis order as runs of frames, each shaped (height, width, colours).

Axes are letters: Y and X, S for colours that are denoised together, C for independent channels,
and any other for frames or pages.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from dldenoise.errors import InputError, OptionError

Region = tuple[slice, ...]
MOST_COLOURS = 16
#: Larger values count as infinite, since their sums would be.
_LARGEST = 1e300


class Source(Protocol):
    """An array, or anything that is sliced as one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, region: Any) -> Any: ...


@dataclass(frozen=True)
class Box:
    """A block of neighbouring frames. `line` is its place on each of the layout's `line_axes`."""

    line: tuple[int, ...]
    frames: range
    rows: range
    columns: range

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.frames), len(self.rows), len(self.columns)

    def frame(self, index: int) -> "Box":
        return replace(self, frames=self.frames[index : index + 1])

    def within(self, outer: "Box") -> Region:
        """Where this box lies in an array that holds `outer`."""
        pairs = (self.frames, outer.frames), (self.rows, outer.rows), (self.columns, outer.columns)
        return tuple(slice(own.start - base.start, own.stop - base.start) for own, base in pairs)


@dataclass(frozen=True)
class Layout:
    """What each axis of a shape means."""

    shape: tuple[int, ...]
    axes: str

    def __post_init__(self) -> None:
        if len(self.axes) != len(self.shape) or any(self.axes.count(axis) != 1 for axis in "YX"):
            raise OptionError(
                f"axes {self.axes!r} do not fit shape {self.shape}: give a letter for each axis, "
                "with Y and X among them"
            )
        if 0 in self.shape:
            raise InputError(f"an image of shape {self.shape} has no pixels")
        if self.colours > MOST_COLOURS:
            raise InputError(
                f"{self.colours} colours are more than the {MOST_COLOURS} that can be denoised "
                "together; give them as independent channels (C) or as a stack (Z)"
            )

    @property
    def colours(self) -> int:
        return self.shape[self.axes.index("S")] if "S" in self.axes else 1

    @cached_property
    def frame_axis(self) -> int | None:
        """The axis along which frames help each other: the longest that is not a channel."""
        stacked = [axis for axis, letter in enumerate(self.axes) if letter not in "YXSC"]
        return max(reversed(stacked), key=self.shape.__getitem__, default=None)

    @cached_property
    def line_axes(self) -> list[int]:
        """The remaining axes, channels first."""
        others = [axis for axis in range(len(self.axes)) if axis not in self._box_axes]
        return sorted(others, key=lambda axis: self.axes[axis] != "C")

    def channels(self) -> Iterator[list[Box]]:
        """For each independent channel, a box for each of its lines of frames."""
        frames, rows, columns = (
            range(1 if axis is None else self.shape[axis]) for axis in self._box_axes[:3]
        )
        lines = itertools.product(*(range(self.shape[axis]) for axis in self.line_axes))
        for _, channel in itertools.groupby(lines, lambda line: line[: self.axes.count("C")]):
            yield [Box(line, frames, rows, columns) for line in channel]

    def region(self, box: Box) -> Region:
        """The slices of the array that hold a box."""
        spans = dict(zip(self._box_axes, (box.frames, box.rows, box.columns), strict=False))
        spans |= {
            axis: range(at, at + 1) for axis, at in zip(self.line_axes, box.line, strict=True)
        }
        ranges = [spans.get(axis, range(size)) for axis, size in enumerate(self.shape)]
        return tuple(slice(span.start, span.stop) for span in ranges)

    def read(self, source: Source, box: Box) -> np.ndarray:
        """A box's pixels, shaped (frames, rows, columns, colours)."""
        return self.as_frames(np.asarray(source[self.region(box)]), box)

    def as_frames(self, block: np.ndarray, box: Box) -> np.ndarray:
        return block.transpose(self._order).reshape(*box.shape, self.colours)

    def in_own_order(self, block: np.ndarray, box: Box) -> np.ndarray:
        """Undo `as_frames`."""
        sizes = [span.stop - span.start for span in self.region(box)]
        return block.reshape([sizes[axis] for axis in self._order]).transpose(
            np.argsort(self._order)
        )

    @cached_property
    def _box_axes(self) -> list[int | None]:
        named = [self.axes.index(axis) if axis in self.axes else None for axis in "YXS"]
        return [self.frame_axis, *named]

    @cached_property
    def _order(self) -> list[int]:
        return self.line_axes + [axis for axis in self._box_axes if axis is not None]


class Block(NamedTuple):
    """Pixels as they are stored, and which of them say nothing about the picture."""

    pixels: np.ndarray
    missing: np.ndarray  #: to be filled in
    unknown: np.ndarray  #: missing, hidden or not finite

    def known_pixels(self) -> np.ndarray:
        """The pixels as float64, with NaN where they are unknown."""
        with np.errstate(invalid="ignore"):  # a signalling NaN warns when it is converted
            pixels = self.pixels.astype(np.float64, order="C")
        if self.unknown.any():
            pixels[self.unknown] = np.nan
        return pixels


@dataclass(frozen=True)
class Reader:
    """A source with its marks, whose shapes broadcast to its own."""

    layout: Layout
    source: Source
    mask: Source | None = None
    hidden: Source | None = None

    def read(self, box: Box) -> Block:
        pixels = self.layout.read(self.source, box)
        is_wide = pixels.dtype.kind == "f" and pixels.itemsize >= 8
        unknown = ~(np.abs(pixels) < _LARGEST if is_wide else np.isfinite(pixels))
        missing = np.zeros(pixels.shape, bool)
        if self.mask is not None:
            missing |= self._read_marks(self.mask, box)
            unknown |= missing
        if self.hidden is not None:
            unknown |= self._read_marks(self.hidden, box)
        return Block(pixels, missing, unknown)

    def _read_marks(self, marks: Source, box: Box) -> np.ndarray:
        region = self.layout.region(box)
        spans = zip(region, marks.shape, strict=True)
        block = np.asarray(marks[tuple(span if size > 1 else slice(1) for span, size in spans)])
        block = np.broadcast_to(block != 0, [span.stop - span.start for span in region])
        return self.layout.as_frames(block, box)


def align_mask(mask: np.ndarray, layout: Layout) -> np.ndarray:
    """Give a mask the image's axes. It may leave out the colours, or all but Y and X."""
    for left_out in ("", "S", set(layout.axes) - set("YXS"), set(layout.axes) - set("YX")):
        absent = [axis for axis, letter in enumerate(layout.axes) if letter in left_out]
        if mask.ndim + len(absent) == len(layout.shape):
            aligned = np.expand_dims(mask, absent) if absent else mask  # which may be lazy
            sizes = zip(layout.axes, aligned.shape, layout.shape, strict=True)
            if all(size == full or (size == 1 and axis not in "YX") for axis, size, full in sizes):
                return aligned
    raise InputError(f"a mask of shape {mask.shape} does not fit an image of shape {layout.shape}")
