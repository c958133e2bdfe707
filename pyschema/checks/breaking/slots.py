"""A `Comparison` pairs what two versions of a type hold, slot by slot, and has the rules judge each pair."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import assert_never

from pyschema import model
from pyschema.checks.breaking import field_rules, type_rules
from pyschema.checks.breaking.change import KEEP_THE_NAME, UNDO, Absent, Change, ChangeRule
from pyschema.checks.breaking.pool import Declared, Placed, Pool, declared
from pyschema.checks.breaking.storage import by_old_name, grouping, is_stored_alike, layout_fault, leaves
from pyschema.checks.declarations import reached_from
from pyschema.model import Declaration, Enum, Field, Member, Method, Named, Struct, Table, Type, Union, Vector
from pyschema.support.rules import Finding, Rule, rules_in

TYPE_RENAMED = Rule("type-renamed", "source", KEEP_THE_NAME)
"""A type gets another name."""

NAMESPACE_RENAMED = Rule("namespace-renamed", "source", KEEP_THE_NAME)
"""Types move to another namespace."""

TYPE_REPLACED = Rule("type-replaced", "source", UNDO)
"""A field, member, method or root refers to another type, while the old one lives on."""

_Part = Field | Member | Absent


@cache
def _rules_for(old: type, new: type) -> list[ChangeRule]:
    rules = rules_in(ChangeRule, type_rules, field_rules).values()
    return [rule for rule in rules if issubclass(old, rule.old_kind) and issubclass(new, rule.new_kind)]


class Comparison:
    def __init__(self, old: Pool, new: Pool, named_alike: set[Declared], renames: Mapping[str, str]) -> None:
        """`named_alike` holds the old types whose name lives on."""
        self.findings: list[Finding] = []
        self.partners: dict[Declared, list[Declared]] = {}
        """The new types with which each old one has been paired."""
        self.placed_old: set[Declared] = set()
        self.placed_new: set[Declared] = set()
        """The types that have been paired by where they stand."""
        self._named_alike, self._renames = named_alike, renames
        self._moved_namespaces: set[tuple[str, str]] = set()
        self._waiting: deque[tuple[Declared, Declared, str]] = deque()
        types = (part.type for type_ in old.types for part in model.parts_of(type_.item))
        self._in_vectors = {str(type_.element) for type_ in types if isinstance(type_, Vector)}
        under_roots = (reached_from([root.name], root.schema.declarations) for root in new.roots)
        self._under_roots = {name for names in under_roots for name in names}

    def pair(self, old: Declared, new: Declared, context: str = "") -> None:
        if new not in self.partners.setdefault(old, []):
            self.partners[old].append(new)
            self._waiting.append((old, new, context))

    def pair_at(self, old: Declared, new: Declared, site: str) -> bool:
        """Pair two types that stand at one site. Return whether one replaces another that lives on."""
        self.placed_old.add(old)
        self.placed_new.add(new)
        is_replaced = self._renames.get(old.name, old.name) != new.name and self._lives_on(old, new)
        self.pair(old, new, f" ({new.name} takes the place of {old.name} as {site})" if is_replaced else "")
        return is_replaced

    def compare_methods(self, old: Placed[Method], new: Placed[Method]) -> None:
        change = Change(new.name, old.item, new.item, old.schema, new.schema)
        self._judge(change)
        self._follow(old.item.request, new.item.request, change, f"the request of {new.name}")
        self._follow(old.item.response, new.item.response, change, f"the response of {new.name}")

    def compare_waiting(self) -> None:
        """Compare the types paired so far, and those that they lead to."""
        while self._waiting:
            old, new, context = self._waiting.popleft()
            if not self._lives_on(old, new):
                self._report_renamed(old.item, new.item)
            # If no root leads to the type, its vectors may be in another project's schema.
            searched = new.name not in self._under_roots or old.name in self._in_vectors
            whole = Change(new.name, old.item, new.item, old.schema, new.schema, new.item, context, searched)
            self._judge(whole)
            for before, after in self._parts(old.item, new.item, whole):
                name = next(part.name for part in (after, before) if not isinstance(part, Absent))
                change = whole._replace(subject=f"{new.name}.{name}", old=before, new=after)
                self._judge(change)
                if isinstance(before, Absent) or isinstance(after, Absent):
                    continue
                if before.type and after.type:
                    self._follow_types(before.type, after.type, change)
                if isinstance(before, Field) and isinstance(after, Field) and before.nested and after.nested:
                    self._follow(before.nested, after.nested, change, f"the root in {change.subject}")

    def _lives_on(self, old: Declared, new: Declared) -> bool:
        return old in self._named_alike or old.name in new.schema.declarations

    def _judge(self, change: Change) -> None:
        kinds: tuple[type, type] = type(change.old), type(change.new)
        for rule in _rules_for(*kinds):
            for what in rule.judge(change.old, change.new, change):
                self._report(rule, what, change)

    def _report(self, rule: Rule, what: str, change: Change) -> None:
        message = f"{change.subject} {what}{change.context}"
        self.findings.append(rule.finding(change.subject, message, change.new.position, change.old.position))

    def _follow(self, old: str, new: str, change: Change, site: str) -> None:
        if self.pair_at(declared(old, change.old_schema), declared(new, change.new_schema), site):
            self._report(TYPE_REPLACED, f"goes from {old} to {new}, so code gets another type", change)

    def _follow_types(self, old: Type, new: Type, change: Change) -> None:
        was, now = model.element_of(old), model.element_of(new)
        if isinstance(was, Named) and isinstance(now, Named) and is_stored_alike(old, new, change):
            self._follow(was.name, now.name, change, change.subject)

    def _report_renamed(self, old: Declaration, new: Declaration) -> None:
        before, after = model.namespace_of(old.name), model.namespace_of(new.name)
        at = new.position, old.position
        if model.short_name(old.name) != model.short_name(new.name):
            message = f"{new.name} was called {old.name}, and code that uses that name no longer builds"
            self.findings.append(TYPE_RENAMED.finding(new.name, message, *at))
        elif (before, after) not in self._moved_namespaces:
            self._moved_namespaces.add((before, after))
            move = f"from namespace {before or '(none)'} to {after or '(none)'}"
            message = f"types move {move}, so imports break"
            self.findings.append(NAMESPACE_RENAMED.finding(before or after, message, *at))

    def _parts(self, old: Declaration, new: Declaration, change: Change) -> Iterator[tuple[_Part, _Part]]:
        if isinstance(old, Table):
            yield from _table_fields(old, new) if isinstance(new, Table) else ()
        elif isinstance(old, Enum | Union):
            yield from _members(old, new) if isinstance(new, type(old)) else ()
        elif isinstance(old, Struct):
            yield from self._struct_fields(old, new, change) if isinstance(new, Struct) else ()
        else:
            assert_never(old)

    def _struct_fields(self, old: Struct, new: Struct, change: Change) -> Iterator[tuple[_Part, _Part]]:
        if layout_fault(old, new, change):
            by_name = {field.name: field for field in new.fields}
            yield from ((field, by_name[field.name]) for field in old.fields if field.name in by_name)
        elif grouping(old) == grouping(new):
            yield from zip(old.fields, new.fields, strict=True)
        else:
            after = leaves(new, change.new_schema)
            for offset, type_ in leaves(old, change.old_schema).items():
                self._follow_types(type_, after[offset], change)


def _table_fields(old: Table, new: Table) -> Iterator[tuple[_Part, _Part]]:
    by_name = by_old_name(old.fields, new.fields, lambda field: field.id)
    claimed = {field.name for field in by_name.values()}
    by_slot = {field.id: field for field in new.fields}
    kept = set()
    for before in old.fields:
        after, occupant = by_name.get(before.name), by_slot.get(before.id)
        # A field may be retired under a new name, so that a different field can take its old one.
        if occupant and (occupant.name not in claimed or (occupant.deprecated and before.deprecated)):
            has_moved = after and not before.deprecated and replace(before, id=after.id) == after
            if after is None or (occupant.deprecated and not has_moved):
                after = occupant
        if after:
            kept.add(after.name)
        yield before, after or Absent(new.position)
    yield from ((Absent(old.position), field) for field in new.fields if field.name not in kept)


def _members(old: Enum | Union, new: Enum | Union) -> Iterator[tuple[_Part, _Part]]:
    by_name = by_old_name(old.members, new.members, lambda member: member.value)
    # A member that came here from another number is no new name for the one that had this number.
    was = {by_name[member.name].name: member.value for member in old.members if member.name in by_name}
    by_value = {now.value: now for now in new.members if was.get(now.name, now.value) == now.value}
    for before in old.members:
        yield before, by_name.get(before.name) or by_value.get(before.value) or Absent(new.position)
