"""A digest of a program that stays the same when some of its weights are replaced or moved."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import fields, is_dataclass
from typing import Any

from pyschema.executorch.backends.known import backend_named
from pyschema.executorch.diff.scope import PART_OF_FIELD, STORAGE_FIELDS
from pyschema.executorch.format.contents import sha256_of
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.place import Place

_LEFT_OUT = {*STORAGE_FIELDS, *PART_OF_FIELD, "Tensor.extra_tensor_info"}


def fingerprint(pte: ProgramFile, constant: Iterable[Place]) -> str:
    """Digest the graphs, without storage, memory plan and debug info, and the bytes of some places."""
    parts = [_plain(pte.program.execution_plan, _LEFT_OUT)]
    for _, delegate in pte.delegates():
        if not pte.describe_delegate(delegate).unchecked:
            backend = backend_named(delegate.id or "")
            left_out = {*backend.storage_fields, *backend.debug_fields, *backend.memory_plan_fields}
            parts.append(_plain(pte.delegate_graph(delegate), left_out))
    parts += (sha256_of(place.content) for place in constant)
    return digest_of(parts)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _plain(value: Any, left_out: Collection[str]) -> object:
    """A mirror as JSON. Defaults and empty fields are left out, so a later schema gives the same."""
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item, left_out) for item in value]
    if not is_dataclass(value):
        return memoryview(value).hex()
    table, stored = type(value).__name__, {}
    for field in fields(value):
        if f"{table}.{field.name}" not in left_out:
            child = _plain(getattr(value, field.name), left_out)
            if child not in (field.default, None, [], ""):
                stored[field.name] = child
    return [table, stored]
