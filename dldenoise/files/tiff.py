"""TIFF and its kinds. tifffile says which pages form which array."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPageSeries

from dldenoise.errors import InputError
from dldenoise.files import ome
from dldenoise.files.formats import RAW_ADVICE
from dldenoise.files.lazy import Shape, reshaped, stacked
from dldenoise.files.picture import Picture, Series
from dldenoise.files.tiff_metadata import MODELS, no_data_value, shared_metadata, spacing_of
from dldenoise.files.tiff_pixels import Layout, PageReader, expand_palette
from dldenoise.files.tiff_tags import check_complete
from dldenoise.files.tiff_writing import Pages, write

__all__ = ["read", "write"]

# Their private tags point into the old file, so they cannot be carried over.
_VENDOR_KINDS = ("lsm", "stk", "ndpi", "sis", "mdgel", "nih", "eer")
_PLAIN_KINDS = ("generic", "uniform")
_SLIDE_EXTRAS = ("thumbnail", "label", "macro", "overview")
_OWN_FILE_ONLY: dict[str, Any] = {"is_mmstack": False, "is_ndtiff": False}


def read(path: Path, axes: str | None) -> Picture:
    with TiffFile(path, **_OWN_FILE_ONLY) as file:
        first = file.pages.first
        if first.is_dng:
            raise InputError(RAW_ADVICE)
        xml = first.is_ome and ome.own_planes(first.description, path.name)
    with TiffFile(path, omexml=xml or None, **_OWN_FILE_ONLY) as file:
        images = _pyramids(file)
        largest = max(levels[0].keyframe.size for levels in images)
        pyramids = [levels for levels in images if not _is_preview(levels[0], largest)]
        for key in (levels[0].keyframe for levels in pyramids):
            if key.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
                raise InputError(RAW_ADVICE)
            if key.photometric not in MODELS or key.dtype is None:
                name = getattr(key.photometric, "name", key.photometric)
                raise InputError(f"{name} pixels are not supported; convert it to grey or RGB")
        reader = PageReader(path, [level.keyframe for levels in pyramids for level in levels])
        series = [_series(levels, reader, axes) for levels in pyramids]
        kind = pyramids[0][0].kind
        notes, is_rebuilt = [], kind in _VENDOR_KINDS
        if any(_has_palette(levels[0]) for levels in pyramids):
            notes.append("the palette is expanded to RGB")
            is_rebuilt |= kind not in _PLAIN_KINDS  # its description no longer fits
        if kind == "shaped" and series[0].axes.endswith("SYX") and not axes:
            planes = "colours and alpha, which is not denoised" if series[0].alpha else "colours"
            notes.append(f"the file calls its planes {planes}; if they are not, give --axes")
        if is_rebuilt:
            notes.append(f"the {kind} metadata is not carried over, but for axes and pixel size")
        else:
            with path.open("rb") as raw:
                check_complete(
                    raw, {at for s in series for pages in s.native for at in pages.offsets}
                )
        own = ["thumbnails and labels"] * (len(pyramids) < len(images))
        picture = Picture(path, "TIFF", series, notes, own_metadata=own, native=not is_rebuilt)
        return shared_metadata(picture, file, is_described=kind not in _PLAIN_KINDS)


def _pyramids(file: Any) -> list[list[Any]]:
    """The file's images, each with its reduced copies."""
    pyramids = []
    for series in file.series:
        pyramids.append([series])
        for level in series.levels[1:]:
            # tifffile takes any page of half the size for a level.
            is_marked = level.keyframe.is_reduced or level.keyframe.is_subifd
            if is_marked or series.kind not in (*_PLAIN_KINDS, "shaped"):
                pyramids[-1].append(level)
            else:
                pyramids.insert(len(pyramids) - 1, [level])
    pyramids += [[TiffPageSeries([page], kind="generic")] for page in _stray_pages(file, pyramids)]
    if pyramids[0][0].kind in (*_PLAIN_KINDS, "shaped"):
        pyramids.sort(key=lambda levels: levels[0].keyframe.treeindex)
    return pyramids


def _stray_pages(file: Any, pyramids: list[list[Any]]) -> list[Any]:
    """Pages that the file's description leaves out."""
    pages = (page for levels in pyramids for level in levels for page in level if page)
    known = {page.index for page in pages if not page.is_subifd}
    file.pages.useframes = False
    return [file.pages.get(index) for index in range(len(file.pages)) if index not in known]


