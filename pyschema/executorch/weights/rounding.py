"""The numbers that a place stores, and which real numbers could have been rounded to them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from pyschema.executorch.dtypes import Array
from pyschema.executorch.weights.arrangements import is_float
from pyschema.executorch.weights.places import TensorPlace

_ROUNDOFF = {"float64": 3e-7, "float32": 3e-7, "float16": 2.0**-11, "bfloat16": 2.0**-8}
_COARSEST_ROUNDOFF = 2.0**-3
_ELEMENTS_AT_ONCE = 1 << 16
_NEARLY_ZERO = np.float32(1e-30)
_NEARLY_ZERO_TIMES_A_FACTOR = 1e-20
_SMALLEST_NORMAL_HALF, _SMALLEST_NORMAL_SINGLE = 2.0**-14, 2.0**-126
_SATURATED_INT32 = 2**31 - 256
_FEWEST_CHANNELS = 8
_SAMPLES_IN_A_CHANNEL = 32
_MOST_STEPS_OFF = 2
"""No method of rounding leaves most codes further than this from their weights."""


class Bounds(NamedTuple):
    """The least and the greatest value that something can have in each channel."""

    low: Array
    high: Array


def roundoff(floats: Array) -> float:
    """The relative error that one rounding can cause in an array's type."""
    return _ROUNDOFF.get(floats.dtype.name, _COARSEST_ROUNDOFF)


def was_float16(place: TensorPlace) -> bool:
    """Whether a place has been through float16. XNNPACK stores the weights of such a model as float32.

    A bias of zeros fits any type, so the filter beside it must agree.
    """
    floats = place.array() if place.is_readable else None
    if floats is None or floats.dtype.name != "float32":
        return floats is not None and floats.dtype.name == "float16"
    with np.errstate(over="ignore"):
        fits = all((part.astype(np.float16) == part).all() for part in (floats.flat[:64], floats))
    filters = place.beside("bias", "weight")
    return fits and all(was_float16(each) for each in filters if not each.beside("bias", "weight"))


