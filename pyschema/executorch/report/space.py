"""Where the bytes of a file go. Each byte is counted once, so the parts add up to the file's size."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pyschema.errors import DecodeError
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.methods import item_at, tensor_size
from pyschema.executorch.program.segments import payload_references
from pyschema.executorch.program.tensors import EMBEDDED, Storage, locate, storage_of, stored_tensors
from pyschema.schema import DataLocation

_TABLES = "program tables"
_CONSTANTS = "constants"
_PAYLOADS = "delegate payloads"
_REST = "padding and unused"

_Claim = tuple[int, int, str]
"""The start and size of some bytes, and what they hold."""


def program_space(pte: ProgramFile) -> dict[str, int]:
    parts = tally([(0, pte.program_size, _TABLES), *_segment_claims(pte)], len(pte.buffer))
    inline = {
        _CONSTANTS: sum(len(buffer.storage) for buffer in pte.program.constant_buffer),
        _PAYLOADS: sum(len(payload.data) for payload in pte.program.backend_delegate_data),
    }
    for name, size in inline.items():
        moved = min(size, parts[_TABLES])
        parts.update({name: moved, _TABLES: -moved})
    parts["test cases"] = pte.file_size - len(pte.buffer)
    return largest_first(parts)


def _segment_claims(pte: ProgramFile) -> Iterator[_Claim]:
    program = pte.program
    for _, _, tensor in stored_tensors(program):
        if (storage := storage_of(tensor)) in EMBEDDED:
            with suppress(DecodeError):  # A tensor that points nowhere takes no space. `verify` reports it.
                number, offset = locate(program, tensor)
                if number is not None and (segment := item_at(program.segments, number)):
                    size = min(tensor_size(tensor), segment.size - offset)
                    name = _CONSTANTS if storage is Storage.CONSTANT else "initial state"
                    yield pte.segment_base + segment.offset + offset, size, name
    whole = [(entry.segment_index, "named data") for entry in program.named_data]
    whole += ((table.index, _PAYLOADS) for table in payload_references(program, DataLocation.SEGMENT))
    for number, name in whole:
        if segment := item_at(program.segments, number):
            yield pte.segment_base + segment.offset, segment.size, name


def tally(claims: Iterable[_Claim], file_size: int) -> Counter[str]:
    """Add up the bytes of each part. A byte that several claims cover goes to the first."""
    parts: Counter[str] = Counter()
    counted = 0
    for start, size, name in sorted(claims):
        if size > 0 and start + size > counted:
            parts[name] += start + size - max(start, counted)
            counted = start + size
    parts[_REST] = file_size - parts.total()
    return parts


def largest_first(parts: Counter[str]) -> dict[str, int]:
    return {name: size for name, size in parts.most_common() if size}
