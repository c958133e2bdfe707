"""What tells a program, and its retrained copies, from all others."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import fields, is_dataclass
from typing import Any

from pyschema.executorch.backends.known import backend_named
from pyschema.executorch.diff.graphs import METHOD_FIELDS
from pyschema.executorch.diff.scope import STORAGE_FIELDS
from pyschema.executorch.format.contents import json_digest, sha256_of
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.methods import instructions_of, values_of
from pyschema.executorch.program.place import Place
from pyschema.schema import ExecutionPlan, Tensor

_LEFT_OUT = {*STORAGE_FIELDS, *METHOD_FIELDS.debug, *METHOD_FIELDS.memory_plan, "Tensor.extra_tensor_info"}


def fingerprint(pte: ProgramFile, constant: Iterable[Place]) -> str:
    """Digest the graphs, without storage, memory plan and debug info, and the bytes of some places."""
    parts = [_plain([plan for plan in pte.program.execution_plan if not is_inert(plan)], _LEFT_OUT)]
    for _, delegate in pte.delegates():
        if not pte.describe_delegate(delegate).unchecked:
            roles = backend_named(delegate.id or "").fields
            left_out = {*roles.storage, *roles.debug, *roles.memory_plan}
            parts.append(_plain(pte.delegate_graph(delegate), left_out))
    parts += (sha256_of(place.content) for place in constant)
    return json_digest(parts)


def is_inert(plan: ExecutionPlan) -> bool:
    """Say whether a method only returns plain values, as one of metadata does. It has no place for a key."""
    has_tensors = any(isinstance(value, Tensor) for value in values_of(plan))
    return not (has_tensors or plan.delegates or instructions_of(plan))


def _plain(value: Any, left_out: Collection[str]) -> object:
    """Return a mirror as JSON. Defaults and empty fields are left out, so a later schema gives the same."""
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item, left_out) for item in value]
    if not is_dataclass(value):
        return memoryview(value).hex()
    table, stored = type(value).__name__, {}
    for member in fields(value):
        if f"{table}.{member.name}" not in left_out:
            child = _plain(getattr(value, member.name), left_out)
            if child not in (member.default, None, [], ""):
                stored[member.name] = child
    return [table, stored]
