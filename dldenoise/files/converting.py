"""What changes when a picture is written in another format or type, and when that is refused."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dldenoise.errors import OutputError
from dldenoise.files.formats import FORMATS, OUTPUT_MARK, Format, format_named, split_name
from dldenoise.files.lazy import LazyArray
from dldenoise.files.picture import MAX_WHOLE_BYTES, Picture, Series
from dldenoise.files.tiff_tags import exif_orientation
from dldenoise.rounding import cast

_METADATA_NAMES = {
    "icc": "ICC profile",
    "exif": "EXIF",
    "xmp": "XMP",
    "dpi": "DPI",
    "durations": "frame timing",
    "spacing": "pixel size",
    "levels": "pyramid levels",
    "blank": "no-data value",
}
_LONGEST_JPEG_SEGMENT = 65500


@dataclass(frozen=True)
class Target:
    """The file that a writer's temporary path will become."""

    path: Path
    format: Format
    dtype: np.dtype | None  # if the user chose one
    is_conversion: bool

    def wants_ome(self, series: Series) -> bool:
        """Whether a new TIFF or Zarr is named as OME, or has something to say that needs OME."""
        has_levels = series.levels and self.format.name == "Zarr"
        return _is_named_ome(self.path) or bool(series.spacing or has_levels)


def _is_named_ome(path: Path) -> bool:
    return split_name(path)[1].lower().startswith(".ome.")


def choose_target(picture: Picture, path: Path, dtype: str | np.dtype | None) -> Target:
    """A path with the input's own extension keeps the input's format, whatever its name says."""
    extension = split_name(path)[1].lower()
    own = FORMATS.get(picture.format)
    is_own = extension == (split_name(picture.path)[1].lower() or OUTPUT_MARK)
    found = own if own and is_own else format_named(path)
    if found is None:
        known = ", ".join(each.extensions[0] for each in FORMATS.values())
        raise OutputError(f"cannot write {path}: its extension must be one of {known}")
    chosen = None if dtype is None or str(dtype) == "same" else np.dtype(dtype)
    becomes_ome = _is_named_ome(path) and not (is_own or picture.is_ome)
    return Target(path, found, chosen, found is not own or becomes_ome)


def stored_dtype(series: Series, target: Target) -> np.dtype | None:
    """The type that a series is written in, or None if it is stored just as it was."""
    if series.is_copied or (target.dtype == series.dtype and not series.scaling):
        return None
    if target.dtype is None and series.scaling and target.is_conversion:
        return np.result_type(series.dtype, np.float32)
    return target.dtype


def check_fit(picture: Picture, target: Target) -> list[str]:
    """Refuse to cut depth, pages, colours or alpha, and name the metadata that stays behind."""
    kind = target.format
    for series in picture.series:
        if loss := _loss(picture, series, target):
            raise OutputError(f"cannot write {target.path}: {kind.name} {loss}; write a .tif")
    notes = ["a GIF holds 256 colours a frame, so it is requantised"] if kind.name == "GIF" else []
    if not target.is_conversion:
        return notes
    lost = [
        name
        for field, name in _METADATA_NAMES.items()
        if any(_is_lost(owner, field, kind) for owner in (picture, *picture.series))
    ]
    if lost := lost + picture.own_metadata:
        notes.append(f"not carried over to {kind.name}: {', '.join(lost)}")
    if _turn(picture, target) > 1:
        notes.append(f"{kind.name} has no orientation tag, so the pixels are turned upright")
    return notes


def _is_lost(owner: object, field: str, kind: Format) -> bool:
    value = getattr(owner, field, None)
    if kind.name == "JPEG" and field in ("exif", "xmp") and value:
        return len(value) > _LONGEST_JPEG_SEGMENT
    return field not in kind.metadata and (bool(value) or value == 0)


