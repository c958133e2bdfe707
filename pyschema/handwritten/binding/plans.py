"""`plan_root` turns paired classes into the plans that the codecs run on."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from pyschema import model
from pyschema.errors import Error, Position, printable
from pyschema.handwritten.binding import accessors, conversions
from pyschema.handwritten.binding.conversions import Conversion
from pyschema.handwritten.live import LiveClass, LiveModules
from pyschema.handwritten.names import part_names, tags_of
from pyschema.handwritten.outline import Many, Option, Plain, PyClass, PyField, Shape
from pyschema.handwritten.pairing import (
    EXTRA_FIELD,
    MISSING_FIELD,
    MISSING_TYPE,
    WRONG_TYPE,
    WRONG_VALUE,
    Pairing,
)
from pyschema.model import Scalar, kind_of, short_name
from pyschema.runtime.mirror.classes import Binding, Form
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Enumeration, Number
from pyschema.runtime.plan.planner import field_of
from pyschema.runtime.plan.reach import kinds_within
from pyschema.runtime.plan.records import Field, RecordPlan, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import Case, UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, ListVector, Vector

_STR = Plain("str")
_REFUSED_RULES = {rule.id for rule in (MISSING_TYPE, MISSING_FIELD, EXTRA_FIELD, WRONG_TYPE, WRONG_VALUE)}
"""The codec takes names from the schema, so another name does no harm, nor does an enum's missing member."""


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
        if difference.rule in _REFUSED_RULES:
            planner.refuse(difference.position, difference.message)
    planner.raise_if_refused(name)
    root = planner.record(name, planner.needed_class(name, ()))
    assert isinstance(root, TablePlan)
    kinds_within(root)
    while planner.nested_roots:
        kinds_within(planner.nested_roots.pop())
    planner.raise_if_refused(name)
    return root


def _running(cls: Option) -> Any:
    assert isinstance(cls, LiveClass)
    return cls.cls


