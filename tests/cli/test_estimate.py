import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.common import SAMPLES


@pytest.fixture(autouse=True)
def samples(shell):
    shutil.copy(SAMPLES / "rocket-noisy.png", "photo.png")
    shutil.copy(SAMPLES / "camera-noisy.png", "grey.png")


def test_it_says_the_model_in_words(shell):
    first, second = shell("estimate photo.png grey.png").out.splitlines()
    assert first.startswith("photo.png: correlated noise, sigma ")
    assert second.startswith("grey.png: white noise, sigma 25")


def test_json_has_the_numbers_of_the_chosen_model(shell):
    record = shell("estimate grey.png --json --noise poisson").record
    assert (record["status"], record["shape"], record["dtype"]) == ("ok", [512, 512], "uint8")
    assert record["noise"]["model"] == "poisson"
    assert record["noise"]["sigma"] == pytest.approx(25, rel=0.08)
    assert {"gain", "offset"} <= set(record["noise"])


def test_run_uses_the_same_model(shell, save_png):
    save_png("small.png", np.asarray(Image.open("photo.png"))[:96, :96])
    estimated, used = (shell(f"{name} small.png --json").record for name in ("estimate", "run"))
    assert estimated["noise"] == used["noise"]


def test_channels_are_listed_apart_and_drawn(shell, rng):
    np.save("$^$.npy", rng.normal(0, [[[2]], [[9]], [[0]]], (3, 96, 96)))
    parts = shell("estimate $^$.npy --axes CYX --json --figure noise.svg").record["noise"]["parts"]
    assert [part["sigma"] for part in parts] == pytest.approx([2, 9, 0], rel=0.05)
    assert "3: no measurable noise" in Path("noise.svg").read_text()


def test_masked_pixels_are_ignored(shell, save_png, rng):
    pixels, mask = rng.normal(0, 9, (96, 96)), np.zeros((96, 96), "u1")
    pixels[:48], mask[:48] = pixels[:48] / 9, 255
    np.save("a.npy", pixels)
    save_png("mask.png", mask)
    noise = shell("estimate a.npy --mask mask.png --json").record["noise"]
    assert noise["sigma"] == pytest.approx(9, rel=0.06)


def test_a_photo_is_drawn(shell):
    assert shell("estimate photo.png --figure noise.png").status == 0
    assert np.asarray(Image.open("noise.png")).std() > 10


def test_a_bad_file_does_not_stop_the_others(shell):
    Path("bad.png").write_text("not a picture")
    ran = shell("estimate bad.png grey.png --json")
    assert (ran.status, [record["status"] for record in ran.records]) == (1, ["error", "ok"])
    assert "bad.png" in ran.complaint


def test_a_figure_never_replaces_the_input_and_takes_one(shell):
    assert "an input" in shell("estimate grey.png --figure grey.png").complaint
    assert Path("grey.png").read_bytes() == (SAMPLES / "camera-noisy.png").read_bytes()
    assert shell("estimate grey.png photo.png --figure noise.png").status == 2
