"""A `Differ` compares two values or views of a mirror, field by field.

The walk follows the plan, so a field that is added to a schema is compared without a change here. It is
stricter than `==`: it tells -0.0 from 0.0, and an absent vector from an empty one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, assert_never

from pyschema import Table, UnknownMember, has_unknown_fields, is_absent
from pyschema.inspection.diff.differences import Change
from pyschema.inspection.diff.tolerance import EXACT, Tolerance
from pyschema.inspection.diff.value_text import MOST_ITEMS_SHOWN, change_text, value_text
from pyschema.runtime.json.flex import show
from pyschema.runtime.mirror.markers import Incomplete
from pyschema.runtime.plan.keys import key_field, key_of
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import exact
from pyschema.runtime.plan.numbers import Enumeration, Number, Real
from pyschema.runtime.plan.planner import plan_of
from pyschema.runtime.plan.records import Field, RecordPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, NestedBuffer, Vector

_ABSENT = object()
_UNKNOWN_FIELDS = "it has fields that this schema lacks"
_UNKNOWN_MEMBER = "it is a member of a union that this schema lacks"


class Pair(NamedTuple):
    """Two values to compare. `field` is the last field on the `path` to them, as `Table.field`."""

    kind: Kind
    old: Any
    new: Any
    path: str = ""
    field: str = ""


class FieldChange(NamedTuple):
    """How the two values of a pair differ. `change` is there if many numbers were compared."""

    pair: Pair
    text: str | None = None
    change: Change | None = None
    verb: str = ""
    """Says "added" or "removed" of an element that only one vector has, which is then the pair's `old`."""

    @property
    def detail(self) -> str:
        """Most changes in a graph are only counted, so values are not spelled out until they are shown."""
        if self.verb:
            return f"{self.verb} {value_text(self.pair.old, self.pair.kind)}"
        return self.text or change_text(self.pair.old, self.pair.new, self.pair.kind)


