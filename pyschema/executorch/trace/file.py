"""Opening a trace (.etdp) and its debug buffer."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from math import prod
from typing import Self

from pyschema import etdump_schema as s
from pyschema.errors import DecodeError
from pyschema.executorch.format.container import FileKind, FormatError, at, in_file, kind_of
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.methods import item_at
from pyschema.executorch.trace.events import Allocation, DebugEvent, LoggedTensor, ProfileEvent, Run
from pyschema.support.files import StrPath
from pyschema.support.mapping import map_file

KERNEL_PREFIX = "native_call_"
DELEGATE_CALL = "DELEGATE_CALL"

# The field of `Value` that each tag needs, and for scalars the field inside it.
_CONTENT = {
    s.ValueType.Int: ("int_value", "int_val"),
    s.ValueType.Bool: ("bool_value", "bool_val"),
    s.ValueType.Float: ("float_value", "float_val"),
    s.ValueType.Double: ("double_value", "double_val"),
    s.ValueType.Tensor: ("tensor", ""),
    s.ValueType.TensorList: ("tensor_list", ""),
}
_NOT_A_DEBUG_BUFFER = (b"ET12", b"FT01FH01", b"ED00")
_DAMAGED = "the trace is damaged, as it is when the runtime logs a dtype that it cannot, such as float16"


@dataclass(slots=True)
class Trace:
    """An opened trace. `etdump` is the file's own tables, and `runs` the same in a handier form."""

    path: str
    size_prefixed: bool
    runs: list[Run] = field(repr=False)
    etdump: s.ETDump = field(repr=False)

    def close(self) -> None:
        """Let go of the debug buffer. Arrays that were taken from it stay valid."""
        for run in self.runs:
            for event in run.debug_events:
                event.debug_buffer = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_etdump(path: StrPath, debug_buffer: StrPath | None = None) -> Trace:
    """Read a trace, with or without its size prefix.

    `debug_buffer` is the file that holds the elements of logged tensors. Without it, all else can be read.
    Raises `FormatError` for a damaged trace, or a debug buffer that is too short to belong to it.
    """
    buffer = map_file(path)
    with in_file(path):
        kind_of(buffer, FileKind.TRACE)
        size_prefixed = bytes(buffer[4:8]) != b"ED00"
        elements = None if debug_buffer is None else map_file(debug_buffer)
        if elements is not None and any(mark in bytes(elements[4:12]) for mark in _NOT_A_DEBUG_BUFFER):
            raise FormatError(
                "this is a program, data file or trace, not a debug buffer", file=debug_buffer or ""
            )
        try:
            etdump = s.ETDump.from_bytes(buffer, size_prefixed=size_prefixed)
            runs = [_run(number, run, elements) for number, run in enumerate(etdump.run_data)]
        except DecodeError as error:
            if ".events[" not in error.path:
                raise
            raise DecodeError(f"{error.reason}; {_DAMAGED}", error.path, error.offset) from None
    if elements is not None and (needed := _bytes_logged(runs)) > len(elements):
        cause = "it is cut short or of another run"
        reason = f"has {len(elements)} bytes, but the trace logged {needed}; {cause}"
        raise FormatError(reason, file=debug_buffer or "")
    return Trace(os.fspath(path), size_prefixed, runs, etdump)


def _bytes_logged(runs: list[Run]) -> int:
    tensors = (tensor for run in runs for event in run.debug_events for tensor in event.tensors)
    return max((tensor.offset + tensor.nbytes for tensor in tensors), default=0)


def _run(run_number: int, data: s.RunData, debug_buffer: memoryview | None) -> Run:
    run = Run(data.name or "", data.bundled_input_index if data.bundled_input_index >= 0 else None)
    place = f"ETDump.run_data[{run_number}].events"
    for number, event in enumerate(data.events):
        if (timed := event.profile_event) is not None:
            run.profile_events.append(_profile_event(timed))
        elif (allocation := event.allocation_event) is not None:
            allocator = item_at(data.allocators, allocation.allocator_id - 1)  # They are numbered from 1.
            name = (allocator and allocator.name) or f"allocator {allocation.allocator_id}"
            run.allocations.append(Allocation(name, allocation.allocation_size))
        elif event.debug_event is not None:
            with at(f"{place}[{number}].debug_event.debug_entry"):
                run.debug_events.append(_debug_event(event.debug_event, debug_buffer))
        else:
            raise DecodeError("is empty", f"{place}[{number}]")
    if run.debug_events:
        operators = {
            (timed.chain_index, timed.instruction_id): timed.name.removeprefix(KERNEL_PREFIX)
            for timed in run.profile_events
            if timed.name.startswith((KERNEL_PREFIX, DELEGATE_CALL))
        }
        for logged in run.debug_events:
            logged.operator = operators.get((logged.chain_index, logged.instruction_id))
    return run


def _delegate_debug_id(event: s.ProfileEvent | s.DebugEvent) -> int | str | None:
    return event.delegate_debug_id_str or (
        None if event.delegate_debug_id_int == -1 else event.delegate_debug_id_int
    )


def _profile_event(event: s.ProfileEvent) -> ProfileEvent:
    debug_id = _delegate_debug_id(event)
    return ProfileEvent(
        event.name or ("" if debug_id is None else str(debug_id)),
        event.start_time,
        event.end_time,
        event.chain_index,
        event.instruction_id,
        debug_id,
        bytes(event.delegate_debug_metadata),
    )


def _debug_event(event: s.DebugEvent, debug_buffer: memoryview | None) -> DebugEvent:
    value = event.debug_entry
    if value is None:
        raise DecodeError("is absent")
    logged = DebugEvent(
        kind=value.val.name,
        chain_index=event.chain_index - (event.chain_index >> 63 << 64),  # The runtime's -1, stored unsigned.
        instruction_id=event.instruction_id,
        is_output=value.output is not None and value.output.bool_val,
        name=event.name,
        delegate_debug_id=_delegate_debug_id(event),
        debug_buffer=debug_buffer,
    )
    if value.val not in _CONTENT:
        return logged
    name, inner = _CONTENT[value.val]
    with at(name):
        if (content := getattr(value, name)) is None:
            raise DecodeError("is absent")
        if inner:
            logged.scalar = getattr(content, inner)
        else:
            logged.tensors = tuple(map(_tensor, content.tensors if name == "tensor_list" else [content]))
    return logged


def _tensor(table: s.Tensor) -> LoggedTensor:
    sizes, strides = tuple(table.sizes), tuple(table.strides)
    TensorLayout(table.scalar_type, sizes, tuple(range(len(sizes)))).check()
    tensor = LoggedTensor(table.scalar_type, sizes, strides, table.offset)
    if not tensor.nbytes:
        return tensor
    if table.offset < 0:
        raise DecodeError(f"{tensor} has elements, but no place in the debug buffer", "offset")
    reach = sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=False))
    if len(strides) != len(sizes) or min(strides, default=0) < 0 or reach >= prod(sizes):
        raise DecodeError(f"{list(strides[:32])} do not fit {tensor}", "strides")
    return tensor
