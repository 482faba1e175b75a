"""The kernels of Batch-OMP and Batch-CoefROMP. `pursuit` states what they compute."""

from typing import NamedTuple

import numpy as np

from dldenoise.kernels.compiling import inlined, kernel, subkernel
from dldenoise.kernels.lanes import element, put
from dldenoise.sparse.codes import Codes
from dldenoise.sparse.correlation import (
    TILE_SIGNALS,
    Atoms,
    best_atom,
    correlate,
    score_atoms,
    strike_out,
)
from dldenoise.sparse.fitting import Fit, add_atom, clear, remove_atom
from dldenoise.sparse.rows import dot, prefetch_row

#: Signals that are correlated together, and coded while their correlations are still in cache.
BATCH = 4 * TILE_SIGNALS


class Rules(NamedTuple):
    """When to add atoms, drop them and stop."""

    most_atoms: int
    bound: float  #: on the squared error; −∞ for none
    rounding: float  #: a correlation below this share of the signal's length means nothing
    rounds: int  #: CoefROMP's most rounds of adding and pruning; 0 is plain OMP
    group: int  #: atoms added in a round
    most_kept: int  #: atoms left after a round
    threshold: float  #: smaller coefficients are dropped; 0 in the fixed-sparsity form
    finish: bool  #: whether OMP goes on from where CoefROMP stops


class Scratch(NamedTuple):
    """Buffers for one batch of signals."""

    chosen: np.ndarray  #: (BATCH,): the signals that need coding
    correlations: np.ndarray  #: (BATCH, width)
    scores: np.ndarray  #: (width + line,)
    ranks: np.ndarray  #: float64, as long as the largest support or previous code


@kernel
def pursue(
    signals: np.ndarray,
    atoms: Atoms,
    rules: Rules,
    previous: Codes,
    fit: Fit,
    scratch: Scratch,
    energies: np.ndarray,
    out: Codes,
) -> None:
    """Code every signal into `out`, and leave its squared length in `energies`."""
    count, length = signals.shape
    chosen, signal, used = scratch.chosen, np.int64(0), np.int64(0)
    while signal < count:
        waiting = np.int64(0)
        while signal < count and waiting < BATCH:
            energy = dot(signals, signal * length, signals, signal * length, length)
            put(energies, signal, energy)
            put(chosen, waiting, signal)
            waiting += not energy <= rules.bound
            signal += 1
        for spare in range(waiting, BATCH):
            put(chosen, spare, signal - 1)
        correlate(signals, chosen, waiting, atoms.panels, scratch.correlations)
        for place in range(waiting):
            prefetch_row(signals, (signal + place) * length, length)
            row = element(chosen, place)
            energy, start = element(energies, row), place * len(atoms.gram)
            size, error = np.int64(0), energy
            is_warm = element(previous.starts, row + 1) > element(previous.starts, row)
            reuses = rules.rounds > 0 and (is_warm or rules.threshold > 0)
            if reuses:
                size, error = _coefromp(
                    atoms, rules, previous, row, fit, scratch, start, energy, out, used
                )
            if rules.finish or not reuses:
                floor = rules.rounding * np.sqrt(energy)
                size = _omp(atoms.gram, rules, fit, scratch, start, size, error, floor)
                _write(fit, size, atoms.scales, out, used)
                clear(fit, size)
            put(out.starts, row + 1, size)
            used += size
    for row in range(count):
        put(out.starts, row + 1, element(out.starts, row + 1) + element(out.starts, row))


@inlined
def _omp(
    gram: np.ndarray,
    rules: Rules,
    fit: Fit,
    scratch: Scratch,
    start: int,
    size: int,
    error: float,
    floor: float,
) -> int:
    correlations, scores = scratch.correlations, scratch.scores
    while size < rules.most_atoms and error > rules.bound:
        score_atoms(correlations, start, gram, fit.support, fit.weights, size, scores)
        atom, score = best_atom(scores)
        if not score > floor:
            break
        fall = add_atom(fit, size, atom, element(correlations, start + atom), gram)
        if fall < 0:
            break
        size, error = size + 1, error - fall
    return size


