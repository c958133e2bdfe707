"""The operators that programs call and the dtypes that they call them with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pyschema.errors import DecodeError
from pyschema.executorch.container import at, in_file
from pyschema.executorch.methods import TENSOR_LISTS, item_at, operator_name, values_of
from pyschema.executorch.ops.header import variants_header
from pyschema.executorch.program.file import ProgramFile
from pyschema.files import StrPath
from pyschema.schema import ExecutionPlan, KernelCall, Tensor

_KEY_VERSION = "v1"


@dataclass(slots=True)
class SelectedOperator:
    """The programs that list an operator, and one kernel key for each way in which they call it."""

    programs: list[str] = field(default_factory=list)
    kernel_keys: set[str] = field(default_factory=set)

    @property
    def scalar_types(self) -> set[int] | None:
        """The dtypes in its keys, or None for any: a call without tensors does not tell which it needs."""
        if _KEY_VERSION in self.kernel_keys:
            return None
        tensors = (tensor for key in self.kernel_keys for tensor in key.partition("/")[2].split("|"))
        return {int(tensor.partition(";")[0]) for tensor in tensors}


@dataclass(slots=True)
class Selection:
    """What a selective build must keep, by operator name. Operators inside delegates need no kernel."""

    operators: dict[str, SelectedOperator]

    def to_yaml(self) -> str:
        """The text of `selected_operators.yaml`."""
        import yaml

        flags = {"include_all_overloads": False, "is_root_operator": True, "is_used_for_training": True}
        document = {
            "build_features": [],
            "custom_classes": [],
            "et_kernel_metadata": {name: sorted(op.kernel_keys) for name, op in self._called().items()},
            "include_all_non_op_selectives": False,
            "include_all_operators": False,
            "kernel_metadata": {},
            "operators": {name: {"debug_info": op.programs, **flags} for name, op in self.operators.items()},
        }
        return yaml.safe_dump(document)

    def to_header(self) -> str:
        """The text of `selected_op_variants.h`, for a build that also leaves out unused dtypes."""
        return variants_header({name: op.scalar_types for name, op in self._called().items()})

    def _called(self) -> dict[str, SelectedOperator]:
        return {name: operator for name, operator in self.operators.items() if operator.kernel_keys}


def select_operators(*paths: StrPath) -> Selection:
    """The operators of all methods of one or more .pte files."""
    operators: dict[str, SelectedOperator] = {}
    for path in paths:
        with ProgramFile(path) as pte, in_file(path):
            for number, plan in enumerate(pte.program.execution_plan):
                with at(f"Program.execution_plan[{number}]"):
                    for name, keys in _kernel_keys(plan):
                        operator = operators.setdefault(name, SelectedOperator())
                        operator.kernel_keys |= keys
                        if pte.path not in operator.programs:
                            operator.programs.append(pte.path)
    return Selection(dict(sorted(operators.items())))


def _kernel_keys(plan: ExecutionPlan) -> Iterator[tuple[str, set[str]]]:
    values = values_of(plan)
    parts = [_key_part(value, values) for value in values]
    calls: list[set[tuple[str, ...]]] = [set() for _ in plan.operators]
    for number, chain in enumerate(plan.chains):
        for step, instruction in enumerate(chain.instructions):
            if isinstance(call := instruction.instr_args, KernelCall):
                seen = item_at(calls, call.op_index)
                if seen is None or not call.args or min(call.args) < 0 or max(call.args) >= len(parts):
                    reason = "has an operator or argument that does not exist; `pyschema verify` says more"
                    raise DecodeError(reason, f"chains[{number}].instructions[{step}]")
                seen.add(tuple(filter(None, map(parts.__getitem__, call.args))))
    for number, (operator, seen) in enumerate(zip(plan.operators, calls, strict=True)):
        if not operator.name:
            raise DecodeError("is missing", f"operators[{number}].name")
        yield operator_name(operator), {f"{_KEY_VERSION}/{'|'.join(key)}".rstrip("/") for key in seen}


def _key_part(value: object, values: Sequence[object]) -> str:
    """What an argument adds to a kernel key. A list counts as its first tensor."""
    if isinstance(value, TENSOR_LISTS):
        members = (item_at(values, item) for item in value.items)
        value = next((member for member in members if isinstance(member, Tensor)), None)
    if not isinstance(value, Tensor):
        return ""
    return f"{int(value.scalar_type)};{','.join(map(str, value.dim_order))}"
