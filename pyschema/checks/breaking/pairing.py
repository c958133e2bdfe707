"""This module finds what has become of each root, method and type, whichever files they lie in.

Bytes hold no names, so types are paired by where they stand: the roots and the methods' messages, then
whatever one slot or one union tag refers to in both versions. Names pair the rest. What is left is reported.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping

from pyschema.checks.breaking.change import KEEP_THE_NAME, OR_DECLARE, UNDO
from pyschema.checks.breaking.pool import Declared, Matching, Placed, Pool, declared, grouped, types_under
from pyschema.checks.breaking.slots import TYPE_REPLACED, Comparison
from pyschema.checks.breaking.type_rules import declaration_changed
from pyschema.checks.report import locate
from pyschema.errors import Position
from pyschema.model import File, Schema, kind_of, parts_of, referenced_by, short_name
from pyschema.support.rules import Finding, Rule, shown

SCHEMA_REMOVED = Rule("schema-removed", "wire", "Keep the schema while its buffers exist." + OR_DECLARE)
"""A root's table is deleted, with its file or without, and no root takes its place."""

IDENTIFIER_CHANGED = Rule(
    "identifier-changed", "wire", "Restore the file_identifier, unless this is meant as a new format."
)
"""A file_identifier is added, changed or removed."""

ROOT_REMOVED = Rule("root-removed", "wire", "Restore root_type." + OR_DECLARE)
"""A root's table stays, but is no longer a root."""

TYPE_UNPAIRED = Rule("type-unpaired", "wire", "If it was deleted, waive this." + OR_DECLARE)
"""A type that nothing refers to goes and another comes, which may be a rename."""

METHOD_REMOVED = Rule("method-removed", "wire", "Keep the method under its old name while old clients exist.")
"""A method is deleted, or its name, service or namespace changes."""

TYPE_REMOVED = Rule("type-removed", "source", UNDO)
"""A type is deleted, and no copy of it is left."""

SCHEMA_RENAMED = Rule("schema-renamed", "source", KEEP_THE_NAME)
"""A schema's file gets another name."""

_TypePairs = list[tuple[Declared, Declared]]


def breaking_changes(
    old: Iterable[Schema], new: Iterable[Schema], renames: Mapping[str, str], *, same_schema: bool = False
) -> list[Finding]:
    """Return the findings of every level.

    `renames` gives types' new names by their old ones. `same_schema` is the user's word that the one new
    schema takes the place of the one old schema.
    """
    findings = _Pairing(Pool(old), Pool(new), renames, same_schema).run()
    # Old copies of a type that have been merged into one all find the same in it.
    return [first for first, *_ in grouped(findings, lambda found: (found.message, found.position)).values()]


def _part_names(type_: Declared) -> Hashable:
    return kind_of(type_.item), *(part.name for part in parts_of(type_.item))


def _table(root: Placed[File]) -> Declared:
    return declared(root.name, root.schema)


def _statement_finding(rule: Rule, keyword: str, message: str, old: File, new: File) -> Finding:
    at = locate(new.path, rf"^(?:[^/]*[;}}])?\s*{keyword}\b")
    return rule.finding(new.root or old.root or "schema", message, at)


def _statement_changes(old: File, new: File) -> Iterator[Finding]:
    if old.identifier != new.identifier and (old.root or old.identifier):
        change = f"file_identifier goes from {old.identifier or 'none'} to {new.identifier or 'none'}"
        message = f"{change}, so readers that check it refuse the other version's buffers"
        yield _statement_finding(IDENTIFIER_CHANGED, "file_identifier", message, old, new)
    if old.extension and old.extension != new.extension:
        change = f"file_extension goes from {old.extension} to {new.extension or 'none'}"
        message = f"{change}, so files get other names"
        yield _statement_finding(declaration_changed, "file_extension", message, old, new)
    if old.root and not new.root:
        message = f"{old.root} is no longer the root_type, and no root reads its buffers"
        yield _statement_finding(ROOT_REMOVED, "root_type", message, old, new)


