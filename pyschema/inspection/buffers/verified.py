"""Verifying the buffers of a file, which comes before measuring or comparing them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pyschema import Limits, has_unknown_fields
from pyschema.runtime.binary.decode import read_buffer
from pyschema.runtime.binary.stream import PREFIX_SIZE, Messages
from pyschema.runtime.buffer import Buffer, open_buffer
from pyschema.runtime.limits import MAX_BUFFER_SIZE
from pyschema.runtime.markers import Incomplete
from pyschema.runtime.plan.reach import kinds_within
from pyschema.runtime.plan.records import TablePlan
from pyschema.runtime.plan.vectors import NestedBuffer


class Reading(NamedTuple):
    """How to read a file. If it is `size_prefixed`, it may hold several buffers, one after another."""

    root: TablePlan
    size_prefixed: bool = False
    check_identifier: bool = True
    allow_non_utf8: bool = False
    limits: Limits | None = None


class VerifiedBuffer(NamedTuple):
    """A sound buffer. Its `content_end` is before its `end` if other data follows it."""

    start: int
    content_end: int
    end: int


@dataclass(slots=True)
class BufferVerdict:
    """How many sound buffers a file has, and what is in it that the schema does not describe."""

    buffers: int = 0
    has_unknown_fields: bool = False
    trailing_bytes: int = 0


def verify(data: bytes | memoryview, reading: Reading) -> BufferVerdict:
    """Raises `DecodeError` at the first fault."""
    verdict = BufferVerdict()
    may_nest = any(isinstance(kind, NestedBuffer) for kind in kinds_within(reading.root))
    for buffer, root in _read_without_bulk(data, reading):
        verdict.buffers += 1
        # The search takes longer than verifying. A buffer notes unknown fields, but not those of nested ones.
        if (buffer.unknown_places or may_nest) and not verdict.has_unknown_fields:
            verdict.has_unknown_fields = has_unknown_fields(root)
        verdict.trailing_bytes += _trailing_bytes(root)
    return verdict


def verified_buffers(data: bytes | memoryview, reading: Reading) -> list[VerifiedBuffer]:
    """Where each buffer of a file lies. Raises `DecodeError` at the first fault."""
    return [
        VerifiedBuffer(buffer.start, buffer.end - _trailing_bytes(root), buffer.end)
        for buffer, root in _read_without_bulk(data, reading)
    ]


def _read_without_bulk(data: bytes | memoryview, reading: Reading) -> Iterator[tuple[Buffer, object]]:
    """Each buffer with its root table. Vectors of numbers are checked to fit, but are not read."""
    root, size_prefixed, check_identifier, allow_non_utf8, limits = reading
    file = open_buffer(data, limits, False)
    file.skips_bulk, file.allows_non_utf8 = True, allow_non_utf8
    if not size_prefixed or not file.end:
        yield file, read_buffer(file, root, False, check_identifier)
        return
    messages = Messages([root], MAX_BUFFER_SIZE, check_identifier, allow_non_utf8, limits)
    while (start := messages.position) < file.end:
        content = start + PREFIX_SIZE
        size = messages.size_in(bytes(data[start:content]))
        if content + size > file.end:
            raise messages.cut_off(size, file.end - content)
        message = file.part(start, content + size, False)
        yield message, messages.read(message)


def _trailing_bytes(root: object) -> int:
    return root.__trailing_bytes__ if isinstance(root, Incomplete) else 0
