"""Noticing that a checkpoint has a program's values under the wrong keys, although the program has no names.

The keys of one layer differ only in their roles, as `q.weight` and `q.bias` do.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence

from pyschema.executorch.weights.matching import key_for_role
from pyschema.executorch.weights.places import TensorPlace


def mixed_layers(
    keys_at: Mapping[TensorPlace, Sequence[str]], checkpoint: Container[str]
) -> Iterator[tuple[str, str]]:
    """The keys of each weight and bias that make a layer in the program, but not in the checkpoint.

    `keys_at` has the keys whose values each place has. A model may use a weight with another bias as well as
    with its own, or with one that belongs to no layer, so those cases are passed over.
    """
    strangers: dict[tuple[str, str], None] = {}
    paired: set[str] = set()
    for place, weights in keys_at.items():
        for other in place.beside("weight", "bias"):
            biases = keys_at.get(other, ())
            if own := [key for key in weights if key_for_role(key, "weight", "bias") in biases]:
                paired.update(own)
            elif biases and all(_has_partner(key, checkpoint) for key in (*weights, *biases)):
                strangers[weights[0], biases[0]] = None
    return (pair for pair in strangers if pair[0] not in paired)


def _has_partner(key: str, checkpoint: Container[str]) -> bool:
    return (key_for_role(key, "weight", "bias") or key_for_role(key, "bias", "weight") or "") in checkpoint
