"""Greedy sparse coding: minimise ‖x − α D‖ with few atoms, to a sparsity or to an error bound.

OMP adds the atom that correlates best with the residual, refits, and repeats.

CoefROMP (Smith and Elad, 2013) starts from the largest third of a signal's previous coefficients.
Each round adds a group of atoms, refits, prunes and refits again, and the best round is kept.

- To a sparsity k, a round adds k/3 atoms and keeps the k largest coefficients. A signal with no
  previous code is coded by OMP, as in the paper's first iteration.
- To an error bound, a round adds one atom for every 64 features and drops the coefficients that
  noise could explain, until the bound is met, the error stops falling or a quarter as many atoms
  as features are in use.
"""

import math
import sys
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from dldenoise.errors import InputError
from dldenoise.kernels.memory import read_only
from dldenoise.kernels.threads import map_blocks, use_threads
from dldenoise.sparse.batch import Rules, new_batch
from dldenoise.sparse.codes import Codes, cut
from dldenoise.sparse.coefromp import new_search
from dldenoise.sparse.correlation import Atoms, prepare_atoms
from dldenoise.sparse.fitting import least_distance
from dldenoise.sparse.greedy import pursue
from dldenoise.sparse.omp import new_basis

#: CoefROMP's threshold over the bound's root mean square: 4.8σ where the bound is 1.1σ a feature.
THRESHOLD = 4.8 / 1.1
_MOST_ROUNDS = 12
# Errors are found by subtraction from the signal's energy, so float32 blurs a bound below this
# share of it: by 0.1% if it is a promise, and otherwise by a few percent.
_FLOAT32_LEAST_BOUND = {True: 1e-4, False: 4e-6}
# These keep the squares of float32 numbers in range.
_FLOAT32_LEAST_ENERGY, _FLOAT32_MOST_ENERGY = 1e-25, 1e30
_BLOCK_PRODUCTS = 2**24, 2**27
_LEAST_BLOCK = 216


@dataclass(frozen=True)
class Pursuit:
    """A pursuit and its goal. With both a sparsity and a bound, it stops at the first one met."""

    method: str
    max_atoms: int | None = None
    max_error: float | None = None  #: on the length of the residual
    #: Whether `max_error` is a promise. If so, OMP takes over where thresholded CoefROMP stops
    #: short. If not, rounding may also move it by a few percent.
    meets_bound: bool = True

    def __call__(
        self, signals: np.ndarray, dictionary: np.ndarray, previous: Codes | None = None
    ) -> Codes:
        """Code float32 or float64 signals on atoms of any length, on all threads."""
        signals = read_only(signals)
        with use_threads():
            code = Coder(self, dictionary)
            code.prepare(signals.dtype)

            def code_block(block: slice) -> Codes:
                return code(signals[block], previous.rows(block) if previous else None)

            blocks = cut(len(signals), block_size(len(signals), dictionary))
            return Codes.join(map_blocks(code_block, blocks))

    def rules(self, atoms: int, features: int, dtype: np.dtype) -> Rules:
        """What the kernels need to know, for a dictionary of this shape."""
        most = int(min(self.max_atoms or atoms, atoms, features))
        error = None if self.max_error is None else float(self.max_error)
        threshold = THRESHOLD * (error or 0.0) / math.sqrt(features)
        most_energy = _FLOAT32_MOST_ENERGY if dtype == np.float32 else sys.float_info.max
        if dtype == np.float32 and error is not None:
            most_energy = min(most_energy, error * error / _FLOAT32_LEAST_BOUND[self.meets_bound])
        return Rules(
            most_atoms=most,
            bound=-math.inf if error is None else error * error,
            most_energy=most_energy,
            rounding=4 * float(np.finfo(dtype).eps),
            least_distance=least_distance(dtype),
            rounds=0 if self.method == "omp" else _MOST_ROUNDS + (most if threshold else 0),
            group=max(round(features / 64), 1) if threshold else -(-most // 3),
            most_kept=min(most, max(features // 4, 1)) if threshold else most,
            threshold=threshold,
            finish=self.meets_bound and error is not None,
        )


class Coder:
    """A pursuit on one dictionary, which any thread can call for a block of signals."""

    def __init__(self, pursuit: Pursuit, dictionary: np.ndarray) -> None:
        self._pursuit, self._dictionary = pursuit, dictionary
        self._lock = threading.Lock()
        self._prepared: dict[np.dtype, tuple[Atoms, Rules]] = {}
        self._buffers: dict[tuple[int, np.dtype], tuple[Any, ...]] = {}

    def __call__(self, signals: np.ndarray, previous: Codes | None = None) -> Codes:
        count, dtype = len(signals), signals.dtype
        atoms, rules, *buffers = self._workspace(dtype)
        previous = previous.astype(dtype) if previous else Codes.empty(count, dtype)
        room = count * rules.most_atoms
        out = Codes(np.zeros(count + 1, np.int64), np.empty(room, np.int32), np.empty(room, dtype))
        energy = pursue(read_only(signals), atoms, rules, previous, *buffers, out)
        if not energy <= rules.most_energy and dtype == np.float64:
            raise InputError("the samples must be finite, and small enough to square")
        is_faint = dtype == np.float32 and energy < _FLOAT32_LEAST_ENERGY and signals.any()
        if is_faint or not energy <= rules.most_energy:
            return self(signals.astype(np.float64), previous).astype(dtype)
        if (used := out.starts[-1]) < room:
            return Codes(out.starts, out.atoms[:used].copy(), out.values[:used].copy())
        return out

    def prepare(self, dtype: np.dtype) -> tuple[Atoms, Rules]:
        """What the threads share. Asked for before they start, it is made on all of them."""
        with self._lock:
            if dtype not in self._prepared:
                n_atoms, features = self._dictionary.shape
                rules = self._pursuit.rules(n_atoms, features, dtype)
                self._prepared[dtype] = prepare_atoms(self._dictionary, dtype), rules
        return self._prepared[dtype]

    def _workspace(self, dtype: np.dtype) -> tuple[Any, ...]:
        """The atoms and the rules, and then the calling thread's buffers."""
        atoms, rules = self.prepare(dtype)
        if (key := (threading.get_ident(), dtype)) not in self._buffers:
            most, width = rules.most_atoms, len(atoms.gram)
            self._buffers[key] = (
                new_batch(most, atoms),
                new_search(most + rules.group if rules.rounds else 0, width, dtype),
                new_basis(most, width, dtype),
            )
        return atoms, rules, *self._buffers[key]


def block_size(count: int, dictionary: np.ndarray) -> int:
    """How many of `count` signals to code in one call.

    A few milliseconds of work dwarf Python's share, but a small job needs several blocks too.
    """
    least, most = (products // max(dictionary.size, 2**14) for products in _BLOCK_PRODUCTS)
    return max(min(count // 8, most), least, _LEAST_BLOCK)
