"""GIF. Frames are written one by one, because Pillow's `save` would merge equal ones."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.GifImagePlugin import GifImageFile, getdata, getheader

from dldenoise.files.converting import Target
from dldenoise.files.frames import images_of, opened, picture_of
from dldenoise.files.picture import Picture, series_of_frames

_EXTENSION, _IMAGE, _TRAILER = b"!,;"
_TRANSPARENT, _CLEAR_AFTERWARDS = 255, 2


def read(path: Path, axes: str | None) -> Picture:
    with opened(GifImageFile, path) as image:
        repeats = image.info.get("loop")
        picture = picture_of(
            path, "GIF", image, plays=1 if repeats is None else repeats and repeats + 1
        )
    if extensions := b"".join(_metadata_blocks(path.read_bytes())):
        picture = replace(picture, own_metadata=["GIF comments and extensions"], native=extensions)
    frames = picture.series[0].as_frames()
    if frames.shape[3] > 2 and (frames[..., :3] == frames[..., :1]).all():
        grey = series_of_frames(np.delete(frames, (1, 2), axis=3))
        return replace(picture, series=[grey], notes=[])
    return picture


def _metadata_blocks(data: bytes) -> Iterator[bytes]:
    """Comments, XMP and profiles. Pillow also takes a file cut between frames for a whole one."""
    at = 13 + _table_size(data[10])
    while at < len(data) and data[at] != _TRAILER:
        start = at
        if data[at] not in (_EXTENSION, _IMAGE):  # padding
            at += 1
            continue
        at += 2 if data[at] == _EXTENSION else 11 + _table_size(data[at + 9])
        while at < len(data) and data[at]:
            at += 1 + data[at]
        at += 1
        if re.match(rb"!(\xfe|\xff(?!\x0bNETSCAPE))", data[start : start + 11]):
            yield data[start:at]
    if at >= len(data):
        raise EOFError("the file is truncated")


def _table_size(flags: int) -> int:
    return 6 << (flags & 7) if flags & 0x80 else 0


def write(path: Path, picture: Picture, target: Target) -> None:
    images = images_of(picture.series[0])
    durations = [0] * (len(images) - len(picture.durations or [])) + (picture.durations or [])
    info = {}
    if picture.durations and picture.plays != 1:
        info["loop"] = min(max(0, picture.plays - 1), 65535)
    with path.open("wb") as file:
        for index, (image, duration) in enumerate(zip(images, durations, strict=True)):
            options: dict[str, Any] = {"duration": round(duration, -1), "include_color_table": True}
            if picture.series[0].alpha:
                options |= {"transparency": _TRANSPARENT, "disposal": _CLEAR_AFTERWARDS}
            frame = _quantised(image)
            if index == 0:
                header = b"".join(getheader(frame.copy(), info=info)[0])
                file.writelines([b"GIF89a", header[6:], picture.native or b""])
            file.writelines(getdata(frame, **options))
        file.write(b";")


def _quantised(image: Image.Image) -> Image.Image:
    """Without dithering, which would be new noise."""
    frame = image.convert("RGB").quantize(
        256 - image.has_transparency_data, Image.Quantize.MEDIANCUT
    )
    if image.has_transparency_data:
        palette = frame.getpalette() or []
        frame.putpalette(palette + [0] * (768 - len(palette)))
        frame.paste(_TRANSPARENT, mask=image.getchannel("A").point(lambda alpha: 255 * (not alpha)))
    return frame
