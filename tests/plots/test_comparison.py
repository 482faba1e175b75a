import numpy as np
import pytest

from dldenoise.plots.comparison import comparison_figure


@pytest.mark.parametrize("shape", [(1, 64, 1), (200, 160, 3)])
def test_the_panels_show_what_they_are_called(rng, shape):
    denoised = np.full(shape, 100.0)
    denoised[-30:, -30:] += rng.normal(0, 30, denoised[-30:, -30:].shape)
    noisy = denoised + 10
    noisy[0, 0] = np.nan
    atoms = rng.normal(size=(9, shape[2], 4, 4))
    figure = comparison_figure(noisy, denoised, atoms, title="t", shown_range=(0, 255))
    panels = {axes.get_title(): axes.images[0].get_array() for axes in figure.axes}
    assert list(panels)[:2] == ["Noisy", "Denoised"]
    assert "9 learned atoms" in panels
    assert panels["Denoised"][0, 1, 0] == pytest.approx(100 / 255)
    assert panels["Noisy"][0, 1, 0] == pytest.approx(110 / 255)
    assert panels["Denoised, zoomed"].std() > panels["Denoised"].std()
