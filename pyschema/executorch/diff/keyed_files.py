"""Data files and checkpoints, which are compared key by key."""

from __future__ import annotations

from collections.abc import Collection

from pyschema.executorch.data.any_format import Weights
from pyschema.executorch.diff.scope import DEBUG_INFO, MISSING_WEIGHTS, DiffScope
from pyschema.executorch.diff.weights import compare_by_key
from pyschema.executorch.format.container import FileKind
from pyschema.executorch.format.contents import Converted
from pyschema.executorch.program.place import HASHED_KEY, Place
from pyschema.executorch.weights.inventory import blob_views
from pyschema.executorch.weights.matching import find_sources
from pyschema.inspection.diff.value_text import change_text
from pyschema.support.mapping import map_file, same_bytes


def places_by_key(weights: Weights) -> dict[str, Place]:
    places = {}
    for key, (layout, content, _) in weights.entries.items():
        assert not isinstance(content, Converted)
        places[key] = Place(key, layout, content, name=key)
    return places


def report_unreadable(weights: Weights, other_files: Collection[str], scope: DiffScope) -> None:
    """Record what could not be read. Fields of a newer schema cannot differ from those of an equal file."""
    for key, reason in weights.unusable.items():
        scope.cannot_compare(MISSING_WEIGHTS, key, f"{reason}; save it as another type")
    for path in weights.newer:
        if not any(same_bytes(map_file(path), map_file(twin)) for twin in other_files):
            scope.meet_unknown(f"a part of {path}")


def compare_keyed_files(a: Weights, b: Weights, scope: DiffScope) -> None:
    """Compare two files key by key. Metadata and dim orders count only if both files have one format."""
    is_one_format = set(a.files.values()) - {None} == set(b.files.values()) - {None}
    old, new = places_by_key(a), places_by_key(b)
    for key in a.unusable | b.unusable:
        old.pop(key, None)
        new.pop(key, None)
    data, checkpoint = (old, new) if FileKind.DATA in a.files.values() else (new, old)
    by_value, left_out = (0, 0) if is_one_format else _take_out_delegated(data, checkpoint, scope)
    compare_by_key(old, new, scope, with_order=is_one_format)
    report_unreadable(a, b.files, scope)
    report_unreadable(b, a.files, scope)
    if is_one_format and DEBUG_INFO not in scope.ignored:
        for name in a.metadata | b.metadata:
            if (ours := a.metadata.get(name)) != (theirs := b.metadata.get(name)):
                scope.found.add(f"metadata {name}", change_text(ours, theirs))
    if by_value or left_out:
        scope.state_extent(len(old.keys() & new.keys()), by_value, left_out)


def _take_out_delegated(
    data: dict[str, Place], checkpoint: dict[str, Place], scope: DiffScope
) -> tuple[int, int]:
    """Remove a data file's weights of delegates, and the tensors of a checkpoint that those are or may be.

    Returns how many tensors were found in them, and how many keys could not be compared.
    """
    places = [data.pop(key) for key in list(data) if not data[key].layout and HASHED_KEY.fullmatch(key)]
    arrays = {key: tensor.array() for key, tensor in checkpoint.items() if tensor.is_numeric}
    matches = find_sources(blob_views(places, arrays), arrays) if places else {}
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
