"""What is done for each tile: make its noise white, denoise it, and undo the transform."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dldenoise.denoising.holes import fill_smoothly
from dldenoise.denoising.ksvd import denoise_patches
from dldenoise.denoising.layout import Block, Source
from dldenoise.denoising.planning import Part, Plan, open_reader
from dldenoise.denoising.refinement import refine
from dldenoise.denoising.settings import Settings
from dldenoise.denoising.tiles import Tile
from dldenoise.denoising.working import pad_small, settle, whiten_filled
from dldenoise.kernels.threads import use_threads
from dldenoise.rounding import cast

#: Is told each further share of the work that is done. The shares add up to one.
Progress = Callable[[float], None]
_BYTES_PER_SAMPLE = 96


class TileResult(NamedTuple):
    """The pixels of a tile's region: the final ones and, on request, those after K-SVD."""

    pixels: np.ndarray
    ksvd: np.ndarray | None


def tile_memory(plan: Plan) -> int:
    """The most bytes that `denoise_tile` holds at once."""
    pixels = max(math.prod(tile.context.shape) for tile in plan.tiles)
    return _BYTES_PER_SAMPLE * plan.layout.colours * pixels


def denoise_into(
    sink: Any,
    source: Source,
    plan: Plan,
    *,
    mask: np.ndarray | None = None,
    hidden: Source | None = None,
    ksvd_sink: Any = None,
    progress: Progress = lambda _: None,
) -> None:
    """Denoise every tile into `sink`, which has the source's shape and takes slices."""
    for tile in plan.tiles:
        share = math.prod(tile.core.shape) * plan.layout.colours / math.prod(source.shape)
        result = denoise_tile(
            plan,
            tile,
            source,
            mask=mask,
            hidden=hidden,
            dtype=sink.dtype,
            with_ksvd=ksvd_sink is not None,
            progress=lambda done, share=share: progress(done * share),  # type: ignore[misc]
        )
        sink[tile.region] = result.pixels
        if ksvd_sink is not None:
            ksvd_sink[tile.region] = result.ksvd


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

    def finish(denoised: np.ndarray) -> np.ndarray:
        result = np.empty((*tile.core.shape, plan.layout.colours), target)
        for to, index in enumerate(range(core[0].start, core[0].stop)):
            frame = block.frame(index)
            pixels = _leave_frame(denoised[:, index] + offset, frame, part, plan.settings, strength)
            result[to] = cast(pixels[core[1:]], target)
            kept = (frame.unknown if strength else np.True_) & ~frame.missing
            if kept.any():
                np.copyto(result[to], cast(frame.pixels[core[1:]], target), where=kept[core[1:]])
        return plan.layout.in_own_order(result, tile.core)

    with use_threads():
        noisy, offset = _enter(block, part, plan.settings)
        guide, final = _denoise_white(noisy, part, progress)
        return TileResult(finish(final), finish(guide) if with_ksvd else None)


def _enter(block: Block, part: Part, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The frames in the working space, (components, frames, height, width), and their offset."""
    frames, offsets = [], []
    for index in range(len(block.pixels)):
        pixels = pad_small(block.frame(index).known_pixels(), settings.chosen_patch_size)
        white = whiten_filled(part.space.noise, pixels, settings.seed + index)
        components, offset = part.space.enter(white)
        offsets.append(offset)
        frames += settle([components - offsets[0]])
    return np.stack(frames, 1), offsets[0]


def _denoise_white(
    noisy: np.ndarray, part: Part, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The K-SVD result and the final one."""
    method = part.method
    stages = 1 + (len(method.schedule.rounds) if method.schedule else 0)
    guide = np.empty_like(noisy)
    for index in range(noisy.shape[1]):
        guide[:, index] = denoise_patches(
            noisy[:, index], part.atoms, method.ksvd, method.patch_step
        )
        progress(1 / stages / noisy.shape[1])
    if method.schedule is None:
        return guide, guide
    return guide, refine(noisy, guide, method.schedule, lambda: progress(1 / stages))


def _leave_frame(
    components: np.ndarray, frame: Block, part: Part, settings: Settings, strength: float
) -> np.ndarray:
    pixels = fill_smoothly(pad_small(frame.known_pixels(), settings.chosen_patch_size))
    height, width, _ = frame.pixels.shape
    denoised, pixels = (
        part.space.leave(components, pixels)[:height, :width],
        pixels[:height, :width],
    )
    if strength < 1:
        denoised = np.where(frame.missing, denoised, pixels + strength * (denoised - pixels))
    return denoised