class _Pairing:
    def __init__(self, old: Pool, new: Pool, renames: Mapping[str, str], same_schema: bool) -> None:
        self.old, self.new, self.renames, self.same_schema = old, new, renames, same_schema
        files = Matching(old.files.values(), new.files.values())
        if same_schema:
            files.take(old.files[next(iter(old.schemas))], new.files[next(iter(new.schemas))])
        files.by(lambda file: os.path.basename(file.file))
        self.successors = {before.file: after for before, after in files.pairs}
        """The new version of each old file whose name lives on."""
        self.namesakes = self.match_names()
        self.comparison = Comparison(old, new, {before for before, _ in self.namesakes}, renames)
        self.findings, self.partners = self.comparison.findings, self.comparison.partners

    def run(self) -> list[Finding]:
        roots = self.match_roots()
        for before, after in roots.pairs:
            self.compare_roots(before, after)
            self.compare_with_next_root(before, after)
        self.compare_methods()
        self.comparison.placed_new |= types_under(roots.new)
        self.compare_by_name(self.namesakes)
        # A type that nothing leads to is still itself if just its namespace, or just its name, is another.
        for key in (lambda type_: short_name(type_.name), _part_names):
            self.compare_by_name(self.only_ones_left(key, excepted=set(map(_table, roots.old))))
        lost = self.report_removed_roots(roots)
        self.report_removed_types(lost)
        self.report_renamed_files(roots)
        return self.findings

    def name_now(self, old: Declared | Placed[File]) -> str:
        return self.renames.get(old.name, old.name)

    def file_now(self, path: str) -> str:
        return self.successors[path].file if path in self.successors else path

    def match_names(self) -> _TypePairs:
        """Pair the types that keep their name: within a file or a schema that lives on, or else anywhere."""
        types = Matching(self.old.types, self.new.types)
        types.by(lambda old: (self.name_now(old), self.file_now(old.file)), lambda new: (new.name, new.file))
        for path, before in self.old.schemas.items():
            if after := self.new.schemas.get(self.file_now(path)):
                for name in (name for file in before.files for name in file.declarations):
                    if (now := self.renames.get(name, name)) in after.declarations:
                        types.take(declared(name, before), declared(now, after))
        types.by(self.name_now, lambda new: new.name)
        return list(types.pairs)

    def match_roots(self) -> Matching[File]:
        """Pair the roots by identifier, then by qualified name, then by file."""
        roots = Matching(self.old.roots, self.new.roots)
        for path in self.old.schemas if self.same_schema else ():
            old, new = self.old.files[path], self.successors[path]
            if old.name and new.name and old.name not in self.renames:
                roots.take(old, new)

        def place(root: Placed[File]) -> str:
            return root.file if root.file in self.old.schemas else self.file_now(root.file)

        # A root that keeps both its file and its name has only been given another's identifier.
        unmoved = set(self.old.roots)
        roots.by(
            lambda old: (old.item.identifier, self.name_now(old)), lambda new: (new.item.identifier, new.name)
        )
        roots.by(lambda old: old.item.identifier, lambda new: new not in unmoved and new.item.identifier)
        roots.by(self.name_now, lambda new: new.name)
        roots.by(place, lambda new: new.file)
        return roots

    def compare_roots(self, old: Placed[File], new: Placed[File]) -> None:
        self.findings += _statement_changes(old.item, new.item)
        if self.comparison.pair_at(_table(old), _table(new), "the root"):
            self.report_replaced_root(old, new)

    def compare_with_next_root(self, old: Placed[File], partner: Placed[File]) -> None:
        """A file's new root is handed the old one's buffers, unless they are known to be another schema's."""
        now = self.new.files.get(old.file, partner)
        if not now.name or now == partner:
            return
        identifiers = {old.item.identifier, now.item.identifier} - {None}
        is_told_apart = len(identifiers) == 2 or old.name in self.renames
        if not (is_told_apart and partner.file in self.new.schemas):
            self.compare_roots(old, now)
        elif now.name not in (old.name, partner.name):
            self.report_replaced_root(old, now)

    def report_replaced_root(self, old: Placed[File], new: Placed[File]) -> None:
        message = f"the root goes from {old.name} to {new.name}, so code gets another type"
        self.findings.append(_statement_finding(TYPE_REPLACED, "root_type", message, old.item, new.item))

    def compare_methods(self) -> None:
        methods = Matching(self.old.methods, self.new.methods)
        methods.by(lambda method: method.name)
        for old, new in methods.pairs:
            self.comparison.compare_methods(old, new)
        for old in methods.old:
            message = f"{old.name} is gone, so old clients' calls fail"
            at = Position(self.file_now(old.file))
            self.findings.append(METHOD_REMOVED.finding(old.name, message, at, old.item.position))
        self.comparison.compare_waiting()

    def compare_by_name(self, pairs: _TypePairs) -> None:
        """A name pairs two types, unless slots show that each stands for another. So outer types go first."""
        inner = {name for old, _ in pairs for name in referenced_by(old.item)}
        for old, new in sorted(pairs, key=lambda pair: (pair[0].name in inner, pair[0].name)):
            if not (old in self.comparison.placed_old and new in self.comparison.placed_new):
                self.comparison.pair(old, new)
                self.comparison.compare_waiting()

    def left_over(self) -> tuple[list[Declared], list[Declared]]:
        taken = {new for partners in self.partners.values() for new in partners}
        olds = [old for old in self.old.types if old not in self.partners]
        return olds, [new for new in self.new.types if new not in taken]

    def only_ones_left(self, key: Callable[[Declared], Hashable], excepted: set[Declared]) -> _TypePairs:
        """Pair each type that is left over with the new one that alone has its key."""
        olds, news = (grouped(side, key) for side in self.left_over())
        alone = (value for value in olds if len(olds[value]) == len(news.get(value, ())) == 1)
        return [(olds[value][0], news[value][0]) for value in alone if olds[value][0] not in excepted]

    def report_removed_roots(self, roots: Matching[File]) -> set[str]:
        """Report what the files without a partner stated. Return the files of the schemas that are lost."""
        lost: set[str] = set()
        paired = grouped((old for old, _ in roots.pairs), lambda old: (old.name, old.item.identifier))
        for old in self.old.files.values():
            successor = self.successors.get(old.file)
            if not old.name and successor:
                self.findings += _statement_changes(old.item, successor.item)
            copies = paired.get((old.name, old.item.identifier), ())
            if old not in roots.old or any(copy.schema == old.schema for copy in copies):
                continue
            if partners := self.partners.get(_table(old)):
                self.findings += _statement_changes(old.item, File(path=(successor or partners[0]).file))
            else:
                gone = f"the root of {shown(old.file)}" if os.path.exists(old.file) else shown(old.file)
                message = f"{gone} is gone, so nothing describes the buffers of {old.name}"
                at = Position(self.file_now(old.file))
                self.findings.append(SCHEMA_REMOVED.finding(os.path.basename(old.file), message, at))
                lost.update(os.path.abspath(file.path) for file in old.schema.files)
        return lost

    def report_removed_types(self, lost: set[str]) -> None:
        olds, news = self.left_over()
        paired = grouped(self.partners, lambda old: old.name)
        # A table that nothing leads to may be stored as a root all the same.
        used = {name for old in self.old.types for name in referenced_by(old.item) if name != old.name}
        used |= {root.name for root in self.old.roots}
        under_roots = types_under(self.new.roots)
        added = grouped((new for new in news if new not in under_roots), lambda new: kind_of(new.item))
        for old in olds:
            kind, at = kind_of(old.item), Position(self.file_now(old.file))
            is_out_of_sight = old.file in lost or os.path.exists(old.file)
            if is_out_of_sight and old.file not in self.successors:
                continue
            if any(copy.item == old.item for copy in paired.get(old.name, ())):
                continue
            if old.name not in used and kind in added:
                message = (
                    f"{kind} {old.name} is gone and {added[kind][0].name} is new; no root leads to them, "
                    "so nothing tells whether a new type reads the old one's data"
                )
                self.findings.append(TYPE_UNPAIRED.finding(old.name, message, at, old.item.position))
            else:
                message = f"{kind} {old.name} is gone, so code that names it no longer builds"
                self.findings.append(TYPE_REMOVED.finding(old.name, message, at, old.item.position))

    def report_renamed_files(self, roots: Matching[File]) -> None:
        """A schema has been renamed if its root, or else all its types, are now in one new schema."""
        homes = {old.file: {new.file} for old, new in roots.pairs}
        for old, partners in self.partners.items():
            if old.file in self.old.schemas and not self.old.files[old.file].name:
                homes.setdefault(old.file, set()).add(partners[0].file)
        added = self.new.schemas.keys() - {new.file for new in self.successors.values()}
        for path, (home, *others) in homes.items():
            if path in self.old.schemas and path not in self.successors and home in added and not others:
                message = f"{shown(home)} was {shown(path)}, so its generated files get other names"
                self.findings.append(SCHEMA_RENAMED.finding(os.path.basename(home), message, Position(home)))
