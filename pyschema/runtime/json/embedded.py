"""Fields whose bytes are a buffer of their own: a FlexBuffer, or a nested_flatbuffer that is kept as bytes.

JSON shows the value inside. Where building a buffer from that value would give other bytes, a note holds the
original ones, and they are used for as long as the value is unchanged.
"""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from pyschema.errors import DataError, DecodeError, EncodeError
from pyschema.runtime.binary.decode import decode
from pyschema.runtime.binary.encode import encode
from pyschema.runtime.json.spelling import find_type
from pyschema.runtime.plan.records import Field, TablePlan
from pyschema.support.lazy import import_lazily

if TYPE_CHECKING:
    from pyschema.runtime.json import flex

import_lazily(globals(), flex="pyschema.runtime.json.flex")


def _nested_root(field: Field) -> TablePlan | None:
    root = find_type(field, str(field.declaration.nested))
    return root if isinstance(root, TablePlan) else None


def _bytes_of(root: TablePlan, table: object) -> bytes:
    return encode(root, table, False, False, False, None, None)


def show(
    field: Field, data: bytes, write: Callable[[TablePlan, object], object]
) -> tuple[object, str | None]:
    """The JSON value for `data`, and its note if it needs one. `write` gives a table's dict."""
    if field.declaration.flexbuffer:
        value = flex.show(data)
        is_exact = flex.build(value) == data
    elif opened := _open_nested(field, data):
        root, table, rebuilt = opened
        value, is_exact = write(root, table), rebuilt == data
    else:
        return list(data), None
    return value, None if is_exact else b64encode(data).decode()


def _open_nested(field: Field, data: bytes) -> tuple[TablePlan, object, bytes] | None:
    """The table and the bytes that it is written as, unless only the bytes can say all that is there."""
    if root := _nested_root(field):
        with suppress(DataError):
            table = decode(root, data, False, True, False, None)
            return root, table, _bytes_of(root, table)
    return None


def build(field: Field, value: object, read: Callable[[TablePlan, object], object]) -> bytes | None:
    """The buffer for a JSON value, or None if the value lists its bytes. `read` gives a dict's table."""
    if (
        field.declaration.flexbuffer
        and not isinstance(value, bytes | bytearray)
        and not hasattr(value, "ndim")
    ):
        return flex.build(value)
    if isinstance(value, Mapping) and (root := _nested_root(field)):
        try:
            return _bytes_of(root, read(root, value))
        except EncodeError as error:
            raise DecodeError(str(error)) from None
    return None


def restore(field: Field, built: bytes, note: str) -> bytes:
    """The noted bytes if they hold the same value as those that were built from the JSON, else the latter."""
    try:
        original = b64decode(note, validate=True)
        if field.declaration.flexbuffer:
            rebuilt = flex.build(flex.show(original))
        else:
            rebuilt = opened[2] if (opened := _open_nested(field, original)) else b""
    except ValueError:
        raise DecodeError("the note about this field in `$schema` is damaged", field.name) from None
    return original if rebuilt == built else built
