"""Checking fused and quantized layers against a checkpoint, by computing them from it as an exporter would.

Fusing multiplies each channel of a filter by `weight / sqrt(running_var + eps)` of a batch norm. A stored
filter bounds those factors, and the factors bound `eps`, which no file records.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyschema.executorch.dtypes import Array
from pyschema.executorch.weights.matching import key_for_role
from pyschema.executorch.weights.places import TensorPlace
from pyschema.executorch.weights.rounding import Bounds, Rounded, roundoff

_LARGEST_EPS = 1.0
_DRIFT = 0.03
_USUAL_EPS = (1e-3, 1e-4, 2e-5, 1e-5, 1e-6)


def norm_keys(variance_key: str) -> list[str]:
    """The keys of a batch norm's four tensors."""
    prefix = variance_key.removesuffix("running_var")
    return [prefix + role for role in ("weight", "bias", "running_mean", "running_var")]


class BatchNorm(NamedTuple):
    """The keys and values of a batch norm in a checkpoint."""

    keys: tuple[str, ...]
    weight: Array
    bias: Array
    mean: Array
    variance: Array

    @classmethod
    def of(cls, variance_key: str, arrays: Mapping[str, Array]) -> BatchNorm | None:
        """None if the checkpoint has only a part of it. It may have been made without weight and bias."""
        keys, shape = norm_keys(variance_key), arrays[variance_key].shape
        present = tuple(key for key in keys if key in arrays and arrays[key].shape == shape)
        if len(shape) != 1 or list(present) not in (keys, keys[2:]):
            return None
        values = [arrays[key].astype(np.float64) for key in present]
        return cls(present, *[np.ones(shape), np.zeros(shape), *values][-4:])

    def factors(self, eps: float) -> Array:
        # A dead channel has no variance, and `eps` may be known only to be 0 or more.
        factors: Array = self.weight / np.sqrt(np.maximum(self.variance + eps, 1e-100))
        return factors

    def eps_between(self, factors: Bounds) -> tuple[float, float] | None:
        """The least and the greatest `eps` that give such factors, or None if none does."""
        low, high = np.sort(np.array(factors) / np.where(self.weight == 0, 1e-100, self.weight), axis=0)
        least = np.max(1 / np.maximum(high, 0) ** 2 - self.variance, initial=0)
        greatest = np.min(1 / np.maximum(low, 0) ** 2 - self.variance, initial=_LARGEST_EPS)
        return (least, greatest) if least <= greatest else None


class FilterSource(NamedTuple):
    """A tensor that a stored filter may come from, in the filter's order."""

    key: str | None
    """None for the ones from which XNNPACK makes a convolution of a batch norm that follows none."""
    weight: Array


