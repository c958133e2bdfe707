"""Every place where a program or a data file stores a tensor, whether a kernel or a delegate reads it."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyschema.errors import Error
from pyschema.executorch.backends.description import StoredTensor
from pyschema.executorch.format.contents import Content, Entry
from pyschema.executorch.format.dtypes import ITEM_SIZES, Array
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.methods import TENSOR_LISTS, instructions_of, values_of
from pyschema.executorch.program.tensor_names import EmbeddedTensor
from pyschema.executorch.program.tensors import EXTERNAL, name_of, storage_of
from pyschema.executorch.report.instructions import action_of, operands_of
from pyschema.schema import BackendDelegate, ExecutionPlan, Tensor

# How XNNPACK and Vulkan name a weight or its scales. A data file alone has no other sign of them.
HASHED_KEY = re.compile("(scale_)?[0-9a-f]{64}")
# What `split` and the exporter call a constant that has no name in the model, such as `_frozen_param0`.
_MADE_UP = re.compile(r".*\.value_\d+(\.\d+)?|_[a-z_]+\d+")


@dataclass(eq=False, slots=True)
class Place:
    """One stored tensor of one method or delegate, or other bytes that may have been made of weights."""

    label: str
    """Where it is in the program. That does not depend on its values, nor on where the file keeps them."""
    user: str = ""
    """What reads it first. Among a method's values it is empty only if nothing does."""
    layout: TensorLayout | None = None
    data: Content | None = None
    """None if it is in a data file that was not given."""
    key: str | None = None
    """The key under which it is stored, or would be after `split`."""
    name: str | None = None
    """Its name in the model, if the file has that."""
    tensor: Tensor | None = None
    delegate: BackendDelegate | None = None
    stored: StoredTensor | None = None

    @property
    def array(self) -> Array | None:
        """Its values, unless they are quantised, unknown or not at hand. Only then can it hold a key."""
        is_quantized = self.stored and self.stored.tensor and self.stored.tensor.quantization
        if self.layout is None or self.data is None or is_quantized:
            return None
        return Entry(self.layout, self.data).array()

    @property
    def content(self) -> Content:
        """Its bytes, without any padding after them."""
        if self.layout and isinstance(self.data, bytes | memoryview):
            return self.data[: self.layout.nbytes]
        return b"" if self.data is None else self.data

    @property
    def storage(self) -> object:
        """Equal for places that cannot be written apart. For a tensor of a data file, it is the key."""
        if self.stored:
            return id(self.delegate), self.stored.data.number
        return id(self.tensor) if self.tensor and storage_of(self.tensor) not in EXTERNAL else self.key

    @property
    def form(self) -> str:
        """Its dtype and shape in words."""
        if self.stored and self.stored.part == "elements":
            return str(self.stored.tensor)
        return str(self.layout or "")

    def __str__(self) -> str:
        return f"{self.label} ({', '.join(filter(None, (self.name, self.form, self.user)))})"


def is_made_up(name: str) -> bool:
    return _MADE_UP.fullmatch(name) is not None


def arrays_at(places: Sequence[Place]) -> dict[Place, Array]:
    return {place: array for place in places if (array := place.array) is not None}


