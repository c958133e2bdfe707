"""What differs between two methods or two delegates.

Whether they differ is decided by a walk over all their fields. Pairing their steps and values serves only to
say how in readable terms. If that finds nothing to say, the fields that differ are listed as they are.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import zip_longest

from pyschema.executorch.diff.pairing import GraphPairing, Rewiring
from pyschema.executorch.diff.scope import DiffScope
from pyschema.executorch.diff.step_graph import Graph
from pyschema.executorch.diff.weights import StoredWeight, compare_weights
from pyschema.inspection.diff.values import FieldChange
from pyschema.support.wording import counted


def compare_structure(
    a: Graph, b: Graph, scope: DiffScope, is_same_data: Callable[[], bool]
) -> GraphPairing | None:
    """Compare all but the weights. Returns None if the graphs' steps and values are numbered alike.

    `is_same_data` says whether both were read from equal bytes, in which case nothing unknown can differ.
    """
    walk = scope.walk(a.apart, a.canonical, a.parts)
    changes = walk.changes(a.root, b.root)
    if walk.unknown and not is_same_data():
        scope.meet_unknown(a.label, walk.unknown)
    writer = _ChangeDescriber(a, b, scope)
    pairing = None
    if structural := [change for change in changes if change.pair.field not in a.parts]:
        pairing, before = GraphPairing(a, b), len(scope.found.differences)
        writer.explain(pairing)
        if len(scope.found.differences) == before and not _has_lone_weights(pairing):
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
        if old and new and old.place is not None and new.place is not None:
            places = old.place, old.layout, new.place, new.layout
            if scope.weights_met.setdefault(places, method) != method:
                continue
        compare_weights(old, new, scope)


def _weight_pairs(
    a: Graph, b: Graph, pairing: GraphPairing | None
) -> Iterator[tuple[StoredWeight | None, StoredWeight | None]]:
    unpaired = dict(b.weights)
    for index, old in a.weights.items():
        new = unpaired.pop(pairing.values.get(index, -1) if pairing else index, {})
        yield from ((old.get(role), new.get(role)) for role in {**old, **new})
    yield from ((None, weight) for new in unpaired.values() for weight in new.values())


def _has_lone_weights(pairing: GraphPairing) -> bool:
    return any(None in pair for pair in _weight_pairs(pairing.old, pairing.new, pairing))


class _ChangeDescriber:
    """Puts the differences between two graphs into words."""

    def __init__(self, a: Graph, b: Graph, scope: DiffScope) -> None:
        self.a = a
        self.b = b
        self.found = scope.found
        self.walk = scope.walk([*a.apart, *a.wiring], a.canonical, a.parts)
        self.walk.searches_ignored = False
        self.aside: dict[str, list[str]] = defaultdict(list)

    def explain(self, pairing: GraphPairing) -> None:
        self._fields(None, self.a.root, self.b.root, "fields")
        ends = self._ends(pairing)
        self._operator_counts()
        for ours, theirs in pairing.steps:
            self._step(pairing, ours, theirs)
        for ours, theirs in sorted(pairing.values.items()):
            self._value(ours, theirs, is_described=(ours, theirs) in ends)
        for graph, indices, verb in zip(
            (self.a, self.b), pairing.unused(), ("removed", "added"), strict=True
        ):
            for index in indices:
                self._add(f"value {index}", f"{verb} ({graph.node(index).description}), unused", "values")

    def set_aside(self, place: str, change: FieldChange) -> None:
        if change.pair.field == "ExecutionPlan.non_const_buffer_sizes" and isinstance(change.pair.old, list):
            assert isinstance(change.pair.new, list)
            if change.pair.old[1:] != change.pair.new[1:]:
                self.aside["planned bytes"].append(f"{change.pair.old[1:]} -> {change.pair.new[1:]}")
                return
        self.aside[self.a.parts[change.pair.field].replace("-", " ")].append(f"{place}: {change.detail}")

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
            place = (
                change.pair.path if subject is None else f"{subject}, {change.pair.path.split('.', 1)[-1]}"
            )
            if change.pair.field in self.a.parts:
                self.set_aside(place, change)
            elif not (is_described and change.pair.field in self.a.described):
                self._add(place, change.detail, group)

    def _ends(self, pairing: GraphPairing) -> set[tuple[int | None, int | None]]:
        """Report changes of inputs and outputs. Returns the pairs of values that need no further report."""
        a, b = self.a, self.b
        covered = set()
        for role, old, new in (("input", a.inputs, b.inputs), ("output", a.outputs, b.outputs)):
            for position, (ours, theirs) in enumerate(zip_longest(old, new)):
                before = "none" if ours is None else a.node(ours).description
                after = "none" if theirs is None else b.node(theirs).description
                if before != after:
                    self._add(f"{role} {position}", f"{before} -> {after}", f"{role}s")
                    covered.add((ours, theirs))
        for rewiring in pairing.rewired_ends:
            self._add(rewiring.role, self._rewiring_text(rewiring), "inputs and outputs")
        return covered

    def _operator_counts(self) -> None:
        old, new = (Counter(step.name for step in graph.steps) for graph in (self.a, self.b))
        for name in old | new:
            self.found.compare(f"{self.a.label}: calls of {name}", old[name], new[name])

    def _step(self, pairing: GraphPairing, ours: int | None, theirs: int | None) -> None:
        a, b, noun = self.a, self.b, self.a.step_noun
        group = f"{noun}s"
        if ours is None or theirs is None:
            if ours is not None:
                self._add(f"{noun} {ours}", f"removed {a.spelled(ours)}", group)
            if theirs is not None:
                self._add(f"new {noun} {theirs}", f"added {b.spelled(theirs)}", group)
            return
        old, new = a.steps[ours], b.steps[theirs]
        if not pairing.have_same_roles(ours, theirs):
            self._add(f"{noun} {ours}", f"{a.spelled(ours)} -> {b.spelled(theirs)}", group)
        elif old.name != new.name:
            self._add(f"{noun} {ours}", f"{old.name} -> {new.name}", group)
        for rewiring in pairing.rewired.get((ours, theirs), ()):
            self._add(f"{a.step_title(ours)}, {rewiring.role}", self._rewiring_text(rewiring), group)
        if old.name == new.name:
            for tables in zip(old.tables, new.tables, strict=True):
                self._fields(a.step_title(ours), *tables, group)

    def _rewiring_text(self, rewiring: Rewiring) -> str:
        before, after = self.a.value_title(rewiring.old), self.b.value_title(rewiring.new)
        return f"{before} -> {'another ' * (before == after)}{after}"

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
