"""A value from a view as short text, in the schema's own names."""

from __future__ import annotations

from enum import Enum
from typing import Any

from pyschema import TagOnly, UnknownMember, is_absent
from pyschema.runtime.json.floats import shortest_single
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Boolean, Real
from pyschema.runtime.plan.records import RecordPlan, TablePlan
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, NestedBuffer, Vector

MOST_ITEMS_SHOWN = 16
_LONGEST_TEXT = 200
_LEVELS_SHOWN = 2


def brief_text(kind: Kind, value: Any, levels: int = _LEVELS_SHOWN) -> str:
    """Tables and vectors that lie more than `levels` deep are left out, and a long text is cut short."""
    text = _text(kind, value, levels)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


def _text(kind: Kind, value: Any, levels: int) -> str:
    if isinstance(value, str):
        return repr(value[:_LONGEST_TEXT])
    if is_absent(value):
        return "absent"
    if isinstance(kind, UnionPlan):
        return _member_text(kind, value, levels)
    if isinstance(kind, NestedBuffer):
        return _text(kind.root, value, levels)
    if isinstance(kind, RecordPlan):
        return f"{kind.name}({_fields_text(kind, value, levels) if levels else '...'})"
    if isinstance(kind, Vector | FixedArray):
        shown = range(min(len(value), MOST_ITEMS_SHOWN) if levels else 0)
        items = [brief_text(kind.element, value[index], levels - 1) for index in shown]
        return f"[{', '.join(items + ['...'] * (len(value) > len(items)))}]"
    if isinstance(kind, Real):
        return repr(shortest_single(float(value)) if kind.size == 4 else float(value))
    if isinstance(kind, Boolean):
        return "true" if value else "false"
    return (value.name or str(value.value)) if isinstance(value, Enum) else str(value)


def _fields_text(plan: RecordPlan, record: object, levels: int) -> str:
    texts = []
    for field in (plan.resolved() if isinstance(plan, TablePlan) else plan).fields:
        value = getattr(record, field.attr)
        is_default = isinstance(plan, TablePlan) and field.has_number_default and value == field.default
        if not (is_default or is_absent(value)):
            texts.append(f"{field.name}={brief_text(field.kind, value, levels - 1)}")
    return ", ".join(texts)


def _member_text(union: UnionPlan, value: Any, levels: int) -> str:
    if isinstance(value, UnknownMember):
        return f"unknown member {value.tag}"
    if isinstance(value, TagOnly):
        return f"{union.by_tag[value.tag].name} without a value"
    case = union.case_of_value(value)
    assert case is not None
    return _text(case.kind, value, levels)
