"""Finding the weights of a program that have a tensor's values, within a tolerance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import prod

import numpy as np

from pyschema.executorch.diff.weights import StoredWeight
from pyschema.executorch.dtypes import Array
from pyschema.executorch.weights.arrangements import Arrangement, arrangements, squeezed
from pyschema.inspection.arrays import change_between
from pyschema.inspection.tolerance import Tolerance

_SAMPLES = 16


class ValueSearch:
    def __init__(self, weights: Iterable[StoredWeight], tolerance: Tolerance, step: int) -> None:
        """`step` is -1 if the weights are of the second file, since `rtol` is relative to the first."""
        self.tolerance, self.step = tolerance, step
        by_size: dict[int, list[StoredWeight]] = defaultdict(list)
        for weight in weights:
            if weight.is_numeric and weight.data is not None and not weight.is_int4:
                by_size[element_count(weight)].append(weight)
        self.empty = by_size.pop(0, [])
        self.by_size = {size: _SameSize(weights) for size, weights in by_size.items()}

    def equals(self, tensor: StoredWeight) -> Iterator[tuple[StoredWeight, Arrangement]]:
        """Each weight that has a tensor's values, with the order in which it has them."""
        if not tensor.is_numeric:
            return
        array = tensor.array()
        yield from (
            (each, Arrangement.plain(array.shape)) for each in self.empty if each.layout == tensor.layout
        )
        if (candidates := self.by_size.get(array.size)) is None:
            return
        for arrangement in arrangements(array.shape, candidates.shapes):
            arranged = arrangement.apply(array)
            for weight in candidates.like(arranged, self.tolerance):
                stored = weight.array()
                if arrangement.is_plain or squeezed(stored.shape) == squeezed(arrangement.result):
                    old, new = (stored.reshape(arranged.shape), arranged)[:: self.step]
                    if change_between(old, new, self.tolerance) is None:
                        yield weight, arrangement


def element_count(weight: StoredWeight) -> int:
    return prod(weight.layout.sizes) if weight.layout else 0


def _sample(array: Array) -> Array:
    positions = np.arange(_SAMPLES) * (array.size - 1) // (_SAMPLES - 1)
    with np.errstate(all="ignore"):
        return np.nan_to_num(array.flat[positions].astype(np.complex128)) + 0  # Adding 0 turns -0.0 into 0.0.


class _SameSize:
    """Weights of one size, found by a few of their elements so that not every pair has to be read."""

    def __init__(self, weights: list[StoredWeight]) -> None:
        self.weights = weights
        self.shapes = {weight.array().shape for weight in weights}
        self.samples = np.array([_sample(weight.array()) for weight in weights])
        self.exact: dict[bytes, list[StoredWeight]] = defaultdict(list)
        for weight, sample in zip(weights, self.samples, strict=True):
            self.exact[sample.tobytes()].append(weight)

    def like(self, array: Array, tolerance: Tolerance) -> list[StoredWeight]:
        sample = _sample(array)
        if not any(tolerance):
            return self.exact.get(sample.tobytes(), [])
        absolute, relative = tolerance
        with np.errstate(all="ignore"):
            limit = absolute + relative * np.maximum(np.abs(self.samples), np.abs(sample))
            is_near = (np.abs(self.samples - sample) <= limit).all(axis=1)
        return [self.weights[at] for at in np.flatnonzero(is_near)]
