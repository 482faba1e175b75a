"""Write a TIFF: page for page like the input where that is a TIFF, and otherwise a new one."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from tifffile import OmeXml

from dldenoise.files import ome
from dldenoise.files.converting import Target
from dldenoise.files.lazy import Shape, Sliceable, reshaped, selected
from dldenoise.files.picture import SMALL_BYTES, Picture, Series
from dldenoise.files.staging import build_levels
from dldenoise.files.tiff_metadata import MODELS, NO_DATA, PHOTOSHOP_LAYERS, tags_for
from dldenoise.files.tiff_pixels import Layout
from dldenoise.files.tiff_tags import (
    DESCRIPTION,
    LONG,
    REPEATED,
    SHORT,
    STRIPS,
    SUB_IFDS,
    TILES,
    Dialect,
    Directory,
    Tag,
    text_tag,
)

_SUBFILE_TYPE, _COLORMAP, _EXTRA_SAMPLES = 254, 320, 338
# How the old pixels were coded. Layout.tags says it for the new ones.
_STORAGE_TAGS = {*STRIPS, *TILES, *range(512, 522), 266, 278, 288, 289, 292, 293, 317, 322, 323}
_STORAGE_TAGS |= {347, 32998, PHOTOSHOP_LAYERS}
_RANGE_TAGS = {280, 281, 340, 341, 301, _COLORMAP}  # these depend on the pixels' type
_YCBCR_TAGS = {529, 530, 531, 532}
_CLASSIC_BYTES = 4 * 10**9
_TILE = (1, 256, 256)


class Pages(NamedTuple):
    """Where one resolution of a series lies in the input."""

    offsets: list[int]  # of its directories
    leading: Shape  # the axes that count pages
    layout: Layout


@dataclass
class _Page:
    tags: Directory
    # Each stream is the pair of tags that will locate it, and its segments.
    streams: list[tuple[tuple[int, int], Iterable[bytes]]]
    children: list["_Page"] = field(default_factory=list)
    unlisted: Iterable[bytes] = ()  # planes that follow without a directory of their own


def write(path: Path, picture: Picture, target: Target) -> None:
    pixel_bytes = sum(
        math.prod(shape) * series.dtype.itemsize
        for series in picture.series
        for shape in (series.shape, *series.levels)
    )
    is_big = 1.5 * pixel_bytes > _CLASSIC_BYTES  # LZW makes noise larger
    is_big |= target.path.suffix.lower() in (".btf", ".tf8")
    if not picture.native:
        dialect, tags = tags_for(picture)
        dialect = replace(dialect, is_big=is_big)
        _save(path, dialect, _new_pages(picture, target, dialect, tags, path.parent))
        return
    with picture.path.open("rb") as source:
        copier = _Copier(source, picture, target, path.parent)
        pages = copier.chain(copier.dialect.first_offset(source))
        # ImageJ keeps stacks of any size behind one directory, and cannot read BigTIFF.
        is_big &= not (len(pages) == 1 and pages[0].unlisted)
        _save(path, replace(copier.dialect, is_big=copier.dialect.is_big or is_big), pages)


def _save(path: Path, dialect: Dialect, pages: list[_Page]) -> None:
    """All pixels come first, unbroken, because ImageJ and memory maps rely on that."""
    # Behind over 4 GB of planes a directory would be out of reach, so there it goes in front.
    room = 0
    if len(pages) == 1 and pages[0].unlisted:
        room = 2**20 + sum(len(getattr(tag, "data", b"")) + 16 for tag in pages[0].tags.values())
    with path.open("wb") as file:
        file.seek(16 + -(-room // 16) * 16)
        _write_pixels(file, dialect, pages)
        if room:
            file.seek(16)
        first = _write_directories(file, dialect, pages)[0]
        file.seek(0)
        file.write(dialect.header(first))


def _write_pixels(file: IO[bytes], dialect: Dialect, pages: list[_Page]) -> None:
    for page in pages:
        for codes, segments in page.streams:
            spans = [(file.tell() if data else 0, file.write(data)) for data in segments]
            for code, values in zip(codes, zip(*spans, strict=True), strict=True):
                page.tags[code] = dialect.numbers(dialect.offset_type, values)
        file.writelines(page.unlisted)
    if children := [child for page in pages for child in page.children]:
        _write_pixels(file, dialect, children)


def _write_directories(file: IO[bytes], dialect: Dialect, pages: list[_Page]) -> list[int]:
    """Each directory ends with the offset of the next, which is filled in afterwards."""
    offsets, links = [], []
    for page in pages:
        if page.children:
            children = _write_directories(file, dialect, page.children)
            page.tags[SUB_IFDS] = dialect.numbers(dialect.directory_type, children)
        offsets.append(dialect.write(file, page.tags))
        links.append(file.tell() - dialect.word)
    for link, following in zip(links, offsets[1:], strict=False):
        file.seek(link)
        file.write(dialect.numbers(dialect.offset_type, following).data)
    file.seek(links[-1] + dialect.word)
    return offsets


def _planes(stored: Sliceable, leading: Shape, layout: Layout) -> list[Sliceable]:
    stack = reshaped(stored, leading + layout.shape)
    return [selected(stack, index) for index in np.ndindex(leading)]


def _encoded(plane: Sliceable, layout: Layout, dialect: Dialect, tags: Directory) -> _Page:
    stream = (TILES if layout.tile else STRIPS, layout.encode(plane, dialect.order))
    return _Page(tags | layout.tags(dialect), [stream])


class _Copier:
    """Gives the input's pages with all their tags, and with new pixels where there are any."""

    def __init__(self, source: IO[bytes], picture: Picture, target: Target, scratch: Path) -> None:
        self.source, self.picture, self.target = source, picture, target
        self.dialect = Dialect.of(source.read(4))
        self.seen: set[int] = set()
        self.planes: dict[int, tuple[list[Sliceable], Layout, bool]] = {}
        for series in picture.series:
            if series.is_copied:
                continue
            levels = build_levels(series.stored, series.levels, scratch, series.blank)
            for level, (offsets, leading, old) in zip(levels, series.native, strict=True):
                layout = old.holding(series.dtype)
                planes = _planes(level, leading, layout)
                share = len(planes) // len(offsets)
                for index, offset in enumerate(offsets):
                    own = planes[index * share : (index + 1) * share]
                    self.planes[offset] = (own, layout, layout.dtype != old.dtype)

    def chain(self, offset: int) -> list[_Page]:
        pages = []
        while offset and offset not in self.seen:
            self.seen.add(offset)
            tags, following = self.dialect.read(self.source, offset)
            children = self.dialect.values(tags.pop(SUB_IFDS, None))
            self._update_description(tags)
            page = self._replaced(offset, tags) if offset in self.planes else self._verbatim(tags)
            page.children = [each for child in children for each in self.chain(child)]
            pages.append(page)
            offset = following
        return pages

    def _replaced(self, offset: int, tags: Directory) -> _Page:
        (first, *rest), layout, is_retyped = self.planes[offset]
        stale = _STORAGE_TAGS | (_RANGE_TAGS if is_retyped else set())
        stale |= (
            {_COLORMAP, 280, 281}
            if MODELS[layout.photometric] == "RGB" and _COLORMAP in tags
            else set()
        )
        stale |= _YCBCR_TAGS if MODELS[layout.photometric] != "YCbCr" else set()
        kept = {code: tag for code, tag in tags.items() if code not in stale}
        page = _encoded(first, layout, self.dialect, kept)
        if rest:
            order = self.dialect.order
            page.unlisted = (data for plane in rest for data in layout.encode(plane, order))
        return page

    def _verbatim(self, tags: Directory) -> _Page:
        streams = self.dialect.spans(tags).items()
        return _Page(tags, [(codes, self._segments(spans)) for codes, spans in streams])

    def _segments(self, spans: list[tuple[int, int]]) -> Iterator[bytes]:
        for offset, size in spans:
            self.source.seek(offset)
            yield self.source.read(size)

    def _update_description(self, tags: Directory) -> None:
        text = getattr(tags.get(DESCRIPTION), "data", b"").rstrip(b"\0 \r\n")
        if text.endswith(b"OME>"):
            xml = text.decode(errors="replace")
            if new := ome.for_output(xml, self.picture.path, self.target.path, self.target.dtype):
                tags[DESCRIPTION] = text_tag(new)
            else:
                del tags[DESCRIPTION]


