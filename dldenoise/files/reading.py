"""Open any supported file as a Picture."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from dldenoise.errors import InputError
from dldenoise.files.formats import format_named, identify
from dldenoise.files.guards import refusing_damage
from dldenoise.files.lazy import LazyArray, Region
from dldenoise.files.picture import SMALL_BYTES, Picture, Series


def read_picture(path: str | os.PathLike[str], axes: str | None = None) -> Picture:
    """Read a picture, or just its layout if it is large and its format streams.

    `axes`, such as "TCYX", names the axes in place of the file. Nothing stays open.
    """
    path = Path(path)
    with refusing_damage(path):
        found = identify(path)
        picture = found.load().read(path, axes)
        series = _with_axes(picture.series, axes) if axes else picture.series
        is_small = sum(each.nbytes for each in series) <= SMALL_BYTES
        series = [_checked(each, path, is_small) for each in series]
    notes = list(picture.notes)
    if format_named(path) not in (found, None):
        notes.append(f"despite its name, this is a {found.name} file")
    if any(each.is_copied for each in series):
        notes.append("1-bit pixels are copied, not denoised")
    return replace(picture, series=series, notes=list(dict.fromkeys(notes)))


def _with_axes(series: list[Series], axes: str) -> list[Series]:
    if all(len(each.axes) != len(axes) for each in series):
        raise InputError(f"--axes {axes} does not fit an image of shape {series[0].shape}")
    return [_renamed(each, axes) if len(each.axes) == len(axes) else each for each in series]


def _renamed(series: Series, axes: str) -> Series:
    if series.alpha and axes[series.alpha_axis] in "YX":
        raise InputError(f"--axes {axes} does not fit a file whose axes are {series.axes}")
    renamed = replace(series, axes=axes, file_axes=series.axes)
    is_colour = renamed.samples - len(series.alpha) == 3 and series.model == "grey"
    return replace(renamed, model="RGB") if is_colour else renamed


def _checked(series: Series, path: Path, is_small: bool) -> Series:
    if series.dtype.kind not in "biuf" or series.dtype.itemsize > 8:
        raise InputError(f"pixels of type {series.dtype} cannot be denoised")
    if 0 in series.shape:
        raise InputError(f"an image of shape {series.shape} has no pixels")
    if series.samples - len(series.alpha) > 4:
        raise InputError(f"{series.samples} samples are too many for colour: name that axis C")
    stored = series.stored
    if is_small or isinstance(stored, np.ndarray):
        return replace(series, stored=np.asarray(stored, stored.dtype.newbyteorder("=")))
    return replace(series, stored=replace(stored, read=partial(_read_guarded, stored, path)))


def _read_guarded(stored: LazyArray, path: Path, region: Region) -> np.ndarray:
    with refusing_damage(path):
        return stored.read(region)
