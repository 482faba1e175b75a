"""Batch-CoefROMP for one signal: recall atoms, then add a group, refit and prune, in rounds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dldenoise.kernels.compiling import inlined, subkernel
from dldenoise.kernels.lanes import absolute, element, filled_like, larger, put, store
from dldenoise.kernels.memory import TILE_BYTES, aligned_empty, load_tile, short_loops, tile_length
from dldenoise.sparse.batch import Batch, Rules
from dldenoise.sparse.codes import Codes
from dldenoise.sparse.correlation import Atoms, best_atom
from dldenoise.sparse.fitting import Fit, add_atom, clear, new_fit, remove_atom


class Search(NamedTuple):
    """The buffers for one signal's rounds."""

    fit: Fit
    scores: np.ndarray  #: one for each atom, and a tile more
    ranks: np.ndarray  #: float64, as long as the largest support or previous code


def new_search(capacity: int, width: int, dtype: DTypeLike) -> Search:
    """Buffers for up to `capacity` of `width` atoms."""
    scores = aligned_empty((width + TILE_BYTES // np.dtype(dtype).itemsize,), dtype)
    return Search(new_fit(capacity, dtype), scores, np.empty(max(capacity, width)))


@subkernel
def coefromp(
    atoms: Atoms,
    rules: Rules,
    batch: Batch,
    search: Search,
    previous: Codes,
    count: int,
) -> None:
    """Code a batch, but for the signals that OMP has to start or to finish."""
    short_loops()
    for place in range(count):
        row = element(batch.signals, place)
        first, stop = element(previous.starts, row), element(previous.starts, row + 1)
        if stop > first or rules.threshold > 0:
            error = _search(atoms, rules, batch, search, place, previous, first, stop)
            put(batch.is_final, place, not rules.finish or error <= rules.bound)


@inlined
def _search(
    atoms: Atoms,
    rules: Rules,
    batch: Batch,
    search: Search,
    place: int,
    previous: Codes,
    first: int,
    stop: int,
) -> float:
    """Put the best round's code in a row of the batch, and return its squared error."""
    short_loops()
    gram, correlations, (fit, scores, ranks) = atoms.gram, batch.correlations, search
    width, energy = len(gram), element(batch.energies, place)
    start, floor = place * width, rules.rounding * np.sqrt(energy)
    size, error, best_error = np.int64(0), energy, np.inf
    group = _rank_previous(previous, first, stop, atoms.scales, rules, ranks)
    # Round 0 takes its atoms from the previous code, and the later ones from the residual.
    for round_number in range(rules.rounds + 1):
        for left in range(group, 0, -1):
            if round_number == 0:
                atom = np.int64(element(previous.atoms, first + _take_best(ranks, stop - first)))
            else:
                atom = best_atom(load_tile(scores, width), scores, 0, width)
                if not element(scores, atom) > floor:
                    break
                if left > 1:
                    _strike_out(scores, atom)
            fall = add_atom(fit, size, atom, element(correlations, start + atom), gram)
            if fall >= 0:
                size, error = size + 1, error - fall
        if round_number > 0:
            size, error = _prune(fit, size, error, rules, ranks)
        # A round that drops just the atoms it added changes the error only by rounding.
        if not error < best_error - 1e-10 * energy:
            break
        best_error, group = error, rules.group
        _keep(fit, size, batch, place)
        if error <= rules.bound or (rules.threshold > 0 and size >= rules.most_kept):
            break
        _score(correlations, start, gram, fit, size, scores)
    clear(fit, size)
    return best_error


@inlined
def _score(
    correlations: np.ndarray, start: int, gram: np.ndarray, fit: Fit, size: int, scores: np.ndarray
) -> None:
    """scores = |D x − G α|, followed by one more tile that holds the largest score of each lane."""
    short_loops()
    width = len(gram)
    peaks = filled_like(load_tile(gram, 0), 0)
    for at in range(0, width, tile_length(gram)):
        part = load_tile(correlations, start + at)
        for member in range(size):
            row = element(fit.support, member) * width + at
            part -= load_tile(gram, row) * element(fit.weights, member)
        store(scores, at, absolute(part))
        peaks = larger(peaks, absolute(part))
    store(scores, width, peaks)


@inlined
def _strike_out(scores: np.ndarray, atom: int) -> None:
    """Take an atom out of the running, so that `best_atom` gives the next best."""
    short_loops()
    tile = tile_length(scores)
    width, lane = len(scores) - tile, atom & (tile - 1)
    put(scores, atom, 0)
    peak = element(scores, atom)
    for other in range(lane, width, tile):
        peak = element(scores, other) if element(scores, other) > peak else peak
    put(scores, width + lane, peak)


@inlined
def _rank_previous(
    previous: Codes, first: int, stop: int, scales: np.ndarray, rules: Rules, ranks: np.ndarray
) -> int:
    """Put the sizes of a previous code's coefficients in `ranks`; return how many to start from."""
    short_loops()
    eligible = 0
    for entry in range(first, stop):
        scale = element(scales, element(previous.atoms, entry))
        rank = abs(element(previous.values, entry)) / scale if scale > 0 else 0.0
        put(ranks, entry - first, rank)
        eligible += 1 if rank > rules.threshold else 0
    third = (eligible + 2) // 3 if rules.threshold > 0 else rules.group
    return min(third, eligible, rules.most_kept)


@inlined
def _take_best(ranks: np.ndarray, count: int) -> int:
    short_loops()
    best, top = 0, -1.0
    for entry in range(count):
        if element(ranks, entry) > top:
            best, top = entry, element(ranks, entry)
    put(ranks, best, -1)
    return best


@inlined
def _prune(fit: Fit, size: int, error: float, rules: Rules, ranks: np.ndarray) -> tuple[int, float]:
    """Drop the smallest coefficients, as ranked before any is dropped, and refit the rest."""
    short_loops()
    for member in range(size):
        put(ranks, member, abs(element(fit.weights, member)))
    while size > 0:
        worst: Any = np.int64(0)
        least = np.inf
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
def _keep(fit: Fit, size: int, batch: Batch, place: int) -> None:
    short_loops()
    start = place * batch.weights.shape[1]
    put(batch.sizes, place, size)
    for member in range(size):
        put(batch.supports, start + member, element(fit.support, member))
        put(batch.weights, start + member, element(fit.weights, member))
