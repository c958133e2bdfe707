"""`replace_weights` writes a program or a data file with new weights."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from pyschema.errors import Error
from pyschema.executorch.data.any_format import Weights, read_weights
from pyschema.executorch.data.checkpoint import Checkpoint, read_checkpoint
from pyschema.executorch.data.map import open_data
from pyschema.executorch.data.save import entries_of
from pyschema.executorch.format.container import FileKind, file_kind
from pyschema.executorch.format.contents import Entry
from pyschema.executorch.format.writing import Image, Progress, save_images
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.weights.delegated import update_delegates
from pyschema.executorch.weights.embedding import embedded_tensors
from pyschema.executorch.weights.inventory import places_in, places_of
from pyschema.executorch.weights.key_lists import matching_keys
from pyschema.executorch.weights.matching import arrays_of
from pyschema.executorch.weights.replacement_plan import Job, ReplacementPlan, plan_for_data, plan_for_program
from pyschema.executorch.weights.weight_map import WeightMap, given_map
from pyschema.support.files import StrPath, path_list, refuse_overwrite


class _Keys(NamedTuple):
    replaced: list[str]
    unchanged: list[str]
    """Keys of the source that got no new value, or the one that they had."""
    ignored: list[str]
    """New keys that the source does not have, or that were to be skipped."""


class ReplaceResult(_Keys):
    """What became of each key."""

    unverified: Sequence[str] = ()
    """Keys of `names` that were not found in the source, which may have other values for them."""
    kept: Sequence[str] = ()
    """The places that nothing accounts for, and that kept their values."""
    written: Sequence[str] = ()
    """The files that were written."""
    is_program: bool = True
    """False if the source was a data file, so that no program was looked at."""


def replace_weights(
    source: StrPath,
    weights: Checkpoint,
    output: StrPath,
    *,
    map: WeightMap | StrPath | None = None,
    names: Checkpoint | None = None,
    data: StrPath | Iterable[StrPath] = (),
    data_output: StrPath | Iterable[StrPath] = (),
    cast: bool = False,
    skip: str | Iterable[str] = (),
    ignore_extra: bool = False,
    keep_copies: bool = False,
    progress: Progress | None = None,
) -> ReplaceResult:
    """Write a copy of a .pte or .ptd file with new values for some keys.

    Raises `Error`, and writes nothing, if a new value has no certain place, or if the program stores
    something that may have been computed from an old one.

    Args:
        source: A data file, or a program. Constants without names go by those that `split` would give them.
        weights: The new values: a .ptd, .safetensors or .npz file, an index of shards, a folder, arrays or
            torch tensors by key, or a list of those. A tensor must have the shape of the one it replaces.
        output: The file to write, which may be `source`.
        map: What `map_weights` has found of the program, or the file in which that was saved.
        names: Without a map, all weights that the model was exported with, in any of the same forms. Their
            values show where each key is among constants that have no names, and inside delegates.
        data: The program's data files.
        data_output: Where to write each of those, or only each of those that change.
        cast: Convert new values to the dtype that is stored, unless one is out of its range.
        skip: Patterns, such as `aux_head.*`, of new keys to leave out.
        ignore_extra: Pass over keys that `source` does not have, unless they may be its unnamed weights.
        keep_copies: Vouch that the stored tensors which nothing accounts for do not depend on what changes.
        progress: Called with the bytes written and the bytes in all.
    """
    data, data_output = path_list(data), path_list(data_output)
    weight_map = given_map(map, names)
    new = read_checkpoint(weights)
    for key in (skipped := matching_keys([*new.entries, *new.unusable], skip, new.name)):
        new.entries.pop(key, None)
        new.unusable.pop(key, None)
    if weight_map:
        new.entries = weight_map.with_ties(new.entries)
    checkpoint = None if names is None else read_checkpoint(names)
    old = None if checkpoint is None else arrays_of(checkpoint.entries)
    if len(data_output) > len(data):
        raise Error("give at most one --data-output for each --data, in the same order")
    job = Job(os.fspath(source), new, old, weight_map, cast, ignore_extra, keep_copies)
    kind = file_kind(source, FileKind.PROGRAM, FileKind.DATA)
    if kind is FileKind.DATA:
        if data or weight_map:
            raise Error(f"{os.fspath(source)} is a data file; --data and --map are for a program")
        file = read_weights(source)
        plan = plan_for_data(places_in(open_data(source), file.entries), job)
        _update(file.entries, plan)
        images, outputs = [(output, file.image())], {0: output}
    else:
        with open_to_rewrite(source, data) as pte:
            if pte.keeps_test_cases(output) and any(pte.test_cases().values()):
                raise Error(
                    f"the test cases in {pte.path} expect the outputs of the old weights; "
                    "name an output that ends in .pte to write the program without them"
                )
            plan = plan_for_program(pte, places_of(pte), job)
            image, files, changed = _rewrite(pte, plan, output)
            outputs = {0: output} | _data_outputs(data, data_output, changed)
            images = [(path, files[at - 1].image() if at else image) for at, path in outputs.items()]
    inputs = [source, *data]
    for position, path in outputs.items():  # Each may replace only the input at the same position.
        refuse_overwrite(path, new.files, "a file of new weights")
        refuse_overwrite(path, checkpoint.files if checkpoint else (), "a file of old weights")
        refuse_overwrite(path, [weight_map.path] if weight_map else (), "the weight map")
        refuse_overwrite(path, inputs[:position] + inputs[position + 1 :], "another input")
        refuse_overwrite(path, [other for at, other in outputs.items() if at < position], "another output")
    save_images(images, progress)
    held = plan.holdings.held
    unchanged = [key for key in held if key not in plan.replaced]
    result = ReplaceResult(list(plan.replaced), unchanged, plan.ignored + skipped)
    result.unverified = [key for key in old or () if key not in held and key not in plan.ignored]
    result.kept = [str(place) for place in plan.left]
    result.is_program = kind is FileKind.PROGRAM
    result.written = [os.fspath(path) for path in outputs.values()]
    return result


def _data_outputs(data: list[StrPath], outputs: list[StrPath], changed: list[bool]) -> dict[int, StrPath]:
    """Give the outputs of the data files, by their positions from 1. One that is unchanged needs none."""
    positions = range(1, len(data) + 1)
    if len(outputs) == len(data):
        return {
            at: output
            for at, path, output, has_changed in zip(positions, data, outputs, changed, strict=True)
            if has_changed or os.path.realpath(path) != os.path.realpath(output)
        }
    if len(outputs) != sum(changed):
        files = " and ".join(os.fspath(path) for path in compress(data, changed)) or "no data file"
        raise Error(
            f"{files} {'get' if sum(changed) > 1 else 'gets'} new weights too; "
            "give one --data-output for each --data that changes, in the same order"
        )
    return dict(zip(compress(positions, changed), outputs, strict=True))


def _update(entries: dict[str, Entry], plan: ReplacementPlan) -> None:
    for key in entries.keys() & plan.by_key.keys():
        content = plan.by_key[key]
        layout = entries[key].layout
        if layout and isinstance(content, np.ndarray):  # An entry has an array in its logical order.
            content = content.transpose(np.argsort(layout.dim_order).tolist())
        entries[key] = entries[key]._replace(content=content)


def _rewrite(
    pte: ProgramFile, plan: ReplacementPlan, output: StrPath
) -> tuple[Image, list[Weights], list[bool]]:
    """Return the new program, the contents of its data files, and whether each of those has changed."""
    files = [read_weights(file.path) for file in pte.data.files]
    before = [dict(file.entries) for file in files]
    own = entries_of(pte.own_data)
    stores = [*(file.entries for file in files), own]
    for store in stores:
        _update(store, plan)
    by_tensor = {id(place.tensor): content for place, content in plan.by_place.items() if place.tensor}
    embedded = [
        item._replace(content=by_tensor.get(id(item.tensor), item.content)) for item in embedded_tensors(pte)
    ]
    draft = pte.draft()
    with draft.rearranging():
        update_delegates(pte, draft, plan.by_place, stores)
        draft.embed(embedded)
        if own:
            tables = {table.key: table for table in draft.program.named_data if table.key in own}
            draft.program.named_data = list(tables.values())
            draft.add_named(own)
    changed = [
        any(entries.get(key) is not entry for key, entry in file.entries.items())
        for file, entries in zip(files, before, strict=True)
    ]
    return pte.image_for(output, draft), files, changed
