"""Program-data separation and its inverse."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pyschema.errors import Error
from pyschema.executorch.alignment import TENSOR_ALIGNMENT, common_alignment
from pyschema.executorch.container import FormatError, at, in_file
from pyschema.executorch.contents import Entry, distinct
from pyschema.executorch.data.map import open_data
from pyschema.executorch.data.save import entries_of
from pyschema.executorch.data.weights import Weights, read_weights
from pyschema.executorch.methods import delegate_keys
from pyschema.executorch.program.draft import Draft, Embedded
from pyschema.executorch.program.file import ProgramFile, open_program
from pyschema.executorch.program.names import Weight, embedded_weights, external_keys, recover_names
from pyschema.executorch.program.tensors import (
    EXTERNAL,
    Storage,
    locate,
    storage_of,
    stored_tensors,
    value_path,
)
from pyschema.executorch.writing import Progress, refuse_overwrite, save_images
from pyschema.files import StrPath
from pyschema.schema import BackendDelegate, ExtraTensorInfo, TensorDataLocation


class SplitResult(NamedTuple):
    tensors: int
    """Constants moved to the data file."""
    blobs: int
    """Keys of the program's own named data moved there."""
    recovered: int
    """Constants named after the checkpoint."""
    ambiguous: int
    """Constants that are in the checkpoint, but equal to others and so not named after it."""
    elsewhere: list[str]
    """Keys that were external already, and that the data file does not have."""


def split(
    source: StrPath,
    output: StrPath,
    data: StrPath,
    *,
    names: StrPath | None = None,
    progress: Progress | None = None,
) -> SplitResult:
    """Move a program's constants and its delegates' named data to a .ptd file. Initial state stays.

    Args:
        source: The program, which `output` may replace.
        output: The program to write.
        data: The data file to write. If it exists and `source` needs it, all that it holds is kept.
        names: A checkpoint (.safetensors, .npz or .ptd) in which to find the constants' names by content.
        progress: Called with the bytes written and the bytes in all.
    """
    refuse_overwrite(data, [source, output], "the program")
    for path in (output, data):
        refuse_overwrite(path, [names], "the checkpoint")
    with open_program(source) as pte:
        kept = _data_in_use(pte, data)
        if clash := next((key for key in pte.own_data if _differs(key, pte, kept.entries)), None):
            raise Error(f"{pte.path} and {os.fspath(data)} have different data under the key {clash!r}")
        needed = _needed_keys(pte)
        weights = embedded_weights(pte, kept.entries)
        constants = [weight for weight in weights if weight.storage is Storage.CONSTANT]
        recovered = ambiguous = 0
        if names is not None:
            unnamed = any(weight.made_up for weight in constants)
            taken = [*needed, *pte.own_data, *kept.entries]
            recovered, ambiguous = recover_names(weights, read_weights(names).entries, taken)
            if unnamed and not (recovered or ambiguous):
                raise Error(
                    f"no constant of {pte.path} is in {os.fspath(names)} with the same dtype, shape and values"
                )
        alignment, blobs = constant_alignment(pte), entries_of(pte.own_data)
        moved = {weight.name: Entry(weight.layout, weight.data, alignment) for weight in constants}
        draft = Draft.of(pte)
        unused = draft.unused()
        for weight in constants:
            for tensor in weight.tensors:
                info = tensor.extra_tensor_info = tensor.extra_tensor_info or ExtraTensorInfo()
                info.fully_qualified_name, info.location = weight.name, TensorDataLocation.EXTERNAL
                tensor.data_buffer_idx = 0
        draft.embed(as_embedded(weight for weight in weights if weight.storage is Storage.STATE))
        draft.program.named_data = []
        draft.tidy(unused)
        entries = kept.entries | moved | {key: blobs[key] for key in blobs if key not in kept.entries}
        save_images([(output, draft.image()), (data, kept._replace(entries=entries).image())], progress)
    return SplitResult(
        len(moved), len(blobs), recovered, ambiguous, [key for key in needed if key not in entries]
    )


