"""K-SVD and MOD against their NumPy twins, and what a cycle guarantees."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from dldenoise.kernels.threads import use_threads
from dldenoise.sparse.codes import Codes
from dldenoise.sparse.pursuit import Pursuit
from dldenoise.sparse.residuals import sweep_residuals
from dldenoise.sparse.sweep import sweep
from dldenoise.sparse.updates import UPDATES, code_products
from dldenoise.sparse.users import list_users


@pytest.fixture(
    params=[("ksvd", sweep), ("ksvd", sweep_residuals), ("mod", sweep)],
    ids=["ksvd-many", "ksvd-few", "mod"],
)
def name(request, monkeypatch):
    """Each update's name. K-SVD comes twice, held to each of its sweeps at any size."""
    update, chosen = request.param
    for either in ("sweep", "sweep_residuals"):
        monkeypatch.setattr(f"dldenoise.sparse.updates.{either}", chosen)
    return update


def ksvd_twin(signals, atoms, codes, inertia):
    for atom in np.flatnonzero(codes.any(axis=0)):
        users = np.flatnonzero(codes[:, atom])
        left = signals[users] - codes[users] @ atoms + np.outer(codes[users, atom], atoms[atom])
        direction = codes[users, atom] @ left + inertia * atoms[atom]
        atoms[atom] = direction / np.linalg.norm(direction)
        codes[users, atom] = left @ atoms[atom]


def mod_twin(signals, atoms, codes, inertia):
    crosses = codes.T @ codes + inertia * np.eye(len(atoms))
    atoms += np.linalg.lstsq(crosses, codes.T @ (signals - codes @ atoms))[0]
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    for signal, code in zip(signals, codes, strict=True):
        code[code != 0] = np.linalg.lstsq(atoms[code != 0].T, signal)[0]


def dense(codes, atoms):
    return codes.to_csr(len(atoms)).toarray().astype(np.float64)


def error(signals, atoms, codes):
    return np.linalg.norm(signals - dense(codes, atoms) @ atoms)


@pytest.fixture
def problem(planted, rng):
    """Makes signals, atoms that are some way from their own, and the codes on those."""

    def make(count, features, n_atoms, sparsity, dtype):
        signals, atoms = planted(count, features, n_atoms, sparsity, dtype=dtype)
        atoms += 0.5 / np.sqrt(features) * rng.standard_normal(atoms.shape)
        atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
        return signals, atoms, Pursuit("omp", sparsity, 1.0)(signals, atoms)

    return make


@pytest.mark.parametrize("inertia", [0.0, 5.0])
@pytest.mark.parametrize("shape", [(200, 7, 10, 2), (500, 64, 70, 5), (400, 150, 8, 4)])
def test_an_update_agrees_with_its_twin(problem, dtype, tolerance, name, inertia, shape):
    signals, atoms, codes = problem(*shape, dtype)
    expected_atoms, expected_codes = atoms.astype(np.float64), dense(codes, atoms)
    for _ in range(2):
        {"ksvd": ksvd_twin, "mod": mod_twin}[name](signals, expected_atoms, expected_codes, inertia)
    new_atoms, new_codes = UPDATES[name](signals, atoms, codes, cycles=2, inertia=inertia)
    if name == "mod":
        tolerance = 10 * np.sqrt(np.finfo(dtype).eps)  # its step is damped
    assert_allclose(new_atoms, expected_atoms, atol=tolerance)
    assert_allclose(dense(new_codes, atoms), expected_codes, atol=tolerance)


@pytest.mark.parametrize("shape", [(300, 20, 40, 4), (10, 20, 40, 4), (300, 12, 1500, 3)])
def test_a_cycle_keeps_the_supports_and_never_raises_the_error(problem, dtype, name, shape):
    signals, atoms, start = problem(*shape, dtype)
    codes, errors = start, [error(signals, atoms, start)]
    for _ in range(3):
        atoms, codes = UPDATES[name](signals, atoms, codes)
        errors.append(error(signals, atoms, codes))
        assert_array_equal(codes.starts, start.starts)
        assert_array_equal(codes.atoms, start.atoms)
    assert np.diff(errors).max() <= 10 * np.finfo(dtype).eps * np.linalg.norm(signals)
    assert errors[-1] < 0.9 * errors[0]


def test_a_singular_system_is_survived(rng, dtype, name):
    signals = rng.standard_normal((50, 6)).astype(dtype)
    atoms = np.concatenate([np.eye(6)[[0, 0, 1, 2]], np.zeros((1, 6))]).astype(dtype)
    # Atoms 0 and 1 are equal and always used alike, 3 is unused, and 4 is zero.
    weights = signals[:, [0, 0, 1, 2, 3]] * [0.5, 0.5, 1, 0, 1]
    codes = Codes.from_csr(csr_array(weights), dtype)
    new_atoms, new_codes = UPDATES[name](signals, atoms, codes, cycles=3)
    assert error(signals, new_atoms, new_codes) < error(signals, atoms, codes)
    assert_allclose(new_atoms[3], atoms[3])
    assert np.abs(new_codes.values).max() < 100


def test_mod_leaves_atoms_alone_when_their_products_underflow(problem, dtype):
    signals, atoms, codes = problem(30, 20, 40, 15, dtype)
    scale = np.sqrt(np.finfo(dtype).smallest_subnormal)
    faint = codes._replace(values=codes.values * scale)
    assert_allclose(UPDATES["mod"](signals * scale, atoms, faint)[0], atoms, atol=1e-6)


def test_empty_codes_leave_the_atoms_alone(problem, name):
    signals, atoms, _ = problem(20, 6, 9, 2, np.float32)
    assert_allclose(UPDATES[name](signals, atoms, Codes.empty(20, np.float32))[0], atoms, atol=1e-6)


def test_the_atoms_lengths_do_not_matter_and_the_arguments_are_kept(problem, name):
    signals, atoms, codes = problem(200, 10, 15, 3, np.float64)
    lengths = np.logspace(-3, 3, 15)
    arguments = signals, atoms * lengths[:, None], codes.scaled(1 / lengths)
    before = [array.copy() for array in (*arguments[:2], arguments[2].values)]
    assert_allclose(UPDATES[name](*arguments)[0], UPDATES[name](signals, atoms, codes)[0])
    for array, copy in zip((*arguments[:2], arguments[2].values), before, strict=True):
        assert_array_equal(array, copy)


def test_any_number_of_threads_gives_the_same_bytes(problem, name):
    signals, atoms, codes = problem(4000, 64, 12, 4, np.float32)
    assert len(list_users(codes, *atoms.shape).starts) >= 4
    results = set()
    for threads in (1, 2, 3, 8):
        with use_threads(threads):
            new_atoms, new_codes = UPDATES[name](signals, atoms, codes, cycles=2)
        results.add(new_atoms.tobytes() + new_codes.values.tobytes())
    assert len(results) == 1


def test_code_products_agree_with_their_twin(problem, dtype, tolerance):
    signals, atoms, codes = problem(3000, 37, 45, 4, dtype)
    crosses, sums = code_products(signals, codes, len(atoms))
    matrix = dense(codes, atoms)
    assert_allclose(crosses, matrix.T @ matrix, atol=tolerance)
    assert_allclose(sums, matrix.T @ signals, atol=tolerance)