def _new_pages(
    picture: Picture, target: Target, dialect: Dialect, tags: Directory, scratch: Path
) -> list[_Page]:
    """Axes are described in OME-XML where it is asked for or needed, else in tifffile's JSON."""
    wants_ome = any(map(target.wants_ome, picture.series))
    is_ome = wants_ome and all(s.dtype.name in ome.TYPES and s.ome_axes for s in picture.series)
    xml = OmeXml(Creator="dldenoise")
    caption = tags.pop(DESCRIPTION, None)
    pages: list[_Page] = []
    for series in picture.series:
        is_interleaved = series.axes.endswith("YXC") and "S" not in series.axes and not is_ome
        series = series if is_interleaved else series.in_order()
        new = _series_pages(series, dialect, tags, scratch)
        if is_ome:
            sizes = {
                "TimeIncrement" if a == "T" else f"PhysicalSize{a}": size
                for a, size in series.spacing.items()
            }
            page: Any = (len(new), *_page_shape(series, series.shape))
            xml.addimage(series.dtype, series.shape, page, axes=series.ome_axes, **sizes)
        elif series.axes not in ("YX", "YXS") or len(picture.series) > 1:
            description = json.dumps({"shape": series.shape, "axes": series.axes})
            new[0].tags[DESCRIPTION] = text_tag(description)
        pages += new
        tags = {code: tag for code, tag in tags.items() if isinstance(tag, Tag)}
    if is_ome:  # without its random identifier, so that every run gives the same bytes
        pages[0].tags[DESCRIPTION] = text_tag(
            re.sub(' UUID="[^"]*"', "", xml.tostring(declaration=True))
        )
    if caption:
        pages[0].tags[DESCRIPTION + REPEATED * (DESCRIPTION in pages[0].tags)] = caption
    return pages


