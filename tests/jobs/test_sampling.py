import math
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from dldenoise import InputError
from dldenoise.files.lazy import LazyArray, shape_of
from dldenoise.files.picture import Picture, Series
from dldenoise.jobs import sampling
from dldenoise.jobs.sampling import PatchSample


def sample_of(series, most=math.inf, grey=False):
    sample = PatchSample(3, most, np.random.default_rng(0), grey=grey)
    for each in series:
        sample.add(Picture(Path("a.tif"), "TIFF", [each]))
    patches, unit = sample.take()
    return patches.astype(float) * unit


@pytest.mark.parametrize("scale", [1, 1e-60, 1e60])
def test_all_patches_come_once_whatever_the_layout(rng, monkeypatch, scale):
    monkeypatch.setattr(sampling, "_BLOCK_CORNERS", (2, 4))
    monkeypatch.setattr(
        sampling, "blocks", lambda *a, blocks=sampling.blocks, **_: blocks(*a, samples=9)
    )
    frames = rng.random((2, 3, 7, 9)) * scale
    expected = sliding_window_view(frames, (3, 3), axis=(2, 3)).transpose(0, 2, 3, 1, 4, 5)
    expected = (expected - expected.mean(axis=(4, 5), keepdims=True)).reshape(-1, 27) / scale
    found = sample_of([Series(frames.transpose(3, 0, 1, 2), "XTSY")]).reshape(-1, 27) / scale
    np.testing.assert_allclose(
        found[found[:, 0].argsort()], expected[expected[:, 0].argsort()], atol=1e-6
    )


def test_pictures_are_sampled_in_proportion_to_their_patches():
    ramps = [
        np.tile(np.arange(102.0) * slope, (rows + 2, 1))
        for slope, rows in enumerate((10, 300, 90), 1)
    ]
    slopes = sample_of([Series(ramp, "YX") for ramp in ramps], 4000)[:, 0, 0, 2].round().astype(int)
    np.testing.assert_allclose(np.bincount(slopes), [0, 100, 3000, 900], atol=75)


def test_patches_with_missing_pixels_are_left_out(rng):
    pixels = rng.random((3, 12, 2))
    pixels[1, 0, 0], pixels[1, 11, 0], pixels[1, 5, 1] = np.nan, np.inf, 0
    assert sample_of([Series(pixels, "YXS", alpha=(1,))]).shape == (5, 1, 3, 3)


def test_grey_and_colour_mix_but_two_kinds_of_colour_do_not(rng):
    grey, colour = Series(rng.random((3, 3)), "YX"), Series(rng.random((3, 3, 3)), "YXS")
    assert sorted(np.ptp(sample_of([grey, colour, grey]), axis=1).any(axis=(1, 2))) == [0, 0, 1]
    assert sample_of([colour, grey], grey=True).shape == (2, 1, 3, 3)
    with pytest.raises(InputError, match="4-channel image among colour ones"):
        sample_of([colour, Series(rng.random((3, 3, 4)), "YXS")])


def test_a_picture_larger_than_memory_is_read_in_parts():
    pixels = LazyArray(
        (10**4, 10**4), np.dtype("u1"), lambda region: np.ones(shape_of(region), "u1")
    )
    tracemalloc.start()
    patches = sample_of([Series(pixels, "YX")], 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(patches) == 5
    assert peak < 60e6
