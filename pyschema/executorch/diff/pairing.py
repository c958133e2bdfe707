"""Finding the counterparts of one graph's steps and values in another, whose numbering may have shifted."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable

from pyschema.executorch.diff.graphs import Graph
from pyschema.executorch.program.place import Place
from pyschema.inspection.diff.sequences import line_up

_SAMPLE = 64


class GraphPairing:
    """Inputs are paired by position, weights by name or content, and other values by where they are used.

    Attributes:
        steps: All steps of both graphs, lined up.
        values: The new number of each old value that has a counterpart.
        rewired: By old step, the roles in which it is connected differently, each with the change in words.
            None stands for the inputs and outputs.
    """

    def __init__(self, old: Graph, new: Graph) -> None:
        self.old = old
        self.new = new
        self.values: dict[int, int] = {}
        self.taken: set[int] = set()
        self.rewired: dict[int | None, list[tuple[str, str]]] = defaultdict(list)
        self._link_ends("input", old.outline.inputs, new.outline.inputs)
        self._pair_weights(lambda weight: weight.name)
        self._pair_weights(_sample, only_unique=True)
        self._pair_weights(lambda weight: weight.key, only_unique=True)
        self.steps = line_up(
            _step_keys(old, {ours: ours for ours in self.values}),
            _step_keys(new, {theirs: ours for ours, theirs in self.values.items()}),
        )
        for ours, theirs in self.steps:
            if ours is not None and theirs is not None and self.have_same_roles(ours, theirs):
                for role, index in old.steps[ours].operands.items():
                    self.rewired[ours] += self._link(role, index, new.steps[theirs].operands[role])
        self._link_ends("output", old.outline.outputs, new.outline.outputs)
        self._pair_weights(lambda weight: weight.layout)
        for ours, theirs in zip(*self.unused(), strict=False):
            self._link("", ours, theirs)

    def have_same_roles(self, ours: int, theirs: int) -> bool:
        return self.old.steps[ours].operands.keys() == self.new.steps[theirs].operands.keys()

    def unused(self) -> tuple[list[int], list[int]]:
        """Return the values of each graph that have no counterpart, hold no weight, and that nothing uses."""

        def of(graph: Graph, paired: Iterable[int]) -> list[int]:
            ends = {*graph.outline.inputs, *graph.outline.outputs}
            ends.update([member for index in ends for member in graph.node(index).members])
            return sorted(
                set(range(len(graph.nodes))).difference(paired, graph.first_uses, graph.weights, ends)
            )

        return of(self.old, self.values), of(self.new, self.taken)

    def _link_ends(self, role: str, old: Iterable[int], new: Iterable[int]) -> None:
        for position, (ours, theirs) in enumerate(zip(old, new, strict=False)):
            self.rewired[None] += self._link(f"{role} {position}", ours, theirs)

    def _link(self, role: str, ours: int, theirs: int, is_member: bool = False) -> list[tuple[str, str]]:
        """Make two values counterparts, and so too their members. Returns where that is not possible."""
        old, new = self.old.node(ours), self.new.node(theirs)
        is_none = ours == theirs and old.table is None and new.table is None  # Such as the -1 in a list.
        if is_none or self.values.get(ours) == theirs:
            return []
        if ours in self.values or theirs in self.taken or old.table is None or new.table is None:
            before, after = self.old.value_title(ours), self.new.value_title(theirs)
            return [(role, f"{before} -> another {after}" if before == after else f"{before} -> {after}")]
        self.values[ours] = theirs
        self.taken.add(theirs)
        if is_member or len(old.members) != len(new.members):
            return []
        members = enumerate(zip(old.members, new.members, strict=True))
        return [found for at, pair in members for found in self._link(f"{role}, member {at}", *pair, True)]

    def _pair_weights(self, mark_of: Callable[[Place], Hashable], only_unique: bool = False) -> None:
        """Pair, in order, the weights that have no counterparts yet and that have equal marks."""

        def marks(graph: Graph, paired: Iterable[int]) -> dict[int, Hashable]:
            free = sorted(graph.weights.keys() - paired)
            found = {index: mark_of(next(iter(graph.weights[index].values()))) for index in free}
            counts = Counter(found.values())
            unfit = {None, *(mark for mark, count in counts.items() if only_unique and count > 1)}
            return {index: mark for index, mark in found.items() if mark not in unfit}

        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for theirs, mark in marks(self.new, self.taken).items():
            waiting[mark].append(theirs)
        for ours, mark in marks(self.old, self.values).items():
            if candidates := waiting.get(mark):
                self._link("", ours, candidates.popleft())


def _sample(weight: Place) -> Hashable:
    """Take a few of the bytes, which tell most weights apart without reading them."""
    data = weight.content
    starts = (0, len(data) // 2, max(len(data) - _SAMPLE, 0))
    parts = [bytes(data[start : start + _SAMPLE]) for start in starts]
    return None if weight.data is None else (weight.layout, *parts)


def _step_keys(graph: Graph, known: dict[int, int]) -> list[tuple[Hashable, ...]]:
    """Give what steps are lined up by: first the weights that they use, then shapes, and last names.

    `known` has a mark, the same in both graphs, for each value that is already paired.
    """
    keys: list[tuple[Hashable, ...]] = []
    for step in graph.steps:
        shapes = step.name, *[graph.node(index).description for index in step.operands.values()]
        anchors = tuple([known[index] for index in step.operands.values() if index in known])
        keys.append(((shapes, anchors, step.mark), shapes, step.name))
    return keys
