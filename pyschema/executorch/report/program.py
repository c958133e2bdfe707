"""What is in a program. Its indices are not trusted, so that a broken program can be looked at too."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from pyschema import schema as s
from pyschema.executorch.format.dtypes import dtype_name
from pyschema.executorch.program.accesses import COPY
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.key_use import KeyUse
from pyschema.executorch.program.metadata import is_metadata, metadata_text
from pyschema.executorch.program.methods import (
    TENSOR_LISTS,
    blob_sizes,
    describe_values,
    instructions_of,
    is_primitive,
    item_at,
    operator_calls,
    supplied_state,
    tensor_size,
    values_of,
)
from pyschema.executorch.program.tensors import (
    EMBEDDED,
    EXTERNAL,
    name_of,
    storage_of,
)
from pyschema.executorch.report.delegates import Delegate, delegate_reports
from pyschema.executorch.report.instructions import Instruction, list_instructions
from pyschema.executorch.report.memory import PlannedBuffer, planned_buffers, state_blocks
from pyschema.executorch.report.space import program_space
from pyschema.support.files import StrPath


@dataclass(slots=True)
class ValueReport:
    """One of a method's values. `value` is a scalar's, and the fields from `dtype` on are for tensors."""

    index: int
    kind: str
    description: str
    value: bool | int | float | str | None = None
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
class MethodReport:
    """One method of a program.

    Attributes:
        operators: How often each kernel is called.
        fallback: If the method has delegates, the kernel calls that were left out of them, apart from those
            that no backend is offered: the runtime's primitives, and the copies that write state back.
        state: The planned tensors that keep their contents from one run to the next, such as a KV cache.
        supplied_state: The tensors of state for which the application must give memory.
        instructions: None unless they were asked for.
        metadata: What it returns, in words, if it only returns constants.
    """

    name: str
    num_values: int
    num_instructions: int
    inputs: list[ValueReport]
    outputs: list[ValueReport]
    operators: dict[str, int]
    fallback: dict[str, int]
    delegates: list[Delegate]
    constants: list[ValueReport]
    external_tensors: list[ValueReport]
    state: list[ValueReport]
    supplied_state: list[ValueReport]
    tensor_lists: list[TensorList]
    planned_buffers: list[PlannedBuffer]
    instructions: list[Instruction] | None
    metadata: str | None


@dataclass(slots=True)
class BundledTest:
    """A test case of a .bpte file, with a tensor's type or a scalar's value for each of its values."""

    method: str
    inputs: list[str]
    expected_outputs: list[str]


@dataclass(slots=True)
class ProgramReport:
    """A .pte or .bpte file.

    Attributes:
        named_data: The size of each blob in the file.
        external_keys: What data files must supply, as far as is known: see `Delegate.unread`.
        test_cases: None for a .pte file.
    """

    kind: str = field(default="program", init=False)
    file: str
    size: int
    space: dict[str, int]
    methods: list[MethodReport]
    named_data: dict[str, int | None]
    external_keys: list[str]
    test_cases: list[BundledTest] | None


def program_report(path: StrPath, instructions: bool, method: str | None) -> ProgramReport:
    with ProgramFile(path) as pte:
        plans = pte.program.execution_plan if method is None else [pte.method(method)]
        return ProgramReport(
            file=pte.path,
            size=pte.file_size,
            space=program_space(pte),
            methods=[_method(pte, plan, instructions) for plan in plans],
            named_data=blob_sizes(pte.program),
            external_keys=KeyUse(pte).external,
            test_cases=None if pte.bundle is None else _test_cases(pte),
        )


def _test_cases(pte: ProgramFile) -> list[BundledTest]:
    def described(value: Any) -> str:
        return f"{value.dtype.name}{list(value.shape)}" if hasattr(value, "dtype") else repr(value)

    return [
        BundledTest(method, list(map(described, case.inputs)), list(map(described, case.expected_outputs)))
        for method, cases in pte.test_cases().items()
        for case in cases
    ]


def _method(pte: ProgramFile, plan: s.ExecutionPlan, with_instructions: bool) -> MethodReport:
    values, descriptions, instructions = values_of(plan), describe_values(plan), instructions_of(plan)

    def value_at(index: int) -> ValueReport:
        value = item_at(values, index)
        if value is None:
            return ValueReport(index, "missing", "?")
        found = ValueReport(index, type(value).__name__, descriptions[index])
        match value:
            case s.Int(scalar) | s.Bool(scalar) | s.Double(scalar) | s.String(scalar):
                found.value = scalar
            case s.Tensor():
                found.dtype, found.size = dtype_name(value.scalar_type), tensor_size(value)
                found.shape, found.dim_order = value.sizes, value.dim_order
                found.storage, found.name = storage_of(value).value, name_of(value)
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
    buffers = planned_buffers(plan, descriptions)
    operators, delegates = operator_calls(plan), delegate_reports(pte, plan)
    kernels = {
        name: calls for name, calls in operators.items() if calls and name != COPY and not is_primitive(name)
    }
    return MethodReport(
        name=plan.name or "",
        num_values=len(values),
        num_instructions=len(instructions),
        inputs=list(map(value_at, plan.inputs)),
        outputs=list(map(value_at, plan.outputs)),
        operators=operators,
        fallback=kernels if delegates else {},
        delegates=delegates,
        constants=constants,
        external_tensors=external,
        state=list(map(value_at, sorted(block.value for pool in buffers for block in state_blocks(pool)))),
        supplied_state=list(map(value_at, supplied_state(plan))),
        tensor_lists=lists,
        planned_buffers=buffers,
        instructions=list_instructions(plan, delegates) if with_instructions else None,
        metadata=metadata_text(plan) if is_metadata(plan) else None,
    )
