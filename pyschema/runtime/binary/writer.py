"""One buffer being written, from its end to its start, so that every offset's target is known in time.

A position here is a distance from the end of the buffer, and 0 means absent. The size stays a multiple of 4.
"""

from __future__ import annotations

from array import array
from collections.abc import Mapping
from struct import Struct
from typing import Any

from pyschema.errors import EncodeError
from pyschema.runtime.limits import MAX_BUFFER_SIZE
from pyschema.runtime.plan import FieldPlan
from pyschema.runtime.values import as_utf8

_pack_u32 = Struct("<I").pack
_ZEROS = (b"", b"\0", b"\0\0", b"\0\0\0", b"\0\0\0\0")


class Writer:
    __slots__ = (
        "alignment",
        "alignments",
        "batching",
        "chunks",
        "drop_unknown",
        "size",
        "strings",
        "vtables",
    )

    def __init__(self, drop_unknown: bool, alignments: Mapping[int, int]) -> None:
        self.chunks: list[Any] = []
        """In reverse order."""
        self.size = 0
        self.alignment = 4
        self.vtables: dict[bytes, int] = {}
        self.strings: dict[str, int] = {}
        self.drop_unknown = drop_unknown
        self.alignments = alignments
        """What the caller asked for, by the `id` of a vector's field in the model."""
        self.batching = True

    def reserve(self, size: int) -> None:
        """Refuse before the work is done for `size` more bytes that cannot fit."""
        if self.size + size > MAX_BUFFER_SIZE:
            raise EncodeError("the buffer would pass 2 GiB, the most that a FlatBuffer can hold")

    def rewind(self, size: int, chunks: int) -> None:
        """Forget what was written since the buffer had this size and this many chunks."""
        self.size = size
        del self.chunks[chunks:]
        self.vtables = {vtable: at for vtable, at in self.vtables.items() if at <= size}
        self.strings = {text: at for text, at in self.strings.items() if at <= size}

    def align(self, size: int, alignment: int) -> None:
        """Pad so that the next `size` bytes will start at a multiple of `alignment`."""
        if alignment > self.alignment:
            self.alignment = alignment
        padding = -(self.size + size) % alignment
        if padding:
            self.chunks.append(bytes(padding))
            self.size += padding

    def add(self, data: Any, alignment: int) -> int:
        size = len(data)
        self.reserve(size)
        self.align(size, max(alignment, 4))
        self.chunks.append(data)
        self.size += size
        return self.size

    def vtable(self, vtable: bytes) -> int:
        self.chunks.append(vtable)
        position = self.size = self.vtables[vtable] = self.size + len(vtable)
        return position

    def string(self, text: Any, depth: int = 0) -> int:
        """Equal strings are stored once."""
        position = self.strings.get(text) if isinstance(text, str) else None
        if position is None:
            data = text.encode() if type(text) is str and text.isascii() else as_utf8(text)
            count = len(data)
            position = self.size + (count + 8 & ~3)
            if position > MAX_BUFFER_SIZE:
                self.reserve(position)
            self.chunks += (_ZEROS[4 - (count & 3)], data, _pack_u32(count))
            self.size = self.strings[text] = position
        return position

    def content_alignment(self, field: FieldPlan) -> int:
        """Of a vector's first element."""
        alignment = field.content_alignment
        if self.alignments:
            alignment = max(alignment, self.alignments.get(id(field.field), 1))
        if alignment & alignment - 1:
            raise EncodeError(f"the schema's force_align, {alignment}, is not a power of two")
        return alignment

    def vector(self, data: Any, count: int, alignment: int, length_size: int = 4) -> int:
        """Write the elements' bytes and, in front of them, their number."""
        size = len(data)
        if alignment > 4 and (count or length_size > 4):
            self.align(size, alignment)
        elif size & 3:
            self.chunks.append(_ZEROS[-size & 3])
            size += -size & 3
        position = self.size + size + length_size
        if position > MAX_BUFFER_SIZE:
            self.reserve(position)
        self.chunks += (data, count.to_bytes(length_size, "little"))
        self.size = position
        return position

    def offsets(self, field: FieldPlan, positions: list[int]) -> int:
        """Write a vector of offsets to these positions. A position of 0 gives an offset of 0."""
        count = len(positions)
        if count and (field.content_alignment > 4 or self.alignments):
            self.align(4 * count, self.content_alignment(field))
        place = self.size + 4 * count + 4
        if place > MAX_BUFFER_SIZE:
            self.reserve(place)
        self.size = place
        offsets = [count]
        for target in positions:
            place -= 4
            offsets.append(target and place - target)
        self.chunks.append(array("I", offsets))
        return self.size

    def finish(self, root: int, identifier: bytes, size_prefixed: bool) -> bytes:
        head = 4 + len(identifier) + 4 * size_prefixed
        self.align(head, self.alignment)
        size = self.size + 4 + len(identifier)
        if size + 4 * size_prefixed > MAX_BUFFER_SIZE:
            self.reserve(head)
        self.chunks.append((_pack_u32(size) if size_prefixed else b"") + _pack_u32(size - root) + identifier)
        self.chunks.reverse()
        return b"".join(self.chunks)
