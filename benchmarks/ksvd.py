"""K-SVD denoising and `sparse_encode` against SPAMS, and their quality: `make bench-ksvd`."""

from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

import dldenoise
from benchmarks.common import (
    add_noise,
    at_least,
    at_most,
    blas_kernels,
    fastest_blas,
    load_image,
    load_images,
    parser_of_parts,
    print_table,
    psnr,
    run_isolated,
    time_warm,
)
from dldenoise.sparse.starts import dct_dictionary

SIGMA, GAIN, ITERATIONS, THREADS = 25, 1.15, 10, 2
PAPER = {"refine": False, "patch_size": 8, "atoms": 256, "train_patches": "all"}
#: Patch size, atoms, signals, and the sparsity or None for the error bound.
CODING = [(8, 256, 200_000, None), (8, 256, 100_000, 6), (15, 675, 20_000, 23)]


def spams_encode(signals, atoms, sparsity=None, bound=0.0):
    """Codes shaped (atoms, signals). Both transposes are free: SPAMS wants columns."""
    import spams

    most = sparsity or signals.shape[1]
    return spams.omp(signals.T, atoms.T, L=most, eps=bound**2, numThreads=THREADS)


def spams_ksvd(noisy, skips_quiet):
    """`spams.omp` and a vectorised NumPy update, on every patch or on those above the bound."""
    patches = sliding_window_view(noisy, (8, 8)).reshape(-1, 64)
    means = patches.mean(axis=1, keepdims=True)
    patches, bound = patches - means, GAIN * SIGMA * 8
    is_coded = np.einsum("ij,ij->i", patches, patches) > bound**2 if skips_quiet else slice(None)
    signals, atoms = patches[is_coded], dct_dictionary(8, 256).astype(np.float32)
    for _ in range(ITERATIONS):
        codes = spams_encode(signals, atoms, bound=bound)
        residuals, by_atom = signals - codes.T @ atoms, codes.tocsr()
        worst = iter(np.argsort(-np.einsum("ij,ij->i", residuals, residuals)))
        for atom in range(len(atoms)):
            entries = slice(*by_atom.indptr[atom : atom + 2])
            users, weights = by_atom.indices[entries], by_atom.data[entries]
            left = residuals[users] + np.outer(weights, atoms[atom])
            direction = weights @ left if len(users) else signals[next(worst)]
            atoms[atom] = direction / np.linalg.norm(direction)
            residuals[users] = left - np.outer(left @ atoms[atom], atoms[atom])
    codes = spams_encode(signals, atoms, bound=bound)
    patches[:] = means
    patches[is_coded] += codes.T @ atoms
    height, width = np.subtract(noisy.shape, 7)
    counts = np.full(noisy.shape, 30 / SIGMA, np.float32)
    sums = counts * noisy
    for pixel, (y, x) in enumerate(np.ndindex(8, 8)):
        sums[y : y + height, x : x + width] += patches[:, pixel].reshape(height, width)
        counts[y : y + height, x : x + width] += 1
    return sums / counts


def our_ksvd(noisy, threads=THREADS):
    options = {"pursuit": "omp", "duc": 1, "iterations": ITERATIONS, "gain": GAIN}
    return dldenoise.denoise(noisy, SIGMA, threads=threads, **options, **PAPER)


def coding_problem(noisy, size, n_atoms, count):
    """Patches without their means, and atoms that were learned from them."""
    windows, rng = sliding_window_view(noisy, (size, size)), np.random.default_rng(0)
    signals = windows[*rng.integers(windows.shape[:2], size=(count, 2)).T].reshape(count, -1)
    signals -= signals.mean(axis=1, keepdims=True)
    start = dct_dictionary(size, n_atoms)
    learner = dldenoise.DictionaryLearner(max_error=GAIN * SIGMA * size, dict_init=start)
    return signals, learner.fit(signals[:20_000]).components_


def time_denoising(is_ours, noisy):
    if is_ours:
        return [time_warm(partial(our_ksvd, noisy), 7)] * 2, blas_kernels()
    spams_ksvd(noisy[:128, :128], False)
    jobs = [partial(spams_ksvd, noisy, skips_quiet) for skips_quiet in (False, True)]
    return [time_warm(job, 2, warm_up=False) for job in jobs], blas_kernels()


def time_coding(is_ours, problems):
    timings = []
    for (signals, atoms), (size, *_, sparsity) in zip(problems, CODING, strict=True):
        bound = 0.0 if sparsity else GAIN * SIGMA * size
        if is_ours:
            goal = {"n_nonzero_coefs": sparsity} if sparsity else {"max_error": bound}
            encode = partial(dldenoise.sparse_encode, signals, atoms, threads=THREADS, **goal)
        else:
            encode = partial(spams_encode, signals, atoms, sparsity, bound)
        codes, seconds = time_warm(encode, 7 if is_ours else 3)
        residuals = signals - (codes if is_ours else codes.T) @ atoms
        error = np.sqrt(np.mean(np.square(residuals), dtype=float))
        timings.append((f"{error:.2f} rms, {codes.nnz / len(signals):.2f} atoms", seconds))
    return timings, blas_kernels()


