"""Which tables of a program point to which of its segments."""

from __future__ import annotations

from typing import NamedTuple

from pyschema.executorch.program.tensors import uses_constant_buffer
from pyschema.schema import BackendDelegateDataReference, DataLocation, Program


class SegmentUser(NamedTuple):
    """A table whose `field` holds the `number` of a segment."""

    table: object
    field: str
    number: int


def payload_references(program: Program, location: DataLocation) -> list[BackendDelegateDataReference]:
    """List the references to payloads that lie inline, or to those in segments."""
    references = (delegate.processed for plan in program.execution_plan for delegate in plan.delegates)
    return [reference for reference in references if reference and reference.location == location]


def segment_users(program: Program) -> list[SegmentUser]:
    """List the users in the usual order of their segments: constants, state, payloads and named data."""
    constants = None if uses_constant_buffer(program) else program.constant_segment
    packed = [table for table in (constants, *program.mutable_data_segments) if table]
    payloads = payload_references(program, DataLocation.SEGMENT)
    return [
        *(SegmentUser(table, "segment_index", table.segment_index) for table in packed),
        *(SegmentUser(table, "index", table.index) for table in payloads),
        *(SegmentUser(table, "segment_index", table.segment_index) for table in program.named_data),
    ]


def stray_segments(program: Program) -> list[int]:
    """List the segments that hold bytes, but to which no known field points."""
    used = {user.number for user in segment_users(program)}
    return [number for number, segment in enumerate(program.segments) if segment.size and number not in used]


def segments_loaded_later(program: Program) -> set[int]:
    """Find the segments, other than the constants', that the runtime loads. They need the extended header."""
    indices = {table.index for table in payload_references(program, DataLocation.SEGMENT)}
    indices |= {table.segment_index for table in program.mutable_data_segments[:1] if len(table.offsets) > 1}
    indices |= {entry.segment_index for entry in program.named_data}
    return indices & {*range(len(program.segments))}
