"""These functions turn FlexBuffers into JSON values, and back.

What JSON has no form for is an object with one key: `$blob`, `$float` or, for a whole buffer, `$flexbuffer`.
"""

from __future__ import annotations

import math
import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any, Final

from pyschema.errors import DataError, EncodeError
from pyschema.model import Scalar
from pyschema.runtime.flex.reader import FIELD_LIMITS, read, verify_flexbuffer
from pyschema.runtime.flex.writer import Writer
from pyschema.runtime.json.floats import spell
from pyschema.runtime.json.scalars import Word, as_fault, read_float, read_string
from pyschema.runtime.plan.numbers import Real
from pyschema.support import literals

_BLOB: Final = "$blob"
_FLOAT: Final = "$float"
_WHOLE: Final = "$flexbuffer"
_DOUBLE: Final = Real(Scalar.FLOAT64)


def show(data: bytes) -> object:
    """Return the JSON value of a FlexBuffer that has been verified."""
    try:
        # Shared offsets could make the JSON of a few bytes any size.
        value = _shown(read(data, FIELD_LIMITS._replace(decoded_bytes=32 * len(data) + 65536)))
    except DataError:
        value = None
    return {_WHOLE: b64encode(data).decode()} if value is None else value  # A null would be an absent field.


def _shown(value: object) -> object:
    if isinstance(value, dict):
        if _special_key(value):
            raise EncodeError("the map would be taken for another value")
        return {key: _shown(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shown(item) for item in value]
    if isinstance(value, bytes):
        return {_BLOB: b64encode(value).decode()}
    return {_FLOAT: spell(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _special_key(value: Any) -> object:
    key = next(iter(value)) if isinstance(value, (dict, Mapping)) and len(value) == 1 else None
    return key if key in (_BLOB, _FLOAT, _WHOLE) else None


def build(value: Any) -> bytes:
    """Make a FlexBuffer with the types that flatc gives to a JSON value."""
    try:
        if _special_key(value) != _WHOLE:
            return Writer(FIELD_LIMITS.depth).root(_meant(value, FIELD_LIMITS.depth))
        data = b64decode(read_string(value[_WHOLE]), validate=True)
        verify_flexbuffer(data)
        return data
    except ValueError as error:
        raise as_fault(error) from None


def _meant(value: Any, depth: int, step: str | int = "") -> object:
    """Return a value without words and special keys. What lies too deep is left for the writer to refuse."""
    try:
        if type(value) is Word and re.fullmatch(literals.INTEGER, value):
            return literals.parse_integer(value, Scalar.INT64 if value.startswith("-") else Scalar.UINT64)
        if type(value) is Word:
            return read_float(_DOUBLE, value)
        if isinstance(value, (list, tuple)) and depth:
            return [_meant(item, depth - 1, index) for index, item in enumerate(value)]
        if (special := _special_key(value)) == _BLOB:
            return b64decode(read_string(value[_BLOB]), validate=True)
        if special == _FLOAT:
            return read_float(_DOUBLE, read_string(value[_FLOAT]))
        if isinstance(value, (dict, Mapping)) and depth:
            return {key: _meant(item, depth - 1, str(key)) for key, item in value.items()}
        return value
    except ValueError as error:
        raise as_fault(error).inside(step) from None
