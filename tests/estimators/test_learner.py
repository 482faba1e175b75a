import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeClassifier, orthogonal_mp
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from dldenoise import DictionaryLearner, InputError, OptionError


def planted(dtype=np.float64, count=1500):
    rng = np.random.default_rng(0)
    atoms = rng.standard_normal((30, 20))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    codes = rng.standard_normal((count, 30)) * (rng.random((count, 30)).argsort(axis=1) < 3)
    return (codes @ atoms).astype(dtype), atoms


def learner(**options):
    return DictionaryLearner(30, **{"n_nonzero_coefs": 3, "random_state": 0, **options})


def test_scikit_learn_accepts_it():
    results = check_estimator(DictionaryLearner(max_iter=2), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("pursuit", ["omp", "coefromp"])
@pytest.mark.parametrize("update", ["ksvd", "mod"])
def test_planted_atoms_are_found(dtype, pursuit, update):
    X, atoms = planted(dtype)
    fitted = learner(pursuit=pursuit, update=update, max_iter=40).fit(X)
    assert fitted.components_.dtype == dtype
    assert (np.abs(atoms @ fitted.components_.T).max(axis=1) > 0.98).sum() >= 22
    assert fitted.errors_.shape == fitted.seconds_.shape == (40,)
    assert fitted.errors_[-1] < fitted.errors_[0] / 2


def test_codes_and_score_agree_with_scikit_learn():
    X, _ = planted(count=200)
    X += np.random.default_rng(1).normal(0, 0.05, X.shape)
    fitted = learner(max_iter=3).fit(X[:150])
    expected = orthogonal_mp(fitted.components_.T, X[150:].T, n_nonzero_coefs=3).T
    np.testing.assert_allclose(fitted.transform(X[150:]), expected, atol=1e-9)
    rebuilt = fitted.inverse_transform(sparse.csr_array(expected))
    assert fitted.score(X[150:]) == pytest.approx(-np.sqrt(np.mean((X[150:] - rebuilt) ** 2)))


@pytest.mark.parametrize("scale", [2.0**-90, 2.0**90])
def test_only_the_codes_follow_the_scale(scale):
    X, _ = planted(np.float32, 300)
    plain = learner(n_nonzero_coefs=None, max_error=0.5).fit(X)
    scaled = learner(n_nonzero_coefs=None, max_error=0.5 * scale).fit(X * scale)
    np.testing.assert_allclose(scaled.components_, plain.components_, atol=1e-4)
    np.testing.assert_allclose(scaled.errors_ / scale, plain.errors_, rtol=1e-4)
    rebuilt = scaled.inverse_transform(scaled.transform(X * scale)) / scale
    assert np.linalg.norm(X - rebuilt, axis=1).max() <= 0.5001


def test_the_starts():
    X, atoms = planted(count=50)
    given = DictionaryLearner(dict_init=atoms * 7, max_iter=0).fit(X)
    np.testing.assert_allclose(given.components_, atoms)
    drawn = learner(max_iter=0).fit(X).components_
    np.testing.assert_allclose((drawn @ (X.T / np.linalg.norm(X, axis=1))).max(axis=1), 1)
    for features in (16, 20):
        dct = DictionaryLearner(dict_init="dct", max_iter=0).fit(X[:, :features]).components_
        np.testing.assert_allclose(dct @ dct.T, np.eye(features), atol=1e-12)


def test_the_online_start_is_better_than_the_samples_that_it_starts_from():
    X, _ = planted(count=6000)
    online, drawn = (learner(max_iter=0, dict_init=name).fit(X) for name in ("online", "data"))
    assert -online.score(X) < -0.7 * drawn.score(X)


@pytest.mark.parametrize(("count", "features", "atoms"), [(1, 1, 3), (5, 300, 9), (60, 7, 2100)])
def test_any_shape_of_problem(count, features, atoms):
    X = np.random.default_rng(0).standard_normal((count, features)).astype(np.float32)
    fitted = DictionaryLearner(atoms, max_iter=2, random_state=0).fit(X)
    np.testing.assert_allclose(np.linalg.norm(fitted.components_, axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(fitted.inverse_transform(fitted.transform(X)), X, atol=1e-3)


def test_the_seed_and_not_the_threads_decides_the_result():
    X, _ = planted(np.float32)
    one, three = (learner(threads=threads, incoherence=0.1).fit(X) for threads in (1, 3))
    np.testing.assert_array_equal(one.components_, three.components_)


def test_a_callback_can_stop_the_learning():
    fitted = learner().fit(planted(count=100)[0], callback=lambda so_far: so_far.n_iter_ == 2)
    assert len(fitted.errors_) == 2


def test_a_grid_search_over_a_pipeline_finds_that_one_atom_is_too_few():
    X, atoms = planted(count=300)
    pipeline = make_pipeline(learner(n_nonzero_coefs=1, max_iter=2), RidgeClassifier())
    search = GridSearchCV(pipeline, {"dictionarylearner__n_components": [1, 30]}, cv=2)
    assert search.fit(X, X @ atoms[0] > 0).best_estimator_[0].n_components == 30


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 0},
        {"n_components": 2, "n_nonzero_coefs": 3},
        {"pursuit": "lasso"},
        {"update": "sgd"},
        {"duc": 0},
        {"max_iter": 1.5},
        {"max_error": -1},
        {"incoherence": float("nan")},
        {"dict_init": "wavelets"},
        {"dict_init": np.ones((3, 3))},
    ],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(OptionError, match=list(options)[-1]):
        DictionaryLearner(**options).fit(np.eye(4))


def test_codes_of_another_width_are_refused():
    with pytest.raises(InputError, match="4 atoms"):
        DictionaryLearner().fit(np.eye(4)).inverse_transform(np.eye(3))
