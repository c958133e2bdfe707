"""A program's embedded tensors, most of which have no name in the file, get their keys here."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from pyschema.executorch.format.container import FormatError
from pyschema.executorch.format.dtypes import ITEM_SIZES
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.place import Place, tensor_places
from pyschema.executorch.program.tensors import EMBEDDED, EXTERNAL, Storage, value_path

_VIEW = "@view"
_SAMPLED = 64


def named_tensors(pte: ProgramFile, taken: Iterable[str]) -> list[dict[int, Place]]:
    """Give `tensor_places`, with a key for each embedded weight that differs from the others and `taken`.

    A tensor without a name is called after its first use, as in `forward.value_3`, so a retrained export of
    the same model gets the same names. The exporter stores equal bytes once, so values of one method that
    share bytes are still separate weights; values of different methods that share them are one.
    Bytes that only repeat one value, as a fresh bias does, prove less. Those count as one weight only if they
    stand beside the same other weight in each method: the last one before them, or else the next.
    """
    methods = tensor_places(pte)
    weights: dict[object, list[Place]] = defaultdict(list)
    for number, (plan, places) in enumerate(zip(pte.program.execution_plan, methods, strict=True)):
        embedded = {index: place for index, place in places.items() if place.storage in EMBEDDED}
        neighbour = next((place.origin for place in embedded.values() if _is_varied(place)), None)
        uses: Counter[object] = Counter()
        for index, place in embedded.items():
            if place.layout and not place.is_numeric:
                reason = f"unknown scalar type {int(place.layout.scalar_type)}"
                raise FormatError(reason, value_path(number, index), file=pte.path)
            neighbour = place.origin if _is_varied(place) else neighbour
            identity: object = place.origin, place.layout
            if not place.name:
                identity = identity, neighbour if place.storage is Storage.CONSTANT else None
                uses[identity] += 1
            place.key = place.name or f"{plan.name}.value_{index}"
            weights[identity, uses[identity]].append(place)
    external = (place.key for places in methods for place in places.values() if place.storage in EXTERNAL)
    used: set[str | None] = {*taken, *external, *pte.own_data}
    repeats: Counter[str | None] = Counter()
    for copies in sorted(weights.values(), key=lambda copies: not copies[0].name):
        key = wanted = copies[0].key
        while key in used:
            repeats[wanted] += 1
            key = f"{wanted}.{repeats[wanted]}"
        used.add(key)
        for place in copies:
            place.key = key
    return methods


def _is_varied(place: Place) -> bool:
    """Say whether a place is a constant, and some elements from its middle differ from each other."""
    if not (place.layout and place.is_numeric and place.storage is Storage.CONSTANT):
        return False
    data, width = place.content, ITEM_SIZES[place.layout.scalar_type]
    start = max(len(data) // width // 2 - _SAMPLED, 0) * width
    sample = bytes(data[start : start + 2 * _SAMPLED * width])
    return sample[width:] != sample[:-width]


def view_key(key: str, number: int) -> str:
    """Return the key for a reshaped view of a parameter."""
    return f"{key}{_VIEW}{number}"


def viewed_key(key: str) -> str | None:
    """Return the key of the parameter that a weight is a reshaped view of, if its name says so."""
    base, mark, number = key.rpartition(_VIEW)
    return base if mark and number.isdecimal() else None
