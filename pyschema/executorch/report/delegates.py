"""What is inside a method's delegates."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from pyschema import schema as s
from pyschema.errors import DecodeError
from pyschema.executorch.backends.description import DelegateTensor
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.key_use import readable_description
from pyschema.executorch.program.methods import instructions_of


@dataclass(slots=True)
class QuantizationReport:
    """How a weight's integers stand for real numbers. `scales_size` is in bytes."""

    description: str
    scheme: str
    scale: float | None
    zero_point: int | None
    axis: int | None
    group_size: int | None
    scales_key: str | None
    scales_size: int


@dataclass(slots=True)
class DelegateWeight:
    """A constant of a delegate, in the backend's own shape. It is in the payload unless it has a `key`."""

    tensor: int
    use: str
    dtype: str
    shape: tuple[int, ...]
    size: int
    key: str | None
    quantization: QuantizationReport | None

    @property
    def description(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


@dataclass(slots=True)
class DelegateStep:
    """An operator of a delegate, with the type of each of its tensors by role."""

    operator: str
    tensors: dict[str, str]


@dataclass(slots=True)
class Delegate:
    """A part of a method that a backend runs.

    Attributes:
        size: The payload's size, or None if it is missing.
        unread: Why the payload could not be read. Then the fields after it are empty, and say nothing.
        operators: How often each of the backend's operators is used.
        steps: The operators in the order in which they run.
        keys: Each key that the backend asks for, with the bytes that it expects.
    """

    id: str
    calls: int
    location: str
    size: int | None
    compile_specs: dict[str, str]
    unread: str | None
    operators: dict[str, int]
    steps: list[DelegateStep]
    weights: list[DelegateWeight]
    keys: dict[str, int]
    num_inputs: int
    num_outputs: int

    @property
    def operator_summary(self) -> str:
        return ", ".join(name if uses == 1 else f"{uses:,} {name}" for name, uses in self.operators.items())


def delegate_reports(pte: ProgramFile, plan: s.ExecutionPlan) -> list[Delegate]:
    calls = Counter(call.delegate_index for call in instructions_of(plan) if isinstance(call, s.DelegateCall))
    return [delegate_report(pte, delegate, calls[number]) for number, delegate in enumerate(plan.delegates)]


def delegate_report(pte: ProgramFile, delegate: s.BackendDelegate, calls: int = 0) -> Delegate:
    size = None
    with suppress(DecodeError):
        size = len(pte.delegate_payload(delegate))
    description = readable_description(pte, delegate)
    types = {tensor.id: f"{tensor.dtype}{list(tensor.shape)}" for tensor in description.tensors}
    return Delegate(
        id=delegate.id or "",
        calls=calls,
        location=delegate.processed.location.name.lower() if delegate.processed else "missing",
        size=size,
        compile_specs={
            spec.key or "": bytes(spec.value).decode(errors="backslashreplace")
            for spec in delegate.compile_specs
        },
        unread=description.unchecked,
        operators=description.operator_counts,
        steps=[
            DelegateStep(step.name, {role: types.get(tensor, "?") for role, tensor in step.tensors.items()})
            for step in description.operators
        ],
        weights=[
            _weight(stored.tensor, stored.user)
            for stored in description.stored
            if stored.tensor and stored.part == "elements"
        ],
        keys=description.keys,
        num_inputs=len(description.inputs),
        num_outputs=len(description.outputs),
    )


def _weight(tensor: DelegateTensor, use: str) -> DelegateWeight:
    assert tensor.data is not None
    weight = DelegateWeight(
        tensor.id, use, tensor.dtype, tensor.shape, tensor.data.size, tensor.data.key, None
    )
    if found := tensor.quantization:
        weight.quantization = QuantizationReport(
            description=str(found),
            scheme=found.scheme,
            scale=found.scale,
            zero_point=found.zero_point,
            axis=found.axis,
            group_size=found.group_size,
            scales_key=found.scales.key if found.scales else None,
            scales_size=found.scales.size if found.scales else 0,
        )
    return weight
