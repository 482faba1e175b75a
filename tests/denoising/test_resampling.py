"""Filters and changes of scale, against SciPy's."""

import numpy as np
import pytest
from scipy import ndimage

from dldenoise.denoising.holes import fill_smoothly
from dldenoise.denoising.resampling import binned, doubled, local, local_mean


@pytest.mark.parametrize("radius", [1, 2, 8])
def test_local_means_and_extremes(rng, radius):
    image, size = rng.random((2, 19, 24)), (1, 2 * radius + 1, 2 * radius + 1)
    np.testing.assert_allclose(local_mean(image, radius), ndimage.uniform_filter(image, size))
    assert np.array_equal(local(np.maximum, image, radius), ndimage.maximum_filter(image, size))


def test_halving_and_doubling(rng):
    image = rng.random((9, 12))
    np.testing.assert_allclose(binned(image, 2), image[:8].reshape(4, 2, 6, 2).mean(axis=(1, 3)))
    expected = ndimage.zoom(image, 2, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(doubled(image, (17, 24)), expected[:17])


def test_holes_in_a_slope_are_filled_close_to_it():
    slope = np.add.outer(np.arange(33.0), np.arange(40.0))
    filled = slope.copy()
    filled[5, 7] = filled[14:23, 20:31] = np.nan
    fill_smoothly(filled, np.isnan(filled))
    assert np.abs(filled - slope).max() < 4