class Differ:
    """Finds the fields in which two values differ.

    Each step records the differences that it sees, and returns the pairs of values that lie deeper.

    Attributes:
        ignored: The fields, as `Table.field`, that are not compared.
        canonical: For some tables, by name, a function that gives the form in which they are compared.
        unknown: By path, why a table or union could not be compared whole: its schema does not list it all.
        searches_ignored: Whether such content is looked for in ignored fields too.
    """

    def __init__(
        self,
        tolerance: Tolerance = EXACT,
        ignored: Collection[str] = (),
        canonical: Mapping[str, Callable[[Any], Any]] | None = None,
    ) -> None:
        self.tolerance = tolerance
        self.ignored = ignored
        self.canonical = canonical or {}
        self.unknown: dict[str, str] = {}
        self.searches_ignored = True
        self._found: list[FieldChange] = []
        self._fields: dict[RecordPlan, list[tuple[str, Field, str]]] = {}

    def changes(self, old: object, new: object) -> list[FieldChange]:
        """Find the changes between two tables of one class, in the order of the schema."""
        return self.changes_in([] if old is new is None else [Pair(plan_of(type(old)), old, new)])

    def changes_in(self, pairs: Iterable[Pair]) -> list[FieldChange]:
        """Find the changes in each of the pairs in turn."""
        self._found = []
        # A stack takes the place of recursion, because tables may nest deeper than Python's calls can.
        stack = [iter(pairs)]
        while stack:
            pair = next(stack[-1], None)
            if pair is None:
                stack.pop()
            elif inner := self._step(pair):
                stack.append(iter(inner))
        return self._found

    def _add(self, pair: Pair, detail: str, change: Change | None = None) -> None:
        self._found.append(FieldChange(pair, detail, change))

    def _add_if(self, differs: bool, pair: Pair) -> tuple[()]:
        if differs:
            self._found.append(FieldChange(pair))
        return ()

    def _step(self, pair: Pair) -> Iterable[Pair]:
        kind, old, new = exact(pair.kind), pair.old, pair.new
        if isinstance(kind, RecordPlan):
            is_lone = old is None or new is None
            return self._add_if(old is not new, pair) if is_lone else self._records(kind, pair)
        if isinstance(kind, UnionPlan):
            return self._members(kind, pair)
        if isinstance(kind, (Number, Text)):
            return self._add_if(not self._same_leaf(kind, old, new), pair)
        if is_absent(old) or is_absent(new):
            return self._add_if(is_absent(old) != is_absent(new), pair)
        if isinstance(kind, NestedBuffer):
            return self._nested(kind, pair)
        if isinstance(kind, (Vector, FixedArray)):
            return self._vectors(kind.element, pair)
        assert_never(kind)

    def _same_leaf(self, kind: Kind, old: Any, new: Any) -> bool:
        if old is None or new is None:
            return old is new
        return self.tolerance.admits(float(old), float(new)) if isinstance(kind, Real) else bool(old == new)

    def _records(self, plan: RecordPlan, pair: Pair) -> list[Pair]:
        old, new = pair.old, pair.new
        is_marked = isinstance(old, Incomplete) or isinstance(new, Incomplete)
        if is_marked and (has_unknown_fields(old, deep=False) or has_unknown_fields(new, deep=False)):
            self.unknown[pair.path] = _UNKNOWN_FIELDS
        if canonical := self.canonical.get(plan.name):
            old, new = canonical(old), canonical(new)
        prefix, inner = f"{pair.path}." if pair.path else "", []
        for attr, field, title in self._fields.get(plan) or self._list_fields(plan):
            ours, theirs = getattr(old, attr), getattr(new, attr)
            if field.tag is None and _are_plainly_equal(ours, theirs):
                continue
            if title not in self.ignored:
                inner.append(Pair(field.kind, ours, theirs, prefix + field.name, title))
            elif self.searches_ignored and not field.kind.is_inline and has_unknown_fields([ours, theirs]):
                self.unknown[prefix + field.name] = _UNKNOWN_FIELDS
        return inner

    def _list_fields(self, plan: RecordPlan) -> list[tuple[str, Field, str]]:
        fields = (plan.resolved() if isinstance(plan, TablePlan) else plan).fields
        self._fields[plan] = [(field.attr, field, f"{plan.name}.{field.name}") for field in fields]
        return self._fields[plan]

    def _members(self, union: UnionPlan, pair: Pair) -> Iterable[Pair]:
        _, old, new, path, field = pair
        ours, theirs = union.case_of_value(old), union.case_of_value(new)
        if ours is not None and ours is theirs:
            return self._step(Pair(ours.kind, old, new, path, field))
        if ours and theirs and isinstance(old, str) and isinstance(new, str):
            self._add(pair, f"{ours.name} {value_text(old, union)} -> {theirs.name} {value_text(new, union)}")
            return ()
        if isinstance(old, UnknownMember) and old == new:
            self.unknown[path] = _UNKNOWN_MEMBER
        return self._add_if(bool(ours or theirs or old != new), pair)

    def _nested(self, kind: NestedBuffer, pair: Pair) -> Iterable[Pair]:
        return [pair._replace(kind=kind.root)]

    def _vectors(self, element: Kind, pair: Pair) -> Iterable[Pair]:
        old, new = pair.old, pair.new
        if isinstance(pair.kind, Vector) and pair.kind.is_flexbuffer:
            self._flexbuffers(pair, show(bytes(old)), show(bytes(new)), pair.path)
            return ()
        if isinstance(pair.kind, Vector) and (key := key_field(element)):
            return self._by_key(element, key, pair)
        if isinstance(element, Number) and max(len(old), len(new)) <= MOST_ITEMS_SHOWN:
            alike = (self._same_leaf(element, *items) for items in zip(old, new, strict=True))
            return self._add_if(len(old) != len(new) or not all(alike), pair)
        if isinstance(element, Number) and not isinstance(element, Enumeration):
            self._numbers(element, pair)
            return ()
        return self._by_position(element, pair)

    def _flexbuffers(self, pair: Pair, old: Any, new: Any, path: str) -> None:
        """Compare the values at `path` within a pair of FlexBuffers."""
        if isinstance(old, dict) and isinstance(new, dict):
            for key in old | new:
                self._flexbuffers(pair, old.get(key, _ABSENT), new.get(key, _ABSENT), f"{path}[{key!r}]")
        elif isinstance(old, list) and isinstance(new, list):
            for index, (ours, theirs) in enumerate(zip_longest(old, new, fillvalue=_ABSENT)):
                self._flexbuffers(pair, ours, theirs, f"{path}[{index}]")
        elif type(old) is not type(new) or not (
            self.tolerance.admits(old, new) if type(old) is float else old == new
        ):
            self._add(pair._replace(path=path), f"{_flexbuffer_text(old)} -> {_flexbuffer_text(new)}")

    def _numbers(self, element: Number, pair: Pair) -> None:
        from pyschema.inspection.diff.arrays import as_array, change_between, first_change, same_bits

        common = min(len(pair.old), len(pair.new))
        if len(pair.old) != len(pair.new):
            self._add(pair, f"{len(pair.old):,} -> {len(pair.new):,} elements")
        old, new = (as_array(numbers, element.code)[:common] for numbers in (pair.old, pair.new))
        tolerance = self.tolerance if isinstance(element, Real) else EXACT
        if change := change_between(old, new, tolerance):
            at = first_change(old, new, tolerance)
            self._add(pair, f"{change}; first at [{at}]: {change_text(old[at], new[at], element)}", change)
        elif tolerance == EXACT and not same_bits(old, new):
            self._add(pair, "the signs of zeros or the bits of NaNs differ")

    def _suspects(self, element: Kind, pair: Pair, common: int) -> Iterable[int]:
        """Return the indices below `common` at which two vectors may differ."""
        return range(common)

    def _by_position(self, element: Kind, pair: Pair) -> Iterator[Pair]:
        _, old, new, path, field = pair
        common = min(len(old), len(new))
        for index in self._suspects(element, pair, common):
            yield Pair(element, old[index], new[index], f"{path}[{index}]", field)
        for verb, longer in (("removed", old), ("added", new)):
            for index in range(common, len(longer)):
                lone = Pair(element, longer[index], None, f"{path}[{index}]", field)
                self._found.append(FieldChange(lone, verb=verb))

    def _by_key(self, element: Kind, key: Field, pair: Pair) -> Iterator[Pair]:
        old, new = _identified(key, pair.old), _identified(key, pair.new)
        if [name for name in old if name in new] != [name for name in new if name in old]:
            self._add(pair, "the elements are in another order")
        for identity, item in (old | new).items():
            step = f"{key.name}={value_text(getattr(item, key.attr), key.kind)}"
            path = f"{pair.path}[{step} #{identity[1]}]" if identity[1] > 1 else f"{pair.path}[{step}]"
            items = Pair(element, old.get(identity), new.get(identity), path, pair.field)
            if identity in old and identity in new:
                yield items
            else:
                self._add(items, f"{'added' if identity in new else 'removed'} {value_text(item, element)}")


def _flexbuffer_text(value: object) -> str:
    return "absent" if value is _ABSENT else "null" if value is None else value_text(value)


def _are_plainly_equal(old: Any, new: Any) -> bool:
    """A quick test that spares most fields a step of their own. `==` cannot tell 0.0 from -0.0."""
    cls = type(old)
    if cls is list:
        return type(new) is list and bool(old) and type(old[0]) is int and old == new
    is_plain = cls is int or cls is str or (cls is float and old != 0)
    return bool(old == new) if is_plain else old is new and not isinstance(old, Table)


def _identified(key: Field, items: Sequence[object]) -> dict[tuple[object, int], object]:
    """Index the elements by their key and by which use of that key they are, counted from 1."""
    uses: Counter[object] = Counter()
    found = {}
    for item in items:
        value = key_of(key, item)
        uses[value] += 1
        found[value, uses[value]] = item
    return found
