"""PNG and animated PNG. libpng codes the pixels; the other chunks are carried across."""

import io
import struct
import zlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from dldenoise.files.converting import Target
from dldenoise.files.picture import Picture, Series, check_size, series_of_frames

Chunk = tuple[bytes, bytes]

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
# These describe the old pixel stream. iDOT holds offsets into it, and dSIG and caBX sign it.
_STALE_CHUNKS = (*_PIXEL_CHUNKS, b"acTL", b"fcTL", b"fdAT", b"hIST", b"iDOT", b"dSIG", b"caBX")
_XMP_KEY = b"XML:com.adobe.xmp\0"
_GREY, _PALETTE = 0, 3
_SAMPLES = {_GREY: 1, 2: 3, _PALETTE: 3, 4: 2, 6: 4}
_INCH = 0.0254
_LONGEST_METADATA = 2**26


def read(path: Path, axes: str | None) -> Picture:
    with path.open("rb") as file:
        width, height, depth, colour_type = struct.unpack(">16xIIBB", file.read(26))
    pixel_bytes = _SAMPLES.get(colour_type, 1) * max(1, depth // 8)
    check_size(width * height, pixel_bytes)
    chunks = list(_split(path.read_bytes()))
    found = dict(chunks)
    if b"IDAT" not in found:
        raise EOFError("it holds no pixels")
    fields = _shared_metadata(chunks)
    if b"acTL" in found:
        controls = [data for name, data in chunks if name == b"fcTL"]
        delays = [struct.unpack(">20xHH2x", data) for data in controls]
        fields["durations"] = [1000 * count / (per_second or 100) for count, per_second in delays]
        count, fields["plays"] = struct.unpack(">II", found[b"acTL"])
        if count != len(controls):
            raise EOFError("frames are missing")
        check_size(width * height * count, pixel_bytes)
        frames = _decode_animation(chunks)
    else:
        frames = _decode(chunks)[None]
    notes = []
    if colour_type == _PALETTE:
        notes.append("the palette is expanded to RGB" + "A" * (b"tRNS" in found))
    elif b"tRNS" in found:
        notes.append("the transparent colour becomes an alpha channel")
    elif depth == 1:
        frames = frames > 0
    if colour_type == _GREY and depth < 8 and frames.dtype != bool:
        notes.append(f"{depth}-bit grey is expanded to 8 bits")
    kept = [(name, data) for name, data in chunks if name not in _STALE_CHUNKS]
    has_text = any(name[1:] in (b"EXt", b"TXt") and _XMP_KEY not in data for name, data in kept)
    has_gamma = not {b"gAMA", b"cHRM", b"cICP"}.isdisjoint(found) and b"sRGB" not in found
    own = ["PNG text"] * has_text + ["PNG gamma and primaries"] * has_gamma
    native = (kept, found[b"IHDR"], found.get(b"PLTE", b""))
    series = [series_of_frames(frames)]
    return Picture(path, "PNG", series, notes, own_metadata=own, native=native, **fields)


def write(path: Path, picture: Picture, target: Target) -> None:
    (series,) = picture.series
    frames = series.as_frames()
    if series.is_copied:
        frames = frames * np.uint8(255)
    durations = picture.durations or []
    # An animation may begin with a still picture that is not one of its frames.
    timing = [None] * (len(frames) - len(durations)) + durations
    sequence = (struct.pack(">I", number) for number in range(2**31))
    with path.open("wb") as file:
        for index, (frame, duration) in enumerate(zip(frames, timing, strict=True)):
            header, *body, _ = _split(imagecodecs.png_encode(np.ascontiguousarray(frame), level=3))
            chunks = []
            if index == 0:
                file.write(_SIGNATURE)
                carried = _carried(series, *picture.native) if picture.native else None
                chunks = [header, *(_new_chunks(picture) if carried is None else carried)]
                if durations:
                    chunks.append((b"acTL", struct.pack(">II", len(durations), picture.plays)))
            if duration is not None:
                delay = Fraction(duration / 1000).limit_denominator(
                    65535 // int(duration / 1e3 + 1)
                )
                control = header[1][:8] + struct.pack(">8xHH2x", *delay.as_integer_ratio())
                chunks.append((b"fcTL", next(sequence) + control))
            for data in (data for name, data in body if name == b"IDAT"):
                chunks.append((b"fdAT", next(sequence) + data) if index else (b"IDAT", data))
            file.writelines(map(_pack, chunks))
        file.write(_pack((b"IEND", b"")))


def _split(data: bytes | bytearray) -> Iterator[Chunk]:
    if data[:8] != _SIGNATURE:
        raise ValueError("the PNG signature is wrong")
    at, name = 8, b""
    while name != b"IEND":
        end = at + 8 + int.from_bytes(data[at : at + 4])
        if end + 4 > len(data):
            raise EOFError("the file is truncated")
        name, body = bytes(data[at + 4 : at + 8]), bytes(data[at + 8 : end])
        if zlib.crc32(body, zlib.crc32(name)) != int.from_bytes(data[end : end + 4]):
            raise ValueError(f"wrong checksum in chunk {name.decode('latin-1')!r}")
        yield name, body
        at = end + 4


def _pack(chunk: Chunk) -> bytes:
    name, data = chunk
    return len(data).to_bytes(4) + name + data + zlib.crc32(data, zlib.crc32(name)).to_bytes(4)


def _decode(chunks: list[Chunk]) -> np.ndarray:
    stream = io.BytesIO()
    stream.writelines([_SIGNATURE, *(_pack(c) for c in chunks if c[0] in _PIXEL_CHUNKS)])
    return np.atleast_3d(imagecodecs.png_decode(stream.getvalue()))


def _decode_animation(chunks: list[Chunk]) -> np.ndarray:
    """Each frame as it is shown. Pillow would cut 16-bit colour to 8 bits."""
    header = chunks[0][1]
    palette = [chunk for chunk in chunks if chunk[0] in (b"PLTE", b"tRNS")]
    parts: list[tuple[bytes, list[Chunk]]] = [(header[:8] + bytes(12) + b"\1\0", [])]
    for name, data in chunks:
        if name == b"fcTL":
            parts.append((data[4:], []))
        elif name in (b"IDAT", b"fdAT"):
            parts[-1][1].append((b"IDAT", data[4:] if name == b"fdAT" else data))
    frames: list[np.ndarray] = []
    for control, body in parts if parts[0][1] else parts[1:]:
        width, height, left, top, disposal, blends = struct.unpack(">4I4xBB", control)
        check_size(width * height, 1)
        patch = _decode([(b"IHDR", control[:8] + header[8:]), *palette, *body, (b"IEND", b"")])
        if not frames:
            canvas = np.zeros_like(patch)
        frames.append(canvas.copy())
        box = np.s_[top : top + height, left : left + width]
        has_alpha = patch.shape[2] in (2, 4)
        frames[-1][box] = _over(patch, canvas[box]) if blends and has_alpha else patch
        if disposal < 2:  # 0 leaves the frame, 1 clears its box, 2 goes back to the frame before
            canvas[box] = 0 if disposal else frames[-1][box]
    return np.stack(frames)


def _over(front: np.ndarray, back: np.ndarray) -> np.ndarray:
    opaque = np.iinfo(front.dtype).max
    front_share = front[..., -1:] / opaque
    back_share = back[..., -1:] / opaque * (1 - front_share)
    alpha = front_share + back_share
    colours = (front * front_share + back * back_share) / np.where(alpha, alpha, 1)
    return np.rint(np.dstack([colours[..., :-1], alpha * opaque]))


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, _LONGEST_METADATA)


