"""The three presets beside BM3D and non-local means: `make bench-presets`.

Name some parts to run only those. `speed` also draws results/quality-against-time.png.
"""

import itertools
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import (
    DLDENOISE,
    add_noise,
    at_least,
    blas_kernels,
    fastest_blas,
    load_image,
    load_images,
    parser_of_parts,
    print_table,
    psnr,
    results_path,
    run_command,
    run_isolated,
    time_warm,
)

SIGMA, THREADS = 25, 2
SPEED_TARGETS = {"fast": 40, "balanced": 10, "best": 2}
QUALITY_TARGETS = {
    ("set12", 15): {"balanced": 32.70},
    ("set12", 25): {"fast": 29.95, "balanced": 30.27, "best": 30.44},
    ("set12", 50): {"balanced": 27.05},
    ("bsd68", 25): {"balanced": 28.85, "best": 29.00},
    ("cbsd68", 25): {"balanced": 31.00, "best": 31.24},
}
BM3D_SCRIPT = """
import sys, bm3d, numpy, PIL.Image
noisy = numpy.asarray(PIL.Image.open(sys.argv[1])) / 255
result = (bm3d.bm3d if noisy.ndim == 2 else bm3d.bm3d_rgb)(noisy, float(sys.argv[2]) / 255)
PIL.Image.fromarray((255 * result).clip(0, 255).round().astype("uint8")).save(sys.argv[3])
"""


# Each side imports its own library, so that its peak memory is its own.
def ours(noisy, sigma=SIGMA, threads=THREADS, **options):
    import dldenoise

    axis = -1 if noisy.ndim == 3 else None
    return dldenoise.denoise(noisy, sigma, channel_axis=axis, threads=threads, **options)


def block_matching(noisy):
    import bm3d

    return 255 * (bm3d.bm3d if noisy.ndim == 2 else bm3d.bm3d_rgb)(noisy / 255, SIGMA / 255)


def non_local_means(noisy):
    from skimage.restoration import denoise_nl_means

    axis = -1 if noisy.ndim == 3 else None
    return denoise_nl_means(noisy, 5, 6, 0.6 * SIGMA, sigma=SIGMA, channel_axis=axis)


METHODS = {
    "bm3d": block_matching,
    "non-local means": non_local_means,
    "--no-refine": partial(ours, refine=False),
    **{quality: partial(ours, quality=quality) for quality in SPEED_TARGETS},
}


def pictures():
    from skimage.data import astronaut

    return {"grey": load_image(), "colour": astronaut()}


def time_method(method, noisy, repeats):
    method(noisy[:64, :64])
    return time_warm(partial(method, noisy), repeats, warm_up=False), blas_kernels()


def speed(blas):
    from skimage.metrics import structural_similarity

    points = {}
    for kind, clean in pictures().items():
        rows, noisy = [], add_noise(clean, SIGMA)
        for name, method in METHODS.items():
            repeats = 2 if name == "bm3d" else 5
            run = run_isolated(time_method, method, noisy, repeats, environment=blas)
            (result, seconds), kernels = run.result
            points[kind, name] = seconds, psnr(clean, result)
            ratio, axis = points[kind, "bm3d"][0] / seconds, -1 if kind == "colour" else None
            ssim = structural_similarity(
                clean.astype(float), result.clip(0, 255), data_range=255, channel_axis=axis
            )
            figures = f"{ssim:.4f}", f"{seconds:.3f}", round(run.peak_bytes / 1e6), f"{ratio:.1f}×"
            verdict = at_least(ratio, SPEED_TARGETS[name]) if name in SPEED_TARGETS else ""
            rows.append([name, points[kind, name][1], *figures, verdict])
        header = ["Method", "PSNR", "SSIM", "Seconds", "Peak MB", "Against bm3d", "Target"]
        print_table(f"512×512 {kind}, σ {SIGMA}, {THREADS} threads, warm", header, rows)
    print(f"BLAS: {kernels}. Plot: {plot(points)}\n")


