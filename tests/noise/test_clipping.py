import numpy as np
import pytest
from scipy import ndimage

import dldenoise
from benchmarks.common import psnr
from dldenoise.noise.clipping import UNBOUNDED, find_bounds, surviving_variance
from dldenoise.noise.white import WhiteNoise


@pytest.mark.parametrize("level", [0, 5, 20, 128, 240, 255])
def test_the_bias_and_the_variance_match_a_simulation(rng, level):
    pixels = rng.normal(level, 20, (400, 400, 1)).clip(0, 255)
    model = WhiteNoise(np.array([20.0]), (0, 255))
    restored = model.restore(np.full_like(pixels, pixels.mean() / 20), pixels)
    assert restored.mean() == pytest.approx(level, abs=0.3)
    share = surviving_variance(pixels.mean(), 20, (0, 255))
    assert share == pytest.approx(pixels.var() / 400, rel=0.02)


def test_clean_areas_near_black_are_not_darkened():
    pixels = np.full((40, 40, 1), 6.0)
    pixels[0, 0] = 0
    restored = WhiteNoise(np.array([20.0]), (0, 255)).restore(pixels / 20, pixels)
    np.testing.assert_allclose(restored[10:], 6)


def test_piles_reveal_the_bounds(rng):
    values = rng.normal(2000, 1200, (100, 100, 1))
    assert find_bounds([values], None) == UNBOUNDED
    assert find_bounds([values.clip(0, 4095).round()], (0, 65535)) == (0, 4095)
    assert find_bounds([values.clip(0, None)], None) == (0, np.inf)


@pytest.mark.parametrize("sigma", [25, None])
def test_a_clipped_file_loses_little(scene, rng, sigma):
    noisy = rng.normal(scene, 25)
    saved = noisy.round().clip(0, 255).astype("u1")
    result = dldenoise.denoise(saved, sigma, dtype="f4")
    assert psnr(scene, result) > psnr(scene, dldenoise.denoise(noisy, 25)) - 0.2
    dark = ndimage.maximum_filter(scene, 7) < 30
    assert abs((result - scene)[dark].mean()) < abs((saved - scene)[dark].mean()) / 2
