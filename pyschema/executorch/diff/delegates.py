"""What differs between the delegates of two methods."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from pyschema import schema as s
from pyschema.executorch.diff.graph_changes import compare_graph_weights, compare_structure
from pyschema.executorch.diff.method_graph import MethodGraph
from pyschema.executorch.diff.pairing import GraphPairing
from pyschema.executorch.diff.scope import DiffScope
from pyschema.executorch.diff.weights import byte_difference
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.report.delegates import delegate_report, readable_description
from pyschema.inspection.diff.sequences import Pair
from pyschema.inspection.diff.value_text import change_text
from pyschema.support.mapping import same_bytes


class _Delegate(NamedTuple):
    pte: ProgramFile
    table: s.BackendDelegate

    def __str__(self) -> str:
        operators = delegate_report(self.pte, self.table).operator_summary
        return f"{self.table.id}: {operators}" if operators else str(self.table.id)


def compare_delegates(a: MethodGraph, b: MethodGraph, pairing: GraphPairing | None, scope: DiffScope) -> None:
    for ours, theirs in _delegate_pairs(a, b, pairing):
        old = None if ours is None else _Delegate(a.pte, a.plan.delegates[ours])
        new = None if theirs is None else _Delegate(b.pte, b.plan.delegates[theirs])
        subject, group = f"{a.label}: delegate {ours}", f"{a.label}: delegates"
        if old is None:
            scope.found.add(f"{a.label}: new delegate {theirs}", f"added ({new})", group=group)
        elif new is None:
            scope.found.add(subject, f"removed ({old})", group=group)
        elif old.table.id != new.table.id:
            scope.found.add(subject, f"{old} -> {new}", group=group)
        else:
            _compare_options(f"{subject} ({old.table.id})", old.table, new.table, scope)
            _compare_payloads(f"{subject} ({old.table.id})", a.label, old, new, scope)


def _delegate_pairs(a: MethodGraph, b: MethodGraph, pairing: GraphPairing | None) -> Iterator[Pair]:
    """Pair two methods' delegates by the calls that were paired.

    Those that are never called are paired in order.
    """
    old, new = list(range(len(a.plan.delegates))), list(range(len(b.plan.delegates)))
    if pairing is None:
        yield from zip_longest(old, new)
        return
    calls = [(a.delegate_called(ours), b.delegate_called(theirs)) for ours, theirs in pairing.steps]
    partners: dict[int, int] = {}
    unpaired = dict.fromkeys(new)
    for ours, theirs in calls:
        if ours is not None and ours not in partners and theirs in unpaired:
            partners[ours] = theirs
            del unpaired[theirs]
    called_old, called_new = {ours for ours, _ in calls}, {theirs for _, theirs in calls}
    idle_old = [number for number in old if number not in called_old]
    idle_new = [number for number in new if number not in called_new]
    for ours, theirs in zip(idle_old, idle_new, strict=False):
        partners[ours] = theirs
        del unpaired[theirs]
    yield from ((ours, partners.get(ours)) for ours in old)
    yield from ((None, theirs) for theirs in unpaired)


def _compare_options(subject: str, a: s.BackendDelegate, b: s.BackendDelegate, scope: DiffScope) -> None:
    old, new = ({spec.key: bytes(spec.value) for spec in side.compile_specs} for side in (a, b))
    for key in old | new:
        if old.get(key) != new.get(key):
            scope.found.add(f"{subject}: compile spec {key}", change_text(old.get(key), new.get(key)))
    reported = ["BackendDelegate.compile_specs"] if old != new else []
    scope.add_changes(subject, scope.walk(reported).changes(a, b))


def _compare_payloads(subject: str, method: str, a: _Delegate, b: _Delegate, scope: DiffScope) -> None:
    old, new = a.pte.delegate_payload(a.table), b.pte.delegate_payload(b.table)
    if reason := readable_description(*a).unchecked or readable_description(*b).unchecked:
        if not same_bytes(old, new):
            scope.found.add(subject, f"payload: {byte_difference(old, new)} ({reason})")
        return
    from pyschema.executorch.diff.delegate_graphs import DelegateGraph

    graphs = DelegateGraph(subject, *a), DelegateGraph(subject, *b)
    pairing = compare_structure(*graphs, scope, lambda: same_bytes(old, new))
    if (unread := graphs[0].outline.unread or graphs[1].outline.unread) and not same_bytes(old, new):
        scope.meet_unknown(f"{subject}: {unread}")
    compare_graph_weights(*graphs, pairing, scope, method)