def plot(points):
    from matplotlib.figure import Figure

    figure = Figure((9, 3.6), layout="constrained")
    panels = dict(zip(("grey", "colour"), figure.subplots(1, 2), strict=True))
    for (kind, name), point in points.items():
        panels[kind].plot(*point, "o", color="C1" if name in list(METHODS)[:2] else "C0")
        panels[kind].annotate(name, point, xytext=(0, 6), textcoords="offset points", ha="center")
    for kind, panel in panels.items():
        title = f"512×512 {kind}, σ {SIGMA}"
        panel.set(xscale="log", xlabel="Seconds", ylabel="PSNR, dB", title=title)
        panel.margins(0.15)
        panel.grid(alpha=0.3)
    figure.savefig(path := results_path("quality-against-time.png"))
    return path


def process(blas):
    from PIL import Image

    rows = []
    for kind, clean in pictures().items():
        with tempfile.TemporaryDirectory() as folder:
            noisy, output = Path(folder, "noisy.png"), Path(folder, "output.png")
            Image.fromarray(add_noise(clean, SIGMA).clip(0, 255).round().astype("u1")).save(noisy)
            commands = [
                (4, [*DLDENOISE, "run", noisy, "--sigma", SIGMA, "-o", output, "--quiet"]),
                (1, [sys.executable, "-c", BM3D_SCRIPT, noisy, SIGMA, output]),
            ]
            cells = []
            for repeats, command in commands:
                cells.append(min(run_command(command, blas).seconds for _ in range(repeats)))
                cells.append(psnr(clean, np.asarray(Image.open(output))))
        rows.append([kind, *cells, f"{cells[2] / cells[0]:.1f}×", at_least(cells[2] / cells[0], 5)])
    header = ["Picture", "Ours, s", "PSNR", "bm3d, s", "PSNR", "Ratio", "Target"]
    print_table("Whole process, from an 8-bit PNG to another", header, rows)


def time_threads(noisy, quality):
    """One thread, two threads, and two pictures on a thread each. Taking turns evens out drift."""
    call = partial(ours, noisy, SIGMA, quality=quality)
    with ThreadPoolExecutor(2) as pool:
        ways = [partial(call, 1), partial(call, 2), lambda: list(pool.map(call, (1, 1)))]
        return np.min([[time_warm(way, 1, warm_up=False)[1] for way in ways] for _ in range(6)], 0)


def threads(blas):
    rows = []
    for (kind, clean), quality in itertools.product(pictures().items(), ("fast", "balanced")):
        run = run_isolated(time_threads, add_noise(clean, SIGMA), quality, environment=blas)
        one, two, pair = run.result
        times = f"{one:.3f}", f"{two:.3f}"
        rows.append(
            [f"{kind}, {quality}", *times, one / two, at_least(one / two, 1.8), 2 * one / pair]
        )
    header = ["512×512", "1 thread, s", "2 threads, s", "Gain", "Target", "Gain on two pictures"]
    print_table("Threads", header, rows)


def mean_psnr(name, sigma, **options):
    return np.mean(
        [
            psnr(clean, ours(add_noise(clean, sigma, seed), sigma, **options))
            for seed, clean in enumerate(load_images(name).values())
        ]
    )


def quality(_):
    rows = []
    for (name, sigma), targets in QUALITY_TARGETS.items():
        rows.append([f"{name}, σ {sigma}"])
        for preset in SPEED_TARGETS:
            score = mean_psnr(name, sigma, quality=preset)
            verdict = f" ({at_least(score, targets[preset])})" if preset in targets else ""
            rows[-1].append(f"{score:.2f}{verdict}")
    print_table("Mean PSNR", ["Set", *SPEED_TARGETS], rows)


def learning(_):
    rows = []
    for preset in SPEED_TARGETS:
        rows.append([preset])
        for refine in (False, True):
            score = partial(mean_psnr, "set12", SIGMA, quality=preset, refine=refine)
            rows[-1].append(f"{score() - score(iterations=0):+.3f}")
    header = ["Preset", "With --no-refine, dB", "Refined, dB"]
    print_table(f"Gain over --iterations 0 on set12, σ {SIGMA}", header, rows)


if __name__ == "__main__":
    parts = parser_of_parts(__doc__, speed, process, threads, quality, learning).parse_args().parts
    # Every side multiplies with NumPy's BLAS, if with any.
    environment = fastest_blas()
    for part in parts:
        part(environment)
