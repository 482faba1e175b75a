"""Denoise a Dask array lazily, on the same tiles as any other image."""

from typing import Any

import dask
import dask.array
import numpy as np

from dldenoise.denoising.layout import Region
from dldenoise.denoising.pipeline import denoise_tile
from dldenoise.denoising.planning import Plan
from dldenoise.denoising.tiles import Tile
from dldenoise.kernels.threads import use_threads


def denoise_lazily(
    source: Any, plan: Plan, mask: np.ndarray | None, dtype: np.dtype, threads: int | None
) -> Any:
    """An array with a task for each tile. Dask runs tiles side by side, so each takes a thread."""
    shared = dask.delayed((plan, mask), traverse=False)
    # Scenes may end on different frames in different channels, so chunks are cut at every edge.
    edges = [
        sorted({size} | {tile.region[axis].start for tile in plan.tiles})
        for axis, size in enumerate(source.shape)
    ]
    chunks = np.empty([len(cuts) - 1 for cuts in edges], object)
    for tile in plan.tiles:
        context = source[plan.layout.region(tile.context)]
        task = dask.delayed(_denoise_context)(shared, _Opaque(tile), context, dtype, threads or 1)
        shape = [span.stop - span.start for span in tile.region]
        pixels = dask.array.from_delayed(task, shape, dtype)
        inner = [
            cuts[cuts.index(span.start) : cuts.index(span.stop) + 1]
            for cuts, span in zip(edges, tile.region, strict=True)
        ]
        pieces = pixels.rechunk(tuple(tuple(np.diff(cuts).tolist()) for cuts in inner)).blocks
        first = [cuts.index(span.start) for cuts, span in zip(edges, tile.region, strict=True)]
        for index in np.ndindex(pieces.shape):
            chunks[tuple(np.add(first, index))] = pieces[index]
    return dask.array.block(chunks.tolist())


class _Opaque:
    """Keeps Dask from taking a dataclass apart."""

    def __init__(self, tile: Tile) -> None:
        self.tile = tile


class _Excerpt:
    """Stands for a whole array, and is only ever asked for the one region that it holds."""

    def __init__(self, pixels: np.ndarray, shape: tuple[int, ...]) -> None:
        self.pixels, self.shape, self.dtype = pixels, shape, pixels.dtype

    def __getitem__(self, _: Region) -> np.ndarray:
        return self.pixels


def _denoise_context(
    shared: tuple[Plan, np.ndarray | None],
    place: _Opaque,
    pixels: np.ndarray,
    dtype: np.dtype,
    threads: int,
) -> np.ndarray:
    plan, mask = shared
    with use_threads(threads):
        source = _Excerpt(pixels, plan.layout.shape)
        return denoise_tile(plan, place.tile, source, mask=mask, dtype=dtype).pixels
