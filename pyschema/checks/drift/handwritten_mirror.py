"""A hand-written mirror is checked by pairing its source with the schema, and reporting what is left."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import MISSING, replace

from pyschema import model
from pyschema.checks.compare import spell_default
from pyschema.checks.declarations import reached_from, without_nesting
from pyschema.errors import Position
from pyschema.handwritten.annotations import as_written
from pyschema.handwritten.names import tags_of
from pyschema.handwritten.outline import UNSETTLED, PyClass, PyField
from pyschema.handwritten.pairing import MISSING_TYPE, WRONG_NAME, WRONG_TYPE, Pairing, holds_a_number
from pyschema.handwritten.source.classes import SourceClass, SourceModule
from pyschema.handwritten.source.effects import unfollowed_lines
from pyschema.handwritten.source.scopes import Sources
from pyschema.model import Named, Scalar, Schema, element_of, kind_of, short_name
from pyschema.support.rules import Finding, Rule, shown
from pyschema.support.wording import listed

EXTRA_TYPE = Rule("extra-type", "drift", "Remove it from the mirror, or add it to the schema.")
"""A public dataclass or numbered enum stands for nothing in the schema."""

UNCHECKED_ROOT = Rule(
    "unchecked-root", "drift", "Bind its name once, correct the import, or give its module as a mirror too."
)
"""The source does not settle which class stands for the root, so a pass would say nothing of its buffers."""

WRONG_DEFAULT = Rule("wrong-default", "drift", "Give the mirror the schema's default, or no default.")
"""A default differs from the schema's, so a number that writers leave out is misread."""


