"""Drawings, stars and beads, whose detail could pass for noise or their noise for detail."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

import dldenoise


def star_field(rng, fluxes, width):
    stars = np.zeros((192, 192))
    stars[*rng.integers(192, size=(2, len(fluxes)))] = fluxes
    return ndimage.gaussian_filter(stars, width)


@pytest.mark.parametrize(("count", "width"), [(600, 0.7), (2500, 0.7), (8000, 0.7), (2500, 0.9)])
def test_crowded_stars_are_not_read_as_noise(rng, count, width):
    clean = star_field(rng, 10 * (1 + rng.pareto(1.5, count)), width)
    noisy = rng.normal(clean, 0.3)
    model = dldenoise.estimate_noise(noisy)
    assert (model.name, model.sigma) == ("white", pytest.approx(0.3, rel=0.5))
    assert np.std(dldenoise.denoise(noisy) - clean) < 0.3


@pytest.mark.parametrize(("flux", "background"), [(50, 0), (300, 0), (300, 0.05), (3000, 0.05)])
def test_beads_on_black_are_not_a_drawing(rng, flux, background):
    counts = rng.poisson(star_field(rng, np.full(300, flux), 1.3) + background)
    model = dldenoise.estimate_noise(counts)
    assert model.name == "poisson"
    assert model.gains == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize("ground", [0, 255])
@pytest.mark.parametrize(("count", "width"), [(10, 1), (150, 1), (40, 2)])
def test_thin_lines_are_not_noise(rng, ground, count, width):
    picture = Image.new("L", (200, 200), ground)
    for ends in rng.integers(200, size=(count, 4)).tolist():
        ImageDraw.Draw(picture).line(ends, 255 - ground, width)
    assert dldenoise.estimate_noise(np.asarray(picture)).sigma == 0


@pytest.mark.parametrize("ground", [0, 255])
@pytest.mark.parametrize("font", [ImageFont.load_default(9), ImageFont.load_default_imagefont()])
def test_small_dense_print_is_not_noise(ground, font):
    picture = Image.new("L", (200, 200), ground)
    for top in range(0, 200, 12):
        line = "The quick brown fox, jumps over 12.5 lazy dogs; in it is "
        ImageDraw.Draw(picture).text((top % 7, top), line, 255 - ground, font)
    assert dldenoise.estimate_noise(np.asarray(picture)).sigma == 0


@pytest.mark.parametrize("sigma", [5, 20])
def test_print_with_clipped_noise_is_still_denoised(rng, sigma):
    picture = Image.new("L", (200, 200), 255)
    ImageDraw.Draw(picture).text((5, 5), "A page that was scanned\n" * 8, 0, font_size=16)
    clean = np.asarray(picture, float)
    noisy = rng.normal(clean, sigma).clip(0, 255).round().astype("u1")
    assert np.std(dldenoise.denoise(noisy) - clean) < 0.8 * np.std(noisy - clean)
