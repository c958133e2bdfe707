"""`edit` drops, renames, adds and sets the methods of a program."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from pyschema import absent, has_unknown_fields
from pyschema.errors import Error
from pyschema.executorch.editing.clashes import refuse_clashes, repeated_metadata
from pyschema.executorch.format.writing import Progress, save_images
from pyschema.executorch.program.file import ProgramFile, open_to_rewrite
from pyschema.executorch.program.key_use import KeyUse
from pyschema.executorch.program.metadata import (
    check_text,
    is_metadata,
    keep_floats,
    metadata_method,
    metadata_text,
)
from pyschema.executorch.weights.embedding import embedded_tensors
from pyschema.schema import ExecutionPlan
from pyschema.support.files import StrPath, path_list, refuse_overwrite

# The runtime finds what it needs to train a method in metadata methods that are named after it.
_COMPANIONS = ("__et_training_gradients_index_", "__et_training_parameters_index_", "__et_training_fqn_")


class Setting(NamedTuple):
    """What a metadata method returned and what it now returns, in words. A new method has no `old`."""

    method: str
    old: str | None
    new: str

    def __str__(self) -> str:
        if self.old is None:
            return f"added {self.method} = {self.new}"
        return f"changed {self.method}: {self.old} -> {self.new}"


class Edited(NamedTuple):
    """The names of the methods that `edit` wrote, and the metadata that it set."""

    methods: list[str]
    settings: list[Setting]


def edit(
    source: StrPath,
    output: StrPath,
    *,
    set: Mapping[str, object] | None = None,
    drop: str | Iterable[str] = (),
    rename: Mapping[str, str] | None = None,
    add: StrPath | Iterable[StrPath] = (),
    strip: bool = False,
    progress: Progress | None = None,
) -> Edited:
    """Write a program with other methods. Raises `Error` if names or keys clash.

    Args:
        output: The file to write, which may be `source`.
        set: Values of metadata methods, which are added or changed last: numbers, bools, strings and lists.
        drop: Methods of `source` to leave out, with all that only they use.
        rename: New names for methods of `source`.
        add: Programs whose methods are added, with their constants, state, payloads and keys.
        strip: Leave out stack traces.
    """
    paths = path_list(add)
    metadata = [metadata_method(name, value) for name, value in (set or {}).items()]
    for name in (*(set or {}), *(rename or {}).values()):
        check_text(name, "a method's name")
    with ExitStack() as files:
        programs = [files.enter_context(open_to_rewrite(path)) for path in (source, *paths)]
        pte, *others = programs
        added = (path for path in paths if not os.path.samefile(path, source))
        refuse_overwrite(output, added, "a program to add")
        names = _new_names(pte, [drop] if isinstance(drop, str) else list(drop), rename or {})
        draft = pte.draft()
        with draft.rearranging():
            _keep_methods(pte, names)
            settings = [_set_metadata(method, programs) for method in metadata]
            for number, other in enumerate(others, 1):
                _prepare_to_add(other, programs[:number])
            refuse_clashes(programs)
            embedded = [tensor for program in programs for tensor in embedded_tensors(program)]
            for other in others:
                draft.absorb(other.draft())
                _add_test_cases(pte, other)
            pte.program.mutable_data_segments.clear()
            draft.embed(embedded)
            draft.share_equal_blobs()
        plans = pte.program.execution_plan
        if not plans or not all(plan.name for plan in plans):
            raise Error(f"{pte.path} would have {'a method without a name' if plans else 'no method left'}")
        for plan in plans if strip else ():
            for chain in plan.chains:
                chain.stacktrace = absent()
        save_images([(output, pte.image_for(output, draft))], progress)
    return Edited([plan.name or "" for plan in plans], settings)


def _new_names(pte: ProgramFile, drop: Sequence[str], rename: Mapping[str, str]) -> dict[str | None, str]:
    """Map each method's old name to its new one. Dropped methods are left out."""
    for name in (*drop, *rename):
        pte.method(name)
        if name in drop and name in rename:
            raise Error(f"the method {name!r} cannot be both dropped and renamed")
    dropped = {prefix + name for name in drop for prefix in ("", *_COMPANIONS)}
    renamed = {prefix + old: prefix + new for old, new in rename.items() for prefix in _COMPANIONS}
    renamed.update(rename)
    names = (plan.name or "" for plan in pte.program.execution_plan)
    return {name: renamed.get(name, name) for name in names if name not in dropped}


def _keep_methods(pte: ProgramFile, names: Mapping[str | None, str]) -> None:
    """Keep only some methods, under new names, with their test cases and the keys that they may need."""
    program, before = pte.program, KeyUse(pte)
    program.execution_plan = [
        replace(plan, name=names[plan.name]) for plan in program.execution_plan if plan.name in names
    ]
    after = KeyUse(pte)
    program.named_data[:] = [
        entry for entry in program.named_data if after.may_need(entry.key) or not before.may_need(entry.key)
    ]
    if pte.bundle is not None:
        suites = [
            replace(suite, method_name=names[suite.method_name])
            for suite in pte.bundle.method_test_suites
            if suite.method_name in names
        ]
        pte.bundle = replace(pte.bundle, method_test_suites=suites, program=b"")


def _prepare_to_add(other: ProgramFile, earlier: Sequence[ProgramFile]) -> None:
    """Leave out the metadata that an earlier program has too, and the keys that no method can need."""
    if has_unknown_fields(other.program):
        raise Error(f"{other.path} has fields from a newer schema, which would be lost; upgrade pyschema")
    repeated = repeated_metadata(other, earlier)
    names = (plan.name for plan in other.program.execution_plan)
    _keep_methods(other, {name: name or "" for name in names if name not in repeated})
    use = KeyUse(other)
    other.program.named_data[:] = [entry for entry in other.program.named_data if use.may_need(entry.key)]


def _set_metadata(method: ExecutionPlan, programs: Sequence[ProgramFile]) -> Setting:
    """Put a metadata method in the place of each namesake, or else after the last method."""
    old = None
    for pte in programs:
        for number, plan in enumerate(pte.program.execution_plan):
            if plan.name != method.name:
                continue
            if not is_metadata(plan):
                raise Error(f"the method {plan.name!r} of {pte.path} computes something, so it cannot be set")
            keep_floats(method, plan)
            old = old or metadata_text(plan)
            pte.program.execution_plan[number] = method
    if old is None:
        programs[-1].program.execution_plan.append(method)
    return Setting(method.name or "", old, metadata_text(method))


def _add_test_cases(pte: ProgramFile, other: ProgramFile) -> None:
    if pte.bundle is not None and other.bundle is not None:
        pte.bundle.method_test_suites += other.bundle.method_test_suites
