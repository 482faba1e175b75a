"""A dictionary's atoms as a picture."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_INCHES = 8
_LEAST_DPI = 100


def atom_mosaic(atoms: np.ndarray) -> np.ndarray:
    """Lay atoms shaped (atoms, colours, height, width) out in a grid, as RGB from 0 to 1.

    Each atom is stretched to full contrast about mid-grey, which stands for zero. Atoms with two
    or four channels, which are not RGB, show them side by side in grey.
    """
    if atoms.shape[1] not in (1, 3):
        atoms = np.concatenate(list(atoms.swapaxes(0, 1)), axis=-1)[:, None]
    count, _, height, width = atoms.shape
    columns = min(count, math.ceil(math.sqrt(count * (height + 1) / (width + 1))))
    rows = math.ceil(count / columns)
    peaks = np.abs(atoms).max(axis=(1, 2, 3), keepdims=True)
    cells = np.zeros((rows * columns, height + 1, width + 1, 3), np.float32)
    cells[:count, 1:, 1:] = np.moveaxis(0.5 + 0.5 * (atoms / np.where(peaks > 0, peaks, 1)), 1, -1)
    grid = cells.reshape(rows, columns, height + 1, width + 1, 3).swapaxes(1, 2)
    return np.pad(grid.reshape(rows * (height + 1), -1, 3), ((0, 1), (0, 1), (0, 0)))


def draw_atoms(axes: Axes, atoms: np.ndarray, title: str) -> None:
    """Draw the mosaic of `atoms` on `axes`. The title is plain text, whatever it holds."""
    axes.imshow(atom_mosaic(atoms), interpolation="nearest")
    axes.set_title(title, parse_math=False)
    axes.set_axis_off()


def atoms_figure(atoms: np.ndarray, title: str) -> Figure:
    """A figure of the mosaic alone, fine enough to show every pixel of every atom."""
    mosaic_side = math.sqrt(len(atoms) * atoms.shape[1]) * (atoms.shape[2] + 1)
    dpi = max(_LEAST_DPI, min(600, math.ceil(2 * mosaic_side / _INCHES)))
    figure = Figure(figsize=(_INCHES, _INCHES + 0.3), dpi=dpi, layout="constrained")
    draw_atoms(figure.add_subplot(), atoms, title)
    return figure
