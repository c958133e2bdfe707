"""Comparing two files of one schema, value by value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyschema import UnknownMember, has_unknown_fields, is_absent
from pyschema.inspection.arrays import Array, change_between, first_change, same_bits
from pyschema.inspection.buffers.flexbuffer_changes import flexbuffer_changes
from pyschema.inspection.buffers.value_text import MOST_ITEMS_SHOWN, brief_text
from pyschema.inspection.buffers.verified import Reading, VerifiedBuffer, verified_buffers
from pyschema.inspection.differences import Comparison
from pyschema.inspection.fields import from_first_change
from pyschema.inspection.tolerance import Tolerance
from pyschema.runtime.binary.view import VectorView, view
from pyschema.runtime.buffer import open_buffer
from pyschema.runtime.plan.keys import key_field, key_of
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Enumeration, Number, Real
from pyschema.runtime.plan.records import Field, RecordPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, NestedBuffer, Vector
from pyschema.wording import counted

_UNKNOWN_FIELDS = "it has fields that this schema lacks; pass the newer schema"
_UNKNOWN_MEMBER = "it is a member of a union that this schema lacks; pass the newer schema"
_EXACT = Tolerance()
_SHORT = 1024
"""From this many bytes on, numpy compares them sooner than `memoryview` does."""


class VerifiedFile(NamedTuple):
    data: memoryview
    buffers: list[VerifiedBuffer]


class _Pair(NamedTuple):
    """Two values to compare. `group` is the last field on the way to them, as `Table.field`."""

    kind: Kind
    old: Any
    new: Any
    path: str
    group: str


def verified_file(data: bytes | memoryview, reading: Reading) -> VerifiedFile:
    return VerifiedFile(memoryview(data), verified_buffers(data, reading))


def compare_files(old: VerifiedFile, new: VerifiedFile, reading: Reading, tolerance: Tolerance) -> Comparison:
    """Raises `DecodeError` if shared vectors expand into more than the budget allows."""
    comparer = _Comparer(max(old.data, new.data, key=len), reading, tolerance)
    # A stack takes the place of recursion, because tables may nest deeper than Python's calls can.
    stack = [comparer.files(old, new, reading, "")]
    while stack:
        pair = next(stack[-1], None)
        if pair is None:
            stack.pop()
        elif inner := comparer.values(pair):
            stack.append(iter(inner))
    return comparer.found


class _Comparer:
    """Each method records the differences that it sees, and returns the pairs of values that lie deeper."""

    def __init__(self, larger: memoryview, reading: Reading, tolerance: Tolerance) -> None:
        self.found = Comparison()
        self._reading = reading
        self._tolerance = tolerance
        self._budget = open_buffer(larger, reading.limits, False)
        self._fields: dict[RecordPlan, list[tuple[str, Field, str]]] = {}

    def files(self, old: VerifiedFile, new: VerifiedFile, reading: Reading, path: str) -> Iterator[_Pair]:
        self.found.compare("number of buffers", len(old.buffers), len(new.buffers))
        is_stream = max(len(old.buffers), len(new.buffers)) > 1
        for number, (ours, theirs) in enumerate(zip(old.buffers, new.buffers, strict=False)):
            root = f"[{number}]" if is_stream else path
            # Equal bytes prove equality also of what the schema does not describe.
            if not _same_bytes(
                old.data[ours.start : ours.content_end], new.data[theirs.start : theirs.content_end]
            ):
                views = _root_view(old, ours, reading), _root_view(new, theirs, reading)
                yield _Pair(reading.root, *views, root, "")
            self._trailing(
                old.data[ours.content_end : ours.end], new.data[theirs.content_end : theirs.end], root
            )

    def values(self, pair: _Pair) -> Iterable[_Pair]:
        kind, old, new = pair.kind, pair.old, pair.new
        if isinstance(kind, UnionPlan):
            return self._members(kind, pair)
        if isinstance(kind, Number | Text) or is_absent(old) or is_absent(new):
            if not self._same_leaf(kind, old, new):
                self._changed(pair)
            return ()
        if isinstance(kind, RecordPlan):
            return self._records(kind, pair)
        if isinstance(kind, NestedBuffer):
            return self._nested(kind, pair)
        assert isinstance(kind, Vector | FixedArray)
        return self._vectors(kind.element, pair)

    def _same_leaf(self, kind: Kind, old: Any, new: Any) -> bool:
        if old is None or new is None:
            return old is new
        if isinstance(kind, Real):
            return self._tolerance.admits(float(old), float(new))
        return bool(old == new) if isinstance(kind, Number | Text) else is_absent(old) and is_absent(new)

    def _changed(self, pair: _Pair) -> None:
        old, new = pair.old, pair.new
        if isinstance(old, str) and isinstance(new, str):
            old, new = from_first_change(old, new)
        self._add(pair, f"{brief_text(pair.kind, old)} -> {brief_text(pair.kind, new)}")

    def _add(self, pair: _Pair, detail: str) -> None:
        self.found.add(pair.path, detail, group=pair.group)

    def _trailing(self, old: memoryview, new: memoryview, path: str) -> None:
        subject = f"{path}, bytes after the buffer" if path else "bytes after the buffer"
        if len(old) != len(new):
            self.found.add(subject, f"{len(old):,} -> {len(new):,} bytes")
        elif len(old) and (change := change_between(np.asarray(old), np.asarray(new), _EXACT)):
            self.found.add(subject, f"{change.changed:,} of {counted(len(old), 'byte')} differ", change)

    def _records(self, plan: RecordPlan, pair: _Pair) -> list[_Pair]:
        old, new = pair.old, pair.new
        if isinstance(plan, TablePlan) and (
            has_unknown_fields(old, deep=False) or has_unknown_fields(new, deep=False)
        ):
            self.found.cannot_compare(pair.path or plan.name, _UNKNOWN_FIELDS)
        if plan not in self._fields:
            self._fields[plan] = [(each.attr, each, f"{plan.name}.{each.name}") for each in plan.fields]
        prefix, inner = f"{pair.path}." if pair.path else "", []
        for attr, field, group in self._fields[plan]:
            ours, theirs = getattr(old, attr), getattr(new, attr)
            # Most fields are plain and equal, and are passed over here. `==` cannot tell 0.0 from -0.0.
            is_plain = type(ours) is int or type(ours) is str or (type(ours) is float and ours != 0)
            if not (ours is theirs or (is_plain and ours == theirs and field.tag is None)):
                inner.append(_Pair(field.kind, ours, theirs, prefix + field.name, group))
        return inner

    def _members(self, union: UnionPlan, pair: _Pair) -> list[_Pair]:
        old, new = pair.old, pair.new
        ours, theirs = union.case_of_value(old), union.case_of_value(new)
        if ours is not None and ours is theirs:
            return [pair._replace(kind=ours.kind)]
        if ours and theirs and isinstance(old, str) and isinstance(new, str):
            self._add(pair, f"{ours.name} {brief_text(union, old)} -> {theirs.name} {brief_text(union, new)}")
        elif ours or theirs or old != new:
            self._changed(pair)
        elif isinstance(old, UnknownMember):
            self.found.cannot_compare(pair.path, _UNKNOWN_MEMBER)
        return []

    def _nested(self, kind: NestedBuffer, pair: _Pair) -> Iterator[_Pair]:
        assert isinstance(kind.root, TablePlan)
        reading = self._reading._replace(root=kind.root, size_prefixed=False, check_identifier=False)
        buffers = [root.__state__.buffer for root in (pair.old, pair.new)]
        old, new = (buffer.memory(buffer.start, buffer.end - buffer.start) for buffer in buffers)
        self._budget.spend(min(len(old), len(new)), buffers[0].start)
        return self.files(verified_file(old, reading), verified_file(new, reading), reading, pair.path)

    def _vectors(self, element: Kind, pair: _Pair) -> Iterable[_Pair]:
        old, new = pair.old, pair.new
        if element.is_inline and not isinstance(old, list):
            self._budget.spend_on_bulk(min(len(old), len(new)) * element.size, 0)
            if _same_bytes(_stored_bytes(old), _stored_bytes(new)):
                return ()
        if isinstance(pair.kind, Vector) and pair.kind.is_flexbuffer:
            for path, detail in flexbuffer_changes(bytes(old), bytes(new), pair.path, self._tolerance):
                self.found.add(path, detail, group=pair.group)
            return ()
        if key := key_field(element) if isinstance(pair.kind, Vector) else None:
            return self._keyed(element, key, pair)
        if isinstance(element, Number) and max(len(old), len(new)) <= MOST_ITEMS_SHOWN:
            items = zip(old, new, strict=False)
            if len(old) != len(new) or not all(self._same_leaf(element, *both) for both in items):
                self._changed(pair)
            return ()
        if isinstance(element, Number) and not isinstance(element, Enumeration):
            self._numbers(element, pair)
            return ()
        return self._by_position(element, pair)

    def _numbers(self, element: Number, pair: _Pair) -> None:
        common = min(len(pair.old), len(pair.new))
        if len(pair.old) != len(pair.new):
            self._add(pair, f"{len(pair.old):,} -> {len(pair.new):,} elements")
        old, new = (np.asarray(numbers, element.code)[:common] for numbers in (pair.old, pair.new))
        tolerance = self._tolerance if isinstance(element, Real) else _EXACT
        if change := change_between(old, new, tolerance):
            at = first_change(old, new, tolerance)
            first = f"first at [{at}]: {brief_text(element, old[at])} -> {brief_text(element, new[at])}"
            self.found.add(pair.path, f"{change}; {first}", change, pair.group)
        elif tolerance == _EXACT and not same_bits(old, new):
            self._add(pair, "the signs of zeros or the bits of NaNs differ")

    def _by_position(self, element: Kind, pair: _Pair) -> Iterator[_Pair]:
        _, old, new, path, group = pair
        common = min(len(old), len(new))
        indices: Iterable[int] = range(common)
        if element.is_inline and isinstance(old, VectorView):
            ours, theirs = (
                np.frombuffer(_stored_bytes(each), f"V{element.size}", common) for each in (old, new)
            )
            indices = np.flatnonzero(ours != theirs).tolist()
        for index in indices:
            yield _Pair(element, old[index], new[index], f"{path}[{index}]", group)
        for verb, longer in (("removed", old), ("added", new)):
            for index in range(common, len(longer)):
                self.found.add(
                    f"{path}[{index}]", f"{verb} {brief_text(element, longer[index])}", group=group
                )

    def _keyed(self, element: Kind, key: Field, pair: _Pair) -> Iterator[_Pair]:
        old, new = _by_key(key, pair.old), _by_key(key, pair.new)

        def path_of(item: object, repeat: int) -> str:
            step = f"{key.name}={brief_text(key.kind, getattr(item, key.attr))}"
            return f"{pair.path}[{step} #{repeat}]" if repeat > 1 else f"{pair.path}[{step}]"

        if [each for each in old if each in new] != [each for each in new if each in old]:
            self._add(pair, "the elements are in another order")
        for identity, item in old.items():
            path = path_of(item, identity[1])
            if identity in new:
                yield _Pair(element, item, new[identity], path, pair.group)
            else:
                self.found.add(path, f"removed {brief_text(element, item)}", group=pair.group)
        for identity, item in new.items():
            if identity not in old:
                self.found.add(
                    path_of(item, identity[1]), f"added {brief_text(element, item)}", group=pair.group
                )


def _root_view(file: VerifiedFile, buffer: VerifiedBuffer, reading: Reading) -> object:
    data = file.data[buffer.start : buffer.end]
    return view(
        reading.root, data, reading.size_prefixed, False, reading.allow_non_utf8, False, reading.limits
    )


def _by_key(key: Field, items: Sequence[object]) -> dict[tuple[object, int], object]:
    """The elements by their key and by which use of that key they are, counted from 1."""
    uses: Counter[object] = Counter()
    found = {}
    for item in items:
        value = key_of(key, item)
        uses[value] += 1
        found[value, uses[value]] = item
    return found


def _stored_bytes(vector: VectorView | memoryview | Array) -> memoryview:
    """The bytes of a vector of numbers or structs, without a copy."""
    if isinstance(vector, VectorView):
        return vector.buffer.memory(vector.start, vector.length * vector.element.size)
    return vector if isinstance(vector, memoryview) else vector.view(np.uint8).data


def _same_bytes(old: memoryview, new: memoryview) -> bool:
    if len(old) != len(new):
        return False
    return old == new if len(old) < _SHORT else same_bits(np.asarray(old), np.asarray(new))
