"""K-SVD denoising and `sparse_encode` against SPAMS, and their quality: `make bench-ksvd`."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

import dldenoise
from benchmarks.common import (
    add_noise,
    blas_kernels,
    fastest_blas,
    load_image,
    load_images,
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


def time_side(is_ours, noisy, problems):
    """The denoised picture and each problem's residual, with their times, and the BLAS kernels."""
    repeats = 5 if is_ours else 2
    if is_ours:
        timings = [time_warm(lambda: our_ksvd(noisy), repeats)] * 2
    else:
        timings = [time_warm(partial(spams_ksvd, noisy, skips), repeats) for skips in (False, True)]
    for (signals, atoms), (size, *_, sparsity) in zip(problems, CODING, strict=True):
        bound = 0.0 if sparsity else GAIN * SIGMA * size

        def encode(signals=signals, atoms=atoms, sparsity=sparsity, bound=bound):
            if not is_ours:
                return spams_encode(signals, atoms, sparsity, bound).T
            goal = {"n_nonzero_coefs": sparsity} if sparsity else {"max_error": bound}
            return dldenoise.sparse_encode(signals, atoms, threads=THREADS, **goal)

        codes, seconds = time_warm(encode, repeats)
        error = np.sqrt(np.mean(np.square(signals - codes @ atoms), dtype=float))
        timings.append((f"{error:.2f} rms, {codes.nnz / len(signals):.2f} atoms", seconds))
    return timings, blas_kernels()


def probe_spams():
    signals = np.random.default_rng(0).standard_normal((20_000, 64), np.float32)
    return time_warm(lambda: spams_encode(signals, signals[:256] / 8, 2)).seconds


def compare_speed(clean, noisy):
    problems = [coding_problem(noisy, *problem[:3]) for problem in CODING]
    sides = [
        run_isolated(time_side, is_ours, noisy, problems, environment=fastest_blas(probe)).result
        for is_ours, probe in [(True, None), (False, probe_spams)]
    ]
    names = [
        "Barbara: all patches, OMP, 1 DUC, 10 iterations",
        "The same, with NumPy keeping quiet patches from SPAMS",
    ]
    names += [
        f"Coding {count:,} on {size**2}×{atoms}, " + (f"{most} atoms" if most else "error bound")
        for size, atoms, count, most in CODING
    ]
    rows = []
    for name, ours, theirs in zip(names, sides[0][0], sides[1][0], strict=True):
        results = [
            r if isinstance(r, str) else f"{psnr(clean, r):.2f} dB" for r in (ours[0], theirs[0])
        ]
        times = f"{ours[1]:.3f}", f"{theirs[1]:.3f}", f"{theirs[1] / ours[1]:.1f}×"
        rows.append([name, *times, "≥ 5×" if len(rows) > 1 else "≥ 12×", *results])
    header = ["Job", "Ours, s", "SPAMS, s", "Ratio", "Target", "Our result", "SPAMS's result"]
    print_table(f"Against SPAMS: σ {SIGMA}, float32, {THREADS} threads", header, rows)
    print(f"BLAS, ours: {sides[0][1]}. SPAMS's side: {sides[1][1]}.\n")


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


def report_efficiency(noisy):
    times, ours, machine = run_isolated(time_kernels, noisy, environment=fastest_blas()).result
    rows = [
        [name, f"{one:.3f}", f"{two:.3f}", f"{one / two:.2f}×"]
        for name, (one, two) in times.items()
    ]
    print_table("Threads (target: 1.8×)", ["Job", "1 thread, s", "2 threads, s", "Gain"], rows)
    print(
        f"Coding, with only its correlations counted, does {ours / 1e9:.0f} GFLOP/s on one core: "
        f"{ours / machine:.0%} of a large matrix product's {machine / 1e9:.0f}.\n"
    )


def compare_quality(clean, noisy):
    def score(image, **options):
        options = {"refine": False, "threads": THREADS, **options}
        return psnr(image, dldenoise.denoise(add_noise(image, SIGMA), SIGMA, **options))

    early = {**PAPER, "iterations": 2, "gain": 1.1}
    reused, plain = (
        score(clean, pursuit=p, duc=n, **early) for p, n in [("coefromp", 2), ("omp", 1)]
    )
    default = time_warm(lambda: dldenoise.denoise(noisy, SIGMA, refine=False, threads=THREADS))
    lead = f"{reused - plain:.2f} ({reused:.2f} against {plain:.2f})"
    rows = [
        [f"Barbara, defaults ({default.seconds:.2f} s)", psnr(clean, default.result), 29.65],
        ["Set12, defaults", np.mean([score(i) for i in load_images("set12").values()]), 29.45],
        ["Barbara, 2 iterations: CoefROMP with 2 DUCs over OMP with 1", lead, 0.15],
    ]
    print_table(f"K-SVD without refinement, σ {SIGMA}", ["Case", "dB", "Target"], rows)


if __name__ == "__main__":
    barbara = load_image()
    compare_quality(barbara, add_noise(barbara, SIGMA))
    compare_speed(barbara, add_noise(barbara, SIGMA))
    report_efficiency(add_noise(barbara, SIGMA))
