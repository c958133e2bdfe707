"""Fields whose bytes are a buffer of their own: a FlexBuffer, or a nested_flatbuffer that is kept as bytes.

JSON shows the value inside. Where building a buffer from that value would give other bytes, a note holds the
original ones, and they are used for as long as the value is unchanged.
"""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pyschema.errors import DataError, DecodeError, EncodeError
from pyschema.runtime.plan import FieldPlan, RecordPlan
from pyschema.runtime.text.names import find_type
from pyschema.runtime.text.scalars import in_form, read_numbers


def holds_bytes(field: FieldPlan) -> bool:
    return field.holds_buffer and field.kind == "scalar"


def _nested_root(field: FieldPlan) -> RecordPlan | None:
    root = find_type(field.owner, str(field.field.nested))
    return root if isinstance(root, RecordPlan) and not root.is_struct else None


def show(field: FieldPlan, data: bytes, write: Callable[[Any], Any]) -> tuple[Any, str | None]:
    """The JSON value for `data`, and its note if it needs one. `write` gives a table's dict."""
    if field.field.flexbuffer:
        from pyschema.runtime.text import flex

        value = flex.show(data)
        is_exact = flex.build(value) == data
    elif opened := _open_nested(field, data):
        value, is_exact = write(opened[0]), opened[1] == data
    else:
        return list(data), None
    return value, None if is_exact else b64encode(data).decode()


def _open_nested(field: FieldPlan, data: bytes) -> tuple[Any, bytes] | None:
    """The table and the bytes that it is written as, unless only the bytes can say all that is there."""
    if root := _nested_root(field):
        with suppress(DataError):
            table = root.cls.from_bytes(data)
            return table, table.to_bytes()
    return None


def read(field: FieldPlan, value: Any, read_table: Callable[[RecordPlan], Any]) -> Any:
    if field.field.flexbuffer and not isinstance(value, bytes | bytearray) and not hasattr(value, "ndim"):
        from pyschema.runtime.text import flex

        return in_form(field, flex.build(value))
    if isinstance(value, Mapping) and (root := _nested_root(field)):
        try:
            return in_form(field, read_table(root).to_bytes())
        except EncodeError as error:
            raise DecodeError(str(error)) from None
    return read_numbers(field, value)


def restore(field: FieldPlan, built: Any, note: str) -> Any:
    """The noted bytes if they hold the same value as those that were built from the JSON, else the latter."""
    try:
        original = b64decode(note, validate=True)
        if field.field.flexbuffer:
            from pyschema.runtime.text import flex

            rebuilt = flex.build(flex.show(original))
        else:
            rebuilt = (_open_nested(field, original) or (None, b""))[1]
    except ValueError:
        raise DecodeError("the note about this field in `$schema` is damaged", field.name) from None
    return in_form(field, original) if rebuilt == bytes(built) else built
