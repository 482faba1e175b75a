"""FITS. Every header, table and other extension is written back as it was."""

import gzip
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dldenoise.errors import InputError, MissingExtraError
from dldenoise.files.converting import Target
from dldenoise.files.formats import GZIP_SIGNATURE
from dldenoise.files.picture import Picture, Series, check_size

try:
    from astropy.io import fits
except ImportError as error:
    raise MissingExtraError("FITS", "fits") from error

# Flags, weights and uncertainties describe the picture, and must stay as they are.
_COMPANIONS = re.compile(
    r"(DQ|ERR|ERROR|UNC|UNCERT|UNCERTAINTY|SIGMA|STAT|RMS|I?VAR|VARIANCE|WHT|WEIGHTS?|WMAP|CON|CTX"
    r"|MASK|BPM|FLAGS?|QUAL|QUALITY|PIXELDQ|GROUPDQ|SAMP|TIME|EXP|EXPOSURE|COVERAGE|AREA|PSF"
    r"|WAVE|WAVELENGTH|WCSDVARR|D2IMARR|SEG|SEGMAP)"
)
_BLOCK = 2880
_AS_STORED = {"do_not_scale_image_data": True, "uint": False}
_SCALING_CARDS = {"BSCALE": 1, "BZERO": 0, "BLANK": None}  # and what their absence means

# Few real headers follow the standard to the letter, and they are only being copied.
warnings.filterwarnings("ignore", module=r"astropy\.io\.fits")


@contextmanager
def _opened(path: Path, **options: bool) -> Iterator[Any]:
    with path.open("rb") as file:
        is_gzip = file.peek(2).startswith(GZIP_SIGNATURE)
        stream = gzip.GzipFile(fileobj=file) if is_gzip else file
        with fits.open(stream, memmap=False, **_AS_STORED, **options) as units:
            yield units


def _check_complete(path: Path) -> None:
    """astropy only warns of a cut file, and leaves out an extension whose header is cut."""
    with _opened(path, disable_image_compression=True) as units:
        last = units[-1].fileinfo()
        last_block = min(last["datSpan"], _BLOCK)  # which many cameras write without its padding
        last["file"].seek(last["datLoc"] + last["datSpan"] - last_block)
        rest = last["file"].read(last_block + 1)
    if (last_block and not rest) or rest[last_block:] == b"X":  # as in XTENSION
        raise EOFError("the file is truncated")


def read(path: Path, axes: str | None) -> Picture:
    with _opened(path) as units:
        images = [
            unit for unit in units if unit.is_image and len(unit.shape) > 1 and all(unit.shape)
        ]
        depth = max((abs(unit.header["BITPIX"]) for unit in images), default=0)
        check_size(sum(math.prod(unit.shape) for unit in images), depth / 8)
        _check_complete(path)
        wanted = [unit for unit in images if not _is_companion(unit.name)] or images
        if not wanted:
            raise InputError("it holds no image")
        if any(len(u.shape) == 2 and u.header.get("BAYERPAT") for u in wanted) and not axes:
            raise InputError(
                "it is a raw colour mosaic: debayer it first, or give --axes YX if it is grey"
            )
        series = [_series(unit, units.index(unit)) for unit in wanted]
        copied = dict.fromkeys(unit.name for unit in images if unit not in wanted)
        others = [unit.name or "unnamed" for unit in units if unit.size and unit not in wanted]
    notes = [f"not denoised: {', '.join(copied)}"] * bool(copied)
    own = ["FITS headers", *(f"extension {name}" for name in dict.fromkeys(others))]
    return Picture(path, "FITS", series, notes, own_metadata=own, native=True)


def _is_companion(name: str) -> bool:
    return any(_COMPANIONS.fullmatch(word) for word in re.findall("[A-Z0-9]+", name.upper()))


