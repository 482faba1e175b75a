"""K-SVD denoising of a whitened image, and the patch kernels under it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dldenoise.denoising import ksvd
from dldenoise.denoising.ksvd import KsvdSettings, denoise_patches, learn_dictionary
from dldenoise.denoising.patches import take_patches
from dldenoise.kernels.threads import use_threads
from dldenoise.sparse.learning import learn
from dldenoise.sparse.pursuit import Pursuit

SETTINGS = KsvdSettings(
    patch_size=8,
    atoms=256,
    gain=1.1,
    pursuit="coefromp",
    update="ksvd",
    duc=2,
    iterations=4,
    train_patches=1500,
    incoherence=0.0,
    seed=0,
    noisy_weight=1.2,
)


def denoise_twin(image, dictionary, settings, step):
    size, atoms = dictionary.shape[-1], dictionary.reshape(len(dictionary), -1)
    rows, columns = ({*range(0, side - size, step), side - size} for side in image.shape[1:])
    places = [np.s_[:, y : y + size, x : x + size] for y in rows for x in columns]
    patches = np.array([image[place] for place in places])
    means = patches.mean(axis=(2, 3), keepdims=True)
    pursuit = Pursuit("omp", max_error=settings.gain * np.sqrt(atoms.shape[1]))
    codes = pursuit((patches - means).reshape(len(places), -1), atoms).to_csr(len(atoms))
    sums, counts = settings.noisy_weight * image, np.full(image.shape, settings.noisy_weight)
    for place, patch in zip(places, (codes @ atoms).reshape(patches.shape) + means, strict=True):
        sums[place] += patch
        counts[place] += 1
    return sums / counts


def denoise(image, settings=SETTINGS):
    return denoise_patches(image, learn_dictionary([image], settings), settings)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture
def scene(camera, rng):
    """A clean and a noisy crop, in units of the noise."""
    clean = camera[None, 100:196, 180:290] / 25
    return clean, (clean + rng.standard_normal(clean.shape)).astype(np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("size", "colours"), [(2, 1), (5, 3), (8, 1), (11, 2), (16, 1), (19, 1)])
def test_taking_patches_agrees_with_its_twin(rng, dtype, size, colours):
    image = rng.standard_normal((colours, 23, 29)).astype(dtype)
    rows, columns = np.mgrid[: 24 - size, : 30 - size].reshape(2, -1)
    patches = np.array([image[:, y : y + size, x : x + size] for y, x in np.c_[rows, columns]])
    means = patches.mean(axis=(2, 3), dtype=float)
    centred = (patches - means[..., None, None]).reshape(len(patches), -1)
    lengths = np.linalg.norm(centred, axis=1)
    taken, is_taken, found_means = take_patches(image, rows * 29 + columns, size, lengths.mean())
    assert_array_equal(is_taken, lengths > lengths.mean())
    assert_allclose(taken, centred[is_taken], atol=1e-5)
    assert_allclose(found_means, means, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "size", "step"),
    [
        ((1, 8, 8), 8, 1),
        ((1, 8, 64), 8, 3),
        ((1, 150, 90), 8, 1),
        ((3, 20, 17), 5, 2),
        ((2, 19, 21), 10, 1),
        ((1, 30, 20), 16, 4),
    ],
)
def test_denoising_agrees_with_its_twin(rng, dtype, shape, size, step):
    dictionary = rng.standard_normal((90, shape[0], size, size)).astype(dtype)
    image = (3 + np.linspace(0.9, 1.25, shape[2]) * rng.standard_normal(shape)).astype(dtype)
    result = denoise_patches(image, dictionary, SETTINGS, step)
    assert result.dtype == dtype
    assert_allclose(result, denoise_twin(image, dictionary, SETTINGS, step), atol=1e-4)


@pytest.mark.parametrize("size", [4, 5, 7, 9, 12, 16])
def test_every_patch_size_removes_most_of_the_noise(scene, size):
    clean, noisy = scene
    settings = replace(SETTINGS, patch_size=size, atoms=4 * size**2, iterations=2)
    assert rms(denoise(noisy, settings) - clean) < 0.55


@pytest.mark.parametrize("pursuit", ["omp", "coefromp"])
@pytest.mark.parametrize("update", ["ksvd", "mod"])
@pytest.mark.parametrize("patches", [1500, "all"])
def test_learning_beats_the_dct(scene, pursuit, update, patches):
    clean, noisy = scene
    settings = replace(SETTINGS, pursuit=pursuit, update=update, train_patches=patches)
    fixed = rms(denoise(noisy, replace(settings, iterations=0)) - clean)
    assert rms(denoise(noisy, settings) - clean) < 0.995 * fixed


def test_any_number_of_threads_gives_the_same_bytes(camera, rng):
    noisy = (camera[None, :200] / 10 + rng.standard_normal((200, 512))).astype(np.float32)
    results = set()
    for threads in (1, 2, 3):
        with use_threads(threads):
            results.add(denoise(noisy, replace(SETTINGS, train_patches=12_000)).tobytes())
    assert len(results) == 1


def test_a_peak_100000_times_the_noise_leaves_only_noise_behind(rng):
    y, x = np.mgrid[-24:24, -24:24]
    clean = 1e5 * np.exp(-(x**2 + y**2) / 18)[None]
    noisy = clean + rng.standard_normal(clean.shape)
    for dtype in (np.float32, np.float64):
        assert rms(denoise(noisy.astype(dtype)) - noisy) < 1.1
        assert np.abs(denoise(noisy.astype(dtype)) - clean).max() < 6


@pytest.mark.parametrize("contrast", [300, 1000, 3000])
def test_float32_does_as_well_as_float64_at_high_contrast(camera, rng, contrast):
    clean = camera[None, 100:164, 180:244] / 255 * contrast
    noisy = clean + rng.standard_normal(clean.shape)
    dictionary = learn_dictionary([noisy], SETTINGS)
    single, double = (denoise_patches(noisy.astype(t), dictionary, SETTINGS) for t in ("f4", "f8"))
    assert rms(single - double) < 0.02


def test_a_wide_image_may_need_a_block_for_each_row_of_patches(rng):
    image = rng.standard_normal((1, 18, 600)).astype(np.float32)
    dictionary = rng.standard_normal((1024, 1, 16, 16)).astype(np.float32)
    expected = denoise_twin(image, dictionary, SETTINGS, 1)
    assert_allclose(denoise_patches(image, dictionary, SETTINGS), expected, atol=1e-4)


def test_a_constant_image_stays_constant():
    assert_allclose(denoise(np.full((1, 20, 30), 7, np.float32)), 7, rtol=1e-6)


def test_half_of_each_sample_is_new_and_all_windows_take_part(monkeypatch, rng):
    windows = [scale * rng.standard_normal((1, 40, 40)) for scale in (0.1, 3, 300)]
    draws = []

    def spy(signals, *arguments, renew, **options):
        draws.extend([signals.copy(), signals[renew()].copy(), signals[renew()].copy()])
        assert_allclose(signals, np.concatenate(draws[1:]))
        return learn(signals, *arguments, **options)

    monkeypatch.setattr(ksvd, "learn", spy)
    learn_dictionary(windows, replace(SETTINGS, train_patches=400, iterations=3))
    assert [len(draw) for draw in draws] == [400, 200, 200]
    assert len(np.unique(np.concatenate(draws), axis=0)) == 800
    for draw in draws:
        assert draw.std(axis=1).min() > 1
        assert 0.4 < np.mean(draw.std(axis=1) > 30) < 0.6
