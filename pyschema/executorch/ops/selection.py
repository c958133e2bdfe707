"""The operators that programs call and the dtypes that they call them with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from pyschema.errors import DecodeError
from pyschema.executorch.format.container import at, in_file
from pyschema.executorch.ops.compute_types import HELPERS, STOCK_MISSPELLINGS, compute_types
from pyschema.executorch.ops.header import variants_header
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.methods import TENSOR_LISTS, item_at, operator_name, values_of
from pyschema.scalar_type import ScalarType
from pyschema.schema import Bool, Double, ExecutionPlan, Int, KernelCall, Tensor
from pyschema.support.files import StrPath


class _Argument(NamedTuple):
    """The facts about a value that decide which kernel and which dtypes a call needs."""

    key_part: str = ""
    dtypes: tuple[int, ...] = ()
    is_list: bool = False
    scalar: int | None = None


_OTHER = _Argument()
_NUMBERS: dict[type, _Argument] = {
    Bool: _Argument(scalar=ScalarType.BOOL),
    Int: _Argument(scalar=ScalarType.LONG),
    Double: _Argument(scalar=ScalarType.DOUBLE),
}


@dataclass(slots=True)
class SelectedOperator:
    """The programs that list an operator, and one kernel key for each way in which they call it."""

    programs: list[str] = field(default_factory=list)
    kernel_keys: set[str] = field(default_factory=set)
    runtime_keys: set[str] = field(default_factory=set)
    """The keys by which the runtime looks for a kernel. Unlike the YAML's, they leave out tensor lists."""
    scalar_types: set[int] | None = field(default_factory=set)
    """The dtypes that its kernel needs, or None for any: a call without tensors does not tell which."""

    def add_call(self, name: str, arguments: Sequence[_Argument]) -> None:
        self.kernel_keys.add(_key(arguments))
        self.runtime_keys.add(_key([argument for argument in arguments if not argument.is_list]))
        tensors = [dtype for argument in arguments for dtype in argument.dtypes]
        scalars = [argument.scalar for argument in arguments if argument.scalar is not None]
        self.scalar_types = _either(
            self.scalar_types, compute_types(name, tensors, scalars) if tensors else None
        )


@dataclass(slots=True)
class Selection:
    """What a selective build must keep, by operator name. Operators inside delegates need no kernel."""

    operators: dict[str, SelectedOperator]

    def to_yaml(self) -> str:
        """Write the text of `selected_operators.yaml`."""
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
        """Write the text of `selected_op_variants.h`, for a build that also leaves out unused dtypes."""
        allowed: dict[str, set[int] | None] = {}
        for name, operator in self._called().items():
            for asked in filter(None, (name, HELPERS.get(name), STOCK_MISSPELLINGS.get(name))):
                allowed[asked] = _either(allowed.get(asked, set()), operator.scalar_types)
        return variants_header(allowed)

    def _called(self) -> dict[str, SelectedOperator]:
        return {name: operator for name, operator in self.operators.items() if operator.kernel_keys}


def select_operators(*paths: StrPath) -> Selection:
    """Collect the operators of all methods of one or more .pte or .bpte files."""
    operators: dict[str, SelectedOperator] = {}
    for path in paths:
        with ProgramFile(path) as pte, in_file(path):
            for number, plan in enumerate(pte.program.execution_plan):
                with at(f"Program.execution_plan[{number}]"):
                    for name, calls in _distinct_calls(plan):
                        operator = operators.setdefault(name, SelectedOperator())
                        for arguments in calls:
                            operator.add_call(name, arguments)
                        if pte.path not in operator.programs:
                            operator.programs.append(pte.path)
    return Selection(dict(sorted(operators.items())))


def _distinct_calls(plan: ExecutionPlan) -> Iterator[tuple[str, set[tuple[_Argument, ...]]]]:
    values = values_of(plan)
    parts = [_argument(value, values) for value in values]
    calls: list[set[tuple[_Argument, ...]]] = [set() for _ in plan.operators]
    for number, chain in enumerate(plan.chains):
        for step, instruction in enumerate(chain.instructions):
            if isinstance(call := instruction.instr_args, KernelCall):
                seen = item_at(calls, call.op_index)
                if seen is None or not call.args or min(call.args) < 0 or max(call.args) >= len(parts):
                    reason = "has an operator or argument that does not exist; `pyschema verify` says more"
                    raise DecodeError(reason, f"chains[{number}].instructions[{step}]")
                seen.add(tuple(map(parts.__getitem__, call.args)))
    for number, (operator, seen) in enumerate(zip(plan.operators, calls, strict=True)):
        if not operator.name:
            raise DecodeError("is missing", f"operators[{number}].name")
        yield operator_name(operator), seen


def _argument(value: object, values: Sequence[object]) -> _Argument:
    if isinstance(value, Tensor):
        return _tensor_argument(value.scalar_type, *value.dim_order)
    if isinstance(value, TENSOR_LISTS):
        tensors = [member for item in value.items if isinstance(member := item_at(values, item), Tensor)]
        key_part = _argument(tensors[0], values).key_part if tensors else ""  # The first stands for all.
        return _Argument(key_part, tuple({tensor.scalar_type: None for tensor in tensors}), is_list=True)
    return _NUMBERS.get(type(value), _OTHER)


@lru_cache(maxsize=1024)
def _tensor_argument(scalar_type: int, *dim_order: int) -> _Argument:
    return _Argument(f"{int(scalar_type)};{','.join(map(str, dim_order))}", (scalar_type,))


def _key(arguments: Sequence[_Argument]) -> str:
    parts = "|".join(argument.key_part for argument in arguments if argument.key_part)
    return f"v1/{parts}" if parts else "v1"


def _either(one: set[int] | None, other: set[int] | None) -> set[int] | None:
    """Give the dtypes that either of two choices allows. None allows all."""
    return None if one is None or other is None else one | other
