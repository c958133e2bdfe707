"""A place where a file stores a tensor or a blob, whether a kernel or a delegate reads it."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass

from pyschema.errors import DecodeError
from pyschema.executorch.backends.description import StoredTensor
from pyschema.executorch.data.map import NamedDataMap
from pyschema.executorch.format.container import at, in_file
from pyschema.executorch.format.dtypes import ITEM_SIZES, Array
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import (
    EMBEDDED,
    EXTERNAL,
    Storage,
    name_of,
    storage_of,
    stored_tensors,
    value_path,
)
from pyschema.schema import BackendDelegate, Tensor

HASHED_KEY = re.compile("(scale_)?[0-9a-f]{64}")
"""How XNNPACK and Vulkan name a weight or its scales. A data file alone has no other sign of them."""
MADE_UP_NAME = re.compile(r".*\.value_\d+(\.\d+)?|_[a-z_]+\d+")
"""What `split` and the exporter call a constant that has no name in the model, such as `_frozen_param0`."""


@dataclass(eq=False, slots=True)
class Place:
    """One stored tensor of a method, a delegate or a checkpoint. Without a layout it is a blob."""

    label: str
    """Where it is. That does not depend on its values, nor on where the file keeps them."""
    layout: TensorLayout | None = None
    data: bytes | memoryview | Array | None = None
    """The stored bytes or values, or None if they are in a data file that was not given."""
    key: str | None = None
    """The key under which it is stored, or would be after `split`."""
    name: str | None = None
    user: str = ""
    """What reads it first. Among a method's values it is empty only if nothing does."""
    tensor: Tensor | None = None
    storage: Storage | None = None
    delegate: BackendDelegate | None = None
    stored: StoredTensor | None = None

    @property
    def own_name(self) -> str | None:
        """Its name in the model, if the file has that."""
        return None if MADE_UP_NAME.fullmatch(self.name or "") else self.name

    @property
    def origin(self) -> Hashable:
        """Places of one file have the very same bytes if this is equal, and not None."""
        if self.tensor and self.storage in EMBEDDED:
            return self.storage, self.tensor.data_buffer_idx, self.name
        return self.key

    @property
    def is_numeric(self) -> bool:
        return self.layout is not None and self.layout.scalar_type in ITEM_SIZES

    @property
    def is_quantized(self) -> bool:
        return bool(self.stored and self.stored.tensor and self.stored.tensor.quantization)

    @property
    def content(self) -> bytes | memoryview | Array:
        """Its bytes, without any padding after them."""
        if self.layout and self.is_numeric and isinstance(self.data, bytes | memoryview):
            return self.data[: self.layout.nbytes]
        return b"" if self.data is None else self.data

    def array(self) -> Array:
        assert self.layout is not None and self.data is not None
        data = self.data
        return self.layout.array(memoryview(data)) if isinstance(data, bytes | memoryview) else data

    @property
    def form(self) -> str:
        """Its dtype and shape in words."""
        if self.stored and self.stored.part == "elements":
            return str(self.stored.tensor)
        if self.layout or self.data is None:
            return str(self.layout or "")
        return f"a blob of {len(self.data):,} bytes"

    def __str__(self) -> str:
        return f"{self.label} ({', '.join(filter(None, (self.own_name, self.form, self.user)))})"


def tensor_places(pte: ProgramFile) -> list[dict[int, Place]]:
    """Give the stored tensors of each method, by their numbers among its values."""
    plans = pte.program.execution_plan
    methods: list[dict[int, Place]] = [{} for _ in plans]
    for number, index, tensor in stored_tensors(pte.program):
        with at(value_path(number, index)):
            data = pte.bytes_at_hand(tensor)
        label, name = f"{plans[number].name}: constant {index}", name_of(tensor)
        layout, storage = TensorLayout.of(tensor), storage_of(tensor)
        key = name if storage in EXTERNAL else None
        methods[number][index] = Place(label, layout, data, key, name, tensor=tensor, storage=storage)
    return methods


def delegate_place(pte: ProgramFile, label: str, delegate: BackendDelegate, stored: StoredTensor) -> Place:
    data, layout, key = pte.delegate_bytes(stored.data), stored.layout, stored.data.key
    if data is not None and layout and len(data) < layout.nbytes:
        with in_file(pte.path):
            raise DecodeError(f"{layout} needs {layout.nbytes} bytes, but has {len(data)}", key or "")
    return Place(label, layout, data, key, user=stored.user, delegate=delegate, stored=stored)


def key_place(data: NamedDataMap, key: str) -> Place:
    if key not in data:
        return Place(key, key=key, name=key)
    return Place(key, data.get_tensor_layout(key), data.get_data(key), key, key)
