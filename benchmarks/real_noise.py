"""What dldenoise does with no options: to real noise, to white noise, and to clean pictures.

Name some of the tables (real, white, clean, time) to print only those.
"""

import sys
from collections.abc import Iterator

import numpy as np
from PIL import Image
from skimage import data, restoration

import dldenoise
from benchmarks.common import (
    SAMPLES,
    add_noise,
    data_path,
    load_image,
    load_images,
    print_table,
    psnr,
    time_warm,
)
from benchmarks.simulator import Camera, micrograph, photograph

Pair = tuple[np.ndarray, np.ndarray]


def colour_axis(image: np.ndarray) -> int | None:
    return -1 if image.ndim == 3 else None


def denoise(image: np.ndarray, sigma: float | None = None, **options) -> np.ndarray:
    return dldenoise.denoise(image, sigma, channel_axis=colour_axis(image), **options)


def estimate(image: np.ndarray):
    return dldenoise.estimate_noise(image, channel_axis=colour_axis(image))


def usual_practice(image: np.ndarray) -> np.ndarray:
    """Our own denoiser, told that the noise is white and as strong as wavelets read it."""
    sigma = restoration.estimate_sigma(image, average_sigmas=True, channel_axis=colour_axis(image))
    return denoise(image, sigma)


def real_sets() -> Iterator[tuple[str, list[Pair]]]:
    for name in ("cc15", "fmd"):
        if folder := data_path(name):
            files = zip(
                *(sorted((folder / kind).iterdir()) for kind in ("noisy", "clean")), strict=True
            )
            yield name, [tuple(np.asarray(Image.open(path)) for path in pair) for pair in files]
        else:
            print(f"No {name}/noisy and {name}/clean in the data folder: that row is left out.\n")
    random = np.random.default_rng(0)
    colour, grey = (np.asarray(Image.open(SAMPLES / f"{n}.png")) for n in ("astronaut", "camera"))
    yield "simulated camera", [photograph(colour, Camera(), random)]
    yield "simulated microscope", [micrograph(grey, random, photons=20)]


def real_noise() -> None:
    rows = []
    for name, pairs in real_sets():
        results = [denoise(noisy, dtype="float32") for noisy, _ in pairs]
        before, usual, after = np.transpose(
            [
                [psnr(clean, image) for image in (noisy, usual_practice(noisy), result)]
                for (noisy, clean), result in zip(pairs, results, strict=True)
            ]
        )
        drift = max(abs(a.mean() / b.mean() - 1) for a, (b, _) in zip(results, pairs, strict=True))
        models = ", ".join(sorted({estimate(noisy).name for noisy, _ in pairs}))
        scores = before.mean(), usual.mean(), after.mean(), np.min(after - before)
        rows.append([f"{name} ({len(pairs)})", models, *scores, f"{drift:.2%}"])
    header = ["Images", "Model", "Noisy", "Wavelet sigma", "No options", "Least gain", "Mean moves"]
    print_table("Real noise, PSNR in dB", header, rows)


def white_noise() -> None:
    images, rows = list(load_images("set12").values()), []
    for sigma, is_clipped in ((10, False), (25, False), (50, False), (25, True)):
        found = []
        for seed, clean in enumerate(images):
            noisy = add_noise(clean, sigma, seed)
            noisy = noisy.round().clip(0, 255).astype(np.uint8) if is_clipped else noisy
            error = abs(estimate(noisy).sigma / sigma - 1)
            found.append([error, psnr(clean, denoise(noisy, sigma)), psnr(clean, denoise(noisy))])
        error, given, measured = np.mean(found, axis=0)
        rows.append(
            [f"{sigma}{', clipped to 8 bits' * is_clipped}", f"{error:.1%}", given, measured]
        )
    header = ["Sigma", "Mean error of the estimate", "With --sigma", "No options"]
    print_table("White noise on Set12, PSNR in dB", header, rows)


def clean_pictures() -> None:
    sets = {
        "grass, gravel, brick": [data.grass(), data.gravel(), data.brick()],
        "Set12": list(load_images("set12").values()),
        "CBSD68, every fourth": list(load_images("cbsd68").values())[::4],
    }
    rows = []
    for name, images in sets.items():
        scores = np.sort([psnr(image, denoise(image, dtype="float32")) for image in images])
        rows.append([name, scores[0], np.median(scores), f"{sum(scores >= 40)} of {len(scores)}"])
    header = ["Pictures", "Least", "Median", "At least 40 dB"]
    print_table("Clean pictures: PSNR against the input, in dB", header, rows)


def timings() -> None:
    random = np.random.default_rng(0)
    grey, colour = load_image(), data.astronaut()
    cases = {
        "512×512 grey": add_noise(grey, 25),
        "128×128 grey": add_noise(grey[:128, :128], 25),
        "512×512 microscope": micrograph(grey, random, photons=20)[0],
        "512×512 camera": photograph(colour, Camera(), random)[0],
    }
    rows = []
    for name, image in cases.items():
        model, measuring = time_warm(lambda image=image: estimate(image))
        given, measured = (
            time_warm(lambda image=image, sigma=sigma: denoise(image, sigma), 2).seconds
            for sigma in (model.sigma, None)
        )
        rows.append([name, model.name, *(f"{s:.3f}" for s in (measuring, given, measured))])
    header = ["Image", "Model", "Measuring", "With --sigma", "No options"]
    print_table("The cost of measuring, in seconds", header, rows)


if __name__ == "__main__":
    tables = {"real": real_noise, "white": white_noise, "clean": clean_pictures, "time": timings}
    for table in sys.argv[1:] or tables:
        tables[table]()
