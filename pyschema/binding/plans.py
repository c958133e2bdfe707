"""Paired classes -> the plans that the codecs run on."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable
from functools import partial
from typing import Any

from pyschema import model
from pyschema.binding import accessors, conversions
from pyschema.binding.conversions import Conversion
from pyschema.binding.pairs import Pairs
from pyschema.checks.declarations import kind_of
from pyschema.checks.drift.handwritten.annotations import ANY, Many, Option, Plain, Shape
from pyschema.checks.drift.handwritten.class_source import PyField, fields_of, is_enum
from pyschema.checks.drift.handwritten.scopes import Scope
from pyschema.errors import Position
from pyschema.model import Scalar, short_name
from pyschema.runtime.classes import Binding, Form
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Enumeration, Number
from pyschema.runtime.plan.planner import field_of
from pyschema.runtime.plan.reach import kinds_within
from pyschema.runtime.plan.records import Field, RecordPlan, StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import Case, UnionPlan
from pyschema.runtime.plan.vectors import FixedArray, ListVector, Vector

_STR = Plain("str")
_NUMPY_ARRAYS = ("ndarray", "NDArray")


def plan_root(pairs: Pairs) -> TablePlan:
    """The plan of the root, with all below it worked out. Raises `Error` if the classes are refused."""
    pairs.raise_if_refused()
    planner = _Planner(pairs)
    root = planner.record(pairs.root, planner.needed_class(pairs.root, ()))
    assert isinstance(root, TablePlan)
    kinds_within(root)
    while planner.nested_roots:
        kinds_within(planner.nested_roots.pop())
    pairs.raise_if_refused()
    return root


class _Planner:
    """A type that needs no class, as behind a deprecated field that was left out, gets a stand-in."""

    def __init__(self, pairs: Pairs) -> None:
        self.pairs = pairs
        self.declarations = pairs.schema.declarations
        self.records: dict[tuple[str, Scope | None, str], RecordPlan] = {}
        self.enums: dict[tuple[str, type | None], Enumeration] = {}
        self.unions: dict[tuple[str, Shape | None], UnionPlan] = {}
        self.by_name: dict[str, Kind] = {}
        self.nested_roots: list[TablePlan] = []
        """Those of buffers that are held as bytes. JSON shows their tables, so they need plans too."""

    def needed_class(self, name: str, options: tuple[Option | None, ...]) -> Scope | None:
        cls = self.pairs.class_for(name, options)
        if cls is None:
            declaration = self.declarations[name]
            what = f"no class was found for the {kind_of(declaration)} {name}"
            self.pairs.refuse(declaration.position, f"{what}; pass its module, or give its name in renames")
        return cls

    def record(self, name: str, source: Scope | None, alias: str = "") -> RecordPlan:
        """Without a `source`, each `alias` gets its own stand-in, so that a union can tell them apart."""
        key = name, source, "" if source else alias
        if key in self.records:
            return self.records[key]
        declaration = self.declarations[name]
        assert isinstance(declaration, model.Table | model.Struct)
        cls = base = type(short_name(name), (), {})
        if source is not None:
            cls = self.pairs.running(source)
            base = self.pairs.running(self.pairs.paired_base(name, source) or source)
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
        schema = self.pairs.schema
        stating: list[model.Schema | model.File] = [schema, *schema.files]
        return next((each.identifier or "" for each in stating if each.root == name), "").encode()

    def fields(self, declaration: model.Table | model.Struct, source: Scope | None) -> list[Field]:
        declared = sorted(declaration.fields, key=lambda field: field.id)
        if source is None:
            return [self.plain_field(field) for field in declared]
        attributes = self.pairs.attributes(declaration.name, source)
        annotated = fields_of(source)
        fields, held = [], set(attributes.values())
        for each in declared:
            if each.name not in attributes:
                if not each.deprecated:
                    self.pairs.refuse(source.position, f"no field of {source.name} stands for `{each.name}`")
                field = self.plain_field(each)
                accessors.leave_out(field)
            else:
                field = self.field(each, annotated[attributes[each.name]], self.pairs.running(source))
                if tag := self.pairs.tag_attribute(declaration.name, source, each.name):
                    held.add(tag)
                    self.keep_tag(field, tag, annotated[tag].shape)
            fields.append(field)
        if defaults := self.private_defaults(source, held, can_be_set=bool(fields)):
            accessors.fill_in(fields[0], defaults)
        return fields

    def private_defaults(
        self, source: Scope, held: set[str], can_be_set: bool
    ) -> dict[str, Callable[[], object]]:
        """How to make the attributes that the schema lacks. Also holds the running class to its source."""
        cls, refuse = self.pairs.running(source), partial(self.pairs.refuse, source.position)
        if not dataclasses.is_dataclass(cls):
            if held or cls.__new__ is not object.__new__:
                refuse(f"class {source.name} is no dataclass")
            return {}
        running = {field.name: field for field in dataclasses.fields(cls)}
        for name in sorted(held - set(running)):
            refuse(f"{source.name}.{name} is in the source, but is no field of the running dataclass")
        defaults: dict[str, Callable[[], object]] = {}
        for name, field in running.items():
            if name in held:
                continue
            if not name.startswith("_"):
                refuse(f"{source.name}.{name} is no field of the schema")
            elif field.default_factory is not dataclasses.MISSING and can_be_set:
                defaults[name] = field.default_factory
            elif field.default is not dataclasses.MISSING and can_be_set:
                defaults[name] = partial(conversions.unchanged, field.default)
            elif field.default is dataclasses.MISSING or "__slots__" in vars(cls):
                refuse(f"{source.name}.{name} is no field of the schema, and reading could not set it")
        return defaults

    def keep_tag(self, field: Field, attr: str, shape: Shape) -> None:
        union = field.kind.element if isinstance(field.kind, Vector) else field.kind
        assert isinstance(union, UnionPlan)
        options = _element_shape(shape).options
        enums = [self.pairs.running(each) for each in options if isinstance(each, Scope) and is_enum(each)]
        accessors.keep_tag(field, union, attr, enums[0] if enums else str if _STR in options else int)

    def plain_field(self, declared: model.Field) -> Field:
        """A field that no class of the user's holds."""
        element = model.element_of(declared.type)
        kind: Kind | None = None
        if isinstance(element, model.Named):
            declaration = self.declarations[element.name]
            if isinstance(declaration, model.Enum):
                kind = self.enumeration(declaration, None, {})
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
        container = next((each for each in shape.options if _is_container(each)), None) if is_many else None
        if declared.flexbuffer and container is None and Plain("Any") not in shape.options:
            self.pairs.refuse(at, f"{attr} is a FlexBuffer, which is read as bytes; annotate it so")
        element_shape = _element_shape(shape) if is_many else shape
        element, conversion = self.element(model.element_of(declared.type), element_shape, at)

        may_be_none = shape.optional and shape != ANY
        if isinstance(declared.type, model.String) and declared.default is None and not shape.optional:
            declared = dataclasses.replace(declared, default="")  # An absent one must still be a `str`.
        field = field_of(
            declared, Binding(attr, _form(declared, container)), element, is_many and may_be_none
        )
        if is_many:
            conversion = conversion and conversions.each_element(conversion)
            conversion = conversions.chained(conversion, _container_conversion(field.kind, container))
        takes_none = may_be_none and field.has_number_default
        if conversion or takes_none:
            accessors.convert(field, cls, conversion, takes_none)
        return field

    def nested_root(self, name: str, shape: Shape) -> RecordPlan | None:
        """The plan of a nested buffer's root, if the annotation holds it as a table and not as bytes."""
        classes = tuple(each for each in shape.options if isinstance(each, Scope))
        if classes:
            return self.record(name, self.needed_class(name, classes))
        if name not in self.by_name:
            root = self.record(name, None)
            assert isinstance(root, TablePlan)
            self.nested_roots.append(root)
        return None

    def element(self, type_: model.Type, shape: Shape, at: Position) -> tuple[Kind | None, Conversion | None]:
        """The kind of a named type, or None for a number or string, and the conversion that it needs."""
        if not isinstance(type_, model.Named):
            if isinstance(type_, Scalar) and type_.is_float and _STR in shape.options:
                return None, conversions.FLOAT_OR_TEXT
            if len(shape.options) == 1 and isinstance(shape.options[0], Scope):
                return None, conversions.subclass(self.pairs.running(shape.options[0]))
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
            return self.enumeration(declaration, None, {}), None
        cls, members = self.pairs.running(source), self.members(declaration, source)
        takes_names = _STR in shape.options
        if not issubclass(cls, enum.Enum) or not issubclass(cls, int):
            kind = self.enumeration(declaration, None, {})
            if issubclass(cls, enum.Flag):
                return kind, conversions.flags(cls)
            if shape.options == (_STR,):
                members = dict(kind.names)
            return kind, conversions.enum_members(kind, members, takes_names or issubclass(cls, str))
        kind = self.enumeration(declaration, cls, members)
        if not takes_names:
            return kind, None
        return kind, conversions.enum_members(kind, {}, True)._replace(from_codec=conversions.unchanged)

    def members(self, declaration: model.Enum, source: Scope) -> dict[int, object]:
        """A class's member for each number. Values that its source left open are checked here."""
        cls, attributes = self.pairs.running(source), self.pairs.attributes(declaration.name, source)
        members: dict[int, object] = {}
        for ours in declaration.members:
            member: Any = getattr(cls, attributes.get(ours.name, ""), None)
            if member is None:
                continue
            value = int(member) if isinstance(member, int) else getattr(member, "value", member)
            if isinstance(value, int) and value != ours.value:
                what = f"{source.name}.{attributes[ours.name]} is {value}, but {ours.value} in the schema"
                self.pairs.refuse(source.position, what)
            members.setdefault(ours.value, member)
        return members

    def enumeration(
        self, declaration: model.Enum, cls: type | None, members: dict[int, object]
    ) -> Enumeration:
        """The kind for an `IntEnum` or `IntFlag`, or without one, a kind that reads plain numbers."""
        key = declaration.name, cls
        if key not in self.enums:
            numbers: dict[int, object] = {member.value: member.value for member in declaration.members}
            stand_in: Any = enum.IntEnum(short_name(declaration.name), {"ZERO": 0})  # type: ignore[misc]
            self.enums[key] = Enumeration(cls or stand_in, declaration, members if cls else numbers)
            self.by_name.setdefault(declaration.name, self.enums[key])
        return self.enums[key]

    def union(self, declaration: model.Union, shape: Shape | None, at: Position | None) -> UnionPlan:
        key = declaration.name, shape
        if key not in self.unions:
            chosen = None if shape is None else self.pairs.members(declaration, shape)
            cases = [self.case(declaration, member, chosen, at) for member in declaration.members]
            self.unions[key] = UnionPlan(declaration, cases)
            self.by_name.setdefault(declaration.name, self.unions[key])
            if shape is not None:
                self.check_told_apart(self.unions[key], shape, at)
        return self.unions[key]

    def case(
        self,
        union: model.Union,
        member: model.Member,
        chosen: dict[str, Option | None] | None,
        at: Position | None,
    ) -> Case:
        option = None if chosen is None else chosen[member.name]
        if chosen is not None and option is None:
            self.pairs.refuse(at, f"no class stands for the member {member.name} of {union.name}")
        if not isinstance(member.type, model.Named):
            cls = self.pairs.running(option) if isinstance(option, Scope) else str
            if option is None:
                cls = type(member.name, (str,), {})
            elif not issubclass(cls, str):
                self.pairs.refuse(at, f"class {cls.__name__} is no str, as {union.name}.{member.name} is")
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
                self.pairs.refuse(at, f"{what}; give each a subclass of its name")
        for cls in (self.pairs.running(each) for each in shape.options if isinstance(each, Scope)):
            bases = [union.by_class[base] for base in cls.__mro__ if base in union.by_class]
            if bases and cls not in union.by_class:
                what = f"class {cls.__name__} is no member of {name}, and would be written as {bases[0].name}"
                self.pairs.refuse(at, what)


