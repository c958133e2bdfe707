"""This module applies pydantic's `include` and `exclude` to a mirror's dict.

pydantic could filter the dict itself, but it would not know a field by its Python name, keep a union's tag
with its value, or drop the note that repeats a field's bytes.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import is_dataclass
from typing import Any

from pyschema.runtime.json import schema_notes
from pyschema.runtime.json.schema_notes import UNKNOWN_KEY
from pyschema.runtime.plan.planner import record_plan

_EVERY = "__all__"
_LEFT_OUT = object()


def selected(value: Any, data: Any, include: list[Any] | None, exclude: list[Any]) -> Any:
    """Return what the filters leave of `data`, which is the JSON form of `value`.

    There can be several of each, since an element has those of its index and those of `__all__`.
    """
    if (include is None and not exclude) or not isinstance(data, list | dict):
        return data

    def part(inner_value: Any, inner_data: Any, *names: object) -> Any:
        included, excluded = _below(include or [], names), _below(exclude, names)
        if True in excluded or (include is not None and not included):
            return _LEFT_OUT
        is_whole = include is None or True in included
        return selected(inner_value, inner_data, None if is_whole else included, excluded)

    if isinstance(data, list):
        # The value may be the bytes of a FlexBuffer, which have another length.
        values = value if isinstance(value, Collection) and len(value) == len(data) else data
        items = (part(item, data[index], index, index - len(data)) for index, item in enumerate(values))
        return [item for item in items if item is not _LEFT_OUT]
    fields = record_plan(type(value)).fields if is_dataclass(value) else []
    by_key = {slot.name: field for field in fields for slot in (field, field.tag) if slot}
    noted = schema_notes.parse(data) if isinstance(data.get(schema_notes.KEY), str) else {}
    kept = {}
    for key, item in data.items():
        if field := by_key.get(key):
            kept[key] = part(field.value_in(value), item, key, field.name, field.attr)
        elif key != schema_notes.KEY or not noted:
            kept[key] = item if key == UNKNOWN_KEY else part(None, item, key)
    kept = {key: item for key, item in kept.items() if item is not _LEFT_OUT}
    notes = {
        name: note
        for name, note in noted.items()
        if kept.get(name) is data.get(name) or (name in kept and note == schema_notes.KEEP_ORDER)
    }
    return kept | {schema_notes.KEY: schema_notes.spell(notes)} if notes else kept


def _below(filters: list[Any], names: tuple[object, ...]) -> list[Any]:
    """Return what the filters say of a part with these names: True for all of it, or filters below it."""
    said = [(rule, name) for rule in filters for name in (*names, _EVERY) if name in rule]
    found = [rule[name] if isinstance(rule, Mapping) else True for rule, name in said]
    return [True if rule is ... else rule for rule in found if rule is not False and rule is not None]
