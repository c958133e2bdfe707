"""The runs of a trace and what happened in them."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from pyschema.errors import Error
from pyschema.executorch.format.dtypes import Array, dtype_name, item_size, numpy_dtype
from pyschema.scalar_type import ScalarType

if TYPE_CHECKING:
    from pyschema.executorch.program.sequence import TensorSequence

Scalar: TypeAlias = bool | int | float | None
Value: TypeAlias = "Array | TensorSequence | list[Array | None] | Scalar"

OUTSIDE_CHAINS = -1
"""The `chain_index` of events that belong to a whole method."""


@dataclass(slots=True)
class ProfileEvent:
    """A stretch of time, in the platform's ticks: nanoseconds on POSIX.

    An event inside a delegate has a `delegate_debug_id`, which is also its name.
    """

    name: str
    start: int
    end: int
    chain_index: int = OUTSIDE_CHAINS
    instruction_id: int = -1
    delegate_debug_id: int | str | None = None
    metadata: bytes = b""

    @property
    def duration(self) -> int:
        return max(self.end - self.start, 0)


class LoggedTensor(NamedTuple):
    """A tensor's place in the debug buffer. `strides` count elements; an empty tensor's `offset` is -1."""

    scalar_type: ScalarType
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @property
    def nbytes(self) -> int:
        return prod(self.sizes) * item_size(self.scalar_type)

    def array(self, debug_buffer: memoryview | None) -> Array:
        import numpy as np

        dtype = numpy_dtype(self.scalar_type)
        if not self.nbytes:
            return np.empty(self.sizes, dtype)
        if debug_buffer is None:
            raise Error(f"the elements of {self} are in a debug buffer, which was not given or is closed")
        steps = [
            stride * dtype.itemsize if size > 1 else 0
            for size, stride in zip(self.sizes, self.strides, strict=True)
        ]
        return np.ndarray(self.sizes, dtype, debug_buffer, self.offset, steps)

    def __str__(self) -> str:
        return f"{dtype_name(self.scalar_type)}{list(self.sizes)}"


@dataclass(slots=True)
class DebugEvent:
    """A value that the runtime logged: what an instruction made, or an output of the method.

    Attributes:
        kind: `Tensor`, `TensorList`, `Int`, `Float`, `Double`, `Bool`, `String` or `Null`.
        is_output: The trace's own mark, which only tensors get. See `is_method_output`.
        operator: The kernel or delegate call that made the value, if the run has profile events.
        tensors: The tensor, or each member of the list. These need no debug buffer.
    """

    kind: str
    chain_index: int
    instruction_id: int
    is_output: bool = False
    name: str | None = None
    operator: str | None = None
    delegate_debug_id: int | str | None = None
    tensors: tuple[LoggedTensor, ...] = ()
    scalar: Scalar = None
    debug_buffer: memoryview | None = field(default=None, repr=False, compare=False)

    @property
    def is_method_output(self) -> bool:
        return self.is_output or self.chain_index == OUTSIDE_CHAINS

    @property
    def is_readable(self) -> bool:
        """Whether `value` can be had: there is a debug buffer, or none is needed."""
        return self.debug_buffer is not None or not any(tensor.nbytes for tensor in self.tensors)

    @property
    def value(self) -> Value:
        """An array that views the debug buffer, a `TensorSequence`, or a scalar.

        A list without members or with mixed dtypes is a plain list. The format stores no text for a string,
        so that is None.
        """
        arrays = [tensor.array(self.debug_buffer) for tensor in self.tensors]
        if self.kind != "TensorList":
            return arrays[0] if arrays else self.scalar
        from pyschema.executorch.program.sequence import sequence_or_list

        return sequence_or_list(arrays)

    @property
    def description(self) -> str:
        """A scalar's value, or the dtype and shape of each tensor."""
        if self.kind == "TensorList":
            return f"[{', '.join(map(str, self.tensors))}]"
        if self.tensors:
            return str(self.tensors[0])
        return self.kind.lower() if self.scalar is None else repr(self.scalar)

    @property
    def source(self) -> str:
        """Where the value comes from, in words."""
        if self.is_method_output:
            return "method output"
        chain = f"chain {self.chain_index}, " if self.chain_index else ""
        labels = [
            str(label) for label in (self.operator, self.delegate_debug_id, self.name) if label is not None
        ]
        return f"{chain}instruction {self.instruction_id}" + (f" ({', '.join(labels)})" if labels else "")


class Allocation(NamedTuple):
    allocator: str
    size: int


@dataclass(slots=True)
class Run:
    """The loading of a method, which the runtime calls `Default`, or one execution, called `Execute`.

    Events are in the order in which they ended.
    """

    name: str
    bundled_input_index: int | None = None
    profile_events: list[ProfileEvent] = field(default_factory=list)
    debug_events: list[DebugEvent] = field(default_factory=list)
    allocations: list[Allocation] = field(default_factory=list)

    @property
    def places(self) -> set[tuple[int, int]]:
        """The chain and the number of each instruction that the run has an event of."""
        places = {(event.chain_index, event.instruction_id) for event in self.profile_events}
        places |= {(event.chain_index, event.instruction_id) for event in self.debug_events}
        return {(chain, index) for chain, index in places if chain != OUTSIDE_CHAINS and index >= 0}
