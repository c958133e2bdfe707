"""How far two numbers may lie apart and still count as equal."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from pyschema.errors import Error


class Tolerance(NamedTuple):
    """Finite elements count as equal if `abs(a - b) <= absolute + relative * abs(a)`."""

    absolute: float = 0.0
    relative: float = 0.0


def checked_tolerance(absolute: float, relative: float) -> Tolerance:
    if not (0 <= absolute < inf and 0 <= relative < inf):
        raise Error(f"tolerances must be finite and not negative, but are {absolute} and {relative}")
    return Tolerance(absolute, relative)
