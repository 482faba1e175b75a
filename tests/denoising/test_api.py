"""What `denoise` promises for any array: its form, its units, and clear errors."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.common import add_noise, psnr
from dldenoise import InputError, OptionError, denoise, estimate_noise


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


def test_most_of_the_noise_goes(case, result):
    assert psnr(case.clean, result) > psnr(case.clean, case.noisy) + 6


@pytest.mark.parametrize("threads", [1, 3])
def test_any_number_of_threads_gives_the_same_bytes(case, result, threads):
    assert case.denoise(threads=threads).tobytes() == result.tobytes()


def test_threads_that_share_many_blocks_give_the_same_bytes(astronaut):
    noisy = add_noise(np.tile(astronaut[:250], (1, 2, 1)), 20)
    one, many = (denoise(noisy, channel_axis=-1, quality="fast", threads=n) for n in (1, 5))
    assert one.tobytes() == many.tobytes()


def test_calls_from_several_threads_do_not_disturb_each_other(case, result):
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(case.denoise) for _ in range(2)]
    assert all(np.array_equal(call.result(), result) for call in calls)


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 60000), (1e-100, 0)])
def test_scale_and_offset_change_nothing_else(case, result, scale, offset):
    changed = case.denoise(case.noisy * scale + offset, case.sigma * scale)
    assert rms((changed - offset) / scale - result) < 0.02 * case.sigma


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 60000)])
def test_measured_noise_follows_scale_and_offset(camera, scale, offset):
    noisy = add_noise(camera[100:228, 180:308], 20).astype(float)
    assert rms((denoise(noisy * scale + offset) - offset) / scale - denoise(noisy)) < 0.02 * 20


def test_a_peak_100000_times_the_noise_leaves_only_noise_behind(case):
    rows, columns = np.indices(
        case.clean.shape[-3:-1] if case.options["channel_axis"] else (40, 40)
    )
    star = 1e5 * np.exp(-((rows - 20.3) ** 2 + (columns - 17.6) ** 2) / 8)
    if case.options["channel_axis"]:
        star = star[..., None] * [1, 0.7, 0.4]
    elif case.clean.ndim == 3:
        star = np.stack([star] * 3)
    error = case.denoise(add_noise(star, 1), 1) - star
    assert rms(error) < 0.7
    assert np.abs(error).max() < 5


@pytest.mark.parametrize(
    "rearrange",
    [np.asfortranarray, lambda image: image.astype(">f8"), lambda image: image.repeat(2, 0)[::2]],
    ids=["fortran", "big-endian", "strided"],
)
def test_any_layout_in_memory_gives_the_same_values(case, result, rearrange):
    image = rearrange(case.noisy)
    denoised = case.denoise(image)
    assert denoised.dtype == image.dtype
    assert np.array_equal(denoised, result)
    assert np.array_equal(image, case.noisy)


@pytest.mark.parametrize("options", [{"channel_axis": 0}, {"axes": "syx"}])
def test_colours_may_lie_on_any_axis(astronaut, options):
    noisy = add_noise(astronaut[:32, :40], 20)
    first = denoise(np.moveaxis(noisy, -1, 0), 20, **options)
    assert np.array_equal(np.moveaxis(first, 0, -1), denoise(noisy, 20, channel_axis=-1))


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i8", "f2", "f4"])
def test_the_type_and_the_units_stay(camera, dtype):
    noisy = np.rint(add_noise(camera[100:148, 180:228] / 2 + 60, 10))
    denoised = denoise(noisy.astype(dtype), 10)
    assert denoised.dtype == dtype
    assert np.abs(denoised - denoise(noisy, 10)).max() <= 0.501


def test_another_type_may_be_asked_for(camera):
    denoised = denoise(camera[100:148, 180:228], 10, dtype="float32")
    assert denoised.dtype == np.float32
    assert np.array_equal(np.rint(denoised.clip(0, 255)), denoise(camera[100:148, 180:228], 10))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_denoise_after_its_parent(camera):
    noisy = add_noise(camera[:128, :256], 20)
    expected = denoise(noisy, 20, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(
            pool.apply_async(denoise, (noisy, 20), {"threads": 2}).get(120), expected
        )


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("sigma", [None, 10])
@pytest.mark.parametrize("axes", ["YX", "YXS", "ZYX"])
@pytest.mark.parametrize("value", [np.uint8(0), np.uint8(255), np.float32(-7.25)])
def test_a_constant_image_stays_constant(value, axes, sigma, refine):
    image = np.full([3 if axis in "SZ" else 24 for axis in axes], value)
    np.testing.assert_allclose(denoise(image, sigma, axes=axes, refine=refine), image, atol=1e-3)


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("axes", ["YX", "YXS", "ZYX"])
@pytest.mark.parametrize(("height", "width"), [(1, 64), (64, 1), (5, 5), (8, 8), (8, 64)])
def test_tiny_images_lose_noise_too(height, width, axes, refine):
    shape = [{"Y": height, "X": width}.get(axis, 3) for axis in axes]
    clean = 100 + np.indices(shape)[axes.index("X")]
    noisy = add_noise(clean, 10)
    denoised = denoise(noisy, 10, axes=axes, refine=refine)
    assert denoised.shape == noisy.shape
    assert rms(denoised - clean) < 0.7 * rms(noisy - clean)


def test_one_pixel_keeps_its_value():
    assert denoise([[42.0]]) == 42
    assert denoise([[42.0]], 1) == pytest.approx(42, abs=0.5)


def test_progress_adds_up_to_one(case):
    shares = []
    case.denoise(progress=shares.append)
    assert min(shares) > 0
    assert sum(shares) == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sigma": -1}, "sigma must be"),
        ({"sigma": np.nan}, "sigma must be"),
        ({"sigma": "25"}, "sigma must be"),
        ({"sigma": 5, "noise": "poisson"}, "white noise"),
        ({"strength": np.inf}, "strength must be"),
        ({"quality": "slow"}, "fast, balanced, best"),
        ({"patch_size": 8.5}, "whole number from 2 to 32"),
        ({"train_patches": "most"}, "train_patches must be"),
        ({"threads": 0}, "threads must be"),
        ({"dtype": complex}, "dtype must be"),
        ({"axes": "ZYX"}, "do not fit shape"),
        ({"axes": "YX", "channel_axis": 0}, "cannot go with channel_axis"),
        ({"dictionary": np.ones((9, 1, 4, 4)), "patch_size": 8}, "the dictionary's is 4"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(OptionError, match=words):
        denoise(np.zeros((16, 16)), **options)


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (np.zeros(9), {}, "too few axes"),
        (np.zeros((9, 9)), {"channel_axis": -1}, "too few axes"),
        (np.zeros((0, 9)), {}, "no pixels"),
        (np.zeros((9, 9, 3)), {}, "colour or width"),
        (np.zeros((9, 9, 40)), {"channel_axis": -1}, "40 colours"),
        (np.zeros((9, 9), complex), {}, "not complex128"),
        (np.zeros((9, 9), bool), {}, "not bool"),
        ([[1, 2], [3]], {}, "not a regular array"),
        (np.ma.masked_equal(np.eye(9), 1), {}, "mask=image.mask"),
        ("photo.png", {}, "must hold integers or real numbers"),
        (np.zeros((9, 9)), {"mask": np.zeros((9, 8))}, "mask of shape"),
    ],
)
@pytest.mark.parametrize("call", [denoise, estimate_noise])
def test_a_bad_array_is_explained(call, image, options, words):
    with pytest.raises(InputError, match=words):
        call(image, **options)
