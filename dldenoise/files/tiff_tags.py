"""TIFF directories as raw tags, which is also what EXIF is.

tifffile cannot write EXIF or GPS directories, and Pillow drops tags that it does not know. Values
stay in their file's byte order here, so any tag can be carried over without being understood.
"""

import io
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, IFD, LONG8, IFD8 = 1, 2, 3, 4, 5, 7, 13, 16, 18
_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4}
_SIZES |= {16: 8, 17: 8, 18: 8}

DESCRIPTION, ORIENTATION, SUB_IFDS, EXIF, GPS = 270, 274, 330, 34665, 34853
REPEATED = 2**16  # added to the code of a tag that comes again, as descriptions do
STRIPS, TILES, OLD_JPEG = (273, 279), (324, 325), (513, 514)  # each has offsets and sizes
_POINTERS = (400, EXIF, GPS, 40965)
_DEEPEST = 4


class Tag(NamedTuple):
    type: int
    data: bytes


Directory = dict[int, "Tag | Directory"]


@dataclass(frozen=True)
class Dialect:
    """A byte order, "<" or ">", and whether offsets have 64 bits."""

    order: str = "<"
    is_big: bool = False

    @classmethod
    def of(cls, header: bytes) -> "Dialect":
        return cls(">" if header[:2] == b"MM" else "<", b"+" in header[2:4])

    @property
    def word(self) -> int:
        """Bytes in an offset. The first directory's offset lies at this position too."""
        return 8 if self.is_big else 4

    @property
    def offset_type(self) -> int:
        return LONG8 if self.is_big else LONG

    @property
    def directory_type(self) -> int:
        return IFD8 if self.is_big else IFD

    def header(self, first: int) -> bytes:
        start = self.numbers(SHORT, [43, 8, 0] if self.is_big else [42]).data
        return (b"MM" if self.order == ">" else b"II") + start + self._offset(first)

    def numbers(self, tag_type: int, values: object) -> Tag:
        size = 4 if tag_type == RATIONAL else _SIZES[tag_type]
        return Tag(tag_type, np.array(values, f"{self.order}u{size}").tobytes())

    def values(self, tag: "Tag | Directory | None") -> list[int]:
        if not isinstance(tag, Tag):
            return []
        return np.frombuffer(tag.data, f"{self.order}u{_SIZES[tag.type]}").tolist()

    def first_offset(self, file: IO[bytes]) -> int:
        return self.values(Tag(self.offset_type, _read(file, self.word, self.word)))[0]

    def read(self, file: IO[bytes], offset: int, depth: int = 0) -> tuple[Directory, int]:
        """The directory at an offset, with those nested in it, and the offset of the next."""
        counter, entry = self._structs()
        (count,) = counter.unpack(_read(file, offset, counter.size))
        table = _read(file, offset + counter.size, count * entry.size + self.word)
        directory: Directory = {}
        for code, tag_type, length, field in entry.iter_unpack(table[: -self.word]):
            if tag_type not in _SIZES:
                continue
            size = length * _SIZES[tag_type]
            if size > self.word:
                field = _read(file, self.values(Tag(self.offset_type, field))[0], size)
            tag = Tag(tag_type, field[:size])
            if code == SUB_IFDS or not (code in _POINTERS or tag_type in (IFD, IFD8)):
                while code in directory:
                    code += REPEATED
                directory[code] = tag
            elif depth < _DEEPEST and any(self.values(tag)):
                # Editors often copy a pointer without the directory that it points to.
                with suppress(EOFError):
                    directory[code] = self.read(file, self.values(tag)[0], depth + 1)[0]
        return directory, self.values(Tag(self.offset_type, table[-self.word :]))[0]

    def spans(self, directory: Directory) -> dict[tuple[int, int], list[tuple[int, int]]]:
        """The offset and size of each of a page's segments, by the pair of tags that holds them."""
        return {
            codes: list(zip(*(self.values(directory[code]) for code in codes), strict=True))
            for codes in (STRIPS, TILES, OLD_JPEG)
            if {*codes} <= directory.keys()
        }

    def write(self, file: IO[bytes], directory: Directory) -> int:
        """Write a directory at the file's position, and give its offset."""
        counter, entry = self._structs()
        entries = []
        for code, tag in sorted(directory.items(), key=lambda item: item[0] % REPEATED):
            if not isinstance(tag, Tag):
                tag = self.numbers(self.offset_type, self.write(file, tag))
            field = tag.data
            if len(field) > self.word:
                field = self._offset(_append(file, field))
            count = len(tag.data) // _SIZES[tag.type]
            entries.append(entry.pack(code % REPEATED, tag.type, count, field))
        table = counter.pack(len(entries)) + b"".join(entries) + self._offset(0)
        return _append(file, table)

    def _offset(self, value: int) -> bytes:
        return self.numbers(self.offset_type, value).data

    def _structs(self) -> tuple[struct.Struct, struct.Struct]:
        counter, entry = ("Q", "HHQ8s") if self.is_big else ("H", "HHI4s")
        return struct.Struct(self.order + counter), struct.Struct(self.order + entry)


def _read(file: IO[bytes], offset: int, size: int) -> bytes:
    if offset + size > file.seek(0, io.SEEK_END):
        raise EOFError("the file is truncated")
    file.seek(offset)
    return file.read(size)


def _append(file: IO[bytes], data: bytes) -> int:
    file.write(bytes(file.tell() % 2))
    offset = file.tell()
    file.write(data)
    return offset


def check_complete(file: IO[bytes], decoded: set[int]) -> None:
    """Find now if a directory is cut, or the pixels of a page that is not among those decoded."""
    dialect, size = Dialect.of(file.read(4)), file.seek(0, io.SEEK_END)
    pending, seen = {dialect.first_offset(file)}, {0}
    while pending:
        offset = pending.pop()
        seen.add(offset)
        directory, following = dialect.read(file, offset)
        pending |= {following, *dialect.values(directory.get(SUB_IFDS))} - seen
        streams = () if offset in decoded else dialect.spans(directory).values()
        if any(sum(span) > size for spans in streams for span in spans):
            raise EOFError("the file is truncated")


def text_tag(text: str) -> Tag:
    return Tag(ASCII, text.encode() + b"\0")


def parse_exif(exif: bytes | None) -> tuple[Dialect, Directory]:
    """The main directory of an EXIF block. A damaged block counts as empty."""
    dialect, file = Dialect.of(exif or b""), io.BytesIO(exif or b"")
    try:
        return dialect, dialect.read(file, dialect.first_offset(file))[0]
    except EOFError:
        return dialect, {}


def build_exif(order: str, directory: Directory) -> bytes:
    dialect, file = Dialect(order), io.BytesIO()
    file.write(dialect.header(0))
    header = dialect.header(dialect.write(file, directory))
    return header + file.getvalue()[len(header) :]


def exif_orientation(exif: bytes | None) -> int:
    dialect, directory = parse_exif(exif)
    return next((value for value in dialect.values(directory.get(ORIENTATION)) if 0 < value < 9), 1)
