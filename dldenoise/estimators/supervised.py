"""Learn a dictionary together with a linear classifier of its codes.

With signals Y, one-hot labels H, codes A, atoms D and classifier W, all as rows:

- `idl` (Lin, Liu and Zha, 2012) minimises ‖Y − A D‖² + λ‖D Dᵀ − I‖² + η‖H − A W‖² + β‖W‖².
- `dksvd` (Zhang and Li, 2010) is K-SVD on the stacked signals [Y, √η H].
- `ksvd` learns D without the labels, and then W by ridge regression.

All three start from K-SVD.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from dldenoise.kernels.threads import map_blocks
from dldenoise.sparse.codes import Codes, squared_errors
from dldenoise.sparse.correlation import unit_rows
from dldenoise.sparse.incoherent import correlation_penalty, sweep_atoms
from dldenoise.sparse.learning import Learned, learn
from dldenoise.sparse.pursuit import Pursuit
from dldenoise.sparse.starts import sample_dictionary
from dldenoise.sparse.updates import code_products, update_ksvd

_Coder = Callable[[np.ndarray, np.ndarray, Codes | None], Codes]


@dataclass(frozen=True)
class Recipe:
    """Everything about one fit."""

    method: str
    paper: bool  #: a start that ignores the classes, equation 8 as printed, and plain OMP
    #: "linear" codes on all atoms and applies W. "residual" codes on each class's own atoms.
    rule: str
    atoms: int
    sparsity: int
    incoherence: float  #: λ
    label_weight: float  #: η
    ridge: float  #: β
    start_iterations: int
    iterations: int
    tolerance: float  #: the relative change in the objective that counts as convergence
    seed: int


class Labelled(NamedTuple):
    """Atoms that can tell classes apart."""

    atoms: np.ndarray  #: (atoms, features), of any length
    weights: np.ndarray  #: W, (atoms, classes)
    bounds: np.ndarray  #: (classes + 1,): where each class's atoms began. Empty if none has any

    def scores(self, signals: np.ndarray, rule: str, sparsity: int) -> np.ndarray:
        """A score for each signal and class. The highest wins."""
        pursuit = Pursuit("omp", sparsity)
        if rule == "linear":
            return pursuit(signals, self.atoms).to_csr(len(self.atoms)) @ self.weights

        def errors(atoms: np.ndarray) -> np.ndarray:
            return squared_errors(signals, atoms, pursuit(signals, atoms))

        columns = map_blocks(errors, np.split(self.atoms, self.bounds[1:-1]))
        return -np.stack(columns, axis=1, dtype=signals.dtype)


def draw_atoms_by_class(
    signals: np.ndarray, counts: np.ndarray, atoms: int, rng: np.random.Generator
) -> Labelled:
    """Signals drawn from each class, as evenly as the classes' `counts` allow. They are sorted."""
    ranks = np.concatenate([np.arange(count) for count in counts])
    taken = np.argsort(ranks, kind="stable")[:atoms]
    owners = np.sort(np.repeat(np.arange(len(counts)), counts)[taken])
    shares = np.bincount(owners, minlength=len(counts))
    groups = zip(np.split(signals, np.cumsum(counts)[:-1]), shares, strict=True)
    drawn = np.concatenate([sample_dictionary(group, share, rng) for group, share in groups])
    return Labelled(drawn, _one_hot(owners, len(counts), drawn.dtype), _bounds(shares))


