"""What `--incoherence` does to the atoms and to denoising."""

import numpy as np

from benchmarks.common import add_noise, load_images, print_table, psnr, time_warm
from dldenoise import denoise
from dldenoise.denoising.planning import make_plan
from dldenoise.settings import Settings
from dldenoise.sparse.coherence import coherence

SIGMA = 25
WEIGHTS = (0, 0.01, 0.1, 1)


def measure(clean, weight):
    noisy = add_noise(clean, SIGMA)
    atoms = make_plan(noisy, "YX", Settings(SIGMA, incoherence=weight)).parts[0].dictionary
    alone = denoise(noisy, SIGMA, incoherence=weight, refine=False)
    refined, seconds = time_warm(
        lambda: denoise(noisy, SIGMA, incoherence=weight), 1, warm_up=False
    )
    return *coherence(atoms), psnr(clean, alone), psnr(clean, refined), seconds


def main():
    images, rows = list(load_images("set12").values()), []
    measure(images[0], 1)
    for weight in WEIGHTS:
        largest, mean, *others = np.mean([measure(clean, weight) for clean in images], axis=0)
        rows.append([f"{weight:g}", f"{largest:.3f}", f"{mean:.3f}", *others])
    header = [
        "`--incoherence`",
        "Coherence",
        "Mean correlation",
        "`--no-refine`, dB",
        "Default, dB",
    ]
    print_table(f"Set12 at σ {SIGMA}, mean of each image's figure", [*header, "Seconds"], rows)


if __name__ == "__main__":
    main()
