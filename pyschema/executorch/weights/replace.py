"""New weights for a program or a data file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import compress
from typing import NamedTuple

from pyschema.errors import Error
from pyschema.executorch.container import FileKind, in_file, kind_of
from pyschema.executorch.contents import Entry
from pyschema.executorch.data.any_format import Weights, read_weights
from pyschema.executorch.data.checkpoint import Checkpoint, read_checkpoint
from pyschema.executorch.data.save import entries_of
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.program.tensor_names import EmbeddedTensor, embedded_weights, external_tensor_keys
from pyschema.executorch.program.tensors import name_of
from pyschema.executorch.weights.delegated import update_delegates
from pyschema.executorch.weights.embedding import as_embedded, constant_alignment
from pyschema.executorch.weights.places import neighbours_of, places_in, places_of
from pyschema.executorch.weights.replacement_plan import (
    Permissions,
    ReplacementPlan,
    Target,
    plan_replacement,
)
from pyschema.executorch.writing import Image, Progress, save_images
from pyschema.files import StrPath, refuse_overwrite
from pyschema.mapping import map_file

_FAULTS_SHOWN = 10


class _Keys(NamedTuple):
    replaced: list[str]
    unchanged: list[str]
    """Keys of the source that got no new value, or the one that they had."""
    ignored: list[str]
    """New keys that the source does not have, or that were to be skipped."""


class ReplaceResult(_Keys):
    """What became of each key."""

    unchecked: Sequence[str] = ()
    """The backends in whose delegates no copy of a replaced weight could be looked for."""
    contradicted: Sequence[str] = ()
    """Keys that got no new value, and for which the source seems to have another than that in `names`."""
    unverified: Sequence[str] = ()
    """Keys of `names` that could not be checked against the source, which may have other values for them."""
    written: Sequence[str] = ()
    """The files that were written."""


def replace_weights(
    source: StrPath,
    weights: Checkpoint,
    output: StrPath,
    *,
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

    Raises `Error`, and writes nothing, if a new value has no certain place or an old copy of it would remain.

    Args:
        source: A data file, or a program. Constants without names go by those that `split` would give them.
        weights: The new values: a .ptd, .safetensors or .npz file, an index of shards, a folder, arrays or
            torch tensors by key, or a list of those. A tensor must have the shape of the one it replaces.
        output: The file to write, which may be `source`.
        names: The weights that the model was exported with, in any of the same forms. Their values show
            where each key is among constants that have no names, and inside delegates.
        data: The program's data files.
        data_output: Where to write each of those, or only each of those that change.
        cast: Convert new values to the dtype that is stored, unless one is out of its range.
        skip: Patterns, such as `aux_head.*`, of new keys to leave out.
        ignore_extra: Pass over keys that `source` does not have, unless they may be its unnamed weights.
        keep_copies: Go ahead though what may be a copy of a replaced tensor keeps its old value.
        progress: Called with the bytes written and the bytes in all.
    """
    data, data_output = _paths(data), _paths(data_output)
    new, skipped = _without(read_checkpoint(weights), [skip] if isinstance(skip, str) else list(skip))
    old = None if names is None else read_checkpoint(names)
    if len(data_output) > len(data):
        raise Error("give at most one --data-output for each --data, in the same order")
    allowed = Permissions(cast, ignore_extra, keep_copies)
    with in_file(source):
        kind = kind_of(map_file(source), FileKind.PROGRAM, FileKind.DATA)
    unchecked = []
    if kind is FileKind.DATA:
        if data:
            raise Error(f"{os.fspath(source)} is a data file; --data is for a program")
        file = read_weights(source)
        target = Target(file.entries, places_in(file.entries), neighbours=neighbours_of(source, file.entries))
        plan = _plan(source, target, old, new, allowed)
        images = [(output, file._replace(entries=file.entries | plan.by_key).image())]
        outputs = {0: output}
    else:
        with open_to_rewrite(source, data) as pte:
            _check_program(pte, output, old, new)
            unchecked = list(pte.unchecked_backends())
            embedded = embedded_weights(pte, pte.data)
            plan = _plan(source, _target(pte, embedded), old, _with_aliases(new, embedded), allowed)
            image, files, changed = _rewrite(pte, embedded, plan, output)
            outputs = {0: output} | _data_outputs(data, data_output, changed)
            images = [(path, files[at - 1].image() if at else image) for at, path in outputs.items()]
    _check_outputs([source, *data], outputs, old, new)
    save_images(images, progress)
    result = ReplaceResult(plan.replaced, plan.unchanged, plan.ignored + skipped)
    result.unchecked, result.contradicted = unchecked, plan.contradicted
    result.unverified, result.written = plan.unverified, [os.fspath(path) for path in outputs.values()]
    return result


