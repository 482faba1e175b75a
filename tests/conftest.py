"""Fixtures for every test. Scores and noise come from `benchmarks.common`."""

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from benchmarks.common import SAMPLES, data_path

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def camera():
    """A clean 512×512 grey picture, uint8 and read-only."""
    return np.asarray(Image.open(SAMPLES / "camera.png"))


@pytest.fixture(scope="session")
def astronaut():
    """A clean 320×320 RGB picture, uint8 and read-only."""
    return np.asarray(Image.open(SAMPLES / "astronaut.png"))


@pytest.fixture(scope="session")
def public_data():
    """`public_data("set12")` is that path under $DLDENOISE_DATA, or skips the test."""
    return lambda name: data_path(name) or pytest.skip(f"DLDENOISE_DATA has no {name}")
