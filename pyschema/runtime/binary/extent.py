"""Where a FlatBuffer ends. It does not say, so that is after the furthest thing that reading it reached."""

from __future__ import annotations

from pyschema.errors import DecodeError
from pyschema.runtime.buffer import Buffer
from pyschema.runtime.plan.reach import widest_alignment
from pyschema.runtime.plan.records import TablePlan

_ELEMENT_SIZES = (1, 2, 3, 6, *range(4, 65, 4))
"""What the numbers or structs in a vector of a newer schema may take."""
_LARGEST_GAP = 64


def end_of(buffer: Buffer, root: TablePlan) -> int:
    """The end of a buffer that has just been read: that of its input, unless other data follows it."""
    reach = buffer.reach
    if _is_padding(buffer, root, reach, buffer.furthest):
        return buffer.end
    if buffer.unknown_places:
        reach, vectors = _follow_unknown(buffer)
        if _is_padding(buffer, root, reach, 4) or _may_end_with(buffer, root, reach, vectors):
            return buffer.end
    padding = min(-(reach - buffer.start) % 4, buffer.end - reach)
    return reach + padding if buffer.copy(reach, padding) == bytes(padding) else reach


def _is_padding(buffer: Buffer, root: TablePlan, position: int, last_start: int) -> bool:
    """Whether all from `position` on is zeros that alignment explains.

    A writer may pad the whole to the schema's alignment, or its last vector to any alignment that both that
    vector's start and the buffer's size then have.
    """
    count = buffer.end - position
    multiple = buffer.end - buffer.start | (0 if buffer.is_size_prefixed else last_start - buffer.start)
    is_explained = count < max(8, multiple & -multiple) or count < widest_alignment(root)
    return is_explained and buffer.copy(position, count) == bytes(count)


def _follow_unknown(buffer: Buffer) -> tuple[int, list[tuple[int, int]]]:
    """Take each field of a newer schema for an offset, and see whether it leads to something sound.

    Returns how far the tables and strings that were found reach, and the start and length of what may be
    vectors.
    """
    probe = buffer.part(buffer.start, buffer.end, False)
    places, seen = list(buffer.unknown_places or ()), set()
    reach, vectors = buffer.reach, []
    while places:
        place = places.pop()
        if place in seen or (place - buffer.start) % 4 or place + 4 > buffer.end:
            continue
        seen.add(place)
        if found := _as_table(probe, place):
            places += found[1]
            buffer.spend(8 * len(found[1]), place)
        reach = max(reach, found[0] if found else 0, _string_end(probe, place))
        if not found and (vector := _as_vector(probe, place)):
            start, count = vector
            is_offsets = count and start + 4 * count <= buffer.end
            if is_offsets and (_as_table(probe, start) or _string_end(probe, start)):
                buffer.spend(32 * count, start)
                places += range(start, start + 4 * count, 4)
            if not _string_end(probe, place) or not count:
                vectors.append(vector)
    return reach, sorted(vectors)


def _as_table(probe: Buffer, place: int) -> tuple[int, list[int]] | None:
    """The end of a table and its vtable, and the places of its fields."""
    try:
        table, vtable, vtable_size = probe.table(place, 1)
    except DecodeError:
        return None
    size, *offsets = probe.memory(vtable + 2, max(vtable_size - 2, 0)).cast("H").tolist() or [0]
    if size < 4 or table + size > probe.end or not all(it == 0 or 4 <= it < size for it in offsets):
        return None
    return max(table + size, vtable + vtable_size), [table + offset for offset in offsets if offset]


def _string_end(probe: Buffer, place: int) -> int:
    """The end of a string without control characters, or 0."""
    try:
        text = probe.string(place, False)
    except DecodeError:
        return 0
    start, count = probe.vector(place, False, 4, 1)
    return start + count + 1 if "".join(text[:256].split()).isprintable() else 0


def _as_vector(probe: Buffer, place: int) -> tuple[int, int] | None:
    try:
        return probe.vector(place, False, 4, 1)
    except DecodeError:
        return None


def _may_end_with(buffer: Buffer, root: TablePlan, reach: int, vectors: list[tuple[int, int]]) -> bool:
    """Whether a run of vectors that starts by `reach` fills the input, for some size of their elements."""
    ends = {reach}
    for start, count in vectors:
        gaps = range(start - _LARGEST_GAP, start)
        if start <= reach + 4 or not ends.isdisjoint(gaps):
            possible = {end for size in _ELEMENT_SIZES if (end := start + count * size) <= buffer.end}
            if any(_is_padding(buffer, root, end, start) for end in possible):
                return True
            ends |= possible
    return False
