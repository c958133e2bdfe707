"""The FlatBuffer of a .ptd file, in today's layout or that of 0.6, read and checked a column at a time."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pyschema import flat_tensor_schema as current
from pyschema import (
    from_columns,
    group_rows,
    has_unknown_fields,
    is_absent,
    materialize,
    read_columns,
)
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
from pyschema.executorch.format.dtypes import ITEM_SIZES, Array
from pyschema.executorch.format.layout import TensorLayout
from pyschema.support.files import StrPath
from pyschema.support.mapping import map_file


class _Rows(NamedTuple):
    keys: list[str]
    offsets: Array
    sizes: Array
    segments: Array
    layout_numbers: Array
    layouts: list[TensorLayout | None]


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
                raise DecodeError("is absent, and the runtime needs it", f"FlatTensor.{name}")
        offsets, sizes = _read_segments(root, data)
        if legacy:
            rows = _join(
                _read_rows(root, "tensors", "fully_qualified_name", "", offsets, sizes),
                _read_rows(root, "named_data", "key", None, offsets, sizes),
            )
        else:
            rows = _read_rows(root, "named_data", "key", "tensor_layout.", offsets, sizes)
    spare = None
    if len(sizes) and len(sizes) - 1 not in rows.segments:
        spare = data[offsets[-1] : offsets[-1] + sizes[-1]]
    columns = (rows.offsets + base).data, rows.sizes.data, rows.layout_numbers.data
    return Index(os.fspath(path), buffer, rows.keys, *columns, rows.layouts, base, header, legacy, spare)


def has_newer_fields(index: Index) -> bool:
    """Whether the file has fields that its schema does not list."""
    if index.header is None or index.legacy:
        return False
    root = current.FlatTensor.view(index.buffer[: index.header.flatbuffer_end])
    columns = read_columns(root.segments, "size") + read_columns(
        root.named_data, "tensor_layout", "tensor_layout.scalar_type"
    )
    return has_unknown_fields(root, deep=False) or any(column.has_unknown_fields for column in columns)


def _open_root(flatbuffer: bytes, data_size: int) -> tuple[Any, bool]:
    """A view of the root table, and whether it has the 0.6 layout.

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
    offsets, sizes = (
        column.values.astype(np.uint64) for column in read_columns(root.segments, "offset", "size")
    )
    offsets[sizes == 0] = 0
    for index in np.flatnonzero((sizes > len(data)) | (offsets > len(data) - sizes))[:1].tolist():
        with at("FlatTensor"):
            segment_of(data, int(offsets[index]), int(sizes[index]), index)
    return offsets.view(np.int64), sizes.view(np.int64)


def _read_rows(
    root: Any, name: str, key_field: str, layout_at: str | None, offsets: Array, sizes: Array
) -> _Rows:
    """The keys of one vector of the root. `layout_at` leads to the fields of any layouts."""
    tables = getattr(root, name)

    def refuse(wrong: Array, field: str, reason: str) -> None:
        if wrong.any():
            raise DecodeError(reason, f"FlatTensor.{name}[{wrong.argmax()}].{field}")

    keys, segments = read_columns(tables, key_field, "segment_index")
    if len(keys.rows) < len(tables):
        refuse(~np.isin(np.arange(len(tables)), keys.rows), key_field, "is absent, and the runtime needs it")
    refuse(
        segments.values >= len(sizes), "segment_index", f"is out of range: there are {len(sizes)} segments"
    )
    offsets, sizes = offsets.take(segments.values), sizes.take(segments.values)

    paths = [] if layout_at is None else [layout_at + field for field in TensorLayout._fields]
    first_rows, numbers = group_rows(tables, *paths)
    layouts: list[TensorLayout | None] = []
    for row in first_rows:
        entry = materialize(tables[row])
        try:
            layouts.append(None if layout_at is None else _layout_of(entry, layout_at))
        except DecodeError as error:
            raise DecodeError(error.reason, f"FlatTensor.{name}[{row}].{layout_at}{error.path}") from None
    needed = [layout.nbytes if layout and layout.scalar_type in ITEM_SIZES else 0 for layout in layouts]
    nbytes = np.array(needed, np.int64).take(numbers)

    if name == "tensors":  # These share a segment, each at an offset of its own.
        inner = read_columns(tables, "offset")[0].values.astype(np.uint64)
        refuse(inner > sizes.view(np.uint64), "offset", "lies past the end of its segment")
        offsets, sizes = offsets + inner.view(np.int64), sizes - inner.view(np.int64)
        known = [layout is None or layout.scalar_type in ITEM_SIZES for layout in layouts]
        refuse(~np.array(known, bool).take(numbers), "scalar_type", "is unknown, so the tensor's size is too")
    if (short := nbytes > sizes).any():
        row = int(short.argmax())
        reason = f"{keys.values[row]!r} is {layouts[numbers[row]]}, which takes {nbytes[row]} bytes"
        refuse(short, f"{layout_at}sizes", f"{reason}, but its segment has only {sizes[row]}")
    sizes = nbytes if name == "tensors" else sizes
    return _Rows(list(keys.values), offsets, sizes, segments.values, numbers, layouts)


def _layout_of(entry: Any, layout_at: str) -> TensorLayout | None:
    table = entry.tensor_layout if layout_at else entry
    if table is None:
        return None
    for field in ("sizes", "dim_order"):
        if is_absent(getattr(table, field)):
            raise DecodeError("is absent, and the runtime needs it", field)
    layout = TensorLayout.of(table)
    layout.check()
    return layout


def _join(tensors: _Rows, blobs: _Rows) -> _Rows:
    blobs = blobs._replace(layout_numbers=blobs.layout_numbers + len(tensors.layouts))
    columns = (np.concatenate(pair) for pair in zip(tensors[1:5], blobs[1:5], strict=True))
    return _Rows(tensors.keys + blobs.keys, *columns, tensors.layouts + blobs.layouts)  # type: ignore[arg-type,call-arg]


def encode_index(
    keys: Sequence[str],
    segments: Sequence[int],
    layouts: Sequence[TensorLayout | None],
    layout_numbers: Sequence[int],
    offsets: Sequence[int],
    sizes: Sequence[int],
) -> bytes:
    """The FlatBuffer for keys, each with the numbers of its segment and layout, and for those segments."""
    tables = [
        layout and current.TensorLayout(layout.scalar_type, list(layout.sizes), list(layout.dim_order))
        for layout in layouts
    ]
    tensor_layout = list(map(tables.__getitem__, layout_numbers))
    return current.FlatTensor(
        segments=from_columns(current.DataSegment, offset=offsets, size=sizes),
        named_data=from_columns(
            current.NamedData, key=keys, segment_index=segments, tensor_layout=tensor_layout
        ),
    ).to_bytes()
