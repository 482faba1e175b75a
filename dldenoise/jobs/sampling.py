"""An even sample of the patches of any number of pictures, in one pass and in fixed memory."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dldenoise.errors import InputError
from dldenoise.files.lazy import Region, blocks, shape_of
from dldenoise.files.picture import Picture, Series
from dldenoise.files.saved import describe_colours

_BLOCK_CORNERS = (1024, 2048)
_BLOCK_NUMBERS = 2**21
_MOST_EXACT = 10**9  # NumPy's hypergeometric draw takes no more; the binomial is then as good


class PatchSample:
    """Every patch seen so far has the same chance of being held. Each colour's mean is removed.

    Grey patches among colour ones count as colour patches with equal channels.
    """

    def __init__(self, size: int, most: float, rng: np.random.Generator, *, grey: bool) -> None:
        self._size, self._most, self._rng, self._grey = size, most, rng, grey
        self._patches = np.empty((0, 1, size, size), np.float32)
        self._seen = 0
        self._unit = 0.0

    def add(self, picture: Picture) -> None:
        """Offer every patch of every frame and channel."""
        fitting = [each for each in picture.series if min(_sides(each)) >= self._size]
        if not fitting:
            raise InputError(f"{picture.path} is smaller than a {self._size}x{self._size} patch")
        for series in fitting:
            self._widen(series, picture)
            for region, corners in _regions(series, self._size):
                places = self._make_room(math.prod(corners))
                if len(places):
                    self._fill(places, series, region, corners)

    def take(self) -> tuple[np.ndarray, float]:
        """The patches in random order, (patches, colours, size, size), and the unit they are in.

        Those that touch a transparent, NaN or infinite pixel are left out.
        """
        held = self._patches[: int(min(self._seen, self._most))]
        whole = np.flatnonzero(np.isfinite(held).all(axis=(1, 2, 3)))
        return held[self._rng.permutation(whole)], self._unit or 1.0

    def _widen(self, series: Series, picture: Picture) -> None:
        held = self._patches.shape[1]
        colours = dict(zip(series.axes, series.pixels.shape, strict=True)).get("S", 1)
        if self._grey or colours in (1, held):
            return
        if held > 1:
            raise InputError(
                f"{picture.path} is a {describe_colours(colours)} image among "
                f"{describe_colours(held)} ones: train on them apart, or use --grey"
            )
        self._patches = self._patches.repeat(colours, axis=1)

    def _make_room(self, offered: int) -> np.ndarray:
        """Where those of `offered` new patches that enter the sample go."""
        seen, self._seen = self._seen, self._seen + offered
        before, after = int(min(seen, self._most)), int(min(self._seen, self._most))
        if after > len(self._patches):
            room = int(min(max(after, 2 * before), self._most))
            grown = np.full((room, *self._patches.shape[1:]), np.nan, np.float32)
            grown[:before] = self._patches[:before]
            self._patches = grown
        if seen < _MOST_EXACT:
            count = self._rng.hypergeometric(offered, seen, after)
        else:
            count = min(self._rng.binomial(after, offered / self._seen), offered)
        evicted = self._rng.choice(before, count - (after - before), replace=False)
        return np.concatenate([evicted, np.arange(before, after)])

    def _fill(
        self, places: np.ndarray, series: Series, region: Region, corners: tuple[int, ...]
    ) -> None:
        pixels = series.pixels[region].astype(np.float64)
        if series.hidden is not None:
            pixels[series.hidden[region]] = np.nan
        order = sorted(range(pixels.ndim), key=lambda axis: "SYX".find(series.axes[axis]))
        pixels = pixels.transpose(order)
        pixels = pixels.reshape(corners[0], -1, *pixels.shape[-2:])
        pixels[~np.isfinite(pixels)] = np.nan
        if self._grey:
            pixels = pixels.mean(axis=1, keepdims=True)
        self._level(pixels)
        windows = sliding_window_view(pixels, (self._size, self._size), axis=(2, 3))
        chosen = np.sort(self._rng.choice(math.prod(corners), len(places), replace=False))
        for run in blocks(places.shape, samples=_BLOCK_NUMBERS // self._size**2):
            frames, rows, columns = np.unravel_index(chosen[run], corners)
            patches = windows[frames, :, rows, columns]
            self._patches[places[run]] = patches - patches.mean(axis=(2, 3), keepdims=True)

    def _level(self, pixels: np.ndarray) -> None:
        """Divide by a power of two near the largest pixel seen, so that any scale fits float32."""
        peak = float(np.fmax.reduce(np.abs(pixels), axis=None, initial=0))
        if peak > 2 * self._unit:
            unit = 2.0 ** (math.frexp(peak)[1] - 1)
            self._patches *= self._unit / unit
            self._unit = unit
        pixels /= self._unit or 1


def _sides(series: Series) -> list[int]:
    return [series.shape[series.axes.index(axis)] for axis in "YX"]


def _regions(series: Series, size: int) -> Iterator[tuple[Region, tuple[int, int, int]]]:
    """Regions that hold each patch once, and their counts of frames, patch rows and columns."""
    shape, axes = series.pixels.shape, series.axes
    corners = [side - (size - 1) * (axis in "YX") for axis, side in zip(axes, shape, strict=True)]
    least = dict(zip("YX", _BLOCK_CORNERS, strict=True)) | {"S": series.samples}
    unit = tuple(min(least.get(axis, 1), side) for axis, side in zip(axes, corners, strict=True))
    for block in blocks(tuple(corners), unit):
        counts = dict(zip(axes, shape_of(block), strict=True))
        frames = math.prod(shape_of(block)) // (counts["Y"] * counts["X"] * counts.get("S", 1))
        region = tuple(
            slice(part.start, part.stop + (size - 1) * (axis in "YX"))
            for axis, part in zip(axes, block, strict=True)
        )
        yield region, (frames, counts["Y"], counts["X"])
