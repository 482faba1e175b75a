"""Write a figure to a file. Light to import, so that a name can be checked before the work."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from dldenoise.errors import OptionError
from dldenoise.files.atomic import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".pdf", ".svg")


def check_figure_name(path: Path) -> None:
    if path.suffix.lower() not in _EXTENSIONS:
        raise OptionError(f"{path}: a figure's name must end in one of {', '.join(_EXTENSIONS)}")


def save_figure(figure: Figure, path: Path) -> None:
    """Write in one atomic step, in the format that the extension names."""
    with atomic_path(path) as temporary, warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, which says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(temporary)
