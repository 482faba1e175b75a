"""A TIFF page's strips or tiles, decoded and encoded a few at a time.

A page is always shaped (separate samples, depth, Y, X, adjacent samples), as in tifffile.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF

from dldenoise.files.lazy import (
    LazyArray,
    Region,
    Shape,
    Sliceable,
    blocks,
    cells,
    overlap,
    raw_array,
    relative,
    shape_of,
    whole,
)
from dldenoise.files.picture import LOSSY_QUALITY, check_size
from dldenoise.files.tiff_tags import LONG, RATIONAL, SHORT, Dialect, Directory
from dldenoise.kernels.threads import map_blocks

_CACHE_BYTES = 48 * 2**20
_STRIP_BYTES = 2**18
_LOSSLESS = ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "ZSTD", "LZMA")
_IN_ANY_TYPE: dict[int, int] = {
    PHOTOMETRIC.CIELAB: PHOTOMETRIC.ICCLAB,
    PHOTOMETRIC.PALETTE: PHOTOMETRIC.MINISBLACK,
}
_SAMPLE_FORMATS = {"b": 1, "u": 1, "i": 2, "f": 3}


class PageReader:
    """Reads regions of one file's pages. Neighbouring regions share decoded segments."""

    def __init__(self, path: Path, keyframes: list[Any]) -> None:
        self.path, self.size = path.absolute(), path.stat().st_size
        coded = [key for key in keyframes if not key.is_final]
        largest = max((math.prod(key.chunks) * key.dtype.itemsize for key in coded), default=0)
        count = max([_CACHE_BYTES // (largest or 1), *(key.shaped[0] for key in coded)])
        self.cache_bytes = count * largest
        self._decode = lru_cache(count)(_decode)

    def open(self, page: Any, later: int = 0) -> LazyArray:
        """A page's pixels, or those of a later plane that has no directory of its own."""
        key = page.keyframe
        if key.is_final:
            dtype = key.dtype.newbyteorder(key.parent.byteorder)
            stored = raw_array(
                self.path, page.dataoffsets[0] + later * key.nbytes, key.shaped, dtype
            )
        else:
            stored = self._segments(page)
        if key.photometric == PHOTOMETRIC.CIELAB:
            return LazyArray(key.shaped, key.dtype, lambda part: _flip_chroma(stored, part))
        return stored

    def _segments(self, page: Any) -> LazyArray:
        key = page.keyframe
        check_size(math.prod(key.chunks) // key.shaped[4], key.shaped[4] * key.dtype.itemsize)
        tile = (key.tiledepth, key.tilelength, key.tilewidth)
        segment = (1, *(tile if key.is_tiled else (1, key.rowsperstrip, key.imagewidth)))
        grid = [-(-size // step) for size, step in zip(key.shaped, segment, strict=False)]
        spans = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        if len(spans) < math.prod(grid) or max(map(sum, spans)) > self.size:
            raise EOFError("the file ends before its pixels do")
        codec = (key.decode, page.jpegtables, key.jpegheader)

        def read(region: Region) -> np.ndarray:
            pixels = np.full(shape_of(region), key.nodata, key.dtype)
            for cell in cells(region, (*segment, key.shaped[4])):
                position = [at.start // step for at, step in zip(cell, segment, strict=False)]
                index = int(np.ravel_multi_index(position, grid))
                if all(spans[index]):  # a sparse file leaves out its empty tiles
                    part = overlap(cell, region)
                    decoded = self._decode(self.path, index, *spans[index], *codec)
                    pixels[relative(part, region)] = decoded[relative(part, cell)]
            return pixels

        return LazyArray(key.shaped, key.dtype, read)


def _decode(
    path: Path, index: int, offset: int, size: int, decode: Any, tables: Any, header: Any
) -> np.ndarray:
    with path.open("rb") as file:
        file.seek(offset)
        return decode(file.read(size), index, jpegtables=tables, jpegheader=header)[0][None]


def _flip_chroma(page: Sliceable, region: Region) -> np.ndarray:
    """CIELab's a and b are signed, in an unsigned array. This moves their zero, there and back."""
    sample = np.add.outer(*(np.r_[region[axis]] for axis in (0, 4)))[:, None, None, None]
    half = np.iinfo(page.dtype).max // 2 + 1
    return page[region] ^ (half * np.isin(sample, (1, 2))).astype(page.dtype)


@dataclass(frozen=True)
class Layout:
    """How a page is to be stored."""

    shape: Shape
    dtype: np.dtype
    photometric: int
    tile: Shape | None = None  # depth, height and width; None for strips
    compression: int = COMPRESSION.ADOBE_DEFLATE
    has_predictor: bool = True
    packed_bits: int | None = None  # for a depth that is not the type's

    @classmethod
    def like(cls, key: Any) -> "Layout":
        """As close to an existing page as can be written without a further loss."""
        is_jpeg = key.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        photometric = key.photometric
        if is_jpeg and photometric == PHOTOMETRIC.YCBCR and key.shaped[4] == 3:
            photometric = PHOTOMETRIC.RGB  # as tifffile decodes it
        is_plain = photometric == PHOTOMETRIC.RGB and key.shaped[4] == 3 and key.shaped[1] == 1
        compression = key.compression
        if is_jpeg and (is_plain or key.samplesperpixel == 1) and key.bitspersample == 8:
            compression = COMPRESSION.JPEG
        elif getattr(compression, "name", None) not in _LOSSLESS:
            compression = COMPRESSION.ADOBE_DEFLATE
        tile = (key.tiledepth, key.tilelength, key.tilewidth) if key.is_tiled else None
        bits = key.bitspersample
        is_packed = key.dtype.kind == "u" and bits in range(1, key.dtype.itemsize * 8)
        packed = bits if is_packed else None
        return cls(key.shaped, key.dtype, photometric, tile, compression, key.predictor > 1, packed)

    def holding(self, dtype: np.dtype) -> "Layout":
        if dtype == self.dtype:
            return self
        is_jpeg = self.compression == COMPRESSION.JPEG
        compression = COMPRESSION.ADOBE_DEFLATE if is_jpeg else self.compression
        photometric = _IN_ANY_TYPE.get(self.photometric, self.photometric)
        return Layout(self.shape, dtype, photometric, self.tile, compression, self.has_predictor)

    @property
    def bits(self) -> int:
        return 1 if self.dtype == bool else self.packed_bits or self.dtype.itemsize * 8

    @property
    def predictor(self) -> int:
        is_useful = self.compression not in (COMPRESSION.NONE, COMPRESSION.JPEG)
        is_possible = self.bits in (8, 16, 32) and not self.packed_bits and self.dtype.kind != "f"
        return 2 if self.has_predictor and is_useful and is_possible else 1

    @property
    def segment(self) -> Shape:
        *_, height, width, samples = self.shape
        rows = 16 * max(1, _STRIP_BYTES // (16 * width * samples * self.dtype.itemsize))
        return (1, *(self.tile or (1, min(rows, height), width)), samples)

    def tags(self, dialect: Dialect) -> Directory:
        """The tags that say how the page is stored, but for where its segments lie."""
        separate, depth, height, width, adjacent = self.shape
        samples = separate * adjacent
        longs = {256: width, 257: height} | ({32997: depth} if depth > 1 else {})
        _, tile_depth, rows, columns, _ = self.segment
        longs |= {322: columns, 323: rows} if self.tile else {278: rows}
        longs |= {32998: tile_depth} if tile_depth > 1 else {}
        shorts = {258: [self.bits] * samples, 259: self.compression, 262: self.photometric}
        shorts |= {277: samples, 284: 2 if separate > 1 else 1}
        shorts |= {317: self.predictor} if self.predictor > 1 else {}
        shorts |= {339: [_SAMPLE_FORMATS[self.dtype.kind]] * samples}
        ratios = {}
        if self.compression == COMPRESSION.JPEG and samples == 3:
            shorts |= {262: PHOTOMETRIC.YCBCR, 530: [1, 1]}
            ratios[532] = [(level, 1) for level in (0, 255, 128, 255, 128, 255)]
        groups = ((LONG, longs), (SHORT, shorts), (RATIONAL, ratios))
        return {code: dialect.numbers(t, v) for t, group in groups for code, v in group.items()}

    def encode(self, page: Sliceable, order: str) -> Iterator[bytes]:
        """The page's segments in the file's order."""
        is_lab = self.photometric == PHOTOMETRIC.CIELAB
        for region in blocks(self.shape, self.segment):
            block = _flip_chroma(page, region) if is_lab else page[region]
            parts = (overlap(cell, whole(self.shape)) for cell in cells(region, self.segment))
            segments = [block[relative(part, region)] for part in parts]
            yield from map_blocks(partial(self._compress, order=order), segments)

    def _compress(self, pixels: np.ndarray, order: str) -> bytes:
        if self.tile and pixels.shape != self.segment:
            lacking = np.subtract(self.segment, pixels.shape)
            pixels = np.pad(pixels, [(0, count) for count in lacking], "edge")
        rows = np.ascontiguousarray(pixels.reshape(-1, *pixels.shape[3:]))
        if self.compression == COMPRESSION.JPEG:
            return bytes(imagecodecs.jpeg8_encode(rows, LOSSY_QUALITY, subsampling="444"))
        if self.bits < self.dtype.itemsize * 8:
            octets = rows.astype(self.dtype.newbyteorder(">"))[..., None].view(np.uint8)
            bits = np.unpackbits(octets, axis=-1)[..., -self.bits :]
            rows = np.packbits(bits.reshape(len(rows), -1), axis=1)
        elif self.predictor > 1:
            rows = imagecodecs.delta_encode(rows, axis=1)
        octets = rows.astype(order + rows.dtype.str[1:]).reshape(len(rows), -1).view(np.uint8)
        if self.compression == COMPRESSION.NONE:
            return octets.tobytes()
        return bytes(TIFF.COMPRESSORS[self.compression](octets))


def expand_palette(
    page: Sliceable, layout: Layout, colormap: np.ndarray
) -> tuple[LazyArray, Layout]:
    """A palette page as 8-bit RGB, followed by any alpha."""
    table = (colormap.T >> (8 if colormap.max() > 255 else 0)).astype(np.uint8)
    separate, *volume, adjacent = page.shape
    shape = (1, *volume, separate * adjacent + 2)

    def read(region: Region) -> np.ndarray:
        index, *alpha = np.concatenate(np.moveaxis(page[:, *region[1:4]], 4, 1))
        return np.stack([*np.moveaxis(table.take(index, 0), 3, 0), *alpha], 3)[None, ..., region[4]]

    rgb = replace(layout, shape=shape, dtype=table.dtype, photometric=PHOTOMETRIC.RGB)
    return LazyArray(shape, table.dtype, read), replace(rgb, packed_bits=None)
