"""Assignments through a writable view. Nothing moves, so all else in and after the buffer is kept.

An assignment to a dataclass leaves the old value with whoever holds it, and a swap relies on that. An
assignment in place destroys the old value, so each struct and vector that a view hands out is tracked.
"""

from __future__ import annotations

import ctypes
import enum
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from librt.strings import BytesWriter

from pyschema.errors import DecodeError, EncodeError, Error
from pyschema.runtime.binary.buffer import open_buffer
from pyschema.runtime.binary.walk import Walk
from pyschema.runtime.mirror.markers import unmarked
from pyschema.runtime.plan import keys
from pyschema.runtime.plan.kind import Kind, Lazy
from pyschema.runtime.plan.numbers import Number
from pyschema.runtime.plan.records import Field, TablePlan
from pyschema.runtime.plan.vectors import BytesVector, NestedBuffer, Vector, as_list, pack_numbers
from pyschema.runtime.views.records import NOT_STORED, REWRITE, materialize
from pyschema.support.lazy import import_lazily

if TYPE_CHECKING:
    from pyschema.runtime.views import checked_arrays

import_lazily(globals(), checked_arrays="pyschema.runtime.views.checked_arrays")

_READ_ONLY = "this view is read-only; view(buffer, writable=True) gives one that edits the buffer in place"
_REORDERS = f"changing a key could leave its vector unsorted, where readers search it; {REWRITE}"
_SHARED = f"the buffer stores this once for several holders, so all of them would change; {REWRITE}"
_NOT_IN_PLACE = f"only numbers, enums, structs and vectors of them can be assigned in place; {REWRITE}"
_REPLACED = "this is the old value of something that has been assigned to; read it from the view again"
_IN_USE = (
    "a memoryview or plain array over this field is still in use, and would change with it; "
    "keep a copy of that instead, or assign to the slice [:] of the field"
)


class NotWritable(Error, TypeError):
    """A writable view was asked of memory that cannot be written."""


def writable_memory(data: Any) -> memoryview:
    memory = memoryview(data)
    if memory.readonly or not memory.c_contiguous:
        raise NotWritable(
            f"a writable view needs writable memory in one piece, which this {type(data).__name__} is not; "
            "pass a bytearray, or an mmap that was opened for writing"
        )
    return memory


class Loan:
    """The memory of a struct or vector, which all views of that part read."""

    def __init__(self, memory: memoryview, kind: Kind, refusal: str) -> None:
        self.key = *_address_and_size(memory), kind
        self.buffer = open_buffer(memory, None, True)
        self.refusal = refusal
        """Why the part cannot change; empty if it can."""
        self.parts: WeakValueDictionary[int, Any] = WeakValueDictionary()
        """By `id`, the loans of its own parts, or else the arrays over its numbers."""

    def recall(self, refusal: str) -> None:
        """Leave the holders with a copy of the value, which is about to be overwritten."""
        _loans.pop(self.key, None)
        self.buffer.release(memoryview(bytearray(self.buffer.memory(0, self.buffer.end))))
        self.refusal = refusal
        for part in list(self.parts.values()):
            part.recall(refusal)


# These go by address, because several views may edit one buffer.
_loans: WeakValueDictionary[tuple[int, int, Kind], Loan] = WeakValueDictionary()
_raw_arrays: WeakValueDictionary[tuple[int, int], Any] = WeakValueDictionary()
"""Each lives as long as any array or memoryview that was made from it."""


def _address_and_size(memory: memoryview) -> tuple[int, int]:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory)) if memory else 0, len(memory)


def _refusal(part: Lazy, step: object, position: int) -> str:
    """Say why a part's field or element at `step` cannot change, or give "". It lies at `position`."""
    key = None if part.holder is None else _key_of_elements(part.holder.kind)
    if key is not None and key.name == step:
        return _REORDERS
    if part.loan is not None:
        return str(part.loan.refusal)
    positions = [position, part.start]
    while part.holder is not None:
        positions += [part.buffer.start, part.holder.start]  # The first is for a nested buffer.
        part = part.holder
    buffer = part.buffer
    if buffer.shared_parts is None:
        assert isinstance(part.kind, TablePlan)
        walk, whole = Walk(maps=True), buffer.again()
        whole.allows_non_utf8 = True
        try:
            walk.through(whole, part.kind, buffer.is_size_prefixed)
        except DecodeError as error:
            return f"the buffer is damaged, so it is not known what else shares this part: {error}"
        buffer.shared_parts = set(walk.shared)
    return "" if buffer.shared_parts.isdisjoint(positions) else _SHARED


def _key_of_elements(kind: Kind) -> Field | None:
    return keys.key_field(kind.element) if isinstance(kind, Vector) else None


def lend(holder: Lazy, step: object, kind: Kind, position: int, size: int) -> Loan:
    new = Loan(holder.buffer.memory(position, size), kind, _refusal(holder, step, position))
    loan = _loans.setdefault(new.key, new)
    if holder.loan is not None:
        holder.loan.parts[id(loan)] = loan
    return loan


