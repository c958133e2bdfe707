"""What differs between the delegates of two methods."""

from __future__ import annotations

from typing import Any

from pyschema import schema as s
from pyschema.executorch.diff.graph_changes import compare_graph_weights, compare_structure
from pyschema.executorch.diff.graphs import Graph, delegate_graph
from pyschema.executorch.diff.pairing import GraphPairing
from pyschema.executorch.diff.scope import DiffScope
from pyschema.executorch.diff.weights import byte_difference
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.key_use import readable_description
from pyschema.executorch.report.delegates import delegate_report
from pyschema.inspection.diff.value_text import change_text
from pyschema.support.mapping import same_bytes

_Delegate = tuple[ProgramFile, s.BackendDelegate]


def compare_delegates(a: Graph, b: Graph, pairing: GraphPairing | None, scope: DiffScope) -> None:
    """Compare the delegates of two methods."""
    group, unpaired = f"{a.label}: delegates", dict(enumerate(b.root.delegates))
    partners = _partners(a, b, pairing)
    for number, old in enumerate(a.root.delegates):
        subject, new = f"{a.label}: delegate {number}", unpaired.pop(partners.get(number, -1), None)
        if new is None:
            scope.found.add(subject, f"removed ({_summary(a, old)})", group=group)
        elif old.id != new.id:
            scope.found.add(subject, f"{_summary(a, old)} -> {_summary(b, new)}", group=group)
        else:
            _compare_options(f"{subject} ({old.id})", old, new, scope)
            _compare_payloads(f"{subject} ({old.id})", a.label, (a.pte, old), (b.pte, new), scope)
    for number, new in unpaired.items():
        scope.found.add(f"{a.label}: new delegate {number}", f"added ({_summary(b, new)})", group=group)


def _summary(method: Graph, delegate: s.BackendDelegate) -> str:
    operators = delegate_report(method.pte, delegate).operator_summary
    return f"{delegate.id}: {operators}" if operators else str(delegate.id)


def _partners(a: Graph, b: Graph, pairing: GraphPairing | None) -> dict[int | None, int]:
    """Pair two methods' delegates by the calls that were paired, and those that are never called in order."""
    calls = [(_called(a, ours), _called(b, theirs)) for ours, theirs in (pairing.steps if pairing else ())]
    idle_old = sorted(set(range(len(a.root.delegates))) - {ours for ours, _ in calls})
    idle_new = sorted(set(range(len(b.root.delegates))) - {theirs for _, theirs in calls})
    partners: dict[int | None, int] = {}
    for ours, theirs in (*calls, *zip(idle_old, idle_new, strict=False)):
        if theirs is not None:
            partners.setdefault(ours, theirs)
    return partners


def _called(method: Graph, step: int | None) -> int | None:
    instruction: Any = None if step is None else method.steps[step].tables[0]
    call = instruction and instruction.instr_args
    return call.delegate_index if isinstance(call, s.DelegateCall) else None


def _compare_options(subject: str, a: s.BackendDelegate, b: s.BackendDelegate, scope: DiffScope) -> None:
    old, new = ({spec.key: bytes(spec.value) for spec in side.compile_specs} for side in (a, b))
    for key in old | new:
        if old.get(key) != new.get(key):
            scope.found.add(f"{subject}: compile spec {key}", change_text(old.get(key), new.get(key)))
    reported = ["BackendDelegate.compile_specs"] if old != new else []
    scope.add_changes(subject, scope.walk(*reported).changes(a, b))


def _compare_payloads(subject: str, method: str, a: _Delegate, b: _Delegate, scope: DiffScope) -> None:
    old, new = (pte.delegate_payload(delegate) for pte, delegate in (a, b))
    if reason := readable_description(*a).unchecked or readable_description(*b).unchecked:
        if not same_bytes(old, new):
            scope.found.add(subject, f"payload: {byte_difference(old, new)} ({reason})")
        return
    graphs = delegate_graph(subject, *a), delegate_graph(subject, *b)
    pairing = compare_structure(*graphs, scope, lambda: same_bytes(old, new))
    if (unread := graphs[0].outline.unread or graphs[1].outline.unread) and not same_bytes(old, new):
        scope.meet_unknown(f"{subject}: {unread}")
    compare_graph_weights(*graphs, pairing, scope, method)
