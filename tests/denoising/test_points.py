"""Stars and hot pixels."""

import numpy as np
import pytest

from benchmarks.flux import hot_pixel_loss, star_flux


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize(("peak", "width"), [(10, 0.7), (10, 1.2), (10, 3), (1000, 1.2)])
def test_stars_keep_their_flux(peak, width, refine):
    assert star_flux(peak, width, count=8, refine=refine) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("refine", [True, False])
def test_a_hot_pixel_leaves_the_others_alone(camera, refine):
    assert np.abs(hot_pixel_loss(camera[60:316, 140:396], refine=refine)) < 0.02
