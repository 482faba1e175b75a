"""Between Pillow's images and pictures, for the formats that Pillow codes."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from dldenoise.errors import InputError
from dldenoise.files.picture import (
    MAX_WHOLE_PIXELS,
    TOO_LARGE,
    Picture,
    Series,
    check_size,
    series_of_frames,
)

EXIF_PREFIX = b"Exif\0\0"

# Pillow's own limit refuses a real 200-megapixel photo. It refuses at twice this setting.
Image.MAX_IMAGE_PIXELS = MAX_WHOLE_PIXELS // 2
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


@contextmanager
def opened(plugin: Callable[[Any], Any], path: Path) -> Iterator[Any]:
    """Not `Image.open`, which would take a JPEG's preview for a second frame."""
    try:
        with path.open("rb") as file:
            yield plugin(file)
    except Image.DecompressionBombError as error:
        raise InputError(TOO_LARGE) from error


def picture_of(path: Path, name: str, image: Image.Image, **fields: Any) -> Picture:
    """Decode every frame as it is shown, and take the metadata that formats share."""
    count = getattr(image, "n_frames", 1)
    check_size(image.width * image.height * count, 4)
    info, has_palette = dict(image.info), image.mode == "P"
    frames, durations = [], []
    for frame in ImageSequence.Iterator(image):
        if frame.mode == "P" or "transparency" in frame.info:
            frame = frame.convert("RGBA" if frame.has_transparency_data else "RGB")
        frames.append(np.atleast_3d(np.asarray(frame)))
        durations.append(image.info.get("duration", 0))
    samples = max(frame.shape[2] for frame in frames)
    stack = frames[0][None] if count == 1 else np.stack([_widened(f, samples) for f in frames])
    if stack.dtype == bool:
        stack = stack.view(np.uint8) > 0  # Pillow's true is 255
    model = {"model": "CMYK"} if image.mode == "CMYK" else {}
    shared = {
        "notes": ["the palette is expanded to RGB" + "A" * (samples == 4)] * has_palette,
        "icc": info.get("icc_profile") or None,
        "exif": info.get("exif", b"").removeprefix(EXIF_PREFIX) or None,
        "xmp": info.get("xmp") or None,
        "dpi": tuple(map(float, info["dpi"])) if min(info.get("dpi", [0])) > 0 else None,
        "durations": durations if count > 1 else None,
        "plays": info.get("loop", 0),
    }
    return Picture(path, name, [series_of_frames(stack, **model)], **(shared | fields))


def _widened(frame: np.ndarray, samples: int) -> np.ndarray:
    if frame.shape[2] == samples:
        return frame
    return np.asarray(_image(frame).convert("RGBA"[:samples]))


def images_of(series: Series) -> list[Image.Image]:
    frames = series.as_frames()
    if series.is_copied:
        frames = frames * np.uint8(255)
    return [_image(frame, series.model == "CMYK") for frame in frames]


def _image(frame: np.ndarray, is_cmyk: bool = False) -> Image.Image:
    mode = "CMYK" if is_cmyk else ("L", "LA", "RGB", "RGBA")[frame.shape[2] - 1]
    return Image.frombytes(mode, frame.shape[1::-1], np.ascontiguousarray(frame).data)
