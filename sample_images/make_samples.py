"""Make the sample images from those that come with scikit-image."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from benchmarks.simulator import Camera, photograph

SIGMA = 25
CROPS = {
    "camera": np.s_[:, :],
    "brick": np.s_[:256, :256],
    "astronaut": np.s_[:320, 60:380],
    "coffee": np.s_[40:296, 150:406],
}


def main() -> None:
    folder = Path(__file__).parent
    for seed, (name, crop) in enumerate(CROPS.items()):
        clean = getattr(data, name)()[crop]
        noisy = clean + np.random.default_rng(seed).normal(0, SIGMA, clean.shape)
        noisy = noisy.round().clip(0, 255).astype(np.uint8)
        Image.fromarray(clean).save(folder / f"{name}.png", optimize=True)
        Image.fromarray(noisy).save(folder / f"{name}-noisy.png", optimize=True)
    scene = data.rocket()[90:410, 160:480]
    noisy, clean = photograph(scene, Camera(full_well=400), np.random.default_rng(0))
    Image.fromarray(clean.round().astype(np.uint8)).save(folder / "rocket.png", optimize=True)
    Image.fromarray(noisy).save(folder / "rocket-noisy.png", optimize=True)


if __name__ == "__main__":
    main()
