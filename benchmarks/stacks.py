"""A moving sequence: as a stack, frame by frame, and with BM4D. `make bench-stacks`."""

from functools import partial

import numpy as np

import dldenoise
from benchmarks.common import (
    add_noise,
    at_least,
    at_most,
    fastest_blas,
    load_image,
    print_table,
    psnr,
    run_isolated,
    time_warm,
)
from benchmarks.sequences import moving_scene

SIGMA, FRAMES, SIDE, THREADS = 25, 16, 256, 2


def as_stack(noisy, quality="balanced"):
    return dldenoise.denoise(noisy, SIGMA, quality=quality, threads=THREADS)


def frame_by_frame(noisy):
    return np.stack([as_stack(frame) for frame in noisy])


def block_matching(noisy):
    import bm4d

    return 255 * np.moveaxis(bm4d.bm4d(np.moveaxis(noisy, 0, -1) / 255, SIGMA / 255), -1, 0)


def time_method(method, noisy, repeats):
    method(noisy[:, :32, :32])
    return time_warm(partial(method, noisy), repeats, warm_up=False)


def main():
    clean = moving_scene(load_image()[..., None].astype(float), FRAMES, SIDE)[..., 0]
    noisy, blas = add_noise(clean, SIGMA), fastest_blas()
    methods = {
        "Stack": as_stack,
        "Stack, fast": partial(as_stack, quality="fast"),
        "Stack, best": partial(as_stack, quality="best"),
        "Frame by frame": frame_by_frame,
        "bm4d": block_matching,
    }
    scores, times = {}, {}
    for name, method in methods.items():
        run = run_isolated(time_method, method, noisy, 1 if name == "bm4d" else 2, environment=blas)
        scores[name], times[name] = psnr(clean, run.result.result), run.result.seconds
    title = f"{FRAMES} frames of {SIDE}×{SIDE}, σ {SIGMA}, a pan of 1.5 pixels and a moving disc"
    print_table(title, ["Method", "PSNR", "Seconds"], [[n, scores[n], times[n]] for n in methods])
    gain, lead = (scores["Stack"] - scores[name] for name in ("Frame by frame", "bm4d"))
    cost, ratio = times["Stack"] / times["Frame by frame"], times["bm4d"] / times["Stack"]
    rows = [
        ["Gain over frame by frame, dB", gain, at_least(gain, 2)],
        ["Time over frame by frame", cost, at_most(cost, 2)],
        ["Gain over bm4d, dB", lead, at_least(lead, 0)],
        ["Times faster than bm4d", ratio, at_least(ratio, 10)],
    ]
    print_table("The default preset on that stack", ["What", "Measured", "Target"], rows)


if __name__ == "__main__":
    main()
