import enum
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.utils.estimator_checks import check_estimator

from dldenoise import DictionaryClassifier, InputError, OptionError
from dldenoise.errors import OutputError
from dldenoise.estimators import selection
from dldenoise.estimators.options import FEATURES

FIXTURES = Path(__file__).parents[1] / "fixtures"
Side = enum.Enum("Side", "LEFT RIGHT")


def quick(**options):
    return DictionaryClassifier(**{"init_iter": 2, "max_iter": 2, "random_state": 0, **options})


def test_scikit_learn_accepts_it():
    results = check_estimator(quick(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("method", ["idl", "dksvd", "ksvd"])
@pytest.mark.parametrize(("paper", "least"), [(False, 0.94), (True, 0.75)])
def test_digits_are_recognised(digits, method, paper, least):
    fitted = quick(method=method, paper=paper, n_nonzero_coefs=5).fit(*digits[:2])
    assert fitted.score(*digits[2:]) > least


def test_validation_finds_the_features_that_the_data_needs(rng):
    labels = np.arange(120) % 2
    noise = rng.random((120, 8, 8, 3))
    tinted = noise + labels[:, None, None, None] * [0.5, 0, -0.5] + 0.5
    brighter = noise * (1 + labels[:, None, None, None])
    rings, ring_labels = make_circles(120, noise=0.05, factor=0.4, random_state=0)
    for X, y in (tinted, labels), (brighter, labels), (rings * [1e-9, 1e9], ring_labels):
        assert quick().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.95


def test_a_prediction_depends_on_neither_threads_nor_layout_nor_other_samples(digits):
    images, labels, tested, _ = digits
    one, three = (quick(threads=threads).fit(images, labels) for threads in (1, 3))
    scores = one.decision_function(tested)
    np.testing.assert_array_equal(three.decision_function(tested), scores)
    np.testing.assert_array_equal(one.decision_function(tested.reshape(-1, 64)), scores)
    np.testing.assert_array_equal(one.predict(tested[7:8]), one.predict(tested)[7:8])


def test_cross_validation_leaves_a_bad_weight_and_never_fits_on_its_fold(digits, monkeypatch):
    monkeypatch.setattr(selection, "_INCOHERENCE_STEPS", (1e5, 1))
    sizes, pca = [], selection.principal_components
    monkeypatch.setattr(
        selection,
        "principal_components",
        lambda rows, *a, **k: sizes.append(len(rows)) or pca(rows, *a, **k),
    )
    fitted = quick(paper=True, cross_validate=True, label_weight=0.2).fit(*digits[:2])
    assert (fitted.chosen_["incoherence"], fitted.chosen_["label_weight"]) == (0.1, 0.2)
    assert sorted(sizes) == [133, 133, 134]


@pytest.mark.parametrize(
    "names",
    [
        ["no", "yes"],
        [False, True],
        [0.5, -1.5],
        [b"a", b"b"],
        [None, "b"],
        list(Side),
        [2**70, 1],
        [1, "1"],
        [(1, "a"), (2, "a")],
    ],
)
def test_labels_of_any_type(names):
    X, y = np.tile(np.eye(2), (3, 1)), names * 3
    fitted = quick().fit(X, y)
    assert fitted.predict(X).tolist() == y
    assert fitted.score(X, y) == 1


@pytest.mark.parametrize("method", ["idl", "dksvd", "ksvd"])
@pytest.mark.parametrize("paper", [False, True])
def test_more_than_the_data_allows_is_lowered_with_a_note(rng, method, paper):
    X, y = np.eye(9)[[0, 0, 1, 1, 2]] + rng.random((5, 9)) / 10, [0, 0, 1, 1, 2]
    fitted = quick(n_components=50, pca=40, n_nonzero_coefs=9, method=method, paper=paper, ridge=0)
    assert fitted.fit(X, y).components_.shape == (5, 5 - paper)
    assert [note.split()[0] for note in fitted.chosen_["notes"]] == ["atoms", "pca", "sparsity"]
    assert fitted.predict(X).tolist() == y


@pytest.mark.parametrize("value", [0, 3])
@pytest.mark.parametrize("paper", [False, True])
def test_samples_that_are_all_alike_give_finite_scores(value, paper):
    X = np.full((6, 7, 7), value)
    assert np.isfinite(quick(paper=paper).fit(X, [0, 1, 2] * 2).decision_function(X)).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "svm"}, OptionError, "method must be"),
        ({"n_components": 2, "n_nonzero_coefs": 3}, OptionError, "sparsity must be"),
        ({"label_weight": 0}, OptionError, "label_weight must be"),
        ({"incoherence": 1e40}, OptionError, "incoherence must be"),
        ({"paper": True, "rule": "residual"}, OptionError, "the paper's pipeline"),
        ({"features": "contrast"}, InputError, "need images"),
        ({"rule": "residual", "n_components": 2}, InputError, "one atom for each class"),
        ({"cross_validate": True}, InputError, "a class with at least two samples"),
    ],
)
def test_what_cannot_be_done_is_named(options, error, message):
    with pytest.raises(error, match=message):
        quick(**options).fit(np.eye(3), [0, 1, 2])


@pytest.mark.parametrize("features", FEATURES)
def test_a_saved_model_scores_alike(digits, tmp_path, features):
    fitted = quick(features=features).fit(digits[0][:40], digits[1][:40].astype(str).astype(object))
    fitted.save(tmp_path / "model.npz")
    loaded = DictionaryClassifier.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(*(each.decision_function(digits[2]) for each in (fitted, loaded)))
    assert loaded.classes_.tolist() == fitted.classes_.tolist()
    assert loaded.chosen_ == fitted.chosen_


def test_labels_that_a_file_cannot_hold_are_refused(tmp_path):
    with pytest.raises(OutputError, match="all numbers or all text"):
        quick().fit(np.eye(2), np.array([1, "1"], object)).save(tmp_path / "model.npz")


@pytest.mark.parametrize("name", [*FEATURES, "paper"])
def test_version_1_models_still_give_their_scores(name):
    with np.load(FIXTURES / "models-v1/scores.npz") as saved:
        found = DictionaryClassifier.load(FIXTURES / f"models-v1/{name}.npz").decision_function(
            saved["images"]
        )
        np.testing.assert_allclose(found, saved[name], atol=1e-3)


@pytest.mark.parametrize("name", ["contrast", "standardised"])
def test_a_model_with_any_part_wrong_is_refused(tmp_path, name):
    with np.load(FIXTURES / f"models-v1/{name}.npz") as saved:
        entries = dict(saved)
    changes = [{"details": str(entries["details"]).replace(name, "other")}]
    for key in set(entries) - {"format", "version", "details"}:
        if entries[key].size:
            changes += [{key: entries[key][1:]}, {key: entries[key][None]}, {key: np.array("x")}]
    changes += [{"atoms": entries["atoms"] * np.nan}, {"bounds": entries["bounds"] + 1}]
    for change in changes:
        np.savez(tmp_path / "model.npz", **{**entries, **change})
        with pytest.raises(InputError, match="damaged"):
            DictionaryClassifier.load(tmp_path / "model.npz")
