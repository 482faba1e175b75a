"""Dictionary updates: minimise ‖X − A D‖ over the atoms D and the non-zero coefficients in A.

Each runs any number of dictionary update cycles (DUCs; Smith and Elad, 2013). A cycle keeps the
supports and never raises the error. Arguments are left as they were.

`inertia` adds that multiple of each atom's squared movement to the objective. It steadies the atoms
that have few users in a small, noisy sample.
"""

from collections.abc import Callable

import numpy as np

from dldenoise.kernels.compiling import kernel
from dldenoise.kernels.lanes import element, padded, put
from dldenoise.kernels.memory import aligned_zeros, read_only
from dldenoise.kernels.threads import map_blocks, use_threads
from dldenoise.sparse.codes import Codes, cut
from dldenoise.sparse.correlation import unit_rows
from dldenoise.sparse.fitting import Fit, add_atom, clear, new_fit
from dldenoise.sparse.pursuit import block_size
from dldenoise.sparse.residuals import sweep_residuals
from dldenoise.sparse.rows import dot
from dldenoise.sparse.sweep import Totals, add_products, sweep
from dldenoise.sparse.users import Users, list_users

#: (signals, dictionary, codes) -> (dictionary, codes)
Update = Callable[[np.ndarray, np.ndarray, Codes], tuple[np.ndarray, Codes]]
# Keeping residuals pays while they fit in the cache, or while the signals are few for the atoms.
_CACHED_BYTES, _FEW_SIGNALS_AN_ATOM = 2**21, 20


def update_ksvd(
    signals: np.ndarray, dictionary: np.ndarray, codes: Codes, cycles: int = 1, inertia: float = 0.0
) -> tuple[np.ndarray, Codes]:
    """K-SVD: a cycle refits each atom in turn, together with its coefficients.

    For atom j with coefficients g, let E be its users' residuals without it. One power step gives
    d = Eᵀg / ‖Eᵀg‖ and g = E d (approximate K-SVD: Rubinstein, Zibulevsky and Elad, 2008).
    """
    signals = read_only(signals)
    dictionary, codes = normalised(dictionary, codes)
    is_small = signals.nbytes <= max(_CACHED_BYTES, _FEW_SIGNALS_AN_ATOM * dictionary.nbytes)
    run = sweep_residuals if is_small else sweep
    with use_threads():
        run(signals, dictionary, codes, list_users(codes, *dictionary.shape), inertia, cycles)
    return dictionary, codes


def update_mod(
    signals: np.ndarray, dictionary: np.ndarray, codes: Codes, cycles: int = 1, inertia: float = 0.0
) -> tuple[np.ndarray, Codes]:
    """The method of optimal directions: a cycle refits all atoms, and then all coefficients."""
    from scipy.linalg import cho_factor, cho_solve

    signals = read_only(signals)
    with use_threads():
        users = list_users(codes, *dictionary.shape)
        for _ in range(cycles):
            crosses, sums = _products(signals, codes, users)
            gradient = sums - crosses @ dictionary
            # AᵀA may be singular. Damping the step, and not the atoms, leaves each direction that
            # the codes do not determine where it was, and cannot raise the error.
            usage, limits = crosses.diagonal(), np.finfo(signals.dtype)
            damped = usage * (1 + np.sqrt(limits.eps)) + inertia
            # Products near underflow have lost their digits, so their atoms count as unused.
            np.fill_diagonal(crosses, np.where(usage > limits.tiny / limits.eps, damped, 1))
            step = cho_solve(cho_factor(crosses, overwrite_a=True), gradient)
            dictionary, codes = normalised(dictionary + step, codes)
            refit_codes(signals, dictionary, codes)
    return dictionary, codes


UPDATES = {"ksvd": update_ksvd, "mod": update_mod}


def code_products(signals: np.ndarray, codes: Codes, n_atoms: int) -> tuple[np.ndarray, np.ndarray]:
    """AᵀA in float64, shaped (atoms, atoms), and AᵀX, shaped (atoms, features)."""
    return _products(read_only(signals), codes, list_users(codes, n_atoms, signals.shape[1]))


def normalised(dictionary: np.ndarray, codes: Codes) -> tuple[np.ndarray, Codes]:
    """Copies with unit atoms, in the codes' type, that make the same signals."""
    atoms, scales = unit_rows(dictionary)
    unit = aligned_zeros(atoms.shape, codes.values.dtype)
    unit[:] = atoms
    if np.abs(scales - 1).max() <= 4 * np.finfo(unit.dtype).eps:
        return unit, codes._replace(values=codes.values.copy())
    return unit, codes.scaled(np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0))


def _products(signals: np.ndarray, codes: Codes, users: Users) -> tuple[np.ndarray, np.ndarray]:
    n_atoms, features = users.starts.shape[1] - 1, signals.shape[1]
    sums = aligned_zeros((n_atoms, padded(features)), signals.dtype)
    crosses = np.zeros((n_atoms, n_atoms))

    def add_rows(block: slice) -> None:
        _add_rows(signals, codes, users, block.start, block.stop, totals)

    totals = Totals(sums, crosses, np.zeros((n_atoms, n_atoms), np.int8))
    map_blocks(add_rows, cut(n_atoms, 32))
    return crosses, sums[:, :features]


def refit_codes(signals: np.ndarray, dictionary: np.ndarray, codes: Codes) -> None:
    """Refit the coefficients in place, on their supports and on unit atoms."""
    gram = dictionary @ dictionary.T
    capacity = int(np.diff(codes.starts).max(initial=0))

    def refit(block: slice) -> None:
        fit = new_fit(capacity, signals.dtype)
        _refit(signals[block], dictionary, gram, codes.rows(block), fit)

    map_blocks(refit, cut(len(signals), block_size(len(signals), dictionary)))


@kernel
def _add_rows(
    signals: np.ndarray,
    codes: Codes,
    users: Users,
    first: int,
    stop: int,
    totals: Totals,
) -> None:
    for part in range(len(users.starts)):
        for atom in range(first, stop):
            add_products(signals, codes, users, part, atom, totals, atom)


@kernel
def _refit(
    signals: np.ndarray, dictionary: np.ndarray, gram: np.ndarray, codes: Codes, fit: Fit
) -> None:
    """Fit each residual on its support, so that an atom that repeats others keeps its weight."""
    count, length = signals.shape
    for signal in range(count):
        entries = range(element(codes.starts, signal), element(codes.starts, signal + 1))
        size = np.int64(0)
        for entry in entries:
            atom = np.int64(element(codes.atoms, entry))
            left = np.float64(dot(signals, signal * length, dictionary, atom * length, length))
            for other in entries:
                overlap = element(gram, atom * len(gram) + element(codes.atoms, other))
                left -= overlap * element(codes.values, other)
            size += add_atom(fit, size, atom, left, gram) >= 0
        member = 0
        for entry in entries:
            if member < size and element(fit.support, member) == element(codes.atoms, entry):
                value = element(codes.values, entry) + element(fit.weights, member)
                put(codes.values, entry, value)
                member += 1
        clear(fit, size)
