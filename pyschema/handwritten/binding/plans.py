"""`plan_root` turns paired classes into the plans that the codecs run on."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, partial
from types import ModuleType
from typing import Any

from pyschema import model
from pyschema.errors import Error, Position, printable
from pyschema.handwritten.binding import accessors, conversions
from pyschema.handwritten.binding.conversions import Conversion
from pyschema.handwritten.live import LiveClass, LiveModules
from pyschema.handwritten.names import part_names, tags_of
from pyschema.handwritten.outline import STR, Many, Option, PyClass, PyField, Shape
from pyschema.handwritten.pairing import Pairing
from pyschema.model import Scalar, kind_of, short_name
from pyschema.runtime.mirror.classes import Binding, Form, classes_of
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Enumeration
from pyschema.runtime.plan.planner import field_of, plan_of, record_plan
from pyschema.runtime.plan.records import Field, RecordPlan, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import Case, UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, Vector

_HARMLESS_RULES = ("wrong-name", "missing-member", "extra-member")
"""The codec takes names from the schema and keeps unknown numbers. Planning checks a union's members."""


def plan_root(
    schema: model.Schema, name: str, modules: Sequence[ModuleType], renames: Mapping[str, str]
) -> TablePlan:
    """Plan the root, with all below it worked out. Raises `Error` if the classes are refused."""
    pairing = Pairing(schema, [LiveModules(modules)], renames, widen=True)
    pairing.start_at(name, misnamed=True)
    planner = _Planner(schema, pairing)
    for table, cls in pairing.records:
        assert isinstance(cls, LiveClass)
        planner.check_class(table, cls)
    planner.raise_if_refused(name)
    for difference in pairing.differences.values():
        if difference.rule not in _HARMLESS_RULES:
            planner.refuse(difference.position, difference.message)
    planner.raise_if_refused(name)
    root = planner.record(name, Shape())
    assert isinstance(root, TablePlan)
    while planner.unresolved:
        planner.unresolved.pop().resolved()
    planner.raise_if_refused(name)
    return root


def _running(cls: Option) -> Any:
    assert isinstance(cls, LiveClass)
    return cls.cls


