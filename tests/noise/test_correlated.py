import numpy as np
import pytest
from scipy import fft, ndimage
from skimage import data

import dldenoise
from benchmarks.common import psnr
from benchmarks.simulator import photograph, random_camera
from dldenoise.noise.cosines import from_cosines, to_cosines
from dldenoise.noise.estimation import measure_noise


def blurred_noise(rng, shape, widths):
    return ndimage.gaussian_filter(rng.normal(size=shape), widths)


def neighbour_correlations(noise):
    return [np.mean(noise * np.roll(noise, 1, axis)) / noise.var() for axis in (0, 1)]


def test_the_spectrum_is_that_of_the_blur(scene, rng):
    noise = 30 * blurred_noise(rng, scene.shape, 0.8)
    model = dldenoise.estimate_noise(scene + noise)
    frequencies = np.array([0.1, 0.2, 0.3])
    expected = 30 * np.exp(-2 * (np.pi * 0.8 * frequencies) ** 2)
    ratios = model.spectrum_at(frequencies)[0] / expected
    assert ratios / ratios.mean() == pytest.approx(1, abs=0.1)
    # Busy places may hold more noise than flat ones, as a camera's do, so the level errs high.
    assert 0.95 < model.sigma / noise.std() < 1.3


@pytest.mark.parametrize("widths", [(0.7, 0.7), (0, 0.7)])
def test_whitening_weakens_the_correlation(scene, rng, widths):
    noise = 25 * blurred_noise(rng, scene.shape, widths)
    model = dldenoise.estimate_noise(scene + noise)
    white = model.whiten((scene + noise)[..., None]) - model.whiten(scene[..., None])
    assert np.abs(neighbour_correlations(white)).max() < max(neighbour_correlations(noise)) - 0.1
    assert 0.35 < white.std() < 1  # the denoiser is told of more noise than there is


def test_strength_follows_brightness(rng):
    ramp = np.tile(np.linspace(20, 230, 256), (256, 1))
    noise = blurred_noise(rng, ramp.shape, 0.8)
    model = dldenoise.estimate_noise(ramp + (16 - ramp / 20) * noise / noise.std())
    assert model.sigmas_at(np.array([[60], [200]]))[:, 0] == pytest.approx([13, 6], rel=0.12)


def test_whitening_inverts_exactly_and_wild_values_do_not_spread(photo, monkeypatch):
    monkeypatch.setattr("dldenoise.noise.correlated.remove_blotches", lambda *_: None)
    pixels = photo[0].clip(1, 254).astype(float)
    model = measure_noise([photo[0].astype(float)])
    pixels[100, 100] = -3e38
    np.testing.assert_allclose(model.restore(model.whiten(pixels), pixels), pixels, atol=1e-6)


def test_the_halo_is_enough(photo):
    pixels = photo[0].astype(float)
    model = measure_noise([pixels])
    part = model.whiten(pixels[100 - model.halo :])[model.halo :]
    assert np.std((part - model.whiten(pixels)[100:])[0]) < 0.1


def test_a_photo_gains_far_more_than_with_white_noise(photo):
    noisy, clean = photo
    result, as_white = (
        dldenoise.denoise(noisy, channel_axis=-1, noise=kind) for kind in ("auto", "white")
    )
    assert psnr(clean, result) > max(psnr(clean, noisy) + 4, psnr(clean, as_white) + 3)
    assert result.mean(axis=(0, 1)) == pytest.approx(noisy.mean(axis=(0, 1)), rel=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_every_camera_improves(astronaut, seed):
    rng = np.random.default_rng(seed)
    noisy, clean = photograph(astronaut[:160, 60:220], random_camera(rng), rng)
    assert psnr(clean, dldenoise.denoise(noisy, channel_axis=-1)) > psnr(clean, noisy) + 1


def test_colour_blotches_are_removed(rng):
    clean = np.full((160, 160, 3), 128.0)
    blotches = 40 * blurred_noise(rng, clean.shape, (3, 3, 0))
    blotches -= blotches.mean(axis=-1, keepdims=True)
    noisy = clean + blotches + rng.normal(0, 4, (160, 160, 1))
    result = dldenoise.denoise(noisy, channel_axis=-1)
    assert np.std(result - result.mean(axis=-1, keepdims=True)) < 0.5 * blotches.std()


def test_smeared_photon_noise_keeps_its_intensities(scene, rng):
    clean = (scene / 255) ** 3 * 10
    noisy = ndimage.gaussian_filter(rng.poisson(clean).astype(float), (0, 0.7))
    result = dldenoise.denoise(noisy)
    assert dldenoise.estimate_noise(noisy).name == "correlated"
    assert np.std(result - clean) < np.std(noisy - clean) / 2
    assert result.mean() == pytest.approx(noisy.mean(), rel=0.01)


def test_asking_for_the_model_overrides_the_doubt_about_texture():
    grass = data.grass()[:128, :128]
    chosen, forced = (dldenoise.estimate_noise(grass, noise=k) for k in ("auto", "correlated"))
    assert chosen.sigma < 2.5 < forced.sigma


def test_a_scrap_of_texture_is_left_alone():
    grass = data.grass()[:32, :32]
    assert psnr(grass, dldenoise.denoise(grass, dtype="f4")) >= 40


@pytest.mark.parametrize("shape", [(1, 1), (5, 8), (12, 7)])
def test_cosines_match_scipy(rng, shape):
    plane = rng.normal(size=shape)
    np.testing.assert_allclose(to_cosines(plane), fft.dctn(plane, norm="ortho"), atol=1e-12)
    np.testing.assert_allclose(from_cosines(plane), fft.idctn(plane, norm="ortho"), atol=1e-12)