def _is_container(option: Option) -> bool:
    return isinstance(option, Many) or option == Plain("bytes")


def _element_shape(shape: Shape) -> Shape:
    """What a sequence's annotation says of its elements. Any other annotation is its own answer."""
    return next((each.element for each in shape.options if isinstance(each, Many)), shape)


def _form(field: model.Field, container: Option | None) -> Form:
    if not isinstance(field.type, model.Vector | model.Array):
        return "single"
    if isinstance(field.type, model.Array):
        return "list"
    if isinstance(container, Many):
        is_array = container.spelled in _NUMPY_ARRAYS and isinstance(field.type.element, Scalar)
        return "array" if is_array else "list"
    return "bytes" if field.type.element is Scalar.UINT8 else "list"


def _container_conversion(kind: Kind, container: Option | None) -> Conversion | None:
    """From the form that the codec reads to the container of the annotation."""
    assert isinstance(kind, Vector | FixedArray)
    if not isinstance(container, Many | Plain):
        return None
    if container.spelled in ("tuple", "Tuple"):
        return conversions.TUPLE
    if not isinstance(kind.element, Number):
        return None
    is_list = isinstance(kind, ListVector | FixedArray)
    if isinstance(container, Plain):
        as_bytes = conversions.bytes_of_list(kind.element.code) if is_list else None
        is_mutable = container.spelled == "bytearray"
        return conversions.chained(as_bytes, conversions.BYTEARRAY if is_mutable else None)
    if is_list and container.spelled in _NUMPY_ARRAYS:
        return conversions.numpy_array_of_list(kind.element)
    if container.spelled == "array":
        return conversions.array_of_list(kind.element)
    return None
