"""One buffer being written, from its start. An offset is filled in when what it leads to has been placed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from librt.strings import BytesWriter, write_i64_le, write_u32_le

from pyschema.errors import EncodeError
from pyschema.runtime import limits
from pyschema.runtime.plan import faults
from pyschema.runtime.plan.kind import Kind, pad
from pyschema.runtime.plan.text import as_utf8
from pyschema.runtime.plan.vectors import Vector

if TYPE_CHECKING:
    from mypy_extensions import i64

BULK_FROM: Final = 2048
"""Vectors of this many bytes go at the end of the buffer, so that they are copied only once."""
_TINY: Final = 16
_SHARED_FROM: Final = 64
"""Strings this long go at the end too, where all who have an equal one can point to one copy."""


@final
class _Bulk:
    """A vector or string that waits for the end of the buffer."""

    def __init__(self, data: bytes | memoryview, count: i64, length_size: i64, alignment: i64) -> None:
        self.data: Final = data
        self.count = count
        self.length_size = length_size
        self.alignment = alignment
        self.places: Final[list[int]] = []


@final
class PlacedVtable:
    """The vtable of one table's plan and set of fields, and where it was written."""

    def __init__(self, plan: Kind, present: int, data: bytes, position: i64) -> None:
        self.plan: Final = plan
        self.present: Final = present
        self.data: Final = data
        self.position = position


@final
class Builder:
    def __init__(self, drop_unknown: bool, drop_trailing: bool, alignments: dict[Kind, int] | None) -> None:
        self.out: Final = BytesWriter()
        self.drop_unknown = drop_unknown
        self.drop_trailing = drop_trailing
        self.alignments: Final = alignments
        """What the caller asked for some vectors."""
        self.widest: i64 = 4
        """The largest alignment of anything written."""
        self.vtables: Final[dict[bytes, int]] = {}
        self.recent_vtables: list[PlacedVtable] | None = None
        """Once the buffer is large, these spare most tables the search in `vtables`."""
        self.bulk: list[_Bulk] | None = None
        self.bulk_size: i64 = 0
        self.long_strings: dict[str, _Bulk] | None = None

    def reserve(self, size: i64) -> None:
        """Refuse before the work is done for `size` more bytes that cannot fit."""
        if len(self.out) + self.bulk_size + size > limits.MAX_BUFFER_SIZE:
            raise faults.too_large()

    def align(self, alignment: i64, ahead: i64) -> i64:
        """Pad so that what comes after `ahead` more bytes is aligned, and return the position reached."""
        if alignment > self.widest:
            self.widest = alignment
        size: i64 = len(self.out)
        padding = -(size + ahead) & alignment - 1
        pad(self.out, padding)
        return size + padding

    def put(self, place: i64, number: i64) -> None:
        """Overwrite 32 bits. The upper half of a 64-bit offset stays 0."""
        _overwrite(self.out, place, number)

    def string(self, place: i64, text: object) -> None:
        if not isinstance(text, str):
            raise faults.wrong_type("a str", text)
        self._text(self.out, place, text)

    def _text(self, out: BytesWriter, place: i64, text: str) -> None:
        size: i64 = len(text)
        if size >= _SHARED_FROM:
            self._long_string(text).places.append(place)
            return
        _overwrite(out, place, self.align(4, 0) - place)
        if size <= _TINY and text.isascii():  # Quicker than making a `bytes` of it.
            write_u32_le(out, int(size))
            for index in range(size):
                out.append(ord(text[index]))
        else:
            data = as_utf8(text)
            size = len(data)
            write_u32_le(out, int(size))
            out.write(data)
        pad(out, 4 - (size & 3))

    def _long_string(self, text: str) -> _Bulk:
        strings = self.long_strings
        if strings is None:
            strings = self.long_strings = {}
        bulk = strings.get(text)
        if bulk is None:
            data = as_utf8(text)
            bulk = strings[text] = self._defer(_Bulk(data + b"\0", len(data), 4, 4))
        return bulk

    def _defer(self, bulk: _Bulk) -> _Bulk:
        self.reserve(len(bulk.data))
        self.bulk_size += len(bulk.data)
        self.widest = max(self.widest, bulk.alignment)
        if self.bulk is None:
            self.bulk = []
        self.bulk.append(bulk)
        return bulk

    def content_alignment(self, kind: Vector, count: i64) -> i64:
        """The alignment of a vector's first element."""
        if not count:
            return kind.empty_alignment
        alignment = kind.content_alignment
        if self.alignments is not None:
            alignment = max(int(alignment), self.alignments.get(kind, 1))
        if alignment & alignment - 1:
            raise EncodeError(f"the schema's force_align, {alignment}, is not a power of two")
        return alignment

    def start_vector(self, place: i64, kind: Vector, count: i64, alignment: i64) -> i64:
        """Write a vector's length, and return the position of its first element."""
        self.reserve(count * kind.element.size)
        position = self.align(alignment, kind.length_size)
        self.put(place, position - place)
        _write_length(self.out, count, kind.length_size)
        return position + kind.length_size

    def packed_vector(self, place: i64, kind: Vector, data: bytes | memoryview, least_alignment: i64) -> None:
        size: i64 = len(data)
        count = size // kind.element.size
        alignment = max(self.content_alignment(kind, count), least_alignment)
        if size >= BULK_FROM:
            self._defer(_Bulk(data, count, kind.length_size, alignment)).places.append(place)
        else:
            self.start_vector(place, kind, count, alignment)
            self.out.write(data if isinstance(data, bytes) else data.tobytes())

    def finish(self, prefixed_alignment: i64) -> bytes:
        """Unless `prefixed_alignment` is 0, the buffer has a size prefix and is a multiple of that long."""
        size: i64 = len(self.out)
        chunks: list[bytes | memoryview] | None = None
        if self.bulk is not None:
            chunks = [b""]
            for bulk in self.bulk:
                head = BytesWriter()
                pad(head, -(size + bulk.length_size) & bulk.alignment - 1)
                for place in bulk.places:
                    self.put(place, size + len(head) - place)
                _write_length(head, bulk.count, bulk.length_size)
                chunks.append(head.getvalue())
                chunks.append(bulk.data)
                size += len(head) + len(bulk.data)
        padding = -size & (max(prefixed_alignment, self.widest) if prefixed_alignment else 4) - 1
        if size + padding > limits.MAX_BUFFER_SIZE:
            raise faults.too_large()
        if prefixed_alignment:
            self.put(0, size + padding - 4)
        if chunks is None:
            pad(self.out, padding)
            return self.out.getvalue()
        chunks[0] = self.out.getvalue()
        chunks.append(bytes(padding))
        return b"".join(chunks)


def _write_length(out: BytesWriter, count: i64, length_size: i64) -> None:
    if length_size == 8:
        write_i64_le(out, count)
    else:
        write_u32_le(out, int(count))


def _overwrite(out: BytesWriter, place: i64, number: i64) -> None:
    out[place] = int(number & 255)
    out[place + 1] = int(number >> 8 & 255)
    out[place + 2] = int(number >> 16 & 255)
    out[place + 3] = int(number >> 24 & 255)
