"""A classifier's confusion matrix as a picture."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

_MOST_NAMED, _MOST_NUMBERED, _LONGEST_NAME = 60, 20, 24


def confusion_figure(counts: np.ndarray, classes: Sequence[str], title: str) -> Figure:
    """Rows are the true classes. The names and the title are plain text, whatever they hold."""
    side = min(max(0.3 * len(classes), 5), 12)
    figure = Figure(figsize=(side + 2, side + 1), layout="constrained")
    axes = figure.add_subplot()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    # The square root makes rare errors visible.
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="nearest")
    figure.colorbar(image, label="Share of the true class", shrink=0.7)
    axes.set(xlabel="Predicted", ylabel="True")
    axes.set_title(title, parse_math=False)
    if len(classes) <= _MOST_NAMED:
        names = [name[:_LONGEST_NAME] for name in classes]
        rotation = 90 if max(map(len, names)) > 2 else 0
        axes.set_xticks(range(len(names)), names, parse_math=False, rotation=rotation)
        axes.set_yticks(range(len(names)), names, parse_math=False)
    if len(classes) <= _MOST_NUMBERED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.3 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    return figure
