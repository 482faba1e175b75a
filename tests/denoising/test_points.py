"""Stars and hot pixels."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.common import add_noise
from benchmarks.flux import hot_pixel_loss, star_flux
from dldenoise import denoise
from dldenoise.denoising import points


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize(("peak", "width"), [(10, 0.7), (10, 1.2), (10, 3), (1000, 1.2)])
def test_stars_keep_their_flux(peak, width, refine):
    assert star_flux(peak, width, count=8, refine=refine) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("refine", [True, False])
def test_a_hot_pixel_leaves_the_others_alone(camera, refine):
    assert hot_pixel_loss(camera[60:316, 140:396], refine=refine) < 0.02


def test_a_hot_pixel_comes_back_and_keeps_to_its_colour(astronaut):
    noisy = add_noise(astronaut[:64, :64], 10)
    expected = denoise(noisy, 10, channel_axis=-1)
    noisy[0, 30, 2] = expected[0, 30, 2] = 65535
    assert np.abs(denoise(noisy, 10, channel_axis=-1) - expected).max() < 25


def marks_twin(image):
    """Extremes of 3×3 pixels that stand above a ring of the blurred image, on opposite sides."""
    padded = np.pad(image, 8, "reflect")
    blurred = ndimage.convolve(padded, np.outer([1, 2, 1], [1, 2, 1]) / 16)
    marks = np.zeros(padded.shape, bool)
    for (radius, least_pixel, least_blurred), sign in product(points._RINGS, (1, -1)):
        slant, own, centre = round(0.7 * radius), sign * padded, sign * blurred
        steps = np.array([(radius, 0), (0, radius), (slant, slant), (slant, -slant)])
        rises = np.array([[centre - np.roll(centre, s, (0, 1)) for s in (d, -d)] for d in steps])
        height, spread = rises.mean(axis=1).min(axis=0), rises.std(axis=(0, 1))
        column = 2 * own - np.roll(own, radius, 0) - np.roll(own, -radius, 0)
        marks |= (
            (own == ndimage.maximum_filter(own, 3))
            & (column > 1.8 * least_pixel)
            & (height >= least_blurred + spread)
            & (height + own - centre >= least_pixel + 2 * spread)
        )
    return marks[8:-8, 8:-8]


def test_the_kernels_agree_with_their_twins(rng):
    spots = rng.normal(0, 150, (70, 90)) * (rng.random((70, 90)) < 0.005)
    noisy = (ndimage.gaussian_filter(spots, 1.3) + rng.normal(size=spots.shape)).astype(np.float32)
    found = points.take_points(noisy[None, None].copy())
    assert np.array_equal(found.is_peak[0], marks_twin(noisy))
    assert found.is_peak.sum() > 10

    expected, inside = np.zeros((84, 104)), np.pad(np.ones_like(noisy), 7)
    for row, column in np.argwhere(found.is_peak[0]):
        near = np.s_[row : row + 15, column : column + 15]
        for profile in points._profiles() * inside[near]:
            expected[near] += profile * np.vdot(profile, (np.pad(noisy, 7) - expected)[near])
    restored = np.zeros_like(noisy)
    found.restore(restored[None, None], noisy[None, None])
    np.testing.assert_allclose(restored, expected[7:-7, 7:-7], atol=1e-4)
