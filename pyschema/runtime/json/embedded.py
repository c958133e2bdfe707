"""The bytes of some fields are a buffer of their own: a FlexBuffer, or a nested_flatbuffer kept as bytes.

JSON shows the value inside. Where building a buffer from that value would give other bytes, a note holds the
original ones, and they are used for as long as the value is unchanged.
"""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress

from pyschema.errors import DataError, DecodeError, EncodeError
from pyschema.runtime.binary.decode import decode
from pyschema.runtime.binary.encode import encode
from pyschema.runtime.json import flex
from pyschema.runtime.json.spelling import find_type
from pyschema.runtime.plan.records import Field, TablePlan


def _nested_root(field: Field) -> TablePlan | None:
    root = find_type(field, str(field.declaration.nested))
    return root if isinstance(root, TablePlan) else None


def _bytes_of(root: TablePlan, table: object) -> bytes:
    return encode(root, table, False, False, False, None, None)


def _open(field: Field, data: bytes) -> tuple[TablePlan | None, object, bytes]:
    """Return the plan if `data` holds a table, what it holds, and the bytes that this is written as."""
    if field.declaration.flexbuffer:
        value = flex.show(data)
        return None, value, flex.build(value)
    if root := _nested_root(field):
        with suppress(DataError):
            table = decode(root, data, False, True, False, None)
            return root, table, _bytes_of(root, table)
    return None, data, data


def show(field: Field, data: bytes) -> tuple[TablePlan | None, object, str]:
    """Return a plan and its table, or no plan and a JSON value or `data` itself; and any note."""
    root, value, rebuilt = _open(field, data)
    return root, value, "" if rebuilt == data else b64encode(data).decode()


def build(field: Field, value: object, read: Callable[[TablePlan, object], object]) -> bytes | None:
    """Return the buffer for a JSON value, or None if that lists its bytes. `read` gives a dict's table."""
    if field.declaration.flexbuffer:
        return None if isinstance(value, bytes | bytearray) or hasattr(value, "ndim") else flex.build(value)
    if isinstance(value, Mapping) and (root := _nested_root(field)):
        try:
            return _bytes_of(root, read(root, value))
        except EncodeError as error:
            raise DecodeError(str(error)) from None
    return None


def restore(field: Field, built: bytes, note: str) -> bytes:
    """Return the noted bytes if they hold the same value as those built from the JSON, else the latter."""
    try:
        original = b64decode(note, validate=True)
        return original if _open(field, original)[2] == built else built
    except ValueError:
        raise DecodeError("the note about this field in `$schema` is damaged", field.name) from None
