"""A program on its way into a file: the Program, and the contents of the segments that it lists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pyschema.errors import EncodeError
from pyschema.executorch.format.alignment import (
    SEGMENT_ALIGNMENT,
    TENSOR_ALIGNMENT,
    align_up,
)
from pyschema.executorch.format.container import PROGRAM_HEADER, SMALLEST_FILE
from pyschema.executorch.format.contents import Content, Entry, distinct, size_of
from pyschema.executorch.format.writing import Image, flatbuffer_of, lay_out, place, with_header
from pyschema.executorch.program.methods import item_at
from pyschema.executorch.program.segments import (
    payload_references,
    segment_users,
    segments_loaded_later,
    stray_segments,
)
from pyschema.executorch.program.tensors import Storage, storage_of
from pyschema.executorch.verify.flatbuffer import flatbuffer_problems
from pyschema.executorch.verify.problem import Problem
from pyschema.executorch.verify.program import program_problems
from pyschema.schema import DataLocation, DataSegment, NamedData, Program, SubsegmentOffsets, Tensor
from pyschema.support.wording import listed_lines


class Segment(NamedTuple):
    offsets: Sequence[int]
    contents: Sequence[Content]
    size: int
    alignment: int

    @classmethod
    def of(cls, content: Content, alignment: int) -> Segment:
        return cls([0], [content], size_of(content), alignment)


class Embedded(NamedTuple):
    """A tensor with the bytes that the program is to hold for it."""

    tensor: Tensor
    content: Content
    alignment: int = TENSOR_ALIGNMENT


@dataclass
class Draft:
    """A program that is being changed.

    `segments[i]` is the content of `program.segments[i]`, whose offset and size are set on writing.
    """

    program: Program
    segments: list[Segment] = field(default_factory=list)
    force_align: dict[str, int] = field(default_factory=dict)
    alignment: int = SEGMENT_ALIGNMENT
    """The alignment of the segments that are added."""

    def add_segment(self, segment: Segment) -> int:
        self.segments.append(segment._replace(alignment=max(segment.alignment, self.alignment)))
        self.program.segments.append(DataSegment())
        return len(self.segments) - 1

    def add_named(self, entries: Mapping[str, Entry]) -> None:
        """Add keys to the program's own named data, or give keys that it has new content."""
        different, numbers = distinct([entry.stored for entry in entries.values()])
        wanted = _largest(len(different), numbers, [entry.alignment for entry in entries.values()])
        indices = list(map(self.add_segment, map(Segment.of, different, wanted)))
        tables = {table.key: table for table in self.program.named_data}
        for key, number in zip(entries, numbers, strict=True):
            if key in tables:
                tables[key].segment_index = indices[number]
            else:
                self.program.named_data.append(NamedData(key, indices[number]))

    def absorb(self, other: Draft) -> None:
        """Take over another draft's methods, payloads and new keys. Its tensors are for `embed` to store."""
        program, first = self.program, len(self.segments)
        for plan in other.program.execution_plan:
            for delegate in plan.delegates:
                if reference := delegate.processed:
                    is_inline = reference.location == DataLocation.INLINE
                    start = len(program.backend_delegate_data) if is_inline else first
                    delegate.processed = replace(reference, index=start + reference.index)
        keys = {entry.key for entry in program.named_data}
        program.named_data.extend(
            replace(entry, segment_index=first + entry.segment_index)
            for entry in other.program.named_data
            if entry.key not in keys
        )
        program.execution_plan += other.program.execution_plan
        program.backend_delegate_data += other.program.backend_delegate_data
        program.segments += other.program.segments
        self.segments += other.segments
        for name, alignment in other.force_align.items():
            self.force_align[name] = max(alignment, self.force_align.get(name, 1))

    def share_equal_blobs(self) -> None:
        """Have equal payloads and named blobs use one segment, or one inline table."""
        users = [
            user for user in segment_users(self.program) if not isinstance(user.table, SubsegmentOffsets)
        ]
        _, numbers = distinct([self.segments[user.number].contents[0] for user in users])
        kept: dict[int, int] = {}
        for user, number in zip(users, numbers, strict=True):
            index = kept.setdefault(number, user.number)
            alignment = max(self.segments[index].alignment, self.segments[user.number].alignment)
            self.segments[index] = self.segments[index]._replace(alignment=alignment)
            setattr(user.table, user.field, index)
        self.share_inline_payloads()

    def share_inline_payloads(self) -> None:
        """Keep one table for each different inline payload that a delegate uses."""
        inline = self.program.backend_delegate_data
        references = payload_references(self.program, DataLocation.INLINE)
        tables = [inline[reference.index] for reference in references]
        _, numbers = distinct([table.data for table in tables])
        inline[:] = dict(zip(numbers, tables, strict=True)).values()
        for reference, number in zip(references, numbers, strict=True):
            reference.index = number

    def embed(self, tensors: Sequence[Embedded]) -> None:
        """Make these all of the program's embedded tensors, in new segments for constants and state."""
        for item in tensors:
            item.tensor.data_buffer_idx = 1  # Stored, at a place that is settled below.
        program = self.program
        for plan in program.execution_plan:
            for value in (item_at(plan.values, index) for index in plan.outputs):
                # The runtime takes an output with index 0 for one whose memory the caller must supply.
                if value and isinstance(value.val, Tensor) and storage_of(value.val) is Storage.EXTERNAL:
                    value.val.data_buffer_idx = value.val.data_buffer_idx or 1
        constants = [item for item in tensors if storage_of(item.tensor) is Storage.CONSTANT]
        program.constant_segment = self._pack(constants, program.constant_segment)
        program.constant_buffer = []
        self.force_align.pop("Buffer.storage", None)
        if state := [item for item in tensors if storage_of(item.tensor) is Storage.STATE]:
            program.mutable_data_segments[:1] = [
                self._pack(state, next(iter(program.mutable_data_segments), None))
            ]

    def _pack(self, tensors: Sequence[Embedded], old: SubsegmentOffsets | None) -> SubsegmentOffsets:
        contents, numbers = distinct([item.content for item in tensors])
        alignments = _largest(len(contents), numbers, [item.alignment for item in tensors])
        sizes = list(map(size_of, contents))
        offsets = place(sizes, alignments)
        for item, number in zip(tensors, numbers, strict=True):
            item.tensor.data_buffer_idx = number + 1
        # The runtime takes a segment without bytes for a missing one, even if every tensor in it is empty.
        size = max(offsets[-1] + sizes[-1], 1) if tensors else 0
        index = self.add_segment(Segment(offsets, contents, size, max(alignments, default=1)))
        return replace(old or SubsegmentOffsets(), segment_index=index, offsets=[0, *offsets])

    @contextmanager
    def rearranging(self) -> Iterator[None]:
        """After the block, drop the segments that it left unused, and put the rest in their usual order."""
        strays = stray_segments(self.program)
        yield
        users = segment_users(self.program)
        order = [
            index
            for index in dict.fromkeys([*(index for *_, index in users), *strays])
            if index < len(self.segments)
        ]
        renumbered = {old: new for new, old in enumerate(order)}
        for table, name, old in users:
            setattr(table, name, renumbered.get(old, old))
        self.segments = [self.segments[index] for index in order]
        self.program.segments = [self.program.segments[index] for index in order]

    def image(self, drop_unknown: bool = False) -> Image:
        """Lay the file out. Raises `EncodeError` if the runtime could not run it."""
        sizes = [segment.size for segment in self.segments]
        unit = max(self.force_align.values(), default=TENSOR_ALIGNMENT)
        has_header = any(sizes) or segments_loaded_later(self.program)
        header_size = align_up(PROGRAM_HEADER.size, unit) if has_header else 0
        program = replace(self.program)

        def encode(offsets: list[int]) -> bytes:
            if sizes:
                spans = zip(self.program.segments, offsets, sizes, strict=True)
                program.segments = [replace(table, offset=offset, size=size) for table, offset, size in spans]
            return flatbuffer_of(program, drop_unknown=drop_unknown, force_align=self.force_align)

        alignments = [segment.alignment if segment.size else 1 for segment in self.segments]
        flatbuffer, base, offsets = lay_out(sizes, alignments, encode, header_size)
        _refuse([*program_problems(program), *flatbuffer_problems(memoryview(flatbuffer))])
        if not header_size:
            return Image([0], [flatbuffer], max(len(flatbuffer), SMALLEST_FILE))
        size = offsets[-1] + sizes[-1]
        header = PROGRAM_HEADER.pack(b"eh00", PROGRAM_HEADER.size, len(flatbuffer) + header_size, base, size)
        positions, contents = with_header(flatbuffer, header, header_size)
        for start, segment in zip(offsets, self.segments, strict=True):
            positions += (base + start + offset for offset in segment.offsets)
            contents += segment.contents
        return Image(positions, contents, base + size)


def _largest(count: int, numbers: Sequence[int], alignments: Sequence[int]) -> list[int]:
    largest = [1] * count
    for number, alignment in zip(numbers, alignments, strict=True):
        largest[number] = max(largest[number], alignment)
    return largest


def _refuse(problems: Sequence[Problem]) -> None:
    if problems:
        first, *others = problems
        lines = [first.message, *(f"Program.{problem}" if problem.path else problem for problem in others)]
        raise EncodeError(listed_lines(lines, ""), f"Program.{first.path}".rstrip("."))
