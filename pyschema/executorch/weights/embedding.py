"""Putting constants into a program with the alignment that it has."""

from __future__ import annotations

from collections.abc import Iterable

from pyschema.executorch.format.alignment import TENSOR_ALIGNMENT, common_alignment
from pyschema.executorch.program.draft import Embedded
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensor_names import EmbeddedTensor
from pyschema.executorch.program.tensors import Storage, locate, storage_of, stored_tensors

PAGE = 4096
"""An alignment from this size up is taken to be meant for segments, not for each tensor."""

CONSTANT_ALIGNMENT = "executorch.constant_alignment"
"""The metadata in which `split` tells `merge` that each constant did have a page of its own."""

UPGRADED = b'{"upgraded_from": "0.6"}'
"""The segment without a key by which `upgrade` tells `merge` that release 0.6 may have left keys out."""


def constant_alignment(pte: ProgramFile) -> int:
    """The alignment that all embedded constants have in the file."""
    positions = pte.inline_positions().get("Buffer.storage", [])
    for *_, tensor in stored_tensors(pte.program):
        if storage_of(tensor) is Storage.CONSTANT and 0 not in tensor.sizes:
            segment, offset = locate(pte.program, tensor)
            if segment is not None:
                positions.append(pte.segment_base + pte.program.segments[segment].offset + offset)
    return max(common_alignment(positions), TENSOR_ALIGNMENT)


def as_embedded(weights: Iterable[EmbeddedTensor], alignment: int = TENSOR_ALIGNMENT) -> list[Embedded]:
    """Each use of `weights`. State is copied when a method loads, so `alignment` is for constants only."""
    return [
        Embedded(tensor, weight.data, alignment if weight.storage is Storage.CONSTANT else TENSOR_ALIGNMENT)
        for weight in weights
        for tensor in weight.tensors
    ]
