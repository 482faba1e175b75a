"""Any array and any options give a finite picture of the same form, or the package's own error."""

from functools import partial

import numpy as np
import pytest

from dldenoise import DldenoiseError, denoise, estimate_noise
from dldenoise.rounding import cast
from dldenoise.settings import CHOICES

pytestmark = pytest.mark.filterwarnings("error")

TYPES = ["u1", "i1", ">u2", "i4", "u8", "i8", "f2", "f4", ">f4", "f8", "f8", np.longdouble]
SCALES = [1e-320, 1e-200, 1e-30, 1e-6, 1, 1, 30, 30, 1e6, 1e30, 1e200, 1e307]
CONTENTS = {
    "noise": lambda rng, shape: rng.normal(size=shape),
    "ramp": lambda rng, shape: np.indices(shape).sum(axis=0) / 9 + rng.normal(0, 0.1, shape),
    "clean": lambda rng, shape: np.indices(shape).sum(axis=0) // 7 % 2,
    "flat": lambda rng, shape: np.ones(shape),
    "counts": lambda rng, shape: rng.poisson(np.indices(shape).sum(axis=0) / 20),
    "spikes": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "streaks": lambda rng, shape: rng.normal(size=shape).cumsum(axis=-1),
}
AMOUNTS = [0, 1e-300, 0.5, 1, 2, 100, 1e300]
OPTIONS = {
    **{name: choices for name, choices in CHOICES.items() if name != "noise"},
    "refine": [False],
    "strength": AMOUNTS,
    "gain": AMOUNTS,
    "incoherence": AMOUNTS,
    "duc": [1, 3],
    "iterations": [0, 1],
    "patch_size": [2, 3, 7, 12],
    "atoms": [1, 2, 17, 100],
    "train_patches": [1, 2, 50, "all"],
    "seed": [1, 2**70],
    "threads": [1, 3],
    "dtype": ["u1", "f2", "f8"],
}


def random_call(rng):
    """An image, and the arguments that describe it."""
    pick = partial(choose, rng)
    axes = pick(["YX", "YX", "YX", "XY", "YXS", "YXS", "SYX", "ZYX", "YXC", "TZYXS"])
    sides = [1, 2, 5, 8, 19, 33, 33, 48] if len(axes) < 4 else [1, 9, 21]
    shape = [pick(sides if axis in "YX" else [1, 2, 3, 3, 5]) for axis in axes]
    scale, offset = pick(SCALES), pick([0, 0, 5, -1e4])
    with np.errstate(over="ignore"):
        values = np.nan_to_num((CONTENTS[pick(list(CONTENTS))](rng, shape) + offset) * float(scale))
    image = cast(values, np.dtype(pick(TYPES)))
    if image.dtype.kind == "f":
        image[rng.random(shape) < pick([0, 0, 0.02, 0.7])] = pick([np.nan, np.inf, -np.inf])
    arguments = {"axes": axes, "mask": pick([None, None, rng.random(shape) < pick([0.1, 0.9, 1])])}
    if rng.random() < 0.5:
        return image, arguments | {"noise": pick(CHOICES["noise"])}
    return image, arguments | {"sigma": pick([0, 1e-300, 1, scale / 10, scale / 10, scale, 1e300])}


def choose(rng, choices):
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seed", range(150))
def test_denoise_gives_a_finite_picture_of_the_same_form(seed):
    rng = np.random.default_rng(seed)
    image, arguments = random_call(rng)
    options = {name: choose(rng, each) for name, each in OPTIONS.items() if rng.random() < 0.15}
    original = image.copy()
    try:
        result = denoise(image, **arguments, **options)
    except DldenoiseError as error:
        assert "\n" not in str(error)
        return
    assert result.shape == image.shape
    assert result.dtype == options.get("dtype", image.dtype)
    is_kept = ~np.isfinite(image) & (True if arguments["mask"] is None else ~arguments["mask"])
    assert np.isfinite(result[~is_kept]).all()
    assert np.array_equal(result[is_kept], cast(image[is_kept], result.dtype), equal_nan=True)
    assert np.array_equal(image, original, equal_nan=True)


@pytest.mark.parametrize("seed", range(150, 220))
def test_estimate_noise_gives_a_finite_model(seed):
    image, arguments = random_call(np.random.default_rng(seed))
    arguments.pop("sigma", None)
    model = estimate_noise(image, **arguments)
    assert 0 <= model.sigma < np.inf
    assert "nan" not in model.describe()