class _Planner:
    """Plans the paired types, and gathers the reasons to refuse them."""

    def __init__(self, schema: model.Schema, pairing: Pairing) -> None:
        self.schema, self.pairing, self.declarations = schema, pairing, schema.declarations
        self.faults: dict[str, None] = {}
        self.record_of = cache(self._record_of)
        self.elements: dict[tuple[str, Shape], tuple[Kind, Conversion | None]] = {}
        self.by_name: dict[str, Kind] = {}
        self.unresolved: list[TablePlan] = []
        """The tables whose fields have yet to be planned."""

    def refuse(self, at: Position | None, what: str) -> None:
        self.faults[printable(f"  {at}: {what}" if at else f"  {what}")] = None

    def raise_if_refused(self, root: str) -> None:
        if self.faults:
            raise Error("\n".join([f"these classes would lose or misread data of {root}:", *self.faults]))

    def check_class(self, name: str, source: LiveClass) -> None:
        """Refuse a class whose instances cannot be made by setting the fields of an empty one."""
        cls, has_fields = _running(source), bool(part_names(self.declarations[name]))
        newer = getattr(source.modules.module_of(cls), cls.__qualname__, cls)
        has_namesake = isinstance(newer, type) and newer.__qualname__ == cls.__qualname__
        if hasattr(cls, "__pydantic_validator__") or hasattr(cls, "__pydantic_model__"):
            what = "is pydantic's, and reading would skip its validation; bind a plain dataclass"
        elif not source.is_dataclass and (has_fields or cls.__new__ is not object.__new__):
            what = "is no dataclass"
        elif issubclass(cls, BaseException):
            what = "is an exception, which reading cannot make"
        elif has_namesake and not issubclass(newer, cls):
            what = "has been defined anew since an annotation named it; define the classes that use it again"
        else:
            return
        self.refuse(source.position, f"class {source.name} {what}")

    @cached_property
    def mirror(self) -> dict[str, type]:
        """A generated mirror's classes hold whatever none of the user's does."""
        from pyschema.project.loading import mirror_of

        return classes_of(mirror_of(self.schema).modules)

    def needed_class(self, name: str, shape: Shape) -> PyClass | None:
        """Choose the class for a type: the first that an annotation offers, or else the type's own."""
        paired = self.pairing.classes.get(name, [])
        if offered := [cls for cls in shape.classes if cls in paired]:
            return offered[0]
        if not paired:
            declaration = self.declarations[name]
            what = f"no class was found for the {kind_of(declaration)} {name}"
            self.refuse(declaration.position, f"{what}; pass its module, or give its name in renames")
        return min(paired, key=lambda cls: self.pairing.own_base(name, cls) is not cls, default=None)

    def record(self, name: str, shape: Shape) -> RecordPlan:
        source = self.needed_class(name, shape)
        return self.record_of(name, source) if source else record_plan(self.mirror[name])

    def _record_of(self, name: str, source: PyClass) -> RecordPlan:
        declaration = self.declarations[name]
        assert isinstance(declaration, model.Table | model.Struct)
        cls, base = _running(source), _running(self.pairing.own_base(name, source))
        make_fields = partial(self.fields, declaration, source)
        plan: RecordPlan
        if isinstance(declaration, model.Struct):
            plan = StructPlan(cls, base, declaration, make_fields())
        else:
            plan = TablePlan(cls, base, name, self.identifier_of(name), make_fields)
            self.unresolved.append(plan)
        plan.added.extend(self.private_fields(name, source))
        plan.bound_types = self.by_name
        self.by_name.setdefault(name, plan)
        return plan

    def identifier_of(self, name: str) -> bytes:
        stating: list[model.Schema | model.File] = [self.schema, *self.schema.files]
        return next((file.identifier or "" for file in stating if file.root == name), "").encode()

    def fields(self, declaration: model.Table | model.Struct, source: PyClass) -> list[Field]:
        held, fields = self.pairing.records[declaration.name, source], []
        for declared in sorted(declaration.fields, key=lambda field: field.id):
            if declared.name in held:
                field = self.field(declared, held[declared.name], _running(source))
                if field.tag and field.tag.name in held:
                    self.keep_tag(field, held[field.tag.name])
            else:
                element = model.element_of(declared.type)
                kind = plan_of(self.mirror[element.name]) if isinstance(element, model.Named) else None
                field = field_of(declared, Binding(declared.name, _form(declared, None)), kind)
                accessors.leave_out(field)
            fields.append(field)
        return fields

    def private_fields(self, name: str, source: PyClass) -> list[dataclasses.Field[object]]:
        """List the fields that the schema lacks, to which reading gives their defaults."""
        held = {field.name for field in self.pairing.records[name, source].values()}
        fields = dataclasses.fields(_running(source)) if source.is_dataclass else ()
        private = [field for field in fields if field.name not in held]
        for field in private:
            if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
                what = f"{source.name}.{field.name} is no field of the schema, and reading could not set it"
                self.refuse(source.position, what)
        return private

    def keep_tag(self, field: Field, tag: PyField) -> None:
        union = field.kind.element if isinstance(field.kind, Vector) else field.kind
        assert isinstance(union, UnionPlan)
        tags, shape = tags_of(union.declaration), tag.shape.element
        spellings: dict[int, object] = {tag.value: tag.name for tag in tags.members if STR in shape.options}
        if enums := [cls for cls in shape.classes if cls.is_enum]:
            spellings = self.members(tags, enums[0])
        accessors.keep_tag(field, union, tag.name, spellings)

    def field(self, declared: model.Field, theirs: PyField, cls: type) -> Field:
        attr, shape, at = theirs.name, theirs.shape, theirs.position
        if declared.nested and shape.classes:
            return field_of(declared, Binding(attr), self.record(declared.nested, shape))
        if declared.nested and declared.nested not in self.by_name:
            self.by_name[declared.nested] = plan_of(self.mirror[declared.nested])  # JSON shows what it holds.
        is_many = isinstance(declared.type, model.Vector | model.Array)
        container = next((option.name for option in shape.options if isinstance(option, Many)), None)
        if declared.flexbuffer and container is None and not shape.is_any:
            self.refuse(at, f"{attr} is a FlexBuffer, which is read as bytes; annotate it so")
        element, conversion = self.element(model.element_of(declared.type), shape.element, at)

        may_be_none = shape.optional and not shape.is_any
        if isinstance(declared.type, model.String) and declared.default is None and not shape.optional:
            declared = dataclasses.replace(declared, default="")  # An absent one must still be a `str`.
        binding = Binding(attr, _form(declared, container))
        field = field_of(declared, binding, element, absent_is_none=is_many and may_be_none)
        if isinstance(field.kind, Vector | FixedArray):
            conversion = conversions.container(field.kind, container, conversion)
        takes_none = (may_be_none or theirs.default is None) and field.has_number_default
        if conversion or takes_none:
            accessors.convert(field, cls, conversion, takes_none)
        return field

    def element(self, type_: model.Type, shape: Shape, at: Position) -> tuple[Kind | None, Conversion | None]:
        """Return the kind of a named type, or None for a number or string, and its conversion."""
        if not isinstance(type_, model.Named):
            match shape.options:
                case [PyClass() as cls]:
                    return None, conversions.subclass(_running(cls))
                case options if STR in options and getattr(type_, "is_float", False):
                    return None, conversions.FLOAT_OR_TEXT
            return None, None
        key, declaration = (type_.name, shape), self.declarations[type_.name]
        if isinstance(declaration, model.Table | model.Struct):
            return self.record(type_.name, shape), None
        if key not in self.elements:
            if isinstance(declaration, model.Enum):
                self.elements[key] = self.enum(declaration, shape)
            else:
                self.elements[key] = self.union(declaration, shape, at), None
            self.by_name.setdefault(type_.name, self.elements[key][0])
        return self.elements[key]

    def enum(self, declaration: model.Enum, shape: Shape) -> tuple[Kind, Conversion | None]:
        """The codecs hold an `IntEnum` or `IntFlag` as it is, and any other enum as plain numbers."""
        source = self.needed_class(declaration.name, shape)
        cls, members = (_running(source), self.members(declaration, source)) if source else (object, {})
        takes_names = STR in shape.options
        if issubclass(cls, enum.Enum) and issubclass(cls, int):
            kind = Enumeration(cls, declaration, members)
            by_name = conversions.enum_members(kind, {}, True)._replace(from_codec=conversions.unchanged)
            return kind, by_name if takes_names else None
        stand_in: Any = enum.IntEnum(short_name(declaration.name), {"ZERO": 0})  # type: ignore[misc]
        numbers: dict[int, object] = {member.value: member.value for member in declaration.members}
        kind = Enumeration(stand_in, declaration, numbers)
        if issubclass(cls, enum.Flag):
            return kind, conversions.flags(cls)
        spellings = kind.names if shape.options == (STR,) else members
        return kind, conversions.enum_members(kind, spellings, takes_names or issubclass(cls, str))

    def members(self, declaration: model.Enum, source: PyClass) -> dict[int, object]:
        """Return a class's member for each number."""
        found = self.pairing.names.members(declaration, source)
        paired = (member for member in reversed(declaration.members) if member.name in found)
        return {member.value: getattr(_running(source), found[member.name].name) for member in paired}

    def union(self, union: model.Union, shape: Shape, at: Position) -> UnionPlan:
        chosen, cases = self.pairing.names.options_for(union, self.pairing.spelled_out(shape)), []
        for member in union.members:
            if member.name in chosen:
                cases.append(self.case(union, member, chosen[member.name], at))
            else:
                self.refuse(at, f"no class stands for the member {member.name} of {union.name}")
        plan = UnionPlan(union, cases)
        self.check_told_apart(plan, shape, at)
        return plan

    def case(self, union: model.Union, member: model.Member, option: Option, at: Position) -> Case:
        if isinstance(member.type, model.Named):
            plan = self.record(member.type.name, Shape((option,)))
            return Case(member.value, member.name, plan.cls, plan)
        cls = _running(option) if isinstance(option, PyClass) else str
        if not issubclass(cls, str):
            self.refuse(at, f"class {cls.__name__} is no str, as {union.name}.{member.name} is")
        return Case(member.value, member.name, cls, Text(False))

    def check_told_apart(self, union: UnionPlan, shape: Shape, at: Position) -> None:
        """A value's class decides its tag, so each class of the annotation must lead to its own."""
        name = union.declaration.name
        for case in union.cases:
            other = union.by_class[case.cls]
            if other.tag != case.tag:
                what = f"class {case.cls.__name__} stands for both {case.name} and {other.name} of {name}"
                self.refuse(at, f"{what}; give each a subclass of its name")
        for cls in map(_running, shape.classes):
            bases = [union.by_class[base] for base in cls.__mro__ if base in union.by_class]
            if bases and cls not in union.by_class:
                what = f"class {cls.__name__} is no member of {name}, and would be written as {bases[0].name}"
                self.refuse(at, what)


def _form(field: model.Field, container: str | None) -> Form:
    """Choose the form in which the codecs hold a field that is annotated with that container."""
    if not isinstance(field.type, model.Vector):
        return "list" if isinstance(field.type, model.Array) else "single"
    if container == "ndarray" and isinstance(field.type.element, Scalar):
        return "array"
    is_bytes = field.type.element is Scalar.UINT8 and container in ("bytes", "bytearray", None)
    return "bytes" if is_bytes else "list"
