"""Bookkeeping for exporters: value numbers, operators, constants and memory offsets."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np

from pyschema import schema
from pyschema.errors import DataError, EncodeError
from pyschema.executorch.data.save import data_image
from pyschema.executorch.format.alignment import (
    SEGMENT_ALIGNMENT,
    TENSOR_ALIGNMENT,
    align_up,
    check_alignment,
)
from pyschema.executorch.format.container import at
from pyschema.executorch.format.contents import Entry, distinct, same_contents
from pyschema.executorch.format.dtypes import Array, scalar_type_of
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.format.writing import Progress, save_images
from pyschema.executorch.program.draft import Draft, Embedded, Segment
from pyschema.executorch.program.sequence import TensorSequence
from pyschema.scalar_type import ScalarType
from pyschema.support.files import StrPath, refuse_overwrite

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Argument: TypeAlias = (
    "Value | schema.KernelTypes | Array | np.generic | Sequence[Argument] | float | str | None"
)
"""What `MethodBuilder.add` takes."""

_PLANNED_MEMORY = 1  # Entry 0 of `non_const_buffer_sizes` is not used.
_TAKE_OPTIONAL_TENSORS = ("aten::index", "aten::index_put", "aten::index_put_")
"""Their second argument is a `Tensor?[]`, even where it has no None. The runtime aborts on a `Tensor[]`."""


@dataclass(frozen=True)
class Value:
    """One of a method's values. `index` is the number by which instructions and lists refer to it."""

    method: MethodBuilder
    index: int

    @property
    def table(self) -> schema.KernelTypes | None:
        """The value's dataclass, which may be edited."""
        return self.method.plan.values[self.index].val


class ProgramBuilder:
    """Builds `program` from arrays and operator calls. Its dataclasses may be edited at any time.

    An array or buffer that can still change is copied when it is added. A read-only one is not.

    Args:
        alignment: Of segments, and of each value in the data file.
        tensor_alignment: Of constants within their segment, and of tensors in planned memory.
    """

    def __init__(
        self, *, alignment: int = SEGMENT_ALIGNMENT, tensor_alignment: int = TENSOR_ALIGNMENT
    ) -> None:
        check_alignment(alignment)
        check_alignment(tensor_alignment)
        self.alignment, self.tensor_alignment = alignment, tensor_alignment
        self.program = schema.Program()
        self.named_data: dict[str, bytes | memoryview] = {}
        """Blobs for delegates, which are saved inside the program."""
        self._embedded: list[Embedded] = []
        self._external: dict[str, Entry] = {}
        self._payloads: list[tuple[schema.BackendDelegateDataReference, Entry]] = []

    def method(self, name: str = "forward") -> MethodBuilder:
        """Add a method."""
        if any(plan.name == name for plan in self.program.execution_plan):
            raise EncodeError(f"the program has a method {name!r} already")
        method = MethodBuilder(self, name)
        self.program.execution_plan.append(method.plan)
        return method

    def save(self, path: StrPath, data: StrPath | None = None, *, progress: Progress | None = None) -> None:
        """Write the program to `path`, and its external tensors to `data`. Neither is written on failure.

        Raises `EncodeError`, naming the field, for a program that the runtime would reject or crash on.
        """
        if self._external and data is None:
            raise EncodeError(f"the external tensor {next(iter(self._external))!r} needs a file: pass `data`")
        refuse_overwrite(path, [data], "the data file")
        self.program.segments, self.program.named_data = [], []
        draft = Draft(self.program, alignment=self.alignment)
        draft.embed(self._embedded)
        contents, numbers = distinct([payload.stored for _, payload in self._payloads])
        segments = [draft.add_segment(Segment.of(content, self.alignment)) for content in contents]
        for (reference, _), number in zip(self._payloads, numbers, strict=True):
            reference.index = segments[number]
        draft.add_named({key: _entry(blob, key) for key, blob in self.named_data.items()})
        outputs = [(path, draft.image())]
        if data is not None:
            outputs.append((data, data_image(self._external, max(self.alignment, self.tensor_alignment))))
        save_images(outputs, progress)


