"""BMP. Pillow writes the oldest header, which holds neither alpha nor a colour profile."""

import io
import struct
from pathlib import Path

from PIL.BmpImagePlugin import BmpImageFile

from dldenoise.files.converting import Target
from dldenoise.files.frames import images_of, opened, picture_of
from dldenoise.files.picture import Picture

_FILE_HEADER, _OLD_HEADER = 14, 40
# What version 5 adds: colour masks, the colour space, the intent and the profile's place and size.
_ADDITION = struct.Struct("<4I4s48x3I4x")
_BGRA_MASKS = (0xFF0000, 0xFF00, 0xFF, 0xFF000000)
_EMBEDDED, _SRGB, _BIT_FIELDS, _PERCEPTUAL = b"DEBM", b"BGRs", 3, 4


def read(path: Path, axes: str | None) -> Picture:
    with path.open("rb") as file:
        header, icc = file.read(138)[_FILE_HEADER:], None
        if header[0] == _OLD_HEADER + _ADDITION.size:
            *_, space, _, offset, size = _ADDITION.unpack(header[_OLD_HEADER:])
            file.seek(_FILE_HEADER + offset)
            icc = file.read(size) if space == _EMBEDDED else None
    with opened(BmpImageFile, path) as image:
        return picture_of(path, "BMP", image, icc=icc)


def write(path: Path, picture: Picture, target: Target) -> None:
    (image,) = images_of(picture.series[0])
    has_alpha, icc, stream = image.has_transparency_data, picture.icc or b"", io.BytesIO()
    (image.convert("RGBA") if has_alpha else image).save(stream, "BMP", dpi=picture.dpi or (0, 0))
    data = bytearray(stream.getbuffer())
    if has_alpha or icc:
        end = len(data) + _ADDITION.size
        profile = (end - _FILE_HEADER, len(icc)) if icc else (0, 0)
        addition = _ADDITION.pack(*_BGRA_MASKS, _EMBEDDED if icc else _SRGB, _PERCEPTUAL, *profile)
        at = _FILE_HEADER + _OLD_HEADER
        data[at:at] = addition
        pixels_at = int.from_bytes(data[10:14], "little") + len(addition)
        struct.pack_into("<I4xII", data, 2, end + len(icc), pixels_at, _OLD_HEADER + len(addition))
        struct.pack_into("<I", data, 30, _BIT_FIELDS * has_alpha)
    path.write_bytes(data + icc)
