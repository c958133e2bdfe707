"""Data files and checkpoints, which are compared key by key."""

from __future__ import annotations

import os
from typing import NamedTuple

from pyschema.executorch.container import Kind, map_file
from pyschema.executorch.data.index import has_newer_fields, read_index
from pyschema.executorch.data.weights import read_weights
from pyschema.executorch.diff.scope import DEBUG_INFO, MISSING_WEIGHTS, Scope
from pyschema.executorch.diff.weights import Weight, compare_by_key, fitted, same_bytes
from pyschema.files import StrPath
from pyschema.inspection.fields import FieldChange


class KeyedFile(NamedTuple):
    path: str
    kind: Kind
    weights: dict[str, Weight]
    metadata: dict[str, str]
    unusable: dict[str, str]
    """The keys that could not be read, with the reasons."""

    def report_unusable(self, scope: Scope) -> None:
        for key, reason in self.unusable.items():
            scope.cannot_compare(MISSING_WEIGHTS, key, f"{reason}; save it as another type")


def read_keyed_file(path: StrPath, kind: Kind) -> KeyedFile:
    read = read_weights(path)
    weights = {}
    for key, entry in read.entries.items():
        if isinstance(entry.content, bytes | memoryview):
            weights[key] = Weight(key, key, entry.layout, fitted(memoryview(entry.content), entry.layout))
        else:
            weights[key] = Weight(key, key, entry.layout, entry.array())
    return KeyedFile(os.fspath(path), kind, weights, read.metadata, read.unusable)


def compare_keyed_files(a: KeyedFile, b: KeyedFile, scope: Scope) -> None:
    """Metadata and the order of dimensions are compared only between files of one format."""
    unusable = a.unusable | b.unusable
    old, new = ({key: each for key, each in side.weights.items() if key not in unusable} for side in (a, b))
    compare_by_key(old, new, scope, with_order=a.kind is b.kind)
    a.report_unusable(scope)
    b.report_unusable(scope)
    if a.kind is b.kind and DEBUG_INFO not in scope.ignored:
        for name in a.metadata | b.metadata:
            if (ours := a.metadata.get(name)) != (theirs := b.metadata.get(name)):
                scope.found.add(f"metadata {name}", FieldChange("", "", ours, theirs).detail)
    newer = [
        side.path for side in (a, b) if side.kind is Kind.DATA and has_newer_fields(read_index(side.path))
    ]
    if newer and not (a.kind is b.kind and same_bytes(map_file(a.path), map_file(b.path))):
        scope.meet_unknown(f"some fields of {newer[0]}")
