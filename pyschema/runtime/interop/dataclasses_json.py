"""This module lets dataclasses-json convert a mirror that is nested in a user's class.

That library walks into any dataclass by itself. Encoders for single fields cannot give a union its two keys,
but the hook for undefined keys sees a whole object on its way in and out, so ours does the converting.
"""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Mapping
from enum import EnumType
from functools import cache
from types import MappingProxyType, SimpleNamespace
from typing import Any

from pyschema.errors import DecodeError
from pyschema.runtime.json.decode import from_dict
from pyschema.runtime.json.encode import to_dict
from pyschema.runtime.json.scalars import unexpected
from pyschema.runtime.mirror.classes import facts_of
from pyschema.runtime.mirror.markers import Incomplete
from pyschema.runtime.plan.planner import plan_of, record_plan
from pyschema.runtime.plan.records import Field, RecordPlan
from pyschema.runtime.plan.unions import UnionPlan

_METADATA_KEY = "dataclasses_json"
_CLASS_KEY = "$class"

_swapping = threading.RLock()


def config_of(cls: type) -> dict[str, Any]:
    """Return a mirror class's `dataclass_json_config`."""
    return _config(record_plan(cls))


@cache
def _config(plan: RecordPlan) -> dict[str, Any]:
    names = {field.attr: field.name for field in plan.fields}
    attrs = {name: attr for attr, name in names.items()}
    for spec in dataclasses.fields(plan.cls):
        if spec.name not in names:  # A field that a user's subclass adds is the library's to convert.
            own = {"encoder": None, "decoder": None} | spec.metadata.get(_METADATA_KEY, {})
            spec.metadata = MappingProxyType({**spec.metadata, _METADATA_KEY: own})

    def handle_to_dict(obj: Any, kvs: dict[str, Any]) -> dict[str, Any]:
        data = {attrs.get(key, key): value for key, value in to_dict(plan, obj, None).items()}
        for field in plan.fields:
            # The library fills a missing key with the field's default, which is not absent. Null is.
            if _has_default(field):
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
        record = from_dict(record_plan(cls), data, False, False, None)
        if isinstance(record, Incomplete):
            _mark_next_instance(cls, type(record))
        return {attr: getattr(record, attr) for attr in names} | added

    hook = SimpleNamespace(
        handle_to_dict=handle_to_dict,
        handle_from_dict=handle_from_dict,
        create_init=lambda obj: obj.__init__,  # Called when a user's subclass gets `@dataclass_json`.
    )
    return {
        "encoder": lambda value: value,
        "decoder": lambda value: value,
        "letter_case": lambda attr: names.get(attr, attr),
        "undefined": SimpleNamespace(value=hook),
    }


@cache
def _has_twin(plan: RecordPlan) -> bool:
    """Tell whether the library, which knows a union's members by shape, could mistake this one.

    That is any class of a tag's own, and any member that shares a union with one that has the same keys.
    """
    if plan.base is not plan.cls:
        return True
    keys = {field.name for field in plan.fields if _has_default(field)}
    scope = plan.base.__scope__  # type: ignore[attr-defined]
    tags = [cls for cls in list(scope.values()) if isinstance(cls, EnumType) and facts_of(cls).union]
    return any(
        keys <= {field.name for field in record_plan(case.cls).fields}
        for union in map(plan_of, tags)
        if isinstance(union, UnionPlan) and plan.cls in union.by_class
        for case in union.cases
        if isinstance(case.kind, RecordPlan) and case.kind is not plan
    )


def _has_default(field: Field) -> bool:
    return field.default is not None or field.make_absent is not None


def _mark_next_instance(cls: Any, marked: type) -> None:
    """The library ends with `cls(**fields)`, which would lose the marks of a table that was read incomplete.

    So `__init__` is wrapped until that call, which this thread makes next.
    """
    _swapping.acquire()
    own, original, thread = vars(cls).get("__init__"), cls.__init__, threading.get_ident()

    def __init__(self: object, /, *args: object, **kwargs: object) -> None:
        if threading.get_ident() == thread:
            if own:
                cls.__init__ = own
            else:
                del cls.__init__
            _swapping.release()
            object.__setattr__(self, "__class__", marked)
        original(self, *args, **kwargs)

    cls.__init__ = __init__
