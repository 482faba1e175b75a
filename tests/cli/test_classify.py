import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image

from dldenoise import DictionaryClassifier
from dldenoise.cli import execute
from dldenoise.estimators import fitting
from dldenoise.jobs.examples import read_images
from dldenoise.jobs.inputs import find_inputs

NAMES = ["across", "down", "é $x^$"]


@pytest.fixture(autouse=True)
def stripes(tmp_path, monkeypatch, rng):
    """Six images in each of three classes, as the folder `data` and as `data.npz`."""
    monkeypatch.chdir(tmp_path)
    rows, columns = np.mgrid[:12, :14]
    waves = np.repeat([rows, columns, rows + columns], 6, axis=0)
    images = (120 + 80 * np.sin(waves) + rng.normal(0, 10, waves.shape)).astype(np.uint8)
    for index, image in enumerate(images):
        Path("data", NAMES[index // 6]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"data/{NAMES[index // 6]}/{index % 6}.png")
    np.savez("data.npz", images=images, labels=np.repeat(NAMES, 6))
    return images


@pytest.fixture
def classify(capsys):
    def run(line, status=0):
        quick = " --start-iterations 2 --iterations 2" * (not line.startswith("predict"))
        assert execute(f"classify {line}{quick} --json".split()) == status
        printed = capsys.readouterr()
        return [json.loads(row) for row in printed.out.splitlines()], printed.err

    return run


def test_a_folder_an_npz_and_python_give_one_model(classify, stripes):
    classify("fit data -o folder.npz --seed 3")
    classify("fit data.npz -o arrays.npz --seed 3")
    python = DictionaryClassifier(init_iter=2, max_iter=2, random_state=3).fit(
        stripes, np.repeat(NAMES, 6)
    )
    for name in ("folder.npz", "arrays.npz"):
        np.testing.assert_array_equal(
            DictionaryClassifier.load(name).components_, python.components_
        )


@pytest.mark.parametrize("options", ["", "--paper --sparsity 2"])
def test_predict_takes_any_size_and_goes_on_after_a_bad_file(classify, stripes, options):
    classify(f"fit data -o model.npz {options}")
    Image.fromarray(stripes[6]).resize((70, 50)).convert("RGB").save("large.jpg")
    Path("broken.png").write_text("no picture")
    np.savez("narrow.npz", features=np.ones((2, 5)))
    records, errors = classify("predict model.npz broken.png large.jpg narrow.npz data.npz data", 1)
    assert [record.get("label") for record in records] == [
        None,
        "down",
        None,
        *np.repeat(NAMES, 6).tolist() * 2,
    ]
    assert "narrow.npz: the model is for 14x12 images, not vectors of 5 features" in errors


def test_evaluate_reports_each_class_and_draws_the_confusion(classify, stripes):
    np.savez("test.npz", images=stripes[[0, 1, 6, 12]], labels=["across", "down", "down", "<new>"])
    (record,), notes = classify("evaluate data --test test.npz --figure confusion.svg")
    assert record["accuracy"] == 0.5
    assert record["per_class"] == {"<new>": 0, "across": 1, "down": 0.5}
    assert record["confusion"] == [[0, 0, 0, 1], [0, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0]]
    assert 0 < record["correlation"] < 1
    assert "not trained count as errors: <new>" in notes
    assert ElementTree.parse("confusion.svg").find(".//{*}image") is not None


def test_splits_are_different_halves_and_only_one_is_fitted_on(classify, monkeypatch):
    seen, pca = [], fitting.principal_components
    monkeypatch.setattr(
        fitting,
        "principal_components",
        lambda rows, *a, **k: seen.append(rows) or pca(rows, *a, **k),
    )
    (record,), _ = classify("evaluate data --splits 2 --paper --sparsity 2")
    assert record["accuracies"] == [1, 1]
    assert record["confusion"] == (6 * np.eye(3)).tolist()
    assert [len(rows) for rows in seen] == [9, 9]
    assert not np.array_equal(*seen)


def test_the_plain_report(capsys):
    assert execute(["classify", "evaluate", "data", "--method=dksvd", "--features=roots"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == ["Accuracy 100.00%", "  across  100.00%  3 of 3"]
    assert lines[4].startswith("Used --method dksvd --features roots")


def test_numbers_in_an_npz_match_folders_named_by_them(classify, stripes):
    for number, name in enumerate(NAMES):
        Path("data", name).rename(f"data/{number}")
    np.savez(
        "numbers.npz", features=stripes.reshape(18, -1), labels=np.repeat([[0.0], [1], [2]], 6, 0)
    )
    for line in ("data --test numbers.npz", "numbers.npz --test data"):
        assert classify(f"evaluate {line}")[0][0]["accuracy"] == 1


def test_an_untidy_folder_works_and_each_oddity_is_named(classify, stripes):
    for stray in (".DS_Store", "README.txt", "down/.DS_Store", "down/._0.png", "down/Thumbs.db"):
        Path("data", stray).write_text("stray")
    for folder in ("empty", "single", ".git"):
        Path("data", folder).mkdir()
    Image.new("L", (14, 12), 9).save("data/single/only.png")
    Image.new("L", (14, 12)).save("data/cover.png")
    Image.fromarray(stripes[0]).resize((28, 30)).convert("RGB").save("data/across/0.png")
    (record,), notes = classify("evaluate data --atoms 500 --pca 500")
    assert record["accuracy"] == 1
    for note in (
        "empty: no images",
        "such as data/cover.png",
        "all become 14x12",
        "all become grey",
        "no test sample: single",
        "atoms was lowered from 500 to 10",
        "pca was lowered from 500",
    ):
        assert note in notes
    Path("data/down/broken.png").write_text("no picture")
    (record,), errors = classify("fit data -o model.npz", 1)
    assert record["samples"] == 19
    assert "broken.png" in errors


def test_an_image_is_read_as_a_viewer_shows_it(stripes):
    image, exif = stripes[12], Image.Exif()
    exif[274] = 6
    Path("forms").mkdir()
    Image.fromarray(np.rot90(image)).save("forms/turned.png", exif=exif)
    Image.fromarray(np.dstack([0 * image, 255 - image])).save("forms/ink.png")
    Image.fromarray(image).convert("CMYK").save("forms/print.tif")
    tifffile.imwrite("forms/negative.tif", 255 - image, photometric="miniswhite")
    found = read_images(find_inputs(["forms"]), lambda sample: sample.mean(axis=(0, 1)))
    np.testing.assert_allclose(found, [image] * 4, atol=1e-3)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": np.eye(2)}, "no `labels`"),
        ({"labels": [0, 1]}, "holds neither"),
        ({"features": np.eye(2), "images": np.ones((2, 2, 2)), "labels": [0, 1]}, "holds both"),
        ({"features": np.eye(2), "labels": [0, 1, 1]}, "each of the 2 samples"),
        ({"features": np.eye(2) * np.nan, "labels": [0, 1]}, "NaN"),
        ({"features": np.eye(2), "labels": [0, np.nan]}, "NaN"),
        ({"features": np.eye(2), "labels": [4, 4]}, "one class, 4"),
        ({"features": np.eye(2), "labels": [None, 1]}, "pickled"),
        ({"images": np.ones((2, 3, 9, 9)), "labels": [0, 1]}, "1 to 4 colours"),
    ],
)
def test_a_wrong_npz_is_named(classify, arrays, message):
    np.savez("wrong.npz", **arrays)
    assert message in classify("fit wrong.npz -o model.npz", 1)[1]
    assert not Path("model.npz").exists()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit data.npz -o ./data.npz", 1, "it is an input"),
        ("evaluate data --figure data/down/0.png", 1, "it is an input"),
        ("fit data/down -o model.npz", 1, "one subfolder of images for each class"),
        ("fit data/down/0.png -o model.npz", 1, "is one image"),
        ("fit absent -o model.npz", 1, "absent"),
        ("predict data.npz data", 1, "not a dldenoise classifier"),
        ("evaluate data --test data --splits 2", 2, "cannot go together"),
        ("evaluate data --atoms 3 --sparsity 4", 2, "sparsity must be"),
    ],
)
def test_a_refusal_is_one_line(classify, line, status, message):
    (error,) = classify(line, status)[1].splitlines()
    assert message in error
