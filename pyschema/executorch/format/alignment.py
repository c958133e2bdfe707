"""Alignments are not recorded in a file, so a rewrite infers them from where things lie."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from pyschema.errors import EncodeError

SEGMENT_ALIGNMENT = 128
TENSOR_ALIGNMENT = 16
MAX_ALIGNMENT = 1 << 30

_LARGEST_PAGE = 64 << 10


def align_up(position: int, alignment: int) -> int:
    return (position + alignment - 1) & -alignment


def check_alignment(alignment: int) -> None:
    if not (isinstance(alignment, int) and 0 < alignment <= MAX_ALIGNMENT and alignment.bit_count() == 1):
        raise EncodeError(f"{alignment!r} is not a power of two up to {MAX_ALIGNMENT}", "alignment")


def common_alignment(positions: Iterable[int], limit: int = _LARGEST_PAGE) -> int:
    """Give the largest power of two, up to `limit`, that divides all of `positions`; 1 if there are none."""
    bits = reduce(or_, positions, 0)
    return min(bits & -bits, limit) or 1


def segment_alignments(head_size: int, base: int, spans: Sequence[tuple[int, int]]) -> list[int]:
    """Return the alignment to keep for each (offset, size) in the segment data, which starts at `base`.

    Design cannot be told from chance, so each keeps all that it has, up to the largest page size. That adds
    about one page to a file at most. Padding shows design: it lifts the limit, and where a writer aligned the
    offset but missed the absolute position, the intended alignment is restored.
    """
    usual = common_alignment(base + offset for offset, size in spans if size)
    found: dict[int, int] = {}
    end = head_size - base
    for offset, size in sorted(span for span in spans if span[1]):
        padding = max(offset - end, 0)
        limit = min(max(_LARGEST_PAGE, 4 << padding.bit_length()), MAX_ALIGNMENT)
        alignment = common_alignment([base + offset], limit)
        if offset and padding >= usual:
            alignment = max(alignment, common_alignment([offset], limit))
        found.setdefault(offset, alignment)
        end = max(end, offset + size)
    return [found[offset] if size else 1 for offset, size in spans]


def intended_alignment(head_size: int, base: int, spans: Sequence[tuple[int, int]]) -> int:
    """Infer the alignment that the writer gave all segments, which only unusually long padding shows."""
    filled = sorted((base + offset, size) for offset, size in spans if size)
    ends = [head_size, *(start + size for start, size in filled)]
    if all(start - end < SEGMENT_ALIGNMENT for (start, _), end in zip(filled, ends, strict=False)):
        return SEGMENT_ALIGNMENT
    return max(common_alignment(start for start, _ in filled), SEGMENT_ALIGNMENT)
