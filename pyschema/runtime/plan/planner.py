"""The planner turns a mirror's classes and their declarations into plans."""

from __future__ import annotations

import dataclasses
from functools import partial
from typing import Any, assert_never

from pyschema import model
from pyschema.model import Scalar
from pyschema.runtime.mirror.classes import Binding, declared_class, describe, facts_of, reference_to
from pyschema.runtime.mirror.markers import AbsentBytes, AbsentList, AbsentStr, unmarked
from pyschema.runtime.plan.faults import refuse_added_fields
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.kinds import AnyKind, AnyNumber, exact
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Number, Real
from pyschema.runtime.plan.records import TAG_SUFFIX, Field, RecordPlan, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import Case, UnionPlan
from pyschema.runtime.plan.vectors import ArrayVector, BytesVector, FixedArray, ListVector, NestedBuffer

_NUMBERS: dict[Scalar, AnyNumber] = {
    scalar: Real(scalar) if scalar.is_float else Integer(scalar) if scalar.is_integer else Boolean(scalar)
    for scalar in Scalar
}


def plan_of(cls: type) -> Kind:
    """Return the plan of a mirror's table, struct, enum or union tags, or of a subclass."""
    plan: Kind | None = vars(cls).get("__plan__")
    if plan is None:
        plan = plan_of(unmarked(cls)) if unmarked(cls) is not cls else _plan_mirror_class(cls)
        cls.__plan__ = plan  # type: ignore[attr-defined]
    return plan


def writing_plan(cls: type) -> Kind:
    """Return the plan for writing a `cls`, unless it is a subclass whose own fields would be lost."""
    refuse_added_fields(cls, declared_class(cls), cls.__name__)
    plan = cls.__writing_plan__ = plan_of(cls)  # type: ignore[attr-defined]
    return plan


def record_plan(cls: type) -> RecordPlan:
    """Return the plan of a table or struct, with its fields."""
    plan = plan_of(cls)
    assert isinstance(plan, RecordPlan)
    return plan.resolved() if isinstance(plan, TablePlan) else plan


def _plan_mirror_class(cls: Any) -> AnyKind:
    base, named = declared_class(cls), reference_to(cls)
    plan: TablePlan | StructPlan
    if named.kind == "table":
        identifier = (facts_of(cls).identifier or "").encode()
        plan = TablePlan(cls, base, named.name, identifier, partial(_fields_of, cls))
    else:
        declaration, bindings = describe(cls)
        if isinstance(declaration, model.Union):
            return UnionPlan(declaration, list(map(_case_of, declaration.members, bindings)))
        if isinstance(declaration, model.Enum):
            members = {member._value_: member for member in cls.__members__.values()}
            return Enumeration(cls, declaration, members)
        assert isinstance(declaration, model.Struct)
        plan = StructPlan(cls, base, declaration, _fields_of(cls))
    plan.added.extend(spec for spec in dataclasses.fields(cls) if spec.name not in base.__dataclass_fields__)
    return plan


def _case_of(member: model.Member, binding: Binding) -> Case:
    cls = binding.target
    return Case(member.value, member.name, cls, Text(False) if issubclass(cls, str) else plan_of(cls))


def _fields_of(cls: type) -> list[Field]:
    """Return the fields of a table or struct, in the order of their ids."""
    declaration, bindings = describe(cls)
    assert isinstance(declaration, model.Table | model.Struct)
    pairs = sorted(zip(declaration.fields, bindings, strict=True), key=lambda pair: pair[0].id)
    return [
        field_of(field, binding, None if binding.target is None else plan_of(binding.target))
        for field, binding in pairs
    ]


def field_of(field: model.Field, binding: Binding, named: Kind | None, absent_is_none: bool = False) -> Field:
    """Plan one field. `named` is the kind of the table, struct, enum or union that it holds, if any."""
    element = _plain_kind(field) if named is None else exact(named)
    kind = _holder_kind(field, binding, element)
    union = kind if isinstance(kind, UnionPlan) else None
    tag = None
    if isinstance(element, UnionPlan):
        # The tags of a required vector are required too, since they are written whenever the values are.
        required = field.required and union is None
        hidden = dataclasses.replace(field, name=field.name + TAG_SUFFIX, id=field.id - 1, required=required)
        tag_kind = element.integer if kind is element else ListVector(element.integer, hidden)
        tag = Field(hidden, binding.attr, tag_kind, None, None, None, union, is_tag=True)
    if absent_is_none or field.deprecated:
        return Field(field, binding.attr, kind, None, None, tag, union)
    # Lists can be changed, so tables cannot share an absent one.
    make_absent = AbsentList if isinstance(kind, ListVector | FixedArray) else None
    return Field(field, binding.attr, kind, _default(field, kind), make_absent, tag, union)


def _plain_kind(field: model.Field) -> AnyKind:
    element = model.element_of(field.type)
    if isinstance(element, Scalar):
        return _NUMBERS[element]
    if isinstance(element, model.String):
        return Text(field.offset64, "shared" in field.attributes)
    assert not isinstance(element, model.Named)  # The caller has the kind of a named type.
    assert_never(element)


def _holder_kind(field: model.Field, binding: Binding, element: AnyKind) -> AnyKind:
    if isinstance(field.type, model.Array):
        return FixedArray(element, field.type.length)
    if not isinstance(field.type, model.Vector):
        return element
    if binding.form == "single":
        return NestedBuffer(_NUMBERS[Scalar.UINT8], field, element)
    if binding.form == "array" and isinstance(element, Number):
        return ArrayVector(element, field)
    return BytesVector(element, field) if binding.form == "bytes" else ListVector(element, field)


def _default(field: model.Field, kind: Kind) -> object:
    if isinstance(kind, ArrayVector):
        return kind.absent
    if isinstance(kind, BytesVector):
        return AbsentBytes()
    if isinstance(field.default, str):
        return AbsentStr(field.default)
    if isinstance(kind, Enumeration) and isinstance(field.default, int):
        return kind.member(field.default)
    return field.default if isinstance(kind, Number) else None
