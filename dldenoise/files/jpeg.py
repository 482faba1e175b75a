"""JPEG. Its metadata segments are carried across as they are."""

import io
import re
from pathlib import Path
from typing import Any

from PIL.JpegImagePlugin import JpegImageFile

from dldenoise.files.converting import Target
from dldenoise.files.frames import EXIF_PREFIX, images_of, opened, picture_of
from dldenoise.files.picture import LOSSY_QUALITY, Picture

# These describe the old pixel stream, point to what follows it, or sign it.
_STALE_SEGMENTS = (b"JFIF\0", b"Adobe", b"MPF\0", b"JP", b"urn:iso:std:iso:ts:21496")
_STEPS_AT_OUR_QUALITY = 369  # the sum of libjpeg's luminance table
_FILLER = bytes(range(1, 255))


def read(path: Path, axes: str | None) -> Picture:
    with opened(JpegImageFile, path) as image:
        scan_start = image.fp.tell()
        markers = {"COM": 0xFE} | {f"APP{number}": 0xE0 + number for number in range(16)}
        segments = b"".join(
            bytes([0xFF, markers[name]]) + (len(data) + 2).to_bytes(2) + data
            for name, data in image.applist
            if name == "COM" or not data.startswith(_STALE_SEGMENTS)
        )
        options: dict[str, Any] = {"extra": segments}
        if not image.info.get("jfif_unit"):
            options["dpi"] = None  # it is in the EXIF, or Pillow made it up
        if sum(next(iter(image.quantization.values()), [999])) < _STEPS_AT_OUR_QUALITY:
            options |= {"qtables": list(image.quantization.values()), "quality": -1}
        notes = ["previews, gain maps and other appended pictures are left out"] * (
            "mp" in image.info
        )
        own = ["IPTC"] * ("photoshop" in image.info) + ["JPEG comment"] * ("comment" in image.info)
        picture = picture_of(path, "JPEG", image, notes=notes, own_metadata=own, native=options)
        image.close()
    _check_complete(path.read_bytes(), scan_start, picture.series[0].stored)
    return picture


def _check_complete(data: bytes, scan_start: int, pixels: Any) -> None:
    """libjpeg pads a scan that ends early. Only such a scan would use bytes added at its end."""
    if end := re.compile(rb"\xff+\xd9").search(data, scan_start):
        image = JpegImageFile(io.BytesIO(data[: end.start()] + _FILLER + end[0]))
        if image.tobytes() != pixels.data.cast("B"):
            raise EOFError("part of the picture is missing")


def write(path: Path, picture: Picture, target: Target) -> None:
    (image,) = images_of(picture.series[0])
    exif = picture.exif and EXIF_PREFIX + picture.exif
    metadata = {"icc_profile": picture.icc, "exif": exif, "xmp": picture.xmp}
    options = {"quality": LOSSY_QUALITY, "subsampling": "4:4:4", "dpi": picture.dpi}
    options |= picture.native or metadata
    image.save(path, "JPEG", **{name: value for name, value in options.items() if value})
