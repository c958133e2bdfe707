"""What lies around the FlatBuffer in ExecuTorch's files: identifiers, headers and segments."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable
from contextlib import AbstractContextManager
from enum import Enum
from typing import Any, NamedTuple

from pyschema.errors import DataError, DecodeError, Error, printable
from pyschema.support.files import StrPath
from pyschema.support.mapping import map_file
from pyschema.support.pickling import public_in

VERSION = 0
"""The highest `version` of programs and of data files that is understood."""

PROGRAM_HEADER = struct.Struct("<4sIQQQ")
DATA_HEADER = struct.Struct("<4sIQQQQ")
HEADER_START = 8
SMALLEST_FILE = 64
"""The runtime reads this much of a program or data file before it looks at anything."""
_SHORT_PROGRAM_HEADER = struct.Struct("<4sIQQ")


@public_in("pyschema.executorch")
class FormatError(DecodeError):
    """A file is truncated, inconsistent, too new or of another kind. `file` is its name."""

    def __init__(self, reason: str, path: str = "", offset: int | None = None, file: StrPath = "") -> None:
        super().__init__(reason, path, offset)
        self.file = os.fspath(file)

    def __str__(self) -> str:
        return f"{printable(self.file)}: {super().__str__()}"


# These two are entered for each tensor and delegate, and a class costs a third of what a generator does.
class in_file(AbstractContextManager[object]):
    """Add the name of the file that is being read to a `DecodeError`."""

    def __init__(self, file: StrPath) -> None:
        self.file = file

    def __exit__(self, _: object, error: object, __: object) -> None:
        if isinstance(error, DecodeError) and not isinstance(error, FormatError):
            raise FormatError(error.reason, error.path, error.offset, self.file) from None


class at(AbstractContextManager[object]):
    """Add the field or key that is being handled to the path of a `DecodeError` or `EncodeError`."""

    def __init__(self, place: str) -> None:
        self.place = place

    def __exit__(self, _: object, error: object, __: object) -> None:
        if isinstance(error, DataError):
            error.inside(self.place)  # Raising it again would tie it to this frame, and keep files mapped.


def by_key(pairs: Iterable[tuple[str, Any]], error: type[DataError]) -> dict[str, Any]:
    """Make a dict of `pairs`. A repeated key raises `error`, where `dict` would lose a value."""
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise error(f"the key {key!r} is given twice")
        values[key] = value
    return values


class FileKind(Enum):
    """The kinds of file. The value is how a message calls one."""

    PROGRAM = "a program (.pte)"
    DATA = "a data file (.ptd)"
    TRACE = "a trace (.etdp)"
    SAFETENSORS = "a .safetensors file"
    NPZ = "a zip archive (.npz)"
    RECORD = "an ETRecord, which holds the exporter's graphs for ExecuTorch's Inspector"


def kind_of(buffer: memoryview, *wanted: FileKind) -> FileKind:
    """Tell a file's kind by its content. Raises `DecodeError` unless it is one of `wanted`."""
    head = bytes(buffer[:48])
    kind = None
    if head[4:8] in (b"ET12", b"BP08"):  # The second is a program bundled with its test cases.
        kind = FileKind.PROGRAM
    elif head[4:8] == b"FT01":
        kind = FileKind.DATA
    elif b"ED00" in (head[4:8], head[8:12]):
        kind = FileKind.TRACE
    elif head[:4] == b"PK\x03\x04" and head[30:].startswith(b"ETRECORD_V"):  # The name of its first member.
        kind = FileKind.RECORD
    elif head[:4] in (b"PK\x03\x04", b"PK\x05\x06"):
        kind = FileKind.NPZ
    elif head[4:8] == bytes(4) and head[8:].lstrip().startswith(b"{"):
        kind = FileKind.SAFETENSORS
    if kind is not None and kind in wanted:
        return kind
    if kind is not None:
        found = "a zip archive" if kind is FileKind.NPZ else kind.value
    elif head.startswith(b"version https://git-lfs"):
        found = "a Git LFS pointer (run `git lfs pull`)"
    elif head[4:6] in (b"ET", b"BP", b"FT", b"ED") and head[6:8].isdigit():
        found = f"the identifier {head[4:8].decode()}, which is of another version of the format"
    elif len(head) < 8:
        found = f"only {len(head)} bytes" if head else "an empty file"
    else:
        found = f"a file that starts with {head[:8]!r}"
    raise DecodeError(f"expected {' or '.join(kind.value for kind in wanted)}, found {found}")


