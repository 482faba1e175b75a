"""What is done once for an image: find its scenes, measure their noise and learn their atoms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dldenoise.denoising.frames import Frames
from dldenoise.denoising.inpainting import fill_missing, noise_left
from dldenoise.denoising.ksvd import KsvdSettings, learn_dictionary
from dldenoise.denoising.layout import Block, Box, Layout, Reader, Source, align_mask
from dldenoise.denoising.points import take_points
from dldenoise.denoising.presets import Method, choose_method
from dldenoise.denoising.scenes import find_scenes
from dldenoise.denoising.tiles import HALO, Tile, cut_run, sample_boxes
from dldenoise.denoising.working import WorkingSpace, whiten
from dldenoise.errors import InputError
from dldenoise.kernels.threads import map_blocks, use_threads
from dldenoise.noise.clipping import Bounds
from dldenoise.noise.estimation import measure_noise
from dldenoise.noise.model import NoiseModel
from dldenoise.settings import Settings

#: The noise assumed, as a share of the contrast, in order to fill the holes of a clean picture.
_TOKEN_NOISE = 0.1
_FILLS_BEFORE_LEARNING = 4
#: Measured peaks: for each sample, for each that is being filled in, and for the learning loop.
_BYTES_PER_SAMPLE, _MASK_BYTES, _LEARNING_BYTES = 40, 64, 40 * 2**20


@dataclass(frozen=True, eq=False)
class Measurement:
    """A scene of one channel, the windows sampled from it, and their noise."""

    runs: list[Box]
    blocks: list[Block]  #: of one frame each
    noise: NoiseModel

    @property
    def windows(self) -> list[np.ndarray]:
        return _as_windows(self.blocks)


@dataclass(frozen=True, eq=False)
class Part:
    """A scene of one channel, which has one noise model and one dictionary."""

    runs: list[Box]
    noise: NoiseModel
    space: WorkingSpace
    method: Method
    lone_method: Method  #: for a frame that has no other to borrow from
    atoms: np.ndarray  #: in the working space
    typical: np.ndarray  #: a value for each colour, which fills a tile where nothing is known

    @property
    def dictionary(self) -> np.ndarray:
        """The atoms in the file's own colours, shaped (atoms, colours, size, size)."""
        return self.space.to_colours(self.atoms).astype(self.atoms.dtype)


@dataclass(frozen=True, eq=False)
class Plan:
    """All that is needed to denoise any tile of an image, on any machine."""

    layout: Layout
    dtype: np.dtype  #: of the source
    has_mask: bool
    settings: Settings
    parts: list[Part]
    tiles: list[Tile]


def plan_memory(shape: tuple[int, ...], axes: str, has_mask: bool = False) -> int:
    """The most bytes that `make_plan` holds at once with a preset's settings."""
    layout = Layout(shape, axes)
    sizes = [math.prod(box.shape) for box in sample_boxes(next(layout.channels()))]
    per_colour = _BYTES_PER_SAMPLE * sum(sizes) + _MASK_BYTES * has_mask * max(sizes)
    return layout.colours * per_colour + _LEARNING_BYTES


def open_reader(
    source: Source, axes: str, mask: np.ndarray | None = None, hidden: Source | None = None
) -> Reader:
    if source.dtype.kind not in "iuf":
        raise InputError(f"an image must hold integers or real numbers, not {source.dtype}")
    layout = Layout(tuple(source.shape), axes)
    return Reader(layout, source, None if mask is None else align_mask(mask, layout), hidden)


def measure_parts(
    source: Source,
    axes: str,
    settings: Settings,
    *,
    mask: np.ndarray | None = None,
    hidden: Source | None = None,
    value_range: Bounds | None = None,
) -> Iterator[Measurement]:
    """Measure the noise of each scene of each channel.

    `mask` marks missing pixels. `hidden` marks those, such as transparent ones, that are to be
    ignored and kept. `value_range` is where the file clips: by default, an integer type's range.
    """
    reader = open_reader(source, axes, mask, hidden)
    if value_range is None and source.dtype.kind in "iu":
        value_range = np.iinfo(source.dtype).min, np.iinfo(source.dtype).max
    for runs in find_scenes(reader, is_noise_known=settings.sigma is not None):
        blocks = [reader.read(box) for box in sample_boxes(runs)]
        with use_threads():
            noise = measure_noise(
                _as_windows(blocks), settings.noise, sigma=settings.sigma, value_range=value_range
            )
        yield Measurement(runs, blocks, noise)


