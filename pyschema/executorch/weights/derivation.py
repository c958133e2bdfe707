"""What the exporter may have made of a checkpoint's tensors that a program does not store as they are."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from functools import cached_property
from math import prod

import numpy as np

from pyschema.executorch.dtypes import Array
from pyschema.executorch.weights.arrangements import Shape, arrangements, floats_of, is_float, squeezed
from pyschema.executorch.weights.matching import key_for_role
from pyschema.executorch.weights.places import TensorPlace
from pyschema.executorch.weights.recomputation import BatchNorm, FilterSource, Recomputation, norm_keys
from pyschema.executorch.weights.resemblance import lookalikes

TRAINING_COUNTER = "num_batches_tracked"
"""A batch norm's count of training steps. Nothing in a program reads it, and the exporter may drop it."""
# In a filter with fewer elements than these, a likeness may go unseen.
_FEWEST_ELEMENTS, _FEWEST_IN_A_CHANNEL = 32, 4


class Derivations:
    """Accounts for the places that have none of a checkpoint's values, and the keys that were not found.

    Attributes:
        quantized: The places that look like a quantized copy, each with the key of its original.
        fused: The places that may come from fusing a batch norm.
        fused_keys: The keys that may have gone into those.
    """

    def __init__(
        self,
        places: Sequence[TensorPlace],
        unexplained: Collection[TensorPlace],
        arrays: Mapping[str, Array],
        found: Container[str],
    ) -> None:
        self._unexplained, self._found = dict.fromkeys(unexplained), found
        self._arrays = floats_of(arrays)
        self._copies = [
            each for each in lookalikes(unexplained, self._arrays) if each.is_scaled or _is_coded(each.place)
        ]
        self.quantized = {place: key for place, key, *_ in self._copies if _is_coded(place)}
        self.fused: set[TensorPlace] = set()
        self.fused_keys: set[str] = set()
        self._norms = norms = _folded_norms(places, self._arrays)
        for key in norms:
            self.fused_keys.update(norm_keys(key))
        widths = Counter(self._arrays[key].size for key in norms)
        seen = self._find_scaled_filters(widths)
        self._allow_for_unseen_filters(widths - seen)
        self.fused.update(
            place for place in unexplained if prod(_shape(place)) in widths and self._may_hold_a_norm(place)
        )

    def _find_scaled_filters(self, widths: Counter[int]) -> Counter[int]:
        """Note the filters that are copies and as wide as a folded batch norm, and count them by width."""
        seen = {}
        for place, key, is_scaled, _ in self._copies:
            shape = _shape(place)
            # XNNPACK has the channels of a depthwise filter last.
            width = shape[-1] if len(shape) == 4 and shape[0] == 1 else prod(shape[:1])
            if len(shape) > 1 and width in widths:
                self.fused.add(place)
                self.fused_keys.update((key, key_for_role(key, "weight", "bias") or key))
                if is_scaled:
                    seen[key] = width
        return Counter(seen.values())

    def _allow_for_unseen_filters(self, widths: Counter[int]) -> None:
        """Note the layers that the remaining batch norms may have gone into without that showing."""
        zeroed = {prod(_shape(place)) for place in self._unexplained if _starts_with_zeros(place)}
        sizes = set()
        for key, array in self._arrays.items():
            if array.ndim < 2 or key in self._found:
                continue
            # A transposed convolution has its outputs second.
            if not widths.keys() & array.shape[: 1 if array.ndim == 2 else 2]:
                continue
            if bias := key_for_role(key, "weight", "bias"):
                self.fused_keys.add(bias)
            if _is_small(array.shape) or array.size in zeroed:
                self.fused_keys.add(key)
                sizes.add(array.size)
        self.fused.update(place for place in self._unexplained if prod(_shape(place)) in sizes)

    def _may_hold_a_norm(self, place: TensorPlace) -> bool:
        """Whether it is a fused bias, or in the depthwise convolution that XNNPACK makes of a lone norm."""
        filters = place.beside("bias", "weight")
        return _shape(place)[:-1] == (1, 1, 1) or any(each in self._unexplained for each in filters)

    @cached_property
    def recomputed(self) -> Recomputation:
        """The outcome of computing each fused or quantized filter from the tensors that it looks like."""
        filters: dict[TensorPlace, list[FilterSource]] = defaultdict(list)
        for place, key, order in dict.fromkeys(
            (each.place, each.key, each.arrangement) for each in self._copies
        ):
            if len(_shape(place)) > 1 and squeezed(order.result) == squeezed(_shape(place)):
                filters[place].append(FilterSource(key, order.apply(self._arrays[key])))
        pointwise = {each.size for each in self._arrays.values() if each.ndim > 1 and each.size == len(each)}
        for place in self._unexplained:
            shape = _shape(place)
            if shape[:-1] == (1, 1, 1) and shape[-1] not in pointwise and place.beside("weight", "bias"):
                filters[place].append(FilterSource(None, np.ones(shape, np.float32)))
        norms = (norm for key in self._norms if (norm := BatchNorm.of(key, self._arrays)))
        return Recomputation(filters, norms, self._arrays, self._unexplained)

    def contradicted(self) -> Iterator[str]:
        """The keys that were not found, while a parameter has values that they should give it and do not.

        The checkpoint may lack the statistics of its batch norms, so any layer may have been fused.
        """
        copied_places, copied_keys = ({each[side] for each in self._copies} for side in (0, 1))
        shapes: dict[int, set[Shape]] = defaultdict(set)
        for place in self._unexplained:
            if (
                place not in copied_places
                and _would_show_its_source(place)
                and not self._may_hold_a_norm(place)
            ):
                shapes[prod(_shape(place))].add(_shape(place))
        for key, array in self._arrays.items():
            if key in self._found or key in self.recomputed.confirmed:
                continue
            if key in self.recomputed.contradicted:
                yield key
            elif not (key in copied_keys or key in self.fused_keys):
                stored = shapes[array.size]
                results = {squeezed(each.result) for each in arrangements(array.shape, stored)}
                if results.intersection(map(squeezed, stored)):
                    yield key


