"""What is done for each tile: make its noise white, denoise it, and undo the transform."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from dldenoise.denoising.frames import Frames
from dldenoise.denoising.inpainting import EFFORTS, fill_missing
from dldenoise.denoising.ksvd import denoise_patches
from dldenoise.denoising.layout import Region, Source
from dldenoise.denoising.planning import Plan, open_reader
from dldenoise.denoising.points import restore_glow, take_points
from dldenoise.denoising.presets import Method
from dldenoise.denoising.refinement import refine
from dldenoise.denoising.tiles import Tile
from dldenoise.denoising.working import WorkingSpace, as_planar, bands, whiten
from dldenoise.kernels.threads import map_blocks, thread_count, use_threads
from dldenoise.noise.correlated import CorrelatedNoise
from dldenoise.rounding import cast

#: Is told each further share of the work that is done. The shares add up to one.
Progress = Callable[[float], None]
Result = TypeVar("Result")
#: Measured peaks for each sample of a tile. An 8-bit picture never needs float64, unless it is
#: filtered. Filling in a mask needs more.
_NARROW_BYTES, _WIDE_BYTES, _MASK_BYTES = 68, 104, 32
_SCRATCH_BYTES = 8 * 2**20


class TileResult(NamedTuple):
    """The pixels of a tile's region: the final ones and, on request, those after K-SVD."""

    pixels: np.ndarray
    ksvd: np.ndarray | None


def tile_memory(plan: Plan) -> int:
    """The most bytes that `denoise_tile` holds at once."""
    pixels = max(math.prod(tile.context.shape) for tile in plan.tiles)
    is_filtered = any(isinstance(part.noise, CorrelatedNoise) for part in plan.parts)
    each = _NARROW_BYTES if plan.dtype.itemsize == 1 and not is_filtered else _WIDE_BYTES
    return (each + _MASK_BYTES * plan.has_mask) * plan.layout.colours * pixels + _SCRATCH_BYTES


def map_tiles(work: Callable[[Tile], Result], plan: Plan, most_at_once: int) -> list[Result]:
    """Return `work(tile)` for each tile, in order, sharing the threads out among a few tiles."""
    # Tiles side by side leave no thread idle, but only if there are enough to come out even. Those
    # of a stack are too narrow to keep several threads busy.
    waves = 1 if len(plan.tiles[0].context.frames) > 1 else 4
    threads, most = thread_count(), max(min(most_at_once, len(plan.tiles) // waves), 1)
    at_once = max(count for count in range(1, most + 1) if threads % count == 0)

    def share_threads(tile: Tile) -> Result:
        with use_threads(threads // at_once):
            return work(tile)

    with use_threads(at_once):
        return map_blocks(share_threads, plan.tiles)


def denoise_tile(
    plan: Plan,
    tile: Tile,
    source: Source,
    *,
    mask: np.ndarray | None = None,
    hidden: Source | None = None,
    dtype: DTypeLike | None = None,
    with_ksvd: bool = False,
    progress: Progress = lambda _: None,
) -> TileResult:
    """Denoise one tile, and return its region as `dtype`: by default, the source's."""
    block = open_reader(source, plan.layout.axes, mask, hidden).read(tile.context)
    part, core = plan.parts[tile.part], tile.core.within(tile.context)
    target = np.dtype(source.dtype if dtype is None else dtype)
    strength = min(plan.settings.strength, 1) if part.noise.sigma > 0 else 0
    if (strength == 0 or block.unknown.all()) and not block.missing.any():
        progress(1.0)
        unchanged = plan.layout.in_own_order(cast(block.pixels[core], target), tile.core)
        return TileResult(unchanged, unchanged if with_ksvd else None)

    with use_threads():
        space, settings = part.space, plan.settings
        method = part.method if len(block.pixels) > 1 else part.lone_method
        frames = Frames.of(block, space.noise.sigmas, settings.chosen_patch_size, part.typical)
        steps, group_steps = EFFORTS[settings.quality]
        fill_missing(frames, space, part.atoms, method, steps, group_steps * settings.refine)
        noisy = space.enter(whiten(space.noise, frames), frames.blank, settings.seed)
        guide, final = _denoise_white(noisy, part.atoms, method, progress)

        def finish(components: np.ndarray) -> np.ndarray:
            result = _leave(components, frames, space, core, strength, target)
            kept = frames.blank[core] if strength else ~frames.missing[core]
            if kept.any():
                result[kept] = cast(block.pixels[core][kept], target)
            return plan.layout.in_own_order(result, tile.core)

        return TileResult(finish(final), finish(guide) if with_ksvd else None)


def _denoise_white(
    noisy: np.ndarray, atoms: np.ndarray, method: Method, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The K-SVD result and the final one."""
    stages = 1 + (len(method.schedule.rounds) if method.schedule else 0)
    points, guide = take_points(noisy), np.empty_like(noisy)
    for index in range(noisy.shape[1]):
        guide[:, index] = denoise_patches(noisy[:, index], atoms, method.ksvd, method.patch_step)
        progress(1 / stages / noisy.shape[1])
    final = guide
    if method.schedule is not None:
        refined = refine(noisy, guide, method.schedule, lambda: progress(1 / stages))
        final = np.ascontiguousarray(refined)
        guide[points.spikes] += points.excess
    if method.frame_reach:
        restore_glow(final, noisy)
        points.add_transients(final)
    points.restore(final, noisy)
    return guide, final


def _leave(
    components: np.ndarray,
    frames: Frames,
    space: WorkingSpace,
    core: Region,
    strength: float,
    dtype: np.dtype,
) -> np.ndarray:
    """The core of the denoised frames, in the file's units."""
    result = np.empty(frames.pixels[core].shape, dtype)
    indices, rows, columns = (range(span.start, span.stop) for span in core)

    def leave_band(band: tuple[int, slice]) -> None:
        index, span = band
        wide = slice(max(span.start - space.noise.halo, 0), span.stop + space.noise.halo)
        inner = slice(span.start - wide.start, span.stop - wide.start), core[2]
        pixels = as_planar(frames.pixels[index, wide])
        denoised = space.leave(components[:, index, wide], pixels, frames.centre)[inner]
        if strength < 1:
            left = (1 - strength) * ~frames.missing[index, span, core[2]]
            denoised += left * (pixels[inner] - denoised)
        to = result[index - indices.start, span.start - rows.start : span.stop - rows.start]
        for colour in range(to.shape[-1]):
            to[..., colour] = cast(denoised[..., colour], dtype)

    map_blocks(leave_band, bands(space.noise, indices, rows, len(columns)))
    return result
