"""The dictionary update of Lin, Liu and Zha (2012): minimise ‖X − A D‖² + λ ‖D Dᵀ − I‖² over D.

Atoms take turns, in random order. For atom d with coefficients g, let M be the sum of the other
atoms' outer products and E the residual without d. Its share of the objective is

    dᵀ(‖g‖² I + 2λ M) d − 2 dᵀEᵀg + λ (‖d‖² − 1)²

The paper's equation 8 minimises this without the last term, so it can raise the objective. Both
forms are solved by conjugate gradients from the old atom, on an M that is kept up to date.
"""

from functools import partial

import numpy as np

from dldenoise.kernels.compiling import inlined, kernel, subkernel
from dldenoise.kernels.lanes import LANES, element, filled_like, load, padded, put, store, total
from dldenoise.kernels.memory import aligned_zeros, read_only
from dldenoise.kernels.threads import use_threads
from dldenoise.sparse.codes import Codes, cut
from dldenoise.sparse.rows import add_scaled, dot
from dldenoise.sparse.updates import UPDATES, Update, code_products, normalised, refit_codes

_TOLERANCE = 1e-4  # of the gradient, against the terms that it is the difference of
_MOST_STEPS = 100
_BLOCK_ATOMS = 48
_MOST_FEATURES_AN_ATOM = 8
# MOD refits all atoms together, which repeated sweeps on the same codes approach.
_SWEEPS = {"ksvd": 1, "mod": 4}


def choose_update(
    name: str, cycles: int, incoherence: float, seed: int, inertia: float = 0.0
) -> Update:
    """The update that a user's options ask for."""
    if not incoherence:
        return partial(UPDATES[name], cycles=cycles, inertia=inertia)
    rng = np.random.default_rng(seed)
    return partial(
        update_incoherent, incoherence=incoherence, rng=rng, cycles=cycles, sweeps=_SWEEPS[name]
    )


def update_incoherent(
    signals: np.ndarray,
    dictionary: np.ndarray,
    codes: Codes,
    *,
    incoherence: float,
    rng: np.random.Generator,
    cycles: int = 1,
    sweeps: int = 1,
) -> tuple[np.ndarray, Codes]:
    """A cycle refits the atoms under the penalty, and then all coefficients. Atoms end unit long.

    λ is `incoherence` times the coefficients' energy per atom, so that neither the signals' scale
    nor their number changes what it does.
    """
    signals = read_only(signals)
    dictionary, codes = normalised(dictionary, codes)
    energy = float(np.square(codes.values, dtype=np.float64).sum()) / len(dictionary)
    if energy == 0:
        return dictionary, codes
    with use_threads():
        for _ in range(cycles):
            crosses, sums = code_products(signals, codes, len(dictionary))
            # Past a weight of 1 the data's side is scaled down, to stay within float32's range.
            unit = energy * max(incoherence, 1)
            crosses, sums = crosses / unit, sums / np.float64(unit)
            for _ in range(sweeps):
                order = rng.permutation(len(dictionary))
                dictionary = sweep_atoms(dictionary, crosses, sums, min(incoherence, 1), order)
            dictionary, codes = normalised(dictionary, codes)
            refit_codes(signals, dictionary, codes)
    return dictionary, codes


def sweep_atoms(
    dictionary: np.ndarray,
    crosses: np.ndarray,
    sums: np.ndarray,
    weight: float,
    order: np.ndarray,
    *,
    as_printed: bool = False,
) -> np.ndarray:
    """Refit each atom once, given AᵀA, AᵀX and λ. `as_printed` is the paper's equation 8.

    Equation 8 would make an unused atom zero, so there it is left as it was.
    """
    (count, features), dtype = dictionary.shape, dictionary.dtype
    if features > _MOST_FEATURES_AN_ATOM * count:
        # M would be huge, but the atoms never leave the span of the old ones and the sums.
        basis = np.linalg.qr(np.concatenate([dictionary, sums], dtype=dtype).T)[0]
        reduced = dictionary @ basis, crosses, sums @ basis
        return sweep_atoms(*reduced, weight, order, as_printed=as_printed) @ basis.T
    width = padded(features)
    atoms, targets = aligned_zeros((count, width), dtype), aligned_zeros((count, width), dtype)
    atoms[:, :features], targets[:, :features] = dictionary[order], sums[order]
    crosses = crosses.astype(dtype).take(order, axis=0).take(order, axis=1)
    # Rows a power of two apart would compete for the same places in the cache.
    frame = aligned_zeros((width, width + LANES), dtype)
    np.matmul(atoms.T, atoms, out=frame[:, :width])
    vectors = tuple(aligned_zeros((6, width), dtype))
    weights = float(weight), 0.0 if as_printed else float(weight)
    for block in cut(count, _BLOCK_ATOMS):
        inside = crosses[block, block].copy()
        crosses[block, block] = 0
        targets[block] -= crosses[block] @ atoms
        _sweep_block(atoms[block], inside, targets[block], frame, *weights, vectors)
    return atoms[np.argsort(order), :features]


def correlation_penalty(dictionary: np.ndarray) -> float:
    """‖D Dᵀ − I‖², from the smaller of the two Gram matrices."""
    count, features = dictionary.shape
    gram = dictionary @ dictionary.T if count < features else dictionary.T @ dictionary
    gram[np.diag_indices_from(gram)] -= 1
    return float(np.square(gram).sum(dtype=np.float64)) + max(count - features, 0)


