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
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from dldenoise.errors import InputError
from dldenoise.kernels.memory import read_only
from dldenoise.kernels.threads import map_blocks, use_threads
from dldenoise.sparse.batch import BATCH, Rules, new_batch
from dldenoise.sparse.codes import Codes, cut
from dldenoise.sparse.coefromp import new_search
from dldenoise.sparse.correlation import Atoms, prepare_atoms
from dldenoise.sparse.greedy import pursue
from dldenoise.sparse.omp import new_basis

#: CoefROMP's threshold over the bound's root mean square: 4.8σ where the bound is 1.1σ a feature.
THRESHOLD = 4.8 / 1.1
_MOST_ROUNDS = 12
# Errors are found by subtraction from the signal's energy, so float32 blurs a bound below this
# share of it. The other two keep the squares of float32 numbers in range.
_FLOAT32_LEAST_BOUND, _FLOAT32_LEAST_ENERGY, _FLOAT32_MOST_ENERGY = 1e-4, 1e-25, 1e30
_BLOCK_PRODUCTS = 2**26


@dataclass(frozen=True)
class Pursuit:
    """A pursuit and its goal. With both a sparsity and a bound, it stops at the first one met."""

    method: str
    max_atoms: int | None = None
    max_error: float | None = None  #: on the length of the residual
    #: Whether OMP takes over where thresholded CoefROMP stops short of `max_error`.
    meets_bound: bool = True

    def __call__(
        self, signals: np.ndarray, dictionary: np.ndarray, previous: Codes | None = None
    ) -> Codes:
        """Code float32 or float64 signals on atoms of any length, on all threads."""
        signals = read_only(signals)
        with use_threads():
            code = self.coder(dictionary)

            def code_block(block: slice) -> Codes:
                return code(signals[block], previous.rows(block) if previous else None)

            return Codes.join(map_blocks(code_block, cut(len(signals), block_size(dictionary))))

    def coder(self, dictionary: np.ndarray) -> Callable[..., Codes]:
        """A function of (signals, previous=None) that codes one block on the calling thread."""
        atoms_in = cache(lambda dtype: prepare_atoms(dictionary, dtype))

        def code(signals: np.ndarray, previous: Codes | None = None) -> Codes:
            dtype = signals.dtype
            rules = self._rules(*dictionary.shape, dtype)
            codes, energy = _code_block(signals, atoms_in(dtype), rules, previous)
            if dtype == np.float32 and _outruns_float32(signals, energy, rules.bound):
                exact = code(signals.astype(np.float64), previous)
                return exact._replace(values=exact.values.astype(dtype))
            if not math.isfinite(energy):
                raise InputError("the samples must be finite, and small enough to square")
            return codes

        return code

    def _rules(self, atoms: int, features: int, dtype: np.dtype) -> Rules:
        most = int(min(self.max_atoms or atoms, atoms, features))
        error = None if self.max_error is None else float(self.max_error)
        threshold = THRESHOLD * (error or 0.0) / math.sqrt(features)
        return Rules(
            most_atoms=most,
            bound=-math.inf if error is None else error * error,
            rounding=4 * float(np.finfo(dtype).eps),
            least_distance=1e-5 if dtype == np.float32 else 1e-11,
            rounds=0 if self.method == "omp" else _MOST_ROUNDS + (most if threshold else 0),
            group=max(round(features / 64), 1) if threshold else -(-most // 3),
            most_kept=min(most, max(features // 4, 1)) if threshold else most,
            threshold=threshold,
            finish=self.meets_bound and error is not None,
        )


def block_size(dictionary: np.ndarray) -> int:
    """Signals to code in one call: a millisecond or two of work, which dwarfs Python's share."""
    return min(max(_BLOCK_PRODUCTS // dictionary.size, 8 * BATCH), 8192)


def _outruns_float32(signals: np.ndarray, energy: float, bound: float) -> bool:
    if energy < _FLOAT32_LEAST_ENERGY:
        return bool(signals.any())
    return not energy < _FLOAT32_MOST_ENERGY or 0 <= bound < _FLOAT32_LEAST_BOUND * energy


def _code_block(
    signals: np.ndarray, atoms: Atoms, rules: Rules, previous: Codes | None
) -> tuple[Codes, float]:
    """The codes, and the largest squared length among the signals."""
    count, dtype, width = len(signals), signals.dtype, len(atoms.gram)
    if previous is None:
        previous = Codes.empty(count, dtype)
    previous = previous._replace(values=previous.values.astype(dtype, copy=False))
    buffers = (
        new_batch(rules.most_atoms, width, dtype),
        new_search(rules.most_atoms + rules.group, width, dtype),
        new_basis(rules.most_atoms, width, dtype),
        np.empty(BATCH, np.int64),
    )
    room = count * rules.most_atoms
    out = Codes(np.zeros(count + 1, np.int64), np.empty(room, np.int32), np.empty(room, dtype))
    energy = pursue(read_only(signals), atoms, rules, previous, *buffers, out)
    used = out.starts[-1]
    if used < room:
        out = Codes(out.starts, out.atoms[:used].copy(), out.values[:used].copy())
    return out, energy
