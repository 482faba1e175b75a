import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import fft, ndimage
from skimage import data

import dldenoise
from benchmarks.common import psnr
from dldenoise.noise.blocks import cut_blocks


def test_blocks_hold_cosine_transforms(rng):
    pixels = rng.normal(50, 9, (16, 8, 2))
    blocks = cut_blocks([pixels])
    expected = fft.dctn(pixels[4:12, :, 1], norm="ortho").ravel()
    np.testing.assert_allclose(blocks.unit * blocks.coefficients[1, 1, 1:], expected[1:])
    assert blocks.unit * blocks.means[1, 1] == pytest.approx(pixels[4:12, :, 1].mean())


@pytest.mark.parametrize("sigma", [5, 10, 25, 50])
@pytest.mark.parametrize("is_clipped", [False, True])
def test_sigma_is_within_three_percent(scene, rng, sigma, is_clipped):
    noisy = rng.normal(scene, sigma)
    model = dldenoise.estimate_noise(
        noisy.round().clip(0, 255).astype("u1") if is_clipped else noisy
    )
    assert (model.name, model.sigma) == ("white", pytest.approx(sigma, rel=0.03))


def test_texture_does_not_fool_it(rng):
    model = dldenoise.estimate_noise(rng.normal(data.gravel(), 15))
    assert (model.name, model.sigma) == ("white", pytest.approx(15, rel=0.06))


def test_each_colour_has_its_own_sigma(astronaut, rng):
    model = dldenoise.estimate_noise(rng.normal(astronaut, [10, 20, 40]), channel_axis=-1)
    assert (model.name, model.sigmas) == ("white", pytest.approx([10, 20, 40], rel=0.04))


def test_saturated_areas_are_ignored(scene, rng):
    noisy = rng.normal(2.5 * scene, 10).round().clip(0, 255).astype("u1")
    assert dldenoise.estimate_noise(noisy).sigma == pytest.approx(10, rel=0.05)


def test_stars_are_not_noise(rng):
    stars = np.zeros((256, 256))
    stars[*rng.integers(256, size=(2, 300))] = 100 * (1 + rng.pareto(1, 300))
    model = dldenoise.estimate_noise(rng.normal(1000 + ndimage.gaussian_filter(stars, 0.8), 2))
    assert (model.name, model.sigma) == ("white", pytest.approx(2, rel=0.03))


def test_a_third_of_the_pixels_may_be_missing(scene, rng):
    model = dldenoise.estimate_noise(rng.normal(scene, 10), mask=rng.random(scene.shape) < 0.3)
    assert (model.name, model.sigma) == ("white", pytest.approx(10, rel=0.06))


def test_a_small_picture_is_measured(rng):
    assert dldenoise.estimate_noise(rng.normal(0, 3, (20, 20))).sigma == pytest.approx(3, rel=0.2)


def test_noise_finer_than_the_counts_is_measured(rng):
    noisy = rng.normal(np.linspace(100, 110, 128), 0.5, (128, 128)).round().astype("u1")
    assert dldenoise.estimate_noise(noisy).sigma == pytest.approx(np.sqrt(0.25 + 1 / 12), rel=0.05)


@pytest.mark.parametrize("name", ["grass", "gravel", "brick", "text"])
def test_clean_textures_are_left_alone(name):
    clean = getattr(data, name)()[:192, :192]
    assert psnr(clean, dldenoise.denoise(clean, dtype="f4")) >= 40


@pytest.mark.parametrize("spacing", [11, 40])
def test_a_page_of_text_is_left_alone(spacing):
    page = Image.new("L", (192, 192), 255)
    for top in range(0, 192, spacing):
        ImageDraw.Draw(page).text((-top / 7, top), "Sphinx of black quartz, judge my vow. " * 2)
    assert psnr(np.asarray(page), dldenoise.denoise(np.asarray(page), dtype="f4") + 1e-3) >= 40
