"""Floats as JSON holds them: exact, as short as their width allows, and quoted unless finite."""

from __future__ import annotations

import math
import sys
from array import array
from collections.abc import Sequence
from struct import Struct
from typing import Any

_DOUBLE = Struct("<d")
_SMALLEST_NORMAL = 2.0**-126
_LARGEST_EXACT_POWER = 22
"""Of ten, as a double."""
_NUMPY_FROM = 64
_IMPORT_PAYS_FROM = 20_000
_HALF_A_SINGLE_STEP = 1 << 28
"""In the last bits of a double."""


def spell(value: float) -> float | str:
    """JSON has no numbers for the infinities and NaN."""
    if math.isfinite(value):
        return value
    return "-nan" if value != value and math.copysign(1, value) < 0 else repr(value)


def _cast(value: float) -> float:
    return array("f", (value,))[0]


def _is_tie(value: float) -> bool:
    """Whether a double lies just between two float32s."""
    if abs(value) < _SMALLEST_NORMAL:
        return value * 2.0**150 % 2 == 1
    return int.from_bytes(_DOUBLE.pack(value), "little") % (2 * _HALF_A_SINGLE_STEP) == _HALF_A_SINGLE_STEP


def to_single(value: float) -> float:
    """The float32 nearest to the decimal that `value` stands for. Rounding twice would miss it at a tie."""
    single = _cast(value)
    if single != value and math.isfinite(value) and _is_tie(value):
        from decimal import Decimal

        written, exact = Decimal(repr(value)), Decimal.from_float(value)
        if written != exact:
            return _cast(math.nextafter(value, math.inf if written > exact else -math.inf))
    return single


def to_singles(values: Sequence[float]) -> list[float]:
    """`to_single` of each of a list of ints and floats."""
    numpy = _numpy_for(len(values))
    if numpy is None:
        return [to_single(float(value)) for value in values]
    doubles = numpy.array(values, float)
    with numpy.errstate(all="ignore"):
        singles: list[float] = doubles.astype("f").tolist()
    for index in _may_be_ties(numpy, doubles).nonzero()[0]:
        singles[index] = to_single(float(values[index]))
    return singles


def shortest_single(value: float) -> float | str:
    """The double with the fewest digits that reads as the same float32, whether rounded once or twice."""
    single = _cast(value)
    if not single or not math.isfinite(single):
        return spell(single)
    # Above a power of two the steps are wider, so a decimal may fit there though the nearest does not.
    aims = (single, single * (1 + 2.0**-26)) if abs(math.frexp(single)[0]) == 0.5 else (single,)
    for digits in range(6 if abs(single) >= _SMALLEST_NORMAL else 1, 10):
        for aim in aims:
            short = float(f"{aim:.{digits}g}")
            if _cast(short) == single == to_single(short):
                return short
    return single


def shortest_singles(singles: list[float]) -> list[Any]:
    """`shortest_single` of each of a list of float32s."""
    numpy = _numpy_for(len(singles))
    if numpy is None:
        return list(map(shortest_single, singles))
    values = numpy.array(singles)
    result, is_open = values.copy(), values != 0
    powers = numpy.array([float(10**n) for n in range(_LARGEST_EXACT_POWER + 1)])
    with numpy.errstate(all="ignore"):
        exponents = numpy.floor(numpy.log10(abs(values)))
        # Here one division by an exact power of ten gives the double nearest to a decimal.
        is_easy = (exponents >= 8 - _LARGEST_EXACT_POWER) & (exponents <= 5)
        places = numpy.where(is_easy, -1 - exponents, 0).astype(int)
        for digits in range(6, 10):
            scale = powers[places + digits]
            short = numpy.rint(values * scale) / scale
            fits = is_open & is_easy & (short.astype("f") == values)
            is_easy &= ~(fits & _may_be_ties(numpy, short))
            fits &= is_easy
            numpy.copyto(result, short, where=fits)
            is_open &= ~fits
    items: list[Any] = result.tolist()
    for index in is_open.nonzero()[0].tolist():
        items[index] = shortest_single(singles[index])
    return items


def _may_be_ties(numpy: Any, doubles: Any) -> Any:
    low_bits = doubles.view(numpy.uint64) % (2 * _HALF_A_SINGLE_STEP)
    return (low_bits == _HALF_A_SINGLE_STEP) | ((abs(doubles) < _SMALLEST_NORMAL) & (doubles != 0))


def _numpy_for(count: int) -> Any:
    """numpy, if it is quicker for this many numbers, counting the time to import it."""
    if count < (_NUMPY_FROM if "numpy" in sys.modules else _IMPORT_PAYS_FROM):
        return None
    import numpy

    return numpy
