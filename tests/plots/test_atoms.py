import io

import numpy as np
import pytest

from dldenoise.plots.atoms import atom_mosaic, atoms_figure


def test_atoms_appear_in_reading_order_at_full_contrast():
    atoms = np.zeros((3, 1, 2, 2))
    atoms[0, 0] = [[1, -1], [0, 0.5]]
    atoms[2, 0] = [[0, 0], [-0.01, 0]]
    mosaic = atom_mosaic(atoms)
    assert mosaic.shape == (7, 7, 3)
    np.testing.assert_allclose(mosaic[1:3, 1:3, 0], [[1, 0], [0.5, 0.75]])
    np.testing.assert_allclose(mosaic[1:3, 4:6], 0.5)
    np.testing.assert_allclose(mosaic[4:6, 1:3, 2], [[0.5, 0.5], [0, 0.5]])


def test_colour_atoms_keep_their_colour():
    red = np.zeros((1, 3, 2, 2))
    red[0, 0] = 0.5
    np.testing.assert_allclose(atom_mosaic(red)[1, 1], [1, 0.5, 0.5])


@pytest.mark.parametrize("colours", [2, 4])
def test_other_channels_stand_side_by_side(colours):
    assert atom_mosaic(np.ones((1, colours, 3, 3))).shape == (5, 3 * colours + 2, 3)


def test_a_title_is_never_read_as_mathematics():
    picture = io.BytesIO()
    atoms_figure(np.ones((4, 1, 3, 3)), r"$\broken{$.npz").savefig(picture, format="png")
    assert picture.getvalue().startswith(b"\x89PNG")