class _Planner:
    """Plans paired types. One that needs no class, as behind a left-out deprecated field, gets a stand-in."""

    def __init__(self, schema: model.Schema, pairing: Pairing) -> None:
        self.schema, self.pairing, self.declarations = schema, pairing, schema.declarations
        self.faults: dict[str, None] = {}
        self.records: dict[tuple[str, PyClass | None, str], RecordPlan] = {}
        self.enums: dict[tuple[str, PyClass | None], Enumeration] = {}
        self.unions: dict[tuple[str, Shape | None], UnionPlan] = {}
        self.by_name: dict[str, Kind] = {}
        self.nested_roots: list[TablePlan] = []
        """The roots of nested buffers that are held as bytes. JSON shows them, so they need plans too."""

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
        elif has_namesake and not issubclass(newer, cls):
            what = "has been defined anew since an annotation named it; define the classes that use it again"
        else:
            return
        self.refuse(source.position, f"class {source.name} {what}")

    def needed_class(self, name: str, options: Sequence[Option]) -> PyClass | None:
        """Choose the class for a type: the first that an annotation offers, or else the type's own."""
        paired = self.pairing.classes.get(name, [])
        if offered := [option for option in options if isinstance(option, PyClass) and option in paired]:
            return offered[0]
        if not paired:
            declaration = self.declarations[name]
            what = f"no class was found for the {kind_of(declaration)} {name}"
            self.refuse(declaration.position, f"{what}; pass its module, or give its name in renames")
        return min(paired, key=lambda cls: self.pairing.own_base(name, cls) is not cls, default=None)

    def record(self, name: str, source: PyClass | None, alias: str = "") -> RecordPlan:
        """Without a `source`, each `alias` gets its own stand-in, so that a union can tell them apart."""
        key = name, source, "" if source else alias
        if key in self.records:
            return self.records[key]
        declaration = self.declarations[name]
        assert isinstance(declaration, model.Table | model.Struct)
        cls = base = type(short_name(name), (), {})
        if source is not None:
            cls, base = _running(source), _running(self.pairing.own_base(name, source))
        make_fields = partial(self.fields, declaration, source)
        plan: RecordPlan
        if isinstance(declaration, model.Struct):
            plan = StructPlan(cls, base, declaration, make_fields())
        else:
            plan = TablePlan(cls, base, name, self.identifier_of(name), make_fields)
        plan.bound_types = self.by_name
        self.by_name.setdefault(name, plan)
        self.records[key] = plan
        return plan

    def identifier_of(self, name: str) -> bytes:
        stating: list[model.Schema | model.File] = [self.schema, *self.schema.files]
        return next((file.identifier or "" for file in stating if file.root == name), "").encode()

    def fields(self, declaration: model.Table | model.Struct, source: PyClass | None) -> list[Field]:
        declared = sorted(declaration.fields, key=lambda field: field.id)
        if source is None:
            return [self.plain_field(field) for field in declared]
        held, tags = self.pairing.records[declaration.name, source]
        fields = []
        for ours in declared:
            if ours.name in held:
                field = self.field(ours, held[ours.name], _running(source))
                if ours.name in tags:
                    self.keep_tag(field, tags[ours.name])
            else:
                field = self.plain_field(ours)
                accessors.leave_out(field)
            fields.append(field)
        attributes = {theirs.name for theirs in (*held.values(), *tags.values())}
        if defaults := self.private_defaults(source, attributes, can_be_set=bool(fields)):
            accessors.fill_in(fields[0], defaults)
        return fields

    def private_defaults(
        self, source: PyClass, held: set[str], can_be_set: bool
    ) -> dict[str, Callable[[], object]]:
        """Return how to make the private attributes, which the schema lacks."""
        cls = _running(source)
        defaults: dict[str, Callable[[], object]] = {}
        for field in dataclasses.fields(cls) if source.is_dataclass else ():
            if field.name in held:
                continue
            if field.default_factory is not dataclasses.MISSING and can_be_set:
                defaults[field.name] = field.default_factory
            elif field.default is not dataclasses.MISSING and can_be_set:
                defaults[field.name] = partial(conversions.unchanged, field.default)
            elif field.default is dataclasses.MISSING or "__slots__" in vars(cls):
                what = f"{source.name}.{field.name} is no field of the schema, and reading could not set it"
                self.refuse(source.position, what)
        return defaults

    def keep_tag(self, field: Field, tag: PyField) -> None:
        union = field.kind.element if isinstance(field.kind, Vector) else field.kind
        assert isinstance(union, UnionPlan)
        tags, shape = tags_of(union.declaration), tag.shape.element
        spellings: dict[int, object] = {tag.value: tag.name for tag in tags.members if _STR in shape.options}
        if enums := [cls for cls in shape.classes if cls.is_enum]:
            spellings = self.members(tags, enums[0])
        accessors.keep_tag(field, union, tag.name, spellings)

    def plain_field(self, declared: model.Field) -> Field:
        """Plan a field that no class of the user's holds."""
        element = model.element_of(declared.type)
        kind: Kind | None = None
        if isinstance(element, model.Named):
            declaration = self.declarations[element.name]
            if isinstance(declaration, model.Enum):
                kind = self.enumeration(declaration)
            elif isinstance(declaration, model.Union):
                kind = self.union(declaration, None, None)
            else:
                kind = self.record(element.name, None)
        return field_of(declared, Binding(declared.name, _form(declared, None)), kind)

    def field(self, declared: model.Field, theirs: PyField, cls: type) -> Field:
        attr, shape, at = theirs.name, theirs.shape, theirs.position
        if declared.nested and (root := self.nested_root(declared.nested, shape)):
            return field_of(declared, Binding(attr), root)
        is_many = isinstance(declared.type, model.Vector | model.Array)
        container = next(filter(_is_container, shape.options), None) if is_many else None
        if declared.flexbuffer and container is None and not shape.is_any:
            self.refuse(at, f"{attr} is a FlexBuffer, which is read as bytes; annotate it so")
        element_shape = shape.element if is_many else shape
        element, conversion = self.element(model.element_of(declared.type), element_shape, at)

        may_be_none = shape.optional and not shape.is_any
        if isinstance(declared.type, model.String) and declared.default is None and not shape.optional:
            declared = dataclasses.replace(declared, default="")  # An absent one must still be a `str`.
        binding = Binding(attr, _form(declared, container))
        field = field_of(declared, binding, element, absent_is_none=is_many and may_be_none)
        if is_many:
            conversion = conversion and conversions.each_element(conversion)
            conversion = conversions.chained(conversion, _container_conversion(field.kind, container))
        takes_none = (may_be_none or theirs.default is None) and field.has_number_default
        if conversion or takes_none:
            accessors.convert(field, cls, conversion, takes_none)
        return field

    def nested_root(self, name: str, shape: Shape) -> RecordPlan | None:
        """Plan a nested buffer's root, if the annotation holds it as a table and not as bytes."""
        if shape.classes:
            return self.record(name, self.needed_class(name, shape.classes))
        if name not in self.by_name:
            root = self.record(name, None)
            assert isinstance(root, TablePlan)
            self.nested_roots.append(root)
        return None

    def element(self, type_: model.Type, shape: Shape, at: Position) -> tuple[Kind | None, Conversion | None]:
        """Return the kind of a named type, or None for a number or string, and its conversion."""
        if not isinstance(type_, model.Named):
            if isinstance(type_, Scalar) and type_.is_float and _STR in shape.options:
                return None, conversions.FLOAT_OR_TEXT
            if len(shape.options) == 1 and isinstance(shape.options[0], PyClass):
                return None, conversions.subclass(_running(shape.options[0]))
            return None, None
        declaration = self.declarations[type_.name]
        if isinstance(declaration, model.Enum):
            return self.enum(declaration, shape)
        if isinstance(declaration, model.Union):
            return self.union(declaration, shape, at), None
        return self.record(type_.name, self.needed_class(type_.name, shape.options)), None

    def enum(self, declaration: model.Enum, shape: Shape) -> tuple[Kind, Conversion | None]:
        source = self.needed_class(declaration.name, shape.options)
        if source is None:
            return self.enumeration(declaration), None
        cls, members = _running(source), self.members(declaration, source)
        takes_names = _STR in shape.options
        if not issubclass(cls, enum.Enum) or not issubclass(cls, int):
            kind = self.enumeration(declaration)
            if issubclass(cls, enum.Flag):
                return kind, conversions.flags(cls)
            if shape.options == (_STR,):
                members = dict(kind.names)
            return kind, conversions.enum_members(kind, members, takes_names or issubclass(cls, str))
        kind = self.enumeration(declaration, source)
        if not takes_names:
            return kind, None
        return kind, conversions.enum_members(kind, {}, True)._replace(from_codec=conversions.unchanged)

    def members(self, declaration: model.Enum, source: PyClass) -> dict[int, object]:
        """Return a class's member for each number."""
        found = self.pairing.names.members(declaration, source)
        paired = (member for member in reversed(declaration.members) if member.name in found)
        return {member.value: getattr(_running(source), found[member.name].name) for member in paired}

    def enumeration(self, declaration: model.Enum, source: PyClass | None = None) -> Enumeration:
        """Make the kind for an `IntEnum` or `IntFlag`, or without one, a kind that reads plain numbers."""
        key = declaration.name, source
        if key not in self.enums:
            numbers: dict[int, object] = {member.value: member.value for member in declaration.members}
            stand_in: Any = enum.IntEnum(short_name(declaration.name), {"ZERO": 0})  # type: ignore[misc]
            members = self.members(declaration, source) if source else numbers
            self.enums[key] = Enumeration(_running(source) if source else stand_in, declaration, members)
            self.by_name.setdefault(declaration.name, self.enums[key])
        return self.enums[key]

    def union(self, declaration: model.Union, shape: Shape | None, at: Position | None) -> UnionPlan:
        key = declaration.name, shape
        if key not in self.unions:
            names = self.pairing.names
            chosen = names.options_for(declaration, self.pairing.spelled_out(shape)) if shape else None
            cases = [self.case(declaration, member, chosen, at) for member in declaration.members]
            self.unions[key] = UnionPlan(declaration, cases)
            self.by_name.setdefault(declaration.name, self.unions[key])
            if shape is not None:
                self.check_told_apart(self.unions[key], shape, at)
        return self.unions[key]

    def case(
        self, union: model.Union, member: model.Member, chosen: dict[str, Option] | None, at: Position | None
    ) -> Case:
        option = None if chosen is None else chosen.get(member.name)
        if chosen is not None and option is None:
            self.refuse(at, f"no class stands for the member {member.name} of {union.name}")
        if not isinstance(member.type, model.Named):
            cls = _running(option) if isinstance(option, PyClass) else str
            if option is None:
                cls = type(member.name, (str,), {})
            elif not issubclass(cls, str):
                self.refuse(at, f"class {cls.__name__} is no str, as {union.name}.{member.name} is")
            return Case(member.value, member.name, cls, Text(False))
        name = member.type.name
        plan = self.record(name, None if option is None else self.needed_class(name, (option,)), member.name)
        return Case(member.value, member.name, plan.cls, plan)

    def check_told_apart(self, union: UnionPlan, shape: Shape, at: Position | None) -> None:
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


