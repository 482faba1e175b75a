"""K-SVD cycles on many signals, without forming their residuals. `update_ksvd` states the step.

Memory then grows only with the codes:

    Eᵀg = Xᵀg − Dᵀ(Aᵀg)        E d = X d − A (D d)        (both without atom j)

Atoms must take turns, so threads share each atom's users instead. The signals are cut into parts
that do not depend on the thread count, and the parts' sums are added in a fixed order.
"""

from typing import NamedTuple

import numpy as np

from dldenoise.kernels.compiling import inlined, kernel, subkernel
from dldenoise.kernels.lanes import element, lanes_below, lowest_bit, padded, put
from dldenoise.kernels.memory import (
    LINE_BYTES,
    aligned_zeros,
    atomic_claim,
    atomic_increment,
    atomic_read,
    fill_zeros,
    line_length,
    load_line,
    prefetch,
    short_loops,
)
from dldenoise.kernels.threads import map_blocks, thread_count
from dldenoise.sparse.codes import Codes
from dldenoise.sparse.rows import add_scaled, dot, prefetch_row, put_unit
from dldenoise.sparse.users import LOOK_AHEAD, Users, uses

_PATIENCE = 2**23  # reads of a counter: a few milliseconds
# Where the shared counters are, each on its own cache lines.
_SPACING = 16
_TURN, _PARTS_DONE, _CLAIMS = 0, _SPACING, 2 * _SPACING


class Totals(NamedTuple):
    """Rows of sums over an atom's users, whose coefficients for it are g."""

    signals: np.ndarray  #: Xᵀg, padded to whole vectors
    codes: np.ndarray  #: Aᵀg, in float64
    met: np.ndarray  #: int8: −1 for the atoms that those users have


