"""FlexBuffers <-> JSON values, through the flatbuffers package.

What JSON has no form for is an object with one key: `$blob`, `$float` or, for a whole buffer, `$flexbuffer`.
"""

from __future__ import annotations

import math
import re
import struct
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from typing import Any

from flatbuffers import flexbuffers

from pyschema.errors import DecodeError, EncodeError, printable
from pyschema.model import Scalar
from pyschema.runtime.flex_verify import MAX_DEPTH, verify_flexbuffer
from pyschema.runtime.json.floats import spell
from pyschema.runtime.json.scalars import Word, read_string, unexpected
from pyschema.support import literals

_BLOB, _FLOAT, _WHOLE = "$blob", "$float", "$flexbuffer"
_GROWTH = 16
"""How many values and characters each byte may stand for. Shared offsets could make that any number."""
_VALUE_COST = 8
_LARGEST_SINGLE = 2.0**128 - 2.0**104


def show(data: bytes) -> Any:
    try:
        verify_flexbuffer(data)
    except DecodeError as error:
        raise EncodeError(f"these bytes are no FlexBuffer: {error}") from None
    try:
        value = _Reader(len(data)).read(flexbuffers.GetRoot(_Bytes(data)), MAX_DEPTH)
    except (AssertionError, LookupError, TypeError, ValueError, struct.error):
        value = (
            None  # Within bounds, but with text that is not UTF-8, an impossible width, or too much sharing.
        )
    return {_WHOLE: b64encode(data).decode()} if value is None else value  # A null would be an absent field.


class _Bytes(bytes):
    """To find the end of a key, the package slices off all the rest, which would take quadratic time."""

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice and index.stop is None:
            index = slice(index.start, self.find(0, index.start) + 1)
        return super().__getitem__(index)


class _Reader:
    def __init__(self, size: int) -> None:
        self.room = _GROWTH * size + 65536

    def spend(self, cost: int) -> None:
        self.room -= cost
        if self.room < 0:
            raise ValueError

    def text(self, data: bytes) -> str:
        self.spend(len(data) // 8)
        return data.decode()

    def read(self, ref: Any, depth: int) -> Any:
        self.spend(_VALUE_COST)
        is_map, is_vector = ref.IsMap, ref.IsVector or ref.IsTypedVector or ref.IsFixedTypedVector
        if depth < 1 and (is_vector or ref.IsString or ref.IsBlob):
            raise ValueError
        if is_map:
            entries = ref.AsMap
            keys = [self.text(key.AsKeyBytes) for key in entries.Keys]
            values = {key: self.read(item, depth - 1) for key, item in zip(keys, entries.Values, strict=True)}
            if len(values) < len(keys) or _special_key(values):
                raise ValueError
            return values
        if is_vector:
            items = ref.AsVector if ref.IsVector else ref.AsTypedVector if ref.IsTypedVector else None
            return [
                self.read(item, depth - 1) for item in (ref.AsFixedTypedVector if items is None else items)
            ]
        if ref.IsString or ref.IsKey:
            return self.text(ref.AsStringBytes)
        value = ref.Value
        if ref.IsBlob:
            return {_BLOB: self.text(b64encode(value))}
        return {_FLOAT: spell(value)} if ref.IsFloat and not math.isfinite(value) else value


def _special_key(value: Any) -> str | None:
    if isinstance(value, Mapping) and len(value) == 1:
        return next((key for key in (_BLOB, _FLOAT, _WHOLE) if key in value), None)
    return None


class _Builder(flexbuffers.Builder):  # type: ignore[misc]
    def _ReadKey(self, offset: int) -> Any:
        """Without copying the rest of the buffer for each key."""
        return self._buf[offset : self._buf.find(0, offset)]


def build(value: Any) -> bytes:
    """A FlexBuffer with the types that flatc gives to a JSON value."""
    try:
        if _special_key(value) == _WHOLE:
            data = b64decode(read_string(value[_WHOLE]), validate=True)
            verify_flexbuffer(data)
            return data
        builder = _Builder(share_strings=True)
        _add(builder, _checked(value, MAX_DEPTH))
    except ValueError as error:
        raise _as_fault(error) from None
    return bytes(builder.Finish())


def _checked(value: Any, depth: int) -> Any:
    """The value in Python's plain types. Keys are sorted, so that equal values give equal bytes."""
    special = _special_key(value)
    if type(value) is Word:
        return _parse(value)
    if special == _FLOAT:
        return literals.parse_float(read_string(value[_FLOAT]))
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise DecodeError("the integer does not fit 64 bits")
    if value is None or isinstance(value, int | float):
        return value
    if depth < 1:
        raise DecodeError(f"a FlexBuffer cannot nest more than {MAX_DEPTH} deep")
    if special == _BLOB:
        return b64decode(read_string(value[_BLOB]), validate=True)
    if isinstance(value, str):
        return read_string(value)
    if not isinstance(value, Mapping | list | tuple):
        raise unexpected("a JSON value", value)
    is_map, items = isinstance(value, Mapping), {}
    steps: Iterable[Any] = sorted(map(_read_key, value)) if is_map else range(len(value))
    for step in steps:
        try:
            items[step] = _checked(value[step], depth - 1)
        except ValueError as error:
            raise _as_fault(error).inside(step) from None
    return items if is_map else list(items.values())


def _add(builder: Any, value: Any) -> None:
    """Like the builder's own `Add`, which fails on keys beyond ASCII and on the largest numbers."""
    if type(value) is dict:
        with builder.Map():
            for key, item in value.items():
                builder.Key(key.encode())
                _add(builder, item)
    elif type(value) is list:
        with builder.Vector():
            for item in value:
                _add(builder, item)
    elif isinstance(value, int) and value >= 2**63:
        builder.UInt(value)
    elif isinstance(value, float) and _LARGEST_SINGLE < abs(value) < math.inf:
        builder.Float(value, 8)
    else:
        builder.Add(value)


def _read_key(key: Any) -> str:
    if "\0" in read_string(key):
        raise DecodeError("a key of a FlexBuffer cannot hold a NUL")
    return str(key)


def _as_fault(error: ValueError) -> DecodeError:
    return error if isinstance(error, DecodeError) else DecodeError(printable(str(error)))


def _parse(word: Word) -> int | float:
    if re.fullmatch(literals.INTEGER, word):
        return literals.parse_integer(word, Scalar.INT64 if word.startswith("-") else Scalar.UINT64)
    return literals.parse_float(word)