def _is_preview(series: Any, largest: int) -> bool:
    is_extra = series.kind not in ("ome", "shaped") and series.name.lower() in _SLIDE_EXTRAS
    key = series.keyframe
    return key.size < largest and (key.is_reduced or key.is_mask or is_extra)


def _has_palette(series: Any) -> bool:
    """In a microscope's file, a smooth colour table only says how to show the measured values."""
    key = series.keyframe
    if key.photometric != PHOTOMETRIC.PALETTE:
        return False
    steps = np.abs(np.diff(key.colormap.astype(int))).max(axis=0)
    is_smooth = steps.mean() < 0.04 * key.colormap.max() and np.median(steps) > 0
    return not (is_smooth and (series.kind in ("imagej", "ome") or key.bitspersample > 8))


def _series(levels: list[Any], reader: PageReader, axes: str | None) -> Series:
    (series, layout), *reduced = opened = [_open(level, reader) for level in levels]
    key = levels[0].keyframe
    model = MODELS[layout.photometric]
    samples = layout.shape[0] * layout.shape[4]
    kinds = key.extrasamples or (EXTRASAMPLE.UNASSALPHA,) * (model == "RGB" and samples == 4)
    alpha = tuple(at for at, kind in enumerate(kinds, samples - len(kinds)) if kind)
    sample_axis = _sample_axis(series.shape, layout.shape)
    own_axes = series.axes
    # Unless it is told otherwise, tifffile marks any four planes as RGBA, whatever their axis.
    is_renamed = axes and "S" not in axes and levels[0].kind == "shaped"
    if is_renamed or own_axes[sample_axis] != "S":
        alpha, model = (), model if "grey" in model else "grey"
    elif samples - len(alpha) > (1 if "grey" in model else 4):
        own_axes = own_axes.replace("S", "C")
    return replace(
        series,
        axes=own_axes,
        model=model,
        alpha=alpha,
        alpha_axis=sample_axis,
        premultiplied=bool(alpha) and EXTRASAMPLE.ASSOCALPHA in kinds,
        maximum=2**layout.packed_bits - 1 if layout.packed_bits else None,
        blank=no_data_value(key),
        spacing=spacing_of(levels[0]),
        levels=tuple(level.shape for level, _ in reduced),
        working_bytes=reader.cache_bytes + 3 * math.prod(layout.segment) * layout.dtype.itemsize,
        native=[level.native for level, _ in opened],
    )


def _sample_axis(shape: Shape, page: Shape) -> int:
    """Samples are the first or the last of a page's axes that have several entries."""
    several = [axis for axis, size in enumerate(shape) if size > 1]
    return several[-sum(size > 1 for size in page) if page[0] > 1 else -1] if several else -1


def _open(level: Any, reader: PageReader) -> tuple[Series, Layout]:
    """One resolution of one image."""
    key, pages = level.keyframe, [page for page in level if page]
    layout, shape, axes = Layout.like(key), tuple(level.shape), level.axes
    count = level.size // key.size if level.is_truncated else len(pages)
    split = next((n for n in range(len(shape) + 1) if math.prod(shape[n:]) == key.size), 0)
    if count * key.size < level.size:
        shape = _present_box(level, shape[:split]) + shape[split:]
    fits = [n for n in shape[split:] if n > 1] == [n for n in key.shaped if n > 1]
    if not (fits and math.prod(shape[:split]) == count and {*"YX"} <= {*axes}):
        split = int(count > 1)
        shape, axes = (count,) * split + key.shape, "I" * split + key.axes
    arrays = [reader.open(page) for page in pages]
    if level.is_truncated:  # one directory stands for all of its planes
        arrays = [reader.open(key, index) for index in range(count)]
    if _has_palette(level):
        expanded = [
            expand_palette(array, layout, page.aspage().colormap)
            for array, page in zip(arrays, pages * count, strict=False)
        ]
        arrays, layout = [array for array, _ in expanded], expanded[0][1]
        volume = layout.shape[2 - (key.imagedepth > 1) :]
        shape, axes = shape[:split] + volume, axes[:split] + "ZYXS"[-len(volume) :]
    stored = reshaped(stacked(arrays, shape[:split]), shape)
    native = Pages([page.offset for page in pages], shape[:split], layout)
    return Series(stored, axes, native=native), layout


def _present_box(level: Any, leading: Shape) -> Shape:
    """The extent of the planes that this file holds, of a set that has several files."""
    present = [index for index, page in enumerate(level) if page]
    return tuple(len(set(indices)) for indices in np.unravel_index(present, leading))
