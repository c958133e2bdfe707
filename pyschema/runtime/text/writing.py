"""Objects -> dicts, with a function `(value, depth)` compiled for each type."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

from pyschema.errors import EncodeError
from pyschema.model import Scalar
from pyschema.runtime.classes import declared_class
from pyschema.runtime.markers import Absent, KeepsOrder, TagOnly, UnknownFields, UnknownMember, is_absent
from pyschema.runtime.plan import FieldPlan, RecordPlan, UnionPlan, per_plan, plan_of
from pyschema.runtime.source import compile_function, indent, link
from pyschema.runtime.text import embedded, floats, notes
from pyschema.runtime.text.names import NO_MEMBER, TAG_SUFFIX, UNKNOWN_KEY, spellings
from pyschema.runtime.text.shortcuts import int_list_lines, is_int_list, is_plain
from pyschema.runtime.values import (
    TooDeep,
    as_number,
    as_sequence,
    as_utf8,
    final_error,
    missing,
    pack_numbers,
    passing,
    wrong_type,
)

Write: TypeAlias = Callable[[Any, int], Any]


def write_root(record: Any, depth: int) -> dict[str, Any]:
    plan = plan_of(type(record))
    try:
        return record_writer(plan)(record, depth)  # type: ignore[no-any-return]
    except (EncodeError, RecursionError) as error:
        raise final_error(error, plan, depth) from None


@per_plan
def record_writer(plan: RecordPlan) -> Write:
    names: dict[str, Any] = {
        "cls": plan.cls,
        "admit": partial(_admit, declared_class(plan.cls)),
        "missing": missing,
        "passing": passing,
        "is_absent": is_absent,
        "Absent": Absent,
        "TooDeep": TooDeep,
        "EncodeError": EncodeError,
    }
    # In any order but that of the ids, flatc may read a union's value by the tag of another.
    fields = sorted(plan.fields, key=lambda field: field.slot)
    body = [line for field in fields for line in _field_lines(field, names)]
    lines = [
        "if type(o) is cls: d = {}",
        "else: o, d = admit(o)",
        *([] if plan.is_struct else ["if depth < 1: raise TooDeep()", "depth -= 1"]),
        "try:",
        *indent(body or ["pass"]),
        "except EncodeError as error: raise passing(error, at, o)",
        "return d",
    ]
    return compile_function(f"to_dict {plan.name}", ["def write(o, depth):", *indent(lines)], names)


def _admit(cls: type, record: Any) -> tuple[Any, dict[str, Any]]:
    """Check a value that is not exactly of its field's class, and start its dict."""
    if not isinstance(record, cls):
        raise wrong_type(cls.__name__, record)
    return _materialized(record), {UNKNOWN_KEY: True} if isinstance(record, UnknownFields) else {}


def _materialized(value: Any) -> Any:
    """A view is read whole first, which is quicker and holds it to the budgets of `Limits`."""
    from pyschema.runtime.views import TableView, VectorView, materialize

    return materialize(value) if isinstance(value, TableView | VectorView) else value


def _field_lines(field: FieldPlan, names: dict[str, Any]) -> list[str]:
    lines, store = [f"at = {field.name!r}", f"v = o.{field.attr}"], _store_lines(field, names)
    is_single = field.form == "single"
    if field.owner.is_struct or (is_single and field.kind == "scalar" and field.default is not None):
        return [*lines, *store]
    if field.required:
        return [*lines, "if v is None: raise missing()", *store]
    tests = ["v is not None"] if is_single or field.field.deprecated else []
    if not is_single or field.default is not None:
        tests.append("(type(v) is list or not isinstance(v, Absent) or not is_absent(v))")
    return [*lines, f"if {' and '.join(tests)}:", *indent(store)]


def _store_lines(field: FieldPlan, names: dict[str, Any]) -> list[str]:
    """Source that puts `v`, which is not absent, in `d`."""
    n, target, is_single = field.slot, f"d[{field.name!r}]", field.form == "single"
    if field.kind == "union" and is_single:
        names[f"write{n}"], names[f"members{n}"] = partial(_write_union, field), _member_writers(field.union)
        tag = f"d[{field.name + TAG_SUFFIX!r}]"
        return [
            f"if type(v) in members{n}: {tag}, write = members{n}[type(v)]; {target} = write(v, depth)",
            f"else: write{n}(d, v, depth)",
        ]
    if field.kind == "union" or field.sort_key or embedded.holds_bytes(field):
        other = _write_keyed if field.sort_key else _write_embedded
        names[f"write{n}"] = partial(_write_union_vector if field.kind == "union" else other, field)
        return [f"write{n}(d, v, depth)"]

    link(names, f"write{n}", _value_writer, field)
    value = f"write{n}(v, depth)"
    if is_int_list(field):
        return int_list_lines(field, target, value)
    if is_single and field.enum:
        names[f"enum{n}"], names[f"spellings{n}"] = field.enum.cls, dict(spellings(field.enum))
        value = f"spellings{n}[v] if type(v) is enum{n} and v in spellings{n} else {value}"
    elif is_single and (
        field.kind == "string" or (field.kind == "scalar" and field.scalar is not Scalar.FLOAT32)
    ):
        value = f"v if {is_plain(field, 'v')} else {value}"
    return [f"{target} = {value}"]


