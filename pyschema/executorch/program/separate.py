"""Program-data separation and its inverse."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from pyschema.errors import Error
from pyschema.executorch.alignment import SEGMENT_ALIGNMENT, TENSOR_ALIGNMENT, common_alignment
from pyschema.executorch.container import FormatError
from pyschema.executorch.contents import Entry, distinct
from pyschema.executorch.data.map import open_data
from pyschema.executorch.data.save import entries_of
from pyschema.executorch.data.weights import Weights, read_weights
from pyschema.executorch.delegates.description import DelegateDescription
from pyschema.executorch.methods import tensor_size
from pyschema.executorch.program.draft import Embedded
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.program.names import Weight, embedded_weights, external_tensor_keys, recover_names
from pyschema.executorch.program.tensors import (
    EXTERNAL,
    Storage,
    locate,
    name_of,
    storage_of,
    stored_tensors,
    tensors_of,
)
from pyschema.executorch.writing import Progress, save_images
from pyschema.files import StrPath, refuse_overwrite
from pyschema.schema import ExtraTensorInfo, Tensor, TensorDataLocation


class SplitResult(NamedTuple):
    tensors: int
    """Constants moved to the data file."""
    blobs: int
    """Keys of the program's own named data moved there."""
    keys: int
    """All keys in the data file."""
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
    with open_to_rewrite(source) as pte:
        needed, blobs = _needed_keys(pte), entries_of(pte.own_data)
        kept = _data_in_use(pte, data, needed)
        _refuse_clash(pte, kept.entries)
        weights = embedded_weights(pte, kept.entries)
        constants = [weight for weight in weights if weight.storage is Storage.CONSTANT]
        recovered = ambiguous = 0
        if names is not None:
            unnamed, checkpoint = any(weight.made_up for weight in constants), read_weights(names).entries
            recovered, ambiguous = recover_names(weights, checkpoint, [*needed, *blobs, *kept.entries])
            if unnamed and not (recovered or ambiguous):
                raise Error(f"no constant of {pte.path} equals a tensor of {os.fspath(names)}")

        draft, alignment = pte.draft(), constant_alignment(pte)
        if pte.segment_base - pte.program_size >= SEGMENT_ALIGNMENT:  # More than usual, and not by chance.
            alignment = max(alignment, draft.alignment)
        moved = {weight.name: Entry(weight.layout, weight.data, alignment) for weight in constants}
        entries = kept.entries | moved | {key: blobs[key] for key in blobs if key not in kept.entries}
        with draft.rearranging():
            for weight in constants:
                for tensor in weight.tensors:
                    info = tensor.extra_tensor_info = tensor.extra_tensor_info or ExtraTensorInfo()
                    info.fully_qualified_name, info.location = weight.name, TensorDataLocation.EXTERNAL
                    tensor.data_buffer_idx = 0
            draft.embed(as_embedded(weight for weight in weights if weight.storage is Storage.STATE))
            draft.program.named_data = []
        save_images(
            [(output, pte.image_for(output, draft)), (data, kept._replace(entries=entries).image())], progress
        )
    elsewhere = [key for key in needed if key not in entries]
    return SplitResult(len(moved), len(blobs), len(entries), recovered, ambiguous, elsewhere)


def merge(
    source: StrPath, data: StrPath | Iterable[StrPath], output: StrPath, *, progress: Progress | None = None
) -> int:
    """Put all that is in the data files into the program, and return the number of keys.

    External tensors become constants or initial state, and keep their names. Every other key joins the
    program's own named data, where delegates look too.
    """
    with open_to_rewrite(source, data) as pte:
        refuse_overwrite(output, (file.path for file in pte.data.files), "a data file")
        entries = entries_of(pte.data)
        _refuse_clash(pte, entries)
        external = [tensor for *_, tensor in stored_tensors(pte.program) if storage_of(tensor) in EXTERNAL]
        available = _dropped_twins(pte, external, entries) | entries
        if missing := [key for key in _needed_keys(pte) if key not in available]:
            more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            raise Error(f"{pte.path} needs the key {missing[0]!r}{more}, which the data files do not have")
        used = set(external_tensor_keys(pte))
        alignment = constant_alignment(pte)
        embedded = as_embedded(embedded_weights(pte), alignment)
        found = [entries[key].alignment for key in used & entries.keys() if pte.data.get_data(key)]
        alignment = max(alignment, min(found, default=1))
        used.difference_update(key for each in _descriptions(pte) for key in each.keys)
        named = {key: entries[key] for key in entries if key not in used and key not in pte.own_data}

        draft = pte.draft()
        with draft.rearranging():
            for tensor in external:
                if (info := tensor.extra_tensor_info) and (key := info.fully_qualified_name) is not None:
                    info.location = TensorDataLocation.SEGMENT
                    embedded.append(Embedded(tensor, available[key].stored, alignment))
            draft.embed(embedded)
            draft.add_named(named)
        save_images([(output, pte.image_for(output, draft))], progress)
    return len(entries)


def _dropped_twins(
    pte: ProgramFile, external: list[Tensor], entries: Mapping[str, Entry]
) -> dict[str, Entry]:
    """The keys that ExecuTorch 0.6 left out of a data file because an earlier tensor had the same bytes.

    Both have the same `data_buffer_idx`. That counts within one data file, and 0.6 takes only one.
    """
    if [file.legacy for file in pte.data.files] != [True]:
        return {}
    earlier: dict[object, Entry] = {}
    positions: dict[object, int] = {}
    twins = {}
    for tensor in external:
        key, place = name_of(tensor) or "", (storage_of(tensor), tensor.data_buffer_idx, tensor_size(tensor))
        if key not in entries:
            if place in earlier:
                twins[key] = earlier[place]
        elif pte.data.get_position(key) != positions.setdefault(place, pte.data.get_position(key)):
            return {}  # These numbers are not that exporter's.
        else:
            earlier[place] = entries[key]
    return twins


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


def _descriptions(pte: ProgramFile) -> list[DelegateDescription]:
    return [pte.describe_delegate(delegate) for _, delegate in pte.delegates()]


def _needed_keys(pte: ProgramFile) -> list[str]:
    """The keys that a program is known to need from data files."""
    asked = (key for each in _descriptions(pte) for key in each.keys if key not in pte.own_data)
    return list(dict.fromkeys([*external_tensor_keys(pte), *asked]))


def _refuse_clash(pte: ProgramFile, entries: Mapping[str, Entry]) -> None:
    for key in pte.own_data:
        if key in entries and len(distinct([pte.own_data.get_data(key), entries[key].stored])[0]) > 1:
            raise Error(f"{pte.path} and the data file have different data under the key {key!r}")


def _data_in_use(pte: ProgramFile, path: StrPath, needed: list[str]) -> Weights:
    """What is in the file at `path` if the program may need any of it, so that it must not be lost."""
    in_use = False
    if os.path.isfile(path):
        with suppress(FormatError), open_data(path) as old:
            in_use = any(key in old for key in needed)
            if not in_use and any(each.unchecked for each in _descriptions(pte)):
                # What such a backend asks for cannot be told. Tensors are its own only if no kernel has any.
                alone = not any(
                    storage_of(tensor) is Storage.CONSTANT for *_, tensor in tensors_of(pte.program)
                )
                in_use = any(
                    key not in pte.own_data and (alone or old.get_tensor_layout(key) is None) for key in old
                )
    return read_weights(path) if in_use else Weights({}, {}, {})
