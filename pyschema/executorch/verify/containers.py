"""The rules for a file's header and for where its bytes lie. Opening the file has checked the rest."""

from __future__ import annotations

import pyschema
from pyschema.executorch.data.key_index import Index
from pyschema.executorch.format.container import SMALLEST_FILE
from pyschema.executorch.format.dtypes import ITEM_SIZES
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.segments import segments_loaded_later
from pyschema.executorch.verify.flatbuffer import flatbuffer_problems
from pyschema.executorch.verify.problem import UPGRADE, Problem, Problems, aligned, known, under, whole_name
from pyschema.flat_tensor_schema import FlatTensor
from pyschema.scalar_type import ScalarType


def program_file_problems(pte: ProgramFile) -> Problems:
    yield from _too_short(pte.buffer)
    yield from flatbuffer_problems(pte.buffer[: pte.program_size])
    segments, loaded = pte.program.segments, segments_loaded_later(pte.program)
    if not (pte.header and pte.header.segment_base_offset):
        if loaded:
            message = "gives no segment base, without which the runtime loads no segment, even an empty one"
            yield Problem("header", f"{message}; open the program and save it")
        return
    # Offsets within the segment data are checked with the tables. They count from here.
    if any(segment.size for segment in segments):
        yield from aligned(
            "header.segment_base_offset", pte.segment_base, ScalarType.LONG, "the segment data"
        )
    for number in sorted(loaded):
        yield from _empty_segment(number, segments[number].offset, len(pte.buffer) - pte.segment_base)


def data_file_problems(file: Index) -> Problems:
    yield from _too_short(file.buffer)
    if file.legacy:
        yield Problem("", f"has the layout of ExecuTorch 0.6, which today's runtime misreads; {UPGRADE}")
    elif file.header and 0 in file.sizes:
        root = FlatTensor.view(file.buffer[: file.header.flatbuffer_end])
        (offsets,) = pyschema.read_columns(root.segments, "offset")
        (used,) = pyschema.read_columns(root.named_data, "segment_index")
        for number in sorted(set(used.values.tolist())):
            yield from _empty_segment(number, int(offsets.values[number]), file.header.segment_data_size)
    for key, start, size, number in zip(file.keys, file.starts, file.sizes, file.layout_numbers, strict=True):
        if "\0" in key:
            yield from whole_name("", key)
        if layout := file.layouts[number]:
            yield from under(key, known("scalar_type", layout.scalar_type, ITEM_SIZES, "dtype"))
            if size:
                yield from aligned(key, int(start), layout.scalar_type)


def _too_short(buffer: memoryview) -> Problems:
    if len(buffer) < SMALLEST_FILE:
        yield Problem("", f"the file has {len(buffer)} bytes, and the runtime needs {SMALLEST_FILE}")


def _empty_segment(number: int, offset: int, room: int) -> Problems:
    """Check the offset of an empty segment. pyschema ignores it, but the runtime's loaders do not."""
    if offset > room:
        yield Problem(f"segments[{number}].offset", f"{offset} lies past the segment data ({room} bytes)")
