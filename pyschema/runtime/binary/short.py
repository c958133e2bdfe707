"""Ready-made `struct` formats for short vectors of numbers, where making one would take most of the time."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from struct import Struct
from typing import Any

from pyschema.model import Scalar
from pyschema.runtime.source import link

SHORT = 32


class ShortVectors:
    """By the number of elements. Each format is made at its first use."""

    def __init__(self, scalar: Scalar) -> None:
        self.packers: dict[int, Callable[..., bytes]] = {}
        """`pack(count, *elements)` gives the length, the elements and the padding."""
        self.unpackers: dict[int, Callable[..., tuple[Any, ...]]] = {}
        """`unpack(buffer, start)` gives the elements."""
        for count in range(SHORT):
            elements = f"{count}{scalar.code}"
            link(self.packers, count, _method, f"<I{elements}{-count * scalar.size % 4}x", "pack")
            link(self.unpackers, count, _method, f"<{elements}", "unpack_from")


def _method(layout: str, name: str) -> Any:
    return getattr(Struct(layout), name)


short_vectors = cache(ShortVectors)
