"""The FlatBuffer of a .ptd file, in today's layout or that of 0.6, read and checked a column at a time."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pyschema import flat_tensor_schema as current
from pyschema import from_columns, group_rows, has_unknown_fields, is_absent, materialize, read_columns
from pyschema.errors import DecodeError
from pyschema.executorch.data.key_index import Index
from pyschema.executorch.format.container import (
    DataHeader,
    FileKind,
    at,
    check_version,
    in_file,
    kind_of,
    segment_of,
)
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.format.layout import TensorLayout, checked_size
from pyschema.support.files import StrPath
from pyschema.support.mapping import map_file

_ABSENT = "is absent, and the runtime needs it"


def read_index(path: StrPath, buffer: memoryview | None = None) -> Index:
    """Read a .ptd file's keys, and check that each has all of its bytes."""
    buffer = map_file(path) if buffer is None else buffer
    with in_file(path):
        kind_of(buffer, FileKind.DATA)
        header = DataHeader.read(buffer)
        base = header.segment_base_offset
        data = buffer[base : base + header.segment_data_size]
        # Columns are read from `bytes` a quarter sooner than from a mapping.
        root, legacy = _open_root(bytes(buffer[: header.flatbuffer_end]), len(data))
        check_version(root.version)
        for name in ("tensors", "segments") if legacy else ("segments", "named_data"):
            if is_absent(getattr(root, name)):
                raise DecodeError(_ABSENT, f"FlatTensor.{name}")
        offsets, sizes = _read_segments(root, data)
        if legacy:
            root = _in_todays_layout(root, offsets, sizes)
            offsets, sizes = _read_segments(root, data)
        keys, segments = _read_keys(root.named_data, len(sizes))
        spare = None
        if len(sizes) and len(sizes) - 1 not in segments and not legacy:
            spare = data[offsets[-1] : offsets[-1] + sizes[-1]]
        starts, sizes = offsets.take(segments) + base, sizes.take(segments)
        numbers, layouts = _read_layouts(root.named_data, sizes)
    columns = starts.data, sizes.data, numbers.data
    return Index(os.fspath(path), buffer, keys, *columns, layouts, base, header, legacy, spare)


def has_newer_fields(index: Index) -> bool:
    """Say whether the file has fields that its schema does not list."""
    if index.header is None or index.legacy:
        return False
    root = current.FlatTensor.view(index.buffer[: index.header.flatbuffer_end])
    columns = read_columns(root.segments, "size") + read_columns(
        root.named_data, "tensor_layout", "tensor_layout.scalar_type"
    )
    return has_unknown_fields(root, deep=False) or any(column.has_unknown_fields for column in columns)


def _open_root(flatbuffer: bytes, data_size: int) -> tuple[Any, bool]:
    """Return a view of the root table, and whether it has the 0.6 layout.

    Both layouts have the same identifier and version. The old root has more fields, but so might a later one.
    That one's list of segments would be where today's is, and would end where the data ends.
    """
    root = current.FlatTensor.view(flatbuffer)
    if not has_unknown_fields(root, deep=False):
        return root, False
    from pyschema.flat_tensor_v0_6_schema import FlatTensor

    def fits(candidate: Any) -> bool:
        with suppress(DecodeError):
            offsets, sizes = (column.values for column in read_columns(candidate.segments, "offset", "size"))
            return not is_absent(candidate.segments) and int((offsets + sizes).max(initial=0)) == data_size
        return False

    with suppress(DecodeError):
        old = FlatTensor.view(flatbuffer)
        if fits(old) or not fits(root):
            return old, True
    return root, False


def _read_segments(root: Any, data: memoryview) -> tuple[Array, Array]:
    columns = read_columns(root.segments, "offset", "size")
    offsets, sizes = (column.values.astype(np.uint64) for column in columns)
    offsets[sizes == 0] = 0
    for index in np.flatnonzero((sizes > len(data)) | (offsets > len(data) - sizes))[:1].tolist():
        with at("FlatTensor"):
            segment_of(data, int(offsets[index]), int(sizes[index]), index)
    return offsets.view(np.int64), sizes.view(np.int64)


