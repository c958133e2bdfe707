"""What has become of each root, method and type, whichever files they lie in.

Bytes hold no names, so types are paired by where they stand: the roots and the methods' messages, then
whatever one slot or one union tag refers to in both versions. The rest is paired by name or by likeness.
"""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from pyschema.checks.breaking.comparison import Comparison
from pyschema.checks.breaking.pool import Change, Declared, distinct, grouped, part_names, shape
from pyschema.checks.breaking.root_changes import statement_changes, statement_finding
from pyschema.checks.breaking.root_pairing import RootPairing, Stating, is_renamed_root
from pyschema.checks.breaking.versions import Version
from pyschema.checks.declarations import kind_of, reached_from
from pyschema.checks.findings import Finding, finding, shown
from pyschema.checks.lookalikes import Lookalikes, likeness
from pyschema.errors import Position
from pyschema.model import Declaration, File, referenced_by, short_name


def breaking_changes(
    old: Iterable[Version], new: Iterable[Version], moved: Mapping[Path, Path]
) -> tuple[list[Finding], list[str]]:
    """The findings of every level, and notes on what was not compared.

    `moved` gives the new path of each old file that is known to have one.
    """
    pairing = _Pairing(Change(old, new, moved))
    pairing.run()
    # Old copies of a type that have been merged into one all find the same in it.
    alike = grouped(pairing.findings, lambda each: replace(each, other=None))
    return [first for first, *_ in alike.values()], pairing.notes


def _kinships(declared: Declared) -> list[tuple[Hashable, float]]:
    """The groups in which to look for a renamed type, in order, and the least likeness in each."""
    kind = kind_of(declared.item)
    return [((kind, short_name(declared.name)), 0.0), ((kind, shape(declared.item)), 0.5), (kind, 0.5)]


def _with_all_it_reaches(declared: Declared) -> dict[str, Declaration]:
    declarations = declared.schema.declarations
    return {name: declarations[name] for name in reached_from([declared.name], declarations)}