def probe_spams():
    signals = np.random.default_rng(0).standard_normal((20_000, 64), np.float32)
    return time_warm(lambda: spams_encode(signals, signals[:256] / 8, 2)).seconds


@cache
def side_blas(is_ours):
    return fastest_blas(None if is_ours else probe_spams)


def race(time_side, data, jobs, describe=str):
    """Print both sides' times and results, and return them. `jobs` maps names to targets."""
    (ours, our_blas), (theirs, their_blas) = (
        run_isolated(time_side, is_ours, data, environment=side_blas(is_ours)).result
        for is_ours in (True, False)
    )
    rows = []
    for (name, target), own, other in zip(jobs.items(), ours, theirs, strict=True):
        ratio = other[1] / own[1]
        verdict = at_least(ratio, target) if target else ""
        times = f"{own[1]:.3f}", f"{other[1]:.3f}", f"{ratio:.1f}×"
        rows.append([name, *times, verdict, describe(own[0]), describe(other[0])])
    header = ["Job", "Ours, s", "SPAMS, s", "Ratio", "Target", "Our result", "SPAMS's result"]
    print_table(f"Against SPAMS: σ {SIGMA}, float32, {THREADS} threads", header, rows)
    print(f"BLAS, ours: {our_blas}. SPAMS's side: {their_blas}.\n")
    return ours, theirs


def denoising(clean, noisy):
    jobs = {
        "Barbara: all patches, OMP, 1 DUC, 10 iterations": 12,
        "The same, with NumPy keeping quiet patches from SPAMS": None,
    }
    sides = race(time_denoising, noisy, jobs, lambda result: f"{psnr(clean, result):.2f} dB")
    ours, theirs = (psnr(clean, side[0].result) for side in sides)
    print(f"The results differ by {ours - theirs:+.3f} dB ({at_most(abs(ours - theirs), 0.05)}).\n")


def coding(_, noisy):
    names = [
        f"Coding {count:,} on {size**2}×{atoms}, " + (f"{most} atoms" if most else "error bound")
        for size, atoms, count, most in CODING
    ]
    problems = [coding_problem(noisy, *problem[:3]) for problem in CODING]
    race(time_coding, problems, dict.fromkeys(names, 5))


def time_kernels(noisy):
    """Seconds on one and two threads, and the arithmetic rates of OMP and of a matrix product."""
    signals, atoms = coding_problem(noisy, 8, 256, 200_000)
    bound = GAIN * SIGMA * 8
    busy = signals[np.linalg.norm(signals, axis=1) > bound]
    jobs = {
        "Barbara, all patches": partial(our_ksvd, noisy),
        "Barbara, defaults": partial(dldenoise.denoise, noisy, SIGMA, refine=False),
        "Coding to the error bound": partial(dldenoise.sparse_encode, busy, atoms, max_error=bound),
    }
    times = {
        name: [time_warm(partial(job, threads=threads), 5).seconds for threads in (1, 2)]
        for name, job in jobs.items()
    }
    square = np.ones((1500, 1500), np.float32)
    with threadpool_limits(1):
        machine = 2 * 1500**3 / time_warm(lambda: square @ square, 5).seconds
    return times, 2 * len(busy) * atoms.size / times["Coding to the error bound"][0], machine


def efficiency(_, noisy):
    times, ours, machine = run_isolated(time_kernels, noisy, environment=side_blas(True)).result
    rows = [
        [name, f"{one:.3f}", f"{two:.3f}", f"{one / two:.2f}×", at_least(one / two, 1.8)]
        for name, (one, two) in times.items()
    ]
    print_table("Threads", ["Job", "1 thread, s", "2 threads, s", "Gain", "Target"], rows)
    print(
        f"Coding, with only its correlations counted, does {ours / 1e9:.0f} GFLOP/s on one core: "
        f"{ours / machine:.0%} of a large matrix product's {machine / 1e9:.0f}.\n"
    )


def quality(clean, noisy):
    def score(image, **options):
        options = {"refine": False, "threads": THREADS, **options}
        return psnr(image, dldenoise.denoise(add_noise(image, SIGMA), SIGMA, **options))

    early = {**PAPER, "iterations": 2, "gain": 1.1}
    reused, plain = (
        score(clean, pursuit=p, duc=n, **early) for p, n in [("coefromp", 2), ("omp", 1)]
    )
    default = time_warm(lambda: dldenoise.denoise(noisy, SIGMA, refine=False, threads=THREADS))
    early_name = f"Barbara, 2 iterations: CoefROMP with 2 DUCs ({reused:.2f}) over OMP with 1"
    results = [
        (f"Barbara, defaults ({default.seconds:.2f} s)", psnr(clean, default.result), 29.65),
        ("Set12, defaults", np.mean([score(i) for i in load_images("set12").values()]), 29.45),
        (early_name, reused - plain, 0.15),
    ]
    rows = [[name, value, at_least(value, target)] for name, value, target in results]
    print_table(f"K-SVD without refinement, σ {SIGMA}", ["Case", "dB", "Target"], rows)


if __name__ == "__main__":
    for part in parser_of_parts(__doc__, quality, denoising, coding, efficiency).parse_args().parts:
        part(load_image(), add_noise(load_image(), SIGMA))
