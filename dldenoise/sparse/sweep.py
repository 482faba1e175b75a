"""One K-SVD cycle: each atom in turn is refitted, and then its coefficients are.

For atom j with coefficients g, let E be its users' residuals without it. One power step gives
d = Eᵀg / ‖Eᵀg‖ and g = E d (approximate K-SVD: Rubinstein, Zibulevsky and Elad, 2008), and neither
half can raise the error. E = X − A D is never formed, so memory grows only with the codes:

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
from dldenoise.sparse.rows import add_scaled, dot, prefetch_row

_LEAST_NUMBERS_A_PART = 4096  # read for one atom: less would not pay for the handover
_MOST_PARTS = 32
_LOOK_AHEAD = 20
_PATIENCE = 2**23  # reads of a counter: a few milliseconds
# Where the shared counters are, each on its own cache lines.
_SPACING = 16
_TURN, _PARTS_DONE, _CLAIMS = 0, _SPACING, 2 * _SPACING


class Users(NamedTuple):
    """The entries of the codes, sorted by part and then by atom."""

    starts: np.ndarray  #: (parts, atoms + 1): where an atom's uses begin within a part
    signals: np.ndarray  #: each use's signal, and zeros to look ahead into
    entries: np.ndarray  #: each use's place in the codes


class Totals(NamedTuple):
    """Rows of sums over an atom's users, whose coefficients for it are g."""

    signals: np.ndarray  #: Xᵀg, padded to whole vectors
    codes: np.ndarray  #: Aᵀg, in float64
    met: np.ndarray  #: int8: −1 for the atoms that those users have


def list_users(codes: Codes, n_atoms: int, features: int) -> Users:
    """Index the codes by atom."""
    count = len(codes.atoms)
    # Parts beyond two cost a little on few cores, so their number grows only as a square root.
    shares = max(count * features / (n_atoms * _LEAST_NUMBERS_A_PART), 1)
    parts = min(2 ** int((np.log2(shares) + 1) / 2), _MOST_PARTS)
    bounds = np.searchsorted(codes.starts, count * np.arange(parts + 1) // parts)
    signals, entries = (np.empty(count + extra, np.int64) for extra in (2 * _LOOK_AHEAD, 0))
    signals[count:] = 0
    users = Users(np.zeros((parts, n_atoms + 1), np.int64), signals, entries)
    map_blocks(lambda part: _sort(codes, *bounds[part : part + 2], users, part), range(parts))
    return users


def sweep(
    signals: np.ndarray, dictionary: np.ndarray, codes: Codes, users: Users, inertia: float
) -> None:
    """Update `dictionary` and `codes.values` in place. Used atoms end with unit length."""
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
    map_blocks(lambda thread: _take_turns(*shared, thread * parts // threads), range(threads))


@kernel
def _sort(codes: Codes, first: int, stop: int, users: Users, part: int) -> None:
    short_loops()
    starts, row = users.starts, part * users.starts.shape[1]
    for entry in range(element(codes.starts, first), element(codes.starts, stop)):
        at = row + element(codes.atoms, entry)
        put(starts, at, element(starts, at) + 1)
    end = element(codes.starts, first)
    for at in range(row, row + starts.shape[1]):
        end += element(starts, at)
        put(starts, at, end)
    for signal in range(stop - 1, first - 1, -1):
        for entry in range(element(codes.starts, signal), element(codes.starts, signal + 1)):
            at = row + element(codes.atoms, entry)
            use = element(starts, at) - 1
            put(starts, at, use)
            put(users.signals, use, signal)
            put(users.entries, use, entry)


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
def _uses(users: Users, part: int, atom: int) -> tuple[int, int]:
    at = part * users.starts.shape[1] + atom
    return element(users.starts, at), element(users.starts, at + 1)


@inlined
def _fetch_ahead(signals: np.ndarray, codes: Codes, users: Users, use: int) -> None:
    ahead, length = element(users.signals, use + _LOOK_AHEAD), signals.shape[1]
    prefetch(codes.starts, element(users.signals, use + 2 * _LOOK_AHEAD))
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
    first, stop = _uses(users, part, atom)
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
    energy = 0.0
    for feature in range(length):
        energy += np.float64(element(sums, feature)) * element(sums, feature)
    if 0 < energy < np.inf:
        scale = 1 / np.sqrt(energy)
        for feature in range(length):
            put(dictionary, atom * length + feature, element(sums, feature) * scale)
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
    first, stop = _uses(users, part, atom)
    for use in range(first, stop):
        _fetch_ahead(signals, codes, users, use)
        signal = element(users.signals, use)
        value = dot(signals, signal * length, dictionary, atom * length, length)
        for entry in range(element(codes.starts, signal), element(codes.starts, signal + 1)):
            value -= element(codes.values, entry) * element(overlaps, element(codes.atoms, entry))
        put(codes.values, element(users.entries, use), value)
