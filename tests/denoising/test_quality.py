"""What the eye would see in a result, and what each option does to it."""

import numpy as np
import pytest

from benchmarks.common import add_noise, psnr
from dldenoise import denoise
from dldenoise.denoising import ksvd
from dldenoise.denoising.resampling import binned
from dldenoise.settings import CHOICES


def test_a_strength_below_one_removes_that_share_of_the_noise(case, result):
    assert np.array_equal(case.denoise(strength=0), case.noisy)
    expected = case.noisy + 0.7 * (result - case.noisy)
    np.testing.assert_allclose(case.denoise(strength=0.7), expected, atol=1e-9)


def test_a_strength_above_one_takes_the_noise_to_be_stronger(case, result):
    stronger = case.denoise(sigma=1.5 * case.sigma)
    assert np.std(case.denoise(strength=1.5) - stronger) < 0.5 * np.std(result - stronger)


@pytest.mark.parametrize("quality", ["fast", "balanced"])
def test_a_nearly_clean_image_comes_out_nearly_unchanged(case, quality):
    noisy = add_noise(case.clean, 0.5)
    result = case.denoise(noisy, 0.5, quality=quality)
    assert psnr(case.clean, result) > psnr(case.clean, noisy) - 0.3


def test_a_clean_photo_suffers_no_visible_loss(astronaut):
    assert psnr(astronaut, denoise(astronaut, channel_axis=-1, quality="fast")) > 40


def test_the_mean_of_each_colour_stays(case, result):
    pixels = (0, 1) if case.options["channel_axis"] else None
    # K-SVD keeps each patch's mean, but fewer patches cover the borders of so small a picture.
    share = 0.02 if case.options["refine"] else 0.03
    assert np.abs(np.mean(result - case.noisy, pixels)).max() < share * case.sigma


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("sigma", [5, 100])
def test_a_slow_16_bit_gradient_gets_no_bands_blocks_casts_or_borders(sigma, refine):
    rows, columns = np.indices((96, 128))
    clean = (30000 + sigma * (columns / 40 + rows / 90))[..., None] + [0, 5000, -9000]
    noisy = np.rint(add_noise(clean, sigma)).astype(np.uint16)
    error = (denoise(noisy, sigma, channel_axis=-1, refine=refine, dtype=float) - clean) / sigma
    assert np.abs(error.mean(axis=(0, 1))).max() < 0.03
    assert np.abs(binned(error.transpose(2, 0, 1), 8)).max() < 0.35
    for axis in (0, 1):
        assert np.abs(error.mean(axis)[[0, -1]]).max() < 0.25
        steps = np.abs(np.diff(error, axis=axis)).mean(axis=(1 - axis, 2))[4:-4]
        assert steps.max() < (0.05 if refine else 0.2)  # K-SVD keeps a share of the noisy pixel
        assert steps.max() < 2.5 * np.median(steps)


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("quality", CHOICES["quality"])
@pytest.mark.parametrize("side", [32, 128])
def test_every_preset_really_learns(camera, monkeypatch, quality, refine, side):
    seen = {}

    def spy(signals, atoms, pursuit, update, iterations, *, renew, **others):
        seen.update(pursuit=pursuit, iterations=iterations, patches=len(signals))
        seen["renewed"] = len(signals[renew()]) if renew else 0
        learned = learn(signals, atoms, pursuit, update, iterations, renew=renew, **others)
        seen["change"] = np.abs(learned.dictionary - atoms).max()
        return learned

    def spy_on_update(name, duc, *others):
        seen["duc"] = duc
        return choose_update(name, duc, *others)

    learn, choose_update = ksvd.learn, ksvd.choose_update
    monkeypatch.setattr(ksvd, "learn", spy)
    monkeypatch.setattr(ksvd, "choose_update", spy_on_update)
    noisy = add_noise(camera[120 : 120 + side, 220 : 220 + side], 25)
    denoise(noisy, 25, quality=quality, refine=refine)
    assert seen["pursuit"].method == "coefromp"
    assert seen["duc"] >= 2
    assert seen["iterations"] >= 2
    assert seen["renewed"] <= seen["patches"] / 2
    assert seen["change"] > 0.05


def test_refinement_improves_on_ksvd(camera):
    clean = camera[100:228, 180:308]
    noisy = add_noise(clean, 25)
    assert psnr(clean, denoise(noisy, 25)) > psnr(clean, denoise(noisy, 25, refine=False)) + 0.2
