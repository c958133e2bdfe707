"""Where the bytes of a program's tensors are."""

from __future__ import annotations

from enum import Enum

from pyschema.errors import DecodeError
from pyschema.schema import Program, Tensor, TensorDataLocation


class Storage(Enum):
    CONSTANT = "constant"
    """Read-only bytes in the program."""
    STATE = "state"
    """Planned memory whose first bytes are in the program."""
    EXTERNAL = "external"
    """Read-only bytes in a data file."""
    EXTERNAL_STATE = "external state"
    """Planned memory whose first bytes are in a data file."""
    PLANNED = "planned"
    """Planned memory without stored bytes."""
    RUNTIME = "runtime"
    """Memory that is supplied while the method runs."""


EMBEDDED = (Storage.CONSTANT, Storage.STATE)
EXTERNAL = (Storage.EXTERNAL, Storage.EXTERNAL_STATE)


def storage_of(tensor: Tensor) -> Storage:
    planned, info = tensor.allocation_info is not None, tensor.extra_tensor_info
    if info is not None and info.location == TensorDataLocation.EXTERNAL:
        return Storage.EXTERNAL_STATE if planned else Storage.EXTERNAL
    if tensor.data_buffer_idx:
        return Storage.STATE if planned else Storage.CONSTANT
    return Storage.PLANNED if planned else Storage.RUNTIME


def name_of(tensor: Tensor) -> str | None:
    return None if tensor.extra_tensor_info is None else tensor.extra_tensor_info.fully_qualified_name


def stored_tensors(program: Program) -> list[tuple[int, int, Tensor]]:
    """List the tensors that have stored bytes, each after the numbers of its method and its value."""
    return [
        (plan_index, value_index, tensor)
        for plan_index, plan in enumerate(program.execution_plan)
        for value_index, value in enumerate(plan.values)
        if isinstance(tensor := value.val, Tensor)
        if tensor.data_buffer_idx or (tensor.extra_tensor_info and storage_of(tensor) in EXTERNAL)
    ]


def external_names(program: Program) -> list[str]:
    """Return the keys of the tensors that lie in data files, each once."""
    names = (name_of(tensor) for *_, tensor in stored_tensors(program) if storage_of(tensor) in EXTERNAL)
    return list(dict.fromkeys(name for name in names if name is not None))


def value_path(plan_index: int, value_index: int) -> str:
    return f"Program.execution_plan[{plan_index}].values[{value_index}].val"


def uses_constant_buffer(program: Program) -> bool:
    """Say whether constants are inside the FlatBuffer, as early releases wrote them."""
    return program.constant_segment is None or not len(program.constant_segment.offsets)


def locate(program: Program, tensor: Tensor) -> tuple[int | None, int]:
    """Give the segment number and offset of an embedded tensor; None and 0 if it is in `constant_buffer`."""
    index, table = tensor.data_buffer_idx, program.constant_segment
    if storage_of(tensor) is Storage.STATE:
        # The runtime reads the first of these, whatever `mutable_data_segments_idx` says.
        table = next(iter(program.mutable_data_segments), None)
        name, count = "mutable_data_segments[0].offsets", len(table.offsets) if table else 0
    elif table is None or uses_constant_buffer(program):
        name, table, count = "constant_buffer", None, len(program.constant_buffer)
    else:
        name, count = "constant_segment.offsets", len(table.offsets)
    if not 0 < index < count:
        raise DecodeError(f"{index} is out of range: {name} has {count} items", "data_buffer_idx")
    return (None, 0) if table is None else (table.segment_index, int(table.offsets[index]))
