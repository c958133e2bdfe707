"""What is in a data file."""

from __future__ import annotations

from dataclasses import dataclass, field

from pyschema.executorch.data.map import open_data
from pyschema.executorch.format.dtypes import dtype_name
from pyschema.executorch.report.space import largest_first, tally
from pyschema.support.files import StrPath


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


def data_report(path: StrPath) -> DataReport:
    with open_data(path) as data:
        (file,) = data.files
        texts = [layout and (str(layout), dtype_name(layout.scalar_type)) for layout in file.layouts]
        claims = [(0, file.header.flatbuffer_end if file.header else 0, "index")]
        keys = []
        owners: dict[int, str] = {}
        for name, start, size, number in zip(
            file.keys, file.starts, file.sizes, file.layout_numbers, strict=True
        ):
            key = Key(name, "blob", int(size), int(start))
            if key.size and owners.setdefault(key.position, name) != name:
                key.same_as = owners[key.position]
            if (layout := file.layouts[number]) and (text := texts[number]):
                key.description, key.dtype = text
                key.shape, key.dim_order = layout.sizes, layout.dim_order
            keys.append(key)
            claims.append((key.position, key.size, "tensors" if layout else "blobs"))
        space = largest_first(tally(claims, len(file.buffer)))
        return DataReport(file.path, len(file.buffer), "0.6" if file.legacy else "current", space, keys)
