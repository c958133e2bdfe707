"""What the runtime refuses or crashes on in a program, found without running it.

The runtime tells an absent vector from an empty one, and reads many of them without asking.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import NamedTuple

from pyschema import DecodeError, TagOnly, UnknownMember, is_absent
from pyschema import schema as s
from pyschema.errors import printable
from pyschema.executorch.container import VERSION
from pyschema.executorch.dtypes import ITEM_SIZES
from pyschema.executorch.layout import TensorLayout
from pyschema.executorch.methods import (
    TENSOR_LISTS,
    instructions_of,
    item_at,
    operator_name,
    planned_offset,
    tensor_size,
    values_of,
)
from pyschema.executorch.program.tensors import Storage, storage_of, uses_constant_buffer
from pyschema.scalar_type import ScalarType

_PLAN_FIELDS = ("name", "values", "inputs", "outputs", "chains", "operators", "delegates")
_UPGRADE = "run `pyschema upgrade`"


class Problem(NamedTuple):
    """One thing that stops a program from running, at a field `path` such as `execution_plan[0].name`."""

    path: str
    message: str

    def __str__(self) -> str:
        return printable(f"{self.path}: {self.message}" if self.path else self.message)


_Problems = Iterator[Problem]


def program_problems(program: s.Program) -> list[Problem]:
    """Everything in a program's tables that the runtime refuses or crashes on.

    Sizes of segments are taken from `program.segments`. `verify_file` adds what needs the files themselves.
    """
    problems = list(_program(program))
    for number, plan in enumerate(program.execution_plan):
        problems += _under(f"execution_plan[{number}]", _Method(program, plan).problems())
    return problems


def misalignment(position: int, scalar_type: int) -> str | None:
    """A complaint if elements of `scalar_type` cannot be read in place at byte `position`."""
    size = min(ITEM_SIZES.get(scalar_type, 1), 8)
    return (
        f"starts at byte {position}, which is not aligned for {size}-byte elements"
        if position % size
        else None
    )


def _under(place: str, problems: Iterable[Problem]) -> list[Problem]:
    return [Problem(f"{place}.{path}" if path else place, message) for path, message in problems]


def _present(table: object, *fields: str) -> _Problems:
    for field in fields:
        value = getattr(table, field)
        if is_absent(value):
            hint = " (an empty vector must be stored too)" if value is not None else ""
            yield Problem(field, f"is absent, and the runtime needs it{hint}")


def _in_range(path: str, index: int, items: Sized, name: str) -> _Problems:
    if not 0 <= index < len(items):
        yield Problem(path, f"index {index} is out of range: `{name}` has length {len(items)}")


def _within(path: str, start: int, size: int, room: int, name: str) -> _Problems:
    if start + size > room:
        yield Problem(path, f"bytes {start} to {start + size} do not fit in {name}, which has {room}")


def _no_member(path: str, member: object) -> Problem:
    if isinstance(member, UnknownMember):
        return Problem(path, f"is of kind {member.tag}, which the runtime does not know")
    return Problem(path, "is absent, and the runtime needs it")


def _program(program: s.Program) -> _Problems:
    if program.version > VERSION:
        yield Problem(
            "version", f"{program.version} is newer than {VERSION}, the last that the runtime takes"
        )
    yield from _present(program, "execution_plan")
    constants = program.constant_segment
    if constants is None or not constants.offsets:
        path, state = ("constant_segment.offsets", "empty") if constants else ("constant_segment", "absent")
        yield Problem(path, f"is {state}, as in early releases, and today's runtime refuses that; {_UPGRADE}")
    elif len(constants.offsets) > 1:
        yield from _in_range(
            "constant_segment.segment_index", constants.segment_index, program.segments, "segments"
        )
        if program.constant_buffer:
            yield Problem("constant_buffer", "must be empty when `constant_segment` holds the constants")
    if not is_absent(program.named_data):
        yield from _present(program, "segments")
    for number, entry in enumerate(program.named_data):
        yield from _under(f"named_data[{number}]", _present(entry, "key"))
        yield from _in_range(
            f"named_data[{number}].segment_index", entry.segment_index, program.segments, "segments"
        )


class _Method:
    """The checks of one method. Paths start below it."""

    def __init__(self, program: s.Program, plan: s.ExecutionPlan) -> None:
        self.program = program
        self.plan = plan
        self.values = values_of(plan)
        self.sound_layouts: set[TensorLayout] = set()
        self.without_memory: list[int] = []
        self.read_only: set[int] = set()

    def problems(self) -> _Problems:
        plan = self.plan
        yield from _present(plan, *_PLAN_FIELDS, "non_const_buffer_sizes")
        for number, size in enumerate(plan.non_const_buffer_sizes[1:], 1):
            if size < 0:
                yield Problem(f"non_const_buffer_sizes[{number}]", f"{size} is not a size")
        for number, operator in enumerate(plan.operators):
            yield from _under(f"operators[{number}]", _present(operator, "name"))
        for number, delegate in enumerate(plan.delegates):
            yield from _under(f"delegates[{number}]", self.delegate(delegate))
        if is_absent(plan.values):
            return  # Every index would be reported as well.
        for index, value in enumerate(self.values):
            if not isinstance(value, s.Int) and (found := list(self.value(index, value))):
                yield from _under(f"values[{index}].val", found)
        yield from self.indices("inputs", plan.inputs)
        yield from self.indices("outputs", plan.outputs)
        if not plan.chains and not is_absent(plan.chains):
            yield Problem("chains", "is empty, and the runtime needs at least one chain")
        for number, chain in enumerate(plan.chains):
            yield from _under(f"chains[{number}]", _present(chain, "instructions"))
            for step, instruction in enumerate(chain.instructions):
                if found := list(self.instruction(instruction.instr_args, chain)):
                    yield from _under(f"chains[{number}].instructions[{step}].instr_args", found)
        yield from self.null_pointers()
        yield from self.written_constants()

    def indices(self, path: str, indices: Sequence[int]) -> _Problems:
        if len(indices) and not (min(indices) >= 0 and max(indices) < len(self.values)):
            for position, index in enumerate(indices):
                yield from _in_range(f"{path}[{position}]", index, self.values, "values")

    def reference(self, path: str, index: int, *kinds: type) -> _Problems:
        """`index` must lead to a value of one of `kinds`."""
        yield from _in_range(path, index, self.values, "values")
        value = item_at(self.values, index)
        if value is not None and not isinstance(value, (*kinds, TagOnly, UnknownMember)):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            yield Problem(path, f"expected {wanted} at values[{index}], found {type(value).__name__}")

    def value(self, index: int, value: object) -> _Problems:
        if isinstance(value, s.Tensor):
            yield from self.tensor(index, value)
        elif isinstance(value, s.IntList):
            yield from _present(value, "items")
            for position, item in enumerate(value.items):
                if not isinstance(item_at(self.values, item), s.Int):
                    yield from self.reference(f"items[{position}]", item, s.Int)
        elif isinstance(value, TENSOR_LISTS):
            yield from self.tensor_list(index, value)
        elif isinstance(value, s.DoubleList | s.BoolList):
            yield from _present(value, "items")
        elif isinstance(value, s.String):
            yield from _present(value, "string_val")
        elif isinstance(value, TagOnly) and value.tag == s.KernelTypesTag.Null:
            pass
        elif not isinstance(value, s.Null | s.Bool | s.Double):
            yield _no_member("", value)

    def tensor_list(self, index: int, value: s.TensorList | s.OptionalTensorList) -> _Problems:
        yield from _present(value, "items")
        optional = isinstance(value, s.OptionalTensorList)
        kinds = (s.Tensor, s.Null) if optional else (s.Tensor,)
        for position, item in enumerate(value.items):
            if not (optional and item == -1):
                yield from self.reference(f"items[{position}]", item, *kinds)
            if item > index and isinstance(item_at(self.values, item), s.Tensor):
                yield Problem(f"items[{position}]", f"values[{item}] must come before the list that holds it")

    def tensor(self, index: int, tensor: s.Tensor) -> _Problems:
        if tensor.storage_offset:
            yield Problem("storage_offset", f"is {tensor.storage_offset}, and the runtime takes only 0")
        if tensor.shape_dynamism == s.TensorShapeDynamism.DYNAMIC_UNBOUND:
            yield Problem("shape_dynamism", "is DYNAMIC_UNBOUND, and the runtime needs an upper bound")
        layout = TensorLayout.of(tensor)
        if not (layout.sizes and layout in self.sound_layouts):
            if found := list(_layout(tensor)):
                yield from found
                return
            self.sound_layouts.add(layout)
        size, storage = tensor_size(tensor), storage_of(tensor)
        if tensor.allocation_info is not None:
            yield from self.planned("allocation_info", tensor.allocation_info, size, tensor.scalar_type)
        if storage is Storage.PLANNED:
            return
        if size and storage in (Storage.CONSTANT, Storage.EXTERNAL):
            self.read_only.add(index)
        if storage is Storage.CONSTANT:
            yield from self.constant(tensor, size)
        elif storage is Storage.STATE:
            yield from self.initial_state(tensor, size)
        elif storage is not Storage.RUNTIME:
            yield from _under("extra_tensor_info", _present(tensor.extra_tensor_info, "fully_qualified_name"))
        elif size and not _is_set_by_name(tensor):
            self.without_memory.append(index)

    def planned(self, path: str, allocation: s.AllocationDetails, size: int, scalar_type: int) -> _Problems:
        sizes, number, start = (
            self.plan.non_const_buffer_sizes,
            allocation.memory_id,
            planned_offset(allocation),
        )
        if 0 < number < len(sizes):
            if start + size > sizes[number]:
                yield from _within(path, start, size, sizes[number], f"planned buffer {number}")
            elif size and (complaint := misalignment(start, scalar_type)):
                yield Problem(path, complaint)
        elif not is_absent(sizes):
            count = max(len(sizes) - 1, 0)
            yield Problem(
                f"{path}.memory_id", f"there is no planned buffer {number}: {count} are numbered from 1"
            )

    def constant(self, tensor: s.Tensor, size: int) -> _Problems:
        constants = self.program.constant_segment
        if constants is None or uses_constant_buffer(self.program):
            return  # Reported once, for the program.
        yield from self.stored(tensor, size, constants, "constant_segment")
        segment = item_at(self.program.segments, constants.segment_index)
        offset = item_at(constants.offsets, tensor.data_buffer_idx)
        in_place = size and segment is not None and offset is not None
        if in_place and (complaint := misalignment(segment.offset + offset, tensor.scalar_type)):  # type: ignore[union-attr, operator]
            yield Problem("data_buffer_idx", f"in the segment data, the constant {complaint}")

    def initial_state(self, tensor: s.Tensor, size: int) -> _Problems:
        if not self.program.mutable_data_segments:
            yield Problem("data_buffer_idx", "names an initial state, but `mutable_data_segments` is empty")
            return
        table, segments = self.program.mutable_data_segments[0], self.program.segments
        yield from _in_range("data_buffer_idx", table.segment_index, segments, "segments")
        yield from self.stored(tensor, size, table, "mutable_data_segments[0]")

    def stored(self, tensor: s.Tensor, size: int, table: s.SubsegmentOffsets, name: str) -> _Problems:
        yield from _in_range("data_buffer_idx", tensor.data_buffer_idx, table.offsets, f"{name}.offsets")
        segment = item_at(self.program.segments, table.segment_index)
        offset = item_at(table.offsets, tensor.data_buffer_idx)
        if segment is not None and offset is not None:
            yield from _within(
                "data_buffer_idx", offset, size, segment.size, f"segments[{table.segment_index}]"
            )

    def delegate(self, delegate: s.BackendDelegate) -> _Problems:
        yield from _present(delegate, "id", "processed")
        for number, spec in enumerate(delegate.compile_specs):
            yield from _under(f"compile_specs[{number}]", _present(spec, "key", "value"))
        if delegate.processed is None:
            return
        location, index = delegate.processed.location, delegate.processed.index
        if location == s.DataLocation.SEGMENT:
            yield from _in_range("processed.index", index, self.program.segments, "segments")
        elif location == s.DataLocation.INLINE:
            inline = self.program.backend_delegate_data
            yield from _in_range("processed.index", index, inline, "backend_delegate_data")
            if (payload := item_at(inline, index)) is not None and is_absent(payload.data):
                yield Problem("processed.index", f"backend_delegate_data[{index}].data is absent")
        else:
            yield Problem("processed.location", f"{int(location)} is not a location that the runtime knows")

    def instruction(self, call: object, chain: s.Chain) -> _Problems:
        plan = self.plan
        if isinstance(call, s.KernelCall | s.DelegateCall):
            if not len(call.args):
                yield from _present(call, "args")
            yield from self.indices("args", call.args)
        if isinstance(call, s.KernelCall):
            if not len(call.args) and not is_absent(call.args):
                yield Problem("args", "is empty, but a kernel call ends with its result")
            if not is_absent(plan.operators):
                yield from _in_range("op_index", call.op_index, plan.operators, "operators")
        elif isinstance(call, s.DelegateCall):
            yield from _in_range("delegate_index", call.delegate_index, plan.delegates, "delegates")
            for number, scratch in enumerate(call.scratch):
                if scratch.allocation is not None:
                    path = f"scratch[{number}].allocation"
                    yield from self.planned(path, scratch.allocation, scratch.size, ScalarType.BYTE)
        elif isinstance(call, s.MoveCall):
            yield from _in_range("move_from", call.move_from, self.values, "values")
            yield from _in_range("move_to", call.move_to, self.values, "values")
        elif isinstance(call, s.JumpFalseCall):
            yield from self.reference("cond_value_index", call.cond_value_index, s.Bool, s.Tensor)
            target = call.destination_instruction
            if target != len(chain.instructions):  # A jump to the end finishes the chain.
                yield from _in_range("destination_instruction", target, chain.instructions, "instructions")
        elif isinstance(call, s.FreeCall):
            yield from self.reference("value_index", call.value_index, s.Tensor)
        else:
            yield _no_member("", call)

    def written_constants(self) -> _Problems:
        """Constants lie in memory that may be mapped read-only, so a kernel that writes to one crashes."""
        if not self.read_only:
            return
        primitive = [_is_primitive(operator) for operator in self.plan.operators]
        written: set[int] = set()
        for call in instructions_of(self.plan):
            if (
                isinstance(call, s.KernelCall)
                and len(call.args)
                and item_at(primitive, call.op_index) is False
            ):
                *arguments, result = call.args
                outputs = item_at(self.values, result)
                written.update(
                    outputs.items if isinstance(outputs, s.TensorList) else {result} & {*arguments}
                )
        for index in sorted(written & self.read_only):
            yield Problem(f"values[{index}].val", "a kernel writes to this constant; make it mutable state")

    def null_pointers(self) -> _Problems:
        """Tensors that a kernel is given although nothing gives them memory."""
        plan = self.plan
        waiting = set(self.without_memory).difference(plan.inputs, plan.outputs)
        if not waiting or is_absent(plan.inputs) or is_absent(plan.outputs):
            return
        used: set[int] = set()
        supplied: set[int] = set()
        primitive = [_is_primitive(operator) for operator in plan.operators]
        for call in instructions_of(plan):
            if isinstance(call, s.KernelCall) and len(call.args):
                *arguments, result = call.args
                used.update(arguments)
                # A view gets its memory from a primitive, and a result that is no argument is assigned.
                if result not in arguments or item_at(primitive, call.op_index) is not False:
                    supplied.add(result)
            elif isinstance(call, s.DelegateCall):
                supplied.update(call.args)
            elif isinstance(call, s.MoveCall):
                supplied.add(call.move_to)
        for index in (*supplied, *plan.inputs, *plan.outputs):
            if isinstance(value := item_at(self.values, index), TENSOR_LISTS):
                supplied.update(value.items)
        for index in sorted(waiting & used - supplied):
            message = "a kernel uses this tensor, but it has neither `data_buffer_idx` nor `allocation_info`"
            yield Problem(f"values[{index}].val", message)


def _is_primitive(operator: s.Operator) -> bool:
    return operator_name(operator).startswith("executorch_prim::")


def _is_set_by_name(tensor: s.Tensor) -> bool:
    """Whether the application can find a tensor by its name, and give it memory."""
    info = tensor.extra_tensor_info
    return bool(info and info.fully_qualified_name and info.location == s.TensorDataLocation.SEGMENT)


def _layout(tensor: s.Tensor) -> _Problems:
    if tensor.scalar_type not in ITEM_SIZES:
        yield Problem("scalar_type", f"{int(tensor.scalar_type)} is not a dtype that the runtime knows")
    if absent := list(_present(tensor, "sizes", "dim_order")):
        yield from absent
        return
    try:
        TensorLayout.of(tensor).check()
    except DecodeError as error:
        yield Problem(error.path, error.reason)
