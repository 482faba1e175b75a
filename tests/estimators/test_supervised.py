from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge, orthogonal_mp

from dldenoise.estimators.supervised import Recipe, draw_atoms_by_class, fit_labelled
from dldenoise.sparse.coherence import coherence
from dldenoise.sparse.learning import learn
from dldenoise.sparse.pursuit import Pursuit
from dldenoise.sparse.starts import sample_dictionary
from dldenoise.sparse.updates import update_ksvd

PAPER = Recipe("idl", True, "linear", 12, 3, 0.2, 0.5, 0.05, 2, 3, 0.0, 0)


@pytest.fixture
def problem(rng):
    labels = np.repeat([0, 1, 2], 30)
    signals = rng.standard_normal((90, 10)) + 2 * rng.standard_normal((3, 10))[labels]
    return signals / np.linalg.norm(signals, axis=1, keepdims=True), labels


def omp(signals, atoms, sparsity=3):
    lengths = np.linalg.norm(atoms, axis=1)
    return orthogonal_mp(atoms.T / lengths, signals.T, n_nonzero_coefs=sparsity).T / lengths


def ridge(codes, labels):
    gamma = PAPER.ridge / PAPER.label_weight
    return Ridge(gamma, fit_intercept=False).fit(codes, np.eye(3)[labels]).coef_.T


def test_the_papers_form_follows_algorithm_1(problem):
    signals, labels = problem
    rng, root = np.random.default_rng(0), np.sqrt(PAPER.label_weight)
    start = learn(signals, sample_dictionary(signals, 12, rng), Pursuit("omp", 3), update_ksvd, 2)
    atoms, codes = start.dictionary.copy(), start.codes.to_csr(12).toarray()
    stacked, objectives = np.hstack([signals, root * np.eye(3)[labels]]), []
    for _ in range(3):
        weights = ridge(codes, labels)
        for atom in rng.permutation(12):
            others, own = np.delete(atoms, atom, 0), codes[:, atom]
            system = own @ own * np.eye(10) + 2 * PAPER.incoherence * others.T @ others
            atoms[atom] = np.linalg.solve(
                system, own @ (signals - np.delete(codes, atom, 1) @ others)
            )
        objectives.append(
            np.sum((stacked - codes @ np.hstack([atoms, root * weights])) ** 2)
            + PAPER.incoherence * np.sum((atoms @ atoms.T - np.eye(12)) ** 2)
            + PAPER.ridge * np.sum(weights**2)
        )
        codes = omp(stacked, np.hstack([atoms, root * weights]))
    fitted, found = fit_labelled(signals, labels, PAPER)
    np.testing.assert_allclose(fitted.atoms, atoms, atol=2e-3)
    np.testing.assert_allclose(fitted.weights, weights, atol=2e-3)
    np.testing.assert_allclose(found, objectives, rtol=1e-3)
    expected = omp(signals, fitted.atoms) @ fitted.weights
    np.testing.assert_allclose(fitted.scores(signals, "linear", 3), expected, atol=1e-8)


@pytest.mark.parametrize("rule", ["linear", "residual"])
@pytest.mark.parametrize("incoherence", [0.01, 10])
def test_the_exact_form_falls_until_it_converges(problem, rule, incoherence):
    recipe = replace(
        PAPER, paper=False, rule=rule, incoherence=incoherence, iterations=200, tolerance=1e-3
    )
    objectives = np.array(fit_labelled(*problem, recipe)[1])
    falls = -np.diff(objectives) / objectives[1:]
    assert falls.min() > -1e-9
    assert falls[-3] >= 0.99e-3
    assert falls[-2:].max() < 1e-3


def test_ksvd_learns_its_atoms_without_the_labels_and_then_a_ridge_classifier(problem):
    signals, labels = problem
    fitted, _ = fit_labelled(signals, labels, replace(PAPER, method="ksvd"))
    start = sample_dictionary(signals, 12, np.random.default_rng(0))
    expected = learn(signals, start, Pursuit("omp", 3), update_ksvd, 5).dictionary
    np.testing.assert_allclose(fitted.atoms, expected, atol=1e-9)
    np.testing.assert_allclose(fitted.weights, ridge(omp(signals, expected), labels), atol=1e-7)


def test_dksvd_is_ksvd_on_the_stacked_signals(problem):
    signals, labels = problem
    fitted, _ = fit_labelled(signals, labels, replace(PAPER, method="dksvd"))
    pursuit, root = Pursuit("omp", 3), np.sqrt(PAPER.label_weight)
    start = learn(
        signals, sample_dictionary(signals, 12, np.random.default_rng(0)), pursuit, update_ksvd, 2
    )
    atoms = np.hstack([start.dictionary, root * ridge(start.codes.to_csr(12).toarray(), labels)])
    atoms = learn(
        np.hstack([signals, root * np.eye(3)[labels]]), atoms, pursuit, update_ksvd, 3
    ).dictionary
    atoms /= np.linalg.norm(atoms[:, :10], axis=1, keepdims=True)
    np.testing.assert_allclose(np.hstack([fitted.atoms, root * fitted.weights]), atoms, atol=1e-7)


@pytest.mark.parametrize("paper", [True, False])
def test_the_penalty_lowers_the_correlation(problem, paper):
    recipes = (replace(PAPER, paper=paper, incoherence=weight) for weight in (0, 5))
    free, penalised = (coherence(fit_labelled(*problem, each)[0].atoms).mean for each in recipes)
    assert penalised < 0.8 * free


def test_the_residual_rule_codes_on_each_classs_own_atoms(problem):
    signals, labels = problem
    fitted, _ = fit_labelled(signals, labels, replace(PAPER, paper=False, rule="residual"))
    errors = [
        ((signals - omp(signals, own) @ own) ** 2).sum(1) for own in np.split(fitted.atoms, 3)
    ]
    np.testing.assert_allclose(-fitted.scores(signals, "residual", 3).T, errors, atol=1e-9)


def test_atoms_are_shared_out_as_evenly_as_the_classes_allow(problem, rng):
    start = draw_atoms_by_class(problem[0], np.array([1, 80, 3, 6]), 14, rng)
    assert np.diff(start.bounds).tolist() == [1, 5, 3, 5]
    np.testing.assert_allclose(start.atoms[0], problem[0][0])
