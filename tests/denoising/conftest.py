"""Small pictures of each kind that `denoise` takes."""

from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.common import add_noise
from benchmarks.sequences import moving_scene
from dldenoise import denoise


class Case(NamedTuple):
    """A picture with white noise, and the options that go with it."""

    clean: np.ndarray
    noisy: np.ndarray
    sigma: float
    options: dict

    def denoise(self, image=None, sigma=None, **options):
        image = self.noisy if image is None else image
        return denoise(image, sigma or self.sigma, **self.options, **options)


@pytest.fixture(scope="session", params=["grey", "colour", "stack"])
def kind(request):
    return request.param


@pytest.fixture(scope="session", params=[True, False], ids=["refined", "unrefined"])
def case(request, kind, camera, astronaut):
    clean = {
        "grey": camera[100:172, 180:276],
        "colour": astronaut[60:108, 120:176],
        "stack": moving_scene(camera[60:220, 150:310, None], 4, 40)[..., 0],
    }[kind].astype(float)
    options = {"refine": request.param, "channel_axis": -1 if kind == "colour" else None}
    noisy = add_noise(clean, 20).astype(float)
    noisy.flags.writeable = False
    return Case(clean, noisy, 20.0, options)


@pytest.fixture(scope="session")
def result(case):
    """What the case gives with no further options."""
    return case.denoise()