def _loss(picture: Picture, series: Series, target: Target) -> str | None:
    kind, series = target.format, _with_colours(series)
    dtype = (stored_dtype(series, target) or series.dtype).name
    if not kind.holds(dtype):
        return f"cannot hold {dtype} pixels"
    if not target.is_conversion:
        return None
    if len(picture.series) > 1 and kind.pages != "series":
        return f"cannot hold {len(picture.series)} separate images"
    is_animation = kind.pages == "animation" and picture.durations
    if series.frames > 1 and kind.pages not in ("stack", "series") and not is_animation:
        return f"cannot hold {series.frames} pages or channels"
    if series.model not in (*kind.models, "inverted grey"):
        return f"cannot hold {series.model} colours"
    colours = series.samples - len(series.alpha)
    if kind.dtypes and (colours != (1 if "grey" in series.model else len(series.model))):
        return f"cannot hold {colours} channels"
    if series.alpha and not (kind.alpha and (len(series.alpha) == 1 or kind.streams)):
        return "cannot hold alpha"
    if kind.name == "GIF" and series.alpha:
        alpha = series.as_frames()[..., -1]
        if ((alpha > 0) & (alpha < 255)).any():
            return "cannot hold partly transparent alpha"
    side = max(series.shape[series.axes.index(axis)] for axis in "YX")
    if kind.longest_side and side > kind.longest_side:
        return f"cannot hold a side of over {kind.longest_side} pixels"
    if series.nbytes > MAX_WHOLE_BYTES and not kind.streams:
        return f"is written in one piece, and {series.nbytes / 1e9:.1f} GB is too much"
    if kind.name in ("TIFF", "Zarr") and target.wants_ome(series):
        axes = series.ome_axes or ""
        if not axes or (kind.name == "Zarr" and ({*"SC"} <= {*axes} or series.alpha)):
            return f"cannot hold axes {series.axes}{' with alpha' * bool(series.alpha)} as OME"
    if kind.name == "Netpbm":
        wanted = {".pbm": (1, True), ".pgm": (1, False), ".ppm": (3, False)}
        count, is_binary = wanted.get(target.path.suffix.lower(), (3, False))
        if colours > count or (is_binary and dtype != "bool"):
            return f"cannot hold {dtype} {series.model} pixels in a {target.path.suffix} file"
    return None


def _with_colours(series: Series) -> Series:
    """Colours that the user had denoised apart are still colours, and alpha is still alpha."""
    stored = series.as_stored()
    is_apart = "S" in stored.axes and series.axes == stored.axes.replace("S", "C")
    if series.alpha or (is_apart and series.axes.endswith("C")):
        return stored
    return series if series.samples > 1 or "grey" in series.model else replace(series, model="grey")


def _turn(picture: Picture, target: Target) -> int:
    return exif_orientation(picture.exif) if _is_lost(picture, "exif", target.format) else 1


def convert(picture: Picture, target: Target) -> Picture:
    """Make a picture look the same in a format that lacks some of its own format's conventions."""
    orientation = _turn(picture, target)
    series = [upright(_plain(each, target.format), orientation) for each in picture.series]
    dpi = picture.dpi[::-1] if picture.dpi and orientation > 4 else picture.dpi
    lost: dict[str, Any] = {
        field: None for field in ("exif", "xmp") if _is_lost(picture, field, target.format)
    }
    return replace(picture, series=series, dpi=dpi, native=None, **lost)


def _plain(series: Series, kind: Format) -> Series:
    """With straight alpha, black at zero, and a full byte's range for fewer than 8 bits."""
    series = replace(_with_colours(series), native=None)
    if "levels" not in kind.metadata:
        series = replace(series, levels=())
    if kind.name == "TIFF":
        return series
    if series.premultiplied:
        straight = replace(series, premultiplied=False)
        series = straight.with_pixels(series.pixels, None)
    if series.model == "inverted grey":
        pixels, white = series.pixels, sum(series.value_range or (1,))
        inverted = LazyArray(
            pixels.shape, pixels.dtype, lambda part: cast(white - pixels[part], pixels.dtype)
        )
        series = replace(series.with_pixels(inverted, None), model="grey")
    if kind.dtypes and kind.name != "Netpbm" and series.maximum and series.dtype == np.uint8:
        stretched = cast(np.asarray(series.stored) * (255 / series.maximum), series.dtype)
        series = replace(series, stored=stretched, maximum=None)
    return series


def upright(series: Series, orientation: int) -> Series:
    if orientation == 1:
        return series
    y, x = (series.axes.index(axis) for axis in "YX")
    pixels = np.asarray(series.stored)
    if orientation > 4:
        pixels = pixels.swapaxes(y, x)
    flips = [(), (x,), (y, x), (y,), (), (x,), (y, x), (y,)][orientation - 1]
    return replace(series, stored=np.flip(pixels, flips), levels=())
