"""Data files and checkpoints, which are compared key by key."""

from __future__ import annotations

from typing import NamedTuple

from pyschema.executorch.data.checkpoint import is_index_or_folder, read_checkpoint
from pyschema.executorch.data.flat_tensor_file import has_newer_fields, read_index
from pyschema.executorch.diff.scope import DEBUG_INFO, MISSING_WEIGHTS, DiffScope
from pyschema.executorch.diff.weights import StoredWeight, compare_by_key, fitted
from pyschema.executorch.format.container import FileKind, kind_of
from pyschema.executorch.weights.matching import find_sources
from pyschema.executorch.weights.places import HASHED_KEY, Place, blob_views
from pyschema.inspection.diff.value_text import change_text
from pyschema.support.files import StrPath
from pyschema.support.mapping import map_file, same_bytes


class KeyedFile(NamedTuple):
    files: dict[str, FileKind]
    """The file, or each shard."""
    weights: dict[str, StoredWeight]
    metadata: dict[str, str]
    unusable: dict[str, str]
    """The keys that could not be read, with the reasons."""

    def report_unusable(self, scope: DiffScope) -> None:
        for key, reason in self.unusable.items():
            scope.cannot_compare(MISSING_WEIGHTS, key, f"{reason}; save it as another type")


def read_keyed_file(path: StrPath) -> KeyedFile:
    read = read_checkpoint(path)
    weights = {}
    for key, entry in read.entries.items():
        if isinstance(entry.content, bytes | memoryview):
            weights[key] = StoredWeight(
                key, key, entry.layout, fitted(memoryview(entry.content), entry.layout)
            )
        else:
            weights[key] = StoredWeight(key, key, entry.layout, entry.array())
    files = {file: kind_of(map_file(file), *FileKind) for file in read.files if not is_index_or_folder(file)}
    return KeyedFile(files, weights, read.metadata, read.unusable)


def compare_keyed_files(a: KeyedFile, b: KeyedFile, scope: DiffScope) -> None:
    """Compare two files key by key. Metadata and dim orders count only if both files have one format."""
    is_one_format = set(a.files.values()) == set(b.files.values())
    unusable = a.unusable | b.unusable
    old, new = ({key: each for key, each in side.weights.items() if key not in unusable} for side in (a, b))
    by_value = left_out = 0
    if not is_one_format and any(_is_delegated(each) for side in (old, new) for each in side.values()):
        data, checkpoint = (old, new) if FileKind.DATA in a.files.values() else (new, old)
        by_value, left_out = _take_out_delegated(data, checkpoint, scope)
    compare_by_key(old, new, scope, with_order=is_one_format)
    a.report_unusable(scope)
    b.report_unusable(scope)
    if is_one_format and DEBUG_INFO not in scope.ignored:
        for name in a.metadata | b.metadata:
            if (ours := a.metadata.get(name)) != (theirs := b.metadata.get(name)):
                scope.found.add(f"metadata {name}", change_text(ours, theirs))
    for side, other in ((a, b), (b, a)):
        for path, kind in side.files.items():
            is_newer = kind is FileKind.DATA and has_newer_fields(read_index(path))
            if is_newer and not any(same_bytes(map_file(path), map_file(twin)) for twin in other.files):
                scope.meet_unknown(f"a part of {path}")
    if by_value or left_out:
        scope.state_extent(len(old.keys() & new.keys()), by_value, left_out)


def _is_delegated(weight: StoredWeight) -> bool:
    return weight.layout is None and HASHED_KEY.fullmatch(weight.label) is not None


def _take_out_delegated(
    data: dict[str, StoredWeight], checkpoint: dict[str, StoredWeight], scope: DiffScope
) -> tuple[int, int]:
    """Remove a data file's weights of delegates, and the tensors of a checkpoint that those are or may be.

    Returns how many tensors were found in them, and how many keys could not be compared.
    """
    blobs = {key: data.pop(key) for key in list(data) if _is_delegated(data[key])}
    places = [Place(key, data=blob.data) for key, blob in blobs.items()]
    arrays = {key: tensor.array() for key, tensor in checkpoint.items() if tensor.is_numeric}
    matches = find_sources(blob_views(places, arrays), arrays)
    found = {source.key for sources in matches.values() for source in sources if not source.cut} - data.keys()
    known = {place for place, _ in matches}
    unknown = [place.label for place in places if place not in known]
    if unknown:
        unknown = [key for key in checkpoint if key not in data and key not in found] + unknown
    for key in unknown:
        reason = "a data file does not say what a delegate's weights are; compare its program"
        scope.cannot_compare(MISSING_WEIGHTS, key, reason)
    for key in (*found, *unknown):
        checkpoint.pop(key, None)
    return len(found), len(unknown)
