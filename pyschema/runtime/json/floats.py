"""JSON holds floats exact, as short as their width allows, and quoted unless finite."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING, Final

from librt.strings import read_f64_le

if TYPE_CHECKING:
    from mypy_extensions import i64

_EXACT_POWERS: Final = 23
_POWERS_OF_TEN: Final = struct.pack(f"<{_EXACT_POWERS}d", *[10**power for power in range(_EXACT_POWERS)])
_LOG10_OF_E: Final = 0.4342944819032518


def power_of_ten(exponent: i64) -> float:
    """Return a power that a double holds exactly, so that a product with it is rounded as a decimal is."""
    return read_f64_le(_POWERS_OF_TEN, 8 * exponent)


def spell(value: float) -> object:
    """JSON has no numbers for the infinities and NaN."""
    if math.isnan(value):
        return "-nan" if math.copysign(1.0, value) < 0 else "nan"
    return repr(value) if math.isinf(value) else value


def is_plain(value: object, bound: float) -> bool:
    """Tell whether a value is exactly a float, and smaller than `bound`."""
    is_exact = type(value) is float
    return is_exact and isinstance(value, float) and abs(value) < bound


def _nearest(value: float, step: float) -> float:
    """Round to a multiple of a power of two. A double as large as this sum has no room for less."""
    return value + step * (1.5 * 2.0**52) - step * (1.5 * 2.0**52)


def _step(size: float) -> float:
    """Return the distance between float32s of this size. The sum grows by twice its leading bit, or ties."""
    leading_bit = (size * 2.0**53 + size - size * 2.0**53) / 2
    return max(leading_bit if leading_bit > 0 else size, 2.0**-126) * 2.0**-23


def to_single(value: float) -> float:
    """Find the float32 nearest to the decimal that `value` stands for. Rounding twice would miss a tie."""
    if not abs(value) < 2.0**128:
        return value
    step = _step(abs(value))
    single = _nearest(value, step)
    if abs(value - single) == step / 2:
        from decimal import Decimal

        beyond = float(Decimal(repr(value)).compare(Decimal.from_float(value)))
        single = _nearest(value + beyond * step / 4, step)
    return math.copysign(single, value)


def shortest_single(value: float) -> float:
    """Find the double with the fewest digits that reads as the same float32, rounded once or twice."""
    if value == 0 or not abs(value) < 2.0**128:
        return value
    step = _step(abs(value))
    single = _nearest(abs(value), step)
    # Below a power of two the steps are half as wide, so a decimal may fit above it but not the nearest one.
    is_power = single == step * 2.0**23
    low, high = single - (step / 4 if is_power else step / 2), single + step / 2
    # With so many places at most one decimal fits. It misses about as often, and a branch on that is slow.
    places: i64 = int(64 - math.log(step) * _LOG10_OF_E) - 64
    places += int(abs(_to_places(single, places) - single) > step / 2)
    while True:
        short = _to_places(single, places)
        if is_power and short < low:
            short = _to_places((low + high) / 2, places)
        if low < short < high or _nearest(short, step) == single == to_single(short):
            return math.copysign(short, value)
        places += 1


def _to_places(value: float, places: i64) -> float:
    if 0 <= places < _EXACT_POWERS:
        scale = power_of_ten(places)
        return _nearest(value * scale, 1.0) / scale
    return round(value, int(places))
