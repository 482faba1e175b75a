"""Frames, channels and unrelated pages."""

from itertools import product

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.common import add_noise, psnr
from benchmarks.flux import flash_flux
from benchmarks.sequences import moving_scene
from dldenoise import denoise
from dldenoise.denoising import scenes
from dldenoise.denoising.planning import make_plan, open_reader
from dldenoise.settings import Settings


@pytest.fixture(scope="module")
def sequence(camera):
    return moving_scene(camera[60:260, 150:350, None] * 1.0, 5, 64)[..., 0]


def test_frames_help_each_other(sequence):
    noisy = add_noise(sequence, 25)
    one_by_one = np.stack([denoise(frame, 25) for frame in noisy])
    assert psnr(sequence, denoise(noisy, 25)) > psnr(sequence, one_by_one) + 1


def test_each_channel_has_one_noise_model_and_one_dictionary(sequence):
    noisy = np.stack([add_noise(sequence, 5), add_noise(sequence, 20, seed=1)], axis=1)
    parts = make_plan(noisy, "TCYX", Settings()).parts
    assert [part.noise.sigma for part in parts] == pytest.approx([5, 20], rel=0.15)


@pytest.mark.parametrize("sigma", [None, 20])
def test_channels_never_mix(sequence, sigma):
    noisy = add_noise(np.stack([sequence[:3]] * 2, axis=1), 20)
    together = denoise(noisy, sigma, axes="TCYX")
    for channel in range(2):
        assert np.array_equal(together[:, channel], denoise(noisy[:, channel], sigma))


@pytest.mark.parametrize("sigmas", [(20, 20, 20), (5, 30, 12)])
def test_unrelated_pages_come_out_as_if_alone(camera, astronaut, sigmas):
    pages = camera[100:196, 180:276], astronaut[30:126, 100:196, 1], camera[400:496, 300:396]
    noisy = np.stack(list(map(add_noise, pages, sigmas, range(3))))
    sigma = 20 if len(set(sigmas)) == 1 else None
    for clean, page, result in zip(pages, noisy, denoise(noisy, sigma), strict=True):
        assert psnr(clean, result) == pytest.approx(psnr(clean, denoise(page, sigma)), abs=0.05)


def test_volumes_in_time_share_a_scene_until_it_changes(sequence, astronaut):
    other = np.stack([astronaut[30:94, 100:164, 1]] * 5)
    noisy = add_noise(np.stack([sequence, sequence, other]), 10)
    found = scenes.find_scenes(open_reader(noisy, "TZYX"), is_noise_known=False)
    runs = [[(*run.line, len(run.frames)) for run in scene] for scene in found]
    assert runs == [[(0, 5), (1, 5)], [(2, 5)]]


def test_pages_with_the_same_tones_are_still_unrelated(camera):
    page = camera[100:196, 180:276]
    noisy = add_noise(np.stack([page, page.T[::-1]]), 25)
    assert np.array_equal(denoise(noisy, 25), [denoise(each, 25) for each in noisy])


def test_frames_too_far_apart_to_help_share_a_model_and_lose_nothing(camera):
    clean = moving_scene(camera[60:300, 100:400, None] * 1.0, 3, 128, speed=20)[..., 0]
    noisy = add_noise(clean, 15)
    assert len(make_plan(noisy, "TYX", Settings()).parts) == 1
    one_by_one = np.stack([denoise(frame, 15) for frame in noisy])
    assert psnr(clean, denoise(noisy, 15)) > psnr(clean, one_by_one) - 0.05


def test_motion_that_is_too_fast_to_follow_is_not_taken_for_flashes(camera, monkeypatch):
    monkeypatch.setattr(scenes, "_can_lend", lambda *_: True)
    clean = moving_scene(camera[60:300, 100:400, None] * 1.0, 3, 96, speed=20)[..., 0]
    noisy = add_noise(clean, 25)
    one_by_one = np.stack([denoise(frame, 25) for frame in noisy])
    assert psnr(clean, denoise(noisy, 25)) > psnr(clean, one_by_one) - 0.4


@pytest.mark.parametrize("photons", [0.05, 1, 100])
def test_noise_alone_does_not_cut_a_sequence(rng, photons):
    frames = rng.poisson(photons, (30, 96, 96))
    (scene,) = scenes.find_scenes(open_reader(frames, "TYX"), is_noise_known=False)
    assert len(scene) == 1


def test_the_search_for_matches_agrees_with_its_twin(rng):
    pair, corners = rng.random((2, 30, 30)), np.array([7, 12, 15])
    patches = sliding_window_view(pair, (8, 8), (1, 2))
    least = scenes._least_distances(pair, corners, corners)
    for (i, row), (j, column) in product(enumerate(corners), repeat=2):
        near = patches[:, row - 7 : row + 8, column - 7 : column + 8]
        distances = np.square(near - patches[0, row, column]).sum(axis=(3, 4))
        distances[0, 5:10, 5:10] = np.inf
        np.testing.assert_allclose(least[:, i, j], distances.min(axis=(1, 2)))


@pytest.mark.parametrize(
    ("peak", "width", "refine"),
    [(10, 1, True), (4, 1.5, True), (-4, 2, True), (3, 8, True), (10, 1, False), (4, 8, False)],
)
def test_a_spot_in_one_frame_stays_there(sequence, peak, width, refine):
    shares = flash_flux(sequence, peak, width, refine=refine)
    assert shares[2] > 0.9
    assert np.abs(np.delete(shares, 2)).max() < 0.05


@pytest.mark.parametrize("light", [15, 200])
def test_a_flash_of_a_whole_frame_stays_there(sequence, light):
    noisy = add_noise(sequence, 25)
    flash = light * (np.arange(5) == 2)
    gained = denoise(noisy + flash[:, None, None], 25) - denoise(noisy, 25)
    assert np.abs(gained.mean(axis=(1, 2)) - flash).max() < 0.1 * light
