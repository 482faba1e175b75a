"""The picture of `run --figure`: noisy, denoised, what was removed, a zoom and the atoms."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dldenoise.plots.atoms import draw_atoms

_PANEL_INCHES = 4
_ZOOM = 4
_SMALLEST_ZOOMED = 32


def comparison_figure(
    noisy: np.ndarray,
    denoised: np.ndarray,
    atoms: np.ndarray,
    *,
    title: str,
    captions: tuple[str, str] = ("Noisy", "Denoised"),
    shown_range: tuple[float, float] | None = None,
) -> Figure:
    """Draw two pictures shaped (height, width, 1 or 3). `shown_range` is black to white.

    Without it the contrast is stretched, as scientific pictures fill little of their type's range.
    """
    finite = np.isfinite(noisy) & np.isfinite(denoised)
    low, high = shown_range or np.percentile(denoised[finite] if finite.any() else 0, [0.2, 99.8])
    before, after = (
        (np.where(finite, pixels, low).astype(float) - low) / (high - low or 1)
        for pixels in (noisy, denoised)
    )
    removed = before - after
    spread = float(np.sqrt(np.mean(removed**2)))
    rows, columns = _busiest_window(after)

    height, width = after.shape[:2]
    aspect = min(max(height / width, 0.5), 1.5)
    size = (3 * _PANEL_INCHES, 2 * _PANEL_INCHES * aspect + 1)
    figure = Figure(figsize=size, dpi=max(100, 1.05 * width / _PANEL_INCHES), layout="constrained")
    figure.suptitle(title, parse_math=False)
    top, bottom = figure.subplots(2, 3)
    for whole, zoomed, pixels, caption in zip(top, bottom, (before, after), captions, strict=False):
        _draw(whole, pixels, caption)
        _draw(zoomed, pixels[rows, columns], f"{caption.split(',')[0]}, zoomed")
        corner = (columns.start - 0.5, rows.start - 0.5)
        sides = (columns.stop - columns.start, rows.stop - rows.start)
        whole.add_patch(Rectangle(corner, *sides, fill=False, edgecolor="gold"))
    caption = f"Removed, {spread * (high - low or 1):.3g} rms"
    _draw(top[2], 0.5 + removed / (6 * spread or 1), caption)
    draw_atoms(bottom[2], atoms, f"{len(atoms)} learned atoms")
    return figure


def _draw(axes: Axes, pixels: np.ndarray, caption: str) -> None:
    colours = np.broadcast_to(np.clip(pixels, 0, 1), (*pixels.shape[:2], 3))
    axes.imshow(colours, interpolation="nearest")
    axes.set_title(caption, parse_math=False)
    axes.set_axis_off()


def _busiest_window(pixels: np.ndarray) -> tuple[slice, slice]:
    """The crop with the most detail, where a denoiser has the most to lose."""
    spans = []
    for length in pixels.shape[:2]:
        side = min(length, max(_SMALLEST_ZOOMED, length // _ZOOM))
        starts = range(0, length - side + 1, max(1, side // 2))
        spans.append([slice(start, start + side) for start in starts])

    def detail(window: tuple[slice, slice]) -> float:
        return sum(float(np.abs(np.diff(pixels[window], axis=axis)).sum()) for axis in (0, 1))

    return max(((rows, columns) for rows in spans[0] for columns in spans[1]), key=detail)
