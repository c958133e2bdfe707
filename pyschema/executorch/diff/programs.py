"""What differs between two programs: their methods, delegates, named data and test cases."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from pyschema import schema as s
from pyschema.executorch.diff.delegates import compare_delegates
from pyschema.executorch.diff.graph_changes import compare_graph_weights, compare_structure
from pyschema.executorch.diff.graphs import Graph, method_graphs
from pyschema.executorch.diff.scope import TEST_CASES, DiffScope
from pyschema.executorch.diff.weights import compare_by_key
from pyschema.executorch.program.accesses import accesses_of
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.key_use import KeyUse
from pyschema.executorch.program.memory_trace import MemoryTrace
from pyschema.executorch.program.place import Place, key_place
from pyschema.executorch.program.segments import stray_segments
from pyschema.executorch.program.tensors import external_names
from pyschema.support.mapping import same_bytes


def compare_programs(a: ProgramFile, b: ProgramFile, scope: DiffScope) -> None:
    """Compare all that two programs compute and hold, but not where their files keep it."""
    is_same_program = cache(lambda: same_bytes(a.buffer, b.buffer))
    _compare_roots(a.program, b.program, scope, is_same_program)
    # Retraining leaves the tables as they were, and then only an unknown field could lead to other bytes.
    tables = a.buffer[: a.program_size], b.buffer[: b.program_size]
    has_same_tables = same_bytes(*tables) and not stray_segments(a.program)
    old, new = method_graphs(a), method_graphs(b)
    # Runners call the first method unless they are told otherwise.
    scope.compare_order("order of methods", old, new)
    for name in old | new:
        if name not in old or name not in new:
            scope.found.add(f"method {name}", "added" if name in new else "removed")
            continue
        before = len(scope.found.differences)
        pairing = None if has_same_tables else compare_structure(old[name], new[name], scope, is_same_program)
        if any(difference.group == "memory plan" for difference in scope.found.differences[before:]):
            _report_overlaps(old[name], new[name], scope)
        compare_delegates(old[name], new[name], pairing, scope)
        compare_graph_weights(old[name], new[name], pairing, scope, name)
    _compare_named_data(a, b, scope)
    if TEST_CASES not in scope.ignored and (a.bundle or b.bundle):
        from pyschema.executorch.diff.bundles import compare_bundles

        compare_bundles(a, b, scope)


def _compare_roots(a: s.Program, b: s.Program, scope: DiffScope, is_same_program: Callable[[], bool]) -> None:
    """Compare all but the methods. The entries of named data are paired by key."""
    walk = scope.walk("Program.named_data")
    scope.add_changes("program", walk.changes(replace(a, execution_plan=[]), replace(b, execution_plan=[])))
    old, new = ({entry.key: entry for entry in reversed(side.named_data)} for side in (a, b))
    for key, entry in old.items():
        scope.add_changes(str(key), walk.changes(entry, new.get(key, entry)))
    if walk.unknown and not is_same_program():
        scope.meet_unknown("program", walk.unknown)


def _compare_named_data(a: ProgramFile, b: ProgramFile, scope: DiffScope) -> None:
    """Compare by key the blobs that were not already compared as weights of a method or a delegate."""
    old, new = _Keys(a), _Keys(b)
    is_opaque = old.is_opaque or new.is_opaque
    compared = old.weights | new.weights
    if is_opaque:  # Such a backend may also use a key that only one of the programs has as a weight.
        compared -= {key for key in old.weights ^ new.weights if key in a.named_data and key in b.named_data}
    keys = [key for key in old.candidates | new.candidates if key not in compared]
    compare_by_key(old.blobs(keys), new.blobs(keys), scope)
    if is_opaque and not (a.data.files or b.data.files):
        scope.found.note("a delegate that cannot be read may use data files; none was given")


class _Keys(KeyUse):
    """The keys of one side of a comparison, told apart by whether they are weights."""

    def __init__(self, pte: ProgramFile) -> None:
        super().__init__(pte)
        self.pte = pte
        stored = (stored for delegate in self.delegates for stored in delegate.stored if stored.tensor)
        self.weights = {*external_names(pte.program), *(weight.data.key for weight in stored)}
        """The keys of weights, which are compared where they are used."""
        self.candidates = dict.fromkeys([*pte.own_data, *self.asked, *(pte.data if self.is_opaque else ())])
        """All keys that the program holds or that a delegate may ask for."""

    def blobs(self, keys: list[str]) -> dict[str, Place]:
        """Give those of `keys` that the program has, or that it may have in a file which is not at hand."""
        data = self.pte.named_data
        may_have_any = self.is_opaque and not (self.pte.data.files or data)
        possible = (key for key in keys if may_have_any or key in data or key in self.candidates)
        return {key: key_place(data, key) for key in possible}


def _report_overlaps(a: Graph, b: Graph, scope: DiffScope) -> None:
    """Say if a change of the memory plan is one that destroys a tensor in just one of the programs."""
    old, new = (list(MemoryTrace(side.root, accesses_of(side.root)).clashes.values()) for side in (a, b))
    if old and new:
        return
    for clash in old or new:
        culprit = "scratch memory" if clash.culprit is None else f"value {clash.culprit}"
        detail = f"overlaps {culprit} while it is still needed, only in {(a if old else b).pte.path}"
        scope.found.add(f"{a.label}: value {clash.victim}", detail, group=f"{a.label}: overlaps")
