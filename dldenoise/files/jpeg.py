"""JPEG. Its metadata segments are carried across as they are."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from dldenoise.files.converting import Target
from dldenoise.files.frames import EXIF_PREFIX, images_of, opened, picture_of
from dldenoise.files.picture import LOSSY_QUALITY, Picture

# These describe the old pixel stream, point to pictures that follow it, or sign it.
_STALE_SEGMENTS = (b"JFIF\0", b"Adobe", b"MPF\0", b"urn:iso:std:iso:ts:21496", b"JP")
_MARKERS = {"COM": 0xFE} | {f"APP{number}": 0xE0 + number for number in range(16)}
_END = re.compile(rb"\xff+\xd9")
_STEPS_AT_OUR_QUALITY = 369  # the sum of libjpeg's luminance table
_FILLER = bytes(range(1, 255))


def read(path: Path, axes: str | None) -> Picture:
    with opened(JpegImageFile, path) as image:
        scan_start, info, options = image.fp.tell(), image.info, _options_like(image)
        picture = picture_of(path, "JPEG", image)
        image.close()
    data = path.read_bytes()
    if not (end := _END.search(data, scan_start)):
        raise EOFError("the file is truncated")
    # libjpeg pads a scan that ends early. Only such a scan would use bytes added at its end.
    extended = JpegImageFile(io.BytesIO(data[: end.start()] + _FILLER + end[0]))
    if extended.tobytes() != np.ascontiguousarray(picture.series[0].stored).data.cast("B"):
        raise EOFError("part of the picture is missing")
    # A motion photo's film is found from the file's end, so it can follow a picture of any size.
    trailer = b"" if "mp" in info else data[end.end() :]
    notes = ["previews, gain maps and other appended pictures are left out"] * ("mp" in info)
    found = {
        "IPTC": "photoshop" in info,
        "JPEG comment": "comment" in info,
        "appended data": trailer,
    }
    own = [name for name, is_there in found.items() if is_there]
    return replace(picture, notes=notes, own_metadata=own, native=(options, trailer))


def _options_like(image: Any) -> dict[str, Any]:
    """How to save a picture with this one's segments, and no coarser than it."""
    segments = (
        bytes([0xFF, _MARKERS[name]]) + (len(data) + 2).to_bytes(2) + data
        for name, data in image.applist
        if name == "COM" or not data.startswith(_STALE_SEGMENTS)
    )
    options: dict[str, Any] = {"extra": b"".join(segments)}
    if not image.info.get("jfif_unit"):
        options["dpi"] = None  # it is in the EXIF, or Pillow made it up
    tables = list(image.quantization.values())
    if tables and sum(tables[0]) < _STEPS_AT_OUR_QUALITY:
        options |= {"qtables": tables, "quality": None}
    return options


def write(path: Path, picture: Picture, target: Target) -> None:
    (image,) = images_of(picture.series[0])
    exif = picture.exif and EXIF_PREFIX + picture.exif
    shared = {"icc_profile": picture.icc, "exif": exif, "xmp": picture.xmp}
    own, trailer = picture.native or (shared, b"")
    options = {"quality": LOSSY_QUALITY, "subsampling": "4:4:4", "dpi": picture.dpi} | own
    # In memory first: given a file, Pillow takes a short write to a full disk for a whole one.
    stream = io.BytesIO()
    image.save(stream, "JPEG", **{name: value for name, value in options.items() if value})
    path.write_bytes(stream.getvalue() + trailer)