def _is_container(option: Option) -> bool:
    return isinstance(option, Many) or option == Plain("bytes")


def _form(field: model.Field, container: Option | None) -> Form:
    if isinstance(field.type, model.Array):
        return "list"
    if not isinstance(field.type, model.Vector):
        return "single"
    if isinstance(container, Many):
        is_array = container.name == "ndarray" and isinstance(field.type.element, Scalar)
        return "array" if is_array else "list"
    return "bytes" if field.type.element is Scalar.UINT8 else "list"


def _container_conversion(kind: Kind, container: Option | None) -> Conversion | None:
    """Convert from the form that the codec reads to the container of the annotation."""
    assert isinstance(kind, Vector | FixedArray)
    if not isinstance(container, Many | Plain):
        return None
    if container.name == "tuple":
        return conversions.TUPLE
    if not isinstance(kind.element, Number):
        return None
    is_list = isinstance(kind, ListVector | FixedArray)
    if isinstance(container, Plain):
        as_bytes = conversions.bytes_of_list(kind.element.code) if is_list else None
        is_mutable = container.spelled == "bytearray"
        return conversions.chained(as_bytes, conversions.BYTEARRAY if is_mutable else None)
    if is_list and container.name == "ndarray":
        return conversions.numpy_array_of_list(kind.element)
    if container.name == "array":
        return conversions.array_of_list(kind.element)
    return None
