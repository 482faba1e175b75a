"""`dldenoise run` on one file."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from skimage.metrics import structural_similarity

import dldenoise
from benchmarks.common import add_noise, psnr
from dldenoise.cli import execute
from dldenoise.cli.console import Console
from dldenoise.files.saved import load_dictionary

KEYS = {"input", "output", "status", "error", "shape", "dtype", "noise", "test_copy", "seconds"}
SCORES = ("psnr", "psnr_noisy", "psnr_ksvd", "ssim")


def load(name):
    return np.asarray(Image.open(name))


def test_a_reference_gives_the_true_scores_of_each_stage(shell, clean, noisy):
    record = shell("run noisy.png --sigma 20 --reference clean.png --json").record
    result = load("noisy.denoised.png")
    assert_array_equal(result, dldenoise.denoise(noisy, 20))
    assert set(record) >= KEYS
    assert record["output"] == "noisy.denoised.png"
    assert (record["shape"], record["dtype"], record["test_copy"]) == ([64, 80], "uint8", None)
    assert (record["noise"]["model"], record["noise"]["sigma"]) == ("white", 20)
    assert record["psnr"] == pytest.approx(psnr(clean, result))
    assert record["psnr_noisy"] == pytest.approx(psnr(clean, noisy))
    assert record["ssim"] == pytest.approx(structural_similarity(clean, result))
    assert record["psnr_noisy"] + 4 < record["psnr_ksvd"] < record["psnr"] + 0.1

    report = shell("run noisy.png --sigma 20 --reference clean.png").out
    assert f"after K-SVD {record['psnr_ksvd']:.2f} dB, result {record['psnr']:.2f} dB" in report


def test_added_noise_is_the_papers_experiment(shell, clean):
    record = shell("run clean.png --sigma 25 --add-noise --seed 3 --json").record
    saved = tifffile.imread("clean.denoised.noisy.tif")
    assert saved.dtype == np.float32
    assert_array_equal(saved, add_noise(clean, 25, seed=3))
    result = load("clean.denoised.png")
    assert_array_equal(result, dldenoise.denoise(saved, 25, seed=3, dtype=np.uint8))
    assert record["psnr_noisy"] == pytest.approx(psnr(clean, saved, clip=False))
    assert record["psnr"] == pytest.approx(psnr(clean, result))


def test_a_clean_file_is_denoised_as_given_and_a_copy_is_scored(shell, clean, listing):
    record = shell("run clean.png --sigma 25 --json").record
    assert set(listing()) == {"clean.png", "clean.denoised.png"}
    assert_array_equal(load("clean.denoised.png"), dldenoise.denoise(clean, 25))
    assert record["psnr"] is None
    report = shell("run clean.png --sigma 25").out
    assert "--add-noise" in report
    assert f"result {record['test_copy']['psnr']:.2f} dB" in report
    saved = shell("run clean.png --sigma 25 --add-noise --json").record
    assert [record["test_copy"][key] for key in SCORES] == [saved[key] for key in SCORES]


@pytest.mark.parametrize("options", ["", "--sigma 20"])
def test_without_a_reference_the_noise_level_implies_a_psnr(shell, noisy, options):
    record = shell(f"run noisy.png {options} --json").record
    assert record["psnr"] is record["test_copy"] is None
    assert record["noise"]["sigma"] == pytest.approx(20, rel=0.2)
    assert record["psnr_noisy"] == pytest.approx(20 * np.log10(255 / record["noise"]["sigma"]))
    removed = load("noisy.denoised.png") - noisy.astype(float)
    assert record["removed"] == pytest.approx(np.sqrt(np.mean(removed**2)))
    report = shell(f"run noisy.png {options}").out
    assert "needs --reference" in report
    assert record["noise"]["model"] in report.lower()


def test_the_peak_is_the_range_of_a_deep_reference_unless_given(shell, clean, noisy, save_png):
    deep = save_png("deep.png", clean.astype(np.uint16) * 4 + 1000)
    save_png("grain.png", noisy.astype(np.uint16) * 4 + 1000)
    line = "run grain.png --sigma 80 --reference deep.png --json"
    record = shell(line).record
    error = np.mean((load("grain.denoised.png") - deep.astype(float)) ** 2)
    assert record["psnr"] == pytest.approx(10 * np.log10(float(np.ptp(deep)) ** 2 / error))
    assert shell(f"{line} --peak 4095").record["psnr"] == pytest.approx(
        10 * np.log10(4095**2 / error)
    )


@pytest.mark.parametrize("output", ["out.jpg", "out.webp", "out.gif", "out.tif", "out.npy"])
def test_psnr_describes_the_file_that_was_written(shell, clean, noisy, output):
    record = shell(f"run noisy.png --sigma 20 --reference clean.png -o {output} --json").record
    written = np.atleast_3d(
        np.load(output) if "npy" in output else Image.open(output).convert("RGB")
    )
    assert record["psnr"] == pytest.approx(psnr(clean[..., None], written))


def test_a_result_that_is_turned_upright_is_scored_the_right_way_up(shell, clean, noisy):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noisy).save("turned.png", exif=exif)
    record = shell("run turned.png --sigma 20 --reference clean.png -o out.bmp --json").record
    assert record["psnr"] == pytest.approx(psnr(np.rot90(clean, -1), load("out.bmp")))


def test_alpha_in_a_plain_array_is_not_scored_as_a_channel(shell, clean, noisy, save_png):
    save_png("alpha.png", np.dstack([noisy, np.full_like(noisy, 9)]))
    record = shell("run alpha.png --sigma 20 --reference clean.png -o out.npy --json").record
    assert record["psnr"] == pytest.approx(psnr(clean, np.load("out.npy")[..., 0]))


def test_float32_keeps_the_units_and_goes_to_a_format_that_holds_it(shell, noisy):
    record = shell("run noisy.png --sigma 20 --dtype float32 --json").record
    assert (record["output"], record["dtype"]) == ("noisy.denoised.tif", "float32")
    assert_array_equal(tifffile.imread(record["output"]), dldenoise.denoise(noisy, 20, dtype="f4"))


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"),
    [
        (1 / 255, 0, "uint16"),
        (1, -200, "uint16"),
        (1000, 0, "uint16"),
        (1, np.where(np.eye(64, 80), np.nan, 0), "uint16"),
        (1e-3, 1e6, "float32"),
        (1e60, 0, "float32"),
    ],
)
def test_a_dtype_that_would_ruin_the_picture_is_refused(shell, noisy, scale, offset, dtype):
    np.save("a.npy", noisy.astype(float) * scale + offset)
    assert f"{dtype} cannot hold" in shell(f"run a.npy --dtype {dtype}").complaint
    assert not Path("a.denoised.npy").exists()


def test_few_counts_are_pointed_to_float32(shell, clean, noisy, rng):
    np.save("faint.npy", rng.poisson(clean / 100).astype(np.uint16))
    (note,) = shell("run faint.npy --quality fast --json").record["notes"]
    assert "--dtype float32" in note
    for line in ("faint.npy --dtype float32", "noisy.png"):
        assert shell(f"run {line} --quality fast --json").record["notes"] == []


def test_noise_below_zero_does_not_stand_in_the_way_of_uint16(shell, clean):
    np.save("a.npy", noisy := add_noise(clean, 40))
    assert noisy.min() < 0
    assert shell("run a.npy --dtype uint16").status == 0
    assert psnr(clean, np.load("a.denoised.npy")) > 24


def test_the_figure_shows_a_photo_the_right_way_up(shell, noisy):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noisy).save("turned.png", exif=exif)
    shell("run turned.png --sigma 20 --figure figure.png")
    height, width, _ = load("figure.png").shape
    assert height / width > 2 / 3 * 80 / 64


@pytest.mark.parametrize("mode", ["L", "1", "RGB"])
def test_a_mask_saved_in_any_way_fills_its_pixels(shell, noisy, save_png, rng, mode):
    mask = rng.random(noisy.shape) < 0.1
    Image.fromarray(mask).convert(mode).save("mask.png")
    holed = save_png("holed.png", np.where(mask, 255, noisy))
    assert shell("run holed.png --sigma 20 --mask mask.png").status == 0
    assert_array_equal(load("holed.denoised.png"), dldenoise.denoise(holed, 20, mask=mask))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_mask_may_be_drawn_over_a_turned_photo_as_it_is_shown(shell, noisy, rng, orientation):
    exif, mask = Image.Exif(), rng.random(noisy.shape) < 0.1
    exif[0x0112] = orientation
    Image.fromarray(noisy).save("photo.png", exif=exif)
    Image.fromarray(mask).save("stored.png")
    Image.fromarray(mask).save("tagged.png", exif=exif)
    ImageOps.exif_transpose(Image.open("tagged.png")).save("shown.png")
    line = "run photo.png --sigma 20 --quality fast --json --mask"
    assert shell(f"{line} shown.png -o a.png").record["notes"] == []
    assert "as they are stored" in shell(f"{line} stored.png -o b.png").record["notes"][0]
    assert_array_equal(load("a.png"), load("b.png"))


def test_axes_name_channels_that_get_a_noise_model_each(shell, clean):
    channels = np.stack([add_noise(clean, 10), add_noise(clean.T.reshape(64, 80), 30, 1)])
    np.save("two.npy", channels)
    record = shell("run two.npy --axes cyx --noise white --json").record
    assert_array_equal(
        np.load("two.denoised.npy"), dldenoise.denoise(channels, axes="CYX", noise="white")
    )
    first, second = (part["sigma"] for part in record["noise"]["parts"])
    assert first < record["noise"]["sigma"] < second


def test_alpha_is_kept_and_the_file_layers_notes_are_shown(shell, astronaut, save_png, rng):
    colours = astronaut[:32, :40]
    alpha = rng.choice([0, 128, 255], (32, 40, 1)).astype(np.uint8)
    save_png("alpha.png", np.dstack([colours, alpha]))
    Image.fromarray(colours).quantize().save("palette.png")
    Image.fromarray(colours).convert("1").save("bits.png")
    ran = shell("run . --sigma 5 --quality fast")
    assert ran.status == 0
    assert_array_equal(load("alpha.denoised.png")[..., 3:], alpha)
    assert_array_equal(load("bits.denoised.png"), load("bits.png"))
    assert "palette is expanded" in ran.out
    assert "copied" in ran.out


def test_a_saved_dictionary_gives_the_same_picture_again(shell, noisy, astronaut, save_png):
    shell("run noisy.png --sigma 20 --patch-size 6 --atoms 50 --save-dictionary d.npz")
    assert load_dictionary("d.npz").atoms.shape == (50, 1, 6, 6)
    shell("run noisy.png --sigma 20 --dictionary d.npz --iterations 0 -o again.png")
    assert psnr(load("noisy.denoised.png"), load("again.png") + 1e-3) > 55
    assert "6x6" in shell("run noisy.png --dictionary d.npz --patch-size 8").complaint
    save_png("colour.png", astronaut[:32, :32])
    assert "colour.png" in shell("run colour.png --dictionary d.npz").complaint


def test_the_figure_is_a_picture_whatever_the_file_is_called(shell, noisy, save_png):
    save_png("$x^{ <&.png", noisy)
    assert shell("run '$x^{ <&.png' --reference clean.png --figure figure.png").status == 0
    assert load("figure.png").std() > 20


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("absent.png", 1, "absent.png: no such file"),
        ("junk.png", 1, "junk.png"),
        ("noisy.png --sigma -1", 2, "sigma"),
        ("noisy.png --sigma nan", 2, "sigma"),
        ("noisy.png --sigma lots", 2, "sigma"),
        ("noisy.png --sigma 5 --noise poisson", 2, "white"),
        ("noisy.png --add-noise", 2, "--sigma"),
        ("noisy.png --sigma 5 --add-noise --reference clean.png", 2, "--reference"),
        ("noisy.png --reference small.png", 1, "80x64 grey, but its reference small.png is 9x8"),
        ("noisy.png --reference absent.png", 1, "absent.png"),
        ("noisy.png --mask small.png", 1, "its mask small.png is 9x8"),
        ("noisy.png --mask absent.png", 1, "absent.png"),
        ("noisy.png --dictionary junk.png", 1, "junk.png"),
        ("noisy.png --axes ZYX", 1, "does not fit"),
        ("noisy.png --axes YY", 2, "axes"),
        ("noisy.png --peak 0", 2, "peak"),
        ("noisy.png --threads 0", 2, "--threads"),
        ("noisy.png --memory much", 2, "600MB"),
        ("noisy.png --duc 0", 2, "duc"),
        ("noisy.png --figure figure.doc", 2, "figure.doc"),
        ("noisy.png --figure clean.png/figure.png", 1, "cannot write"),
        ("noisy.png -o out.doc", 1, "extension"),
        ("noisy.png -o out.png --dtype float32", 1, "cannot hold float32"),
        ("noisy.png -o out.png -d out", 2, "cannot go together"),
        ("noisy.png clean.png -o out.png", 2, "one input"),
        ("''", 2, "empty"),
        ("noisy.png -d ''", 2, "empty"),
        ("noisy.png --no-such-option", 2, "--no-such-option"),
    ],
)
def test_bad_input_gets_one_line(shell, noisy, save_png, listing, line, status, words):
    Path("junk.png").write_text("not a picture")
    save_png("small.png", noisy[:8, :9])
    before = listing()
    ran = shell(f"run {line}")
    assert (ran.status, ran.out) == (status, "")
    assert words in ran.complaint
    assert listing() == before


def test_quiet_prints_nothing(shell, noisy):
    assert shell("run noisy.png --sigma 20 --quiet") == (0, "", "")


def test_a_terminal_gets_a_bar_with_the_time_left(shell, noisy, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    assert "left" not in shell("run noisy.png --sigma 20").err
    monkeypatch.setattr(sys, "stderr", Terminal())
    assert execute(["run", "noisy.png", "--sigma", "20"]) == 0
    assert "noisy.png: 100%" in sys.stderr.getvalue()
    assert " left" in sys.stderr.getvalue()


@pytest.mark.parametrize(("cache", "words"), [(True, "Later runs"), (False, "NUMBA_CACHE_DIR")])
def test_compiling_is_announced_once(capsys, monkeypatch, tmp_path, cache, words):
    import numba

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    with Console().announcing_compilation():
        assert numba.njit(lambda: 1, cache=cache)() + numba.njit(lambda: 2)() == 3
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_help_groups_the_options_and_ends_with_examples(shell):
    text = shell("run --help").out
    titles = ["Noise:", "Effort:", "Output:", "Scoring:", "Method:", "Layout:", "Examples:"]
    assert [line for line in text.splitlines() if line in titles] == titles
    assert "default: balanced" in " ".join(text.split())


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["run", "--help"], {"numpy"}),
        (["score", "noisy.png", "clean.png"], {"numba", "scipy", "skimage"}),
        (["run", "noisy.png", "--reference", "clean.png"], {"scipy.linalg", "matplotlib", "dask"}),
    ],
)
def test_a_command_loads_only_what_it_needs(shell, noisy, child_environment, arguments, unwanted):
    assert execute(arguments) == 0  # which fills the cache of kernels
    script = "import sys, dldenoise.cli as c; c.execute(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, *arguments]
    loaded = subprocess.check_output(command, text=True, env=child_environment).split()
    assert not unwanted & set(loaded)
