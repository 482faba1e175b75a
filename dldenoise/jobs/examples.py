"""Read what a classifier learns from or labels: folders of images, or arrays in an `.npz`."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dldenoise.errors import InputError
from dldenoise.estimators.embedding import as_samples, conformed, describe_shape
from dldenoise.estimators.features import reduced_size
from dldenoise.files.converting import upright
from dldenoise.files.formats import is_image
from dldenoise.files.reading import read_picture
from dldenoise.files.saved import read_arrays
from dldenoise.files.tiff_tags import exif_orientation
from dldenoise.jobs.failures import describe_failure
from dldenoise.jobs.inputs import Input, find_results, is_folder
from dldenoise.kernels.threads import map_blocks

LARGEST_ARRAYS_BYTES = 8 * 1024**3


@dataclass
class Examples:
    """Samples and their labels. `failures` name the images that could not be read."""

    samples: np.ndarray
    labels: np.ndarray
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Listing:
    """The files of a DATA argument, before any is opened. An `.npz` has no `labels`."""

    path: Path
    items: list[Input]
    labels: list[str]
    notes: list[str]


def list_examples(path: Path) -> Listing:
    """Each subfolder that holds images, at any depth, is a class."""
    if not is_folder(path):
        if is_image(path):
            raise InputError(f"{path} is one image: give a folder with a subfolder for each class")
        return Listing(path, [Input(path, path)], [], [])
    listing = Listing(path, [], [], [])
    children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
    for folder in filter(is_folder, children):
        items = find_results(folder)
        if items[0].path == folder and os.access(folder, os.R_OK):
            listing.notes.append(f"{items[0].problem}, so it is not a class")
        else:
            listing.items.extend(items)
            listing.labels.extend([folder.name] * len(items))
    if not listing.items:
        raise InputError(f"{path} must hold one subfolder of images for each class, and has none")
    if strays := [child for child in children if is_image(child) and not is_folder(child)]:
        listing.notes.append(f"images outside the class folders are left out, such as {strays[0]}")
    return listing


def read_examples(listing: Listing, most_pixels: int, advance: Callable[[float], None]) -> Examples:
    """Images from a folder are reduced to `most_pixels`, and brought to their commonest shape."""
    if not listing.labels:
        return _read_labelled_arrays(listing.path)

    def reduce(image: np.ndarray) -> np.ndarray:
        advance(1)
        return conformed(image, (image.shape[1], *reduced_size(image.shape[2:], most_pixels)))

    results = read_images(listing.items, reduce)
    failures = [result for result in results if isinstance(result, str)]
    images = [result for result in results if not isinstance(result, str)]
    if not images:
        raise InputError(f"no image in {listing.path} can be read: {failures[0]}")
    pairs = zip(listing.labels, results, strict=True)
    labels = np.array([label for label, result in pairs if not isinstance(result, str)])
    colours, notes = {image.shape[1] for image in images}, list(listing.notes)
    sizes = Counter(image.shape[2:] for image in images)
    shape = (min(colours) if len(colours) == 1 else 1, *sizes.most_common(1)[0][0])
    if len(sizes) > 1:
        notes.append(f"the images differ in size, so all become {describe_shape(shape)}")
    if len(colours) > 1:
        notes.append("grey and colour images are mixed, so all become grey")
    samples = np.concatenate([conformed(image, shape) for image in images])
    return Examples(samples, labels, notes, failures)


def read_images(
    items: Sequence[Input], prepare: Callable[[np.ndarray], np.ndarray]
) -> list[np.ndarray | str]:
    """For each item, `prepare` of its image as one sample, or else a line on what went wrong."""

    def read(item: Input) -> np.ndarray | str:
        try:
            return item.problem or prepare(_read_image(item.path))
        except Exception as error:  # One bad file must not stop the others.
            return describe_failure(error, item.path)

    return map_blocks(read, items)


def read_samples(path: Path) -> np.ndarray:
    """The `images` or the `features` of an `.npz` file."""
    arrays = read_arrays(path, ("images", "features"), largest_bytes=LARGEST_ARRAYS_BYTES)
    if len(arrays) != 1:
        found = "both" if arrays else "neither"
        raise InputError(f"{path} must hold either `images` or `features`, and holds {found}")
    ((name, array),) = arrays.items()
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise InputError(f"{path}: `{name}` must hold numbers, not {array.dtype} {array.shape}")
    if name == "features" and array.ndim != 2:
        raise InputError(f"{path}: `features` must be shaped (n, features), not {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{path}: `{name}` holds NaN or infinity")
    try:
        return as_samples(array)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read_labelled_arrays(path: Path) -> Examples:
    samples = read_samples(path)
    labels = read_arrays(path, ("labels",), largest_bytes=LARGEST_ARRAYS_BYTES).get("labels")
    if labels is None:
        raise InputError(f"{path} holds no `labels`")
    if labels.shape not in ((len(samples),), (len(samples), 1), (1, len(samples))):
        raise InputError(
            f"{path}: `labels` must have one entry for each of the {len(samples)} samples, "
            f"not the shape {labels.shape}"
        )
    labels = labels.ravel()
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            raise InputError(f"{path}: `labels` holds NaN or infinity")
        # So that 3.0 here is the class of a folder named 3.
        if (labels % 1 == 0).all() and np.abs(labels).max() < 2**53:
            labels = labels.astype(np.int64)
    elif labels.dtype.kind == "S":
        labels = np.char.decode(labels, "utf-8", "backslashreplace")
    elif labels.dtype.kind not in "biuU":
        raise InputError(f"{path}: `labels` must be numbers or text, not {labels.dtype}")
    return Examples(samples, labels)


def _read_image(path: Path) -> np.ndarray:
    """As a viewer shows it: upright, grey or RGB, and on white where it is transparent."""
    picture = read_picture(path)
    if (frames := sum(series.frames for series in picture.series)) > 1:
        raise InputError(f"{path} has {frames} pages, frames or channels, and a sample has one")
    series = upright(picture.series[0], exif_orientation(picture.exif))
    (pixels,) = series.as_frames()
    white = (series.value_range or (1,))[-1]
    if series.scaling:
        pixels = pixels * series.scaling[0] + series.scaling[1]
    colours = np.delete(pixels, series.alpha, axis=-1) if series.alpha else pixels
    if series.model in ("Lab", "YCbCr"):
        colours = colours[..., :1]
    elif series.model == "CMYK":
        colours = (white - colours[..., :3]) * (1 - colours[..., 3:] / np.float32(white))
    elif series.model == "inverted grey":
        colours = np.float32(white) - colours
    if series.alpha:
        opacity = pixels[..., series.alpha[:1]] / np.float32(white)
        colours = colours * (1 if series.premultiplied else opacity) + white * (1 - opacity)
    if not np.isfinite(colours).all():
        raise InputError(f"{path} has NaN or infinite pixels")
    return as_samples(colours[None])
