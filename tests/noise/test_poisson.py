import numpy as np
import pytest
from scipy import ndimage

import dldenoise
from benchmarks.common import psnr
from benchmarks.simulator import micrograph
from dldenoise.noise.flux import FLUX_HALO, keep_local_means
from dldenoise.noise.poisson import PoissonNoise, unbiased_inverse

COUNTS = PoissonNoise(gains=np.ones(1), offsets=np.zeros(1), means=np.ones(1))


@pytest.mark.parametrize("peak", [0.5, 2, 20, 200])
def test_counts_have_unit_gain_and_no_offset(scene, rng, peak):
    model = dldenoise.estimate_noise(rng.poisson(scene / 255 * peak).astype("u2"))
    assert model.name == "poisson"
    assert model.gains[0] == pytest.approx(1, rel=0.1)
    assert model.offsets[0] == pytest.approx(0, abs=0.03 * peak)


def test_gain_and_offset_are_found_under_read_noise(scene, rng):
    model = dldenoise.estimate_noise(rng.normal(500 + 8 * rng.poisson(scene / 4), 12))
    assert model.gains[0] == pytest.approx(8, rel=0.06)
    assert model.offsets[0] == pytest.approx(500 - 12**2 / 8, abs=12)


@pytest.mark.parametrize("rate", [4, 30, 3000])
def test_whitened_counts_have_unit_noise(rng, rate):
    assert COUNTS.whiten(rng.poisson(rate, (300, 300, 1))).std() == pytest.approx(1, rel=0.015)


@pytest.mark.parametrize("rate", [0.05, 0.3, 1, 4, 30])
def test_the_inverse_is_unbiased(rng, rate):
    counts = rng.poisson(rate, (400, 400, 1)).astype(float)
    assert unbiased_inverse(COUNTS.whiten(counts).mean()) == pytest.approx(counts.mean(), rel=0.003)


def test_local_means_match_a_box_filter(rng):
    restored, pixels = rng.normal(size=(2, 2, 40, 9, 3))
    removed = (pixels - restored).clip(-2, 2)
    expected = restored + ndimage.uniform_filter(removed, 2 * FLUX_HALO + 1, axes=(1, 2))
    np.testing.assert_allclose(keep_local_means(restored, pixels, np.full(3, 2)), expected)


@pytest.mark.parametrize("photons", [2, 20])
def test_a_micrograph_is_cleaned_and_keeps_its_intensities(scene, rng, photons):
    noisy, clean = micrograph(scene, rng, photons=photons)
    result = dldenoise.denoise(noisy, dtype="f4")
    assert psnr(clean, result) > psnr(clean, noisy) + 8
    assert psnr(clean, result) > psnr(clean, dldenoise.denoise(noisy, noise="white"))
    for part in (np.s_[:], np.s_[:40], np.s_[150:, :60]):
        assert result[part].mean() == pytest.approx(noisy[part].mean(), rel=0.01, abs=0.1)


def test_zero_counts_are_not_taken_for_clipping(scene, rng):
    counts = rng.poisson(scene / 255).astype("u1")
    assert dldenoise.denoise(counts, dtype="f4").mean() == pytest.approx(counts.mean(), rel=0.01)
