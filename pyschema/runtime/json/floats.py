"""Floats as JSON holds them: exact, as short as their width allows, and quoted unless finite."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Final

from librt.strings import BytesWriter, read_f32_le, read_u32_le, write_f32_le, write_f64_le

if TYPE_CHECKING:
    from mypy_extensions import i64

POWERS_OF_TEN: Final = [float(10**exponent) for exponent in range(23)]
"""Those that a double holds exactly. One product or quotient with them is rounded as a decimal would be."""

_SMALLEST_NORMAL: Final = 1.1754943508222875e-38
_LOG10_OF_E: Final = 0.4342944819032518
_HALF_A_STEP: Final = 1 << 28
"""Half the distance between two float32s, in the last bits of a double."""


def spell(value: float) -> object:
    """JSON has no numbers for the infinities and NaN."""
    if math.isnan(value):
        return "-nan" if math.copysign(1.0, value) < 0 else "nan"
    return repr(value) if math.isinf(value) else value


def _round(value: float) -> tuple[float, bool]:
    """The float32 nearest to a double, and whether the double lies just between two float32s."""
    out = BytesWriter()
    write_f64_le(out, value)
    write_f32_le(out, value)
    data = out.getvalue()
    if abs(value) < _SMALLEST_NORMAL:
        return read_f32_le(data, 8), value * 2.0**150 % 2 == 1
    return read_f32_le(data, 8), int(read_u32_le(data, 0)) & 2 * _HALF_A_STEP - 1 == _HALF_A_STEP


def to_single(value: float) -> float:
    """The float32 nearest to the decimal that `value` stands for. Rounding twice would miss it at a tie."""
    single, is_tie = _round(value)
    if is_tie and not math.isnan(value):
        from decimal import Decimal

        written, exact = Decimal(repr(value)), Decimal.from_float(value)
        if written != exact:
            return _round(math.nextafter(value, math.inf if written > exact else -math.inf))[0]
    return single


def shortest_single(value: float) -> float:
    """The double with the fewest digits that reads as the same float32, whether rounded once or twice."""
    single = _round(value)[0]
    size = abs(single)
    if size == 0 or math.isinf(size) or math.isnan(size):
        return single
    exponent: i64 = math.floor(math.log(size) * _LOG10_OF_E + 1e-12)
    tolerance = size * 6e-8 + 1e-45
    fewest: i64 = 6 if size >= _SMALLEST_NORMAL else 1
    for digits in range(fewest, 10):
        # Above a power of two the steps are wider, so a decimal may fit there though the nearest does not.
        for attempt in range(2):
            short = _to_places(single + single * attempt * 1.49e-8, digits - 1 - exponent)
            if abs(short - single) <= tolerance:
                rounded, is_tie = _round(short)
                if rounded == single and (not is_tie or to_single(short) == single):
                    return short
    return single


def _to_places(value: float, places: i64) -> float:
    if 0 <= places < len(POWERS_OF_TEN):
        scale = POWERS_OF_TEN[places]
        return round(value * scale) / scale
    return round(value, int(places))
