"""Getters and setters stand in for the fields that a bound class does not hold as a mirror would."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pyschema.errors import EncodeError
from pyschema.handwritten.binding.conversions import Conversion
from pyschema.runtime.mirror.markers import TagOnly, UnknownMember, mark
from pyschema.runtime.plan.records import Field
from pyschema.runtime.plan.unions import NO_MEMBER, UnionPlan


def convert(field: Field, cls: type[object], conversion: Conversion | None, takes_none: bool) -> None:
    """Pass a field's values through a conversion. If it `takes_none`, that is written as its default."""
    attr, for_none = field.attr, field.default if takes_none else None

    def get(record: object) -> object:
        value = getattr(record, attr)
        if value is None:
            return for_none
        return value if conversion is None else conversion.to_codec(value)

    _set_getter(field, get)
    if conversion is None:
        return
    from_codec = conversion.from_codec
    # The builtin is quicker, but a frozen class refuses it.
    set_attribute = setattr if cls.__setattr__ is object.__setattr__ else object.__setattr__

    def put(record: object, value: object) -> None:
        set_attribute(record, attr, None if value is None else from_codec(value))

    field.setter = put


def leave_out(field: Field) -> None:
    """Skip a deprecated field that the class lacks. A table that stores it is marked, as for a newer one."""

    def note_loss(record: object, value: object) -> None:
        if value is not None:
            mark(record, unknown_fields=True)

    _set_getter(field, lambda record: None)
    field.setter = note_loss


def keep_tag(field: Field, union: UnionPlan, attr: str, spellings: Mapping[int, object]) -> None:
    """Keep an attribute that holds a union's tag in step with its value. A tag may have a spelling."""
    get_value = field.getter or (lambda record: getattr(record, field.attr))
    set_value = field.setter or (lambda record, value: object.__setattr__(record, field.attr, value))

    def tag_of(value: object) -> object:
        case = union.case_of_value(value)
        number = case.tag if case else value.tag if isinstance(value, TagOnly | UnknownMember) else 0
        return spellings.get(number, number)

    def tags_of(value: Any) -> object:
        if field.kind is union:
            return tag_of(value)
        return None if value is None else [tag_of(item) for item in value]

    def get(record: object) -> object:
        value, stated = get_value(record), getattr(record, attr)
        stated = list(stated) if isinstance(stated, tuple) else stated
        if stated not in (None, [], NO_MEMBER, tag_of(None)) and stated != tags_of(value):
            raise EncodeError(f"{attr} is {stated!r}, but the value is that of {tags_of(value)!r}")
        return value

    def put(record: object, value: object) -> None:
        set_value(record, value)
        object.__setattr__(record, attr, tags_of(value))

    _set_getter(field, get)
    field.setter = put


def _set_getter(field: Field, getter: Callable[[object], object]) -> None:
    field.getter = getter
    if field.tag is not None:
        field.tag.getter = getter
