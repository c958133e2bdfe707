"""The words in which `replace` says why a place cannot get a new value. Each reason follows a key's name."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from pyschema.executorch.weights.matching import Match
from pyschema.executorch.weights.places import TensorPlace

EXPORT_AGAIN = "export the model again"


def why_unwritable(place: TensorPlace) -> str | None:
    if place.layout is None and place.weight is None:
        return (
            f"is in the blob {place.label}, which only a program's XNNPACK or Vulkan delegate can rename; "
            "if that is its user, run replace on the program, with --data"
        )
    if place.weight and (place.weight.quantization or place.layout is None):
        return f"is quantized, as {place.label}: {EXPORT_AGAIN}"
    return None


def why_uncertain(place: TensorPlace, found: Match) -> str:
    keys = dict.fromkeys(source.key for source in found.certain or found.equal)
    if len(keys) > 1:
        doubt = f"has no certain place: {place.label} has the old value of each of {some_of(keys)}"
    elif found.equal[0].arrangement.cut:
        return f"may have been cut to give {place.label}, but where cannot be told: {EXPORT_AGAIN}"
    elif found.certain:
        doubt = f"is the same when transposed, so its order in {place.label} cannot be told"
    else:
        doubt = f"has the old value of {place.label}, but so might a literal in the model's code"
    if place.is_packed:
        return f"{doubt}; a delegate keeps no names, so export the model with the new weights"
    return f"{doubt}; export the model with the new weights, or with external constants, which have names"


def why_stale(place: TensorPlace) -> str:
    return f"seems to be quantized or fused into {place.label}, which would go stale: {EXPORT_AGAIN}"


def first_of(keys: Collection[str]) -> str:
    return repr(next(iter(keys))) + (f" and {len(keys) - 1} more" if len(keys) > 1 else "")


def some_of(keys: Iterable[str]) -> str:
    first = list(keys)[:4]
    return ", ".join(map(repr, first[:3])) + (", ..." if len(first) > 3 else "")
