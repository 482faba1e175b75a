"""Where large results wait until they are encoded, and the reduced copies made from them."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dldenoise.errors import OutputError
from dldenoise.files.lazy import (
    BLOCK_SAMPLES,
    LazyArray,
    Region,
    Shape,
    Sliceable,
    blocks,
    overlap,
    raw_array,
    relative,
    shape_of,
    split_key,
)
from dldenoise.rounding import cast


class TileFolder:
    """An array on disk that any process may write any region of. It can be pickled.

    Each write is a file of its own, renamed into place. Writers therefore share no chunk, page or
    lock, a repeated write does no harm, and a region that nobody wrote is an error, never zeros.
    """

    def __init__(self, folder: Path, shape: Shape, dtype: np.dtype) -> None:
        folder.mkdir()
        self.folder, self.shape, self.dtype, self.ndim = folder, shape, dtype, len(shape)

    def __setitem__(self, key: Any, pixels: np.ndarray) -> None:
        region, _ = split_key(key, self.shape)
        partial = self.folder / f"{os.urandom(8).hex()}.partial"
        pixels = np.ascontiguousarray(pixels, self.dtype).reshape(shape_of(region))
        partial.write_bytes(pixels.data)
        partial.replace(self.folder / _name(region))

    def __getitem__(self, key: Any) -> np.ndarray:
        return self.written()[key]

    def written(self) -> LazyArray:
        """What has been written so far."""
        names = sorted(tile.stem for tile in self.folder.glob("*.tile"))
        bounds = np.array([name.split("_") for name in names], int).reshape(-1, self.ndim, 2)

        def read(region: Region) -> np.ndarray:
            pixels = np.empty(shape_of(region), self.dtype)
            covered = np.zeros(pixels.shape, bool)
            starts, stops = np.array([(part.start, part.stop) for part in region]).T
            touches = ((bounds[..., 0] < stops) & (bounds[..., 1] > starts)).all(axis=1)
            for edges in bounds[touches].tolist():
                tile = tuple(slice(*pair) for pair in edges)
                part = overlap(tile, region)
                stored = raw_array(self.folder / _name(tile), 0, shape_of(tile), self.dtype)
                pixels[relative(part, region)] = stored.read(relative(part, tile))
                covered[relative(part, region)] = True
            if not covered.all():
                raise OutputError("part of the result is missing: do all workers share its folder?")
            return pixels

        return LazyArray(self.shape, self.dtype, read)


def _name(region: Region) -> str:
    return "_".join(f"{part.start}_{part.stop}" for part in region) + ".tile"


def build_levels(
    source: Sliceable, shapes: tuple[Shape, ...], folder: Path, blank: float | None = None
) -> list[Sliceable]:
    """A pyramid, starting with the source. Each level averages the one before it."""
    levels = [source]
    for shape in shapes:
        larger = levels[-1]
        level = TileFolder(folder / os.urandom(8).hex(), shape, source.dtype)
        edges = [_bin_edges(*sizes) for sizes in zip(larger.shape, shape, strict=True)]
        samples = BLOCK_SAMPLES * math.prod(shape) // math.prod(larger.shape)
        # Blocks are squarish, so that they meet few tiles both here and when they are read back.
        unit = tuple(
            min(size, 128) if size < before else 1
            for size, before in zip(shape, larger.shape, strict=True)
        )
        for region in blocks(shape, unit, samples):
            bins = [e[part.start : part.stop + 1] for e, part in zip(edges, region, strict=True)]
            block = larger[tuple(slice(each[0], each[-1]) for each in bins)]
            level[region] = cast(_bin_means(block, bins, blank), source.dtype)
        levels.append(level.written())
    return levels


def _bin_edges(larger: int, smaller: int) -> np.ndarray:
    factor = round(larger / smaller)
    if abs(larger / factor - smaller) < 1:  # a whole factor, with the size rounded up or down
        return np.minimum(np.arange(smaller + 1) * factor, larger)
    return np.rint(np.linspace(0, larger, smaller + 1)).astype(int)


def _bin_means(block: np.ndarray, bins: list[np.ndarray], blank: float | None) -> np.ndarray:
    """The mean of the pixels in each bin that hold data."""
    usable = ~np.isnan(block) if blank is None else block != blank
    sums, counts = _bin_sums(np.where(usable, block, 0), bins, float), _bin_sums(usable, bins, "i4")
    return np.where(counts, sums / np.maximum(counts, 1), np.nan if blank is None else blank)


def _bin_sums(values: np.ndarray, bins: list[np.ndarray], dtype: DTypeLike) -> np.ndarray:
    """As `np.add.reduceat` along each axis, which is several times slower for short bins."""
    for axis, edges in enumerate(bins):
        starts, widths = edges[:-1] - edges[0], np.diff(edges)
        sums = values.take(starts, axis).astype(dtype, copy=False)
        for step in range(1, widths.max()):
            addend = values.take(starts + step, axis, mode="clip")
            addend.swapaxes(0, axis)[widths <= step] = 0
            sums += addend
        values = sums
    return values
