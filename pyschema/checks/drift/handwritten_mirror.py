"""Checking a hand-written mirror by its source: its pairing with the schema, and what is left over."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from pyschema.checks.compare import spell_default
from pyschema.checks.declarations import reached_from, without_nesting
from pyschema.checks.findings import Finding, Rule, shown
from pyschema.errors import Position
from pyschema.handwritten.names import tags_of
from pyschema.handwritten.outline import UNSETTLED, PyClass, PyField
from pyschema.handwritten.pairing import Pairing, holds_a_number
from pyschema.handwritten.source.classes import SourceClass, SourceModule
from pyschema.handwritten.source.effects import unfollowed_lines
from pyschema.handwritten.source.scopes import Sources
from pyschema.model import (
    Enum,
    Field,
    Named,
    Scalar,
    Schema,
    Table,
    Union,
    element_of,
    kind_of,
    parts_of,
    referenced_by,
    short_name,
)

_MOST_LINES_NAMED = 10

_FOLLOW = "Edit the mirror to agree with the schema."
_FIXES = {
    "missing-type": "Add it to the mirror, or give the module that has it as a mirror too.",
    "extra-type": "Remove it from the mirror, or add it to the schema.",
    "missing-field": _FOLLOW,
    "extra-field": "Remove it from the mirror, or add it at the end of the schema's table.",
    "missing-member": _FOLLOW,
    "extra-member": "Remove it from the mirror, or add it to the schema.",
    "wrong-name": "Use the schema's name, or state yours in [tool.pyschema.check.renames].",
    "wrong-type": _FOLLOW,
    "wrong-value": _FOLLOW,
    "wrong-default": "Give the mirror the schema's default, or no default.",
}
RULES = {name: Rule(name, "drift", fix) for name, fix in _FIXES.items()}
"""Each kind of difference between a mirror and its schema is a rule. `bind` pairs them by the same code."""


class HandwrittenMirror:
    def __init__(self, schema: Schema, modules: Sequence[SourceModule], renames: Mapping[str, str]) -> None:
        self.schema, self.position = schema, modules[0].scope.position
        self.pairing = pairing = Pairing(schema, modules, renames)
        needed = self._needed_types()
        for name in [*needed, *schema.declarations]:
            pairing.start_at(name)
        for name in needed:
            pairing.start_at(name, misnamed=True)
        for (name, _), record in pairing.records.items():
            for field in parts_of(schema.declarations[name]):
                if isinstance(field, Field) and field.name in record.fields:
                    self._compare_settings(name, field, record.fields[field.name])
                if isinstance(field, Field) and field.name in record.tags:
                    self._compare_tags(
                        str(element_of(field.type)), record.tags[field.name].shape.element.classes
                    )
        for name, union in schema.declarations.items():
            if isinstance(union, Union):  # A mirror may list a union's tags as an enum too.
                named = [cls for shape in pairing.names.shapes(union) for cls in shape.classes]
                self._compare_tags(name, [*named, *filter(None, [pairing.with_the_parts_of(union)])])
        unseen = set(reached_from(pairing.unread, schema.declarations))
        for name in (name for name in needed if name not in pairing.classes):
            declaration, short = schema.declarations[name], short_name(name)
            if name in unseen:
                pairing.notes.append(f"{name} was not checked, since no annotation that was read names it")
            else:
                what = f"the mirror has no {short} for the schema's {kind_of(declaration)} {name}"
                pairing.add("missing-type", short, what, self.position, declaration.position)

    def findings(self, used: set[PyClass]) -> Iterator[Finding]:
        """Yield the differences, and the dataclasses and numbered enums that are not among those `used`."""
        for rule, subject, message, at, in_schema in self.pairing.differences.values():
            yield RULES[rule].finding(subject, message, at or self.position, in_schema)
        entry = Position(self.schema.files[-1].path)
        for cls in self.pairing.names.classes:
            values = (member.value for member in cls.members.values())
            is_type = any(isinstance(value, int) for value in values) if cls.is_enum else cls.is_dataclass
            if is_type and cls not in used and not cls.name.startswith("_"):
                what = f"{cls.name} is no type of the schema"
                yield RULES["extra-type"].finding(cls.name, what, cls.position, entry)

    def notes(self) -> Iterator[str]:
        yield from self.pairing.notes
        for cls in sorted(self.pairing.used, key=lambda cls: cls.position):
            assert isinstance(cls, SourceClass)
            yield from (f"what becomes of {cls.name} was not checked, since {why}" for why in cls.doubts())

    def _needed_types(self) -> list[str]:
        """List what the entry file declares or uses, root first, unless only deprecated fields use it."""
        root, own = self.schema.root, dict.fromkeys(self.schema.files[-1].declarations)
        # A nested_flatbuffer may be held as bytes, and then its root in another file needs no class.
        declarations = without_nesting(self.schema.declarations, lambda nested: nested not in own)
        inner = {name for each in own for name in referenced_by(declarations[each])}
        tops = [*filter(None, [root]), *(name for name in own if name not in inner)]
        cycles = set(own) - set(reached_from(tops, declarations))
        return reached_from([*tops, *sorted(cycles)], declarations, deprecated=False)

    def _compare_tags(self, name: str, classes: Sequence[PyClass]) -> None:
        union = self.schema.declarations[name]
        assert isinstance(union, Union)
        for cls in (cls for cls in classes if cls.is_enum):
            self.pairing.used.update(cls.ancestry)
            tags = tags_of(union)
            has_none = "NONE" in self.pairing.names.members(tags, cls)
            self.pairing.compare_enum(tags if has_none else replace(tags, members=union.members), cls)

    def _compare_settings(self, owner: str, ours: Field, theirs: PyField) -> None:
        """Compare a field's default and its name in JSON, which `bind` takes from the schema instead."""
        subject, pairing = f"{theirs.owner.name}.{theirs.name}", self.pairing
        if theirs.key is UNSETTLED:
            pairing.notes.append(
                f"the field_name of {subject} was not checked, since only running it would tell"
            )
        elif theirs.key not in (None, ours.name):
            what = f"{subject} has the field_name {theirs.key!r}, but stands for {ours.name} in the schema"
            pairing.add("wrong-name", subject, what, theirs.position, ours.position)
        matters = not ours.deprecated and (holds_a_number(ours) or ours.default is not None)
        is_mistyped = ("wrong-type", subject, theirs.position, ours.position) in pairing.differences
        is_stated = theirs.default_text and theirs.default is not None
        if not (matters and is_stated and isinstance(self.schema.declarations[owner], Table)) or is_mistyped:
            return
        if theirs.default is UNSETTLED:
            pairing.notes.append(
                f"the default of {subject} was not checked, since only running it would tell"
            )
        elif expected := self._contradicted_default(ours, theirs.default):
            what = f"{subject} defaults to {theirs.default_text}, but to {expected} in the schema"
            pairing.add("wrong-default", subject, what, theirs.position, ours.position)

    def _contradicted_default(self, field: Field, given: object) -> str | None:
        """Return the schema's default as text, unless `given` agrees with it."""
        expected = spell_default(field.default, field.type)
        agrees = given == field.default or (field.default == () and not given)
        if isinstance(field.type, Named) and isinstance(
            enum := self.schema.declarations[field.type.name], Enum
        ):
            names = [member.name for member in enum.members if member.value == field.default]
            return None if agrees or given in names else next(iter(names), expected)
        if isinstance(field.type, Scalar) and field.type.is_float:
            with suppress(TypeError, ValueError, OverflowError):
                agrees = spell_default(float(given), field.type) == expected  # type: ignore[arg-type]
        return None if agrees else expected


def unfollowed_code(sources: Sources) -> Iterator[str]:
    """Yield a note for each module that was read, and that runs code which could change what was read."""
    for module in list(sources.parsed.values()):
        if lines := [str(line) for line in sorted(set(unfollowed_lines(module)))]:
            listed = ", ".join(lines[:_MOST_LINES_NAMED]) + ", ..." * (len(lines) > _MOST_LINES_NAMED)
            place = f"line{'s' * bool(lines[1:])} {listed} of {shown(module.path)}"
            yield f"the effect of {place} was not checked, since only running the code would tell"