def _shared_metadata(chunks: list[Chunk]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, data in chunks:
        if name == b"iCCP":
            fields["icc"] = _inflate(data.partition(b"\0")[2][1:])
        elif name == b"eXIf":
            fields["exif"] = data.removeprefix(b"Exif\0\0")
        elif name == b"pHYs" and data[8:] == b"\1":
            fields["dpi"] = tuple(per_metre * _INCH for per_metre in struct.unpack(">IIx", data))
        elif name == b"iTXt" and data.startswith(_XMP_KEY):
            text = data[len(_XMP_KEY) + 2 :].split(b"\0", 2)[2]
            fields["xmp"] = _inflate(text) if data[len(_XMP_KEY)] else text
    return fields


def _new_chunks(picture: Picture) -> Iterator[Chunk]:
    if picture.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(picture.icc)
    if picture.dpi:
        per_metre = (min(round(dots / _INCH), 2**31 - 1) for dots in picture.dpi)
        yield b"pHYs", struct.pack(">IIB", *per_metre, 1)
    if picture.exif:
        yield b"eXIf", picture.exif
    if picture.xmp:
        yield b"iTXt", _XMP_KEY + bytes(4) + picture.xmp


def _carried(series: Series, chunks: list[Chunk], header: bytes, palette: bytes) -> Iterator[Chunk]:
    """The input's chunks, with the two that depend on the pixel layout brought up to date."""
    depth, colour_type = header[8:10]
    for name, data in chunks:
        if name == b"bKGD" and colour_type == _PALETTE:
            data = np.frombuffer(palette, "3u1")[data[0]].astype(">u2").tobytes()
        elif name == b"bKGD" and depth < 8:
            data = (int.from_bytes(data) * 255 // (2**depth - 1)).to_bytes(2)
        elif name == b"sBIT" and (len(data), depth) != (series.samples, series.dtype.itemsize * 8):
            continue
        yield name, data
