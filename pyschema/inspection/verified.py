"""Verifying the buffers of a file, which comes before measuring or comparing them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple, cast

from pyschema import Limits
from pyschema.runtime.binary.buffer import Buffer, open_buffer
from pyschema.runtime.binary.decode import decode
from pyschema.runtime.binary.limits import MAX_BUFFER_SIZE
from pyschema.runtime.binary.walk import Walk
from pyschema.runtime.plan.records import TablePlan
from pyschema.runtime.streams.messages import Messages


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


def roots_in(data: bytes | memoryview, reading: Reading) -> Iterator[object]:
    """Yield each root table of a file. Raises `DecodeError` at the first fault."""
    root, size_prefixed, check_identifier, allow_non_utf8, limits, first = reading
    if messages := _messages_in(data, reading):
        yield from map(messages.next_in, repeat(data))
    else:
        yield decode(root, data, size_prefixed and first, check_identifier, allow_non_utf8, limits)


def walked(data: bytes | memoryview, reading: Reading, walk: Walk) -> Iterator[VerifiedBuffer]:
    """Verify each buffer of a file by a walk through it. Raises `DecodeError` at the first fault."""
    root, size_prefixed, check_identifier, allow_non_utf8, limits, first = reading
    messages = _messages_in(data, reading)
    if messages is None:
        file = open_buffer(data, limits, False)
        file.allows_non_utf8 = allow_non_utf8
        yield _placed(walk.through(file, root, size_prefixed and first, check_identifier), 0, len(data))
        return

    def walk_message(frame: Buffer) -> VerifiedBuffer:
        walk.shift = messages.position - frame.start
        trailing = walk.through(frame, root, True, check_identifier)
        messages.refuse_if_covering(frame)
        return _placed(trailing, messages.position, frame.end + walk.shift)

    messages.reader = walk_message
    yield from cast("Iterator[VerifiedBuffer]", map(messages.next_in, repeat(data)))


def _messages_in(data: bytes | memoryview, reading: Reading) -> Messages | None:
    """Return what cuts a file into its buffers, or None if it is read as one."""
    root, size_prefixed, check_identifier, allow_non_utf8, limits, first = reading
    is_stream = size_prefixed and not first and len(data)
    return Messages([root], MAX_BUFFER_SIZE, check_identifier, allow_non_utf8, limits) if is_stream else None


def _placed(trailing: int, start: int, end: int) -> VerifiedBuffer:
    return VerifiedBuffer(start, end - max(trailing, 0), end, max(-trailing, 0))
