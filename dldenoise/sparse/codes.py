"""Sparse codes, and how well they describe their signals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dldenoise.kernels.compiling import kernel
from dldenoise.kernels.lanes import element, put, total
from dldenoise.kernels.memory import (
    load_tile_first,
    read_only,
    short_loops,
    tile_length,
)
from dldenoise.kernels.threads import map_blocks
from dldenoise.sparse.rows import prefetch_row

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Codes(NamedTuple):
    """A matrix of coefficients, (signals, atoms), as compressed rows in no order within a row."""

    starts: np.ndarray  #: int64: signal i owns the entries from starts[i] up to starts[i + 1]
    atoms: np.ndarray  #: int32: each entry's atom
    values: np.ndarray  #: each entry's coefficient, in the signals' type

    @classmethod
    def empty(cls, count: int, dtype: DTypeLike) -> Codes:
        """Codes for `count` signals that use no atom."""
        return cls(np.zeros(count + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, dtype))

    @classmethod
    def from_csr(cls, matrix: csr_array, dtype: DTypeLike) -> Codes:
        """Copy a SciPy matrix that has no repeated entries."""
        starts, atoms = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        return cls(starts, atoms, matrix.data.astype(dtype))

    @classmethod
    def join(cls, parts: Sequence[Codes]) -> Codes:
        """Stack the codes of several runs of signals."""
        if len(parts) == 1:
            return parts[0]
        offsets = np.cumsum([0] + [len(part.atoms) for part in parts])
        starts = [part.starts[:-1] + offsets[index] for index, part in enumerate(parts)]
        return cls(
            np.concatenate([*starts, offsets[-1:]]),
            np.concatenate([part.atoms for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    def rows(self, block: slice) -> Codes:
        """The codes of one run of signals, sharing memory with these."""
        starts = self.starts[block.start : block.stop + 1]
        entries = slice(starts[0], starts[-1])
        return Codes(starts - starts[0], self.atoms[entries], self.values[entries])

    def cleared(self, block: slice) -> Codes:
        """A copy in which one run of signals uses no atom."""
        before, after = slice(0, block.start), slice(block.stop, len(self.starts) - 1)
        empty = Codes.empty(block.stop - block.start, self.values.dtype)
        return Codes.join([self.rows(before), empty, self.rows(after)])

    def astype(self, dtype: DTypeLike) -> Codes:
        """These codes with coefficients of this type, copied only if it differs."""
        return Codes(self.starts, self.atoms, self.values.astype(dtype, copy=False))

    def scaled(self, factors: np.ndarray) -> Codes:
        """These codes with each atom's coefficients multiplied by its factor."""
        return self._replace(values=self.values * factors[self.atoms]).astype(self.values.dtype)

    def to_csr(self, n_atoms: int) -> csr_array:
        """A SciPy copy, shaped (signals, n_atoms)."""
        from scipy.sparse import csr_array

        # scikit-learn's estimators refuse 64-bit indices.
        starts = self.starts.astype(np.int32 if len(self.atoms) < 2**31 else np.int64)
        arrays = self.values.copy(), self.atoms.copy(), starts
        return csr_array(arrays, shape=(len(starts) - 1, n_atoms))


def cut(count: int, size: int) -> list[slice]:
    """Cut `count` rows into equal runs of at most `size`: an even number of them, where it can."""
    runs = 1 if count <= size else min(2 * -(-count // (2 * size)), count)
    return [slice(count * run // runs, count * (run + 1) // runs) for run in range(runs)]


def squared_errors(signals: np.ndarray, dictionary: np.ndarray, codes: Codes) -> np.ndarray:
    """The squared length of each signal's residual, in float64."""
    signals = read_only(signals)
    dictionary = read_only(dictionary.astype(signals.dtype, copy=False))
    errors = np.empty(len(signals))

    def measure(block: slice) -> None:
        _measure(signals[block], dictionary, codes.rows(block), errors[block])

    map_blocks(measure, cut(len(signals), max(2**20 // signals.shape[1], 1)))
    return errors


@kernel
def _measure(signals: np.ndarray, dictionary: np.ndarray, codes: Codes, errors: np.ndarray) -> None:
    short_loops()
    count, length = signals.shape
    for signal in range(count):
        prefetch_row(signals, (signal + 8) * length, length)
        squares = load_tile_first(signals, 0, 0)
        for at in range(0, length, tile_length(signals)):
            residual = load_tile_first(signals, signal * length + at, length - at)
            for entry in range(element(codes.starts, signal), element(codes.starts, signal + 1)):
                start = element(codes.atoms, entry) * length + at
                residual -= load_tile_first(dictionary, start, length - at) * element(
                    codes.values, entry
                )
            squares += residual * residual
        put(errors, signal, total(squares))