class HandwrittenMirror:
    def __init__(self, schema: Schema, modules: Sequence[SourceModule], renames: Mapping[str, str]) -> None:
        self.schema = schema
        self.pairing = pairing = Pairing(schema, modules, renames)
        needed = self._needed_types()
        for name in [*needed, *schema.declarations]:
            pairing.start_at(name)
        for name in needed:
            pairing.start_at(name, misnamed=True)
        for (name, _), held in pairing.records.items():
            for field in model.parts_of(schema.declarations[name]):
                assert isinstance(field, model.Field)
                if field.name in held:
                    self._compare_settings(name, field, held[field.name])
                union = schema.declarations.get(str(element_of(field.type)))
                if isinstance(union, model.Union) and (tag := held.get(f"{field.name}_type")):
                    self._compare_tags(union, tag.shape.element.classes)
        for name, union in schema.declarations.items():
            if isinstance(union, model.Union):  # A mirror may list a union's tags as an enum too.
                named = [cls for shape in pairing.names.shapes(name) for cls in shape.classes]
                self._compare_tags(union, [*named, *filter(None, [pairing.with_the_parts_of(union)])])
        self._report_unpaired(needed, modules[0].scope.position)
        if schema.root:
            self._report_unsettled_root(schema.root, modules[0].scope.position)

    def _report_unpaired(self, needed: Iterable[str], at: Position) -> None:
        pairing, declarations = self.pairing, self.schema.declarations
        unseen = set(reached_from(pairing.unread, declarations))
        for name in (name for name in needed if name not in pairing.classes):
            declaration, short = declarations[name], short_name(name)
            if name in unseen:
                pairing.notes.append(f"{name} was not checked, since no annotation that was read names it")
            else:
                what = f"the mirror has no {short} for the schema's {kind_of(declaration)} {name}"
                pairing.add(MISSING_TYPE, short, what, at, declaration.position)

    def _report_unsettled_root(self, root: str, at: Position) -> None:
        pairing, short, declared = self.pairing, short_name(root), self.schema.declarations[root].position
        classes = pairing.classes.get(root, ())
        if root in pairing.unread and not classes:
            what = f"no class could be read for the root, {root}, so it was not checked"
            pairing.add(UNCHECKED_ROOT, short, what, at, declared)
        for cls in classes:
            if isinstance(cls, SourceClass) and cls.scope.is_rebound:
                what = f"the name {cls.name} is bound more than once, so the class of the root is not known"
                pairing.add(UNCHECKED_ROOT, short, what, cls.position, declared)

    def findings(self, used: set[PyClass]) -> Iterator[Finding]:
        """Yield the differences, and the dataclasses and numbered enums that are not among those `used`."""
        yield from self.pairing.differences.values()
        entry = Position(self.schema.files[-1].path)
        for cls in self.pairing.names.classes:
            is_numbered = cls.is_enum and any(isinstance(value, int) for _, value, _ in cls.members.values())
            if (is_numbered or cls.is_dataclass) and cls not in used and not cls.name.startswith("_"):
                what = f"{cls.name} is no type of the schema"
                yield EXTRA_TYPE.finding(cls.name, what, cls.position, entry)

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
        inner = {name for user in own for name in model.referenced_by(declarations[user])}
        tops = [*filter(None, [root]), *(name for name in own if name not in inner)]
        cycles = set(own) - set(reached_from(tops, declarations))
        return reached_from([*tops, *sorted(cycles)], declarations, deprecated=False)

    def _compare_tags(self, union: model.Union, classes: Sequence[PyClass]) -> None:
        for cls in (cls for cls in classes if cls.is_enum):
            self.pairing.used.update(cls.ancestry)
            tags = tags_of(union)
            has_none = "NONE" in self.pairing.names.members(tags, cls)
            self.pairing.compare_enum(tags if has_none else replace(tags, members=union.members), cls)

    def _compare_settings(self, owner: str, ours: model.Field, theirs: PyField) -> None:
        """Compare a field's default and its name in JSON, which `bind` takes from the schema instead."""
        subject, pairing = f"{theirs.owner.name}.{theirs.name}", self.pairing
        if theirs.key is UNSETTLED:
            pairing.note_unsettled(f"the field_name of {subject}")
        elif theirs.key not in (None, ours.name):
            what = f"{subject} has the field_name {theirs.key!r}, but stands for {ours.name} in the schema"
            pairing.add(WRONG_NAME, subject, what, theirs.position, ours.position)
        matters = not ours.deprecated and (holds_a_number(ours) or ours.default is not None)
        is_mistyped = (WRONG_TYPE, subject, theirs.position, ours.position) in pairing.differences
        is_stated = theirs.default is not MISSING and theirs.default is not None
        if is_mistyped or not (matters and is_stated) or kind_of(self.schema.declarations[owner]) != "table":
            return
        if theirs.default is UNSETTLED:
            pairing.note_unsettled(f"the default of {subject}")
        elif expected := self._contradicted_default(ours, theirs.default):
            what = f"{subject} defaults to {as_written(theirs.source)}, but to {expected} in the schema"
            pairing.add(WRONG_DEFAULT, subject, what, theirs.position, ours.position)

    def _contradicted_default(self, field: model.Field, given: object) -> str | None:
        """Return the schema's default as text, unless `given` agrees with it."""
        expected = spell_default(field.default, field.type)
        agrees = given == field.default or (field.default == () and not given)
        enum = self.schema.declarations[field.type.name] if isinstance(field.type, Named) else None
        if isinstance(enum, model.Enum):
            names = [member.name for member in enum.members if member.value == field.default]
            return None if agrees or given in names else next(iter(names), expected)
        if isinstance(field.type, Scalar) and field.type.is_float:
            with suppress(TypeError, ValueError, OverflowError):
                agrees = spell_default(float(given), field.type) == expected  # type: ignore[arg-type]
        return None if agrees else expected


def unfollowed_code(sources: Sources) -> Iterator[str]:
    """Yield a note for each module that was read, and that runs code which could change what was read."""
    for module in list(sources.parsed.values()):
        if lines := sorted(set(unfollowed_lines(module))):
            place = f"{'lines' if len(lines) > 1 else 'line'} {listed(lines, 10)} of {shown(module.path)}"
            yield f"the effect of {place} was not checked, since only running the code would tell"