class MethodBuilder:
    """Builds `plan`, one method of a program. `ProgramBuilder.method` makes one."""

    def __init__(self, builder: ProgramBuilder, name: str) -> None:
        self._builder = builder
        self._operators: dict[str, int] = {}
        self.plan = schema.ExecutionPlan(
            name=name,
            container_meta_type=schema.ContainerMetadata("", ""),
            chains=[schema.Chain()],
            non_const_buffer_sizes=[0],
        )

    def tensor(
        self,
        shape: Sequence[int],
        dtype: DTypeLike | ScalarType = "float32",
        *,
        dim_order: Sequence[int] | None = None,
        dynamic: bool = False,
    ) -> Value:
        """Add a tensor with planned memory of its own. If it is `dynamic`, `shape` is its upper bound."""
        scalar_type = dtype if isinstance(dtype, ScalarType) else scalar_type_of(np.dtype(dtype))
        try:
            sizes = tuple(map(operator.index, shape))
        except TypeError:
            raise EncodeError(f"a shape is a sequence of integers, not {shape!r}") from None
        order = range(len(sizes)) if dim_order is None else dim_order
        tensor = _tensor(TensorLayout(scalar_type, sizes, tuple(order)))
        if dynamic:
            tensor.shape_dynamism = schema.TensorShapeDynamism.DYNAMIC_BOUND
        return self.add(self._planned(tensor))

    def input(
        self,
        shape: Sequence[int],
        dtype: DTypeLike | ScalarType = "float32",
        *,
        dim_order: Sequence[int] | None = None,
        dynamic: bool = False,
    ) -> Value:
        """Add a `tensor` that is the method's next input."""
        value = self.tensor(shape, dtype, dim_order=dim_order, dynamic=dynamic)
        self.plan.inputs.append(value.index)
        self.plan.chains[0].inputs.append(value.index)
        return value

    def output(self, *values: Argument) -> None:
        """Make these the method's next outputs."""
        indices = self._indices(values)
        self.plan.outputs += indices
        self.plan.chains[0].outputs += indices

    def constant(self, array: Array | np.generic, name: str | None = None) -> Value:
        """Add a read-only tensor inside the program."""
        return self._embed(array, name, mutable=False)

    def state(self, array: Array, name: str | None = None) -> Value:
        """Add a mutable tensor that starts as `array` and keeps its contents from one run to the next."""
        return self._embed(array, name, mutable=True)

    def external(self, name: str, array: Array | TensorLayout) -> Value:
        """Add a read-only tensor in a data file. Give only its layout if that file is written elsewhere."""
        if isinstance(array, TensorLayout):
            layout = array
        else:
            layout, entry = _tensor_entry(array, name)
            first = self._builder._external.setdefault(name, entry)
            if first.layout != layout or not same_contents(first.stored, entry.stored):
                raise EncodeError(f"two different arrays have the name {name!r}")
        tensor = _tensor(layout)
        tensor.extra_tensor_info = schema.ExtraTensorInfo(
            fully_qualified_name=name, location=schema.TensorDataLocation.EXTERNAL
        )
        return self.add(tensor)

    def add(self, value: Argument) -> Value:
        """Add a value: a dataclass such as `schema.Int`, or its Python counterpart.

        An array becomes a constant, and a `TensorSequence` a list of constants. A list becomes the kind
        that its members call for. An empty one is a list of ints.
        """
        if isinstance(value, Value):
            if value.method is not self:
                raise EncodeError(f"value {value.index} belongs to the method {value.method.plan.name!r}")
            return value
        if hasattr(value, "__array__") and not isinstance(value, np.generic):
            return self._embed(value, None, mutable=False)
        table = self._table(value.item() if isinstance(value, np.generic) else value)
        self.plan.values.append(schema.EValue(table))
        return Value(self, len(self.plan.values) - 1)

    @overload
    def call(self, name: str, *args: Argument, out: Value | list[Value] | None = None) -> Value: ...
    @overload
    def call(self, name: str, *args: Argument, out: tuple[Value, ...]) -> tuple[Value, ...]: ...
    def call(self, name: str, *args: Argument, out: Any = None) -> Any:
        """Call a kernel, such as `aten::add.out`, and return its result or results.

        Args:
            name: The operator with its overload.
            args: Every argument of the operator's signature up to its outputs, keyword ones included.
            out: The output tensor; a tuple if there are several; a list for one `Tensor[]` output. Without
                it, the operator works in place on its first argument.
        """
        if name not in self._operators:
            self._operators[name] = len(self.plan.operators)
            base, _, overload = name.partition(".")
            self.plan.operators.append(schema.Operator(base, overload))
        indices = self._indices(args)
        if name.partition(".")[0] in _TAKE_OPTIONAL_TENSORS and len(indices) > 1:
            held = self.plan.values[indices[1]].val
            if isinstance(held, schema.TensorList):
                indices[1] = self.add(schema.OptionalTensorList(list(held.items))).index
        if out is not None:
            result = self.add(out)
            indices += self._indices(out) if isinstance(out, tuple) else [result.index]
        elif indices:
            result = Value(self, indices[0])
        else:
            raise EncodeError(f"{name} needs `out`, or an argument to work on in place")
        self._emit(schema.KernelCall(self._operators[name], [*indices, result.index]))
        return out if isinstance(out, tuple) else result

    def delegate(
        self,
        backend: str,
        payload: bytes | memoryview,
        *args: Argument,
        specs: Mapping[str, bytes] | None = None,
    ) -> None:
        """Call a backend with the `payload` compiled for it. `args` are its inputs, then its outputs."""
        reference = schema.BackendDelegateDataReference(schema.DataLocation.SEGMENT)
        self._builder._payloads.append((reference, _entry(payload, "payload")))
        compile_specs = [schema.CompileSpec(key, value) for key, value in (specs or {}).items()]
        self.plan.delegates.append(schema.BackendDelegate(backend, reference, compile_specs))
        self._emit(schema.DelegateCall(len(self.plan.delegates) - 1, self._indices(args)))

    def _emit(self, call: schema.InstructionArguments) -> None:
        self.plan.chains[-1].instructions.append(schema.Instruction(call))

    def _indices(self, values: Iterable[Argument]) -> list[int]:
        return [self.add(value).index for value in values]

    def _embed(self, array: object, name: str | None, mutable: bool) -> Value:
        layout, entry = _tensor_entry(array, name or "")
        tensor = _tensor(layout, name)
        self._builder._embedded.append(Embedded(tensor, entry.stored, self._builder.tensor_alignment))
        return self.add(self._planned(tensor) if mutable else tensor)

    def _planned(self, tensor: schema.Tensor) -> schema.Tensor:
        sizes, alignment = self.plan.non_const_buffer_sizes, self._builder.tensor_alignment
        if len(sizes) <= _PLANNED_MEMORY:
            sizes.append(0)
        offset = align_up(sizes[_PLANNED_MEMORY], alignment)
        end = max(offset + TensorLayout.of(tensor).nbytes, 1)  # No state loads into a buffer of 0 bytes.
        sizes[_PLANNED_MEMORY] = align_up(end, alignment)
        tensor.allocation_info = schema.AllocationDetails(_PLANNED_MEMORY, offset & 0xFFFFFFFF, offset >> 32)
        return tensor

    def _table(self, value: Any) -> schema.KernelTypes:
        match value:
            case None:
                return schema.Null()
            case bool():
                return schema.Bool(value)
            case int():
                return schema.Int(int(value))
            case float():
                return schema.Double(value)
            case str():
                return schema.String(value)
            case TensorSequence():
                return schema.TensorList(self._indices(value))
            case list() | tuple() | range():
                return self._list([item.item() if isinstance(item, np.generic) else item for item in value])
        if isinstance(value, schema.KernelTypes):
            return value
        raise EncodeError(f"a program has no kind of value for {type(value).__name__}")

    def _list(self, items: list[Any]) -> schema.KernelTypes:
        kinds = set(map(type, items))
        if kinds == {bool}:
            return schema.BoolList(items)
        if float in kinds and kinds <= {int, float}:
            return schema.DoubleList(list(map(float, items)))
        indices = [-1 if item is None else self.add(item).index for item in items]
        kinds = {type(None if index < 0 else self.plan.values[index].val) for index in indices}
        if kinds <= {schema.Int}:
            return schema.IntList(indices)
        if kinds == {schema.Tensor}:
            return schema.TensorList(indices)
        if kinds <= {schema.Tensor, schema.Null, type(None)}:
            return schema.OptionalTensorList(indices)
        raise EncodeError(
            f"a program has no kind of list for {' with '.join(sorted(kind.__name__ for kind in kinds))}"
        )


def _entry(value: object, name: str) -> Entry:
    with at(name):
        entry = Entry.of(value)
    content = entry.content
    if isinstance(content, np.ndarray) and content.flags.writeable:
        content = content.copy("K")
    elif isinstance(content, memoryview) and not content.readonly:
        content = bytes(content)
    return entry._replace(content=content)


def _tensor_entry(array: object, name: str) -> tuple[TensorLayout, Entry]:
    entry = _entry(array, name)
    if entry.layout is None:
        raise EncodeError(f"expected a numpy array, got {type(array).__name__}", name)
    return entry.layout, entry


def _tensor(layout: TensorLayout, name: str | None = None) -> schema.Tensor:
    try:
        layout.check()
    except DataError as error:
        raise EncodeError(error.reason, error.path) from None
    return schema.Tensor(
        scalar_type=layout.scalar_type,
        sizes=list(layout.sizes),
        dim_order=list(layout.dim_order),
        extra_tensor_info=None if name is None else schema.ExtraTensorInfo(fully_qualified_name=name),
    )