def merge(
    source: StrPath, data: Iterable[StrPath], output: StrPath, *, progress: Progress | None = None
) -> int:
    """Put all that is in the data files into the program, and return the number of keys.

    External tensors become constants or initial state, and keep their names. Every other key joins the
    program's own named data, where delegates look too.
    """
    with open_program(source, data) as pte:
        refuse_overwrite(output, (file.path for file in pte.data.files), "a data file")
        entries, weights = entries_of(pte.data), embedded_weights(pte)
        if clash := next((key for key in pte.own_data if _differs(key, pte, entries)), None):
            raise Error(f"{pte.path} and its data files have different data under the key {clash!r}")
        if missing := [key for key in _needed_keys(pte) if key not in entries]:
            more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            raise Error(f"{pte.path} needs the key {missing[0]!r}{more}, which the data files do not have")
        alignment = constant_alignment(pte)
        embedded, used = as_embedded(weights, alignment), set(external_keys(pte))
        alignment = max(
            alignment, min((entries[key].alignment for key in used if pte.data.get_data(key)), default=1)
        )
        for plan_index, value_index, tensor in stored_tensors(pte.program):
            if storage_of(tensor) in EXTERNAL:
                with in_file(pte.path), at(value_path(plan_index, value_index)):
                    content = pte.tensor_bytes(tensor)
                assert content is not None and tensor.extra_tensor_info is not None
                tensor.extra_tensor_info.location = TensorDataLocation.SEGMENT
                embedded.append(Embedded(tensor, content, alignment))
        used.difference_update(key for found in _payloads(pte) for key in delegate_keys(*found))
        named = {key: entry for key, entry in entries.items() if key not in used and key not in pte.own_data}
        draft = Draft.of(pte)
        unused = draft.unused()
        draft.embed(embedded)
        draft.add_named(named)
        draft.tidy(unused)
        save_images([(output, draft.image())], progress)
    return len(entries)


def constant_alignment(pte: ProgramFile) -> int:
    """The alignment that all embedded constants have in the file."""
    positions = pte.inline_positions().get("Buffer.storage", [])
    for *_, tensor in stored_tensors(pte.program):
        if storage_of(tensor) is Storage.CONSTANT and 0 not in tensor.sizes:
            segment, offset = locate(pte.program, tensor)
            if segment is not None:
                positions.append(pte.segment_base + pte.program.segments[segment].offset + offset)
    return max(common_alignment(positions), TENSOR_ALIGNMENT)


def as_embedded(weights: Iterable[Weight], alignment: int = TENSOR_ALIGNMENT) -> list[Embedded]:
    """Each use of `weights`. State is copied when a method loads, so `alignment` is for constants only."""
    return [
        Embedded(tensor, weight.data, alignment if weight.storage is Storage.CONSTANT else TENSOR_ALIGNMENT)
        for weight in weights
        for tensor in weight.tensors
    ]


def _payloads(pte: ProgramFile) -> list[tuple[BackendDelegate, memoryview]]:
    return [
        (each, pte.delegate_payload(each)) for plan in pte.program.execution_plan for each in plan.delegates
    ]


def _needed_keys(pte: ProgramFile) -> list[str]:
    """The keys that a program is known to need from data files."""
    asked = (key for found in _payloads(pte) for key in delegate_keys(*found) if key not in pte.own_data)
    return list(dict.fromkeys([*external_keys(pte), *asked]))


def _differs(key: str, pte: ProgramFile, entries: Mapping[str, Entry]) -> bool:
    return key in entries and len(distinct([pte.own_data.get_data(key), entries[key].content])[0]) > 1


def _data_in_use(pte: ProgramFile, path: StrPath) -> Weights:
    """What is in the file at `path` if the program needs any of it, so that it must not be overwritten."""
    nothing = Weights({}, {}, {})
    if not os.path.isfile(path):
        return nothing
    try:
        with open_data(path) as old:
            keys = [key for key in old if key not in pte.own_data]
    except FormatError:
        return nothing
    if set(keys).isdisjoint(external_keys(pte)):
        # A backend's payload is opaque, but it has to spell out each key that it asks for.
        anyone = re.compile(b"|".join(re.escape(key.encode()) for key in keys if key) or b"(?!)")
        if not any(anyone.search(payload) for _, payload in _payloads(pte)):
            return nothing
    return read_weights(path)
