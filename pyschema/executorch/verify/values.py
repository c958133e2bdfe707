"""The rules for a method's values: tensors, the memory and bytes that they name, and lists."""

from __future__ import annotations

from collections.abc import Sequence

from pyschema import DecodeError, TagOnly, UnknownMember, is_absent
from pyschema import schema as s
from pyschema.executorch.format.dtypes import ITEM_SIZES
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.methods import TENSOR_LISTS, item_at, planned_offset, tensor_size, values_of
from pyschema.executorch.program.tensors import (
    EMBEDDED,
    EXTERNAL,
    Storage,
    storage_of,
    uses_constant_buffer,
)
from pyschema.executorch.verify.problem import (
    UPGRADE,
    Problem,
    Problems,
    aligned,
    in_range,
    known,
    no_member,
    present,
    under,
    whole_name,
)


class Values:
    """Checks the values of one method. The paths of its problems are relative to that method."""

    def __init__(self, program: s.Program, plan: s.ExecutionPlan) -> None:
        self.program = program
        self.plan = plan
        null_without_table = TagOnly(s.KernelTypesTag.Null)  # The runtime does not look for a Null's table.
        self.items: list[object] = [
            s.Null() if isinstance(value, TagOnly) and value == null_without_table else value
            for value in values_of(plan)
        ]
        self._sizes: dict[tuple[int, ...], int] = {}
        """The bytes that each sound layout takes."""

    def problems(self) -> Problems:
        for index, value in enumerate(self.items):
            if isinstance(value, s.Int):
                continue
            rules = self._tensor(value) if isinstance(value, s.Tensor) else self._value(index, value)
            if found := list(rules):
                yield from under(f"values[{index}].val", found)

    def indices(self, path: str, indices: Sequence[int]) -> Problems:
        if len(indices) and not (min(indices) >= 0 and max(indices) < len(self.items)):
            for position, index in enumerate(indices):
                yield from in_range(f"{path}[{position}]", index, self.items, "values")

    def reference(self, path: str, index: int, *kinds: type) -> Problems:
        """Check that `index` leads to a value of one of `kinds`. A kindless one is reported elsewhere."""
        yield from in_range(path, index, self.items, "values")
        value = item_at(self.items, index)
        if value is not None and not isinstance(value, (*kinds, TagOnly, UnknownMember)):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            yield Problem(path, f"expected {wanted} at values[{index}], found {type(value).__name__}")

    def planned(self, path: str, allocation: s.AllocationDetails, size: int, scalar_type: int) -> Problems:
        """`size` bytes of `scalar_type` must fit at a place in planned memory."""
        sizes, number = self.plan.non_const_buffer_sizes, allocation.memory_id
        if 0 < number < len(sizes):
            start = planned_offset(allocation)
            if start + size > sizes[number]:
                yield _overrun(path, start, size, sizes[number], f"planned buffer {number}")
            elif size:
                yield from aligned(path, start, scalar_type)
        elif not is_absent(sizes):
            count = max(len(sizes) - 1, 0)
            message = f"there is no planned buffer {number}: {count} are numbered from 1"
            yield Problem(f"{path}.memory_id", message)

    def _value(self, index: int, value: object) -> Problems:
        if isinstance(value, s.IntList):
            yield from present(value, "items")
            for position, item in enumerate(value.items):
                if not isinstance(item_at(self.items, item), s.Int):
                    yield from self.reference(f"items[{position}]", item, s.Int)
        elif isinstance(value, TENSOR_LISTS):
            yield from self._tensor_list(index, value)
        elif isinstance(value, s.DoubleList | s.BoolList):
            yield from present(value, "items")
        elif isinstance(value, s.String):
            yield from present(value, "string_val")
        elif not isinstance(value, s.Null | s.Bool | s.Double):
            yield no_member(value)

    def _tensor_list(self, index: int, value: s.TensorList | s.OptionalTensorList) -> Problems:
        yield from present(value, "items")
        optional = isinstance(value, s.OptionalTensorList)
        kinds = (s.Tensor, s.Null) if optional else (s.Tensor,)
        for position, item in enumerate(value.items):
            if not (optional and item == -1):
                yield from self.reference(f"items[{position}]", item, *kinds)
            if item > index and isinstance(item_at(self.items, item), kinds):
                yield Problem(f"items[{position}]", f"values[{item}] must come before the list that holds it")

    def _tensor(self, tensor: s.Tensor) -> Problems:
        if tensor.storage_offset:
            yield Problem("storage_offset", f"is {tensor.storage_offset}, and the runtime takes only 0")
        if tensor.shape_dynamism == s.TensorShapeDynamism.DYNAMIC_UNBOUND:
            yield Problem("shape_dynamism", "is DYNAMIC_UNBOUND, and the runtime needs an upper bound")
        layout = (tensor.scalar_type, len(tensor.sizes), *tensor.sizes, *tensor.dim_order)
        if (size := self._sizes.get(layout)) is None:
            if found := list(_layout(tensor)):
                yield from found
                return
            size = tensor_size(tensor)
            if len(tensor.sizes):  # Without dimensions, the same numbers may stand for absent vectors.
                self._sizes[layout] = size
        storage = storage_of(tensor)
        if tensor.extra_tensor_info is not None:
            yield from under("extra_tensor_info", _extra_info(tensor.extra_tensor_info, storage))
        if (allocation := tensor.allocation_info) is not None:
            yield from self.planned("allocation_info", allocation, size, tensor.scalar_type)
            if storage is Storage.PLANNED:
                return
            if not size and item_at(self.plan.non_const_buffer_sizes, allocation.memory_id) == 0:
                message = "the runtime cannot load an initial state into a planned buffer of 0 bytes"
                yield Problem("allocation_info", message)
        if storage is Storage.CONSTANT and uses_constant_buffer(self.program):
            return  # That is reported once, for the program.
        if storage in EMBEDDED:
            yield from under("data_buffer_idx", _stored_bytes(self.program, tensor, size))