def fused_biases(
    biases: Mapping[str, TensorPlace], unexplained: Collection[TensorPlace]
) -> Iterator[tuple[TensorPlace, str]]:
    """The places among `unexplained` that may have been computed from one of `biases`, with its key.

    A fused bias has no likeness to the layer's own. It is known by the filter beside it, which has.
    """
    filters = {key: each for key, bias in biases.items() for each in bias.beside("bias", "weight")}
    arrays = {key: array for key, each in filters.items() if (array := each.array()) is not None}
    candidates = {each: bias for bias in unexplained for each in bias.beside("bias", "weight")}
    for place, key, is_scaled, _ in lookalikes(candidates, arrays):
        if is_scaled or _is_coded(place):
            yield candidates[place], key


def _folded_norms(places: Sequence[TensorPlace], arrays: Mapping[str, Array]) -> list[str]:
    """The keys of the variances of each width of which no method runs as many batch norms as there are."""
    keys = [key for key in arrays if key.endswith("running_var")]
    counts = Counter(arrays[key].size for key in keys)
    run = Counter(
        (place.method, prod(_shape(place)))
        for place in places
        for role, _ in place.layers
        if role == "running_var"
    )
    whole = {width for (_, width), count in run.items() if count >= counts[width]}
    return [key for key in keys if arrays[key].size not in whole]


def _shape(place: TensorPlace) -> Shape:
    return place.weight.shape if place.weight else place.layout.sizes if place.layout else ()


def _is_coded(place: TensorPlace) -> bool:
    """Whether a place holds something other than floats."""
    return place.layout is None or not is_float(place.layout.dtype)


def _would_show_its_source(place: TensorPlace) -> bool:
    """Whether a place is a parameter that has to equal or resemble the tensor that it came from."""
    is_parameter = bool(place.layers or (place.tensor and place.tensor.requires_grad))
    if len(shape := _shape(place)) < 2:
        return is_parameter and not _is_coded(place)
    is_legible = place.scales is not None or not _is_coded(place)
    return is_parameter and is_legible and not (_is_small(shape) or _starts_with_zeros(place))


def _is_small(shape: Shape) -> bool:
    return prod(shape) < _FEWEST_ELEMENTS or prod(shape[1:]) < _FEWEST_IN_A_CHANNEL


def _starts_with_zeros(place: TensorPlace) -> bool:
    """A batch norm whose weight starts training at zero leaves nothing of the filter before it."""
    return isinstance(place.data, bytes | memoryview) and not any(byte & 127 for byte in place.data[:64])
