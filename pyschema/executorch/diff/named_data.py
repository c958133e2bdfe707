"""What differs between the blobs that two programs hold or find by key."""

from __future__ import annotations

from typing import NamedTuple

from pyschema.executorch.diff.scope import DiffScope
from pyschema.executorch.diff.weights import StoredWeight, compare_by_key, weight_by_key
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import EXTERNAL, name_of, storage_of, stored_tensors
from pyschema.executorch.report.delegates import readable_description


def compare_named_data(a: ProgramFile, b: ProgramFile, scope: DiffScope) -> None:
    """Compare by key the blobs that were not already compared as weights of a method or a delegate."""
    old, new = _key_use(a), _key_use(b)
    is_opaque = old.is_opaque or new.is_opaque
    compared = old.weights | new.weights
    if is_opaque:  # Such a backend may also use a key that only one of the programs has as a weight.
        compared -= {key for key in old.weights ^ new.weights if key in a.named_data and key in b.named_data}
    keys = [key for key in old.candidates | new.candidates if key not in compared]
    compare_by_key(_blobs(a, old, keys), _blobs(b, new, keys), scope)
    if is_opaque and not (a.data.files or b.data.files):
        scope.found.note("a delegate that cannot be read may use data files; none was given")


class _KeyUse(NamedTuple):
    """What is known of the keys that a program uses.

    Attributes:
        weights: The keys of weights, which are compared where they are used.
        candidates: All keys that the program holds or that a delegate may ask for.
        is_opaque: Whether there is a delegate whose keys are not known.
        lacks_data_files: Whether such a delegate may have all its data in a file that was not given.
    """

    weights: set[str]
    candidates: dict[str, None]
    is_opaque: bool
    lacks_data_files: bool


def _key_use(pte: ProgramFile) -> _KeyUse:
    tensors = (tensor for _, _, tensor in stored_tensors(pte.program))
    weights = {name_of(tensor) or "" for tensor in tensors if storage_of(tensor) in EXTERNAL}
    candidates, is_opaque = dict.fromkeys(pte.own_data), False
    for _, delegate in pte.delegates():
        description = readable_description(pte, delegate)
        is_opaque |= description.unchecked is not None
        candidates |= dict.fromkeys(description.keys)
        for tensor in description.tensors:
            stored = tensor.data, tensor.quantization and tensor.quantization.scales
            weights.update(each.key for each in stored if each and each.key)
    if is_opaque:
        candidates |= dict.fromkeys(pte.data)
    return _KeyUse(weights, candidates, is_opaque, is_opaque and not (pte.data.files or len(pte.own_data)))


def _blobs(pte: ProgramFile, use: _KeyUse, keys: list[str]) -> dict[str, StoredWeight]:
    """Those of `keys` that a program has, or that it may have in a file which is not at hand."""
    return {
        key: weight_by_key(pte.named_data, key)
        for key in keys
        if key in pte.named_data or key in use.candidates or use.lacks_data_files
    }
