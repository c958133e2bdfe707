"""Dicts -> objects, with a function `(tally, data, depth)` compiled for each type.

The compiled code takes the values that `to_dict` gives, and hands all others to `scalars`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from pyschema.errors import DecodeError, printable
from pyschema.literals import quote
from pyschema.model import Scalar
from pyschema.runtime.markers import TagOnly, UnknownMember, UnsortedList, with_unknown_fields
from pyschema.runtime.plan import Case, FieldPlan, RecordPlan, UnionPlan, per_plan
from pyschema.runtime.source import compile_function, indent, link
from pyschema.runtime.text import embedded, floats, notes
from pyschema.runtime.text.names import NO_MEMBER, TAG_SUFFIX, UNKNOWN_KEY, numbers_by_name
from pyschema.runtime.text.scalars import (
    is_list,
    read_each,
    read_number,
    read_numbers,
    read_string,
    unexpected,
)
from pyschema.runtime.text.shortcuts import int_list_lines, is_int_list, is_plain
from pyschema.wording import suggestion

Read: TypeAlias = Callable[["Tally", Any, int], Any]


class Tally:
    """Counts the keys of the tables and structs read."""

    __slots__ = ("keys",)

    def __init__(self) -> None:
        self.keys = 0


class _Missing:
    """Stands for the value of a key that is not there."""


@per_plan
def record_reader(plan: RecordPlan) -> Read:
    """Its `n` counts the keys given and the fields not given. Any surplus may be a key that is no field."""
    names: dict[str, Any] = {
        "cls": plan.cls,
        "new": object.__new__,
        "as_dict": partial(_as_dict, plan),
        "check_keys": partial(_check_keys, plan),
        "apply_notes": partial(_apply_notes, plan),
        "missing": _missing,
        "too_deep": _too_deep,
        "MISSING": _Missing,
        "DecodeError": DecodeError,
    }
    body = [line for field in plan.fields for line in _field_lines(field, names)]
    lines = [
        "if type(d) is not dict: d = as_dict(d)",
        *([] if plan.is_struct else ["if depth < 1: raise too_deep()", "depth -= 1"]),
        "n = len(d)",
        "r.keys += n",
        "o = new(cls)",
        "try:",
        *indent(body or ["pass"]),
        "except DecodeError as error: check_keys(d); raise error.inside(at)",
        f"if n != {len(_keys_of(plan))}: check_keys(d); apply_notes(o, d)",
        "return o",
    ]
    return compile_function(f"from_dict {plan.name}", ["def read(r, d, depth):", *indent(lines)], names)


def _field_lines(field: FieldPlan, names: dict[str, Any]) -> list[str]:
    if field.kind == "union":
        lines = _union_lines
    else:
        lines = _scalar_lines if field.kind == "scalar" and field.form == "single" else _other_lines
    return [f"at = {field.name!r}", *lines(field, f"o.{field.attr}", names)]


def _union_lines(field: FieldPlan, target: str, names: dict[str, Any]) -> list[str]:
    n = field.slot
    names[f"read{n}"] = partial(_read_union if field.form == "single" else _read_union_vector, field)
    names[f"members{n}"] = _member_readers(field.union)
    lines = [f"t = d.get({field.name + TAG_SUFFIX!r})", f"v = d.get({field.name!r})"]
    other = f"n += (t is None) + (v is None); {target} = read{n}(r, t, v, depth)"
    if field.form != "single":
        return [*lines, other]
    usual = f"type(t) is str and v is not None and t in members{n}"
    return [*lines, f"if {usual}: {target} = members{n}[t](r, v, depth)", f"else: {other}"]


def _scalar_lines(field: FieldPlan, target: str, names: dict[str, Any]) -> list[str]:
    n = field.slot
    names[f"read{n}"], names[f"absent{n}"] = partial(_read_scalar, field), field.default
    if field.enum:
        members, numbers = field.enum.members, numbers_by_name(field.enum)
        names[f"members{n}"] = {name: members[number] for name, number in numbers.items()}
        usual = f"type(v) is str and v in members{n}: {target} = members{n}[v]"
    elif field.scalar is Scalar.FLOAT32:
        names[f"single{n}"] = _single_reader(field)
        usual = f"type(v) is float: {target} = single{n}(v)"
    else:
        usual = f"{is_plain(field, 'v')}: {target} = v"
    absent = "raise missing()" if field.owner.is_struct else f"n += 1; {target} = absent{n}"
    return [
        f"v = d.get({field.name!r}, MISSING)",
        f"if {usual}",
        f"elif v is MISSING: {absent}",
        f"else: {target} = read{n}(v)",
    ]


def _other_lines(field: FieldPlan, target: str, names: dict[str, Any]) -> list[str]:
    n = field.slot
    names[f"absent{n}"] = field.make_absent or field.default
    absent = f"n += 1; {target} = absent{n}" + "()" * bool(field.make_absent)
    lines = [
        f"v = d.get({field.name!r})",
        f"if v is None: {'raise missing()' if field.required or field.owner.is_struct else absent}",
    ]
    link(names, f"read{n}", _value_reader, field)
    read = f"read{n}(r, v, depth)"
    if is_int_list(field):
        return [*lines, "else:", *indent(int_list_lines(field, target, read))]
    if field.kind == "string" and field.form == "single":
        read = f"v if {is_plain(field, 'v')} else {read}"
    return [*lines, f"else: {target} = {read}"]


def _missing() -> DecodeError:
    return DecodeError("this required field is missing")


def _too_deep() -> DecodeError:
    return DecodeError("tables nest too deep; Limits(depth=...) raises that limit")


@per_plan
def _keys_of(plan: RecordPlan) -> list[str]:
    """In the order of a positional list."""
    fields = sorted(plan.fields, key=lambda field: field.slot)
    return [
        field.name + end for field in fields for end in ([TAG_SUFFIX, ""] if field.kind == "union" else [""])
    ]


def _as_dict(plan: RecordPlan, data: Any) -> dict[Any, Any]:
    if isinstance(data, Mapping):
        return dict(data)
    if not is_list(data):
        raise unexpected("an object", data)
    keys = _keys_of(plan)
    if len(data) != len(keys):
        raise DecodeError(
            f"expected an object, or a list of all {len(keys)} fields, found a list of {len(data)}"
        )
    return dict(zip(keys, data, strict=True))


def _check_keys(plan: RecordPlan, data: dict[Any, Any]) -> None:
    keys = _keys_of(plan)
    if others := data.keys() - keys - {notes.KEY} - (set() if plan.is_struct else {UNKNOWN_KEY}):
        key = str(next(key for key in data if key in others))
        raise DecodeError(
            f"{plan.name} has no field {printable(quote(key))}; {suggestion(key, keys)}"
        ) from None


def _apply_notes(plan: RecordPlan, record: Any, data: dict[Any, Any]) -> None:
    noted = notes.parse(data.get(notes.KEY, ""))
    for field in plan.fields if noted else ():
        value, note = getattr(record, field.attr), noted.get(field.name)
        if field.sort_key and value and note == notes.KEEP_ORDER:
            setattr(record, field.attr, UnsortedList(value))
        elif note and embedded.holds_bytes(field) and data.get(field.name) is not None:
            setattr(record, field.attr, embedded.restore(field, value, note))
    if UNKNOWN_KEY in data:
        if data[UNKNOWN_KEY] is not True:
            raise DecodeError("expected true; remove the key to drop what the schema lacks", UNKNOWN_KEY)
        record.__class__ = with_unknown_fields(plan.cls)


def _read_scalar(field: FieldPlan, value: Any) -> Any:
    is_null = value is None or (isinstance(value, str) and value == "null")
    if is_null and field.default is None and not field.owner.is_struct:
        return None
    number = read_number(field, value)
    return _single_reader(field)(number) if field.scalar is Scalar.FLOAT32 else number


@per_plan
def _single_reader(field: FieldPlan) -> Callable[[float], float]:
    """A float32 default is the double that its schema spells, and must equal itself after a round trip."""
    default = field.default
    if not default:
        return floats.to_single
    rounded = floats.to_single(default)
    return lambda value: default if (single := floats.to_single(value)) == rounded else single


def _value_reader(field: FieldPlan) -> Read:
    """The reader of a field that is there, unless it is a scalar or a union."""
    if field.form == "single":
        return (
            (lambda _, value, __: read_string(value))
            if field.kind == "string"
            else record_reader(field.record)
        )
    if embedded.holds_bytes(field):
        return lambda tally, value, depth: embedded.read(
            field, value, lambda plan: record_reader(plan)(tally, value, depth)
        )

    def read_scalars(tally: Tally, value: Any, depth: int) -> Any:
        if field.kind == "scalar":
            return read_numbers(field, value)
        return read_each(read_string, _as_list(value))

    def read_records(tally: Tally, value: Any, depth: int) -> Any:
        read_item, items = record_reader(field.record), []
        value = value if type(value) is list else _as_list(value)
        try:
            for item in value:
                items.append(read_item(tally, item, depth))
        except DecodeError as error:
            raise error.inside(len(items))  # noqa: B904
        return items

    read = read_scalars if field.kind in ("scalar", "string") else read_records

    def read_array(tally: Tally, value: Any, depth: int) -> Any:
        items = read(tally, value, depth)
        if len(items) != field.length:
            raise DecodeError(f"expected {field.length} elements, found {len(items)}")
        return items

    return read if field.length is None else read_array


def _as_list(value: Any) -> Any:
    if not is_list(value):
        raise unexpected("a list", value)
    return value


def _member_reader(case: Case) -> Read:
    return record_reader(case.record) if case.record else lambda _, value, __: case.cls(read_string(value))


@per_plan
def _member_readers(union: UnionPlan) -> dict[str, Read]:
    readers: dict[str, Read] = {}
    for case in union.cases:
        link(readers, case.name, _member_reader, case)
    return readers


def _read_union(field: FieldPlan, tally: Tally, name: Any, value: Any, depth: int) -> Any:
    readers, key = _member_readers(field.union), field.name + TAG_SUFFIX
    if isinstance(name, str) and name in readers and value is not None:
        return readers[name](tally, value, depth)
    try:
        tag = 0 if name is None else read_number(field, name)
    except DecodeError as error:
        raise DecodeError(f"in `{key}`: {error.reason}") from None
    case, is_single = field.union.by_tag.get(tag), field.form == "single"
    if case and (value is not None or not is_single):
        return readers[case.name](tally, value, depth)
    if tag and not case:
        if value is not None and not (isinstance(value, Mapping) and list(value) == [UNKNOWN_KEY]):
            raise DecodeError(f"in `{key}`: {field.union.declaration.name} has no member with tag {tag}")
        return UnknownMember(tag)
    if value is not None:
        raise DecodeError(
            f"this union has a value, but `{key}` is {'missing' if name is None else NO_MEMBER}"
        )
    if field.required and is_single:
        raise _missing()
    return TagOnly(tag) if tag else None


def _read_union_vector(field: FieldPlan, tally: Tally, tags: Any, values: Any, depth: int) -> Any:
    if tags is None and values is None:
        if field.required:
            raise _missing()
        return field.absent()
    tags, values = (() if each is None else _as_list(each) for each in (tags, values))
    if len(tags) != len(values):
        raise DecodeError(f"`{field.name}{TAG_SUFFIX}` has {len(tags)} tags for {len(values)} values")
    return read_each(lambda tag, value: _read_union(field, tally, tag, value, depth), tags, values)
