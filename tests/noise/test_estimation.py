"""The automatic choice of a model, and what must hold for every model."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dldenoise.noise.estimation import measure_noise
from dldenoise.noise.profile import measure_profile

KINDS = ["white", "poisson", "correlated", "correlated grey"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_right_model_is_chosen(noisy_by_model, kind):
    model = measure_noise([noisy_by_model[kind]])
    assert model.name == kind.split()[0]
    assert model.describe().startswith(f"{model.name} noise, sigma ")
    assert json.loads(json.dumps(model.parameters()))["sigma"] == model.sigma


@pytest.mark.parametrize("forced", ["white", "poisson", "correlated"])
def test_any_model_can_be_forced_on_white_noise(noisy_by_model, forced):
    model = measure_noise([noisy_by_model["white"]], forced)
    assert model.name == forced
    assert model.sigma == pytest.approx(12, rel=0.08)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 60000), (1e-150, 0)])
def test_units_do_not_matter(noisy_by_model, kind, scale, shift):
    pixels = noisy_by_model[kind]
    moved = pixels * scale + shift
    model, other = measure_noise([pixels]), measure_noise([moved])
    assert other.sigmas / scale == pytest.approx(model.sigmas, rel=1e-6)
    assert np.std(other.whiten(moved) - model.whiten(pixels), axis=(0, 1)).max() < 1e-5


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("flaw", ["holes", "border", "hot pixels", "no-data mark"])
def test_flaws_are_ignored(noisy_by_model, rng, kind, flaw):
    pixels = noisy_by_model[kind].copy()
    model = measure_noise([pixels])
    chances = rng.random(pixels.shape[:2])
    if flaw == "holes":
        pixels[chances < 0.003], pixels[-30:, -30:] = np.nan, np.inf
    elif flaw == "border":
        pixels = np.pad(pixels, [(100, 100), (100, 100), (0, 0)], constant_values=128)
    elif flaw == "hot pixels":
        pixels[chances < 0.001] += 3000
    else:
        pixels[-20:, -20:] = -1e308
    flawed = measure_noise([pixels])
    assert flawed.name == model.name
    assert flawed.sigma == pytest.approx(model.sigma, rel=0.12)


@pytest.mark.parametrize("kind", ["white", "poisson", "correlated grey"])
def test_an_empty_colour_is_left_alone(noisy_by_model, kind):
    grey = noisy_by_model[kind]
    pixels = np.dstack([grey, grey[::-1], np.zeros_like(grey)])
    model = measure_noise([pixels])
    assert model.name == kind.split()[0]
    assert model.sigmas == pytest.approx(measure_noise([grey]).sigma * np.array([1, 1, 0]), rel=0.1)
    assert not model.restore(model.whiten(pixels) + 1, pixels)[..., 2].any()


@pytest.mark.parametrize("kind", ["white", "poisson", "correlated grey"])
def test_grey_saved_as_colour_stays_grey(noisy_by_model, kind):
    grey = noisy_by_model[kind]
    model = measure_noise([grey.repeat(3, axis=2)])
    white = model.whiten(grey.repeat(3, axis=2))
    assert model.sigma == pytest.approx(measure_noise([grey]).sigma)
    assert (white == white[..., :1]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_frames_are_whitened_one_by_one_by_a_pickled_model(noisy_by_model, kind):
    pixels = noisy_by_model[kind]
    model = measure_noise([pixels])
    frames = pickle.loads(pickle.dumps(model)).whiten(np.stack([pixels[:50], pixels[50:100]]))
    np.testing.assert_allclose(frames[1], model.whiten(pixels[50:100]), atol=1e-9)


def test_windows_are_pooled(noisy_by_model):
    pixels = noisy_by_model["white"]
    windows = [pixels[top : top + 32, :100] for top in range(0, 256, 32)] + [pixels[:3]]
    assert measure_noise(windows).sigma == pytest.approx(12, rel=0.05)


PATTERNS = {
    "constant": lambda rng, shape: np.full(shape, 7.0),
    "zero": lambda rng, shape: np.zeros(shape),
    "unknown": lambda rng, shape: np.full(shape, np.nan),
    "ramp": lambda rng, shape: np.indices(shape).sum(axis=0) / 3,
    "stripes": lambda rng, shape: 255.0 * (np.indices(shape)[1] % 2),
    "squares": lambda rng, shape: 255.0 * ((np.indices(shape) // 5).sum(axis=0) % 2),
    "coin flips": lambda rng, shape: rng.integers(2, size=shape) * 1.0,
    "rare counts": lambda rng, shape: rng.poisson(0.01, shape) * 1.0,
    "half unknown": lambda rng, shape: np.where(rng.random(shape) < 0.5, np.nan, rng.random(shape)),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape) ** 9,
    "random walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=0).cumsum(axis=1).round(),
}


@pytest.mark.filterwarnings("error")
@settings(max_examples=200)
@given(
    st.sampled_from(sorted(PATTERNS)),
    st.tuples(*[st.sampled_from([1, 5, 8, 9, 13, 24, 40, 70])] * 2, st.integers(1, 4)),
    st.sampled_from(["auto", "white", "poisson", "correlated"]),
)
def test_any_picture_gets_a_finite_model(pattern, shape, kind):
    pixels = PATTERNS[pattern](np.random.default_rng(0), shape)
    model = measure_noise([pixels], kind)
    json.dumps(model.parameters(), allow_nan=False)
    measure_profile([pixels], model)
    if pattern in ("constant", "zero", "unknown", "ramp", "stripes"):
        assert model.describe() == "no measurable noise"
    filled = np.nan_to_num(pixels)
    assert np.isfinite(model.restore(model.whiten(filled), filled)).all()
