"""What is in a data file."""

from __future__ import annotations

from dataclasses import dataclass, field

from pyschema.executorch.data.map import NamedDataMap
from pyschema.executorch.format.dtypes import dtype_name
from pyschema.executorch.report.space import data_space


@dataclass(slots=True)
class Key:
    """A tensor or blob, and its position in the file. `same_as` is an earlier key with the same bytes."""

    key: str
    description: str
    size: int
    position: int
    same_as: str | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    dim_order: tuple[int, ...] | None = None


@dataclass(slots=True)
class DataReport:
    """What is in a data file. `layout` is `current`, or `0.6` for a file that needs `pyschema upgrade`."""

    kind: str = field(default="data", init=False)
    file: str
    size: int
    layout: str
    space: dict[str, int]
    keys: list[Key]


def keys_of(data: NamedDataMap) -> list[Key]:
    keys = []
    owners: dict[int, str] = {}
    texts: dict[object, tuple[str, str]] = {}
    for name in data:
        key = Key(name, "blob", len(data.get_data(name)), data.get_position(name))
        if key.size and owners.setdefault(key.position, name) != name:
            key.same_as = owners[key.position]
        if (layout := data.get_tensor_layout(name)) is not None:
            if layout not in texts:
                texts[layout] = str(layout), dtype_name(layout.scalar_type)
            key.description, key.dtype = texts[layout]
            key.shape, key.dim_order = layout.sizes, layout.dim_order
        keys.append(key)
    return keys


def data_report(data: NamedDataMap) -> DataReport:
    (file,) = data.files
    keys = keys_of(data)
    space = data_space(file, (key.dtype for key in keys))
    return DataReport(file.path, len(file.buffer), "0.6" if file.legacy else "current", space, keys)
