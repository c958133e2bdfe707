"""Hand-written classes are paired with a schema's types here, for `check` and `bind` alike.

A class stands for a type if it has the type's name, if a field of that type is annotated with it, or if it is
the only spare class with exactly the type's fields.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice

from pyschema import model
from pyschema.errors import Position
from pyschema.handwritten.annotations import as_written, python_type
from pyschema.handwritten.names import Names, bare, part_names
from pyschema.handwritten.outline import (
    STR,
    UNSETTLED,
    Many,
    Option,
    Plain,
    PyClass,
    PyField,
    PyModule,
    Shape,
    Unknown,
)
from pyschema.model import Declaration, Named, Scalar, Schema, Type, element_of, kind_of, short_name
from pyschema.support.rules import Finding, Rule

_FOLLOW = "Edit the mirror to agree with the schema."

MISSING_TYPE = Rule("missing-type", "drift", "Add it, or give the module that has it as a mirror too.")
"""The schema declares or uses a type that the mirror neither defines nor imports."""

MISSING_FIELD = Rule("missing-field", "drift", _FOLLOW)
"""A class lacks a field."""

EXTRA_FIELD = Rule("extra-field", "drift", "Remove it, or add it at the end of the schema's table.")
"""A class has a public field that the schema lacks."""

MISSING_MEMBER = Rule("missing-member", "drift", _FOLLOW)
"""An enum or union lacks a member."""

EXTRA_MEMBER = Rule("extra-member", "drift", "Remove it from the mirror, or add it to the schema.")
"""An enum or union has a member that the schema lacks."""

WRONG_NAME = Rule("wrong-name", "drift", "Rename it, or state its name in [tool.pyschema.check.renames].")
"""A class or an enum member is there under another name, or a field has another `field_name`."""

WRONG_TYPE = Rule("wrong-type", "drift", _FOLLOW)
"""An annotation does not fit the field, or cannot hold the null of an optional scalar."""

WRONG_VALUE = Rule("wrong-value", "drift", _FOLLOW)
"""An enum member has another number."""


def _field_shapes(cls: PyClass) -> dict[str, Shape]:
    return {field.name: field.shape for field in cls.fields.values()}


def holds_a_number(field: model.Field) -> bool:
    return isinstance(field.type, Scalar) or (isinstance(field.type, Named) and field.type.kind == "enum")


class Pairing:
    def __init__(
        self, schema: Schema, modules: Sequence[PyModule], renames: Mapping[str, str], *, widen: bool = False
    ) -> None:
        """With `widen`, the annotation `float` fits an integer, as it does for a type checker."""
        self.declarations, self.widen = schema.declarations, widen
        self.names = Names(schema, modules, renames)
        self.classes: dict[str, list[PyClass]] = {}
        """The classes for each type that is accounted for. It has several if a union gives it aliases."""
        self.records: dict[tuple[str, PyClass], dict[str, PyField]] = {}
        """A class's fields by the schema's names for them, with `x_type` if it holds a union's tag."""
        self.used: set[PyClass] = set()
        self.unread: set[str] = set()
        """The types that an annotation leaves open, as `Any` does, or whose classes could not be read."""
        self.differences: dict[object, Finding] = {}
        self.notes: list[str] = []
        self._compared_unions: set[tuple[str, object]] = set()
        self._waiting: deque[tuple[Declaration, PyClass]] = deque()

    def add(self, rule: Rule, subject: str, what: str, at: Position | None, schema: Position | None) -> None:
        # A base class's field is one difference, however many classes inherit it.
        key = subject if rule is MISSING_TYPE else (rule, subject, at, schema)
        self.differences.setdefault(key, rule.finding(subject, what, at, schema))

    def note_unsettled(self, what: str) -> None:
        self.notes.append(f"{what} was not checked, since only running it would tell")

    def start_at(self, name: str, *, misnamed: bool = False) -> None:
        """Pair a type by its name, or else by its parts if it may be `misnamed`, and all that it leads to."""
        declaration = self.declarations[name]
        self._pair_by_name(declaration)
        is_wanted = misnamed and name not in self.classes and not isinstance(declaration, model.Union)
        if is_wanted and (cls := self.with_the_parts_of(declaration)):
            self._pair_misnamed(declaration, cls)
        while self._waiting:  # A queue, since a schema may be deeper than Python's stack.
            declaration, cls = self._waiting.popleft()
            if isinstance(declaration, model.Table | model.Struct) and not cls.is_enum:
                self._compare_record(declaration, cls)
            elif isinstance(declaration, model.Enum) and (cls.is_enum or not cls.fields):
                self.compare_enum(declaration, cls)
            else:
                what = f"class {cls.name} is not the {kind_of(declaration)} that {declaration.name} is"
                self.add(WRONG_TYPE, cls.name, what, cls.position, declaration.position)

    @cached_property
    def _nameless(self) -> dict[frozenset[str], dict[PyClass, None]]:
        found: dict[frozenset[str], dict[PyClass, None]] = {}
        for cls in self.names.classes:
            if bare(cls.name) not in self.names.uses and (parts := part_names(cls)):
                found.setdefault(parts, {})[cls] = None
        return found

    def with_the_parts_of(self, declaration: Declaration) -> PyClass | None:
        """Return the spare class that has exactly a declaration's fields or members, if there is just one."""
        alike = self._nameless.get(part_names(declaration), {})

        def is_spare(cls: PyClass) -> bool:
            return cls in alike and cls not in self.used

        originals = (cls for cls in alike if is_spare(cls) and not any(map(is_spare, cls.ancestry[1:])))
        first_two = list(islice(originals, 2))
        return first_two[0] if len(first_two) == 1 else None

    def own_base(self, name: str, cls: PyClass) -> PyClass:
        """Return the base that has a type's name if the class adds nothing to it, or else the class."""
        own = next((base for base in cls.ancestry if bare(base.name) in self.names.of[name]), cls)
        return own if own is cls or _field_shapes(own) == _field_shapes(cls) else cls

    def _pair_by_name(self, declaration: Declaration) -> None:
        if declaration.name in self.classes:
            return
        shapes = self.names.shapes(declaration.name)
        if isinstance(declaration, model.Union):
            if alias := next((shape for shape in shapes if shape.alias), None):
                self._compare_union(declaration, alias, alias.position)
            return
        # Two namespaces may use one name, and a class stands for only one of the two.
        options = [cls for shape in shapes for cls in shape.options if isinstance(cls, PyClass | Unknown)]
        if free := [cls for cls in options if cls not in self.used or self.names.uses[bare(cls.name)] < 2]:
            self._pair(declaration, self.names.namesake(declaration, free), None)

    def _pair_misnamed(self, declaration: Declaration, cls: PyClass) -> None:
        what = f"class {cls.name} stands for the schema's {declaration.name} under another name"
        self.add(WRONG_NAME, cls.name, what, cls.position, declaration.position)
        self._pair(declaration, cls, None)

    def _pair(self, declaration: Declaration, option: Option, at: Position | None) -> None:
        classes = self.classes.setdefault(declaration.name, [])
        if isinstance(option, Unknown):
            self.unread.add(declaration.name)
            self._report_unknown(option, at, declaration.position)
        elif isinstance(option, PyClass) and option not in classes:
            classes.append(option)
            self.used.update(option.ancestry)
            self._waiting.append((declaration, option))

    def _report_unknown(self, name: Unknown, at: Position | None, schema: Position | None = None) -> None:
        if name.is_fault:
            self.add(MISSING_TYPE, name.name, f"the mirror has no {name.name}: {name.why}", at, schema)
        else:
            self.notes.append(f"{name.name} was not checked, since {name.why}")

    def _compare_record(self, declaration: model.Table | model.Struct, cls: PyClass) -> None:
        spare, named = dict(cls.fields), self.own_base(declaration.name, cls)
        for base in cls.unread_bases:
            self._report_unknown(base, cls.position)
            self.notes.append(f"the fields that {cls.name} may have from {base.name} were not checked")
        attributes = self.names.attributes(declaration, named, spare)
        held = {ours: spare.pop(name) for ours, name in attributes.items()}
        self.records[declaration.name, cls] = held
        for field in declaration.fields:
            if field.name in held:
                self._compare_field(declaration, field, held[field.name])
            elif not field.deprecated and not cls.unread_bases:
                what = f"{named.name} lacks the field `{field.name}: {field.type}` of {declaration.name}"
                self.add(MISSING_FIELD, f"{named.name}.{field.name}", what, named.position, field.position)
            if model.is_union(field.type) and (tag := spare.pop(f"{field.name}_type", None)):
                held[tag.name] = tag
        for extra in spare.values():
            if not extra.name.startswith("_"):
                subject = f"{named.name}.{extra.name}"
                what = f"{subject} is no field of the schema's {declaration.name}"
                self.add(EXTRA_FIELD, subject, what, extra.position, declaration.position)

    def _compare_field(self, declaration: Declaration, ours: model.Field, theirs: PyField) -> None:
        shape, at = theirs.shape, theirs.position
        nested = ours.nested and not shape.is_any and self._fits(Named("table", ours.nested), shape, at)
        may_be_null = isinstance(declaration, model.Table) and holds_a_number(ours) and ours.default is None
        if not (nested or ours.flexbuffer or self._fits(ours.type, shape, at)):
            unknown = (option for option in shape.element.options if isinstance(option, Unknown))
            why = f"but the schema has {ours.type}"
            why += "".join(f"; as for {option.name}, {option.why}" for option in unknown)
        elif may_be_null and not shape.optional and theirs.default is not None:
            why = "which cannot hold the null that the schema allows"
        else:
            return
        subject = f"{theirs.owner.name}.{theirs.name}"
        what = f"{subject} is {as_written(theirs.annotation)}, {why}"
        self.add(WRONG_TYPE, subject, what, at, ours.position)

    def spelled_out(self, shape: Shape) -> Shape:
        """Return what an annotation offers for a union's members. `Any` offers every class."""
        return Shape((*self.names.classes, STR)) if shape.is_any else shape

    def _fits(self, type_: Type, shape: Shape, at: Position) -> bool:
        """Tell whether an annotation can stand for a type, and pair the types and classes that it meets."""
        element = element_of(type_)
        declaration = self.declarations[element.name] if isinstance(element, Named) else None
        if shape.is_any:
            if declaration:
                self.unread.add(declaration.name)
                self._pair_by_name(declaration)
            if isinstance(declaration, model.Union):
                self._pair_members(declaration, self.spelled_out(shape), at)
            return True
        if type_ is element and isinstance(declaration, model.Union):
            return self._fits_union(declaration, shape, at)
        # JSON has no infinities, and names an enum's members: `Union[float, str]`, `Union[Color, int]`.
        is_loose = isinstance(declaration, model.Enum) or getattr(type_, "is_float", False)
        loose = (STR, Plain("int")) if is_loose and type_ is element else ()
        strict = [option for option in shape.options if option not in loose]
        options = strict or shape.options
        return bool(options) and all(self._option_fits(type_, option, at) for option in options)

    def _option_fits(self, type_: Type, option: Option, at: Position) -> bool:
        if isinstance(type_, Named):
            return self._stands_for(self.declarations[type_.name], option, at)
        if isinstance(option, Unknown):
            if not option.is_fault:
                self._report_unknown(option, at)
            return not option.is_fault
        if isinstance(type_, model.Vector | model.Array):
            if not isinstance(option, Many):
                return False
            if option.name in ("bytes", "bytearray"):
                return type_.element in (Scalar.UINT8, Scalar.INT8)
            if isinstance(type_, model.Array) and len(option.places) not in (0, type_.length):
                return False
            return all(self._fits(type_.element, place, at) for place in option.places or [option.element])
        name = "str" if isinstance(type_, model.String) else python_type(type_)
        if isinstance(option, PyClass):
            return name in option.library_bases and not option.is_enum
        if self.widen and name == "int" and option == Plain("float"):
            return True
        return option in (Plain(name), Plain(name, type_ if isinstance(type_, Scalar) else None))

    def _stands_for(self, declaration: Declaration, option: Option, at: Position) -> bool:
        names = self.names.of[declaration.name]
        own = [cls for shape in self.names.shapes(declaration.name) for cls in shape.classes]
        if option == STR and isinstance(declaration, model.Enum):
            self._pair_by_name(declaration)
            return any(isinstance(member.value, str) for cls in own for member in cls.members.values())
        if not isinstance(option, PyClass | Unknown):
            return False
        line = option.ancestry if isinstance(option, PyClass) else [option]
        if any(cls in own or bare(cls.name) in names for cls in line):
            self._pair(declaration, option, at)
        elif bare(option.name) in self.names.uses:
            return False
        elif isinstance(option, Unknown):
            self._pair(declaration, option, at)
        elif (own and self.names.uses[names[-1]] < 2) or option.is_enum != (kind_of(declaration) == "enum"):
            return False
        else:
            self._pair_misnamed(declaration, option)
        return True

    def _fits_union(self, union: model.Union, shape: Shape, at: Position) -> bool:
        if (union.name, shape.position) in self._compared_unions:
            return True  # Many fields may use one alias.
        if union.members and not self.names.options_for(union, shape):
            unread = [option for option in shape.options if isinstance(option, Unknown)]
            return bool(unread) and self._stands_for(union, unread[0], at)
        self._compare_union(union, shape, shape.position or at)
        return True

    def _pair_members(self, union: model.Union, shape: Shape, at: Position | None) -> dict[str, Option]:
        self.classes.setdefault(union.name, [])
        chosen = self.names.options_for(union, shape)
        for member in union.members:
            option = chosen.get(member.name)
            if option and isinstance(member.type, Named):
                self._pair(self.declarations[member.type.name], option, at)
            elif isinstance(option, PyClass):
                self.used.add(option)
        return chosen

    def _compare_union(self, union: model.Union, shape: Shape, at: Position | None) -> None:
        if shape.position:
            self._compared_unions.add((union.name, shape.position))
        chosen, title = self._pair_members(union, shape, at), shape.alias or short_name(union.name)
        for member in union.members:
            if member.name not in chosen:
                what = f"{title} lacks the member {member.name} of {union.name}"
                self.add(MISSING_MEMBER, f"{title}.{member.name}", what, at, member.position)
                self.used.update(self.names.by_name.get(bare(member.name), ()))  # It is no extra type too.
        taken = set(chosen.values())
        for option in shape.options:
            if option not in taken:
                what = f"{title} has {option.name}, which is no member of the schema's {union.name}"
                self.add(EXTRA_MEMBER, f"{title}.{option.name}", what, at, union.position)

    def compare_enum(self, declaration: model.Enum, cls: PyClass) -> None:
        found = self.names.members(declaration, cls)
        same = self.names.attributes(declaration, cls, cls.members)
        for ours in declaration.members:
            if (theirs := found.get(ours.name)) is None:
                what = f"{cls.name} lacks the member `{ours.name} = {ours.value}` of {declaration.name}"
                self.add(MISSING_MEMBER, f"{cls.name}.{ours.name}", what, cls.position, ours.position)
                continue
            subject, value = f"{cls.name}.{theirs.name}", theirs.value
            # A longer tuple may be the arguments of the enum's own constructor.
            is_stray = isinstance(value, tuple) and len(value) == 1 and value[0] is not UNSETTLED
            if not (is_stray or isinstance(value, int | float | str | bytes | None)):
                self.note_unsettled(f"the value of {subject}")
            elif value not in (ours.value, ours.name):
                expected = repr(ours.name) if isinstance(value, str) else ours.value
                what = f"{subject} is {value!r}, but {expected} in the schema"
                self.add(WRONG_VALUE, subject, what, theirs.position, ours.position)
            if ours.name not in same and value != ours.name:
                what = f"{subject} is spelled {ours.name} in the schema"
                self.add(WRONG_NAME, subject, what, theirs.position, ours.position)
        taken = {theirs.name for theirs in found.values()}
        values = {theirs.value for theirs in found.values() if isinstance(theirs.value, int | str)}
        mask = sum({member.value for member in declaration.members})
        for extra in cls.members.values():
            is_second_name = isinstance(extra.value, int | str) and extra.value in values
            is_mix = declaration.bit_flags and isinstance(extra.value, int) and not extra.value & ~mask
            if not (extra.name in taken or is_second_name or is_mix):
                subject = f"{cls.name}.{extra.name}"
                what = f"{subject} is no member of the schema's {declaration.name}"
                self.add(EXTRA_MEMBER, subject, what, extra.position, declaration.position)
