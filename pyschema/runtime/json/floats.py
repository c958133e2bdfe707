"""Floats as JSON holds them: exact, as short as their width allows, and quoted unless finite."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from mypy_extensions import i64

POWERS_OF_TEN: Final = [float(10**exponent) for exponent in range(23)]
"""Those that a double holds exactly. One product or quotient with them is rounded as a decimal would be."""

_STEPS: Final = [2.0 ** (max(exponent, -126) - 23) for exponent in range(-150, 129)]
"""The distance between float32s, from each power of two on."""
_PLACES: Final = [math.floor(-math.log10(step)) for step in _STEPS]
"""With this many decimal places, at most one decimal reads as each of those float32s."""
_LOG2_OF_E: Final = 1.4426950408889634


def spell(value: float) -> object:
    """JSON has no numbers for the infinities and NaN."""
    if math.isnan(value):
        return "-nan" if math.copysign(1.0, value) < 0 else "nan"
    return repr(value) if math.isinf(value) else value


def is_plain(value: object, bound: float) -> bool:
    """Whether a value is exactly a float, and smaller than `bound`."""
    is_exact = type(value) is float
    return is_exact and isinstance(value, float) and abs(value) < bound


def _whole(value: float) -> float:
    """Round as `round` does, but sooner: a double as large as this sum has no room for a fraction."""
    return value + 1.5 * 2.0**52 - 1.5 * 2.0**52


def _rank(value: float) -> i64:
    """A finite float32's index in the tables above."""
    return int(math.log(abs(value) + 1e-45) * _LOG2_OF_E + 150.000000001)


def to_single(value: float) -> float:
    """The float32 nearest to the decimal that `value` stands for. Rounding twice would miss it at a tie."""
    if not abs(value) < 2.0**128:
        return value
    step = _STEPS[_rank(value)]
    steps = _whole(value / step)
    if abs(value / step - steps) == 0.5:
        from decimal import Decimal

        beyond = float(Decimal(repr(value)).compare(Decimal.from_float(value)))
        steps = _whole(value / step + beyond / 4)
    return math.copysign(steps * step, value)


def shortest_single(value: float) -> float:
    """The double with the fewest digits that reads as the same float32, whether rounded once or twice."""
    if not abs(value) < 2.0**128:
        return value
    rank = _rank(value)
    step = _STEPS[rank]
    steps = _whole(abs(value) / step)
    single = steps * step
    # Below a power of two the steps are half as wide, so a decimal may fit above it but not the nearest one.
    low, high = single - (step / 4 if steps == 2.0**23 else step / 2), single + step / 2
    places: i64 = _PLACES[rank]
    while True:
        short = _to_places(single, places)
        if steps == 2.0**23 and short < low:
            short = _to_places((low + high) / 2, places)
        if low < short < high or (low <= short <= high and steps % 2 == 0 and to_single(short) == single):
            return math.copysign(short, value)
        places += 1


def _to_places(value: float, places: i64) -> float:
    if 0 <= places < len(POWERS_OF_TEN):
        scale = POWERS_OF_TEN[places]
        return _whole(value * scale) / scale
    return round(value, int(places))
