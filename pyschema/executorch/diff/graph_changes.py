"""What differs between two methods or two delegates.

Whether they differ is decided by a walk over all their fields. Pairing their steps and values serves only to
say how in readable terms. If that finds nothing to say, the fields that differ are listed as they are.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import zip_longest

from pyschema.executorch.diff.graphs import Graph
from pyschema.executorch.diff.pairing import GraphPairing
from pyschema.executorch.diff.scope import STORAGE_FIELDS, DiffScope
from pyschema.executorch.diff.weights import compare_weights
from pyschema.executorch.program.place import Place
from pyschema.inspection.diff.values import Differ, FieldChange
from pyschema.support.wording import counted

_PLANNED_SIZES = "ExecutionPlan.non_const_buffer_sizes"


def compare_structure(
    a: Graph, b: Graph, scope: DiffScope, is_same_data: Callable[[], bool]
) -> GraphPairing | None:
    """Compare all but the weights. Returns None if the graphs' steps and values are numbered alike.

    `is_same_data` says whether both were read from equal bytes, in which case nothing unknown can differ.
    """
    walk = _walk(a, scope)
    changes = walk.changes(a.root, b.root)
    if walk.unknown and not is_same_data():
        scope.meet_unknown(a.label, walk.unknown)
    writer = _ChangeDescriber(a, b, scope)
    pairing = None
    if structural := [change for change in changes if change.pair.field not in a.parts]:
        pairing, before = GraphPairing(a, b), len(scope.found.differences)
        writer.explain(pairing)
        has_lone_weights = any(None in pair for pair in _weight_pairs(a, b, pairing))
        if len(scope.found.differences) == before and not has_lone_weights:
            scope.add_changes(a.label, structural, group=f"{a.label}: fields")
    else:
        for change in changes:
            writer.set_aside(change.pair.path, change)
    writer.summarize()
    return pairing


def compare_graph_weights(
    a: Graph, b: Graph, pairing: GraphPairing | None, scope: DiffScope, method: str
) -> None:
    """Compare each weight with its counterpart. One that methods share is reported in the first of them."""
    for old, new in _weight_pairs(a, b, pairing):
        if old and new and old.origin is not None and new.origin is not None:
            places = old.origin, old.layout, new.origin, new.layout
            if scope.weights_met.setdefault(places, method) != method:
                continue
        compare_weights(old, new, scope)


def _weight_pairs(
    a: Graph, b: Graph, pairing: GraphPairing | None
) -> Iterator[tuple[Place | None, Place | None]]:
    unpaired = dict(b.weights)
    for index, old in a.weights.items():
        new = unpaired.pop(pairing.values.get(index, -1) if pairing else index, {})
        yield from ((old.get(role), new.get(role)) for role in {**old, **new})
    yield from ((None, weight) for new in unpaired.values() for weight in new.values())


def _walk(graph: Graph, scope: DiffScope, *elsewhere: str) -> Differ:
    waived = (name for name, part in graph.parts.items() if part in scope.ignored)
    ignored = STORAGE_FIELDS.union(graph.fields.storage, waived, elsewhere)
    return Differ(ignored=ignored, canonical=graph.canonical)


class _ChangeDescriber:
    """Puts the differences between two graphs into words."""

    def __init__(self, a: Graph, b: Graph, scope: DiffScope) -> None:
        self.a = a
        self.b = b
        self.found = scope.found
        self.walk = _walk(a, scope, *a.fields.wiring)
        self.walk.searches_ignored = False
        self.aside: dict[str, list[str]] = defaultdict(list)

    def explain(self, pairing: GraphPairing) -> None:
        self._fields(None, self.a.root, self.b.root, "fields")
        ends = self._ends(pairing)
        old, new = (Counter(step.name for step in graph.steps) for graph in (self.a, self.b))
        for name in old | new:
            self.found.compare(f"{self.a.label}: calls of {name}", old[name], new[name])
        for ours, theirs in pairing.steps:
            self._step(pairing, ours, theirs)
        for ours, theirs in sorted(pairing.values.items()):
            self._value(ours, theirs, is_described=(ours, theirs) in ends)
        removed, added = pairing.unused()
        for graph, indices, verb in ((self.a, removed, "removed"), (self.b, added, "added")):
            for index in indices:
                self._add(f"value {index}", f"{verb} ({graph.node(index).description}), unused", "values")

    def set_aside(self, place: str, change: FieldChange) -> None:
        old, new = change.pair.old, change.pair.new
        if change.pair.field == _PLANNED_SIZES and isinstance(old, list) and old[1:] != new[1:]:
            self.aside["planned bytes"].append(f"{old[1:]} -> {new[1:]}")
        else:
            texts = self.aside[self.a.parts[change.pair.field].replace("-", " ")]
            texts.append("" if texts else f"{place}: {change.detail}")  # Only the first is shown.

    def summarize(self) -> None:
        for part, (first, *rest) in self.aside.items():
            more = f", and {counted(len(rest), 'more field')}" if rest else ""
            self.found.add(f"{self.a.label}: {part}", first + more, group=part)

    def _add(self, subject: str, detail: str, group: str | None = None) -> None:
        label = self.a.label
        self.found.add(f"{label}: {subject}", detail, group=group and f"{label}: {group}")

    def _fields(
        self, subject: str | None, old: object, new: object, group: str, is_described: bool = False
    ) -> None:
        for change in self.walk.changes(old, new):
            # A step or value is one table inside another, and the way through the outer one says nothing.
            path = change.pair.path
            place = path if subject is None else f"{subject}, {path.split('.', 1)[-1]}"
            if change.pair.field in self.a.parts:
                self.set_aside(place, change)
            elif not (is_described and change.pair.field in self.a.fields.described):
                self._add(place, change.detail, group)

    def _ends(self, pairing: GraphPairing) -> set[tuple[int | None, int | None]]:
        """Report changes of inputs and outputs. Returns the pairs of values that need no further report."""
        a, b = self.a, self.b
        covered = set()
        inputs = zip_longest(a.outline.inputs, b.outline.inputs)
        for role, pairs in (("input", inputs), ("output", zip_longest(a.outline.outputs, b.outline.outputs))):
            for position, (ours, theirs) in enumerate(pairs):
                before = "none" if ours is None else a.node(ours).description
                after = "none" if theirs is None else b.node(theirs).description
                if before != after:
                    self._add(f"{role} {position}", f"{before} -> {after}", f"{role}s")
                    covered.add((ours, theirs))
        for role, detail in pairing.rewired[None]:
            self._add(role, detail, "inputs and outputs")
        return covered

    def _step(self, pairing: GraphPairing, ours: int | None, theirs: int | None) -> None:
        a, b, noun = self.a, self.b, self.a.step_noun
        group = f"{noun}s"
        if ours is None and theirs is not None:
            self._add(f"new {noun} {theirs}", f"added {b.spelled(theirs)}", group)
        if theirs is None and ours is not None:
            self._add(f"{noun} {ours}", f"removed {a.spelled(ours)}", group)
        if ours is None or theirs is None:
            return
        old, new = a.steps[ours], b.steps[theirs]
        if not pairing.have_same_roles(ours, theirs):
            self._add(f"{noun} {ours}", f"{a.spelled(ours)} -> {b.spelled(theirs)}", group)
        elif old.name != new.name:
            self._add(f"{noun} {ours}", f"{old.name} -> {new.name}", group)
        for role, detail in pairing.rewired[ours]:
            self._add(f"{a.step_title(ours)}, {role}", detail, group)
        if old.name == new.name:
            for tables in zip(old.tables, new.tables, strict=True):
                self._fields(a.step_title(ours), *tables, group)

    def _value(self, ours: int, theirs: int, is_described: bool) -> None:
        old, new = self.a.node(ours), self.b.node(theirs)
        # Lists of one kind and length differ in their members, which are reported by themselves.
        by_members = bool(old.members) and len(old.members) == len(new.members)
        if old.description != new.description and not by_members and not is_described:
            use = self.a.first_uses.get(ours)
            where = "" if use is None else f", in {self.a.step_title(use)}"
            self._add(f"value {ours}", f"{old.description} -> {new.description}{where}", "values")
            is_described = True
        self._fields(f"value {ours}", old.table, new.table, "values", is_described)
