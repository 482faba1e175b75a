"""The learning loop, the replacement of atoms and the starting dictionaries."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.fft import dct
from scipy.sparse import csr_array
from sklearn.feature_extraction.image import extract_patches_2d

from dldenoise.sparse.codes import Codes
from dldenoise.sparse.learning import learn
from dldenoise.sparse.online import online_start
from dldenoise.sparse.pursuit import Pursuit
from dldenoise.sparse.replacement import replace_atoms
from dldenoise.sparse.starts import cosine_dictionary, dct_dictionary, sample_dictionary
from dldenoise.sparse.updates import UPDATES, update_ksvd


@pytest.mark.parametrize("method", ["omp", "coefromp"])
@pytest.mark.parametrize("update", UPDATES)
def test_a_planted_dictionary_is_recovered(planted, rng, dtype, method, update):
    signals, atoms = planted(1500, 20, 50, 3, noise=0.02, dtype=dtype)
    start = sample_dictionary(signals, 50, rng)
    learned = learn(signals, start, Pursuit(method, 3), partial(UPDATES[update], cycles=2), 40)
    assert np.mean(np.abs(atoms @ learned.dictionary.T).max(axis=1) > 0.99) >= (
        0.9 if method == "omp" else 0.8
    )
    assert len(learned.errors) == len(learned.seconds) == 40


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("scale", [2.0**-20, 2.0**20])
def test_the_scale_of_the_signals_does_not_matter(planted, rng, dtype, update, scale):
    signals, _ = planted(300, 10, 15, 2, dtype=dtype)
    rest = sample_dictionary(signals, 15, rng), Pursuit("omp", 2), UPDATES[update], 3
    scaled, plain = learn(signals * dtype(scale), *rest), learn(signals, *rest)
    assert_allclose(scaled.dictionary, plain.dictionary, atol=2e-3)
    assert_allclose(np.divide(scaled.errors, scale), plain.errors, rtol=1e-3)


def test_the_online_start_beats_as_many_whole_passes(camera, rng):
    patches = extract_patches_2d(camera, (6, 6), max_patches=15_000, random_state=0)
    signals = (patches - patches.mean(axis=(1, 2), keepdims=True)).reshape(-1, 36).astype("f4")
    start, pursuit = sample_dictionary(signals, 72, rng), Pursuit("omp", 4)
    online = learn(signals, online_start(signals, start, pursuit, rng), pursuit, update_ksvd, 1)
    assert online.errors[-1] < 0.97 * learn(signals, start, pursuit, update_ksvd, 4).errors[-1]
    assert_array_equal(online_start(signals[:500], start, pursuit, rng), start)


def test_the_history_is_the_error_and_a_callback_can_stop_it(planted):
    signals, atoms = planted(200, 10, 15, 2)
    learned = learn(
        signals,
        atoms,
        Pursuit("omp", 2),
        update_ksvd,
        10,
        on_iteration=lambda so_far: len(so_far.errors) == 3,
    )
    residuals = signals - learned.codes.to_csr(15) @ learned.dictionary
    assert len(learned.errors) == 3
    assert learned.errors[-1] == pytest.approx(np.sqrt(np.mean(residuals**2)))


def test_kept_signals_start_warm_and_renewed_ones_cold(planted):
    signals, atoms = planted(140, 10, 15, 2)
    seen = []

    def pursuit(sample, dictionary, previous):
        seen.append((sample.copy(), previous))
        return Pursuit("coefromp", 2)(sample, dictionary, previous)

    def renew():
        held[20:60] = signals[100:]
        return slice(20, 60)

    held = signals[:100].copy()
    learn(held, atoms, pursuit, update_ksvd, 2, renew=renew)
    (_, first), (sample, previous) = seen
    assert first is None
    assert_array_equal(sample[20:60], signals[100:])
    assert np.diff(previous.starts).tolist() == [2] * 20 + [0] * 40 + [2] * 40


def test_unused_and_duplicate_atoms_give_way_to_the_worst_signals():
    signals = np.diag([1.0, 2, 3, 4, 5])
    atoms = np.eye(5)[[0, 1, 0, 2]] * [[1], [1], [-1], [1]]
    codes = Codes.from_csr(csr_array(np.eye(5, 4) * [1, 1, 1, 0]), np.float64)
    new_atoms, new_codes = replace_atoms(signals, atoms, codes, lambda: np.array([9.0, 0, 0, 1, 2]))
    # Signal 0 is the worst, but it would repeat atom 0.
    assert_array_equal(new_atoms, np.eye(5)[[0, 1, 4, 3]])
    assert new_codes.values.tolist() == [1, 1, 0]


def test_duplicates_are_found_among_many_atoms(rng):
    atoms, signals = rng.standard_normal((2, 700, 30))
    atoms[[130, 699]] = atoms[[127, 0]]
    codes = Codes.from_csr(csr_array(np.eye(700)), np.float64)
    new_atoms, _ = replace_atoms(signals, atoms, codes, lambda: np.ones(700))
    assert np.flatnonzero((new_atoms != atoms).any(axis=1)).tolist() == [130, 699]


def test_a_complete_cosine_dictionary_is_the_dct():
    assert_allclose(cosine_dictionary(8, 8), dct(np.eye(8), norm="ortho", axis=0), atol=1e-12)


@pytest.mark.parametrize(("size", "colours"), [(4, 1), (7, 1), (8, 1), (16, 1), (6, 3)])
def test_the_redundant_dct_has_unit_atoms_that_span_the_patches(size, colours):
    atoms = dct_dictionary(size, 4 * size**2, colours)
    assert atoms.shape == (4 * size**2, colours * size**2)
    assert_allclose(np.linalg.norm(atoms, axis=1), 1)
    assert np.linalg.matrix_rank(atoms) == atoms.shape[1]


def test_a_start_from_too_few_signals_is_filled_up(rng):
    atoms = sample_dictionary(np.diag([2.0, 0.0]), 5, rng)
    assert_array_equal(atoms[0], [1, 0])
    assert_allclose(np.linalg.norm(atoms, axis=1), 1)
