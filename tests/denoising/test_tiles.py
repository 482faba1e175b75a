"""Tiles: what they cover, their seams and their memory, and Dask's lazy ones."""

import math
import tracemalloc
from itertools import chain

import dask.array
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.common import add_noise, psnr
from benchmarks.sequences import moving_scene
from dldenoise import InputError, denoise
from dldenoise.denoising import tiles
from dldenoise.denoising.layout import Box
from dldenoise.denoising.pipeline import denoise_tile, tile_memory
from dldenoise.denoising.planning import make_plan, plan_memory
from dldenoise.kernels.threads import use_threads
from dldenoise.settings import Settings


@pytest.fixture
def small_tiles(monkeypatch):
    """Call this to make tiles 64 pixels wide and high."""

    def shrink():
        monkeypatch.setattr(tiles, "_AREAS", [(64, 64)])

    return shrink


@given(st.tuples(st.integers(1, 40), *[st.integers(1, 3000)] * 2), st.sampled_from([1, 3]))
def test_tiles_cover_every_pixel_once_and_stay_small(shape, colours):
    run = Box((), *map(range, shape))
    cores, contexts = zip(*tiles.cut_run(run, colours, 40, 3), strict=True)
    spans = [{getattr(core, axis) for core in cores} for axis in ("frames", "rows", "columns")]
    assert [sorted(chain(*each)) for each in spans] == [list(range(size)) for size in shape]
    assert len(set(cores)) == len(cores) == math.prod(map(len, spans))
    assert max(math.prod(context.shape) for context in contexts) * colours < 7e6


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("noise", ["white", "poisson", "correlated"])
def test_tiles_leave_no_seam(camera, small_tiles, noise, refine):
    clean = camera[60:252, 150:342]
    noisy = add_noise(clean, 20)
    whole = denoise(noisy, noise=noise, refine=refine)
    small_tiles()
    tiled = denoise(noisy, noise=noise, refine=refine)
    assert psnr(clean, tiled) == pytest.approx(psnr(clean, whole), abs=0.02)
    for axis in (0, 1):
        steps = [np.diff(each - clean, axis=axis).take([63, 127], axis) for each in (tiled, whole)]
        assert np.std(steps[0]) < 1.05 * np.std(steps[1])


def test_a_stack_has_no_seam_between_frames(camera, monkeypatch):
    clean = moving_scene(camera[60:260, 150:350, None] * 1.0, 2 * min(tiles._DEPTHS), 40)[..., 0]
    noisy = add_noise(clean, 20)
    whole = denoise(noisy, 20)
    monkeypatch.setattr(tiles, "_DEPTHS", [min(tiles._DEPTHS)])
    assert psnr(clean, denoise(noisy, 20)) == pytest.approx(psnr(clean, whole), abs=0.02)


@pytest.mark.parametrize("frames", [1, 3])
def test_tiles_side_by_side_give_the_same_bytes_and_all_the_progress(camera, small_tiles, frames):
    small_tiles()
    noisy, shares = add_noise(np.stack([camera[100:228, :256]] * frames), 20), []
    many = denoise(noisy, 20, quality="fast", threads=4, progress=shares.append)
    assert np.array_equal(many, denoise(noisy, 20, quality="fast", threads=1))
    assert sum(shares) == pytest.approx(1)


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("hardship", ["8 bits", "correlated", "bright", "bright and masked"])
def test_the_memory_estimates_hold_and_are_close(astronaut, hardship):
    image = add_noise(astronaut[:256].repeat(2, axis=1)[:, :512], 10)
    if hardship == "8 bits":
        image = image.clip(0, 255).astype(np.uint8)
    elif "bright" in hardship:
        image[100:103, 100:103] = 1e5
    mask = np.random.default_rng(1).random(image.shape) < 0.1 if "masked" in hardship else None
    settings = Settings(quality="fast", noise="correlated" if hardship == "correlated" else "white")
    denoise(image[80:144, 80:144], channel_axis=-1, noise=settings.noise)  # compile and import
    with use_threads(2):
        plan, planning = peak_bytes(lambda: make_plan(image, "YXS", settings, mask=mask))
        _, tile = peak_bytes(lambda: denoise_tile(plan, plan.tiles[0], image, mask=mask))
    assert planning < plan_memory(image.shape, "YXS", mask is not None)
    assert 0.4 * tile_memory(plan) < tile < tile_memory(plan)


@pytest.mark.parametrize("axes", ["YX", "YXS", "CTYX"])
def test_a_dask_array_gives_the_same_pixels(camera, astronaut, small_tiles, axes):
    pages = np.stack([camera[100:140, 150:280]] * 2 + [astronaut[:40, :130, 1]])
    clean = {"YX": camera[:130, :130], "YXS": astronaut[:70, :130], "CTYX": [pages, pages[::-1]]}
    noisy = add_noise(np.array(clean[axes]), 20)
    mask = np.random.default_rng(1).random([noisy.shape[axes.index(axis)] for axis in "YX"]) < 0.02
    options = {"axes": axes, "mask": mask, "quality": "fast", "dtype": "uint8"}
    small_tiles()
    lazy = denoise(dask.array.from_array(noisy, chunks=50), **options)
    assert isinstance(lazy, dask.array.Array)
    assert lazy.dtype == np.uint8
    assert np.array_equal(lazy.compute(), denoise(noisy, **options))


def test_a_dask_array_of_unknown_shape_is_refused():
    image = dask.array.ones((30, 30))
    with pytest.raises(InputError, match="compute_chunk_sizes"):
        denoise(image[image[:, 0] > 0])


def test_a_dask_array_is_read_only_where_it_is_needed():
    read = []

    def chunk(block_id=None):
        read.append(block_id)
        return np.random.default_rng(block_id).normal(100, 5, (256, 256))

    huge = dask.array.map_blocks(chunk, chunks=((256,) * 24,) * 2, meta=np.empty((0, 0)))
    lazy = denoise(huge, 5, quality="fast", refine=False)
    assert len(read) <= 32
    assert lazy[:8, :8].compute().std() < 2
    assert len(read) <= 32 + 25
