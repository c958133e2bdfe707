"""A delegate's payload as a graph to compare."""

from __future__ import annotations

from functools import cached_property

from pyschema.errors import DecodeError
from pyschema.executorch.backends.backend import Node, Step
from pyschema.executorch.backends.description import StoredTensor
from pyschema.executorch.backends.known import backend_named
from pyschema.executorch.diff.scope import DEBUG_INFO, MEMORY_PLAN
from pyschema.executorch.diff.step_graph import Graph
from pyschema.executorch.diff.weights import StoredWeight, fitted
from pyschema.executorch.format.container import in_file
from pyschema.executorch.program.file import ProgramFile
from pyschema.schema import BackendDelegate


class DelegateGraph(Graph):
    """Making one raises `Error` unless the backend and its payload's format are known."""

    def __init__(self, label: str, pte: ProgramFile, delegate: BackendDelegate) -> None:
        backend, root = backend_named(delegate.id or ""), pte.delegate_graph(delegate)
        self.pte = pte
        self.description = pte.describe_delegate(delegate)
        self.outline = backend.outline(root, self.description)
        self.apart = backend.storage_fields
        self.wiring = backend.wiring_fields
        self.described = backend.described_fields
        self.parts = {
            **dict.fromkeys(backend.debug_fields, DEBUG_INFO),
            **dict.fromkeys(backend.memory_plan_fields, MEMORY_PLAN),
        }
        super().__init__(label, root, self.outline.inputs, self.outline.outputs)

    @cached_property
    def steps(self) -> list[Step]:
        return list(self.outline.steps)

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self.outline.nodes)

    @cached_property
    def weights(self) -> dict[int, dict[str, StoredWeight]]:
        positions = {id(tensor): position for position, tensor in self.outline.tensors.items()}
        weights: dict[int, dict[str, StoredWeight]] = {}
        for stored in self.description.stored:
            if stored.tensor:
                weights.setdefault(positions[id(stored.tensor)], {})[stored.part] = self._weight(stored)
        return weights

    def _weight(self, stored: StoredTensor) -> StoredWeight:
        data, layout, key = self.pte.delegate_bytes(stored.data), stored.layout, stored.data.key
        if data is not None and layout and len(data) < layout.nbytes:
            with in_file(self.pte.path):
                raise DecodeError(f"{layout} needs {layout.nbytes} bytes, but has {len(data)}", key or "")
        data = None if data is None else fitted(data, layout)
        weight = StoredWeight(f"{self.label}: {stored.user}", None, layout, data, key=key, place=key)
        if stored.tensor is None or stored.part == "scales":
            return weight._replace(is_scale=True)
        return weight._replace(
            form=str(stored.tensor),
            is_int4=stored.tensor.dtype == "int4",
            is_quantized=stored.tensor.quantization is not None,
        )
