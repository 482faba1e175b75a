import numpy as np
import pytest
import tifffile
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from benchmarks.common import add_noise, psnr
from dldenoise.jobs import scoring


def test_scores_agree_with_scikit_image_across_blocks(shell, astronaut, save_png, monkeypatch):
    monkeypatch.setattr(scoring, "_BLOCK_SIDE", 50)
    monkeypatch.setattr(scoring, "_BLOCK_SAMPLES", 1)
    clean = save_png("clean.png", astronaut[:153, :120])
    noisy = save_png("noisy.png", add_noise(clean, 10).clip(0, 255).astype(np.uint8))
    record = shell("score noisy.png clean.png --json").record
    assert record["psnr"] == pytest.approx(peak_signal_noise_ratio(clean, noisy))
    assert record["ssim"] == pytest.approx(structural_similarity(clean, noisy, channel_axis=2))


def test_a_float_image_is_clipped_to_its_references_type(shell, clean):
    np.save("wide.npy", noisy := add_noise(clean, 60))
    assert shell("score wide.npy clean.png --json").record["psnr"] == pytest.approx(
        psnr(clean, noisy)
    )


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_nan_is_left_out_and_scale_does_not_matter(shell, clean, scale):
    noisy = add_noise(clean, 10).astype(float)
    noisy[:, 70:] = np.nan
    np.save("noisy.npy", noisy * scale)
    np.save("clean.npy", clean * scale)
    record = shell("score noisy.npy clean.npy --json").record
    known, peak = (clean[:, :70].astype(float), noisy[:, :70]), np.ptp(clean).item()
    assert record["psnr"] == pytest.approx(peak_signal_noise_ratio(*known, data_range=peak))
    assert record["ssim"] == pytest.approx(structural_similarity(*known, data_range=peak))


def test_identical_files_score_null_or_infinite(shell, astronaut, save_png):
    save_png("a.png", astronaut[:20, :30])
    planes = np.moveaxis(astronaut[:20, :30], 2, 0)
    tifffile.imwrite("planar.tif", planes, photometric="rgb", planarconfig="separate")
    record = shell("score planar.tif a.png --json").record
    assert (record["psnr"], record["ssim"]) == (None, pytest.approx(1))
    assert "infinite" in shell("score a.png planar.tif").out


def test_a_picture_smaller_than_the_window_has_no_ssim(shell, clean, noisy, save_png):
    save_png("a.png", noisy[:5])
    save_png("b.png", clean[:5])
    record = shell("score a.png b.png --json").record
    assert (record["psnr"], record["ssim"]) == (pytest.approx(psnr(clean[:5], noisy[:5])), None)


def test_folders_match_by_stem_and_outputs_stand_for_their_inputs(shell, clean, noisy, save_png):
    for name in ("x.png", "x.denoised.png", "x.denoised.noisy.tif", "y.png", "z.png"):
        save_png(f"results/deep/{name}", noisy)
    save_png("truth/deep/x.bmp", clean)
    save_png("truth/deep/y.png", clean[:10])
    ran = shell("score results truth --json")
    assert ran.status == 1
    assert [(record["input"].split("/")[-1], record["status"]) for record in ran.records] == [
        ("x.denoised.png", "ok"),
        ("y.png", "error"),
        ("z.png", "error"),
    ]
    assert f"Scored 1 of 3 files. Mean PSNR {psnr(clean, noisy):.2f} dB" in ran.err


def test_a_folder_cannot_be_scored_against_a_file(shell, clean):
    ran = shell("score . clean.png")
    assert ran.status == 2
    assert "folder" in ran.complaint