@subkernel
def _coefromp(
    atoms: Atoms,
    rules: Rules,
    previous: Codes,
    row: int,
    fit: Fit,
    scratch: Scratch,
    start: int,
    energy: float,
    out: Codes,
    used: int,
) -> tuple[int, float]:
    """Write the best round's code. With `rules.finish` it is left in the fit too."""
    gram, correlations, scores = atoms.gram, scratch.correlations, scratch.scores
    floor = rules.rounding * np.sqrt(energy)
    size = _recall(previous, row, atoms.scales, rules, scratch.ranks, out.atoms, used)
    size, error = _refit(fit, out.atoms, used, size, correlations, start, gram, energy)
    best_size, best_error = size, error
    _write(fit, size, atoms.scales, out, used)
    for _ in range(rules.rounds):
        if error <= rules.bound or (rules.threshold > 0 and size >= rules.most_kept):
            break
        score_atoms(correlations, start, gram, fit.support, fit.weights, size, scores)
        for left in range(rules.group, 0, -1):
            atom, score = best_atom(scores)
            if not score > floor:
                break
            fall = add_atom(fit, size, atom, element(correlations, start + atom), gram)
            if fall >= 0:
                size, error = size + 1, error - fall
            if left > 1:
                strike_out(scores, atom)
        size, error = _prune(fit, size, error, rules, scratch.ranks)
        # A round that drops just the atoms it added changes the error only by rounding.
        if not error < best_error - 1e-10 * energy:
            break
        best_size, best_error = size, error
        _write(fit, size, atoms.scales, out, used)
    clear(fit, size)
    if rules.finish:
        return _refit(fit, out.atoms, used, best_size, correlations, start, gram, energy)
    return best_size, best_error


@inlined
def _recall(
    previous: Codes,
    row: int,
    scales: np.ndarray,
    rules: Rules,
    ranks: np.ndarray,
    out: np.ndarray,
    used: int,
) -> int:
    """List the atoms of the largest third of a previous code in `out`, and return their count."""
    first = element(previous.starts, row)
    count, eligible = element(previous.starts, row + 1) - first, 0
    for entry in range(count):
        scale = element(scales, element(previous.atoms, first + entry))
        rank = abs(element(previous.values, first + entry)) / scale if scale > 0 else 0.0
        put(ranks, entry, rank)
        eligible += rank > rules.threshold
    third = (eligible + 2) // 3 if rules.threshold > 0 else rules.group
    size = min(third, eligible, rules.most_kept)
    for member in range(size):
        best, top = 0, -1.0
        for entry in range(count):
            if element(ranks, entry) > top:
                best, top = entry, element(ranks, entry)
        put(ranks, best, -1)
        put(out, used + member, element(previous.atoms, first + best))
    return size


@subkernel
def _refit(
    fit: Fit,
    listed: np.ndarray,
    first: int,
    count: int,
    correlations: np.ndarray,
    start: int,
    gram: np.ndarray,
    error: float,
) -> tuple[int, float]:
    size = np.int64(0)
    for entry in range(first, first + count):
        atom = np.int64(element(listed, entry))
        fall = add_atom(fit, size, atom, element(correlations, start + atom), gram)
        if fall >= 0:
            size, error = size + 1, error - fall
    return size, error


@inlined
def _prune(fit: Fit, size: int, error: float, rules: Rules, ranks: np.ndarray) -> tuple[int, float]:
    """Drop the smallest coefficients, as ranked before any is dropped, and refit the rest."""
    for member in range(size):
        put(ranks, member, abs(element(fit.weights, member)))
    while size > 0:
        worst, least = np.int64(0), np.inf
        for member in range(size):
            if element(ranks, member) < least:
                worst, least = member, element(ranks, member)
        if size <= rules.most_kept and least >= rules.threshold:
            break
        error += remove_atom(fit, size, worst)
        size -= 1
        put(ranks, worst, element(ranks, size))
    return size, error


@inlined
def _write(fit: Fit, size: int, scales: np.ndarray, out: Codes, used: int) -> None:
    for member in range(size):
        atom = element(fit.support, member)
        put(out.atoms, used + member, atom)
        put(out.values, used + member, element(fit.weights, member) * element(scales, atom))