def lend_numbers(holder: Lazy, step: object, kind: Vector, start: int, count: int) -> object:
    """Hand out a vector of numbers as an array, or as a memoryview if it is a `bytes` field."""
    memory = holder.buffer.memory(start, count * kind.element.size)
    raw = checked_arrays.frombuffer(memory, "B")
    if memory:
        raw = _raw_arrays.setdefault(_address_and_size(memory), raw)
    refusal = (
        "a FlexBuffer can only be assigned whole" if kind.is_flexbuffer else _refusal(holder, step, start)
    )
    if isinstance(kind, BytesVector):
        return raw.data.toreadonly() if refusal else raw.data
    return checked_arrays.checked_array(raw, lend(holder, step, kind, start, len(memory)), kind, refusal)


def _replace(memory: memoryview, kind: Kind, data: bytes | memoryview, value: object) -> None:
    """Overwrite a part with the data of a value. Its loan ends, unless that value is the part itself.

    Raw memory cannot be left with the old value, so it stops the edit.
    """
    if not isinstance(kind, Number) and memory:
        key, is_same = _address_and_size(memory), memory == data
        loan, part = _loans.get((*key, kind)), getattr(value, "__state__", value)
        if loan is not None and not (is_same and loan is getattr(part, "loan", None)):
            loan.recall(_REPLACED)
        if key in _raw_arrays and not is_same:
            raise EncodeError(_IN_USE)
    memory[:] = data


def assign_field(record: Any, field: Field, value: object) -> None:
    """Assign to a field of a `parts.RecordState`."""
    if not record.buffer.is_writable():
        raise AttributeError(f"{record.plan.name}.{field.attr}: {_READ_ONLY}")
    try:
        try:
            _replace_field(record, field, value)
        except EncodeError:
            if not reads_as(record.get(field), value):
                raise
    except (DecodeError, EncodeError) as error:
        raise record.located(error.inside(field.name)) from None


def _replace_field(record: Any, field: Field, value: object) -> None:
    kind, place = field.kind, record.locate(field)
    is_run = isinstance(kind, Vector) and kind.element.is_inline and not isinstance(kind, NestedBuffer)
    if not (kind.is_inline or is_run):
        raise EncodeError(_NOT_IN_PLACE)
    if record.start and not place:
        raise EncodeError(NOT_STORED)
    start, count = kind.locate(record.buffer, place) if isinstance(kind, Vector) else (0, 0)
    if refusal := _refusal(record, field.name, start):
        raise EncodeError(refusal)
    if isinstance(kind, Vector):
        data = pack_numbers(kind.element, value, isinstance(kind, BytesVector))
        if _key_of_elements(kind) and keys.order_to_write(kind.element, as_list(value, "a list")):
            raise EncodeError(_REORDERS)
        _check_length(count, len(data) // kind.element.size)
        if kind.is_flexbuffer:
            kind.check_flexbuffer(data)
    else:
        data = _stored(kind, value)
    _replace(record.buffer.memory(start or place, len(data)), kind, data, value)


def assign_elements(vector: Any, indices: slice, values: object) -> None:
    """Assign all of the values to a slice of a `parts.VectorView`, or none."""
    if not vector.buffer.is_writable():
        raise TypeError(_READ_ONLY)
    try:
        _replace_elements(vector, range(len(vector))[indices], values)
    except EncodeError as error:
        if not reads_as(vector[indices], values):
            raise vector.located(error) from None


def _replace_elements(vector: Any, indices: range, values: object) -> None:
    buffer, element, key = vector.buffer, vector.element, _key_of_elements(vector.kind)
    if refusal := _refusal(vector, None, 0) if element.is_inline else _NOT_IN_PLACE:
        raise EncodeError(refusal)
    items = as_list(values, "a list")
    _check_length(len(indices), len(items))
    changes = []
    for index, item in zip(indices, items, strict=True):
        position = vector.start + index * element.size
        try:
            changes.append((buffer.memory(position, element.size), element, _stored(element, item), item))
            if key and keys.key_of(key, item) != keys.key_of(key, element.load(buffer, position)):
                raise EncodeError(_REORDERS)
        except EncodeError as error:
            raise error.inside(index) from None
    for change in changes:
        _replace(*change)


def _stored(kind: Kind, value: object) -> bytes:
    out = BytesWriter()
    kind.store(out, value)
    return out.getvalue()


def _check_length(stored: int, given: int) -> None:
    if given != stored:
        raise EncodeError(f"expected {stored} elements, found {given}; a length cannot change in place")


def reads_as(part: Any, value: Any) -> bool:
    """Tell whether a part of a view is this value already, so that assigning it has nothing to change."""
    part, value = materialize(part), materialize(value)
    if is_dataclass(part):
        return unmarked(type(part)) is unmarked(type(value)) and all(
            reads_as(getattr(part, field.name), getattr(value, field.name)) for field in fields(part)
        )
    if isinstance(part, list):
        is_list = isinstance(value, Sequence) and not isinstance(value, str)
        return is_list and len(part) == len(value) and all(map(reads_as, part, value))
    if isinstance(value, float):  # Unlike ==, this tells -0.0 from 0.0, and takes NaN for NaN.
        return isinstance(part, float) and part.hex() == value.hex()
    is_union_member = isinstance(part, str) and hasattr(part, "__wire__")
    if (is_union_member or isinstance(value, enum.Enum)) and type(part) is not type(value):
        return False
    return bool(part == value)