def blob_views(places: Sequence[Place], arrays: Mapping[str, Array]) -> dict[tuple[Place, str], Array]:
    """The blobs among some places, each read in every dtype in which it might hold one of `arrays`."""
    dtypes = {np.dtype("<f4"), *(array.dtype for array in arrays.values())}
    return {
        (place, dtype.name): np.frombuffer(place.data, dtype, len(place.data) // dtype.itemsize)
        for place in places
        if place.layout is None and isinstance(place.data, bytes | memoryview)
        for dtype in dtypes
    }


def places_of(pte: ProgramFile, weights: Sequence[EmbeddedTensor]) -> list[Place]:
    """All that a program may read, in it and in its data files. `weights` are its `embedded_weights`."""
    embedded = {id(tensor): weight for weight in weights for tensor in weight.tensors}
    places: list[Place] = []
    for plan in pte.program.execution_plan:
        places += _kernel_places(pte, plan, embedded)
        for number, delegate in enumerate(plan.delegates):
            places += _delegate_places(pte, f"{plan.name}: delegate {number}", delegate)
    # A delegate that cannot be read may ask for any key.
    return places + spare_places(pte, places) if pte.unchecked_backends() else places


def spare_places(pte: ProgramFile, places: Sequence[Place]) -> list[Place]:
    """The keys of a program and its data files that none of `places` has."""
    used = {place.key for place in places}
    return places_in({key: pte.named_data.get_entry(key) for key in sorted(pte.named_data.keys() - used)})


def places_in(entries: Mapping[str, Entry]) -> list[Place]:
    """A place for each key of a data file."""
    places = []
    for key, (layout, content, _) in entries.items():
        if layout and layout.scalar_type in ITEM_SIZES:
            places.append(Place(f"key {key}", "", layout, content, key, _own_name(key)))
        else:
            places.append(Place(f"key {key}", "a blob", None, content, key))
    return places


def calibrations(pte: ProgramFile) -> Iterator[Place]:
    """A place for each graph that quantises with scales of its own. They are numbers in it, not tensors."""
    for plan in pte.program.execution_plan:
        if any("quantize" in (operator.name or "") for operator in plan.operators):
            yield Place(str(plan.name), "the scales of its quantised operators")
        for number, delegate in enumerate(plan.delegates):
            graph = pte.describe_delegate(delegate)
            has_scales = any(tensor.quantization and tensor.quantization.scale for tensor in graph.tensors)
            if has_scales or any("quantize" in operator.name for operator in graph.operators):
                yield Place(f"{plan.name}: delegate {number}", "the scales of its quantised operators")


def require_data(pte: ProgramFile, keys: Container[str] | None = None) -> None:
    """Raise `Error` unless the program's data files have all the keys that it needs, or those of `keys`."""
    for key in pte.needed_keys():
        if key not in pte.data and (keys is None or key in keys):
            given = " or ".join(file.path for file in pte.data.files)
            absence = f"it is not in {given}, so " if given else ""
            raise Error(
                f"{key!r} is external to {pte.path}; {absence}give the .ptd file that holds it with --data"
            )


def _own_name(name: str | None) -> str | None:
    return None if name is None or is_made_up(name) else name


def _kernel_places(
    pte: ProgramFile, plan: ExecutionPlan, embedded: Mapping[int, EmbeddedTensor]
) -> list[Place]:
    places: dict[int, Place] = {}
    for index, value in enumerate(plan.values):
        if not isinstance(tensor := value.val, Tensor):
            continue
        label, name = f"{plan.name}: constant {index}", name_of(tensor)
        if weight := embedded.get(id(tensor)):
            places[index] = Place(label, "", weight.layout, weight.data, weight.name, _own_name(name), tensor)
        elif name is not None and storage_of(tensor) in EXTERNAL:
            is_readable = name in pte.data and tensor.scalar_type in ITEM_SIZES
            data = pte.tensor_bytes(tensor) if is_readable else None
            places[index] = Place(label, "", TensorLayout.of(tensor), data, name, _own_name(name), tensor)
    for number, call in enumerate(instructions_of(plan)):
        for index in operands_of(call):
            if index in places and not places[index].user:
                places[index].user = f"read by instruction {number}, {action_of(plan, call)[1]}"
    members = (index for value in values_of(plan) if isinstance(value, TENSOR_LISTS) for index in value.items)
    for index in places.keys() & {*plan.outputs, *members}:
        places[index].user = places[index].user or "an output or a member of a list"
    return list(places.values())


def _delegate_places(pte: ProgramFile, label: str, delegate: BackendDelegate) -> Iterator[Place]:
    description = pte.describe_delegate(delegate)
    if description.unchecked:
        user = f"the payload of {delegate.id}, which cannot be read"
        yield Place(label, user, data=pte.delegate_payload(delegate))
    for number, stored in enumerate(description.stored):
        data, key = pte.delegate_bytes(stored.data), stored.data.key
        yield Place(
            f"{label}: weight {number}", stored.user, stored.layout, data, key, None, None, delegate, stored
        )
