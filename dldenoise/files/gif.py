"""GIF. Frames are written one by one, because Pillow's `save` would merge equal ones."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.GifImagePlugin import GifImageFile, getdata, getheader

from dldenoise.files.converting import Target
from dldenoise.files.frames import images_of, opened, picture_of
from dldenoise.files.picture import Picture, series_of_frames

_TRANSPARENT, _CLEAR_AFTERWARDS = 255, 2


def read(path: Path, axes: str | None) -> Picture:
    # Pillow takes a file that is cut between frames for a shorter animation.
    if not path.read_bytes().rstrip(b"\0\r\n\x1a ").endswith(b"\0;"):
        raise EOFError("the file is truncated")
    with opened(GifImageFile, path) as image:
        repeats, comment = image.info.get("loop"), image.info.get("comment")
        plays = 1 if repeats is None else repeats and repeats + 1
        own = ["GIF comment"] * bool(comment)
        picture = picture_of(path, "GIF", image, plays=plays, own_metadata=own, native=comment)
    frames = picture.series[0].as_frames()
    if frames.shape[3] > 2 and (frames[..., :3] == frames[..., :1]).all():
        grey = series_of_frames(np.delete(frames, (1, 2), axis=3))
        return replace(picture, series=[grey], notes=[])
    return picture


def write(path: Path, picture: Picture, target: Target) -> None:
    images = images_of(picture.series[0])
    durations = [0] * (len(images) - len(picture.durations or [])) + (picture.durations or [])
    info = {"comment": picture.native} if picture.native else {}
    if picture.durations and picture.plays != 1:
        info["loop"] = min(max(0, picture.plays - 1), 65535)
    with path.open("wb") as file:
        for index, (image, duration) in enumerate(zip(images, durations, strict=True)):
            options: dict[str, Any] = {"duration": round(duration, -1), "include_color_table": True}
            if picture.series[0].alpha:
                options |= {"transparency": _TRANSPARENT, "disposal": _CLEAR_AFTERWARDS}
            frame = _quantised(image)
            if index == 0:
                frame.info["version"] = b"89a"
                file.writelines(getheader(frame.copy(), info=info | options)[0])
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
