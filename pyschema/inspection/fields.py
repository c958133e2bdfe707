"""Comparing two values of a mirror field by field.

The walk goes by the classes' own lists of fields, so a field that is added to a schema is compared without a
change here. It is stricter than `==`: it tells -0.0 from 0.0 and an absent vector from an empty one.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any, NamedTuple

from pyschema import UnknownMember, has_unknown_fields, is_absent
from pyschema.inspection.tolerance import Tolerance

_PLAIN = frozenset({int, bool, str, type(None)})
_MOST_ITEMS_SHOWN = 16
_LONGEST_TEXT = 200
_SHOWN_BEFORE_A_CHANGE = 30

_Path = list[str | int]


class FieldChange(NamedTuple):
    """A value that differs. `path` leads to it, and `field` is the last field on the way: `Table.field`."""

    path: str
    field: str
    old: object
    new: object

    @property
    def detail(self) -> str:
        old, new = self.old, self.new
        if isinstance(old, str | bytes) and isinstance(new, str | bytes):
            old, new = from_first_change(old, new)
        return f"{value_text(old)} -> {value_text(new)}"


class FieldWalk:
    """Finds the fields in which two values differ.

    Attributes:
        ignored: The fields, as `Table.field`, that are not compared.
        canonical: For some tables, by name, a function that gives the form in which they are compared.
        unknown: The path of each table or union that was met with content which its schema does not list.
            Such content cannot be compared.
        searches_ignored: Whether such content is looked for in ignored fields too.
    """

    def __init__(
        self, ignored: Collection[str] = (), canonical: Mapping[str, Callable[[Any], Any]] | None = None
    ) -> None:
        self.ignored = ignored
        self.canonical = canonical or {}
        self.unknown: list[str] = []
        self.searches_ignored = True
        self._fields: dict[type, list[tuple[str, str, bool]]] = {}
        self._changes: list[FieldChange] = []

    def changes(self, old: object, new: object) -> list[FieldChange]:
        """The changes in the order of the schema. Vectors of tables are paired by position."""
        self._changes = []
        self._compare(old, new, [], "")
        return self._changes

    def _compare(self, old: Any, new: Any, path: _Path, field: str) -> None:
        if hasattr(old, "__dataclass_fields__") and type(old).__name__ == type(new).__name__:
            self._compare_tables(old, new, path)
        elif isinstance(old, list) and isinstance(new, list) and old and new:
            self._compare_vectors(old, new, path, field)
        elif not _same_leaf(old, new):
            self._changes.append(FieldChange(_path_text(path), field, old, new))

    def _compare_tables(self, old: Any, new: Any, path: _Path) -> None:
        if (
            has_unknown_fields(old, deep=False)
            or has_unknown_fields(new, deep=False)
            or isinstance(old, UnknownMember)
        ):
            self.unknown.append(_path_text(path))
        if canonical := self.canonical.get(type(old).__name__):
            old, new = canonical(old), canonical(new)
        for name, field, is_ignored in self._fields.get(type(old)) or self._list_fields(type(old)):
            ours, theirs = getattr(old, name), getattr(new, name)
            if type(ours) in _PLAIN and type(ours) is type(theirs) and ours == theirs:
                continue
            path.append(name)
            if not is_ignored:
                self._compare(ours, theirs, path, field)
            elif self.searches_ignored:
                self._find_unknown(ours, path)
                self._find_unknown(theirs, path)
            path.pop()

    def _list_fields(self, table: type) -> list[tuple[str, str, bool]]:
        names = [(each.name, f"{table.__name__}.{each.name}") for each in fields(table)]
        self._fields[table] = [(name, field, field in self.ignored) for name, field in names]
        return self._fields[table]

    def _compare_vectors(self, old: list[Any], new: list[Any], path: _Path, field: str) -> None:
        if isinstance(old[0], int | str) and old == new:
            return
        is_short = max(len(old), len(new)) <= _MOST_ITEMS_SHOWN
        if is_short and isinstance(old[0], int | float | str):
            if len(old) != len(new) or not all(map(_same_leaf, old, new)):
                self._changes.append(FieldChange(_path_text(path), field, old, new))
            return
        if len(old) != len(new):
            self._changes.append(FieldChange(f"{_path_text(path)}, length", field, len(old), len(new)))
        for index, (ours, theirs) in enumerate(zip(old, new, strict=False)):
            path.append(index)
            self._compare(ours, theirs, path, field)
            path.pop()

    def _find_unknown(self, value: Any, path: _Path) -> None:
        if is_dataclass(value):
            if has_unknown_fields(value, deep=False):
                self.unknown.append(_path_text(path))
            for name, _, _ in self._fields.get(type(value)) or self._list_fields(type(value)):
                if type(child := getattr(value, name)) not in _PLAIN:
                    self._find_unknown(child, [*path, name])
        elif isinstance(value, list) and value and is_dataclass(value[0]):
            for index, item in enumerate(value):
                self._find_unknown(item, [*path, index])


def _same_leaf(old: Any, new: Any) -> bool:
    if old is new:
        return True
    if isinstance(old, float) and isinstance(new, float):
        return Tolerance().admits(old, new)
    if hasattr(old, "dtype") or hasattr(new, "dtype"):
        return is_absent(old) == is_absent(new) and memoryview(old).tobytes() == memoryview(new).tobytes()
    return bool(old == new) and is_absent(old) == is_absent(new)


def _path_text(path: _Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def from_first_change(old: Any, new: Any) -> tuple[Any, Any]:
    """Two long texts without most of what they start with alike, so that a short excerpt shows the change."""
    if max(len(old), len(new)) <= _LONGEST_TEXT:
        return old, new
    pairs = enumerate(zip(old, new, strict=False))
    alike = next((at for at, (ours, theirs) in pairs if ours != theirs), min(len(old), len(new)))
    if (start := alike - _SHOWN_BEFORE_A_CHANGE) <= 0:
        return old, new
    dots = "..." if isinstance(old, str) else b"..."
    return dots + old[start:], dots + new[start:]


def value_text(value: Any) -> str:
    """A field's value on one line. A long one is cut short."""
    if is_absent(value):
        return "absent"
    if isinstance(value, Enum):
        return value.name or str(value.value)
    if is_dataclass(value):
        stored = ((each.name, getattr(value, each.name)) for each in fields(value))
        shown = (f"{name}={value_text(child)}" for name, child in stored if not is_absent(child))
        text = f"{type(value).__name__}({', '.join(shown)})"
    elif isinstance(value, list) or getattr(value, "dtype", None) is not None:
        items = value[:_MOST_ITEMS_SHOWN]
        texts = list(map(value_text, items if isinstance(items, list) else items.tolist()))
        text = f"[{', '.join(texts)}{', ...' * (len(value) > len(texts))}]"
    elif isinstance(value, bytes | memoryview):
        text = repr(bytes(value[:_LONGEST_TEXT]))
    else:
        text = repr(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."
