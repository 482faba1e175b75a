"""K-SVD cycles on few signals, whose residuals are kept up to date. `update_ksvd` states the step.

This does less work than `sweep`, above all where an atom has fewer users than neighbours. But it
runs on one thread, and needs a copy of the signals that should fit in the cache.
"""

import numpy as np

from dldenoise.kernels.compiling import inlined, kernel
from dldenoise.kernels.lanes import LANES, element, load, padded, put, store
from dldenoise.kernels.memory import aligned_empty, fill_zeros, load_first, short_loops
from dldenoise.sparse.codes import Codes
from dldenoise.sparse.rows import add_scaled, dot, prefetch_row, put_unit
from dldenoise.sparse.users import Users, uses

_LOOK_AHEAD = 6


def sweep_residuals(
    signals: np.ndarray,
    dictionary: np.ndarray,
    codes: Codes,
    users: Users,
    inertia: float,
    cycles: int,
) -> None:
    """Update `dictionary` and `codes.values` in place."""
    width = padded(signals.shape[1])
    residuals = aligned_empty((len(signals), width), signals.dtype)
    old, new = aligned_empty((2, width), signals.dtype)
    _subtract(signals, dictionary, codes, residuals)
    for _ in range(cycles):
        _cycle(residuals, dictionary, codes.values, users, inertia, old, new)


@kernel
def _subtract(
    signals: np.ndarray, dictionary: np.ndarray, codes: Codes, residuals: np.ndarray
) -> None:
    short_loops()
    (count, length), width = signals.shape, residuals.shape[1]
    for signal in range(count):
        for at in range(0, length, LANES):
            part = load_first(signals, signal * length + at, length - at)
            for entry in range(element(codes.starts, signal), element(codes.starts, signal + 1)):
                atom = load_first(
                    dictionary, element(codes.atoms, entry) * length + at, length - at
                )
                part -= atom * element(codes.values, entry)
            store(residuals, signal * width + at, part)


@kernel
def _cycle(
    residuals: np.ndarray,
    dictionary: np.ndarray,
    values: np.ndarray,
    users: Users,
    inertia: float,
    old: np.ndarray,
    new: np.ndarray,
) -> None:
    short_loops()
    (n_atoms, length), width = dictionary.shape, len(old)
    for atom in range(n_atoms):
        fill_zeros(new)
        usage = inertia
        for part in range(len(users.starts)):
            first, stop = uses(users, part, atom)
            for use in range(first, stop):
                prefetch_row(residuals, element(users.signals, use + _LOOK_AHEAD) * width, width)
                value = element(values, element(users.entries, use))
                add_scaled(new, 0, value, residuals, element(users.signals, use) * width, width)
                usage += value * value
        add_scaled(new, 0, usage, dictionary, atom * length, length)
        _copy(old, dictionary, atom * length, length)
        put_unit(dictionary, atom * length, new, length)
        _copy(new, dictionary, atom * length, length)
        overlap = dot(old, 0, new, 0, width)
        for part in range(len(users.starts)):
            first, stop = uses(users, part, atom)
            for use in range(first, stop):
                row, entry = element(users.signals, use) * width, element(users.entries, use)
                before = element(values, entry)
                after = dot(residuals, row, new, 0, width) + before * overlap
                put(values, entry, after)
                for at in range(0, width, LANES):
                    restored = load(residuals, row + at) + load(old, at) * before
                    store(residuals, row + at, restored - load(new, at) * after)


@inlined
def _copy(sink: np.ndarray, source: np.ndarray, start: int, length: int) -> None:
    """Copy a row, and pad it with zeros to whole vectors."""
    short_loops()
    for at in range(0, length, LANES):
        store(sink, at, load_first(source, start + at, length - at))
