"""The pursuits against scikit-learn and their NumPy twins."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import orthogonal_mp

from dldenoise.kernels.threads import use_threads
from dldenoise.sparse.codes import Codes, squared_errors
from dldenoise.sparse.pursuit import THRESHOLD, Pursuit

SHAPES = [(5, 7, 2), (20, 50, 4), (64, 256, 6), (75, 130, 9), (225, 675, 23)]


def fit(signal, atoms, support):
    code = np.zeros(len(atoms))
    code[support] = np.linalg.lstsq(atoms[support].T, signal)[0]
    return code


def error_of(code, signal, atoms):
    return np.linalg.norm(signal - code @ atoms)


def largest(values, count):
    order = np.argsort(-np.abs(values), kind="stable")[:count]
    return order[values[order] != 0]


def omp_twin(signal, atoms, most, bound, support=()):
    support = list(support)
    code = fit(signal, atoms, support)
    while len(support) < most and error_of(code, signal, atoms) > bound:
        support.append(np.abs(atoms @ (signal - code @ atoms)).argmax())
        code = fit(signal, atoms, support)
    return code


def coefromp_twin(signal, atoms, start, group, prune, is_done):
    best = fit(signal, atoms, start)
    while not is_done(best):
        added = largest(atoms @ (signal - best @ atoms), group)
        merged = fit(signal, atoms, np.union1d(np.flatnonzero(best), added))
        code = fit(signal, atoms, prune(merged))
        if error_of(code, signal, atoms) >= error_of(best, signal, atoms) - 1e-9:
            break
        best = code
    return best


def fixed_coefromp_twin(signal, atoms, previous, sparsity):
    third = math.ceil(sparsity / 3)
    start = largest(previous, third)
    return coefromp_twin(
        signal, atoms, start, third, lambda code: largest(code, sparsity), lambda _: False
    )


def bounded_coefromp_twin(signal, atoms, previous, bound):
    if np.linalg.norm(signal) <= bound:
        return np.zeros(len(atoms))
    threshold, most = THRESHOLD * bound / math.sqrt(len(signal)), len(signal) // 4

    def above(code):
        return np.count_nonzero(np.abs(code) > threshold)

    return coefromp_twin(
        signal,
        atoms,
        largest(previous, min(math.ceil(above(previous) / 3), most)),
        max(round(len(signal) / 64), 1),
        lambda code: largest(code, min(above(code), most)),
        lambda code: error_of(code, signal, atoms) <= bound or np.count_nonzero(code) >= most,
    )


def dense(codes, atoms):
    return codes.to_csr(len(atoms)).toarray()


def exact(*arrays):
    return [array.astype(np.float64) for array in arrays]


@pytest.mark.parametrize(("features", "n_atoms", "sparsity"), SHAPES)
def test_omp_agrees_with_scikit_learn(planted, dtype, tolerance, features, n_atoms, sparsity):
    signals, atoms = planted(53, features, n_atoms, sparsity, dtype=dtype)
    bound = 0.06 * math.sqrt(features)
    for pursuit, goal in [
        (Pursuit("omp", sparsity), {"n_nonzero_coefs": sparsity}),
        (Pursuit("omp", max_error=bound), {"tol": bound**2}),
    ]:
        expected = orthogonal_mp(*exact(atoms.T, signals.T), **goal, precompute=True).T
        # scikit-learn gives even a signal within the bound one atom.
        expected[np.linalg.norm(signals, axis=1) <= (pursuit.max_error or 0)] = 0
        assert_allclose(dense(pursuit(signals, atoms), atoms), expected, atol=tolerance)


def test_omp_stops_at_the_first_goal_that_it_meets(planted, dtype, tolerance):
    signals, atoms = planted(100, 30, 70, 3, dtype=dtype)
    signals[::3] *= 0.1
    codes = Pursuit("omp", 3, 0.9)(signals, atoms)
    expected = [omp_twin(*exact(signal, atoms), 3, 0.9) for signal in signals]
    assert_allclose(dense(codes, atoms), expected, atol=tolerance)
    assert set(np.diff(codes.starts)) == {0, 1, 2, 3}


@pytest.mark.parametrize(("features", "n_atoms", "sparsity"), SHAPES)
def test_coefromp_agrees_with_its_twins(
    planted, rng, dtype, tolerance, features, n_atoms, sparsity
):
    signals, atoms = planted(27, features, n_atoms, sparsity, dtype=dtype)
    moved = atoms + 0.5 / math.sqrt(features) * rng.standard_normal(atoms.shape)
    previous = Pursuit("omp", sparsity)(signals, moved)
    bound = 0.06 * math.sqrt(features)
    for pursuit, twin, goal in [
        (Pursuit("coefromp", sparsity), fixed_coefromp_twin, sparsity),
        (Pursuit("coefromp", max_error=bound, meets_bound=False), bounded_coefromp_twin, bound),
    ]:
        pairs = zip(signals, dense(previous, atoms), strict=True)
        expected = [twin(*exact(signal, atoms, code), goal) for signal, code in pairs]
        assert_allclose(dense(pursuit(signals, atoms, previous), atoms), expected, atol=tolerance)


def test_omp_finishes_what_the_threshold_leaves(planted, dtype, tolerance):
    signals, atoms = planted(40, 32, 80, 4, noise=0.1, dtype=dtype)
    short = Pursuit("coefromp", max_error=0.4, meets_bound=False)(signals, atoms)
    assert squared_errors(signals, atoms, short).max() > 0.4**2
    expected = [
        omp_twin(*exact(signal, atoms), 32, 0.4, np.flatnonzero(code))
        for signal, code in zip(signals, dense(short, atoms), strict=True)
    ]
    codes = Pursuit("coefromp", max_error=0.4)(signals, atoms)
    assert_allclose(dense(codes, atoms), expected, atol=tolerance)


def test_coefromp_really_starts_from_the_previous_code():
    # The decoy correlates best, so a cold start takes it and misses the exact pair.
    atoms = np.array([[1, 0, 0], [0, 1, 0], [2 / 3, 2 / 3, 1 / 3]])
    signals, pursuit = np.array([[1.0, 0.9, 0.0]]), Pursuit("coefromp", 2)
    assert dense(pursuit(signals, atoms), atoms)[0, 2] != 0
    previous = Codes(np.array([0, 1]), np.array([1], np.int32), np.array([1.0]))
    assert_allclose(dense(pursuit(signals, atoms, previous), atoms), [[1, 0.9, 0]], atol=1e-12)


@pytest.mark.parametrize("method", ["omp", "coefromp"])
def test_the_best_of_thousands_of_atoms_is_found(rng, dtype, tolerance, method):
    atoms = rng.standard_normal((2100, 24)).astype(dtype)
    picked = np.array([0, 63, 64, 1023, 1024, 2047, 2048, 2099])
    codes = Pursuit(method, max_error=0.1)(3 * atoms[picked], atoms)
    assert codes.atoms.tolist() == picked.tolist()
    assert_allclose(codes.values, 3, atol=tolerance)


@pytest.mark.parametrize("method", ["omp", "coefromp"])
def test_any_number_of_threads_gives_the_same_bytes(planted, method):
    signals, atoms = planted(9000, 64, 256, 4, dtype=np.float32)
    previous = Pursuit("omp", 3)(signals, atoms)
    results = set()
    for threads in (1, 2, 5):
        with use_threads(threads):
            codes = Pursuit(method, 5)(signals, atoms, previous)
        results.add(b"".join(part.tobytes() for part in codes))
    assert len(results) == 1


@pytest.mark.parametrize("features", [1, 15, 64, 150])
def test_squared_errors_agree_with_their_twin(planted, dtype, tolerance, features):
    signals, atoms = planted(40, features, 9, 3, dtype=dtype)
    codes = Pursuit("omp", 2, 1.5)(signals, atoms)
    expected = np.square(signals - dense(codes, atoms) @ atoms).sum(axis=1)
    assert_allclose(squared_errors(signals, atoms, codes), expected, atol=tolerance)
