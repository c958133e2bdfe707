"""What gatherers hold becomes Arrow's arrays here, so this module decides the types of the columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, assert_never

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pyschema.runtime.columns.gathering import Gatherer
from pyschema.runtime.columns.picking import PLACEHOLDER, ColumnsError
from pyschema.runtime.json.spelling import spell_unlisted
from pyschema.runtime.plan.arrays import DTYPES
from pyschema.runtime.plan.kinds import exact
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Real
from pyschema.runtime.plan.reach import parts_of
from pyschema.runtime.plan.records import StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import BytesVector, FixedArray, NestedBuffer, Vector


class ArrowArrays:
    """Makes the batches of one reader. An enum's dictionary only grows, so an index keeps its meaning."""

    def __init__(self, allow_non_utf8: bool) -> None:
        self._text_type = pa.binary() if allow_non_utf8 else pa.string()
        self._names: dict[Gatherer, dict[int, str]] = {}

    def batch(self, row: Gatherer, count: int, columns: dict[str, list[Gatherer]] | None) -> Any:
        if columns is None:
            return pa.RecordBatch.from_struct_array(self._array(row, count, ()))
        return pa.record_batch({name: self._array(row, count, way[1:]) for name, way in columns.items()})

    def _array(
        self, gatherer: Gatherer, count: int, path: Sequence[Gatherer], raw: NDArray[np.uint8] | None = None
    ) -> Any:
        """Return the `count` values of a gatherer, or the part of each that `path` leads to.

        What lies in a struct is not gathered by itself, so it is handed its bytes as `raw`. A gatherer may
        also hold the start of a damaged row, which is left out.
        """
        kind = exact(gatherer.kind)
        if raw is None:
            raw = np.frombuffer(gatherer.data.getvalue(), np.uint8)
            raw = raw[: count * kind.size] if kind.is_inline else raw
        if isinstance(kind, Boolean):
            return pa.array(raw != 0)
        if isinstance(kind, Integer | Real | Enumeration):
            numbers = pa.array(raw.view(DTYPES[kind.code]))
            return self._named(gatherer, kind, numbers) if isinstance(kind, Enumeration) else numbers
        if isinstance(kind, Text):
            return _strings(self._text_type, _offsets(gatherer, count), raw)
        if isinstance(kind, BytesVector):
            return _strings(pa.binary(), _offsets(gatherer, count), gatherer.children[0].data.getvalue())
        if isinstance(kind, NestedBuffer):
            return self._array(gatherer.children[0], count, path[1:])
        if isinstance(kind, FixedArray):  # Parquet cannot hold a list of fixed size under a null.
            elements = self._array(gatherer.children[0], count * kind.length, path[1:], raw)
            starts = pa.array(np.arange(count + 1) * kind.length, pa.int32())
            return pa.ListArray.from_arrays(starts, elements)
        if isinstance(kind, Vector):
            offsets = _offsets(gatherer, count)
            elements = self._part(gatherer.children[0], int(offsets[-1]), path[1:])
            return pa.ListArray.from_arrays(offsets, elements)
        if not isinstance(kind, TablePlan | StructPlan | UnionPlan):
            assert_never(kind)
        parts = {}
        for child in path[:1] or [gatherer.members[name] for name in parts_of(kind)]:
            if isinstance(kind, StructPlan):
                assert child.field is not None
                own = raw.reshape(count, kind.size)[:, child.field.offset :][:, : child.kind.size]
                parts[child.name] = self._array(child, count, path[1:], own.ravel())
            elif isinstance(kind, UnionPlan):
                is_chosen = raw.view(DTYPES[kind.integer.code])[:count] == kind.numbers[child.name]
                parts[child.name] = self._part(child, count, path[1:], is_chosen)
            else:
                parts[child.name] = self._part(child, count, path[1:])
        if path:
            return parts[path[0].name]
        parts = parts or {PLACEHOLDER: pa.array(np.ones(count, bool))}
        return pa.StructArray.from_arrays(list(parts.values()), list(parts))

    def _part(
        self, gatherer: Gatherer, count: int, path: Sequence[Gatherer], present: NDArray[Any] | None = None
    ) -> Any:
        """Return an element for each of the parent's `count` values, null where one lacks this part."""
        if present is None:
            present = np.frombuffer(gatherer.present.getvalue(), bool)[:count]
        if present.all():
            return self._array(gatherer, count, path)
        values = self._array(gatherer, int(np.count_nonzero(present)), path)
        return values.take(pa.array(present.cumsum() - 1, mask=~present))

    def _named(self, gatherer: Gatherer, kind: Enumeration, numbers: Any) -> Any:
        names = self._names.setdefault(gatherer, dict(sorted(kind.names.items())))
        for number in numbers.unique().to_pylist():
            if number not in names:
                names[number] = str(spell_unlisted(kind, number))
        indices = pc.index_in(numbers, pa.array(list(names), numbers.type))
        return pa.DictionaryArray.from_arrays(indices, pa.array(list(names.values()), pa.string()))


def _strings(arrow_type: object, offsets: NDArray[np.int32], data: object) -> Any:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(arrow_type, len(offsets) - 1, buffers)


def _offsets(gatherer: Gatherer, count: int) -> NDArray[np.int32]:
    ends = np.frombuffer(bytes(8) + gatherer.lengths.getvalue(), np.int64, count + 1).cumsum()
    if ends[-1] >= 2**31:
        raise ColumnsError(f"`{gatherer.name}` passes 2 GiB in one batch; leave it out with columns=[...]")
    return ends.astype(np.int32)
