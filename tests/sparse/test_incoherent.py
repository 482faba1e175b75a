import numpy as np
import pytest
from scipy.optimize import minimize

from dldenoise.sparse.incoherent import choose_update, correlation_penalty, sweep_atoms
from dldenoise.sparse.learning import learn
from dldenoise.sparse.pursuit import Pursuit


def problem(atoms, features, count=300):
    rng = np.random.default_rng(0)
    dictionary = rng.standard_normal((atoms, features)) + 0.7
    dictionary /= np.linalg.norm(dictionary, axis=1, keepdims=True)
    codes = rng.standard_normal((count, atoms)) * (rng.random((count, atoms)) < 0.1)
    signals = codes @ dictionary + rng.normal(0, 0.1, (count, features))
    return signals, dictionary, codes, rng.permutation(atoms)


def objective(signals, dictionary, codes, weight):
    penalty = np.sum((dictionary @ dictionary.T - np.eye(len(dictionary))) ** 2)
    return np.sum((signals - codes @ dictionary) ** 2) + weight * penalty


def equation_8(signals, dictionary, codes, weight, order):
    dictionary = dictionary.copy()
    for atom in order:
        others, own = np.delete(dictionary, atom, 0), codes[:, atom]
        residual = signals - np.delete(codes, atom, 1) @ others
        system = own @ own * np.eye(signals.shape[1]) + 2 * weight * others.T @ others
        dictionary[atom] = np.linalg.solve(system, residual.T @ own)
    return dictionary


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weight", [0, 0.3, 30])
@pytest.mark.parametrize("shape", [(110, 37), (9, 64), (4, 1), (5, 300)])
def test_the_printed_form_is_equation_8(dtype, weight, shape):
    signals, start, codes, order = problem(*shape)
    products = codes.T @ codes, codes.T @ signals
    swept = sweep_atoms(start.astype(dtype), *products, weight, order, as_printed=True)
    np.testing.assert_allclose(swept, equation_8(signals, start, codes, weight, order), atol=2e-3)


@pytest.mark.parametrize("weight", [0.3, 30])
def test_the_exact_form_minimises_the_objective_over_each_atom(weight):
    signals, start, codes, order = problem(12, 7)
    expected = start.copy()
    for atom in order:

        def cost(values, atom=atom):
            expected[atom] = values
            return objective(signals, expected, codes, weight)

        expected[atom] = minimize(cost, expected[atom].copy()).x
    swept = sweep_atoms(start, codes.T @ codes, codes.T @ signals, weight, order)
    np.testing.assert_allclose(swept, expected, atol=2e-3)


@pytest.mark.parametrize("weight", [1e-3, 1, 1e4])
@pytest.mark.parametrize("shape", [(60, 20), (10, 40), (10, 5000)])
def test_the_exact_form_never_raises_the_objective(weight, shape):
    signals, dictionary, codes, order = problem(*shape)
    codes[:, 3], dictionary[5], dictionary[6] = 0, 0, dictionary[7]
    values = [objective(signals, dictionary, codes, weight)]
    for _ in range(5):
        dictionary = sweep_atoms(dictionary, codes.T @ codes, codes.T @ signals, weight, order)
        values.append(objective(signals, dictionary, codes, weight))
    assert np.diff(values).max() <= 1e-9 * values[0]
    assert values[-1] < values[0]


def test_equation_8_leaves_an_unused_atom():
    signals, start, codes, order = problem(12, 7)
    codes[:, 3] = 0
    swept = sweep_atoms(start, codes.T @ codes, codes.T @ signals, 1, order, as_printed=True)
    np.testing.assert_array_equal(swept[3], start[3])


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_the_penalty_is_the_papers(shape):
    atoms = problem(*shape)[1] * 0.8
    expected = np.sum((atoms @ atoms.T - np.eye(len(atoms))) ** 2)
    assert correlation_penalty(atoms) == pytest.approx(expected)


def learned_atoms(name, incoherence, scale=1.0, copies=1):
    signals, start, *_ = problem(24, 16)
    signals = np.tile(signals * scale, (copies, 1)).astype(np.float32)
    update = choose_update(name, 2, incoherence, 0)
    return learn(signals, start, Pursuit("omp", 3), update, 3, replace=False).dictionary


@pytest.mark.parametrize("name", ["ksvd", "mod"])
def test_more_incoherence_gives_less_correlated_unit_atoms(name):
    dictionaries = [learned_atoms(name, incoherence) for incoherence in (0, 0.03, 1, 1e30)]
    penalties = [correlation_penalty(atoms) for atoms in dictionaries]
    assert penalties[0] > penalties[1] > penalties[2]
    assert penalties[3] < 1.25 * 24 * (24 / 16 - 1)  # what a tight frame has, the least possible
    np.testing.assert_allclose(np.linalg.norm(dictionaries, axis=2), 1, rtol=1e-5)


@pytest.mark.parametrize("change", [{"scale": 2.0**-20}, {"scale": 2.0**20}, {"copies": 3}])
def test_incoherence_depends_on_neither_the_scale_nor_the_number_of_signals(change):
    np.testing.assert_allclose(
        learned_atoms("ksvd", 0.1, **change), learned_atoms("ksvd", 0.1), atol=1e-3
    )
