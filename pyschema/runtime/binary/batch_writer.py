"""`Writer` for many values at once: blocks of tables or vectors, filled in by numpy."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyschema.runtime.binary.batch_reader import Positions, distinct, runs
from pyschema.runtime.binary.shapes import new_shapes, packing_order
from pyschema.runtime.binary.writer import Writer
from pyschema.runtime.plan import FieldPlan, RecordPlan


class Column(NamedTuple):
    """One slot of every table."""

    values: NDArray[Any]
    """What to store or, for an offset, the position of its target. Only of the tables that have the slot."""
    present: Positions | None = None
    """The indices of those tables, unless all have it."""


NOWHERE = Column(np.empty(0, np.int64), np.empty(0, np.int64))


def without_zeros(values: NDArray[Any], stored: NDArray[Any] | None = None) -> Column:
    """The column of the values for which `stored`, or else the value itself, is not zero."""
    stored = values != 0 if stored is None else stored
    if stored.all():
        return Column(values)
    present = stored.nonzero()[0]
    return Column(values.take(present), present)


def lay_out(writer: Writer, plan: RecordPlan, columns: dict[int, Column], count: int) -> Positions:
    """Write tables side by side, each in the shape that its present slots ask for."""
    slots = packing_order(plan)
    masks = np.zeros(count, np.int64 if len(slots) < 64 else object)
    common = 0
    for bit, slot in enumerate(slots):
        present = columns[slot.number].present
        if present is None:
            common |= 1 << bit
        elif len(present):
            masks[present] += 1 << bit
    found, shape_of = distinct(masks)
    shapes = [new_shapes(plan)[common | mask] for mask in found.tolist()]
    all_vtables, _, all_sizes, alignments, all_offsets = zip(*shapes, strict=True)

    def spread(by_shape: list[int]) -> Any:
        return by_shape[0] if min(by_shape) == max(by_shape) else np.array(by_shape)[shape_of]

    vtables = spread([writer.vtables.get(vtable) or writer.vtable(vtable) for vtable in all_vtables])
    alignment = max(alignments)
    sizes = spread([size + -size % alignment for size in all_sizes])
    starts = np.arange(0, count * sizes, sizes) if isinstance(sizes, int) else sizes.cumsum() - sizes
    block, end = _allocate(writer, int((starts[-1:] + sizes)[-1]), alignment)
    positions = end - starts
    _scatter(block, starts, (vtables - positions).astype(np.int32))
    for bit, slot in enumerate(slots):
        values, present = columns[slot.number]
        if len(values):
            places = starts + spread([offsets[bit] for offsets in all_offsets])
            places = places if present is None else places.take(present)
            _scatter(block, places, (end - places - values).astype(slot.code) if slot.is_offset else values)
    return positions


def _allocate(writer: Writer, size: int, alignment: int) -> tuple[NDArray[np.uint8], int]:
    """Add a block of zeros to fill in, aligned after its first four bytes. Also gives its position."""
    writer.reserve(size + alignment)
    writer.align(size - 4, alignment)
    block = np.zeros(size, np.uint8)
    return block, writer.add(block, 4)


def _scatter(block: NDArray[np.uint8], places: Positions, values: NDArray[Any]) -> None:
    size = values.dtype.itemsize
    if size <= 4 and values.dtype.kind != "V":
        block.view(values.dtype)[places >> (size >> 1) if size > 1 else places] = values
    else:
        np.ndarray((len(block) - size + 1,), values.dtype, block, 0, (1,))[places] = values


def allocate_vectors(
    writer: Writer, lengths: Positions, sizes: Positions, alignment: int
) -> tuple[NDArray[np.uint8], int, Positions]:
    """A block for vectors with contents of these sizes, its position, and where in it their lengths stand."""
    strides = sizes + (alignment + 3) & -alignment
    ends = strides.cumsum()
    starts = ends - strides
    block, end = _allocate(writer, int(ends[-1]), alignment)
    block.view(np.uint32)[starts >> 2] = lengths
    return block, end, starts


def write_offset_vectors(
    writer: Writer, field: FieldPlan, targets: Positions, lengths: Positions
) -> Positions:
    """A vector for each length, of offsets to the next so many targets."""
    block, end, starts = allocate_vectors(writer, lengths, lengths * 4, writer.content_alignment(field))
    places = runs(starts + 4, lengths, 4)
    block.view(np.uint32)[places >> 2] = end - places - targets
    return end - starts
