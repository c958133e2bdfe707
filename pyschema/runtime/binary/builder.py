"""One buffer being written, from its start. An offset is filled in when what it leads to has been placed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from librt.strings import BytesWriter, write_u32_le

from pyschema.errors import EncodeError
from pyschema.runtime.binary import limits
from pyschema.runtime.plan import faults
from pyschema.runtime.plan.kind import Kind, pad, write_length
from pyschema.runtime.plan.text import as_utf8
from pyschema.runtime.plan.vectors import Vector

if TYPE_CHECKING:
    from mypy_extensions import i64

BULK_FROM: Final = 2048
"""Vectors and strings of this many bytes go at the end of the buffer, which saves copying them once."""
_TINY: Final = 16
"""Copying up to this many characters one by one is quicker than making a `bytes` of them."""
_LONG: Final = 64
"""Shorter strings are shared only where the schema says so, since repeats of them cannot add up to much."""
_SAMPLE_EVERY: Final = 4096
"""Looking a string up takes longer than writing it. So long strings are shared only once a repeat has been
found among samples of them, which are taken this many characters apart."""


@final
class _Bulk:
    """A vector or string that waits for the end of the buffer."""

    def __init__(self, place: i64, data: bytes | memoryview, kind: Vector | None, alignment: i64) -> None:
        self.place = place
        self.data: Final = data
        self.kind: Final = kind
        """The kind of the vector, or None for a string."""
        self.alignment = alignment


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
    def __init__(
        self,
        drop_unknown: bool,
        drop_trailing: bool,
        force_defaults: bool,
        alignments: dict[Kind, int] | None,
    ) -> None:
        self.out: Final = BytesWriter()
        self.drop_unknown = drop_unknown
        self.drop_trailing = drop_trailing
        self.force_defaults = force_defaults
        self.alignments: Final = alignments
        """The alignments that the caller asked for, by vector."""
        self.widest: i64 = 4
        """The largest alignment of anything written."""
        self.vtables: Final[dict[bytes, int]] = {}
        self.recent_vtables: list[PlacedVtable] | None = None
        """Once the buffer is large, these spare most tables the search in `vtables`."""
        self.bulk: list[_Bulk] | None = None
        self.shared: dict[str, list[int]] | None = None
        """The places that refer to each shared string. Offsets lead only forwards, so these wait too."""
        self.waiting_size: i64 = 0
        self.until_sample: i64 = _SAMPLE_EVERY
        self.samples: set[str] | None = None
        self.has_repeats = False

    def reserve(self, size: i64) -> None:
        """Refuse before the work is done for `size` more bytes that cannot fit."""
        if len(self.out) + self.waiting_size + size > limits.MAX_BUFFER_SIZE:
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
        out = self.out
        out[place] = int(number & 255)
        out[place + 1] = int(number >> 8 & 255)
        out[place + 2] = int(number >> 16 & 255)
        out[place + 3] = int(number >> 24 & 255)

    def string(self, place: i64, text: object, is_shared: bool) -> None:
        if not isinstance(text, str):
            raise faults.wrong_type("a str", text)
        size: i64 = len(text)
        if size >= _LONG:
            self.until_sample -= size
            if self.until_sample <= 0 and not self.has_repeats:
                self._sample(text)
        if is_shared or (size >= _LONG and self.has_repeats):
            self._share(place, text, size)
        elif size >= BULK_FROM:
            self._defer(_Bulk(place, as_utf8(text), None, 4))
        else:
            self.put(place, self._write_string(text) - place)

    def _write_string(self, text: str) -> i64:
        out, position = self.out, self.align(4, 0)
        size: i64 = len(text)
        if size <= _TINY and text.isascii():
            write_u32_le(out, int(size))
            for index in range(size):
                out.append(ord(text[index]))
        else:
            data = as_utf8(text)
            size = len(data)
            write_u32_le(out, int(size))
            out.write(data)
        write_u32_le(out, 0)
        out.truncate(position + 8 + (size & ~3))  # This leaves the NUL, and padding to a multiple of 4.
        return position

    def _sample(self, text: str) -> None:
        """Two strings that only begin and end alike pass for a repeat, which costs no more than time."""
        if self.samples is None:
            self.samples = set()
        ends = text[: _LONG // 2] + text[-_LONG // 2 :]
        self.has_repeats = ends in self.samples
        self.samples.add(ends)
        self.until_sample = _SAMPLE_EVERY

    def _defer(self, bulk: _Bulk) -> None:
        self.reserve(len(bulk.data))
        self.waiting_size += len(bulk.data)
        self.widest = max(self.widest, bulk.alignment)
        if self.bulk is None:
            self.bulk = []
        self.bulk.append(bulk)

    def _share(self, place: i64, text: str, size: i64) -> None:
        shared = self.shared
        if shared is None:
            shared = self.shared = {}
        if type(text) is not str and type(text).__eq__ is not str.__eq__:
            text = str.__str__(text)  # This subclass has another idea of which strings are equal.
        places = shared.get(text)
        if places is None:
            self.reserve(size)
            self.waiting_size += size if text.isascii() else len(as_utf8(text))
            places = shared[text] = []
        places.append(place)

    def _content_alignment(self, kind: Vector, count: i64, least: i64) -> i64:
        """Return the alignment of a vector's first element."""
        if not count:
            return kind.empty_alignment
        alignment = kind.content_alignment
        if self.alignments is not None:
            alignment = max(int(alignment), self.alignments.get(kind, 1))
        if alignment & alignment - 1:
            raise EncodeError(f"the schema's force_align, {alignment}, is not a power of two")
        return max(alignment, least)

    def start_vector(self, place: i64, kind: Vector, count: i64, least_alignment: i64) -> i64:
        """Write a vector's length, and zeros for any offsets. Returns the position of its first element."""
        self.reserve(count * kind.element.size)
        position = self.align(self._content_alignment(kind, count, least_alignment), kind.length_size)
        self.put(place, position - place)
        write_length(self.out, count, kind.length_size)
        if not kind.element.is_inline:
            pad(self.out, 4 * count)
        return position + kind.length_size

    def packed_vector(self, place: i64, kind: Vector, data: bytes | memoryview, least_alignment: i64) -> None:
        size: i64 = len(data)
        if size >= BULK_FROM:
            self._defer(_Bulk(place, data, kind, self._content_alignment(kind, size, least_alignment)))
        else:
            self.start_vector(place, kind, size // kind.element.size, least_alignment)
            self.out.write(data if isinstance(data, bytes) else data.tobytes())

    def finish(self, prefixed_alignment: i64) -> bytes:
        """Unless `prefixed_alignment` is 0, the buffer has a size prefix and is a multiple of that long."""
        if self.shared is not None:
            for text, places in self.shared.items():
                position = self._write_string(text)
                for place in places:
                    self.put(place, position - place)
        if self.bulk is None:
            pad(self.out, self._final_padding(len(self.out), prefixed_alignment))
            return self.out.getvalue()
        size: i64 = len(self.out)
        chunks: list[bytes | memoryview] = []
        gap = BytesWriter()
        for bulk in self.bulk:
            kind = bulk.kind
            length_size: i64 = 4 if kind is None else kind.length_size
            pad(gap, -(size + len(gap) + length_size) & bulk.alignment - 1)
            self.put(bulk.place, size + len(gap) - bulk.place)
            write_length(gap, len(bulk.data) // (1 if kind is None else kind.element.size), length_size)
            chunks.append(gap.getvalue())
            chunks.append(bulk.data)
            size += len(gap) + len(bulk.data)
            gap.truncate(0)
            if kind is None:
                gap.append(0)
        pad(gap, self._final_padding(size + len(gap), prefixed_alignment))
        return b"".join([self.out.getvalue(), *chunks, gap.getvalue()])

    def _final_padding(self, size: i64, prefixed_alignment: i64) -> i64:
        """Count the zeros that end a buffer of this size, and fill in its size prefix if it has one."""
        alignment: i64 = 4
        if prefixed_alignment:
            alignment = max(prefixed_alignment, self.widest)
        padding = -size & alignment - 1
        if size + padding > limits.MAX_BUFFER_SIZE:
            raise faults.too_large()
        if prefixed_alignment:
            self.put(0, size + padding - 4)
        return padding