def _in_todays_layout(old: Any, offsets: Array, sizes: Array) -> Any:
    """Give a view of a 0.6 root as today's. Its tensors shared a segment, and each gets one of its own."""
    segments, tensors = list(map(current.DataSegment, offsets.tolist(), sizes.tolist())), []
    for row, tensor in enumerate(map(materialize, old.tensors)):
        with at(f"FlatTensor.tensors[{row}]"):
            layout, index = _layout_of(tensor), tensor.segment_index
            if tensor.fully_qualified_name is None:
                raise DecodeError(_ABSENT, "fully_qualified_name")
            if index >= len(sizes):
                raise DecodeError(f"is out of range: there are {len(sizes)} segments", "segment_index")
            if tensor.offset + layout.nbytes > segments[index].size:
                reason = f"{layout} takes {layout.nbytes} bytes, which run past the end of its segment"
                raise DecodeError(reason, "offset")
        tensors.append(current.NamedData(tensor.fully_qualified_name, len(segments), _table_of(layout)))
        segments.append(current.DataSegment(segments[index].offset + tensor.offset, layout.nbytes))
    _read_keys(old.named_data, len(sizes))
    blobs = [current.NamedData(blob.key, blob.segment_index) for blob in old.named_data]
    return current.FlatTensor.view(current.FlatTensor(0, segments, tensors + blobs).to_bytes())


def _read_keys(entries: Any, segment_count: int) -> tuple[list[str], Array]:
    """Give the key of each entry, and the number of its segment."""
    keys, segments = read_columns(entries, "key", "segment_index")
    if len(keys.rows) < len(entries):
        row = np.setdiff1d(np.arange(len(entries)), keys.rows)[0]
        raise DecodeError(_ABSENT, f"FlatTensor.named_data[{row}].key")
    if (wrong := segments.values >= segment_count).any():
        reason = f"is out of range: there are {segment_count} segments"
        raise DecodeError(reason, f"FlatTensor.named_data[{wrong.argmax()}].segment_index")
    return list(keys.values), segments.values


def _read_layouts(entries: Any, sizes: Array) -> tuple[Array, list[TensorLayout | None]]:
    """Give each entry's number among the different layouts, and those. Each must fit in its size."""
    first_rows, numbers = group_rows(entries, *(f"tensor_layout.{field}" for field in TensorLayout._fields))
    layouts: list[TensorLayout | None] = []
    for row in first_rows:
        table = materialize(entries[row]).tensor_layout
        with at(f"FlatTensor.named_data[{row}].tensor_layout"):
            layouts.append(table and _layout_of(table))
    needed = [checked_size(layout) if layout else 0 for layout in layouts]
    if (short := np.array(needed, np.int64).take(numbers) > sizes).any():
        row = int(short.argmax())
        reason = f"{entries[row].key!r} is {layouts[numbers[row]]}, which takes {needed[numbers[row]]} bytes"
        path = f"FlatTensor.named_data[{row}].tensor_layout.sizes"
        raise DecodeError(f"{reason}, but its segment has only {sizes[row]}", path)
    return numbers, layouts


def _layout_of(table: Any) -> TensorLayout:
    for field in ("sizes", "dim_order"):
        if is_absent(getattr(table, field)):
            raise DecodeError(_ABSENT, field)
    layout = TensorLayout.of(table)
    checked_size(layout)
    return layout


def _table_of(layout: TensorLayout) -> current.TensorLayout:
    return current.TensorLayout(layout.scalar_type, list(layout.sizes), list(layout.dim_order))


def encode_index(
    keys: Sequence[str],
    segments: Sequence[int],
    layouts: Sequence[TensorLayout | None],
    layout_numbers: Sequence[int],
    offsets: Sequence[int],
    sizes: Sequence[int],
) -> bytes:
    """Encode the keys, each with the numbers of its segment and layout, and those segments."""
    tables = [layout and _table_of(layout) for layout in layouts]
    tensor_layout = list(map(tables.__getitem__, layout_numbers))
    return current.FlatTensor(
        segments=from_columns(current.DataSegment, offset=offsets, size=sizes),
        named_data=from_columns(
            current.NamedData, key=keys, segment_index=segments, tensor_layout=tensor_layout
        ),
    ).to_bytes()