def _series(unit: Any, index: int) -> Series:
    header = unit.header
    data = unit.data.astype(unit.data.dtype.newbyteorder("="))
    scaling = (header.get("BSCALE", 1), header.get("BZERO", 0))
    blank = header.get("BLANK") if data.dtype.kind != "f" else None
    if data.dtype.kind != "f" and scaling == (1, _offset(data.dtype)):
        # FITS has no unsigned integers, nor signed bytes, and stores them shifted.
        blank = None if blank is None else blank + int(scaling[1])
        data, scaling = _shifted(data), (1, 0)
    is_colour = data.ndim == 3 and len(data) == 3
    axes = "CYX" if is_colour else "ZYX"[-data.ndim :].rjust(data.ndim, "Q")
    if is_colour and "RGB" in str(header.get("CTYPE3", "")) + str(header.get("COLORSPC", "")):
        axes = "SYX"
    series = Series(data, axes, "RGB" if "S" in axes else "grey", blank=blank, native=index)
    return series if scaling == (1, 0) else replace(series, scaling=scaling)


def _offset(stored: np.dtype) -> int:
    return -128 if stored.kind == "u" else -np.iinfo(stored).min


def _shifted(data: np.ndarray) -> np.ndarray:
    """From signed to unsigned integers or back, with the lowest value going to the lowest."""
    size = data.dtype.itemsize
    flipped = data.view(f"u{size}") ^ np.array(1 << (8 * size - 1), f"u{size}")
    return flipped if data.dtype.kind == "i" else flipped.view(f"i{size}")


def write(path: Path, picture: Picture, target: Target) -> None:
    if not picture.native:
        units = fits.HDUList([fits.PrimaryHDU(), *(fits.ImageHDU() for _ in picture.series[1:])])
        for index, series in enumerate(picture.series):
            order = "SCYX" if series.axes[-1] in "SC" else "YX"
            units[index] = _refilled(units[index], series.in_order(order))
            if series.model == "RGB" and len(series.axes) == 3:
                units[index].header["CTYPE3"] = "RGB"
        _save(units, path, target)
        return
    with _opened(picture.path) as units:
        for series in picture.series:
            units[series.native] = _refilled(units[series.native], series)
        _save(units, path, target)


def _refilled(unit: Any, series: Series) -> Any:
    """A unit like the given one, with the series' pixels stored just as they are."""
    data = np.asarray(series.stored)
    data = data.astype({"bool": "u1", "float16": "f4"}.get(data.dtype.name, data.dtype))
    (slope, zero), blank = series.scaling or (1, 0), series.blank
    if data.dtype.name in ("int8", "uint16", "uint32", "uint64"):
        data = _shifted(data)
        zero = _offset(data.dtype)
        blank = None if blank is None else blank - zero
    if blank is not None and data.dtype.kind == "f":
        data[data == blank], blank = np.nan, None
    cards = dict(zip(_SCALING_CARDS, (slope, zero, blank and int(blank)), strict=True))
    is_compressed = isinstance(unit, fits.CompImageHDU)
    is_alike = all(unit.header.get(name, _SCALING_CARDS[name]) == cards[name] for name in cards)
    if is_alike and not is_compressed and unit.shape and unit.data.dtype.name == data.dtype.name:
        unit.data[...] = data  # which leaves the header exactly as it is
        return unit
    options: dict[str, Any] = dict(_AS_STORED)
    if is_compressed:
        # Quantising would put noise back, so every type is compressed without loss.
        is_exact = data.dtype.kind != "f" and data.dtype.itemsize < 8
        options |= {"compression_type": "RICE_1" if is_exact else "GZIP_2", "quantize_level": 0}
    new = type(unit)(data, unit.header, **options)
    for name, value in cards.items():
        if value != _SCALING_CARDS[name]:
            new.header[name] = value
        else:
            new.header.remove(name, ignore_missing=True)
    for card in unit.header.cards:  # astropy drops these from a header that it is given
        if card.keyword in ("EXTEND", "CHECKSUM", "DATASUM") and card.keyword not in new.header:
            new.header.set(card.keyword, card.value, card.comment)
    return new


def _save(units: Any, path: Path, target: Target) -> None:
    has_checksums = any(name in unit.header for unit in units for name in ("CHECKSUM", "DATASUM"))
    is_gzip = target.path.suffix.lower() == ".gz"
    with path.open("wb") as file:
        stream = gzip.GzipFile("", "wb", 4, file, mtime=0) if is_gzip else file
        units.writeto(stream, output_verify="ignore", checksum=has_checksums)
        stream.close()
