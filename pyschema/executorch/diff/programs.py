"""What differs between two programs: their methods, delegates, named data and test cases."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from pyschema import schema as s
from pyschema.executorch.accesses import accesses_of
from pyschema.executorch.diff.graphs import Reported, compare_graph_weights, compare_structure
from pyschema.executorch.diff.method_graph import MethodGraph
from pyschema.executorch.diff.pairing import Pairing
from pyschema.executorch.diff.scope import TEST_CASES, Scope
from pyschema.executorch.diff.weights import (
    Weight,
    compare_by_key,
    same_bytes,
    value_difference,
    weight_by_key,
)
from pyschema.executorch.memory_trace import MemoryTrace
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import EXTERNAL, name_of, storage_of, stored_tensors
from pyschema.executorch.report.delegates import delegate_report, readable_description
from pyschema.inspection.fields import value_text
from pyschema.inspection.sequences import Pair


class _Delegate(NamedTuple):
    pte: ProgramFile
    table: s.BackendDelegate

    def __str__(self) -> str:
        operators = delegate_report(self.pte, self.table).operator_summary
        return f"{self.table.id}: {operators}" if operators else str(self.table.id)


def compare_programs(a: ProgramFile, b: ProgramFile, scope: Scope) -> None:
    """Compare all that two programs compute and hold, but not where their files keep it."""
    _ProgramComparison(a, b, scope).run()


def methods_by_name(pte: ProgramFile) -> dict[str, s.ExecutionPlan]:
    methods: dict[str, s.ExecutionPlan] = {}
    for number, plan in enumerate(pte.program.execution_plan):
        methods[plan.name if plan.name and plan.name not in methods else f"execution_plan[{number}]"] = plan
    return methods


class _ProgramComparison:
    def __init__(self, a: ProgramFile, b: ProgramFile, scope: Scope) -> None:
        self.a = a
        self.b = b
        self.scope = scope
        self.found = scope.found
        self.reported: Reported = {}
        self.is_same_program = cache(lambda: same_bytes(a.buffer, b.buffer))
        # Retraining leaves the tables as they were. Only an unknown field could use a stray segment.
        tables = a.buffer[: a.program_size], b.buffer[: b.program_size]
        self.has_same_tables = same_bytes(*tables) and not _has_stray_segments(a)

    def run(self) -> None:
        self._root()
        old, new = methods_by_name(self.a), methods_by_name(self.b)
        # Runners call the first method unless they are told otherwise.
        orders = [name for name in old if name in new], [name for name in new if name in old]
        self.found.compare("order of methods", *map(", ".join, orders))
        for name in old | new:
            if name in old and name in new:
                self._method(MethodGraph(name, self.a, old[name]), MethodGraph(name, self.b, new[name]))
            else:
                self.found.add(f"method {name}", "added" if name in new else "removed")
        self._named_data()
        if TEST_CASES not in self.scope.ignored and (self.a.bundle or self.b.bundle):
            from pyschema.executorch.diff.bundles import compare_bundles

            compare_bundles(self.a, self.b, self.scope)

    def _root(self) -> None:
        a, b = self.a.program, self.b.program
        # The methods are walked one by one, so they are left out here rather than searched twice.
        walk = self.scope.walk(["Program.named_data"], {"Program": _without_methods})
        self.scope.add_changes("program", walk.changes(a, b))
        walk.ignored = {*walk.ignored, "NamedData.key"}
        theirs = {entry.key: entry for entry in reversed(b.named_data)}
        for key, entry in {entry.key: entry for entry in reversed(a.named_data)}.items():
            self.scope.add_changes(str(key), walk.changes(entry, theirs.get(key, entry)))
        self._check_unknown("program", walk.unknown)

    def _check_unknown(self, subject: str, paths: list[str]) -> None:
        if paths and not self.is_same_program():
            for path in paths:
                self.scope.meet_unknown(f"{subject}: {path}" if path else subject)

    def _method(self, a: MethodGraph, b: MethodGraph) -> None:
        before = len(self.found.differences)
        pairing = None if self.has_same_tables else compare_structure(a, b, self.scope, self.is_same_program)
        if any(each.group == "memory plan" for each in self.found.differences[before:]):
            self._overlaps(a, b)
        for ours, theirs in _delegate_pairs(a, b, pairing):
            old = None if ours is None else _Delegate(self.a, a.plan.delegates[ours])
            new = None if theirs is None else _Delegate(self.b, b.plan.delegates[theirs])
            subject = f"{a.label}: new delegate {theirs}" if old is None else f"{a.label}: delegate {ours}"
            if old is None or new is None:
                detail = f"added ({new})" if old is None else f"removed ({old})"
                self.found.add(subject, detail, group=f"{a.label}: delegates")
            elif old.table.id != new.table.id:
                self.found.add(subject, f"{old} -> {new}", group=f"{a.label}: delegates")
            else:
                self._options(f"{subject} ({old.table.id})", old.table, new.table)
                self._payloads(f"{subject} ({old.table.id})", a.label, old.table, new.table)
        compare_graph_weights(a, b, pairing, self.scope, a.label, self.reported)

    def _overlaps(self, a: MethodGraph, b: MethodGraph) -> None:
        """Say if a change of the memory plan is one that destroys a tensor in just one of the programs."""
        old, new = (list(MemoryTrace(side.plan, accesses_of(side.plan)).clashes.values()) for side in (a, b))
        if bool(old) != bool(new):
            for clash in old or new:
                culprit = "scratch memory" if clash.culprit is None else f"value {clash.culprit}"
                detail = (
                    f"overlaps {culprit} while it is still needed, only in {(self.a if old else self.b).path}"
                )
                self.found.add(f"{a.label}: value {clash.victim}", detail, group=f"{a.label}: overlaps")

    def _options(self, subject: str, a: s.BackendDelegate, b: s.BackendDelegate) -> None:
        changes = self.scope.walk().changes(a, b)
        old, new = ({spec.key: bytes(spec.value) for spec in side.compile_specs} for side in (a, b))
        for key in old | new:
            if old.get(key) != new.get(key):
                detail = f"{value_text(old.get(key))} -> {value_text(new.get(key))}"
                self.found.add(f"{subject}: compile spec {key}", detail)
        if old != new:
            said = ("BackendDelegate.compile_specs", "CompileSpec.key", "CompileSpec.value")
            changes = [change for change in changes if change.field not in said]
        self.scope.add_changes(subject, changes)

    def _payloads(self, subject: str, method: str, a: s.BackendDelegate, b: s.BackendDelegate) -> None:
        old, new = self.a.delegate_payload(a), self.b.delegate_payload(b)
        reason = readable_description(self.a, a).unchecked or readable_description(self.b, b).unchecked
        if reason:
            blobs = (Weight(subject, None, None, payload) for payload in (old, new))
            if outcome := value_difference(next(blobs), next(blobs), self.scope.tolerance):
                self.found.add(subject, f"payload: {outcome[0]} ({reason})")
            return
        from pyschema.executorch.diff.delegate_graphs import delegate_graph

        graphs = delegate_graph(subject, self.a, a), delegate_graph(subject, self.b, b)
        pairing = compare_structure(*graphs, self.scope, lambda: same_bytes(old, new))
        if any(getattr(graph.root, "shaders", None) for graph in graphs) and not same_bytes(old, new):
            self.scope.meet_unknown(f"{subject}: shaders")  # No release writes or reads any.
        compare_graph_weights(*graphs, pairing, self.scope, method, self.reported)

    def _named_data(self) -> None:
        """Compare by key what is no weight of a method or of a delegate that could be read."""
        old, new = _key_use(self.a), _key_use(self.b)
        compared = old.weights & new.weights
        for key in old.weights ^ new.weights:
            # A backend that cannot be read may use the key of a weight too.
            if not (
                (old.is_opaque or new.is_opaque) and key in self.a.named_data and key in self.b.named_data
            ):
                compared.add(key)
        keys = [key for key in old.candidates | new.candidates if key not in compared]
        blobs = [
            {
                key: weight_by_key(pte.named_data, key)
                for key in keys
                if key in pte.named_data or key in use.candidates or use.lacks_data_files
            }
            for pte, use in ((self.a, old), (self.b, new))
        ]
        compare_by_key(blobs[0], blobs[1], self.scope)
        if (old.is_opaque or new.is_opaque) and not (self.a.data.files or self.b.data.files):
            self.found.note("a delegate that cannot be read may use data files; none was given")


def _has_stray_segments(pte: ProgramFile) -> bool:
    """Whether there are bytes in a segment that no known field points to."""
    program = pte.program
    users = [program.constant_segment, *program.mutable_data_segments, *program.named_data]
    used = {user.segment_index for user in users if isinstance(user, s.SubsegmentOffsets | s.NamedData)}
    references = (delegate.processed for _, delegate in pte.delegates())
    used |= {each.index for each in references if each and each.location == s.DataLocation.SEGMENT}
    return any(segment.size and number not in used for number, segment in enumerate(program.segments))


def _without_methods(program: s.Program) -> s.Program:
    return replace(program, execution_plan=[])


def _delegate_pairs(a: MethodGraph, b: MethodGraph, pairing: Pairing | None) -> Iterator[Pair]:
    """Delegates are counterparts if the calls of them are. Those that are never called go by order."""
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
    idle_old, idle_new = (
        (at for at in old if at not in called_old),
        [at for at in new if at not in called_new],
    )
    for ours, theirs in zip(idle_old, idle_new, strict=False):
        partners[ours] = theirs
        del unpaired[theirs]
    yield from ((ours, partners.get(ours)) for ours in old)
    yield from ((None, theirs) for theirs in unpaired)


class _KeyUse(NamedTuple):
    """What is known of the keys that a program uses.

    Attributes:
        weights: The keys of weights, which are compared where they are used.
        candidates: All keys that the program holds or that a delegate may ask for.
        is_opaque: Whether there is a delegate whose keys are not known.
        lacks_data_files: Whether such a delegate may have all its data in a file that was not given.
    """

    weights: set[str]
    candidates: dict[str, None]
    is_opaque: bool
    lacks_data_files: bool


def _key_use(pte: ProgramFile) -> _KeyUse:
    tensors = (tensor for _, _, tensor in stored_tensors(pte.program))
    weights = {name_of(tensor) or "" for tensor in tensors if storage_of(tensor) in EXTERNAL}
    candidates, is_opaque = dict.fromkeys(pte.own_data), False
    for _, delegate in pte.delegates():
        description = readable_description(pte, delegate)
        is_opaque |= description.unchecked is not None
        candidates |= dict.fromkeys(description.keys)
        for tensor in description.tensors:
            stored = tensor.data, tensor.quantization and tensor.quantization.scales
            weights.update(each.key for each in stored if each and each.key)
    if is_opaque:
        candidates |= dict.fromkeys(pte.data)
    return _KeyUse(weights, candidates, is_opaque, is_opaque and not (pte.data.files or len(pte.own_data)))