def _paths(paths: StrPath | Iterable[StrPath]) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _without(weights: Weights, patterns: list[str]) -> tuple[Weights, list[str]]:
    """The weights without the keys that match a pattern, and those keys."""
    keys, skipped = [*weights.entries, *weights.unusable], []
    for pattern in patterns:
        if not (found := [key for key in keys if key == pattern or fnmatchcase(key, pattern)]):
            raise Error(f"no key of {weights.name} matches {pattern!r}")
        skipped += found
    for key in skipped:
        weights.entries.pop(key, None)
        weights.unusable.pop(key, None)
    return weights, list(dict.fromkeys(skipped))


def _data_outputs(data: list[StrPath], outputs: list[StrPath], changed: list[bool]) -> dict[int, StrPath]:
    """Where to write the data files, by their positions from 1. One that stays as it is needs no output."""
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


def _check_outputs(
    inputs: list[StrPath], outputs: dict[int, StrPath], old: Weights | None, new: Weights
) -> None:
    """Each output may replace only the input at the same position."""
    for position, output in outputs.items():
        refuse_overwrite(output, new.files, "a file of new weights")
        refuse_overwrite(output, old.files if old else (), "a file of old weights")
        refuse_overwrite(output, inputs[:position] + inputs[position + 1 :], "another input")
        refuse_overwrite(output, [path for at, path in outputs.items() if at < position], "another output")


def _check_program(pte: ProgramFile, output: StrPath, old: Weights | None, new: Weights) -> None:
    if pte.keeps_test_cases(output) and any(pte.test_cases().values()):
        raise Error(
            f"the test cases in {pte.path} expect the outputs of the old weights; "
            "name an output that ends in .pte to write the program without them"
        )
    for key in pte.needed_keys():
        if key not in pte.data and (old is not None or key in new.entries):
            given = " or ".join(os.fspath(file.path) for file in pte.data.files)
            absence = f"it is not in {given}, so " if given else ""
            raise Error(
                f"{key!r} is external to {pte.path}; {absence}give the .ptd file that holds it with --data"
            )


def _target(pte: ProgramFile, embedded: list[EmbeddedTensor]) -> Target:
    entries = {weight.name: Entry(weight.layout, weight.data) for weight in embedded}
    entries |= entries_of(pte.own_data) | entries_of(pte.data)
    return Target(entries, places_of(pte, embedded), pte.delegate_keys(), not pte.unchecked_backends())


def _with_aliases(new: Weights, embedded: list[EmbeddedTensor]) -> Weights:
    """Allow for methods that use one name for tensors which are stored apart, under different keys."""
    names = {weight.name: name_of(weight.tensors[0]) for weight in embedded}
    aliases = {key: new.entries[name] for key, name in names.items() if name and name in new.entries}
    return new._replace(
        entries=new.entries | {key: aliases[key] for key in aliases if key not in new.entries}
    )


def _plan(
    source: StrPath, target: Target, old: Weights | None, new: Weights, allowed: Permissions
) -> ReplacementPlan:
    plan = plan_replacement(target, old, new, allowed)
    if faults := plan.faults:
        if len(faults) > _FAULTS_SHOWN:
            faults[_FAULTS_SHOWN:] = [f"and {len(faults) - _FAULTS_SHOWN} more"]
        raise Error("\n  ".join([f"cannot replace weights in {os.fspath(source)}:", *faults]))
    return plan


def _rewrite(
    pte: ProgramFile, weights: list[EmbeddedTensor], plan: ReplacementPlan, output: StrPath
) -> tuple[Image, list[Weights], list[bool]]:
    """The new program, the contents of its data files, and whether each of those has changed."""
    files = [read_weights(file.path) for file in pte.data.files]
    before = [dict(file.entries) for file in files]
    own = entries_of(pte.own_data)
    stores = [*(file.entries for file in files), own]
    for store in stores:
        store.update({key: entry for key, entry in plan.by_key.items() if key in store})
    for weight in weights:
        if weight.name in plan.by_key:
            weight.data = plan.by_key[weight.name].stored
    by_tensor = {id(place.tensor): entry.stored for place, entry in plan.by_place.items() if place.tensor}
    embedded = [
        item._replace(content=by_tensor.get(id(item.tensor), item.content))
        for item in as_embedded(weights, constant_alignment(pte))
    ]
    draft = pte.draft()
    with draft.rearranging():
        update_delegates(pte, draft, plan.by_place, stores, set(external_tensor_keys(pte)))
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
