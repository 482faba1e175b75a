"""Sparse coding for users: check the arguments, then run a pursuit."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from dldenoise.errors import InputError, OptionError
from dldenoise.kernels.threads import use_threads
from dldenoise.settings import MOST_ATOMS
from dldenoise.sparse.codes import Codes
from dldenoise.sparse.pursuit import Pursuit


def sparse_encode(
    X: ArrayLike,
    dictionary: ArrayLike,
    *,
    n_nonzero_coefs: int | None = None,
    max_error: float | None = None,
    pursuit: str = "omp",
    warm_start: Any = None,
    threads: int | None = None,
) -> sparse.csr_array:
    """Describe each sample by a few atoms, so that `codes @ dictionary` is close to `X`.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    dictionary : array of shape (n_atoms, n_features)
        Atoms may have any length, and may be repeated or zero. At most 16,384.
    n_nonzero_coefs : int, optional
        The most atoms for a sample. With no `max_error` either, a tenth of the features.
    max_error : float, optional
        Stop once the residual's norm (not its square) is this small. For white noise of
        deviation σ, use about 1.1 σ √n_features. With both goals, the first one met stops.
    pursuit : "omp" or "coefromp"
        Orthogonal matching pursuit, or Smith and Elad's (2013) coefficient-reuse OMP.
    warm_start : sparse or dense array of shape (n_samples, n_atoms), optional
        Earlier codes, for CoefROMP to start from.
    threads : int, optional
        By default, every core. The result does not depend on it.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        float32 if `X` is float32 or float16, and otherwise float64.

    Examples
    --------
    >>> sparse_encode([[3.0, 0.0, 4.0]], np.eye(3), n_nonzero_coefs=1).toarray()
    array([[0., 0., 4.]])
    """
    signals, atoms = _as_matrix(X, "X"), _as_matrix(dictionary, "the dictionary")
    if signals.shape[1] != atoms.shape[1]:
        raise InputError(
            f"X has {signals.shape[1]} features but the atoms have {atoms.shape[1]}: "
            "samples and atoms are both rows"
        )
    if not 1 <= len(atoms) <= MOST_ATOMS:
        raise InputError(f"the dictionary must have 1 to {MOST_ATOMS} atoms, not {len(atoms)}")
    if not np.isfinite(atoms).all():
        raise InputError("the dictionary must be finite")
    chosen = checked_pursuit(pursuit, n_nonzero_coefs, max_error, *atoms.shape)
    previous = None
    if warm_start is not None:
        if pursuit != "coefromp":
            raise OptionError('warm_start needs pursuit="coefromp": OMP always starts from nothing')
        previous = _as_codes(warm_start, (len(signals), len(atoms)), signals.dtype)
    with use_threads(threads):
        return chosen(signals, atoms, previous).to_csr(len(atoms))


def checked_pursuit(
    method: str, n_nonzero_coefs: int | None, max_error: float | None, atoms: int, features: int
) -> Pursuit:
    """The pursuit that a user's options ask for, on a dictionary of this shape."""
    if method not in ("omp", "coefromp"):
        raise OptionError(f"pursuit must be omp or coefromp, not {method!r}")
    if max_error is not None and not (isinstance(max_error, Real) and 0 <= max_error < math.inf):
        raise OptionError(f"max_error must be a finite number, 0 or more, not {max_error!r}")
    if n_nonzero_coefs is None and max_error is None:
        n_nonzero_coefs = min(max(round(features / 10), 1), atoms)
    if n_nonzero_coefs is not None and not (
        isinstance(n_nonzero_coefs, Integral) and 1 <= n_nonzero_coefs <= atoms
    ):
        raise OptionError(
            f"n_nonzero_coefs must be a whole number from 1 to the {atoms} atoms, "
            f"not {n_nonzero_coefs!r}"
        )
    return Pursuit(method, n_nonzero_coefs, max_error)


def _as_matrix(values: Any, name: str) -> np.ndarray:
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values: fill them first")
    try:
        matrix = values.toarray() if sparse.issparse(values) else np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a matrix, with rows of one length") from error
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {matrix.dtype}")
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise InputError(f"{name} must be shaped (rows, features), not {matrix.shape}")
    is_single = matrix.dtype.kind == "f" and matrix.itemsize <= 4
    return np.ascontiguousarray(matrix, np.float32 if is_single else np.float64)


def _as_codes(values: Any, shape: tuple[int, int], dtype: np.dtype) -> Codes:
    if not sparse.issparse(values):
        values = _as_matrix(values, "warm_start")
    if values.shape != shape:
        raise InputError(f"warm_start must be shaped {shape}, like the codes, not {values.shape}")
    matrix = sparse.csr_array(values, copy=True)
    try:
        # The kernels trust the indices.
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"warm_start is not a valid sparse matrix: {error}") from error
    matrix.sum_duplicates()
    if matrix.dtype.kind == "c" or not np.isfinite(matrix.data).all():
        raise InputError("warm_start must hold finite real numbers")
    matrix.eliminate_zeros()
    return Codes.from_csr(matrix, dtype)
