"""These functions list all that a program or a data file stores and that may have been made of weights."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pyschema.errors import Error
from pyschema.executorch.data.map import NamedDataMap
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.methods import (
    TENSOR_LISTS,
    action_of,
    instructions_of,
    operands_of,
    values_of,
)
from pyschema.executorch.program.place import Place, delegate_place, key_place
from pyschema.executorch.weights.tensor_names import named_tensors
from pyschema.schema import ExecutionPlan


def arrays_at(places: Iterable[Place]) -> dict[Place, Array]:
    """Read the places that can hold a key. Those that are quantised, unknown or not at hand cannot."""
    at_hand = (place for place in places if place.layout and place.data is not None)
    return {place: place.array() for place in at_hand if not place.is_quantized}


def blob_views(places: Sequence[Place], arrays: Mapping[str, Array]) -> dict[tuple[Place, str], Array]:
    """Return the blobs among some places, each read in every dtype in which it might hold one of `arrays`."""
    dtypes = {np.dtype("<f4"), *(array.dtype for array in arrays.values())}
    return {
        (place, dtype.name): np.frombuffer(place.data, dtype, len(place.data) // dtype.itemsize)
        for place in places
        if place.layout is None and isinstance(place.data, bytes | memoryview)
        for dtype in dtypes
    }


def places_of(pte: ProgramFile, methods: Sequence[Mapping[int, Place]] | None = None) -> list[Place]:
    """List all that a program may read, in it and in its data files. `methods` are its `named_tensors`."""
    places: list[Place] = []
    methods = methods or named_tensors(pte, pte.data)
    for plan, tensors in zip(pte.program.execution_plan, methods, strict=True):
        _find_users(plan, tensors)
        places += tensors.values()
        for number, delegate in enumerate(plan.delegates):
            label = f"{plan.name}: delegate {number}"
            description = pte.describe_delegate(delegate)
            if description.unchecked:
                user = f"the payload of {delegate.id}, which cannot be read"
                places.append(Place(label, data=pte.delegate_payload(delegate), user=user))
            for index, stored in enumerate(description.stored):
                places.append(delegate_place(pte, f"{label}: weight {index}", delegate, stored))
    # A delegate that cannot be read may ask for any key.
    return places + spare_places(pte, places) if pte.unchecked_backends() else places


def spare_places(pte: ProgramFile, places: Sequence[Place]) -> list[Place]:
    """Return the keys of a program and its data files that none of `places` has."""
    return places_in(pte.named_data, sorted(pte.named_data.keys() - {place.key for place in places}))


def places_in(data: NamedDataMap, keys: Iterable[str]) -> list[Place]:
    """Make a place for each key. A tensor of an unknown dtype counts as a blob."""
    places = (replace(key_place(data, key), label=f"key {key}") for key in keys)
    return [place if place.is_numeric else replace(place, layout=None, name=None) for place in places]


def calibrations(pte: ProgramFile) -> Iterator[Place]:
    """Make a place for each graph that quantises with scales of its own, which are numbers, not tensors."""
    for plan in pte.program.execution_plan:
        if any("quantize" in (operator.name or "") for operator in plan.operators):
            yield Place(str(plan.name), user="the scales of its quantised operators")
        for number, delegate in enumerate(plan.delegates):
            graph = pte.describe_delegate(delegate)
            has_scales = any(tensor.quantization and tensor.quantization.scale for tensor in graph.tensors)
            if has_scales or any("quantize" in operator.name for operator in graph.operators):
                yield Place(f"{plan.name}: delegate {number}", user="the scales of its quantised operators")


def require_data(pte: ProgramFile, keys: Container[str] | None = None) -> None:
    """Raise `Error` unless the program's data files have all the keys that it needs, or those of `keys`."""
    for key in pte.needed_keys():
        if key not in pte.data and (keys is None or key in keys):
            given = " or ".join(file.path for file in pte.data.files)
            absence = f"it is not in {given}, so " if given else ""
            raise Error(
                f"{key!r} is external to {pte.path}; {absence}give the .ptd file that holds it with --data"
            )


def _find_users(plan: ExecutionPlan, places: Mapping[int, Place]) -> None:
    for number, call in enumerate(instructions_of(plan)):
        for index in operands_of(call):
            if index in places and not places[index].user:
                places[index].user = f"read by instruction {number}, {action_of(plan, call)[1]}"
    members = (index for value in values_of(plan) if isinstance(value, TENSOR_LISTS) for index in value.items)
    for index in places.keys() & {*plan.outputs, *members}:
        places[index].user = places[index].user or "an output or a member of a list"
