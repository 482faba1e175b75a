"""See a reference or a mask in the layout of the image that it goes with."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from dldenoise.errors import InputError
from dldenoise.files.converting import upright
from dldenoise.files.lazy import LazyArray, Region, Sliceable, shape_of
from dldenoise.files.picture import Picture, Series
from dldenoise.files.reading import read_picture
from dldenoise.files.tiff_tags import exif_orientation


def read_companion(path: Path, image: Picture, axes: str | None) -> Picture:
    """Read a file that goes with the image: with `--axes`, its own or the image's, as fits."""
    errors = {}
    for tried in dict.fromkeys((axes, None, image.series[0].axes)):
        try:
            return read_picture(path, tried)
        except InputError as error:
            errors[tried] = error
    raise errors[None]


def facing(companion: Picture, image: Picture) -> Picture:
    """Turn a companion to lie as the image is stored, if it fits only as the two are shown.

    That is how an editor saves a mask that was drawn over a portrait photo.
    """
    own, wanted = (exif_orientation(each.exif) for each in (companion, image))
    height, width = _plane(image.series[0])
    is_across = (own > 4) != (wanted > 4) and height != width
    if not is_across or _plane(companion.series[0]) != (width, height):
        return companion
    back = {6: 8, 8: 6}.get(wanted, wanted)  # Any other turn undoes itself.
    turned = [upright(upright(series, own), back) for series in companion.series]
    return replace(companion, series=turned, exif=image.exif)


def orientation_notes(image: Picture, companions: Iterable[Picture | None]) -> list[str]:
    return [
        f"{each.path} has another EXIF orientation, and is matched to the pixels as they are "
        "stored, not as they are shown"
        for each in filter(None, companions)
        if exif_orientation(each.exif) != exif_orientation(image.exif)
    ]


def aligned(
    pixels: Sliceable, axes: str, like: Series, *, repeat: bool = False
) -> Sliceable | None:
    """`pixels` with the axes of `like`, or None if they do not fit.

    With `repeat`, pixels that lack an axis are repeated along it.
    """
    shape = like.pixels.shape
    if pixels.shape == shape:
        return pixels
    places = _match_axes(pixels.shape, axes, shape, like.axes)
    if places is None:
        return None
    if not repeat and any(size > 1 for at, size in enumerate(shape) if at not in places.values()):
        return None
    order = np.argsort([places[axis] for axis in sorted(places)])

    def read(region: Region) -> np.ndarray:
        key = tuple(region[places[axis]] if axis in places else 0 for axis in range(len(axes)))
        spread = tuple(slice(None) if at in places.values() else None for at in range(len(shape)))
        return np.broadcast_to(pixels[key].transpose(order)[spread], shape_of(region))

    return LazyArray(shape, pixels.dtype, read)


def missing_pixels(mask: Picture, image: Picture, index: int) -> Sliceable:
    """Where the mask marks pixels of one series of the image."""
    like = image.series[index]
    own = mask.series[index if len(mask.series) == len(image.series) else 0]
    marks = aligned(_marks(own), own.axes, like, repeat=True)
    if marks is None:
        raise InputError(
            f"{image.path} is {describe_size(like)}, but its mask {mask.path} is "
            f"{describe_size(own)}"
        )
    return marks


def describe_size(series: Series) -> str:
    """Such as "640x480 RGB", width first, or "640x480 grey, 12 T x 2 C"."""
    sizes = list(zip(series.axes, series.shape, strict=True))
    others = [f"{size} {axis}" for axis, size in sizes if axis not in "YXS" and size > 1]
    picture = f"{dict(sizes)['X']}x{dict(sizes)['Y']} {series.model}"
    picture += " with alpha" * bool(series.alpha)
    return f"{picture}, {' x '.join(others)}" if others else picture


def _plane(series: Series) -> tuple[int, ...]:
    return tuple(series.shape[series.axes.index(axis)] for axis in "YX")


def _marks(mask: Series) -> LazyArray:
    """Pixels that show as anything but black. A mark in any colour marks the whole pixel."""
    pixels, hidden = mask.pixels, mask.hidden
    black = sum(mask.value_range or (1,)) if mask.model == "inverted grey" else 0
    colours = tuple(at for at, axis in enumerate(mask.axes) if axis == "S")

    def read(region: Region) -> np.ndarray:
        wide = tuple(slice(None) if at in colours else part for at, part in enumerate(region))
        marks = pixels[wide] != black
        if hidden is not None:
            marks &= ~hidden[wide]
        return marks.any(colours, keepdims=True)

    shape = tuple(1 if at in colours else size for at, size in enumerate(pixels.shape))
    return LazyArray(shape, np.dtype(bool), read)


def _match_axes(
    shape: tuple[int, ...], axes: str, wanted_shape: tuple[int, ...], wanted_axes: str
) -> dict[int, int] | None:
    """Where each axis goes: to one of its size, and of its letter if there is one."""
    places: dict[int, int] = {}
    for axis in sorted(range(len(axes)), key=lambda axis: axes[axis] not in wanted_axes):
        letter = axes[axis]
        if shape[axis] == 1 and letter not in "YX":
            continue
        fitting = [
            at
            for at, other in enumerate(wanted_axes)
            if wanted_shape[at] == shape[axis]
            and at not in places.values()
            and (other == letter or not {other, letter} & {"Y", "X"})
        ]
        if not fitting:
            return None
        places[axis] = min(fitting, key=lambda at: wanted_axes[at] != letter)
    return places