def fit_labelled(
    signals: np.ndarray, labels: np.ndarray, recipe: Recipe
) -> tuple[Labelled, list[float]]:
    """The result, and its objective after each iteration. Labels are 0, 1, ..., all in use."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    signals, rng = signals[order], np.random.default_rng(recipe.seed)
    shared = Pursuit("omp", recipe.sparsity)
    own: _Coder = shared
    if recipe.paper or recipe.atoms < len(counts):
        atoms, bounds = sample_dictionary(signals, recipe.atoms, rng), np.zeros(0, np.int64)
    else:
        atoms, _, bounds = draw_atoms_by_class(signals, counts, recipe.atoms, rng)
        own = partial(_code_by_class, shared, _bounds(counts), bounds)
    start = learn(signals, atoms, own, update_ksvd, recipe.start_iterations, replace=recipe.paper)
    problem = _Problem(signals, _one_hot(labels[order], len(counts), signals.dtype), recipe, rng)
    pursuit = own if recipe.rule == "residual" else shared
    solve = {"idl": problem.idl, "dksvd": problem.dksvd, "ksvd": problem.ksvd}[recipe.method]
    return Labelled(*solve(start, pursuit), bounds), problem.objectives


class _Problem:
    """The three methods. Stacked atoms are [D, √η W], and stacked signals [Y, √η H]."""

    def __init__(
        self, signals: np.ndarray, targets: np.ndarray, recipe: Recipe, rng: np.random.Generator
    ) -> None:
        self.objectives: list[float] = []
        self._signals, self._recipe, self._rng = signals, recipe, rng
        self._features, self._root = signals.shape[1], math.sqrt(recipe.label_weight)
        self._stacked = np.hstack([signals, self._root * targets])

    def ksvd(self, start: Learned, pursuit: _Coder) -> tuple[np.ndarray, np.ndarray]:
        atoms = self._learn(self._signals, start.dictionary, pursuit)
        return self._split(self._with_classifier(atoms, pursuit(self._signals, atoms, None)))

    def dksvd(self, start: Learned, pursuit: _Coder) -> tuple[np.ndarray, np.ndarray]:
        stacked = self._with_classifier(start.dictionary, start.codes)
        atoms, weights = self._split(self._learn(self._stacked, stacked, pursuit))
        scales = unit_rows(atoms)[1].astype(atoms.dtype)[:, None]
        return atoms * scales, weights * scales

    def idl(self, start: Learned, pursuit: _Coder) -> tuple[np.ndarray, np.ndarray]:
        recipe = self._recipe

        def code(signals: np.ndarray, atoms: np.ndarray, previous: Codes | None) -> Codes:
            # Algorithm 1 begins with the classifier, on the codes that K-SVD left.
            if previous and not self.objectives:
                return previous
            codes = pursuit(signals, atoms, None)
            if recipe.paper or previous is None:
                return codes
            return _better_codes(signals, atoms, codes, previous)

        def update(
            signals: np.ndarray, atoms: np.ndarray, codes: Codes
        ) -> tuple[np.ndarray, Codes]:
            crosses, sums = code_products(signals, codes, len(atoms))
            (old, _), (data, labels) = self._columns(atoms), self._columns(sums)
            order = self._rng.permutation(len(atoms))
            sweep = partial(
                sweep_atoms, old, crosses, data, recipe.incoherence, order, as_printed=recipe.paper
            )
            parts = map_blocks(lambda step: step(), [sweep, partial(self._ridge, crosses, labels)])
            return np.hstack(parts), codes

        def converged(learned: Learned) -> bool:
            atoms, weights = self._split(learned.dictionary)
            penalties = recipe.incoherence * correlation_penalty(atoms)
            penalties += recipe.ridge * float(np.square(weights, dtype=np.float64).sum())
            return self._has_converged(learned.errors[-1] ** 2 * self._stacked.size + penalties)

        stacked = np.pad(start.dictionary, ((0, 0), (0, self._stacked.shape[1] - self._features)))
        learned = learn(
            self._stacked,
            stacked,
            code,
            update,
            recipe.iterations,
            codes=start.codes,
            replace=False,
            on_iteration=converged,
        )
        return self._split(learned.dictionary)

    def _learn(self, signals: np.ndarray, atoms: np.ndarray, pursuit: _Coder) -> np.ndarray:
        return learn(
            signals,
            atoms,
            pursuit,
            update_ksvd,
            self._recipe.iterations,
            # A replacement could come from another class than the atom's own.
            replace=self._recipe.paper,
            on_iteration=lambda so_far: self._has_converged(so_far.errors[-1] ** 2 * signals.size),
        ).dictionary

    def _has_converged(self, objective: float) -> bool:
        """One small change is not enough: equation 8's objective may be turning to rise."""
        self.objectives.append(objective)
        changes = np.abs(np.diff(self.objectives[-3:]))
        return len(changes) == 2 and changes.max() < self._recipe.tolerance * objective

    def _with_classifier(self, atoms: np.ndarray, codes: Codes) -> np.ndarray:
        labels = self._columns(self._stacked)[1]
        return np.hstack([atoms, self._ridge(*code_products(labels, codes, len(atoms)))])

    def _ridge(self, crosses: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Equation 6, from AᵀA and AᵀH. The least damping lets β be zero where AᵀA is singular."""
        usage, system = crosses.diagonal(), crosses.copy()
        damping = np.maximum(self._recipe.ridge / self._recipe.label_weight, 1e-5 * usage)
        np.fill_diagonal(system, np.where(usage > 0, usage + damping, 1))
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        return cho_solve(factor, labels, check_finite=False).astype(labels.dtype)

    def _columns(self, stacked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return stacked[:, : self._features], stacked[:, self._features :]

    def _split(self, stacked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        atoms, weights = self._columns(stacked)
        return atoms.copy(), weights / self._root


def _code_by_class(
    pursuit: Pursuit,
    signal_bounds: np.ndarray,
    atom_bounds: np.ndarray,
    signals: np.ndarray,
    atoms: np.ndarray,
    _: Codes | None,
) -> Codes:
    """Code each class's signals on that class's atoms."""

    def code(runs: tuple[tuple[int, int], tuple[int, int]]) -> Codes:
        rows, own = (slice(*run) for run in runs)
        codes = pursuit(signals[rows], atoms[own])
        return codes._replace(atoms=codes.atoms + np.int32(own.start))

    runs = zip(pairwise(signal_bounds), pairwise(atom_bounds), strict=True)
    return Codes.join(map_blocks(code, runs))


def _better_codes(signals: np.ndarray, atoms: np.ndarray, new: Codes, old: Codes) -> Codes:
    """For each signal, the code that fits it better. OMP alone could raise the objective."""
    keeps_old = squared_errors(signals, atoms, old) < squared_errors(signals, atoms, new)
    rows = np.arange(len(signals)) + len(signals) * keeps_old
    return Codes.from_csr(Codes.join([new, old]).to_csr(len(atoms))[rows], signals.dtype)


def _one_hot(labels: np.ndarray, classes: int, dtype: np.dtype) -> np.ndarray:
    return (labels[:, None] == np.arange(classes)).astype(dtype)


def _bounds(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)])
