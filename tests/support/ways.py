"""The ways in which a row is read and written, so that each rule can be tried against all of them."""

import dataclasses
import io
import mmap
import re
from collections.abc import Sequence

import numpy as np
import pytest

import pyschema
from pyschema.runtime.binary.buffer import open_buffer
from pyschema.runtime.binary.walk import Walk
from pyschema.runtime.plan.planner import plan_of
from tests.support import need_module
from tests.support.rows import (
    enveloped,
    mirror,
    one_row,
    sized,
)

Rows, Row, Word, Needy, Pair, Rank, Envelope = (
    mirror[name] for name in ("Rows", "Row", "Word", "Needy", "Pair", "Rank", "Envelope")
)


def assert_refused(error, path, reason, job, *args):
    """`path` is the way from the first row to the fault."""
    with pytest.raises(error, match=re.escape(reason)) as caught:
        job(*args)
    assert caught.value.path.removeprefix("Envelope.inner").removeprefix("Rows") == f".rows[0]{path}"


def walk(part):
    """Ask a view for everything, one field at a time."""
    if dataclasses.is_dataclass(part):
        for field in dataclasses.fields(part):
            walk(getattr(part, field.name))
    elif isinstance(part, Sequence) and not isinstance(part, str | bytes | memoryview):
        for item in part:
            walk(item)


def read_mapped(data, limits):
    with mmap.mmap(-1, len(data)) as mapped:
        mapped.write(data)
        Rows.from_bytes(mapped, limits=limits)


def read_columns(data, limits):
    paths = ["count", "wide", "name", "word", "word.text", "next.next.count", "ints", "array", "raw", "flex"]
    pyschema.read_columns(Rows.view(data, limits=limits).rows, *paths, "far_name", "far_ints", "long_ints")


def read_arrow(data, limits):
    need_module("pyarrow")
    paths = [field.name for field in dataclasses.fields(Row) if field.name != "next"]
    options = {"rows": "rows", "drop_unknown": True, "drop_trailing": True, "limits": limits}
    pyschema.to_arrow([data], Rows, [*paths, "next.next.count"], **options).read_all()


WHOLE_READERS = {
    "bytes": lambda data, limits: Rows.from_bytes(data, limits=limits),
    "mapped": read_mapped,
    "prefixed": lambda data, limits: Rows.from_bytes(
        sized(data) + bytes(4096), size_prefixed=True, limits=limits
    ),
    "stream": lambda data, limits: next(pyschema.read_stream(io.BytesIO(sized(data)), Rows, limits=limits)),
    "nested": lambda data, limits: Envelope.from_bytes(enveloped(data), limits=limits),
    "materialize": lambda data, limits: pyschema.materialize(Rows.view(data, limits=limits).rows),
    "columns": read_columns,
    "arrow": read_arrow,
}
READERS = WHOLE_READERS | {
    "walk": lambda data, limits: Walk().through(open_buffer(data, limits, False), plan_of(Rows), False),
    "view": lambda data, limits: walk(Rows.view(data, limits=limits)),
    "writable view": lambda data, limits: walk(Rows.view(bytearray(data), writable=True, limits=limits)),
    "nested view": lambda data, limits: walk(Envelope.view(enveloped(data), limits=limits)),
}
PLAIN = one_row(count=1)


def as_columns(row):
    columns = {field.name: [getattr(row, field.name)] for field in dataclasses.fields(row)}
    return Rows(pyschema.from_columns(Row, **columns))


BINARY_WRITERS = {
    "bytes": lambda row, **options: Rows([row]).to_bytes(**options),
    "nested": lambda row, **options: Envelope(Rows([row])).to_bytes(**options),
    "columns": lambda row, **options: as_columns(row).to_bytes(**options),
}
WRITERS = BINARY_WRITERS | {
    "JSON": lambda row, **options: Rows([row]).to_json(**options),
    "dict": lambda row, **options: Rows([row]).to_dict(**options),
    "columns as JSON": lambda row, **options: as_columns(row).to_json(**options),
}
BAD_NUMBERS = {
    "integer too large": ({"count": 2**31}, ".count", "out of range for int32"),
    "integer too small": ({"wide": -(2**63) - 1}, ".wide", "out of range for int64"),
    "float for an integer": ({"count": 1.0}, ".count", "expected an integer"),
    "None for a number": ({"count": None}, ".count", "found None"),
    "masked": ({"count": np.ma.array(1, mask=True)}, ".count", "masked"),
    "masked float": ({"exact": np.ma.masked}, ".exact", "masked elements"),
    "bool": ({"on": 2}, ".on", "expected a bool"),
    "float32 too large": ({"ratio": 1e39}, ".ratio", "out of range for float32"),
    "double too large": ({"exact": 10**400}, ".exact", "out of range for float64"),
    "text for a float": ({"exact": "1"}, ".exact", "expected a number"),
    "another enum": ({"tint": mirror["Size"].Small}, ".tint", "expected Tint"),
    "enum too large": ({"tint": 128}, ".tint", "out of range"),
    "no struct": ({"pair": Rank(1)}, ".pair", "expected Pair"),
    "struct's field": ({"pair": Pair(128, [1, 2])}, ".pair.small", "out of range"),
    "fixed array": ({"pair": Pair(1, [1])}, ".pair.cells", "exactly 2 elements"),
    "list's element": ({"ints": [2**31]}, ".ints[0]", "out of range"),
    "array's element": ({"array": np.array([2**31])}, ".array[0]", "out of range"),
    "set for a vector": ({"ints": {1}}, ".ints", "expected a list"),
    "wide numbers as bytes": ({"raw": np.array([1])}, ".raw", "ambiguous as bytes"),
    "struct of a vector": ({"pairs": [None]}, ".pairs[0]", "expected Pair"),
    "FlexBuffer": ({"flex": b"\x09\x14\1"}, ".flex", "no FlexBuffer"),
}