@per_plan
def _value_writer(field: FieldPlan) -> Write:
    """The writer of a field that is there, unless it is a union."""
    if field.kind == "scalar":
        write: Write = partial(_write_number if field.form == "single" else _write_numbers, field)
    else:
        write = _write_string if field.kind == "string" else record_writer(field.record)
        if field.form != "single":
            write = partial(_write_each, field, write)

    def write_array(value: Any, depth: int) -> Any:
        items = write(value, depth)
        if len(items) != field.length:
            raise EncodeError(f"expected {field.length} elements, found {len(items)}")
        return items

    return write if field.length is None else write_array


def _write_string(value: Any, depth: int) -> str:
    return as_utf8(value).decode()


def _write_number(field: FieldPlan, value: Any, depth: int) -> Any:
    if field.scalar is Scalar.FLOAT32:
        is_valid = value is field.default or (type(value) is float and -1e38 < value < 1e38)
        return floats.shortest_single(value if is_valid and value is not None else as_number(field, value))
    number = as_number(field, value)
    if field.enum:
        return spellings(field.enum)[number]
    return floats.spell(number) if field.scalar.is_float else number if type(number) is bool else int(number)


def _write_numbers(field: FieldPlan, value: Any, depth: int) -> list[Any]:
    code: Any = field.scalar.code
    items: list[Any] = memoryview(pack_numbers(field, value)).cast(code).tolist()
    if field.enum:
        return list(map(spellings(field.enum).__getitem__, items))
    if field.scalar is Scalar.FLOAT32:
        return floats.shortest_singles(items)
    return (
        list(map(floats.spell, items)) if field.scalar.is_float and not math.isfinite(sum(items)) else items
    )


def _write_each(field: FieldPlan, write: Write, value: Any, depth: int) -> list[Any]:
    items: Iterable[Any] = value if type(value) is list else as_sequence(field, _materialized(value))
    written: list[Any] = []
    try:
        for item in items:
            written.append(write(item, depth))
    except EncodeError as error:
        raise error.inside(len(written))  # noqa: B904
    return written


def _write_keyed(field: FieldPlan, data: dict[str, Any], value: Any, depth: int) -> None:
    value = value if type(value) is list else _materialized(value)
    data[field.name] = _value_writer(field)(value, depth)
    if isinstance(value, KeepsOrder):
        notes.add(data, field.name, notes.KEEP_ORDER)


def _write_embedded(field: FieldPlan, data: dict[str, Any], value: Any, depth: int) -> None:
    content = bytes(pack_numbers(field, value))
    if not content:  # As in a buffer, where verifiers refuse an empty one.
        if field.required:
            raise missing()
        return
    data[field.name], note = embedded.show(
        field, content, lambda table: record_writer(plan_of(type(table)))(table, depth)
    )
    if note:
        notes.add(data, field.name, note)


@per_plan
def _member_writers(union: UnionPlan) -> dict[type, tuple[str, Write]]:
    """The name and writer for each class of values that has been met."""
    return {}


def _write_member(field: FieldPlan, value: Any, depth: int) -> tuple[str | int, Any]:
    """The tag and the value."""
    cls, union = type(value), field.union
    if value is None:
        return NO_MEMBER, None
    if cls is UnknownMember:
        return value.tag, {UNKNOWN_KEY: True}
    writers = _member_writers(union)
    if cls not in writers:
        case = union.case_of(cls)
        writers[cls] = case.name, record_writer(case.record) if case.record else _write_string
    name, write = writers[cls]
    return name, write(value, depth)


def _write_union(field: FieldPlan, data: dict[str, Any], value: Any, depth: int) -> None:
    if type(value) is TagOnly and value.tag in field.union.by_tag:
        if field.required:
            raise missing()
        data[field.name + TAG_SUFFIX] = field.union.by_tag[value.tag].name
    else:
        data[field.name + TAG_SUFFIX], data[field.name] = _write_member(field, value, depth)


def _write_union_vector(field: FieldPlan, data: dict[str, Any], value: Any, depth: int) -> None:
    members = _write_each(field, partial(_write_member, field), value, depth)
    data[field.name + TAG_SUFFIX] = [name for name, _ in members]
    data[field.name] = [member for _, member in members]