class Recomputation:
    """What the fused and quantized layers of a program say about a checkpoint's keys.

    Attributes:
        confirmed: The keys from which stored values follow, each with the places that hold those.
        unfused: The filters that are nothing but a tensor rounded, with the keys that it may have.
        contradicted: The keys of which at least one in each layer has another value than the exporter saw.
    """

    def __init__(
        self,
        filters: Mapping[TensorPlace, Sequence[FilterSource]],
        norms: Iterable[BatchNorm],
        arrays: Mapping[str, Array],
        unexplained: Container[TensorPlace],
    ) -> None:
        self._arrays, self._unexplained = arrays, unexplained
        self._norms: dict[int, list[BatchNorm]] = defaultdict(list)
        for norm in norms:
            self._norms[norm.mean.size].append(norm)
        self.confirmed: dict[str, list[TensorPlace]] = defaultdict(list)
        self.unfused: dict[TensorPlace, list[str]] = defaultdict(list)
        suspects: set[str] = set()
        for place, sources in filters.items():
            if stored := Rounded.of(place):
                with np.errstate(all="ignore"):
                    blamed = [self._check(place, stored, source) for source in sources]
                if all(blamed):
                    suspects.update(*blamed)
        self.contradicted = suspects - self.confirmed.keys()

    def _check(self, place: TensorPlace, stored: Rounded, source: FilterSource) -> list[str]:
        """Confirm what gives a layer its values. If nothing does, return the keys that may be to blame."""
        weight = source.weight.reshape(stored.codes.shape)
        error = stored.error + 3 * roundoff(weight)
        # Depthwise and transposed filters do not have their output channels first.
        axes = [axis for axis in dict.fromkeys((0, weight.ndim - 1, 1)) if weight.shape[axis] > 1] or [0]
        blamed = [source.key] if source.key else []
        for axis in axes:
            if factors := stored.channels_first(axis).factors(np.moveaxis(weight, axis, 0), error):
                blamed, is_filter_right = self._check_layer(place, source.key, factors, error)
                if is_filter_right:
                    return blamed
                break
        if not (blamed and stored.is_quantized):
            return blamed
        axis = next((axis for axis in axes if stored.steps.strides[axis]), axes[0])
        width = weight.shape[axis]
        choices = [np.ones(width), *(norm.factors(eps) for norm in self._norms[width] for eps in _USUAL_EPS)]
        is_foreign = stored.channels_first(axis).was_fitted_elsewhere(
            np.moveaxis(weight, axis, 0), choices, error
        )
        return blamed if is_foreign else []

    def _check_layer(
        self, place: TensorPlace, key: str | None, factors: Bounds, error: float
    ) -> tuple[list[str], bool]:
        """Check a filter whose channels are multiples of a key's, and its bias.

        Returns the keys to blame, and whether the filter alone is as the checkpoint would make it.
        """
        width = len(factors.low)
        bias_key = key_for_role(key or "", "weight", "bias") or ""
        own = [bias_key] if bias_key in self._arrays and self._arrays[bias_key].shape == (width,) else []
        bias = self._arrays[bias_key].astype(np.float64) if own else np.zeros(width)
        biases = {each: Rounded.of(each) for each in place.beside("weight", "bias")}
        legible = {each: stored for each, stored in biases.items() if stored and stored.codes.size == width}
        keys = [key] if key else []

        fitting = [(norm, eps) for norm in self._norms[width] if (eps := norm.eps_between(factors))]
        is_fused = False
        for norm, eps in fitting:
            ends = np.array([norm.factors(each) for each in eps])
            values = norm.bias + (bias - norm.mean) * ends
            margin = error * (abs(norm.bias) + (abs(bias) + abs(norm.mean)) * abs(ends).max(axis=0))
            for each, stored in legible.items():
                if stored.lies_within(values.min(axis=0) - margin, values.max(axis=0) + margin):
                    self._confirm([*keys, *own, *norm.keys], place, each)
                    is_fused = True
        if is_fused:
            return [], True

        is_bare = bool(key and (factors.low <= 1).all() and (factors.high >= 1).all())
        if key and is_bare:
            self._confirm(keys, place)
            self.unfused[place].append(key)
            for each, stored in legible.items():
                if own and stored.lies_within(bias - error * abs(bias), bias + error * abs(bias)):
                    self._confirm(own, each)
                    return [], True
            if own and not any(each in self._unexplained for each in legible):
                return [], True
        # Without a bias nothing was fused, and a key such as `weight_v` is scaled by something else.
        may_be_fused = legible and (key or "weight").endswith("weight")
        norms = ([norm for norm, _ in fitting] or self._norms[width]) if may_be_fused else []
        blamed = [each for norm in norms for each in norm.keys]
        if is_bare or fitting:
            return own * bool(legible) + blamed, True
        # A factor close to 1 can make up for the few codes that a little training moves.
        if place.weight and place.weight.quantization and (abs(np.clip(1, *factors) - 1) < _DRIFT).all():
            blamed += keys
        return blamed, False

    def _confirm(self, keys: Iterable[str], *places: TensorPlace) -> None:
        for key in keys:
            self.confirmed[key] += places
