"""What is in a program. Its indices are not trusted, so that a broken program can be looked at too."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from pyschema import schema as s
from pyschema.errors import DecodeError
from pyschema.executorch.dtypes import dtype_name
from pyschema.executorch.methods import (
    TENSOR_LISTS,
    describe_values,
    instructions_of,
    item_at,
    operator_calls,
    tensor_size,
    values_of,
)
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import EMBEDDED, EXTERNAL, name_of, storage_of, stored_tensors
from pyschema.executorch.report.memory import PlannedBuffer, planned_buffers
from pyschema.executorch.report.space import program_space


@dataclass(slots=True)
class Value:
    """One of a method's values. The fields from `dtype` on are for tensors."""

    index: int
    kind: str
    description: str
    dtype: str | None = None
    shape: list[int] | None = None
    dim_order: list[int] | None = None
    size: int | None = None
    storage: str | None = None
    name: str | None = None


@dataclass(slots=True)
class TensorList:
    """A list of tensors. A missing member's shape is None."""

    index: int
    description: str
    shapes: list[list[int] | None]


@dataclass(slots=True)
class Delegate:
    """A part of a method that a backend runs. `size` is its payload's, or None if that is missing."""

    id: str
    calls: int
    location: str
    size: int | None
    compile_specs: dict[str, str]


@dataclass(slots=True)
class Method:
    name: str
    num_values: int
    num_instructions: int
    inputs: list[Value]
    outputs: list[Value]
    operators: dict[str, int]
    delegates: list[Delegate]
    constants: list[Value]
    external_tensors: list[Value]
    tensor_lists: list[TensorList]
    planned_buffers: list[PlannedBuffer]


@dataclass(slots=True)
class ProgramReport:
    """`named_data` has the size of each blob in the file, and `external_keys` what data files must supply."""

    kind: str = field(default="program", init=False)
    file: str
    size: int
    space: dict[str, int]
    methods: list[Method]
    named_data: dict[str, int | None]
    external_keys: list[str]


def program_report(pte: ProgramFile) -> ProgramReport:
    program = pte.program
    methods = [_method(pte, plan) for plan in program.execution_plan]
    segments = {
        entry.key or "": item_at(program.segments, entry.segment_index) for entry in program.named_data
    }
    named_data = {key: None if segment is None else segment.size for key, segment in segments.items()}
    return ProgramReport(
        pte.path, len(pte.buffer), program_space(pte), methods, named_data, external_keys(pte)
    )


def external_keys(pte: ProgramFile) -> list[str]:
    """The keys that a program will look for in data files, for its tensors and for its delegates."""
    tensors = (tensor for _, _, tensor in stored_tensors(pte.program))
    keys = [name_of(tensor) or "" for tensor in tensors if storage_of(tensor) in EXTERNAL]
    for plan in pte.program.execution_plan:
        keys += (key for blobs in external_blobs(pte, plan) for key in blobs)
    return list(dict.fromkeys(keys))


def external_blobs(pte: ProgramFile, plan: s.ExecutionPlan) -> list[list[str]]:
    """For each delegate of a method, the keys that it needs and that the program does not hold itself."""
    own = {entry.key for entry in pte.program.named_data}
    keys = (pte.describe_delegate(each).keys if _payload(pte, each) else {} for each in plan.delegates)
    return [[key for key in each if key not in own] for each in keys]


def _payload(pte: ProgramFile, delegate: s.BackendDelegate) -> memoryview | None:
    with suppress(DecodeError):
        return pte.delegate_payload(delegate)
    return None


def _method(pte: ProgramFile, plan: s.ExecutionPlan) -> Method:
    values, descriptions, instructions = values_of(plan), describe_values(plan), instructions_of(plan)

    def value_at(index: int) -> Value:
        value = item_at(values, index)
        if value is None:
            return Value(index, "missing", "?")
        found = Value(index, type(value).__name__, descriptions[index])
        if isinstance(value, s.Tensor):
            found.dtype, found.shape, found.dim_order = (
                dtype_name(value.scalar_type),
                value.sizes,
                value.dim_order,
            )
            found.size, found.storage, found.name = (
                tensor_size(value),
                storage_of(value).value,
                name_of(value),
            )
        return found

    constants, external, lists = [], [], []
    for index, value in enumerate(values):
        if isinstance(value, s.Tensor):
            if (storage := storage_of(value)) in EMBEDDED:
                constants.append(value_at(index))
            elif storage in EXTERNAL:
                external.append(value_at(index))
        elif isinstance(value, TENSOR_LISTS):
            members = (item_at(values, item) for item in value.items)
            shapes = [member.sizes if isinstance(member, s.Tensor) else None for member in members]
            lists.append(TensorList(index, descriptions[index], shapes))
    calls = Counter(call.delegate_index for call in instructions if isinstance(call, s.DelegateCall))
    return Method(
        name=plan.name or "",
        num_values=len(values),
        num_instructions=len(instructions),
        inputs=list(map(value_at, plan.inputs)),
        outputs=list(map(value_at, plan.outputs)),
        operators=operator_calls(plan),
        delegates=[_delegate(pte, delegate, calls[number]) for number, delegate in enumerate(plan.delegates)],
        constants=constants,
        external_tensors=external,
        tensor_lists=lists,
        planned_buffers=planned_buffers(plan, descriptions),
    )


def _delegate(pte: ProgramFile, delegate: s.BackendDelegate, calls: int) -> Delegate:
    payload = _payload(pte, delegate)
    location = delegate.processed.location.name.lower() if delegate.processed else "missing"
    specs = {
        spec.key or "": bytes(spec.value).decode(errors="backslashreplace") for spec in delegate.compile_specs
    }
    return Delegate(delegate.id or "", calls, location, None if payload is None else len(payload), specs)