class _Pairing:
    def __init__(self, change: Change) -> None:
        self.change = change
        self.comparison = Comparison(change)
        self.findings = self.comparison.findings
        self.notes: list[str] = []
        self.formats = {
            change.old.root_of(file): file.item.identifier or "" for file in change.old.files.values()
        }
        """The identifier of each old root, which is empty if it has none."""

    def run(self) -> None:
        roots = RootPairing(self.change)
        self.compare_roots(roots.pair_evident())
        self.compare_methods()
        former_roots = {root for each in roots.left if (root := self.change.old.root_of(each))}
        self.compare_other_types(former_roots, self.types_of_new_formats(roots.new_roots()))
        self.compare_roots(roots.pair_rest(self.comparison.heirs))
        self.report_removed_types(self.report_removed_roots(roots.left))
        self.note_uncompared_roots(roots.left, roots.new_roots())

    def compare_roots(self, pairs: Iterable[tuple[Stating, Stating]]) -> None:
        change = self.change
        for old, new in pairs:
            self.findings += statement_changes(old.item, new.item)
            before, after = change.old.root_of(old), change.new.root_of(new)
            stated = old.item.root, new.item.root
            successor = change.new.files.get(change.successors.get(old.file, ""), new)
            if before and after and self.comparison.pair_at(before, after, "the root"):
                self.report_replaced_root(old, new)
            elif before and successor.item.root not in (None, *stated):
                self.report_replaced_root(old, successor)  # The root has moved, and its file has another.
        self.comparison.compare_waiting()

    def report_replaced_root(self, old: Stating, new: Stating) -> None:
        message = f"the root goes from {old.item.root} to {new.item.root}, so code gets another type"
        self.findings.append(statement_finding("type-replaced", "root_type", message, old.item, new.item))

    def compare_methods(self) -> None:
        for old in distinct(self.change.old.methods):
            for new in self.change.methods.get(old, ()):
                self.comparison.compare_methods(old, new)
            if old not in self.change.methods:
                message = f"{old.name} is gone, so old clients' calls fail"
                self.report_gone("method-removed", old.name, message, old.file, old.item.position)
        self.comparison.compare_waiting()

    def types_of_new_formats(self, new_roots: Iterable[Stating]) -> set[Declared]:
        """The types under the new roots that have an identifier, which keeps old data away from them."""
        return {
            self.change.new.find(name, file.schema)
            for file in new_roots
            if file.item.root and file.item.identifier
            for name in reached_from([file.item.root], file.schema.declarations)
        }

    def compare_other_types(self, former_roots: set[Declared], of_new_formats: set[Declared]) -> None:
        change, comparison = self.change, self.comparison
        added: dict[Hashable, list[tuple[Declared, set[str]]]] = {}
        for new in distinct(change.new.types):
            if new not in change.kept and comparison.is_unpaired(new):
                for group, _ in _kinships(new):
                    added.setdefault(group, []).append((new, part_names(new)))
        lookalikes = {group: Lookalikes(types, comparison.is_unpaired) for group, types in added.items()}
        # Outermost first, so that what they refer to is again paired by where it stands.
        types = distinct(change.old.types)
        inner = {name for each in types for name in referenced_by(each.item)}
        by_name = grouped(types, lambda each: each.name)
        superseded = set(comparison.heirs)
        for old in sorted(types, key=lambda each: (each.name in inner, each not in change.types)):
            for new in change.types.get(old, ()):
                has_passed_on_its_name = old in superseded and new in of_new_formats
                if not (has_passed_on_its_name or comparison.have_traded_names(old, new)):
                    comparison.pair(old, new)
            renamed = None if old in comparison.heirs else _most_alike(old, lookalikes)
            if renamed and (old not in former_roots or is_renamed_root(old, renamed)):
                comparison.pair(old, renamed)
            if old not in comparison.heirs:
                self.pair_deleted_copy(old, by_name[old.name])
            comparison.compare_waiting()

    def pair_deleted_copy(self, old: Declared, namesakes: Iterable[Declared]) -> None:
        """A type that was declared twice in just the same way lives on in the copy that is left."""
        for copy in namesakes:
            heirs = self.comparison.heirs.get(copy)
            same_format = old not in self.formats or self.formats[old] == self.formats.get(copy)
            if heirs and same_format and _with_all_it_reaches(copy) == _with_all_it_reaches(old):
                self.comparison.pair(old, min(heirs, key=lambda heir: heir.name != old.name))
                return

    def note_uncompared_roots(self, left: Iterable[Stating], new_roots: Iterable[Stating]) -> None:
        before = sorted(
            {str(each.item.root) for each in left if self.change.old.root_of(each) in self.comparison.heirs}
        )
        after = sorted({str(each.item.root) for each in new_roots})
        if before and after:
            self.notes.append(
                f"former roots ({', '.join(before)}) were not compared with new ones ({', '.join(after)}); "
                "if one takes another's place, compare their files with `pyschema breaking OLD NEW`"
            )

    def report_removed_roots(self, files: Iterable[Stating]) -> set[str]:
        """Report the statements that no new file carries on. Return the files of the lost schemas."""
        lost: set[str] = set()
        for old in files:
            root, successor = self.change.old.root_of(old), self.change.successors.get(old.file)
            if root and root not in self.comparison.heirs:
                gone = f"the root of {shown(old.file)}" if os.path.exists(old.file) else shown(old.file)
                message = f"{gone} is gone, so nothing describes the buffers of {root.name}"
                at = Position(successor or old.file)
                self.findings.append(finding("schema-removed", os.path.basename(old.file), message, at))
                lost.update(os.path.abspath(file.path) for file in old.schema.files)
            elif root:
                home = successor or self.comparison.heirs[root][0].file
                self.findings += statement_changes(old.item, File(path=home))
            elif successor:
                self.findings += statement_changes(old.item, File(path=successor))
        return lost

    def report_removed_types(self, lost: set[str]) -> None:
        """A deleted schema's types are left out if they are among the `lost`, or their file still exists."""
        change = self.change
        surviving = {entry: types for entry, types in change.old.types.items() if entry in change.successors}
        needed = set(distinct(surviving))
        declared = grouped(distinct(change.new.types), lambda each: each.name)
        for old in distinct(change.old.types):
            has_fuller_copy = old.file not in change.successors and any(
                part_names(old) <= part_names(new) for new in declared.get(old.name, ())
            )
            if old in self.comparison.heirs or has_fuller_copy:
                continue
            if old in needed or not (old.file in lost or os.path.exists(old.file)):
                message = f"{kind_of(old.item)} {old.name} is gone, so code that names it no longer builds"
                self.report_gone("type-removed", old.name, message, old.file, old.item.position)

    def report_gone(self, rule: str, subject: str, message: str, file: str, was: Position | None) -> None:
        at = Position(self.change.successors.get(file, file))
        self.findings.append(finding(rule, subject, message, at, was))


def _most_alike(old: Declared, lookalikes: Mapping[Hashable, Lookalikes[Declared]]) -> Declared | None:
    names = part_names(old)
    for group, least in _kinships(old):
        candidates = lookalikes[group].candidates(names) if group in lookalikes else []
        best = max(candidates, key=lambda new: likeness(names, part_names(new)), default=None)
        if best and likeness(names, part_names(best)) >= least:
            return best
    return None
