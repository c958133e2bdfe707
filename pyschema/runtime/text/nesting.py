"""Lets dataclasses-json convert a mirror that is nested in a user's class.

That library walks into any dataclass by itself. Encoders for single fields cannot give a union its two keys,
but the hook for undefined keys sees a whole object on its way in and out, so ours does the converting.
"""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Mapping
from enum import EnumType
from types import MappingProxyType, SimpleNamespace
from typing import Any

from pyschema.errors import DecodeError
from pyschema.runtime import text
from pyschema.runtime.classes import declared_class, facts_of
from pyschema.runtime.markers import UnknownFields
from pyschema.runtime.plan import RecordPlan, per_plan, plan_of
from pyschema.runtime.text.scalars import unexpected

_METADATA_KEY = "dataclasses_json"
_CLASS_KEY = "$class"

_pending = threading.local()


def config_of(cls: type) -> dict[str, Any]:
    """A mirror class's `dataclass_json_config`."""
    return _config(plan_of(cls))


@per_plan
def _config(plan: RecordPlan) -> dict[str, Any]:
    names = {field.attr: field.name for field in plan.fields}
    attrs = {name: attr for attr, name in names.items()}
    for spec in dataclasses.fields(plan.cls):
        if spec.name not in names:  # A field that a user's subclass adds is the library's to convert.
            own = {"encoder": None, "decoder": None} | spec.metadata.get(_METADATA_KEY, {})
            spec.metadata = MappingProxyType({**spec.metadata, _METADATA_KEY: own})

    def handle_to_dict(obj: Any, kvs: dict[str, Any]) -> dict[str, Any]:
        data = {attrs.get(key, key): value for key, value in text.to_dict(obj, None).items()}
        for field in plan.fields:
            # The library fills a missing key with the field's default, which is not absent. Null is.
            if field.default is not None or field.make_absent:
                data.setdefault(field.attr, None)
        if _has_twin(plan):
            data[_CLASS_KEY] = plan.name
        return data | {attr: value for attr, value in kvs.items() if attr not in names}

    def handle_from_dict(cls: Any, kvs: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(kvs, Mapping):
            raise unexpected("an object", kvs).inside(plan.name)
        if kvs.get(_CLASS_KEY, plan.name) != plan.name:  # The library then tries a union's next member.
            raise DecodeError(f"this is a {kvs[_CLASS_KEY]!r}", plan.name)
        added = {attr: kvs[attr] for attr in cls.__dataclass_fields__ if attr in kvs and attr not in names}
        data = {
            names.get(key, key): value for key, value in kvs.items() if key not in added and key != _CLASS_KEY
        }
        record = text.from_dict(cls, data, None)
        if isinstance(record, UnknownFields):
            _give_to_next_call(cls, record)
        return {attr: getattr(record, attr) for attr in names} | added

    hook = SimpleNamespace(
        handle_to_dict=handle_to_dict,
        handle_from_dict=handle_from_dict,
        create_init=lambda obj: obj.__init__,  # Called when a user's subclass gets `@dataclass_json`.
    )
    return {
        "encoder": _unchanged,
        "decoder": _unchanged,
        "letter_case": lambda attr: names.get(attr, attr),
        "undefined": SimpleNamespace(value=hook),
    }


@per_plan
def _has_twin(plan: RecordPlan) -> bool:
    """Whether the library, which tells a union's members by their shape, could take this one for another.

    That is any class of a tag's own, and any member that shares a union with one that has the same keys.
    """
    if declared_class(plan.cls) is not plan.cls:
        return True
    keys = {field.name for field in plan.fields if field.default is not None or field.make_absent}
    unions = [
        plan_of(each)
        for each in list(plan.cls.__scope__.values())
        if isinstance(each, EnumType) and facts_of(each).union
    ]
    return any(
        case.record and case.record is not plan and keys <= {field.name for field in case.record.fields}
        for union in unions
        if plan.cls in union.by_class
        for case in union.cases
    )


def _unchanged(value: Any) -> Any:
    return value


def _give_to_next_call(cls: Any, record: Any) -> None:
    """The library ends with `cls(**fields)`, which would lose the mark of a table with unknown fields.

    Only a class that has met such data pays for the `__new__` that prevents it.
    """
    _pending.record = record
    cls.__new__ = staticmethod(_new)


def _new(cls: type, /, *args: Any, **kwargs: Any) -> Any:
    record = vars(_pending).pop("record", None)
    return record if isinstance(record, cls) else object.__new__(cls)