class Rounded(NamedTuple):
    """A stored tensor, each element of which stands for its code times its step."""

    codes: Array
    steps: Array
    """They have the shape of the codes, and are ones if the codes are floats."""
    slack: float
    """How many steps a code may lie from the real number."""
    error: float
    """The relative error that the exporter's arithmetic may add."""

    @classmethod
    def of(cls, place: TensorPlace) -> Rounded | None:
        """None if the bytes of the place, or their meaning, are not known."""
        if not place.is_readable or (codes := place.array()) is None or not codes.size:
            return None
        if is_float(codes.dtype):
            ones = np.broadcast_to(np.float32(1), codes.shape)
            if was_float16(place):
                return cls(codes, ones, _SMALLEST_NORMAL_HALF, 6 * _ROUNDOFF["float16"])
            return cls(codes, ones, _SMALLEST_NORMAL_SINGLE, 6 * roundoff(codes))
        if not (place.weight and (quantization := place.weight.quantization)):
            return None
        shape = place.weight.shape
        if place.weight.dtype == "int4":
            halves = np.stack([codes & 15, codes >> 4], axis=-1).view(np.int8) - 8
            codes = halves.reshape(*shape[:-1], -1)[..., : shape[-1]]
        if quantization.scale is not None:
            steps = np.array(quantization.scale, np.float32)
            codes = codes - np.int32(quantization.zero_point) if quantization.zero_point else codes
        elif place.scales is None:
            return None
        elif not (group := quantization.group_size):
            steps = place.scales.reshape(-1, *[1] * (len(shape) - 1 - (quantization.axis or 0)))
        elif shape[-1] % group == 0:
            codes, steps = codes.reshape(shape[0], -1, group), place.scales.reshape(shape[0], -1, 1)
        else:
            return None
        # A scale may have been rounded to bfloat16 after it was used.
        error = 6 * _ROUNDOFF["float32"] + roundoff(steps)
        return cls(codes, np.broadcast_to(steps.astype(np.float32), codes.shape), 0.5, error)

    @property
    def is_quantized(self) -> bool:
        return not is_float(self.codes.dtype)

    def channels_first(self, axis: int) -> Rounded:
        return self._replace(codes=np.moveaxis(self.codes, axis, 0), steps=np.moveaxis(self.steps, axis, 0))

    def lies_within(self, low: Array, high: Array) -> bool:
        """Whether each element of a bias can have been rounded from a number between its bounds."""
        codes, steps = (each.astype(np.float64).ravel() for each in (self.codes, self.steps))
        fits = ((codes + self.slack) * steps >= low) & ((codes - self.slack) * steps <= high)
        return bool((fits | (np.abs(codes) >= _SATURATED_INT32)).all())

    def factors(self, weight: Array, error: float) -> Bounds | None:
        """The factors by which each channel of `weight` rounds to this. None if a channel has none."""
        # A quantizer may clip, so its outermost codes also stand for all that lies beyond them.
        ends = (self.codes.min(), self.codes.max()) if self.is_quantized else None
        count = max(_ELEMENTS_AT_ONCE // prod(weight.shape[1:]), 1)
        lows, highs = [], []
        for start in range(0, len(weight), count):
            rows = slice(start, start + count)
            codes, divisors = self.codes[rows], weight[rows].astype(np.float32)
            is_zero = abs(divisors) < _NEARLY_ZERO
            divisors[is_zero] = _NEARLY_ZERO
            below, above = (codes.astype(np.float32) + slack for slack in (-self.slack, self.slack))
            if ends:
                below[codes == ends[0]], above[codes == ends[1]] = -np.inf, np.inf
            if is_zero.any():  # Any factor keeps a pruned or decayed weight at zero.
                stays_zero = is_zero & (abs(codes.astype(np.float32)) < _NEARLY_ZERO_TIMES_A_FACTOR)
                below[stays_zero], above[stays_zero] = -np.inf, np.inf
            units = self.steps[rows] / divisors
            below *= units
            above *= units
            low = np.minimum(below, above).reshape(len(codes), -1).max(axis=1).astype(np.float64)
            high = np.maximum(below, above).reshape(len(codes), -1).min(axis=1).astype(np.float64)
            lows.append(low * (1 - error * np.sign(low)))
            highs.append(high * (1 + error * np.sign(high)))
            if (lows[-1] > highs[-1]).any():
                return None
        return Bounds(np.concatenate(lows), np.concatenate(highs))

    def was_fitted_elsewhere(self, weight: Array, factors: Sequence[Array], error: float) -> bool:
        """Whether the quantizer saw other weights than `weight` times any of `factors`.

        Methods like GPTQ do not round to the nearest code, so codes that are a little off prove nothing. But
        if each channel's codes just fill their range, its scale tells the largest weight that it had.
        """
        codes, steps = self.codes, self.steps
        if steps.ndim == 3 and steps.strides[1] and not steps.strides[2]:
            # GPTQ has changed a row's later groups by the time it fits their scales.
            codes, steps, weight = codes[:, 0], steps[:, 0], weight[:, 0]
        codes, steps, weight = (
            each.astype(np.float32).reshape(len(each), -1) for each in (codes, steps, weight)
        )
        scales, unrounded = steps[:, 0], weight / steps
        sample = slice(None, None, codes.shape[1] // _SAMPLES_IN_A_CHANNEL + 1)
        misfits = [
            np.median(abs(unrounded[:, sample] * each[:, None] - codes[:, sample])) for each in factors
        ]
        if min(misfits) > _MOST_STEPS_OFF:
            return True
        filled, reaches = abs(codes).max(axis=1), abs(np.array(factors)) * abs(unrounded).max(axis=1)
        if (scales == scales[0]).all():
            filled, reaches = filled.max(keepdims=True), reaches.max(axis=1, keepdims=True)
        else:  # Quantizers have a least scale, which says nothing of the weights.
            filled, reaches = filled[scales > scales.min()], reaches[:, scales > scales.min()]
        limit = 7 if filled.max(initial=0) <= 8 else 127
        if not filled.size or np.mean(filled >= limit) < 0.9:
            return False
        if any(_has_one_ratio(reach, limit, error) for reach in reaches):
            return False
        nearest = reaches[np.argmin(misfits)]
        is_clipped = nearest.min() >= limit * (1 - error) and nearest.mean() > limit + 1
        return not is_clipped


def _has_one_ratio(reach: Array, limit: int, error: float) -> bool:
    """Whether the largest weights of most channels are the same number of steps, given as `reach`."""
    usual = [limit, limit + 0.5, limit + 1]
    if len(reach) >= _FEWEST_CHANNELS:
        usual.append(float(np.median(reach)))
    return any(np.mean(abs(reach / each - 1) <= error) > 0.5 for each in usual)