def make_plan(
    source: Source,
    axes: str,
    settings: Settings,
    *,
    mask: np.ndarray | None = None,
    hidden: Source | None = None,
    value_range: Bounds | None = None,
) -> Plan:
    """Measure and learn from samples of the source. The arguments are those of `measure_parts`."""
    layout = Layout(tuple(source.shape), axes)
    settings.check_dictionary(layout.colours)
    scenes = measure_parts(
        source, axes, settings, mask=mask, hidden=hidden, value_range=value_range
    )
    with use_threads():
        parts = [_learn_part(scene, settings) for scene in scenes]
    tiles = [
        Tile(index, core, context, layout.region(core))
        for index, part in enumerate(parts)
        for run in part.runs
        for core, context in cut_run(run, layout.colours, *_halos(part, mask is not None))
    ]
    tiles.sort(key=lambda tile: [span.start for span in tile.region])
    return Plan(layout, source.dtype, mask is not None, settings, parts, tiles)


def _halos(part: Part, has_mask: bool) -> tuple[int, int]:
    """A tile's context, in pixels and in frames. Frames that lend patches need lenders too."""
    return HALO + part.space.noise.halo, max(3 * part.method.frame_reach // 2, has_mask)


def _learn_part(scene: Measurement, settings: Settings) -> Part:
    noise = scene.noise if scene.noise.sigma > 0 else _token_noise(scene.windows)
    samples = [Frames.of(block, noise.sigmas, settings.chosen_patch_size) for block in scene.blocks]
    white = map_blocks(partial(whiten, noise), samples)
    space = WorkingSpace.fit(noise, white, boost=max(settings.strength, 1))
    pixels = sum(math.prod(run.shape) for run in scene.runs)
    choose = partial(choose_method, settings, space.level, len(space.basis), pixels)
    lone_method = choose(is_stack=False)
    is_stack = any(len(run.frames) > 1 for run in scene.runs)
    method = choose(is_stack=True) if is_stack else lone_method
    start = None if settings.dictionary is None else space.to_components(settings.dictionary)

    def learn(ksvd: KsvdSettings) -> np.ndarray:
        dtype = np.result_type(*white)
        windows = [
            space.enter(planes.astype(dtype, copy=False), frames.blank, settings.seed)
            for planes, frames in zip(white, samples, strict=True)
        ]
        map_blocks(take_points, windows)
        return learn_dictionary([window[:, 0] for window in windows], ksvd, start)

    if any(frames.missing.any() for frames in samples):
        # Atoms that were learned from smooth stand-ins would learn their blur.
        untrained = learn(replace(method.ksvd, iterations=0))
        for frames in samples:
            fill_missing(frames, space, untrained, method, _FILLS_BEFORE_LEARNING)
        white = map_blocks(partial(whiten, noise), samples)
        space = replace(space, scale=space.scale * noise_left([each.missing for each in samples]))
    typical = np.sort([frames.centre for frames in samples], axis=0)[len(samples) // 2]
    return Part(scene.runs, scene.noise, space, method, lone_method, learn(method.ksvd), typical)


def _as_windows(blocks: list[Block]) -> list[np.ndarray]:
    """Float64 pixels shaped (height, width, colours), with NaN where they are unknown."""
    return map_blocks(lambda block: block.known_pixels()[0], blocks)


def _token_noise(windows: list[np.ndarray]) -> NoiseModel:
    known = np.concatenate([window[np.isfinite(window)] for window in windows])
    contrast = float(np.abs(known - known.mean()).mean()) if known.size else 0.0
    return measure_noise(windows, sigma=_TOKEN_NOISE * contrast or 1.0)