def _page_shape(series: Series, shape: Shape) -> Shape:
    return (1, 1, *shape[series.axes.index("Y") :], 1)[:5]


def _series_pages(series: Series, dialect: Dialect, tags: Directory, scratch: Path) -> list[_Page]:
    leading = series.shape[: series.axes.index("Y")]
    model = series.model
    photometric = next(code for code, name in MODELS.items() if name == model)
    colours = {"CMYK": 4, "grey": 1, "inverted grey": 1}.get(model, 3)
    extras = range(colours, _page_shape(series, series.shape)[4])
    tags = dict(tags)
    if extras:
        kinds = [(at in series.alpha) * (1 if series.premultiplied else 2) for at in extras]
        tags[_EXTRA_SAMPLES] = dialect.numbers(SHORT, kinds)
    if series.blank is not None:
        tags[NO_DATA] = text_tag(f"{series.blank:.17g}")
    is_tiled = series.levels or series.nbytes // math.prod(leading) > 8 * SMALL_BYTES
    reduced = tuple(leading + shape[len(leading) :] for shape in series.levels)
    resolutions = []
    for level in build_levels(series.stored, reduced, scratch, series.blank):
        shape = _page_shape(series, level.shape)
        layout = Layout(shape, series.dtype, photometric, _TILE if is_tiled else None)
        planes = _planes(level, leading, layout)
        resolutions.append([_encoded(plane, layout, dialect, tags) for plane in planes])
        tags = {code: tag for code, tag in tags.items() if code in (_EXTRA_SAMPLES, NO_DATA)}
        tags[_SUBFILE_TYPE] = dialect.numbers(LONG, 1)
    for page, *children in zip(*resolutions, strict=True):
        page.children = children
    return resolutions[0]
