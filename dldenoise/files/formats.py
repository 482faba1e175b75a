"""The formats: how each is named and recognised, and what it can hold."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from dldenoise.errors import InputError

OUTPUT_MARK = ".denoised"
GZIP_SIGNATURE = b"\x1f\x8b"
ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


@dataclass(frozen=True)
class Format:
    """A limit of None means that anything goes."""

    name: str
    module: str  # has read(path, axes) and write(path, picture, target)
    extensions: tuple[str, ...]
    signature: bytes  # a pattern for the first bytes
    dtypes: tuple[str, ...] | None = None
    models: tuple[str, ...] = ("grey", "RGB")
    alpha: bool = True
    pages: str = "one"  # or "animation", "stack" (one array of any shape), "series" (several)
    metadata: tuple[str, ...] = ()  # fields of Picture and Series
    longest_side: int | None = None
    streams: bool = False

    def load(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module}")

    def holds(self, dtype: str) -> bool:
        return self.dtypes is None or dtype in self.dtypes


_PHOTO = ("icc", "exif", "xmp")
_BYTES = ("bool", "uint8")
_WORDS = (*_BYTES, "uint16")
# fmt: off
FORMATS = {each.name: each for each in (
    Format("PNG", "png", (".png", ".apng"), rb"\x89PNG", _WORDS,
           pages="animation", metadata=(*_PHOTO, "dpi", "durations")),
    Format("JPEG", "jpeg", (".jpg", ".jpeg", ".jpe", ".jfif"), rb"\xff\xd8\xff", _BYTES,
           ("grey", "RGB", "CMYK"), alpha=False, metadata=(*_PHOTO, "dpi"), longest_side=65500),
    Format("WebP", "webp", (".webp",), rb"RIFF....WEBP", _BYTES,
           pages="animation", metadata=(*_PHOTO, "durations"), longest_side=16383),
    Format("GIF", "gif", (".gif",), rb"GIF8[79]a", _BYTES,
           pages="animation", metadata=("durations",), longest_side=65535),
    Format("BMP", "bmp", (".bmp",), rb"BM.{13}\0\0\0", _BYTES, metadata=("dpi", "icc")),
    Format("Netpbm", "netpbm", (".pgm", ".ppm", ".pbm", ".pnm"), rb"P[1-6][\s#]", _WORDS,
           alpha=False),
    Format("TIFF", "tiff", (".tif", ".tiff", ".btf", ".tf8"), rb"II[*+]\0|MM\0[*+]", None,
           ("grey", "inverted grey", "RGB", "CMYK", "Lab", "YCbCr"), pages="series",
           metadata=(*_PHOTO, "dpi", "spacing", "levels", "blank"), streams=True),
    Format("NumPy", "npy", (".npy",), rb"\x93NUMPY", pages="stack", streams=True),
    Format("FITS", "fits", (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz", ".fits.fz"),
           rb"SIMPLE  =", alpha=False, pages="series", metadata=("blank",)),
    Format("Zarr", "zarr", (".zarr",), rb"(?!)",
           pages="stack", metadata=("spacing", "levels"), streams=True),
)}
# fmt: on
BY_EXTENSION = {extension: each for each in FORMATS.values() for extension in each.extensions}

RAW_ADVICE = "camera raw is not supported; develop it to a 16-bit TIFF (darktable, RawTherapee)"
_HEIF_ADVICE = "HEIC and AVIF are not supported; convert it to PNG or TIFF (heif-convert, magick)"
_RAW = ".3fr .arw .cr2 .cr3 .crw .dng .iiq .nef .nrw .orf .pef .raf .raw .rw2 .sr2 .srw .x3f"
_RAW_SIGNATURE = rb"....ftypcrx|II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILM|FOVb|II....HEAPCCDR"
_HEIF_SIGNATURE = rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1|avi[fs])"

# Pictures that cannot be read: a folder's user should hear of them, not have them passed over.
UNSUPPORTED_EXTENSIONS = frozenset((*_RAW.split(), ".heic", ".heif", ".hif", ".avif"))


def split_name(path: Path) -> tuple[str, str]:
    """A name's stem and extension, where `.ome.tif` or `.fits.gz` is one extension."""
    double = re.search(r"(?<=.)\.(ome\.(tiff?|btf|tf8|zarr)|fits?\.[gf]z)$", path.name, re.I)
    return (path.name[: double.start()], double[0]) if double else (path.stem, path.suffix)


def format_named(path: Path) -> Format | None:
    return BY_EXTENSION.get(split_name(path)[1].lower().removeprefix(".ome"))


def output_name(path: Path, dtype: str | None = None) -> str:
    """`NAME.denoised.EXT`, or a TIFF's name where the input's format cannot hold `dtype`."""
    stem, extension = split_name(path)
    named = format_named(path)
    return (
        stem + OUTPUT_MARK + (".tif" if dtype and named and not named.holds(dtype) else extension)
    )


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / marker).is_file() for marker in ZARR_MARKERS)


def is_image(path: Path) -> bool:
    """Whether a path is named like a picture, or is a Zarr folder."""
    if path.is_dir():
        return is_zarr(path)
    return format_named(path) is not None or path.suffix.lower() in UNSUPPORTED_EXTENSIONS


def identify(path: Path) -> Format:
    """The format of a file, by its content."""
    if is_zarr(path):
        return FORMATS["Zarr"]
    if path.exists() and not path.is_file():
        raise InputError("not an image file or a Zarr folder")
    with path.open("rb") as file:
        start = file.read(32)
    found = next((f for f in FORMATS.values() if re.match(f.signature, start, re.S)), None)
    if re.match(_HEIF_SIGNATURE, start, re.S):
        raise InputError(_HEIF_ADVICE)
    # Most raw formats begin as a TIFF whose first page is a small preview.
    named_raw = path.suffix.lower() in _RAW.split() and found in (None, FORMATS["TIFF"])
    if named_raw or re.match(_RAW_SIGNATURE, start, re.S):
        raise InputError(RAW_ADVICE)
    if start.startswith(GZIP_SIGNATURE) and format_named(path) is FORMATS["FITS"]:
        return FORMATS["FITS"]
    if found is None:
        known = ", ".join(FORMATS)
        raise InputError(
            f"damaged, or in none of these formats: {known}" if start else "empty file"
        )
    return found
