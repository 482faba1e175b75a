"""OME-XML, and the units of microscopes' files."""

import re
import uuid
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr, unescape

import numpy as np

from dldenoise.files.formats import format_named, output_name

TYPES = {"bool": "bit", "float32": "float", "float64": "double"} | {
    f"{kind}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32)
}
_UNIT_NAMES = {
    1e-4: "Å angstrom",
    1e-3: "nm nanometer ms msec millisecond",
    1.0: "µm μm um \\u00B5m micron microns micrometer s sec second",
    60.0: "min minute",
    3600.0: "h hour",
    1e3: "mm millimeter",
    1e4: "cm centimeter",
    1e6: "m meter",
}
_UNITS = {name: factor for factor, names in _UNIT_NAMES.items() for name in names.split()}
_FILE_LINK = re.compile(r"<(?:\w+:)?UUID\b[^>]*?(?:/>|>[^<]*</(?:\w+:)?UUID>)")
_QUOTES = {"&quot;": '"', "&apos;": "'"}


def in_standard_units(stated: Mapping[str, tuple[Any, Any]]) -> dict[str, float]:
    """From each axis's size and unit to micrometres, or seconds. Unknown units are left out."""
    return {
        axis: float(size) * _UNITS[unit]
        for axis, (size, unit) in stated.items()
        if unit in _UNITS and float(size or 0) > 0
    }


@lru_cache(1)  # a plate asks once for each of its positions
def spacings(xml: str) -> dict[str, dict[str, float]]:
    """Each image's pixel size and frame interval, by its name."""
    keys = {axis: (f"PhysicalSize{axis}", "µm") for axis in "XYZ"} | {"T": ("TimeIncrement", "s")}
    return {
        image.get("Name", ""): in_standard_units(
            {
                a: (pixels.get(key), pixels.get(f"{key}Unit", unit))
                for a, (key, unit) in keys.items()
            }
        )
        for image in ElementTree.fromstring(xml).iterfind("{*}Image")
        for pixels in image.iterfind("{*}Pixels")
    }


def own_planes(xml: str, name: str) -> str:
    """The XML without the planes that lie in other files. Each file of a set is its own input."""
    root = ElementTree.fromstring(xml)
    own = _own_names(root, name)
    for pixels in root.iterfind("{*}Image/{*}Pixels"):
        pixels[:] = [
            child
            for child in pixels
            if all(link.get("FileName") in own for link in child.iterfind("{*}UUID"))
        ]
        for planes in pixels.iterfind("{*}TiffData"):
            del planes[:]
    return ElementTree.tostring(root, encoding="unicode")


def _own_names(root: ElementTree.Element, name: str) -> set[str | None]:
    """What the XML calls its own file, which may since have been renamed."""
    links = root.findall("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")
    names = {link.get("FileName") for link in links}
    by_uuid = {link.get("FileName") for link in links if link.text == root.get("UUID")}
    return names if len(names) == 1 else by_uuid or {name}


def for_output(xml: str, source: Path, output: Path, dtype: np.dtype | None) -> str | None:
    """The same XML, leading to denoised files only. None if its metadata is in a companion file."""
    root = ElementTree.fromstring(xml)
    own = _own_names(root, source.name)
    names = {link.get("FileName") for link in root.iterfind(".//{*}TiffData/{*}UUID")}
    for link in root.iterfind("{*}BinaryOnly"):
        if format_named(Path(link.get("MetadataFile", ""))) is None:
            return None
    if names <= own:
        xml = _FILE_LINK.sub("", xml)  # a plane that names no file is in this one, under any name

    def rename(found: re.Match[str]) -> str:
        name = unescape(found[3], _QUOTES)
        name = output.name if name in own else str(Path(name).with_name(output_name(Path(name))))
        return found[1] + quoteattr("".join(c if c.isprintable() else "_" for c in name))

    pointer = r"(<(?:\w+:)?(?:UUID|BinaryOnly)\b[^>]*?(?:FileName|MetadataFile)=)([\"'])(.*?)\2"
    xml = re.sub(pointer, rename, xml)
    # Derived from the old ones, so that the files of a set still find each other.
    identifier = r"(UUID=[\"']|UUID\b[^<>]*>)(urn:uuid:[\w-]+)"
    xml = re.sub(identifier, lambda m: m[1] + uuid.uuid5(uuid.NAMESPACE_URL, m[2]).urn, xml)
    if dtype is None:
        return xml

    def retype(found: re.Match[str]) -> str:
        element = re.sub(r"\sSignificantBits=([\"']).*?\1", "", found[0])
        return re.sub(r"\b((?:Pixel)?Type)=([\"']).*?\2", rf'\1="{TYPES[dtype.name]}"', element)

    return re.sub(r"<(?:\w+:)?Pixels\b[^>]*>", retype, xml)
