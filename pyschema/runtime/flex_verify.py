"""Checking that every offset and length of a FlexBuffer stays inside it."""

from __future__ import annotations

from pyschema.errors import DecodeError

MAX_DEPTH = 64

_WIDTHS = (1, 2, 4, 8)
_INLINE = (0, 1, 2, 3, 26)
_KEY, _STRING, _MAP, _VECTOR, _BLOB = 4, 5, 9, 10, 25
_KEY_VECTORS = (14, 15)
_SIZED = (_STRING, _MAP, _VECTOR, _BLOB, *_KEY_VECTORS, 11, 12, 13, 36)
_FIXED_LENGTHS = {6: 1, 7: 1, 8: 1} | {kind: (kind - 16) // 3 + 2 for kind in range(16, 25)}
"""Of the indirect numbers, and of the vectors of two to four numbers."""


def verify_flexbuffer(data: bytes) -> None:
    """Raise `DecodeError` unless `data` is a whole FlexBuffer. Takes time in proportion to its size."""
    if len(data) < 3:
        raise _fault("is too short to have a root", 0)
    width = data[-1]
    if width not in _WIDTHS or width > len(data) - 2:
        raise _fault(f"has a root of {width} bytes", len(data) - 1)
    _Verifier(data).value(len(data) - 2 - width, width, data[-2], MAX_DEPTH)


def _fault(what: str, position: int) -> DecodeError:
    return DecodeError(f"the FlexBuffer {what}", offset=position)


class _Verifier:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.last_nul = data.rfind(0)
        self.verified: set[tuple[int, int, int]] = set()
        self.elements_left = 2 * len(data)
        """Shared vectors are verified once, so only vectors that overlap can use this up."""

    def number(self, position: int, width: int) -> int:
        if position < 0:
            raise _fault("has a value that starts before it does", 0)
        return int.from_bytes(self.data[position : position + width], "little")

    def follow(self, place: int, width: int) -> int:
        target = place - self.number(place, width)
        if target < 0:
            raise _fault("has an offset that leads outside it", place)
        return target

    def need(self, start: int, size: int) -> None:
        if start + size > len(self.data) or size == len(self.data):
            raise _fault("has a value that runs past its end", start)

    def value(self, place: int, place_width: int, packed_type: int, depth: int) -> None:
        kind, width = packed_type >> 2, 1 << (packed_type & 3)
        if kind in _INLINE:
            return
        start = self.follow(place, place_width)
        if start % width:
            raise _fault("has a misaligned value", start)
        if kind in _SIZED:
            self.sized(start, width, kind, depth)
        elif kind in _FIXED_LENGTHS:
            self.need(start, width * _FIXED_LENGTHS[kind])
        elif kind != _KEY:
            raise _fault(f"has a value of the unknown type {kind}", place)
        elif start > self.last_nul:
            raise _fault("has a key without an end", start)

    def sized(self, start: int, width: int, kind: int, depth: int) -> None:
        if depth < 1:
            raise _fault(f"nests more than {MAX_DEPTH} deep", start)
        if (start, width, kind) in self.verified:
            return
        count = self.number(start - width, width)
        size = count if kind in (_STRING, _BLOB) else count * width
        has_types = kind in (_MAP, _VECTOR)
        self.need(start, size + count * has_types + (kind == _STRING))
        if not has_types and kind not in _KEY_VECTORS:
            return
        self.elements_left -= count
        if self.elements_left < 0:
            raise _fault("has vectors that overlap or hold themselves", start)
        types = self.data[start + size : start + size + count] if has_types else [_KEY << 2] * count
        for place, packed_type in zip(range(start, start + size, width), types, strict=True):
            self.value(place, width, packed_type, depth - 1)
        if kind == _MAP:
            keys, key_width = self.follow(start - 3 * width, width), self.number(start - 2 * width, width)
            if key_width not in _WIDTHS:
                raise _fault(f"has a map whose keys are {key_width} bytes wide", start)
            self.sized(keys, key_width, _KEY_VECTORS[0], depth)
        self.verified.add((start, width, kind))
