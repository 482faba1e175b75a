"""The learning loop: code the signals, update the dictionary, and repeat."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from dldenoise.kernels.threads import use_threads
from dldenoise.sparse.codes import Codes, squared_errors
from dldenoise.sparse.replacement import replace_atoms
from dldenoise.sparse.updates import Update


class Learned(NamedTuple):
    """A dictionary, the codes that its last update left, and the history of its iterations."""

    dictionary: np.ndarray
    codes: Codes
    errors: list[float]  #: the root mean square residual after each update
    seconds: list[float]  #: what each iteration took, without the callback


def learn(
    signals: np.ndarray,
    start: np.ndarray,
    pursuit: Callable[[np.ndarray, np.ndarray, Codes | None], Codes],
    update: Update,
    iterations: int,
    *,
    codes: Codes | None = None,
    replace: bool = True,
    measure: bool = True,
    renew: Callable[[], slice] | None = None,
    on_iteration: Callable[[Learned], bool | None] | None = None,
) -> Learned:
    """Learn atoms, (atoms, features), for float32 or float64 signals, (signals, features).

    Each pursuit is handed the codes that the last update left, and the first one `codes`.
    With `replace`, unused and duplicate atoms are replaced after each update. Without `measure`,
    the history has no errors, which saves a pass over the signals. Between iterations, `renew`
    writes new signals over a run of the old ones and returns that run. `on_iteration` sees the
    result so far, and stops the loop by returning True. Sums of the signals' squares must stay
    within the range of their type.
    """
    dictionary = start.astype(signals.dtype)
    learned = Learned(dictionary, codes or Codes.empty(len(signals), signals.dtype), [], [])
    with use_threads():
        for iteration in range(iterations):
            began = time.perf_counter()
            if renew and codes and iteration > 0:
                codes = codes.cleared(renew())
            dictionary, codes = update(signals, dictionary, pursuit(signals, dictionary, codes))
            errors = cache(partial(squared_errors, signals, dictionary, codes))
            if replace:
                dictionary, codes = replace_atoms(signals, dictionary, codes, errors)
            learned = learned._replace(dictionary=dictionary, codes=codes)
            if measure:
                learned.errors.append(float(np.sqrt(errors().sum() / max(signals.size, 1))))
            learned.seconds.append(time.perf_counter() - began)
            if on_iteration and on_iteration(learned):
                break
    return learned
