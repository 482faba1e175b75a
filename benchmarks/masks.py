"""Missing pixels: `--mask` against scikit-image's biharmonic inpainting followed by denoising."""

from collections.abc import Callable

import numpy as np
from skimage.restoration import inpaint_biharmonic

import dldenoise
from benchmarks.common import add_noise, at_least, load_images, print_table, psnr

SIGMA = 10
Masker = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


def scattered(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return rng.random(shape) < 0.3


def columns(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return np.tile(rng.random(shape[1]) < 0.1, (shape[0], 1))


def blobs(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    squares = rng.random([-(-side // 6) for side in shape]) < 0.05
    return squares.repeat(6, axis=0).repeat(6, axis=1)[: shape[0], : shape[1]]


MASKS: dict[str, Masker] = {
    "30% of pixels": scattered,
    "10% of columns": columns,
    "5% in 6×6 squares": blobs,
}


def scores(clean: np.ndarray, masker: Masker, seed: int) -> tuple[float, float]:
    mask = masker(np.random.default_rng([seed, 1]), clean.shape)
    noisy = np.where(mask, 0, add_noise(clean, SIGMA, seed))
    peer = dldenoise.denoise(inpaint_biharmonic(noisy, mask), SIGMA)
    return psnr(clean, peer), psnr(clean, dldenoise.denoise(noisy, SIGMA, mask=mask))


def main() -> None:
    images, rows = load_images("set12").values(), []
    for name, masker in MASKS.items():
        peer, own = np.mean([scores(image, masker, seed) for seed, image in enumerate(images)], 0)
        rows.append((name, peer, own, own - peer, at_least(own - peer, 1) * (masker is scattered)))
    header = ("Missing", "Biharmonic, then denoised", "With the mask", "Gain", "Target")
    print_table(f"Set12, σ {SIGMA}: PSNR in dB", header, rows)


if __name__ == "__main__":
    main()
