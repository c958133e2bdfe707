"""What has become of each root, method and type, whichever files they lie in.

Bytes hold no names, so types are paired by where they stand: the roots and the methods' messages, then
whatever one slot or one union tag refers to in both versions. The rest is paired by name or by likeness.
"""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path

from pyschema.checks.breaking.comparison import Comparison
from pyschema.checks.breaking.pool import Change, Declared, distinct, part_names, shape
from pyschema.checks.breaking.root_changes import statement_changes, statement_finding
from pyschema.checks.breaking.root_pairing import RootPairing, Stating, is_renamed_root
from pyschema.checks.breaking.versions import Version
from pyschema.checks.declarations import kind_of
from pyschema.checks.findings import Finding, finding, shown
from pyschema.checks.lookalikes import Lookalikes, likeness
from pyschema.errors import Position
from pyschema.model import File, referenced_by, short_name


def breaking_changes(
    old: Iterable[Version], new: Iterable[Version], moved: Mapping[Path, Path]
) -> list[Finding]:
    """The findings of every level. `moved` gives the new path of each old file that is known to have one."""
    return _Pairing(Change(old, new, moved)).run()


def _kinships(declared: Declared) -> list[tuple[Hashable, float]]:
    """The groups in which to look for a renamed type, in order, and the least likeness in each."""
    kind = kind_of(declared.item)
    return [((kind, short_name(declared.name)), 0.0), ((kind, shape(declared.item)), 0.5), (kind, 0.5)]


class _Pairing:
    def __init__(self, change: Change) -> None:
        self.change = change
        self.comparison = Comparison(change)
        self.findings = self.comparison.findings

    def run(self) -> list[Finding]:
        roots = RootPairing(self.change)
        self.compare_roots(roots.pair_evident())
        self.compare_methods()
        self.compare_other_types({root for each in roots.left if (root := self.change.old.root_of(each))})
        self.compare_roots(roots.pair_rest(self.comparison.heirs))
        self.report_removed_types(self.report_removed_roots(roots.left))
        return self.findings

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

    def compare_other_types(self, former_roots: set[Declared]) -> None:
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
        for old in sorted(types, key=lambda each: (each.name in inner, each not in change.types)):
            for new in change.types.get(old, ()):
                if not comparison.have_traded_names(old, new):
                    comparison.pair(old, new)
            renamed = None if old in comparison.heirs else _most_alike(old, lookalikes)
            if renamed and (old not in former_roots or is_renamed_root(old, renamed)):
                comparison.pair(old, renamed)
            comparison.compare_waiting()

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
        for old in distinct(change.old.types):
            if old in self.comparison.heirs:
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
