"""Pixels that hold no data: NaN, infinite and masked ones."""

import numpy as np
import pytest

from benchmarks import masks
from benchmarks.common import add_noise, psnr
from dldenoise import denoise


def scattered(shape, share):
    return np.random.default_rng(1).random(shape) < share


def test_values_that_are_not_finite_come_back_and_never_spread(case, result):
    image, lost = case.noisy.copy(), scattered(case.noisy.shape, 0.01)
    image[lost] = np.resize([np.nan, np.inf, -np.inf], lost.sum())
    denoised = case.denoise(image)
    assert np.array_equal(denoised[lost], image[lost], equal_nan=True)
    assert np.isfinite(denoised[~lost]).all()
    assert psnr(case.clean[~lost], denoised[~lost]) > psnr(case.clean, result) - 0.3


@pytest.mark.parametrize("mark", [np.nan, -1e30])
@pytest.mark.parametrize("sigma", [None, 20])
def test_a_wide_area_without_data_leaves_its_border_sound(camera, sigma, mark):
    clean = camera[100:228, 180:308]
    noisy = add_noise(clean, 20)
    alone = denoise(noisy[:, :80], sigma)
    noisy[:, 80:] = mark
    denoised = denoise(noisy, sigma)
    assert np.array_equal(denoised[:, 80:], noisy[:, 80:], equal_nan=True)
    border = np.s_[:, 72:80]
    assert psnr(clean[border], denoised[border]) > psnr(clean[border], alone[border]) - 0.7


def test_an_image_of_nothing_but_nan_comes_back():
    assert np.isnan(denoise(np.full((30, 30), np.nan))).all()


def test_masked_pixels_are_filled_in_whatever_they_held(case):
    mask = scattered(case.noisy.shape, 0.2)
    first, second = (
        case.denoise(np.where(mask, held, case.noisy), mask=mask)
        for held in (0, np.resize([np.nan, 1e30, -np.inf], mask.shape))
    )
    assert np.array_equal(first, second)
    assert psnr(case.clean[mask], first[mask]) > psnr(case.clean, case.noisy) + 2


def test_masked_values_do_not_change_the_measured_noise(camera):
    noisy, mask = add_noise(camera[100:196, 180:276], 10), scattered((96, 96), 0.05)
    first, second = (denoise(np.where(mask, held, noisy), mask=mask) for held in (0, 65535))
    assert np.array_equal(first, second)


def test_an_empty_mask_changes_nothing(case, result):
    assert np.std(case.denoise(mask=np.zeros(result.shape, bool)) - result) < 0.01 * case.sigma


def test_a_mask_of_height_and_width_covers_every_frame_and_colour(astronaut):
    noisy, mask = add_noise(np.stack([astronaut[:24, :32]] * 2), 10), scattered((24, 32), 0.1)
    full = np.broadcast_to(mask[..., None], noisy.shape)
    short, long = (denoise(noisy, 10, channel_axis=-1, mask=each) for each in (255 * mask, full))
    assert np.array_equal(short, long)


@pytest.mark.parametrize("options", [{"sigma": 0}, {"sigma": 10, "strength": 0}])
def test_filling_alone_leaves_the_known_pixels_as_they_are(camera, options):
    clean, mask = camera[100:164, 180:244], scattered((64, 64), 0.1)
    filled = denoise(clean * ~mask, mask=mask, **options)
    assert np.array_equal(filled[~mask], clean[~mask])
    assert psnr(clean[mask], filled[mask]) > 27


@pytest.mark.parametrize("lost", [0, 2])
def test_a_lost_frame_is_filled_from_its_neighbours(camera, lost):
    clean = np.stack([camera[100:148, 180:228]] * 5)
    mask = np.zeros(clean.shape, bool)
    mask[lost] = True
    assert psnr(clean[lost], denoise(add_noise(clean, 10), 10, mask=mask)[lost]) > 30


def test_the_dictionary_fills_in_better_than_biharmonic_inpainting(astronaut):
    peer, own = masks.scores(astronaut[100:228, 60:188, 1], masks.scattered, seed=0)
    assert own > peer + 0.5