def _stored_bytes(program: s.Program, tensor: s.Tensor, size: int) -> Problems:
    """Check that the `size` bytes of a constant or an initial state lie within their segment."""
    is_constant = tensor.allocation_info is None
    name = "constant_segment" if is_constant else "mutable_data_segments[0]"
    table = program.constant_segment if is_constant else item_at(program.mutable_data_segments, 0)
    if table is None:
        yield Problem("", "names an initial state, but `mutable_data_segments` is empty")
        return
    number = table.segment_index
    if (offset := item_at(table.offsets, tensor.data_buffer_idx)) is None:
        yield from in_range("", tensor.data_buffer_idx, table.offsets, f"{name}.offsets")
    elif (segment := item_at(program.segments, number)) is None:
        if not is_constant:  # A missing constant segment is reported once, for the program.
            yield from in_range("", number, program.segments, "segments")
    elif offset + size > segment.size:
        yield _overrun("", offset, size, segment.size, f"segments[{number}]")
    elif is_constant and not segment.size:
        message = "the runtime takes a constant segment of 0 bytes for a missing one"
        yield Problem("", f"the constant is empty, and {message}; {UPGRADE}")
    elif is_constant and size:
        yield from aligned(
            "", segment.offset + offset, tensor.scalar_type, "in the segment data, the constant"
        )


def _overrun(path: str, start: int, size: int, room: int, name: str) -> Problem:
    return Problem(path, f"bytes {start} to {start + size} do not fit in {name}, which has {room}")


def _extra_info(info: s.ExtraTensorInfo, storage: Storage) -> Problems:
    if storage in EXTERNAL:
        yield from present(info, "fully_qualified_name")
    yield from whole_name("fully_qualified_name", info.fully_qualified_name)
    yield from known("location", info.location, tuple(s.TensorDataLocation), "location")


def _layout(tensor: s.Tensor) -> Problems:
    yield from known("scalar_type", tensor.scalar_type, ITEM_SIZES, "dtype")
    if absent := list(present(tensor, "sizes", "dim_order")):
        yield from absent
        return
    try:
        TensorLayout.of(tensor).check()
    except DecodeError as error:
        yield Problem(error.path, error.reason)
