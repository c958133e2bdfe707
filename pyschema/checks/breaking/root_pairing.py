"""Which new file states the root_type and file_identifier that an old one did."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from pyschema.checks.breaking.pool import Change, Declared, Placed, grouped, part_names
from pyschema.checks.lookalikes import Lookalikes, likeness
from pyschema.model import File, short_name

Stating = Placed[File]
"""A file, for the sake of its root, identifier and extension."""


def is_renamed_root(old: Declared, new: Declared) -> bool:
    """Whether a table has half of an old root's fields, or one of them and its name."""
    before, after = part_names(old), part_names(new)
    if short_name(old.name) == short_name(new.name):
        return before == after or not before.isdisjoint(after)
    return 2 * len(before & after) >= max(len(before), 1)


class RootPairing:
    """Pairs files by one kind of evidence after another, the strongest first."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self.left = [each for each in change.old.files.values() if _states_anything(each.item)]
        """The old files that have no partner yet."""
        stating = [each for each in change.new.files.values() if _states_anything(each.item)]
        self._free = dict.fromkeys(stating)
        self._by_root = grouped(stating, change.new.root_of)
        self._by_identifier = grouped(stating, lambda each: each.item.identifier)
        self._old_by_identifier = grouped(self.left, lambda each: each.item.identifier)
        self._former_roots = {change.successors.get(each.file): each.item.root for each in self.left}
        self._lookalikes = Lookalikes(
            (
                (each, part_names(root))
                for each in stating
                if (root := change.new.root_of(each)) and root not in change.kept
            ),
            self._free.__contains__,
        )

    def pair_evident(self) -> list[tuple[Stating, Stating]]:
        """The pairs that can be told before any types are compared."""
        pairs = [
            *self._pair(self._sole_bearer_of_its_identifier),
            *self._pair(self._unmoved),
            *self._pair_by_table(self._change.types),
            *self._pair(self._with_its_identifier),
            *self._pair(self._alike),
            *self._pair(lambda old: (each for each in self._successor(old) if each.item.root)),
        ]
        return pairs + [(old, rival) for old, _ in pairs for rival in self._claim_rival(old)]

    def pair_rest(self, heirs: Mapping[Declared, Sequence[Declared]]) -> list[tuple[Stating, Stating]]:
        """The further pairs that follow from what has become of each old type."""
        pairs = self._pair_by_table(heirs)
        fresh = self.new_roots()
        return pairs + self._pair(lambda old: self._replacements(old, heirs, fresh))

    def new_roots(self) -> list[Stating]:
        """The new files whose root carries on no old one so far."""
        return [each for each in self._free if each.item.root]

    def _pair(
        self, candidates: Callable[[Stating], Iterable[Stating]], *, shared: bool = False
    ) -> list[tuple[Stating, Stating]]:
        """Give each old file its first candidate that is free, or its very first if they may be `shared`."""
        pairs = {}
        for old in self.left:
            if new := next((each for each in candidates(old) if shared or each in self._free), None):
                pairs[old] = new
                self._free.pop(new, None)
        self.left = [each for each in self.left if each not in pairs]
        return list(pairs.items())

    def _pair_by_table(self, heirs: Mapping[Declared, Sequence[Declared]]) -> list[tuple[Stating, Stating]]:
        def with_its_root(old: Stating) -> list[Stating]:
            root = self._change.old.root_of(old)
            tables = heirs.get(root, ()) if root else ()
            return [each for table in tables for each in self._by_root.get(table, ())]

        def with_both(old: Stating) -> list[Stating]:
            return [each for each in with_its_root(old) if each.item.identifier == old.item.identifier]

        # Files that stated just the same may have been merged into one.
        return [*self._pair(with_both, shared=True), *self._pair(with_its_root)]

    def _successor(self, old: Stating) -> list[Stating]:
        path = self._change.successors.get(old.file)
        return [self._change.new.files[path]] if path else []

    def _is_the_only_schema(self, old: Stating) -> bool:
        return self._change.old.schemas.keys() == {old.file} and len(self._change.new.schemas) == 1

    def _sole_bearer_of_its_identifier(self, old: Stating) -> Iterable[Stating]:
        """Stored data is told by its identifier, so one that a single root has outweighs that root's name."""
        before, after = self._old_by_identifier[old.item.identifier], self._with_its_identifier(old)
        if not old.item.root or len(before) != 1 or len(after) != 1 or self._is_the_only_schema(old):
            return []
        # A root that keeps both its file and its name has only been given another's identifier.
        return [each for each in after if each.item.root not in (None, self._former_roots.get(each.file))]

    def _claim_rival(self, old: Stating) -> Iterable[Stating]:
        """If a root seems to have moved and its file has a new table as root, either may read its data."""
        for new in self._successor(old):
            root = self._change.new.root_of(new)
            is_new = old.item.root and root and root not in self._change.kept
            if is_new and new in self._free and new.item.identifier == old.item.identifier:
                del self._free[new]
                yield new

    def _unmoved(self, old: Stating) -> Iterable[Stating]:
        """The file's own new version, unless its root may have gone elsewhere."""
        change = self._change
        for new in self._successor(old):
            before, after = change.old.root_of(old), change.new.root_of(new)
            if old.item.root == new.item.root:
                yield new
            elif before and after:
                same_identifier = old.item.identifier and old.item.identifier == new.item.identifier
                renamed = before not in change.types and is_renamed_root(before, after)
                if self._is_the_only_schema(old) or (
                    after not in change.kept and (same_identifier or renamed)
                ):
                    yield new

    def _with_its_identifier(self, old: Stating) -> Sequence[Stating]:
        return self._by_identifier.get(old.item.identifier, ()) if old.item.identifier else ()

    def _alike(self, old: Stating) -> Iterable[Stating]:
        before = self._change.old.root_of(old)
        if before is None or before in self._change.types:
            return []
        names = part_names(before)
        scores = {
            each: likeness(names, part_names(after))
            for each in self._lookalikes.candidates(names)
            if (after := self._change.new.root_of(each)) and is_renamed_root(before, after)
        }
        return sorted(scores, key=lambda each: -scores[each])

    def _replacements(
        self, old: Stating, heirs: Mapping[Declared, Sequence[Declared]], fresh: Sequence[Stating]
    ) -> Iterable[Stating]:
        """For a root whose table lives on: a lone new root, or those that can see the table.

        With fewer new roots than old ones left, some were merely deleted, and nothing tells which.
        """
        root = self._change.old.root_of(old)
        if root is None or root not in heirs or len(self.left) > len(fresh):
            return []
        name = heirs[root][0].name
        return fresh if len(fresh) == 1 else [each for each in fresh if name in each.schema.declarations]


def _states_anything(file: File) -> bool:
    return bool(file.root or file.identifier or file.extension)
