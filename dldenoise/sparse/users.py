"""An index from each atom to the signals that use it, in parts that threads can share."""

from typing import NamedTuple

import numpy as np

from dldenoise.kernels.compiling import inlined, kernel
from dldenoise.kernels.lanes import element, put
from dldenoise.kernels.memory import short_loops
from dldenoise.kernels.threads import map_blocks
from dldenoise.sparse.codes import Codes

_LEAST_NUMBERS_A_PART = 4096  # read for one atom: less would not pay for the handover
_MOST_PARTS = 32
#: How many uses ahead a kernel fetches signals. It may read twice as far into `Users.signals`.
LOOK_AHEAD = 20


class Users(NamedTuple):
    """The entries of the codes, sorted by part and then by atom."""

    starts: np.ndarray  #: (parts, atoms + 1): where an atom's uses begin within a part
    signals: np.ndarray  #: each use's signal, and zeros to look ahead into
    entries: np.ndarray  #: each use's place in the codes


def list_users(codes: Codes, n_atoms: int, features: int) -> Users:
    """Index the codes by atom."""
    count = len(codes.atoms)
    # Parts beyond two cost a little on few cores, so their number grows only as a square root.
    shares = max(count * features / (n_atoms * _LEAST_NUMBERS_A_PART), 1)
    parts = min(2 ** int((np.log2(shares) + 1) / 2), _MOST_PARTS)
    bounds = np.searchsorted(codes.starts, count * np.arange(parts + 1) // parts)
    index = np.int32 if max(count, len(codes.starts)) < 2**31 else np.int64
    signals, entries = (np.empty(count + extra, index) for extra in (2 * LOOK_AHEAD, 0))
    signals[count:] = 0
    users = Users(np.zeros((parts, n_atoms + 1), np.int64), signals, entries)
    map_blocks(lambda part: _sort(codes, *bounds[part : part + 2], users, part), range(parts))
    return users


@inlined
def uses(users: Users, part: int, atom: int) -> tuple[int, int]:
    """Where an atom's uses within a part start and stop."""
    at = part * users.starts.shape[1] + atom
    return element(users.starts, at), element(users.starts, at + 1)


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
