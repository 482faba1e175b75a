"""PBM, PGM and PPM. The header is kept, with its comments and its greatest value."""

import io
from pathlib import Path

import numpy as np
from netpbmfile import NetpbmFile

from dldenoise.files.converting import Target
from dldenoise.files.picture import Picture, check_size, series_of_frames

_TEXT_KINDS = (b"P1", b"P2", b"P3")


def read(path: Path, axes: str | None) -> Picture:
    with NetpbmFile(path) as first:
        shape, maximum = (first.height, first.width, first.depth), first.maxval
        check_size(first.frames * shape[0] * shape[1], shape[2] * first.dtype.itemsize)
    data, frames, headers = path.read_bytes(), [], []
    while data.strip():  # a file may be several files, one after the other
        with NetpbmFile(io.BytesIO(data)) as part:
            headers.append(data[: part.dataoffset])
            row_bytes = -(-part.width // 8) if part.dtype == bool else part.width * part.depth
            end = part.dataoffset + part.height * row_bytes * part.dtype.itemsize
            if part.maxval != maximum:
                raise ValueError("its images differ in depth")
        end = len(data) if data.startswith(_TEXT_KINDS) else end
        with NetpbmFile(io.BytesIO(data[:end])) as part:
            frames.append(part.asarray().reshape(shape))
        data = data[end:].lstrip() if data[end:].lstrip().startswith(b"P") else b""
    stack = np.stack(frames)
    is_full = maximum in (255, 65535) or stack.dtype == bool
    stack = ~stack if stack.dtype == bool else stack  # in a PBM, 1 is black
    series = series_of_frames(stack, maximum=None if is_full else maximum)
    return Picture(path, "Netpbm", [series], native=(headers, maximum))


def write(path: Path, picture: Picture, target: Target) -> None:
    (series,) = picture.series
    frames, suffix = series.as_frames(), target.path.suffix.lower()
    _, height, width, samples = frames.shape
    if series.is_copied:
        if suffix == ".pbm":
            path.write_bytes(b"P4\n%d %d\n" % (width, height) + np.packbits(~frames, 2).tobytes())
            return
        frames = frames * np.uint8(255)
    maximum = series.maximum or np.iinfo(frames.dtype).max
    headers, old_maximum = picture.native or ([], None)
    if maximum != old_maximum:
        if suffix == ".ppm" and samples == 1:
            frames = frames.repeat(3, axis=3)
        kind = 5 + (frames.shape[3] == 3)
        headers = [b"P%d\n%d %d\n%d\n" % (kind, width, height, maximum)] * len(frames)
    with path.open("wb") as file:
        for header, frame in zip(headers, frames, strict=True):
            file.write(header)
            if header.startswith(_TEXT_KINDS):
                np.savetxt(file, frame.reshape(-1, samples), "%d")
            else:
                file.write(frame.astype(frame.dtype.newbyteorder(">")).tobytes())
