"""Small bright things: the flux of stars, of a flash in one frame, and a hot pixel's harm."""

import numpy as np

from benchmarks.common import (
    add_noise,
    at_least,
    at_most,
    load_images,
    parser_of_parts,
    print_table,
    psnr,
)
from benchmarks.sequences import moving_scene
from dldenoise import denoise

SIGMA = 10
SPACING = 32


def spot(side: int, centre: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian of unit height, and an aperture that holds 96% of its flux or more."""
    distances = np.hypot(*(np.indices((side, side)) - np.reshape(centre, (2, 1, 1))))
    return np.exp(-((distances / width) ** 2) / 2), distances <= max(2.5 * width, 2)


def star_flux(peak: float, width: float, count: int = 16, **options) -> float:
    """The share of their aperture flux that count × count stars keep. `peak` is in sigmas."""
    centres = SPACING / 2 + np.random.default_rng(1).uniform(-4, 4, (count, count, 2))
    spots = [[spot(SPACING, centre, width) for centre in row] for row in centres]
    stars, apertures = (np.block([[each[i] for each in row] for row in spots]) for i in (0, 1))
    noisy = add_noise(100 + SIGMA * peak * stars, SIGMA)
    result = denoise(noisy, SIGMA, **options)
    return float((result - 100)[apertures].sum() / (noisy - 100)[apertures].sum())


def hot_pixel_loss(clean: np.ndarray, seed: int = 0, **options) -> float:
    """The dB that a pixel of 65535 costs all the others."""
    noisy = add_noise(clean, SIGMA, seed)
    hot = noisy.copy()
    hot[tuple(np.random.default_rng(seed).integers(clean.shape))] = 65535
    others = hot == noisy
    without, with_it = (denoise(image, SIGMA, **options)[others] for image in (noisy, hot))
    return psnr(clean[others], without) - psnr(clean[others], with_it)


def flash_flux(
    clean: np.ndarray, peak: float, width: float, seed: int = 0, **options
) -> np.ndarray:
    """The share of a spot's flux in each frame of the result. It was added to the middle one."""
    side = clean.shape[-1]
    light, aperture = spot(side, np.random.default_rng(seed).uniform(0.3, 0.7, 2) * side, width)
    noisy = add_noise(clean, 25, seed)
    flash = np.zeros_like(noisy)
    flash[len(flash) // 2] = 25 * peak * light
    gained = denoise(noisy + flash, 25, **options) - denoise(noisy, 25, **options)
    return gained[:, aperture].sum(axis=1, dtype=float) / flash[:, aperture].sum()


def stars() -> None:
    widths, rows = (0.7, 1.2, 2, 3), []
    for peak in (3, 5, 10, 30, 1000):
        kept = [100 * star_flux(peak, width) for width in widths]
        worst = max(abs(share - 100) for share in kept)
        rows.append((f"{peak}σ", *(f"{k:.1f}" for k in kept), at_most(worst, 2) * (peak >= 10)))
    header = ("Peak", *(f"Width {width:g}" for width in widths), "Error")
    print_table("Stars: aperture flux that is kept, in %", header, rows)


def hot_pixel() -> None:
    losses = [
        hot_pixel_loss(image, seed) for seed, image in enumerate(load_images("set12").values())
    ]
    rows = [(f"{np.mean(losses):.3f}", f"{max(losses):.3f}", at_most(max(losses), 0.02))]
    print_table(f"Set12, σ {SIGMA}: dB lost to one hot pixel", ("Mean", "Worst", "Target"), rows)


def flashes() -> None:
    pictures = list(load_images("set12").values())[:6]
    scenes = [moving_scene(picture[..., None] * 1.0, 7, 96)[..., 0] for picture in pictures]
    rows = []
    for peak, width in ((10, 0.7), (4, 1.5), (10, 1.5), (4, 3), (2, 8)):
        shares = 100 * np.array([flash_flux(s, peak, width, seed) for seed, s in enumerate(scenes)])
        kept, leaked = shares[:, 3].mean(), np.delete(shares, 3, axis=1).mean(axis=0).max()
        rows.append(
            (f"{peak}σ", f"{width:g}", kept, shares[:, 3].min(), leaked, at_least(kept, 90))
        )
    header = ("Peak", "Width", "Kept", "At worst", "In another frame", "Target")
    print_table("A spot in one frame of seven, σ 25: flux in %", header, rows)


if __name__ == "__main__":
    for part in parser_of_parts(__doc__, stars, hot_pixel, flashes).parse_args().parts:
        part()
