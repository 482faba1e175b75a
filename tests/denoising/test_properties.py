"""Any array and any options give a finite picture of the same form, or the package's own error."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dldenoise import DldenoiseError, denoise, estimate_noise
from dldenoise.denoising.settings import CHOICES
from dldenoise.rounding import cast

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
AMOUNTS = st.sampled_from([0, 1e-300, 0.5, 1, 2, 1e300])
OPTIONS = {
    **{name: st.sampled_from(choices) for name, choices in CHOICES.items() if name != "noise"},
    "refine": st.booleans(),
    "strength": AMOUNTS,
    "gain": AMOUNTS,
    "incoherence": AMOUNTS,
    "duc": st.integers(1, 3),
    "iterations": st.integers(0, 2),
    "patch_size": st.sampled_from([2, 3, 7, 12]),
    "atoms": st.sampled_from([1, 2, 17, 100]),
    "train_patches": st.sampled_from([1, 2, 50, "all"]),
    "seed": st.sampled_from([1, 2**70]),
    "threads": st.integers(1, 3),
    "dtype": st.sampled_from(["u1", "f2", "f8"]),
}


@st.composite
def calls(draw):
    """An image, and the arguments that describe it."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))

    def pick(choices):  # evenly, where Hypothesis would favour the first
        return choices[rng.integers(len(choices))]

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


@st.composite
def few_options(draw):
    names = draw(st.lists(st.sampled_from(list(OPTIONS)), max_size=4, unique=True))
    return {name: draw(OPTIONS[name]) for name in names}


@settings(max_examples=150)
@given(calls(), few_options())
def test_denoise_gives_a_finite_picture_of_the_same_form(call, options):
    image, arguments = call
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


@settings(max_examples=60)
@given(calls())
def test_estimate_noise_gives_a_finite_model(call):
    image, arguments = call
    arguments.pop("sigma", None)
    model = estimate_noise(image, **arguments)
    assert 0 <= model.sigma < np.inf
    assert "nan" not in model.describe()
