"""Assignments through a writable view. Nothing moves, so all else in and after the buffer is kept."""

from __future__ import annotations

from typing import Any

from librt.strings import BytesWriter

from pyschema.errors import EncodeError, Error
from pyschema.runtime.buffer import Buffer
from pyschema.runtime.plan import keys
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Number
from pyschema.runtime.plan.records import Field
from pyschema.runtime.plan.vectors import BytesVector, NestedBuffer, Vector, as_list, pack_numbers, store_run

READ_ONLY = "this view is read-only; view(buffer, writable=True) gives one that edits the buffer in place"

_REWRITE = "to do that, read the buffer with from_bytes and write it again"
_NOT_IN_PLACE = f"only numbers, enums, structs and vectors of them can be assigned in place; {_REWRITE}"


class NotWritable(Error, TypeError):
    """A writable view was asked of memory that cannot be written."""


def memory_of(data: Any, writable: bool) -> memoryview:
    memory = memoryview(data)
    if not writable:
        return memory.toreadonly()
    if memory.readonly or not memory.c_contiguous:
        raise NotWritable(
            f"a writable view needs writable memory in one piece, which this {type(data).__name__} is not; "
            "pass a bytearray, or an mmap that was opened for writing"
        )
    return memory


def assign_field(buffer: Buffer, field: Field, place: int, value: object, is_element: bool) -> None:
    """`place` is 0 if the field is not stored. `is_element` says whether its record is in a vector."""
    kind = field.kind
    is_run = isinstance(kind, Vector) and kind.element.is_inline and not isinstance(kind, NestedBuffer)
    if not (kind.is_inline or is_run):
        raise EncodeError(_NOT_IN_PLACE)
    if not place:
        raise EncodeError(
            "the buffer does not store this field (writers leave out one that has its default value), "
            f"so there is no room to assign it in place; {_REWRITE}"
        )
    if isinstance(kind, Vector):
        _assign_vector(buffer, kind, place, value)
        return
    data = _stored(kind, value)
    if field.declaration.key and is_element and data != buffer.copy(place, len(data)):
        raise _reorders()
    buffer.memory(place, len(data))[:] = data


def _assign_vector(buffer: Buffer, kind: Vector, place: int, value: object) -> None:
    start, count = kind.locate(buffer, place)
    element = kind.element
    if isinstance(element, Number):
        data = pack_numbers(element, value, isinstance(kind, BytesVector))
    else:
        items, out = as_list(value, "a list"), BytesWriter()
        store_run(out, element, items)
        if keys.order_to_write(element, items) is not None:
            raise _reorders()
        data = out.getvalue()
    _check_length(count, len(data) // element.size)
    if kind.is_flexbuffer:
        kind.check_flexbuffer(data)
    buffer.memory(start, len(data))[:] = data


def assign_elements(
    buffer: Buffer, kind: Kind, element: Kind, start: int, indices: list[int], values: object
) -> None:
    """Assign all of the values, or none."""
    if not element.is_inline:
        raise EncodeError(_NOT_IN_PLACE)
    items = as_list(values, "a list")
    _check_length(len(indices), len(items))
    key = keys.key_field(element) if isinstance(kind, Vector) else None
    changes = {}
    for index, item in zip(indices, items, strict=True):
        position = start + index * element.size
        try:
            changes[position] = _stored(element, item)
            if key and keys.key_of(key, item) != keys.key_of(key, element.load(buffer, position)):
                raise _reorders()
        except EncodeError as error:
            raise error.inside(index) from None
    for position, data in changes.items():
        buffer.memory(position, len(data))[:] = data


def _stored(kind: Kind, value: object) -> bytes:
    out = BytesWriter()
    kind.store(out, value)
    return out.getvalue()


def _check_length(stored: int, given: int) -> None:
    if given != stored:
        raise EncodeError(f"expected {stored} elements, found {given}; a length cannot change in place")


def _reorders() -> EncodeError:
    return EncodeError(f"changing a key could leave its vector unsorted, where readers search it; {_REWRITE}")
