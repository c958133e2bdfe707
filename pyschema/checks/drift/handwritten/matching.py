"""Hand-written classes against a schema.

As with two versions of a schema, pairs are found from the root through the fields, and then by name.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

from pyschema.checks.declarations import kind_of, reached_from, without_nesting
from pyschema.checks.drift.handwritten.annotations import (
    ANY,
    Many,
    Option,
    Plain,
    Shape,
    python_type,
    shape_of_alias,
)
from pyschema.checks.drift.handwritten.class_source import (
    UNSTATED,
    PyField,
    PyMember,
    ancestry,
    fields_of,
    is_dataclass,
    is_enum,
    library_bases,
    members_of,
)
from pyschema.checks.drift.handwritten.defaults import default_fault, default_matters
from pyschema.checks.drift.handwritten.pairing import Pairing, PythonClass
from pyschema.checks.drift.handwritten.respelled_members import take_respelled
from pyschema.checks.drift.handwritten.scopes import Assigned, Scope, Unknown
from pyschema.checks.drift.handwritten.spellings import Spellings, bare, part_names, resemblance
from pyschema.checks.findings import Finding, finding
from pyschema.checks.lookalikes import Lookalikes
from pyschema.errors import Position
from pyschema.model import (
    Array,
    Declaration,
    Enum,
    Field,
    Member,
    Named,
    Scalar,
    Schema,
    String,
    Struct,
    Table,
    Type,
    Union,
    Vector,
    element_of,
    referenced_by,
    short_name,
)


def _python_class(cls: Scope) -> PythonClass:
    return PythonClass(cls.path, cls.qualname)


class Matching:
    """One schema against the modules that mirror it. `run` fills in `pairing`, `findings` and `notes`."""

    def __init__(self, schema: Schema, modules: Sequence[Scope], renames: Mapping[str, str]) -> None:
        self.schema, self.modules = schema, modules
        self.spellings = Spellings(schema, modules, renames)
        self.findings: dict[tuple[object, ...], Finding] = {}
        self.notes: list[str] = []
        self.pairing = Pairing()
        self.used: set[Scope] = set()
        """The classes that stand for something in the schema."""
        self.seen: set[tuple[str, object]] = set()
        self.mirrored: set[str] = set()
        """The declarations that have a class, or a finding that says that they have none."""
        self.elsewhere: set[str] = set()
        """The declarations whose classes could not be read."""
        self.member_names = cache(self._member_names)
        self.waiting: deque[tuple[Declaration, Scope]] = deque()

    def run(self) -> None:
        declarations = self.schema.declarations
        needed = self.needed_types()
        for name in [*needed, *declarations]:
            if name not in self.mirrored:
                self.pair_by_name(declarations[name])
                self.compare_waiting()
        for name in needed:
            if name not in self.mirrored and (cls := self.lookalike(declarations[name])):
                self.pair_misnamed(declarations[name], cls)
                self.compare_waiting()
        for union in (each for each in declarations.values() if isinstance(each, Union)):
            tags = Enum(
                name=union.name, underlying=union.underlying, members=union.members, position=union.position
            )
            if cls := self.lookalike(tags):  # A mirror may list a union's tags as an enum too.
                self.used.add(cls)
                none = [Member(name="NONE", value=0)] if "NONE" in cls.names else []
                self.compare_enum(replace(tags, members=(*none, *union.members)), cls)
        unseen = set(reached_from(self.elsewhere, declarations))
        for name in needed:
            if name not in self.mirrored and name not in unseen:
                self.report_missing(declarations[name], short_name(name), self.modules[0].position)

    def needed_types(self) -> list[str]:
        """The types that must have a class, starting with the root.

        Those are what the entry file declares or uses, apart from what only deprecated fields still use.
        """
        root, own = self.schema.root, dict.fromkeys(self.schema.files[-1].declarations)
        # A nested_flatbuffer may be held as bytes, and then its root in another file needs no class.
        declarations = without_nesting(self.schema.declarations, lambda nested: nested not in own)
        inner = {name for each in own for name in referenced_by(declarations[each])}
        tops = [*filter(None, [root]), *(name for name in own if name not in inner)]
        cycles = set(own) - set(reached_from(tops, declarations))
        return reached_from([*tops, *sorted(cycles)], declarations, deprecated=False)

    def add(self, rule: str, subject: str, what: str, at: Position | None, schema: Position | None) -> None:
        # A base class's field is one finding, however many classes inherit it.
        self.findings.setdefault((rule, subject, at, schema), finding(rule, subject, what, at, schema))

    def report_missing(self, declaration: Declaration, name: str, at: Position) -> None:
        self.mirrored.add(declaration.name)
        what = f"the mirror has no {name} for the schema's {kind_of(declaration)} {declaration.name}"
        self.findings.setdefault((name,), finding("missing-type", name, what, at, declaration.position))

    def pair_by_name(self, declaration: Declaration) -> None:
        classes = []
        for found in self.spellings.candidates(self.spellings.of(declaration.name)):
            if isinstance(found, Assigned):
                if isinstance(declaration, Union):
                    self.compare_union(declaration, shape_of_alias(found), found.position)
                    return
                classes += [each for each in shape_of_alias(found).options if isinstance(each, Scope)]
            elif isinstance(found, Scope):
                classes.append(found)
            else:
                self.pair_unread(declaration, found, self.modules[0].position)
        # Two namespaces may use one name; a class stands for only one of the two.
        if free := [
            cls for cls in classes if cls not in self.used or not self.spellings.is_shared(declaration)
        ]:
            self.pair(declaration, max(free, key=lambda cls: resemblance(declaration, cls)))

    @cached_property
    def unclaimed(self) -> dict[bool, Lookalikes[Scope]]:
        """The classes that are not named like any type of the schema, by whether they are enums."""
        classes = [cls for cls in self.spellings.classes if bare(cls.name) not in self.spellings.taken]
        return {
            wanted: Lookalikes(
                ((cls, part_names(cls)) for cls in classes if is_enum(cls) == wanted),
                lambda cls: cls not in self.used,
            )
            for wanted in (False, True)
        }

    def lookalike(self, declaration: Declaration) -> Scope | None:
        """A spare class of another name that has nearly the same fields or members."""
        candidates = self.unclaimed[isinstance(declaration, Enum)].candidates(part_names(declaration))
        best = max(candidates, key=lambda cls: resemblance(declaration, cls), default=None)
        return best if best and resemblance(declaration, best) >= 0.75 else None

    def pair_misnamed(self, declaration: Declaration, cls: Scope) -> None:
        what = f"class {cls.name} stands for the schema's {declaration.name} under another name"
        self.add("wrong-name", cls.name, what, cls.position, declaration.position)
        self.pair(declaration, cls)

    def pair(self, declaration: Declaration, cls: Scope) -> None:
        """Take a class for a declaration. The two are compared later, so that no recursion is needed."""
        self.mirrored.add(declaration.name)
        line = [each for each in ancestry(cls) if isinstance(each, Scope)]
        self.used.update(line)
        # A union tag's class that adds nothing to the table's own class is checked as that class.
        own = next((each for each in line if bare(each.name) in self.spellings.of(declaration.name)), cls)
        if own is not cls and fields_of(own) == fields_of(cls):
            cls = own
        if (declaration.name, cls) not in self.seen:
            self.seen.add((declaration.name, cls))
            self.waiting.append((declaration, cls))

    def pair_unread(self, declaration: Declaration, name: Unknown, at: Position) -> None:
        if name.module:
            self.mirrored.add(declaration.name)
            self.elsewhere.add(declaration.name)
            self.report_not_found(name, at)
        else:
            self.report_missing(declaration, name.name, at)

    def report_not_found(self, name: Unknown, at: Position) -> None:
        """A package may just not be installed here, but a relative import that leads nowhere is broken."""
        if (name.module or "").startswith("."):
            what = f"{name.name} is imported from {name.module}, and there is no such module"
            self.findings.setdefault((name.name,), finding("missing-type", name.name, what, at))
        else:
            self.notes.append(f"{name.name} was not checked, since the module {name.module} was not found")

    def compare_waiting(self) -> None:
        while self.waiting:
            declaration, cls = self.waiting.popleft()
            if isinstance(declaration, Table | Struct) and not is_enum(cls):
                self.compare_record(declaration, cls)
            elif isinstance(declaration, Enum) and (is_enum(cls) or not fields_of(cls)):
                self.compare_enum(declaration, cls)
            else:
                what = f"class {cls.name} is not the {kind_of(declaration)} that {declaration.name} is"
                self.add("wrong-type", cls.name, what, cls.position, declaration.position)

    def attributes_of(self, declaration: Declaration, cls: Scope) -> dict[str, str]:
        """The entry of a class in the pairing. A type's own class goes before those of its aliases."""
        classes = self.pairing.classes.setdefault(declaration.name, {})
        if classes and bare(cls.name) in self.spellings.of(declaration.name):
            classes = self.pairing.classes[declaration.name] = {_python_class(cls): {}, **classes}
        return classes.setdefault(_python_class(cls), {})

    def _member_names(self, type_: Type) -> dict[object, list[str]] | None:
        """The names of each number of an enum. None for any other type."""
        declaration = self.schema.declarations[type_.name] if isinstance(type_, Named) else None
        if not isinstance(declaration, Enum):
            return None
        names: dict[object, list[str]] = {}
        for member in declaration.members:
            names.setdefault(member.value, []).append(member.name)
        return names

    def compare_record(self, declaration: Table | Struct, cls: Scope) -> None:
        spare = dict(fields_of(cls))
        unread = [base for base in ancestry(cls) if isinstance(base, Unknown) and base.module]
        for base in unread:
            self.report_not_found(base, cls.position)
            self.notes.append(f"the fields that {cls.name} may have from {base.module} were not checked")
        attributes = self.attributes_of(declaration, cls)
        for field in declaration.fields:
            theirs = self.spellings.take_part(spare, declaration, cls, field.name)
            if theirs:
                attributes[field.name] = theirs.name
                self.compare_field(declaration, field, theirs)
            elif not field.deprecated and not unread:
                what = f"{cls.name} lacks the field `{field.name}: {field.type}` of {declaration.name}"
                self.add("missing-field", f"{cls.name}.{field.name}", what, cls.position, field.position)
            is_union = getattr(element_of(field.type), "kind", "") == "union"
            if is_union and (tag := spare.pop(f"{field.name}_type", None)):
                self.pairing.tag_attributes[_python_class(cls), field.name] = tag.name
                self.used.update(each for each in tag.shape.options if isinstance(each, Scope))
        for extra in spare.values():
            if not extra.name.startswith("_"):
                subject = f"{cls.name}.{extra.name}"
                what = f"{subject} is no field of the schema's {declaration.name}"
                self.add("extra-field", subject, what, extra.position, declaration.position)

    def compare_field(self, declaration: Table | Struct, ours: Field, theirs: PyField) -> None:
        subject, shape = f"{theirs.owner.name}.{theirs.name}", theirs.shape
        if isinstance(theirs.key, str) and theirs.key != ours.name:
            what = f"{subject} has the field_name {theirs.key!r}, but stands for {ours.name} in the schema"
            self.add("wrong-name", subject, what, theirs.position, ours.position)
        nested = ours.nested and self.fits(Named("table", ours.nested), shape, theirs.position)
        if not (nested or ours.flexbuffer or self.fits(ours.type, shape, theirs.position)):
            what = f"{subject} is {theirs.annotation}, but the schema has {ours.type}"
            self.add("wrong-type", subject, what, theirs.position, ours.position)
        elif isinstance(declaration, Table):
            is_number = isinstance(ours.type, Scalar) or getattr(ours.type, "kind", "") == "enum"
            if is_number and ours.default is None and not shape.optional and theirs.default is not None:
                what = f"{subject} is {theirs.annotation}, which cannot hold the null that the schema allows"
                self.add("wrong-type", subject, what, theirs.position, ours.position)
            elif expected := default_fault(ours, theirs.default, self.member_names(ours.type)):
                what = f"{subject} defaults to {theirs.default_text}, but to {expected} in the schema"
                self.add("wrong-default", subject, what, theirs.position, ours.position)
            elif theirs.default is UNSTATED and theirs.default_text and default_matters(ours):
                self.notes.append(
                    f"the default of {subject} was not checked, since only running it would tell"
                )

    def fits(self, type_: Type, shape: Shape, at: Position) -> bool:
        """Whether an annotation can stand for a type. Pairs the declarations and classes that it meets."""
        declaration = self.schema.declarations[type_.name] if isinstance(type_, Named) else None
        if ANY.options[0] in shape.options:
            if isinstance(inner := element_of(type_), Named):
                self.elsewhere.add(inner.name)
            return True
        if isinstance(declaration, Union):
            return self.compare_union(declaration, shape, shape.position or at, named=False)
        # JSON has no infinities, and names an enum's members: `Union[float, str]`, `Union[Color, int]`.
        loose = [Plain("str"), Plain("int")] if declaration or getattr(type_, "is_float", False) else []
        options = [each for each in shape.options if each not in loose] or shape.options
        if isinstance(declaration, Table | Struct):
            options = shape.options
        return bool(options) and all(self.option_fits(type_, option, at) for option in options)

    def option_fits(self, type_: Type, option: Option, at: Position) -> bool:
        if isinstance(type_, Named):
            return self.stands_for(self.schema.declarations[type_.name], option, at)
        if isinstance(option, Unknown) and option.module:
            self.report_not_found(option, at)
            return True
        if isinstance(type_, Vector | Array):
            if isinstance(option, Many):
                if isinstance(type_, Array) and len(option.places) not in (0, type_.length):
                    return False
                return all(self.fits(type_.element, each, at) for each in option.places or [option.element])
            return option == Plain("bytes") and type_.element in (Scalar.UINT8, Scalar.INT8)
        name = "str" if isinstance(type_, String) else python_type(type_)
        if isinstance(option, Scope):
            return name in library_bases(option) and not is_enum(option)
        return option in (Plain(name), Plain(name, type_ if isinstance(type_, Scalar) else None))

    def stands_for(self, declaration: Declaration, option: Option, at: Position) -> bool:
        names = self.spellings.of(declaration.name)
        if isinstance(option, Unknown):
            right = bare(option.name) in names or (option.module and option.name not in self.spellings.taken)
            if right:
                self.pair_unread(declaration, option, at)
            return bool(right)
        own = [each for each in self.spellings.candidates(names) if isinstance(each, Scope)]
        if option == Plain("str") and isinstance(declaration, Enum):
            return any(isinstance(member.value, str) for cls in own for member in members_of(cls))
        if not isinstance(option, Scope):
            return False
        if any(each in own or bare(each.name) in names for each in ancestry(option)):
            self.pair(declaration, option)
        elif self.spellings.is_shared(declaration) and option.name.endswith(short_name(declaration.name)):
            self.pair(declaration, option)  # Its prefix tells it from a namesake in another namespace.
        elif own or bare(option.name) in self.spellings.taken or resemblance(declaration, option) < 0.5:
            return False
        else:
            self.pair_misnamed(declaration, option)
        return True

    def compare_union(self, union: Union, shape: Shape, at: Position, *, named: bool = True) -> bool:
        """Compare a union with an annotation's alternatives.

        Returns False if they have nothing in common, unless the annotation is an alias `named` for the union.
        """
        if (union.name, at) in self.seen and shape.position == at:
            return True  # Many fields may use one alias.
        chosen = self.spellings.options_for(union, shape.options)
        if not named and union.members and not any(chosen.values()):
            unread = [each for each in shape.options if isinstance(each, Unknown)]
            return bool(unread) and self.stands_for(union, unread[0], at)
        self.mirrored.add(union.name)
        if (union.name, at) in self.seen:
            return True
        self.seen.add((union.name, at))
        title = shape.alias or short_name(union.name)
        for member in union.members:
            option = chosen[member.name]
            if option is None:
                what = f"{title} lacks the member {member.name} of {union.name}"
                self.add("missing-member", f"{title}.{member.name}", what, at, member.position)
                option = next(iter(self.spellings.by_name.get(bare(member.name), ())), None)
            elif isinstance(option, Scope):
                self.pairing.union_members.setdefault(union.name, {})[member.name] = _python_class(option)
            if isinstance(member.type, Named) and isinstance(option, Scope):
                self.pair(self.schema.declarations[member.type.name], option)
            elif isinstance(member.type, Named) and isinstance(option, Unknown):
                self.pair_unread(self.schema.declarations[member.type.name], option, at)
            elif isinstance(option, Scope):
                self.used.add(option)
        taken = set(chosen.values())
        for option in shape.options:
            if option not in taken:
                name = "list" if isinstance(option, Many) else option.name
                what = f"{title} has {name}, which is no member of the schema's {union.name}"
                self.add("extra-member", f"{title}.{name}", what, at, union.position)
        return True

    def compare_enum(self, declaration: Enum, cls: Scope) -> None:
        members = members_of(cls)
        spare = {member.name: member for member in members}
        found = self.spellings.take_members(spare, declaration, cls)
        respelled = take_respelled(spare, [ours for ours in declaration.members if ours.name not in found])
        attributes = self.attributes_of(declaration, cls)
        for ours in declaration.members:
            if theirs := found.get(ours.name) or respelled.get(ours.name):
                attributes[ours.name] = theirs.name
                self.compare_member(cls, ours, theirs)
                if ours.name in respelled:
                    subject = f"{cls.name}.{theirs.name}"
                    what = f"{subject} is spelled {ours.name} in the schema"
                    self.add("wrong-name", subject, what, theirs.position, ours.position)
            else:
                what = f"{cls.name} lacks the member `{ours.name} = {ours.value}` of {declaration.name}"
                self.add("missing-member", f"{cls.name}.{ours.name}", what, cls.position, ours.position)
        mask = sum({member.value for member in declaration.members})
        first_by_value = {member.value: member for member in reversed(members)}
        for extra in spare.values():
            is_mix = declaration.bit_flags and isinstance(extra.value, int) and not extra.value & ~mask
            first = first_by_value[extra.value]
            if not is_mix and first.name in spare:  # Otherwise it is a second name for a member.
                subject = f"{cls.name}.{extra.name}"
                what = f"{subject} is no member of the schema's {declaration.name}"
                self.add("extra-member", subject, what, extra.position, declaration.position)

    def compare_member(self, cls: Scope, ours: Member, theirs: PyMember) -> None:
        subject, value = f"{cls.name}.{theirs.name}", theirs.value
        # A longer tuple may be the arguments of the enum's own constructor.
        is_stray = isinstance(value, tuple) and len(value) == 1 and value[0] is not UNSTATED
        if not (is_stray or isinstance(value, int | float | str | bytes | None)):
            self.notes.append(f"the value of {subject} was not checked, since only running it would tell")
        elif value not in (ours.value, ours.name):
            expected = repr(ours.name) if isinstance(value, str) else ours.value
            what = f"{subject} is {value!r}, but {expected} in the schema"
            self.add("wrong-value", subject, what, theirs.position, ours.position)

    def extra_types(self, used: set[Scope]) -> Iterator[Finding]:
        """The dataclasses and numbered enums that stand for nothing, given those that are `used`."""
        entry = Position(self.schema.files[-1].path)
        for cls in self.spellings.classes:
            numbered = is_enum(cls) and any(isinstance(member.value, int) for member in members_of(cls))
            is_type = numbered or (is_dataclass(cls) and not is_enum(cls))
            if is_type and cls not in used and not cls.name.startswith("_"):
                yield finding(
                    "extra-type", cls.name, f"{cls.name} is no type of the schema", cls.position, entry
                )