def file_kind(path: StrPath, *wanted: FileKind) -> FileKind:
    """Tell which of `wanted` a file is: by default, whether it is a program, a data file or a trace."""
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise Error(
            f"{os.fspath(path)} is a pipe or device, and it must be read twice; save it to a file first"
        )
    with in_file(path):
        return kind_of(map_file(path), *(wanted or (FileKind.PROGRAM, FileKind.DATA, FileKind.TRACE)))


def check_version(version: int) -> None:
    if version > VERSION:
        raise DecodeError(f"{version} is newer than {VERSION}, the last that pyschema knows", "version")


class ProgramHeader(NamedTuple):
    """The extended header of a .pte file. Releases before 1.0 leave out `segment_data_size`."""

    length: int
    program_size: int
    segment_base_offset: int
    segment_data_size: int | None = None

    @classmethod
    def read(cls, buffer: memoryview) -> ProgramHeader | None:
        """Return the header, checked against the file's size, or None if the file has none."""
        if bytes(buffer[HEADER_START : HEADER_START + 4]) != b"eh00":
            return None
        _need(buffer, HEADER_START + PROGRAM_HEADER.size)
        length = int.from_bytes(buffer[12:16], "little")
        form = PROGRAM_HEADER if length >= PROGRAM_HEADER.size else _SHORT_PROGRAM_HEADER
        header = cls(*form.unpack_from(buffer, HEADER_START)[1:])
        # A base of 0 says that there are no segments.
        base = header.segment_base_offset or header.program_size
        _check_header(buffer, length, form.size, header.program_size, base, header.segment_data_size or 0)
        return header


class DataHeader(NamedTuple):
    """The header of a .ptd file. The FlatBuffer starts at byte 0 and ends at `flatbuffer_end`."""

    length: int
    flatbuffer_offset: int
    flatbuffer_size: int
    segment_base_offset: int
    segment_data_size: int

    @property
    def flatbuffer_end(self) -> int:
        return self.flatbuffer_offset + self.flatbuffer_size

    @classmethod
    def read(cls, buffer: memoryview) -> DataHeader:
        """Return the header, checked against the file's size."""
        _need(buffer, HEADER_START + DATA_HEADER.size)
        magic, *fields = DATA_HEADER.unpack_from(buffer, HEADER_START)
        if magic != b"FH01":
            raise DecodeError(f"expected b'FH01', found {magic!r}", "header", HEADER_START)
        header = cls(*fields)
        base, size = header.segment_base_offset, header.segment_data_size
        _check_header(buffer, header.length, DATA_HEADER.size, header.flatbuffer_end, base, size)
        return header


def _need(buffer: memoryview, size: int) -> None:
    if len(buffer) < size:
        raise DecodeError(f"truncated: the file has {len(buffer)} bytes, and its header needs {size}")


def _check_header(buffer: memoryview, length: int, least: int, end: int, base: int, data_size: int) -> None:
    _need(buffer, max(end, base + data_size))
    if not least <= length <= end - HEADER_START:
        raise DecodeError(f"a length of {length} is impossible", "header")
    if base < end:
        raise DecodeError(f"segments start at byte {base}, but the FlatBuffer runs to {end}", "header")


def segment_of(data: memoryview, offset: int, size: int, index: int) -> memoryview:
    """Return segment number `index` within a file's segment data."""
    if min(offset, size) < 0 or (size and offset + size > len(data)):
        raise DecodeError(
            f"bytes {offset} to {offset + size} lie past the end of the segment data ({len(data)} bytes); "
            "the file is truncated or damaged",
            f"segments[{index}]",
        )
    return data[offset : offset + size]