def sweep(
    signals: np.ndarray,
    dictionary: np.ndarray,
    codes: Codes,
    users: Users,
    inertia: float,
    cycles: int,
) -> None:
    """Update `dictionary` and `codes.values` in place."""
    parts, (n_atoms, features) = len(users.starts), dictionary.shape
    width = padded(n_atoms, LINE_BYTES)
    totals = Totals(
        aligned_zeros((parts, padded(features)), signals.dtype),
        aligned_zeros((parts, width), np.float64),
        aligned_zeros((parts, width), np.int8),
    )
    overlaps, neighbours = np.zeros(n_atoms, signals.dtype), np.empty(n_atoms, np.int64)
    counters = aligned_zeros((_CLAIMS + parts * _SPACING,), np.int64)
    threads = min(thread_count(), parts)
    shared = signals, dictionary, codes, users, inertia, totals, overlaps, neighbours, counters
    for _ in range(cycles):
        counters.fill(0)
        map_blocks(lambda thread: _take_turns(*shared, thread * parts // threads), range(threads))


@kernel
def _take_turns(
    signals: np.ndarray,
    dictionary: np.ndarray,
    codes: Codes,
    users: Users,
    inertia: float,
    totals: Totals,
    overlaps: np.ndarray,
    neighbours: np.ndarray,
    counters: np.ndarray,
    own_part: int,
) -> None:
    """In turn j, each part refits atom j − 1's coefficients and sums what atom j needs.

    Whoever finishes a turn's last part refits the atom and opens the next turn. One thread can
    therefore do it all, and a thread that has waited long, as on a busy machine, simply leaves.
    """
    short_loops()
    parts, n_atoms = len(users.starts), len(dictionary)
    turn = atomic_read(counters, _TURN)
    while turn <= n_atoms:
        for step in range(parts):
            part = (own_part + step) % parts
            claim = _CLAIMS + part * _SPACING
            if atomic_read(counters, claim) != turn or not atomic_claim(counters, claim, turn):
                continue
            if turn > 0:
                _refit_values(signals, dictionary, codes, users, part, turn - 1, overlaps)
            if turn < n_atoms:
                add_products(signals, codes, users, part, turn, totals, part)
            if atomic_increment(counters, _PARTS_DONE) == (turn + 1) * parts:
                if turn < n_atoms:
                    _refit_atom(dictionary, turn, inertia, totals, overlaps, neighbours)
                atomic_increment(counters, _TURN)
        waited = 0
        while atomic_read(counters, _TURN) == turn:
            waited += 1
            if waited > _PATIENCE:
                return
        turn = atomic_read(counters, _TURN)


@inlined
def _fetch_ahead(signals: np.ndarray, codes: Codes, users: Users, use: int) -> None:
    ahead, length = element(users.signals, use + LOOK_AHEAD), signals.shape[1]
    prefetch(codes.starts, element(users.signals, use + 2 * LOOK_AHEAD))
    first, last = element(codes.starts, ahead), element(codes.starts, ahead + 1) - 1
    prefetch(codes.atoms, first)
    prefetch(codes.atoms, last)
    prefetch(codes.values, first)
    prefetch(codes.values, last)
    prefetch_row(signals, ahead * length, length)


@subkernel
def add_products(
    signals: np.ndarray,
    codes: Codes,
    users: Users,
    part: int,
    atom: int,
    totals: Totals,
    row: int,
) -> None:
    """Add one part's share of an atom's sums to a row of `totals`."""
    short_loops()
    length, (sums, crosses, met) = signals.shape[1], totals
    first, stop = uses(users, part, atom)
    for use in range(first, stop):
        _fetch_ahead(signals, codes, users, use)
        signal = element(users.signals, use)
        value = element(codes.values, element(users.entries, use))
        add_scaled(sums, row * sums.shape[1], value, signals, signal * length, length)
        for entry in range(element(codes.starts, signal), element(codes.starts, signal + 1)):
            at = row * crosses.shape[1] + element(codes.atoms, entry)
            put(crosses, at, element(crosses, at) + value * element(codes.values, entry))
            put(met, at, -1)


@subkernel
def _refit_atom(
    dictionary: np.ndarray,
    atom: int,
    inertia: float,
    totals: Totals,
    overlaps: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    """Refit an atom from the parts' totals, clear those, and leave D d in `overlaps`.

    Only the atoms that share a user with this one take part, which is few if the users are.
    """
    short_loops()
    length, (sums, crosses, met) = dictionary.shape[1], totals
    count, width = 0, met.shape[1]
    for at in range(0, width, line_length(met)):
        marks = 0
        for part in range(len(met)):
            marks |= lanes_below(load_line(met, part * width + at), 0)
        while marks:
            put(neighbours, count, at + lowest_bit(marks))
            count, marks = count + 1, marks & (marks - 1)
    for part in range(1, len(sums)):
        add_scaled(sums, 0, 1.0, sums, part * sums.shape[1], length)
        add_scaled(crosses, 0, 1.0, crosses, part * width, width)
    put(crosses, atom, -inertia)
    for member in range(count):
        other = element(neighbours, member)
        add_scaled(sums, 0, -element(crosses, other), dictionary, other * length, length)
    put_unit(dictionary, atom * length, sums, length)
    for member in range(count):
        other = element(neighbours, member)
        put(overlaps, other, dot(dictionary, atom * length, dictionary, other * length, length))
    put(overlaps, atom, 0)
    fill_zeros(sums)
    fill_zeros(crosses)
    fill_zeros(met)


@subkernel
def _refit_values(
    signals: np.ndarray,
    dictionary: np.ndarray,
    codes: Codes,
    users: Users,
    part: int,
    atom: int,
    overlaps: np.ndarray,
) -> None:
    short_loops()
    length = signals.shape[1]
    first, stop = uses(users, part, atom)
    for use in range(first, stop):
        _fetch_ahead(signals, codes, users, use)
        signal = element(users.signals, use)
        value = dot(signals, signal * length, dictionary, atom * length, length)
        for entry in range(element(codes.starts, signal), element(codes.starts, signal + 1)):
            value -= element(codes.values, entry) * element(overlaps, element(codes.atoms, entry))
        put(codes.values, element(users.entries, use), value)
