import numpy as np
import pytest
from scipy import ndimage

from benchmarks.simulator import Camera, photograph


@pytest.fixture(scope="session")
def scene(camera):
    """A clean grey picture of 256×256 with flat sky, edges and grass."""
    return camera.reshape(256, 2, 256, 2).mean(axis=(1, 3))


@pytest.fixture(scope="session")
def photo(astronaut):
    """A simulated camera's 8-bit shot, and the same without noise."""
    return photograph(astronaut[:224, :224], Camera(), np.random.default_rng(0))


@pytest.fixture(scope="session")
def noisy_by_model(scene, photo):
    """A float64 picture, shaped (H, W, colours), with each kind of noise."""
    rng = np.random.default_rng(1)
    smeared = ndimage.gaussian_filter(rng.normal(0, 30, scene.shape), 0.8)
    return {
        "white": rng.normal(scene, 12)[..., None],
        "poisson": rng.normal(3 * rng.poisson(scene / 3), 2)[..., None],
        "correlated": photo[0].astype(float),
        "correlated grey": (scene + smeared)[..., None],
    }
