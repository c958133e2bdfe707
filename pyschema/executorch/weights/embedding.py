"""These functions list what a program embeds, so that it can be written again with the same alignment."""

from __future__ import annotations

from pyschema.executorch.format.alignment import TENSOR_ALIGNMENT, common_alignment
from pyschema.executorch.format.container import at
from pyschema.executorch.program.draft import Embedded
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import Storage, locate, storage_of, stored_tensors, value_path
from pyschema.schema import Tensor

PAGE = 4096
"""An alignment from this size up is taken to be meant for segments, not for each tensor."""

CONSTANT_ALIGNMENT = "executorch.constant_alignment"
"""The metadata in which `split` tells `merge` that each constant did have a page of its own."""

UPGRADED = b'{"upgraded_from": "0.6"}'
"""The segment without a key by which `upgrade` tells `merge` that release 0.6 may have left keys out."""


def constant_alignment(pte: ProgramFile) -> int:
    """Return the alignment that all embedded constants have in the file."""
    return _alignment_of(pte, stored_tensors(pte.program))


def _alignment_of(pte: ProgramFile, stored: list[tuple[int, int, Tensor]]) -> int:
    positions = pte.inline_positions().get("Buffer.storage", [])
    for *_, tensor in stored:
        if storage_of(tensor) is Storage.CONSTANT and 0 not in tensor.sizes:
            segment, offset = locate(pte.program, tensor)
            if segment is not None:
                positions.append(pte.segment_base + pte.program.segments[segment].offset + offset)
    return max(common_alignment(positions), TENSOR_ALIGNMENT)


def embedded_tensors(pte: ProgramFile) -> list[Embedded]:
    """List the constants and initial state. State is copied on loading, so it needs no special alignment."""
    stored = stored_tensors(pte.program)
    alignments = {Storage.CONSTANT: _alignment_of(pte, stored), Storage.STATE: TENSOR_ALIGNMENT}
    found = []
    for number, index, tensor in stored:
        if alignment := alignments.get(storage_of(tensor)):
            with at(value_path(number, index)):
                found.append(Embedded(tensor, pte.tensor_bytes(tensor) or b"", alignment))
    return found
