"""Rewrites that apply to programs and data files alike: new weights, and today's layout."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from pyschema.errors import Error
from pyschema.executorch.container import Kind, at, in_file, kind_of, map_file
from pyschema.executorch.contents import Entry, size_of
from pyschema.executorch.data.map import open_data
from pyschema.executorch.data.save import data_image, entries_of
from pyschema.executorch.data.weights import Weights, read_weights
from pyschema.executorch.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.program.names import Weight, embedded_weights, external_tensor_keys, viewed_key
from pyschema.executorch.program.separate import as_embedded, constant_alignment
from pyschema.executorch.program.tensors import name_of, uses_constant_buffer
from pyschema.executorch.writing import Image, Progress, save_images
from pyschema.files import StrPath, refuse_overwrite

_FAULTS_SHOWN = 10


def upgrade(source: StrPath, output: StrPath, *, progress: Progress | None = None) -> bool:
    """Write a .pte or .ptd file in today's layout. One that has it is copied, and False is returned."""
    image = None
    buffer = map_file(source)
    with in_file(source):
        kind = kind_of(buffer, Kind.PROGRAM, Kind.DATA)
    if kind is Kind.DATA:
        with open_data(source) as data:
            if data.files[0].legacy:
                image = data_image(data)
    else:
        with open_to_rewrite(source) as pte:
            if uses_constant_buffer(pte.program):
                image = _program_image(pte, embedded_weights(pte), {})
    save_images([(output, image or Image([0], [buffer], len(buffer)))], progress)
    return image is not None


class ReplaceResult(NamedTuple):
    replaced: list[str]
    unchanged: list[str]
    """Keys of the source that got no new value."""
    ignored: list[str]
    """New keys that the source does not have."""


def replace_weights(
    source: StrPath,
    weights: StrPath | Mapping[str, object],
    output: StrPath,
    *,
    ignore_extra: bool = False,
    progress: Progress | None = None,
) -> ReplaceResult:
    """Write a copy of a .pte or .ptd file with new values for some keys.

    Args:
        source: A data file, or a program. Constants without names go by those that `split` would give them.
        weights: A .ptd, .safetensors or .npz file, or arrays and blobs by key. A tensor must have the dtype
            and shape of the one that it replaces, and is stored in that one's dim order.
        output: The file to write, which may be `source`.
        ignore_extra: Pass over keys that `source` does not have, instead of raising `Error`.
        progress: Called with the bytes written and the bytes in all.
    """
    if isinstance(weights, Mapping):
        new = Weights(_entries(weights), {}, {})
    else:
        refuse_overwrite(output, [weights], "the file of new weights")
        new = read_weights(weights)
    with in_file(source):
        kind = kind_of(map_file(source), Kind.PROGRAM, Kind.DATA)
    if kind is Kind.DATA:
        file = read_weights(source)
        old = file.entries
        changes = _changes(source, old, new, ignore_extra)
        image = file._replace(entries=old | changes).image()
    else:
        with open_to_rewrite(source) as pte:
            if outside := next((key for key in external_tensor_keys(pte) if key in new.entries), None):
                raise Error(
                    f"{outside!r} is external to {pte.path}; replace it in the .ptd file that holds it"
                )
            embedded, blobs = embedded_weights(pte), entries_of(pte.own_data)
            for weight in embedded:  # Methods may have the same name for tensors that are stored apart.
                if (name := name_of(weight.tensors[0])) and name in new.entries:
                    new.entries.setdefault(weight.name, new.entries[name])
            old = {weight.name: Entry(weight.layout, weight.data) for weight in embedded} | blobs
            changes = _changes(source, old, new, ignore_extra)
            for weight in embedded:
                if weight.name in changes:
                    weight.data = changes[weight.name].stored
            image = _program_image(pte, embedded, {key: changes[key] for key in blobs if key in changes})
    save_images([(output, image)], progress)
    ignored = [key for key in (*new.entries, *new.unusable) if key not in old]
    return ReplaceResult(list(changes), [key for key in old if key not in changes], ignored)


def _entries(values: Mapping[str, object]) -> dict[str, Entry]:
    entries = {}
    for key, value in values.items():
        with at(key):
            entries[key] = Entry.of(value)
    return entries


def _program_image(pte: ProgramFile, weights: list[Weight], blobs: Mapping[str, Entry]) -> Image:
    embedded, draft = as_embedded(weights, constant_alignment(pte)), pte.draft()
    with draft.rearranging():
        draft.embed(embedded)
        draft.add_named(blobs)
    return draft.image()


def _changes(source: StrPath, old: Mapping[str, Entry], new: Weights, ignore_extra: bool) -> dict[str, Entry]:
    """The new entries, laid out like the old. Raises `Error` with every key that does not fit."""
    changes, faults = {}, []
    for key in (*new.entries, *new.unusable):
        if key not in old:
            continue
        if key in new.unusable:
            faults.append(f"{key!r}: {new.unusable[key]}")
            continue
        entry, layout = new.entries[key], old[key].layout
        if _form(entry.layout) != _form(layout):
            faults.append(f"{key!r} is {layout or 'a blob'}, but the new value is {entry.layout or 'a blob'}")
        elif layout is None and _is_packed(key) and size_of(entry.content) != size_of(old[key].content):
            faults.append(
                f"{key!r} is a delegate's weight of {size_of(old[key].content)} bytes, and must stay so"
            )
        else:
            changes[key] = old[key]._replace(content=entry.array() if layout else entry.content)
    for key, (layout, _, _) in old.items():
        base = changes.get(viewed_key(key) or "")
        if key not in changes and layout and base and base.layout and base.layout.nbytes == layout.nbytes:
            changes[key] = old[key]._replace(content=base.array().reshape(layout.sizes))
    extra = [key for key in (*new.entries, *new.unusable) if key not in old]
    if not (changes or faults):
        some = f"{', '.join(map(repr, list(old)[:3]))}{', ...' if len(old) > 3 else ''}"
        faults.append(f"it has none of the {len(extra)} new keys" + (f"; its own are {some}" if old else ""))
        if any(map(_is_packed, old)):
            faults.append("weights that a delegate has packed have no names: export the model again")
    elif extra and not ignore_extra:
        more = f" and {len(extra) - 1} more" if len(extra) > 1 else ""
        faults.append(f"it does not have the key {extra[0]!r}{more} (--ignore-extra passes over such keys)")
    if len(faults) > _FAULTS_SHOWN:
        faults[_FAULTS_SHOWN:] = [f"and {len(faults) - _FAULTS_SHOWN} more"]
    if faults:
        raise Error("\n  ".join([f"cannot replace weights in {os.fspath(source)}:", *faults]))
    return changes


def _is_packed(key: str) -> bool:
    """XNNPACK names each of its weights by its SHA-256."""
    return re.fullmatch("[0-9a-f]{64}", key) is not None


def _form(layout: TensorLayout | None) -> object:
    return layout and (layout.dtype, layout.sizes)
