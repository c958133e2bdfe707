"""A value as short text on one line, in the schema's own names."""

from __future__ import annotations

from enum import Enum
from typing import Any, assert_never

from pyschema import Struct, Table, TagOnly, UnknownMember, is_absent
from pyschema.runtime.json.floats import shortest_single
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import exact
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Real
from pyschema.runtime.plan.planner import plan_of
from pyschema.runtime.plan.records import RecordPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, NestedBuffer, Vector

MOST_ITEMS_SHOWN = 16
_LONGEST_TEXT = 200
_SHOWN_BEFORE_A_CHANGE = 30
_LEVELS_SHOWN = 2


def value_text(value: object, kind: Kind | None = None, levels: int = _LEVELS_SHOWN) -> str:
    """Describe a value, leaving out what lies more than `levels` deep and the end of a long text.

    A table or struct knows its own `kind`. Anything else without one is shown as Python shows it.
    """
    if value is None:
        return "absent"
    if isinstance(value, Table | Struct):
        kind = plan_of(type(value))
    text = repr(value) if kind is None else _text(kind, value, levels)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


def change_text(old: object, new: object, kind: Kind | None = None) -> str:
    """Describe a change as `old -> new`. Long strings are shown from near the place where they part."""
    if isinstance(old, str) and isinstance(new, str) and max(len(old), len(new)) > _LONGEST_TEXT:
        pairs = enumerate(zip(old, new, strict=False))
        alike = next((at for at, (ours, theirs) in pairs if ours != theirs), min(len(old), len(new)))
        if (start := alike - _SHOWN_BEFORE_A_CHANGE) > 0:
            old, new = f"...{old[start:]}", f"...{new[start:]}"
    return f"{value_text(old, kind)} -> {value_text(new, kind)}"


def _text(kind: Kind, value: Any, levels: int) -> str:
    if is_absent(value) and not isinstance(value, str):
        return "absent"
    match kind := exact(kind):
        case Text():
            return repr(value[:_LONGEST_TEXT])
        case UnionPlan():
            return _member_text(kind, value, levels)
        case NestedBuffer():
            return _text(kind.root, value, levels)
        case RecordPlan():
            return f"{kind.name}({_fields_text(kind, value, levels) if levels else '...'})"
        case Vector() | FixedArray():
            shown = range(min(len(value), MOST_ITEMS_SHOWN) if levels else 0)
            items = [value_text(value[index], kind.element, levels - 1) for index in shown]
            return f"[{', '.join([*items, '...'] if len(value) > len(items) else items)}]"
        case Real():
            return repr(shortest_single(float(value)) if kind.size == 4 else float(value))
        case Boolean():
            return "true" if value else "false"
        case Integer() | Enumeration():
            return (value.name or str(value.value)) if isinstance(value, Enum) else str(value)
        case _:
            assert_never(kind)


def _fields_text(plan: RecordPlan, record: object, levels: int) -> str:
    texts = []
    for field in (plan.resolved() if isinstance(plan, TablePlan) else plan).fields:
        value = getattr(record, field.attr)
        is_default = isinstance(plan, TablePlan) and field.has_number_default and value == field.default
        if not (is_default or is_absent(value)):
            texts.append(f"{field.name}={value_text(value, field.kind, levels - 1)}")
    return ", ".join(texts)


def _member_text(union: UnionPlan, value: Any, levels: int) -> str:
    if isinstance(value, UnknownMember):
        return f"unknown member {value.tag}"
    if isinstance(value, TagOnly):
        return f"{union.by_tag[value.tag].name} without a value"
    case = union.case_of_value(value)
    assert case is not None
    return _text(case.kind, value, levels)
