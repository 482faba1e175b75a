"""WebP. Pillow codes each frame, and an animation's frames are put together here.

libwebp's own animation encoder would merge equal frames and change colours under alpha.
"""

import io
import struct
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from dldenoise.files.converting import Target
from dldenoise.files.frames import images_of, opened, picture_of
from dldenoise.files.picture import LOSSY_QUALITY, Picture

_PIXEL_CHUNKS = (b"ALPH", b"VP8 ", b"VP8L")
_FRAME_HEADER, _NO_BLENDING = 16, b"\2"


def read(path: Path, axes: str | None) -> Picture:
    with opened(WebPImageFile, path) as image:
        is_lossy = any(name == b"VP8 " for name, _ in _chunks(path.read_bytes()[12:]))
        return picture_of(path, "WebP", image, native=is_lossy)


def write(path: Path, picture: Picture, target: Target) -> None:
    images = images_of(picture.series[0])
    size = b"".join((side - 1).to_bytes(3, "little") for side in images[0].size)
    frames = [_encode(image, is_lossy=bool(picture.native)) for image in images]
    if picture.durations:
        durations = [0] * (len(frames) - len(picture.durations)) + picture.durations
        frames = [_pack(b"ANIM", struct.pack("<4xH", min(picture.plays, 65535)))] + [
            _pack(b"ANMF", bytes(6) + size + round(ms).to_bytes(3, "little") + _NO_BLENDING + frame)
            for frame, ms in zip(frames, durations, strict=True)
        ]
    parts = (picture.durations, picture.xmp, picture.exif, picture.series[0].alpha, picture.icc)
    flags = sum(2 << bit for bit, part in enumerate(parts) if part)
    header = [_pack(b"VP8X", struct.pack("<I", flags) + size), _pack(b"ICCP", picture.icc)]
    trailer = [_pack(b"EXIF", picture.exif), _pack(b"XMP ", picture.xmp)]
    path.write_bytes(_pack(b"RIFF", b"".join([b"WEBP", *header, *frames, *trailer])))


def _encode(image: Image.Image, *, is_lossy: bool) -> bytes:
    still = io.BytesIO()
    options = (
        {"quality": LOSSY_QUALITY} if is_lossy else {"lossless": True, "quality": 25, "method": 1}
    )
    image.save(still, "WEBP", exact=True, **options)
    return b"".join(
        _pack(*chunk) for chunk in _chunks(still.getvalue()[12:]) if chunk[0] in _PIXEL_CHUNKS
    )


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's name and content, with those inside the frames in place of the frames."""
    at = 0
    while at + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, at)
        body = data[at + 8 : at + 8 + size]
        yield from _chunks(body[_FRAME_HEADER:]) if name == b"ANMF" else [(name, body)]
        at += 8 + size + size % 2


def _pack(name: bytes, data: bytes | None) -> bytes:
    return name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2) if data else b""