@kernel
def _sweep_block(
    atoms: np.ndarray,
    crosses: np.ndarray,
    targets: np.ndarray,
    frame: np.ndarray,
    weight: float,
    length_weight: float,
    vectors: tuple[np.ndarray, ...],
) -> None:
    """`targets` holds Eᵀg but for this block's own atoms. `frame` is M with every atom in it."""
    count, width = atoms.shape
    atom, pull, _, _, _, old = vectors
    for at in range(width):
        put(atom, at, 0)
    for index in range(count):
        for at in range(width):
            put(old, at, element(atoms, index * width + at))
            put(pull, at, element(targets, index * width + at))
        _exchange(frame, atom, old)
        for at in range(width):
            put(atom, at, element(old, at))
        for other in range(count):
            cross = element(crosses, index * count + other)
            if other != index and cross != 0:
                add_scaled(pull, 0, -cross, atoms, other * width, width)
        usage = np.float64(element(crosses, index * (count + 1)))
        if usage > 0 or length_weight > 0:
            _minimise(frame, usage, weight, length_weight, vectors)
        for at in range(width):
            put(atoms, index * width + at, element(atom, at))
    for at in range(width):
        put(old, at, 0)
    _exchange(frame, atom, old)


@subkernel
def _minimise(
    frame: np.ndarray,
    usage: float,
    weight: float,
    length_weight: float,
    vectors: tuple[np.ndarray, ...],
) -> None:
    """Polak-Ribière steps, preconditioned by the diagonal. `pull` comes in as Eᵀg."""
    atom, pull, direction, product, scaled, descent = vectors
    width = len(atom)
    enough = _TOLERANCE**2 * (dot(pull, 0, pull, 0, width) + length_weight**2)
    _multiply(frame, atom, product)
    add_scaled(pull, 0, -2 * weight, product, 0, width)
    add_scaled(pull, 0, -usage, atom, 0, width)
    for at in range(width):
        diagonal = element(frame, at * (frame.shape[1] + 1))
        put(scaled, at, 1 / (usage + 2 * weight * abs(diagonal) + 2 * length_weight))
        put(descent, at, 0)
        put(direction, at, 0)
    last = np.inf
    for _ in range(_MOST_STEPS):
        excess = dot(atom, 0, atom, 0, width) - 1.0
        sizes = now = overlap = filled_like(load(atom, 0), 0)
        for at in range(0, width, LANES):
            part = load(pull, at) - load(atom, at) * (2 * length_weight * excess)
            sizes += part * part
            now += part * load(scaled, at) * part
            overlap += part * load(scaled, at) * load(descent, at)
            store(descent, at, part)
        if not total(sizes) > enough:
            break
        momentum, last = max((total(now) - total(overlap)) / last, 0.0), np.float64(total(now))
        for at in range(0, width, LANES):
            turned = load(descent, at) * load(scaled, at) + load(direction, at) * momentum
            store(direction, at, turned)
        _multiply(frame, direction, product)
        along, span = dot(atom, 0, direction, 0, width), dot(direction, 0, direction, 0, width)
        curvature = usage * span + 2 * weight * max(dot(direction, 0, product, 0, width), 0.0)
        step = _least_of_quartic(
            -2.0 * dot(descent, 0, direction, 0, width),
            curvature + length_weight * (4.0 * along * along + 2.0 * excess * span),
            4 * length_weight * along * span,
            length_weight * span * span,
        )
        if step == 0:
            break
        add_scaled(atom, 0, step, direction, 0, width)
        add_scaled(pull, 0, -step * usage, direction, 0, width)
        add_scaled(pull, 0, -step * 2 * weight, product, 0, width)


@subkernel
def _least_of_quartic(first: float, second: float, third: float, fourth: float) -> float:
    """Newton's method, from t = 0 and only ever downhill, on the polynomial with these factors."""
    best = value = 0.0
    step = -first / abs(2 * second)
    for _ in range(40):
        t = best + step
        trial = t * (first + t * (second + t * (third + t * fourth)))
        if trial < value:
            best, value = t, trial
            slope = first + t * (2 * second + t * (3 * third + t * 4 * fourth))
            step = -slope / abs(2 * second + t * (6 * third + t * 12 * fourth))
        else:
            step /= 2
        if abs(step) <= 1e-4 * abs(best):
            break
    return best


@subkernel
def _multiply(frame: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """out = M vector. Only the tiles up to the diagonal are read, which halves the cache needed."""
    width, stride = frame.shape
    zeros = filled_like(load(vector, 0), 0)
    for at in range(0, width, LANES):
        store(out, at, zeros)
    for row in range(0, width, 4):
        start, diagonal = row * stride, row & -LANES
        factor0, factor1 = element(vector, row), element(vector, row + 1)
        factor2, factor3 = element(vector, row + 2), element(vector, row + 3)
        sum0 = sum1 = sum2 = sum3 = zeros
        for at in range(0, diagonal + 1, LANES):
            part, here = load(vector, at), start + at
            row0, row1 = load(frame, here), load(frame, here + stride)
            row2, row3 = load(frame, here + 2 * stride), load(frame, here + 3 * stride)
            sum0, sum1 = sum0 + row0 * part, sum1 + row1 * part
            sum2, sum3 = sum2 + row2 * part, sum3 + row3 * part
            if at < diagonal:
                mirrored = load(out, at) + row0 * factor0 + row1 * factor1
                store(out, at, mirrored + row2 * factor2 + row3 * factor3)
        put(out, row, total(sum0))
        put(out, row + 1, total(sum1))
        put(out, row + 2, total(sum2))
        put(out, row + 3, total(sum3))


@inlined
def _exchange(frame: np.ndarray, added: np.ndarray, removed: np.ndarray) -> None:
    """Put one atom's outer product into M and take another's out, in the tiles that are read."""
    width, stride = frame.shape
    for row in range(width):
        gain, loss = element(added, row), element(removed, row)
        for at in range(0, row + 1, LANES):
            changed = load(frame, row * stride + at) + load(added, at) * gain
            store(frame, row * stride + at, changed - load(removed, at) * loss)
