"""How far two numbers may lie apart and still count as equal."""

from __future__ import annotations

from math import copysign, inf, isfinite, isnan
from typing import NamedTuple

from pyschema.errors import Error


class Tolerance(NamedTuple):
    """Finite elements count as equal if `abs(a - b) <= absolute + relative * abs(a)`."""

    absolute: float = 0.0
    relative: float = 0.0

    def admits(self, old: float, new: float) -> bool:
        """Tell whether two floats count as equal. NaN equals NaN. Without a tolerance, -0.0 is not 0.0."""
        if not (isfinite(old) and isfinite(new)):
            return old == new or (isnan(old) and isnan(new))
        if not (self.absolute or self.relative):
            return old == new and copysign(1, old) == copysign(1, new)
        return abs(old - new) <= self.absolute + self.relative * abs(old)


EXACT = Tolerance()


def checked_tolerance(absolute: float, relative: float) -> Tolerance:
    if not (0 <= absolute < inf and 0 <= relative < inf):
        raise Error(f"tolerances must be finite and not negative, but are {absolute} and {relative}")
    return Tolerance(absolute, relative)
