"""The kernel that codes a block of signals, batch by batch. `pursuit` states what it computes."""

import numpy as np

from dldenoise.kernels.compiling import kernel
from dldenoise.kernels.lanes import element, put
from dldenoise.kernels.memory import short_loops
from dldenoise.sparse.batch import Batch, Rules
from dldenoise.sparse.codes import Codes
from dldenoise.sparse.coefromp import Search, coefromp
from dldenoise.sparse.correlation import Atoms, correlate
from dldenoise.sparse.omp import Basis, omp
from dldenoise.sparse.rows import dot


@kernel
def pursue(
    signals: np.ndarray,
    atoms: Atoms,
    rules: Rules,
    previous: Codes,
    batch: Batch,
    search: Search,
    basis: Basis,
    out: Codes,
) -> float:
    """Code every signal into `out`, and return their largest squared length.

    A length that the rules do not allow, or NaN, is returned at once.
    """
    short_loops()
    count, length = signals.shape
    chosen, capacity = batch.signals, batch.weights.shape[1]
    signal, used, most_energy = np.int64(0), 0, 0.0
    while signal < count:
        waiting = np.int64(0)
        while signal < count and waiting < len(chosen):
            energy = dot(signals, signal * length, signals, signal * length, length)
            if not energy <= rules.most_energy:
                return energy
            most_energy = energy if energy > most_energy else most_energy
            put(batch.energies, waiting, energy)
            put(batch.is_final, waiting, False)
            put(batch.sizes, waiting, 0)
            put(chosen, waiting, signal)
            waiting += not energy <= rules.bound
            signal += 1
        for spare in range(waiting, len(chosen)):
            put(chosen, spare, signal - 1)
        correlate(signals, chosen, waiting, atoms.panels, batch.correlations)
        if rules.rounds > 0:
            coefromp(atoms, rules, batch, search, previous, waiting)
        omp(atoms.gram, rules, batch, basis, waiting)
        for place in range(waiting):
            size = element(batch.sizes, place)
            put(out.starts, element(chosen, place) + 1, size)
            for entry in range(place * capacity, place * capacity + size):
                atom = element(batch.supports, entry)
                put(out.atoms, used, atom)
                put(out.values, used, element(batch.weights, entry) * element(atoms.scales, atom))
                used += 1
    for row in range(count):
        put(out.starts, row + 1, element(out.starts, row + 1) + element(out.starts, row))
    return most_energy
