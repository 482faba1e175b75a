"""A picture: its pixels as the denoiser wants them, and everything else that its file holds."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dldenoise.errors import InputError
from dldenoise.files.lazy import LazyArray, Region, Shape, Sliceable, transposed
from dldenoise.rounding import cast

MAX_WHOLE_PIXELS = 10**9
MAX_WHOLE_BYTES = 4 * 10**9
TOO_LARGE = (
    f"too large to read in one piece, where the limit is {MAX_WHOLE_PIXELS / 1e6:,.0f} megapixels "
    f"or {MAX_WHOLE_BYTES / 1e9:.0f} GB; convert it to tiled TIFF or Zarr"
)
SMALL_BYTES = 32 * 2**20  # up to here, pixels are held in memory even if they could stream
LOSSY_QUALITY = 95

ColourModel = Literal["grey", "inverted grey", "RGB", "CMYK", "Lab", "YCbCr"]


@dataclass(frozen=True, eq=False)
class Series:
    """One array of a file: a photo, a stack, a position on a plate or a FITS extension.

    `axes` has a letter for each axis: Y and X, S for colour samples that are denoised together,
    C for independent channels, and any other for frames or pages.
    """

    stored: Sliceable  # every sample as the file holds it, alpha included
    axes: str
    model: ColourModel = "grey"
    alpha: tuple[int, ...] = ()  # positions along alpha_axis
    alpha_axis: int = -1
    premultiplied: bool = False
    maximum: int | None = None  # where it is below the type's, as for 12 bits
    scaling: tuple[float, float] | None = None  # value = stored * scaling[0] + scaling[1]
    blank: float | None = None  # the stored number that means "no data"
    spacing: dict[str, float] = field(default_factory=dict)  # micrometres, or seconds for T
    levels: tuple[Shape, ...] = ()  # of the reduced copies in a pyramid, largest first
    working_bytes: int = 0  # that the codecs hold, where the series streams
    file_axes: str | None = None  # where the user has named them otherwise
    native: Any = None  # whatever the format's own writer needs

    @property
    def shape(self) -> Shape:
        return self.stored.shape

    @property
    def dtype(self) -> np.dtype:
        return self.stored.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_copied(self) -> bool:
        """One bit cannot hold a denoised value."""
        return self.dtype == bool

    @property
    def samples(self) -> int:
        return self.shape[self.axes.index("S")] if "S" in self.axes else 1

    @property
    def frames(self) -> int:
        sizes = zip(self.axes, self.shape, strict=True)
        return math.prod(size for axis, size in sizes if axis not in "YXS")

    @property
    def ome_axes(self) -> str | None:
        """The axes with each that OME does not know under a free name, if there are enough."""
        free = [axis for axis in "CTZ" if axis not in self.axes]
        strangers = sum(axis not in "TCZYXS" for axis in self.axes)
        if strangers > len(free):
            return None
        return "".join(axis if axis in "TCZYXS" else free.pop() for axis in self.axes)

    @property
    def value_range(self) -> tuple[float, float] | None:
        """The lowest and highest of `pixels` that an integer file can hold."""
        if self.dtype.kind not in "iu":
            return None
        slope, zero = self.scaling or (1, 0)
        limits = np.iinfo(self.dtype)
        ends = (limits.min * slope + zero, (self.maximum or limits.max) * slope + zero)
        return min(ends), max(ends)

    @property
    def pixels(self) -> Sliceable:
        """What is denoised: the colours without alpha, not premultiplied, in physical units."""
        if not self.alpha and not self.scaling:
            return self.stored
        shape = list(self.shape)
        shape[self.alpha_axis] -= len(self.alpha)
        dtype = np.dtype(float) if self.scaling or self.premultiplied else self.dtype
        return LazyArray(tuple(shape), dtype, self._read_pixels)

    @property
    def hidden(self) -> Sliceable | None:
        """Which of `pixels` are fully transparent or hold no data."""
        if not self.alpha and self.blank is None:
            return None
        return LazyArray(self.pixels.shape, np.dtype(bool), self._read_hidden)

    def with_pixels(self, pixels: Sliceable, dtype: np.dtype | None) -> "Series":
        """The series to write: new pixels under the old alpha, stored as before or as `dtype`."""
        result = self
        if dtype is not None:
            blank = None if self.scaling else self.blank
            result = replace(self, maximum=None, scaling=None, blank=blank)
        if pixels.dtype == (dtype or self.dtype) and not (self.hidden or self.maximum):
            return replace(result, stored=pixels)
        read = partial(self._read_restored, pixels, dtype)
        return replace(result, stored=LazyArray(self.shape, dtype or self.dtype, read))

    def in_order(self, last: str = "YXS") -> "Series":
        """The same series with the given axes, where it has them, moved to the end."""
        order = sorted(range(len(self.axes)), key=lambda axis: last.find(self.axes[axis]))
        return replace(
            self,
            stored=transposed(self.stored, order),
            axes="".join(self.axes[axis] for axis in order),
            alpha_axis=order.index(self.alpha_axis % len(order)),
            levels=tuple(tuple(shape[axis] for axis in order) for shape in self.levels),
        )

    def as_stored(self) -> "Series":
        """With the axes that its file gives it."""
        return replace(self, axes=self.file_axes or self.axes)

    def as_frames(self) -> np.ndarray:
        """Every stored sample, shaped (frames, Y, X, samples)."""
        height, width = (self.shape[self.axes.index(axis)] for axis in "YX")
        return np.asarray(self.in_order().stored).reshape(-1, height, width, self.samples)

    def _across_samples(self, region: Region) -> tuple[Region, Region]:
        """The region with all its samples if it has alpha, and the way back to the region."""
        wide, narrow = list(region), [slice(None)] * len(region)
        if self.alpha:
            wide[self.alpha_axis], narrow[self.alpha_axis] = slice(None), region[self.alpha_axis]
        return tuple(wide), tuple(narrow)

    def _colours(self, stored: np.ndarray) -> np.ndarray:
        return np.delete(stored, self.alpha, self.alpha_axis) if self.alpha else stored

    def _opacity(self, stored: np.ndarray) -> np.ndarray:
        opaque = self.value_range[1] if self.value_range else 1
        return stored.take(self.alpha[:1], self.alpha_axis) / np.float64(opaque)

    def _hides(self, stored: np.ndarray) -> np.ndarray:
        colours = self._colours(stored)
        hidden = np.zeros(colours.shape, bool) if self.blank is None else colours == self.blank
        return hidden | (self._opacity(stored) == 0) if self.alpha else hidden

    def _read_hidden(self, region: Region) -> np.ndarray:
        wide, narrow = self._across_samples(region)
        return self._hides(self.stored[wide])[narrow]

    def _read_pixels(self, region: Region) -> np.ndarray:
        wide, narrow = self._across_samples(region)
        stored = self.stored[wide]
        colours = self._colours(stored)
        if self.premultiplied:
            opacity = self._opacity(stored)
            colours = colours / np.where(opacity == 0, 1, opacity)
        if self.scaling:
            colours = colours.astype(float) * self.scaling[0] + self.scaling[1]
        return colours[narrow]

    def _read_restored(
        self, pixels: Sliceable, dtype: np.dtype | None, region: Region
    ) -> np.ndarray:
        wide, narrow = self._across_samples(region)
        stored, colours = self.stored[wide], pixels[wide]
        maximum = self.maximum if dtype is None else None
        target = dtype or self.dtype
        if self.premultiplied:
            if self.value_range and target.kind != "f":
                colours = colours.clip(*self.value_range)
            colours = colours * self._opacity(stored)
        if self.scaling and dtype is None:
            colours = (colours - self.scaling[1]) / self.scaling[0]
        colours = cast(colours, target, maximum)
        if self.scaling and dtype is not None:
            colours = np.where(self._hides(stored), cast(np.array(np.nan), target), colours)
        else:
            # A pixel that has data must not be rounded to the number that means it has none.
            kept = self._hides(stored) | (self.blank is not None and colours == self.blank)
            colours = np.where(kept, cast(self._colours(stored), target), colours)
        for index in self.alpha:
            plane = cast(stored.take(index, self.alpha_axis), target)
            colours = np.insert(colours, index, plane, self.alpha_axis)
        return colours[narrow]


@dataclass(frozen=True, eq=False)
class Picture:
    """An image file. `notes` say what a user should know about how it was read."""

    path: Path
    format: str
    series: list[Series]
    notes: list[str] = field(default_factory=list)
    icc: bytes | None = None
    exif: bytes | None = None  # a TIFF structure, without JPEG's "Exif" prefix
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None  # across, then down
    durations: list[float] | None = None  # of an animation's frames, in milliseconds
    plays: int = 0  # how often an animation runs; 0 is for ever
    is_ome: bool = False
    own_metadata: list[str] = field(default_factory=list)  # names what only this format can hold
    native: Any = None  # whatever the format's own writer needs


def check_size(pixels: int, bytes_per_pixel: float) -> None:
    """Refuse what must be decoded in one piece and is too large, going by its header alone."""
    if pixels > MAX_WHOLE_PIXELS or pixels * bytes_per_pixel > MAX_WHOLE_BYTES:
        raise InputError(TOO_LARGE)


def series_of_frames(frames: np.ndarray, **fields: Any) -> Series:
    """A series from (frames, Y, X, samples): grey or RGB, with alpha last, unless it is CMYK."""
    samples = frames.shape[3]
    fields.setdefault("model", "RGB" if samples > 2 else "grey")
    has_alpha = samples in (2, 4) and fields["model"] != "CMYK"
    axes = "T" * (len(frames) > 1) + "YX" + "S" * (samples > 1)
    stored = frames.squeeze(tuple(axis for axis in (0, 3) if frames.shape[axis] == 1))
    return Series(stored, axes, alpha=(samples - 1,) * has_alpha, **fields)


def series_of_array(array: Sliceable, axes: str | None, **fields: Any) -> Series:
    """A series from an array that may not say what its axes are."""
    if array.ndim < 2:
        raise InputError(f"an array of shape {array.shape} is not an image")
    if axes is None or len(axes) != array.ndim:
        if array.ndim > 2 and array.shape[-1] == 4 and axes is None:
            lead = "TZQ"[: array.ndim - 3]
            raise InputError(
                f"the last axis of shape {array.shape} is ambiguous: give --axes {lead}YXS "
                f"for RGB with alpha, or --axes {lead}YXC for four channels"
            )
        last = {1: "YXS", 2: "YXC", 3: "YXS"}.get(array.shape[-1], "YX")
        axes = (last if array.ndim > 2 else "YX").rjust(array.ndim, "Q")
    series = Series(array, axes, alpha_axis=axes.find("S"), **fields)
    model: ColourModel = "RGB" if series.samples > 2 else "grey"
    return replace(series, model=model, alpha=(3,) * (series.samples == 4))
