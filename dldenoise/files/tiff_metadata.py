"""What a TIFF's tags mean in other formats, and the other way round."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

from tifffile import PHOTOMETRIC

from dldenoise.files import ome
from dldenoise.files.picture import ColourModel, Picture
from dldenoise.files.tiff_tags import (
    BYTE,
    DESCRIPTION,
    EXIF,
    GPS,
    ORIENTATION,
    RATIONAL,
    SHORT,
    UNDEFINED,
    Dialect,
    Directory,
    Tag,
    build_exif,
    parse_exif,
)

MODELS: dict[int, ColourModel] = {
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.MINISWHITE: "inverted grey",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.ICCLAB: "Lab",
    PHOTOMETRIC.CIELAB: "Lab",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.MASK: "grey",
}
NO_DATA, PHOTOSHOP_LAYERS = 42113, 37724
_XMP, _ICC, _SOFTWARE = 700, 34675, 305
_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT = 282, 283, 296
# Title, make, model, date, artist, computer, copyright, rating and Windows' captions.
_CAPTIONS = (269, 271, 272, 306, 315, 316, 33432, 18246, 18249, *range(40091, 40096))
_PHOTO_TAGS = (*_CAPTIONS, ORIENTATION, EXIF, GPS)
_OWN_TAGS = {33723: "IPTC", 34377: "Photoshop resources", 33550: "GeoTIFF", 34735: "GeoTIFF"}
_DOTS_PER_INCH = {2: 1.0, 3: 2.54}


def shared_metadata(picture: Picture, file: Any, *, is_described: bool) -> Picture:
    """The picture with what its first page says. `is_described`: its description is no caption."""
    page = file.pages.first
    with picture.path.open("rb") as raw:
        dialect = Dialect.of(raw.read(4))
        tags, _ = dialect.read(raw, page.offset)
    photo = {code: tags[code] for code in _PHOTO_TAGS if code in tags}
    if DESCRIPTION in tags and not is_described:
        photo[DESCRIPTION] = tags[DESCRIPTION]
    if photo == {ORIENTATION: dialect.numbers(SHORT, 1)}:
        photo = {}
    if photo and _SOFTWARE in tags:
        photo[_SOFTWARE] = tags[_SOFTWARE]
    scale = _DOTS_PER_INCH.get(page.resolutionunit) if _X_RESOLUTION in tags else None
    across, down = page.resolution
    own = picture.own_metadata + [name for code, name in _OWN_TAGS.items() if code in tags]
    own += ["OME-XML"] * page.is_ome + ["ImageJ metadata"] * page.is_imagej
    notes = ["Photoshop's layers are left out: they hold the noisy picture"] * (
        PHOTOSHOP_LAYERS in tags
    )
    if page.is_micromanager or page.is_scanimage:
        notes.append("the acquisition program's blocks outside the TIFF tags are not carried over")
    return replace(
        picture,
        icc=getattr(tags.get(_ICC), "data", None),
        xmp=getattr(tags.get(_XMP), "data", None),
        exif=build_exif(dialect.order, photo) if photo else None,
        dpi=(across * scale, down * scale) if scale and across > 0 and down > 0 else None,
        is_ome=page.is_ome,
        own_metadata=list(dict.fromkeys(own)),
        notes=picture.notes + notes,
    )


def tags_for(picture: Picture) -> tuple[Dialect, Directory]:
    """The tags for a picture from any format, in the byte order of its EXIF."""
    dialect, exif = parse_exif(picture.exif)
    tags = {code: exif[code] for code in (*_PHOTO_TAGS, DESCRIPTION, _SOFTWARE) if code in exif}
    if picture.icc:
        tags[_ICC] = Tag(UNDEFINED, picture.icc)
    if picture.xmp:
        tags[_XMP] = Tag(BYTE, picture.xmp)
    for code, dots in zip((_X_RESOLUTION, _Y_RESOLUTION), picture.dpi or (1, 1), strict=True):
        ratio = Fraction(dots).limit_denominator((2**32 - 1) // math.ceil(dots + 1))
        tags[code] = dialect.numbers(RATIONAL, ratio.as_integer_ratio())
    tags[_RESOLUTION_UNIT] = dialect.numbers(SHORT, 2 if picture.dpi else 1)
    return dialect, tags


def no_data_value(page: Any) -> float | None:
    """GDAL's marker. NaN needs no help to be recognised."""
    value = float(str(page.tags.valueof(NO_DATA) or "nan").replace(",", "."))
    if math.isnan(value):
        return None
    return page.dtype.type(value).item() if page.dtype.kind == "f" else value


def spacing_of(series: Any) -> dict[str, float]:
    """The pixel size and frame interval that a microscope's file states."""
    file, page = series.keyframe.parent, series.keyframe
    if series.kind == "ome":
        return ome.spacings(file.ome_metadata).get(series.name, {})
    if series.kind == "lsm":
        return ome.in_standard_units({a: (file.lsm_metadata[f"VoxelSize{a}"], "m") for a in "XYZ"})
    if series.kind != "imagej":
        return {}
    header = file.imagej_metadata
    sizes = {axis: dots and 1 / dots for axis, dots in zip("XY", page.resolution, strict=True)}
    sizes["Z"] = header.get("spacing")
    stated = {a: (s, header.get(f"{a.lower()}unit", header.get("unit"))) for a, s in sizes.items()}
    return ome.in_standard_units(
        stated | {"T": (header.get("finterval"), header.get("tunit", "s"))}
    )
