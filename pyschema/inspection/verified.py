"""Verifying the buffers of a file, which comes before measuring or comparing them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

from pyschema import Limits
from pyschema.runtime.binary.buffer import open_buffer
from pyschema.runtime.binary.decode import read_buffer
from pyschema.runtime.binary.limits import MAX_BUFFER_SIZE
from pyschema.runtime.binary.walk import Walk
from pyschema.runtime.plan.records import TablePlan
from pyschema.runtime.streams.messages import Messages
from pyschema.runtime.views.unknown_fields import bytes_after


class Reading(NamedTuple):
    """How to read a file. If it is `size_prefixed`, it holds buffers to its end, unless `first` is set."""

    root: TablePlan
    size_prefixed: bool = False
    check_identifier: bool = True
    allow_non_utf8: bool = False
    limits: Limits | None = None
    first: bool = False


class VerifiedBuffer(NamedTuple):
    """A sound buffer. Its `content_end` is before its `end` if other data is known to follow it."""

    start: int
    content_end: int
    end: int
    bytes_in_doubt: int = 0
    """How many of the last bytes of its content may instead follow it."""


def roots_in(
    data: bytes | memoryview, reading: Reading, skips_bulk: bool = False
) -> Iterator[tuple[object, VerifiedBuffer]]:
    """Yield each root table of a file, and where its buffer lies. Raises `DecodeError` at the first fault."""
    root, size_prefixed, check_identifier, allow_non_utf8, limits, first = reading
    if first or not size_prefixed or not len(data):
        file = open_buffer(data, limits, False)
        file.skips_bulk, file.allows_non_utf8 = skips_bulk, allow_non_utf8
        yield _placed(read_buffer(file, root, size_prefixed and first, check_identifier), 0, len(data))
        return
    messages, start = Messages([root], MAX_BUFFER_SIZE, check_identifier, allow_non_utf8, limits), 0
    messages.skips_bulk = skips_bulk
    for value in map(messages.next_in, repeat(data)):
        yield _placed(value, start, messages.position)
        start = messages.position


def _placed(root: object, start: int, end: int) -> tuple[object, VerifiedBuffer]:
    count, is_in_doubt = bytes_after(root)
    if is_in_doubt:
        return root, VerifiedBuffer(start, end, end, count)
    return root, VerifiedBuffer(start, end - count, end)


def walked(data: bytes | memoryview, reading: Reading, walk: Walk) -> Iterator[VerifiedBuffer]:
    """Verify each buffer of a file, and take a walk through it."""
    file = open_buffer(data, reading.limits, False)
    for _, buffer in roots_in(data, reading, skips_bulk=True):
        walk.through(file.part(buffer.start, buffer.end, False), reading.root, reading.size_prefixed)
        yield buffer
