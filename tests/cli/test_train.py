import json

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from sklearn.linear_model import orthogonal_mp

from dldenoise.cli import execute
from dldenoise.files.saved import load_dictionary


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, camera, astronaut):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    Image.fromarray(camera[100:140, 200:250]).save("photos/a.png")
    Image.fromarray(camera[300:330, 250:280]).save("photos/b.png")
    Image.fromarray(astronaut[50:90, 120:160]).save("colour.png")
    Image.new("L", (20, 20), 7).save("flat.png")


@pytest.fixture
def train(capsys):
    def run(line, status=0):
        assert execute(f"train -o d.npz --patch-size 4 --json {line}".split()) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return run


def test_learning_lowers_the_error_on_held_out_patches(train):
    start, end = (
        train(f"photos --sparsity 2 --train-patches 1500 --test-patches 500 --iterations {count}")
        for count in (0, 5)
    )
    assert (end["train_patches"], end["test_patches"], len(end["history"])) == (1500, 500, 5)
    assert end["train_rmse"] < end["test_rmse"] < 0.9 * start["test_rmse"]
    saved = load_dictionary("d.npz")
    assert saved.atoms.shape == (64, 1, 4, 4)
    assert saved.origin["inputs"] == ["a.png", "b.png"]


def test_the_error_is_in_the_files_units(train, camera):
    report = train("photos/b.png --sparsity 2 --iterations 2 --train-patches all --start data")
    patches = sliding_window_view(camera[300:330, 250:280], (4, 4)).reshape(-1, 16).astype(float)
    patches -= patches.mean(axis=1, keepdims=True)
    atoms = load_dictionary("d.npz").atoms.reshape(64, 16).astype(float)
    patches += 1e-9 * np.random.default_rng(0).random(patches.shape)
    rebuilt = orthogonal_mp(atoms.T, patches.T, n_nonzero_coefs=2).T @ atoms
    assert report["train_rmse"] == pytest.approx(np.sqrt(np.mean((patches - rebuilt) ** 2)), 1e-3)


def test_sigma_codes_down_to_the_noise(train):
    assert 1 < train("photos --sigma 5 --iterations 2")["train_rmse"] < 5.5


def test_colour_atoms_are_in_the_files_colours(train):
    train("colour.png --iterations 0 --start dct")
    brightness = load_dictionary("d.npz").atoms[1]
    np.testing.assert_allclose(brightness, brightness[::-1], atol=1e-6)
    assert train("colour.png --iterations 1 --grey")["colours"] == 1


def test_training_goes_on_from_a_saved_dictionary(train, tmp_path):
    first = train("photos --atoms 20 --iterations 2")
    (tmp_path / "d.npz").rename("first.npz")
    again = train("photos --dictionary first.npz --iterations 0")
    assert (again["atoms"], again["train_rmse"]) == (20, first["train_rmse"])
    assert "for grey images, not colour" in train("colour.png --dictionary first.npz", 1)
    assert "has 20 atoms, not 9" in train("photos --dictionary first.npz --atoms 9", 2)


def test_incoherence_shows_in_the_saved_dictionary(train, capsys):
    correlations = []
    for weight in (0, 0.3):
        train(f"photos --iterations 3 --incoherence {weight}")
        execute(["show", "d.npz", "--json"])
        correlations.append(json.loads(capsys.readouterr().out)["correlation"])
    assert correlations[1] < 0.98 * correlations[0]


def test_an_earlier_output_is_used_only_without_its_input(train, tmp_path):
    (tmp_path / "photos/a.denoised.png").write_bytes((tmp_path / "photos/a.png").read_bytes())
    (tmp_path / "photos/b.png").rename("photos/b.denoised.png")
    assert train("photos --iterations 0")["inputs"] == ["a.png", "b.denoised.png"]


def test_a_bad_file_is_reported_and_the_rest_are_used(train, tmp_path):
    (tmp_path / "photos/broken.png").write_bytes(b"not a picture")
    Image.new("L", (3, 30)).save("photos/thin.png")
    errors = train("photos --iterations 1", 1)
    assert "broken.png" in errors
    assert "thin.png is smaller than a 4x4 patch" in errors
    assert load_dictionary("d.npz").origin["inputs"] == ["a.png", "b.png"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("absent.png", 1, "no such file"),
        ("flat.png", 1, "every patch is flat"),
        ("photos --sigma 1000", 1, "no patch stands out"),
        ("photos --test-patches 100000", 1, "too few to hold out"),
        ("photos -o photos/../photos/a.png", 1, "it is an input"),
        ("photos --atoms 5 --sparsity 6", 2, "sparsity must be a whole number from 1 to 5"),
        ("photos --atoms 0", 2, "atoms must be"),
        ("photos --incoherence -1", 2, "incoherence must be"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(train, tmp_path, line, status, message):
    (error,) = train(line, status).splitlines()
    assert message in error
    assert not (tmp_path / "d.npz").exists()
