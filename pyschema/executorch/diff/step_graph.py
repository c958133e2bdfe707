"""A method or a delegate as steps that work on numbered values, so that one comparison serves both."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

from pyschema.executorch.backends.backend import Node, Step
from pyschema.executorch.diff.scope import PART_OF_FIELD
from pyschema.executorch.diff.weights import StoredWeight

_MISSING = Node("missing", None)


class Graph(ABC):
    """The steps and values are listed only on demand, since graphs with equal tables do not need them."""

    step_noun: ClassVar[str] = "operator"
    apart: Collection[str] = ()
    """Fields of `root` that are no part of the graph, and that the caller compares."""
    wiring: Collection[str]
    """Fields whose content is given by `steps`, `nodes`, `inputs` and `outputs`."""
    described: Collection[str]
    """Fields that a node's description shows."""
    parts: Mapping[str, str] = PART_OF_FIELD
    """Fields that belong to a part which the user may ignore."""
    canonical: ClassVar[Mapping[str, Callable[[Any], Any]]] = {}
    """The form in which certain tables are compared."""

    def __init__(self, label: str, root: object, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        self.label = label
        self.root = root
        self.inputs = inputs
        self.outputs = outputs

    @cached_property
    @abstractmethod
    def steps(self) -> list[Step]: ...

    @cached_property
    @abstractmethod
    def nodes(self) -> list[Node]: ...

    @cached_property
    @abstractmethod
    def weights(self) -> dict[int, dict[str, StoredWeight]]:
        """The stored arrays of each value that has any: its `elements`, its `scales`, or both."""

    def node(self, index: int) -> Node:
        return self.nodes[index] if 0 <= index < len(self.nodes) else _MISSING

    @cached_property
    def first_uses(self) -> dict[int, int]:
        """The first step that names each value, by itself or in a list."""
        uses: dict[int, int] = {}
        for number, step in enumerate(self.steps):
            for index in step.operands.values():
                uses.setdefault(index, number)
                for member in self.node(index).members:
                    uses.setdefault(member, number)
        return uses

    def step_title(self, number: int) -> str:
        return f"{self.step_noun} {number} ({self.steps[number].name})"

    def spelled(self, number: int) -> str:
        step = self.steps[number]
        return f"{step.name}({', '.join(self.node(index).description for index in step.operands.values())})"

    def value_title(self, index: int) -> str:
        """A value in the words by which a reader best knows it."""
        if weight := self.weights.get(index, {}).get("elements"):
            return weight.name or f"constant {index}"
        if index in self.inputs:
            return f"input {self.inputs.index(index)}"
        if self.node(index) is _MISSING or index not in self.first_uses:
            return f"value {index} ({self.node(index).description})"
        return f"value {index} of {self.step_title(self.first_uses[index])}"
