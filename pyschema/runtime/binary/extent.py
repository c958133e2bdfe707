"""A FlatBuffer does not state its end, so that is worked out from the furthest byte that was read.

A field of a newer schema may lead further, to a vector whose elements' size is stored nowhere. Then the end
is in doubt.
"""

from __future__ import annotations

from contextlib import suppress

from pyschema.errors import DecodeError
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.plan.reach import widest_alignment
from pyschema.runtime.plan.records import TablePlan

_PLACE_COST = 32


def trailing_bytes(buffer: Buffer, root: TablePlan) -> int:
    """Count the bytes after a buffer that was just read. The count is negative if they may be its own."""
    end = _known_end(buffer, root)
    if end < buffer.end and any(_may_be_offset(buffer, place) for place in buffer.unknown_places or ()):
        if not buffer.is_size_prefixed and not _is_rest_accounted_for(buffer, root):
            return end - buffer.end
        end = buffer.end
    count = buffer.end + buffer.after_stated_size - end
    return 0 if end == buffer.end and _is_padding(buffer, root, end, count) else count


def _known_end(buffer: Buffer, root: TablePlan) -> int:
    """Return the end of all that the schema describes, and of its padding."""
    reach = buffer.reach
    multiple = buffer.end - buffer.start
    if not buffer.is_size_prefixed:
        # A writer may pad a last vector to any alignment that both it and the buffer's size then have.
        vector_start, vector_end = buffer.last_vector
        multiple = multiple | vector_start - buffer.start if vector_end == reach else 0
    if _is_padding(buffer, root, reach, buffer.end - reach, multiple & -multiple):
        return buffer.end
    padding = min(-(reach - buffer.start) % 4, buffer.end - reach)
    return reach + padding if _is_padding(buffer, root, reach, padding) else reach


def _is_padding(buffer: Buffer, root: TablePlan, position: int, count: int, alignment: int = 8) -> bool:
    """Tell whether these bytes are zeros that this alignment or the schema's explains."""
    is_explained = count < max(8, alignment) or count < widest_alignment(root)
    return is_explained and buffer.copy(position, count) == bytes(count)


def _may_be_offset(buffer: Buffer, place: int) -> bool:
    if (place - buffer.start) % 4 or place + 4 > buffer.end:
        return False
    offset = buffer.uint32(place) or (buffer.int64(place) if place + 8 <= buffer.end else 0)
    return 0 < offset < buffer.end - place


def _is_rest_accounted_for(buffer: Buffer, root: TablePlan) -> bool:
    """Tell whether newer fields lead to every unread byte, through things that state their own size."""
    probe = buffer.part(buffer.start, buffer.end, False)
    places, seen, spans = list(buffer.unknown_places or ()), set(), [(buffer.end, buffer.end)]
    while places:
        place = places.pop()
        if place not in seen and _may_be_offset(buffer, place):
            seen.add(place)
            found, further = _sized_target(probe, place)
            buffer.spend(_PLACE_COST * len(further), place)
            spans += found
            places += further
    reach = buffer.reach
    for start, end in sorted(spans):
        if start > reach and not _is_padding(buffer, root, reach, start - reach):
            return False
        reach = max(reach, end)
    return True


def _sized_target(
    probe: Buffer, place: int, in_vector: bool = False
) -> tuple[list[tuple[int, int]], list[int]]:
    """Find the bytes of the table, string or vector that a place leads to, and the places in them."""
    with suppress(DecodeError):
        table, vtable, vtable_size = probe.table(place, 1)
        size, *offsets = probe.memory(vtable + 2, vtable_size - 2).cast("H").tolist()
        if 4 <= size <= probe.end - table and all(not offset or 4 <= offset < size for offset in offsets):
            spans = [(table, table + size), (vtable, vtable + vtable_size)]
            return spans, [table + offset for offset in offsets if offset]
    with suppress(DecodeError):
        start, count = probe.vector(place, False, 4, 1)
        end = start + 4 * count
        if not in_vector and start < end <= probe.end and _sized_target(probe, start, True)[0]:
            return [(start - 4, end)], list(range(start, end, 4))
        probe.string(place, False)
        return [(start - 4, start + count + 1)], []
    return [], []
