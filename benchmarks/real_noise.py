"""What dldenoise does with no options: to real noise, to white noise, and to clean pictures."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data, registration, restoration

import dldenoise
from benchmarks.common import (
    SAMPLES,
    add_noise,
    at_least,
    at_most,
    data_path,
    load_image,
    load_images,
    parser_of_parts,
    print_table,
    psnr,
    time_warm,
)
from benchmarks.simulator import Camera, micrograph, photograph

Pair = tuple[np.ndarray, np.ndarray]
TARGETS = {"cc15": 38.0, "fmd": 37.5}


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


def aligned(clean: np.ndarray, noisy: np.ndarray) -> np.ndarray:
    """A reference is the mean of many shots, and the subject may have drifted between them."""
    if clean.ndim == 3:
        return np.dstack([aligned(clean[..., at], noisy[..., at]) for at in range(3)])
    # Mirrored copies keep the edges from wrapping round.
    wide = [np.pad(image.astype(float), 16, mode="symmetric") for image in (noisy, clean)]
    shift = registration.phase_cross_correlation(*wide, upsample_factor=20, normalization=None)[0]
    return np.fft.ifft2(ndimage.fourier_shift(np.fft.fft2(wide[1]), shift)).real[16:-16, 16:-16]


def real() -> None:
    rows = []
    for name, pairs in real_sets():
        found = []
        for noisy, clean in pairs:
            result = denoise(noisy, dtype="float32")
            scores = [psnr(clean, image) for image in (noisy, usual_practice(noisy), result)]
            drift = abs(result.mean() / noisy.mean() - 1)
            found.append([*scores, psnr(aligned(clean, noisy), result), drift])
        before, usual, after, in_place, drifts = np.transpose(found)
        models = ", ".join(sorted({estimate(noisy).name for noisy, _ in pairs}))
        target = at_least(after.mean(), TARGETS[name]) if name in TARGETS else ""
        scores = before.mean(), usual.mean(), after.mean(), target, in_place.mean()
        extremes = np.min(after - before), f"{drifts.max():.2%}"
        rows.append([f"{name} ({len(pairs)})", models, *scores, *extremes])
    header = ["Images", "Model", "Noisy", "Wavelet sigma", "No options", "Target"]
    header += ["Reference aligned", "Least gain", "Mean moves"]
    print_table("Real noise, PSNR in dB", header, rows)


def white() -> None:
    images, rows, unclipped = list(load_images("set12").values()), [], {}
    for sigma, is_clipped in ((10, False), (25, False), (50, False), (25, True)):
        found = []
        for seed, image in enumerate(images):
            noisy = add_noise(image, sigma, seed)
            noisy = noisy.round().clip(0, 255).astype(np.uint8) if is_clipped else noisy
            error = 100 * abs(estimate(noisy).sigma / sigma - 1)
            found.append([error, *(psnr(image, denoise(noisy, told)) for told in (sigma, None))])
        error, given, measured = np.mean(found, axis=0)
        loss = unclipped.setdefault(sigma, given) - measured
        name, most = (f"{sigma}, clipped to 8 bits", 0.2) if is_clipped else (sigma, 0.05)
        rows.append([name, error, at_most(error, 3), given, measured, loss, at_most(loss, most)])
    header = ["Sigma", "Its error, %", "Target", "With --sigma", "No options", "Loss", "Target"]
    print_table("White noise on Set12, PSNR in dB", header, rows)


def clean() -> None:
    sets = {
        "grass, gravel, brick": [data.grass(), data.gravel(), data.brick()],
        "Set12": list(load_images("set12").values()),
        "BSD68": list(load_images("bsd68").values()),
        "CBSD68": list(load_images("cbsd68").values()),
    }
    rows = []
    for name, images in sets.items():
        scores = np.sort([psnr(image, denoise(image, dtype="float32") + 1e-3) for image in images])
        unharmed = f"{sum(scores >= 40)} of {len(scores)}"
        rows.append([name, np.median(scores), scores[0], at_least(scores[0], 40), unharmed])
    header = ["Pictures", "Median", "Least", "Target", "At least 40 dB"]
    print_table("Clean pictures: PSNR against the input, in dB", header, rows)


def cost() -> None:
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
        model, measuring = time_warm(partial(estimate, image))
        given, measured = (
            time_warm(partial(denoise, image, sigma)).seconds for sigma in (model.sigma, None)
        )
        seconds = (f"{each:.3f}" for each in (measuring, given, measured))
        target = at_most(measured / given, 2 if model.name == "correlated" else 1.25)
        rows.append([name, model.name, *seconds, measured / given, target])
    header = ["Image", "Model", "Measuring", "With --sigma", "No options", "Ratio", "Target"]
    print_table("The cost of measuring, in seconds", header, rows)


if __name__ == "__main__":
    for part in parser_of_parts(__doc__, real, white, clean, cost).parse_args().parts:
        part()
