"""Every rule of the format against every way in and out, so that no guard can go without a test failing."""

import dataclasses
import io
import json
import mmap
import re
import runpy
import sys
from bisect import bisect_left
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pytest
from flatbuffers import flexbuffers

import pyschema
from pyschema import DecodeError, EncodeError, Limits, TagOnly, UnknownMember
from pyschema.runtime import Int32, Wire, plan
from pyschema.runtime.binary.limits import MAX_BUFFER_SIZE
from pyschema.runtime.compiled import why_not_compiled
from pyschema.runtime.json.printer import Printer
from tests.support import load_text, need_module
from tests.support.rows import (
    HERE,
    PAYLOAD,
    ROW,
    ROW_OFFSET,
    VTABLE,
    entry_of,
    enveloped,
    ints,
    longs,
    mirror,
    one_row,
    patched,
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


# Buffers on their way in.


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
    "view": lambda data, limits: walk(Rows.view(data, limits=limits)),
    "writable view": lambda data, limits: walk(Rows.view(bytearray(data), writable=True, limits=limits)),
    "nested view": lambda data, limits: walk(Envelope.view(enveloped(data), limits=limits)),
}
BEYOND_COLUMNS = (".part", ".pair", ".names", ".letter", ".needy")

PLAIN = one_row(count=1)
EMPTY_TABLE = ints(-4) + b"\4\0\4\0"
OUTSIDE, PAST_END = "outside the", "runs past the end"
DAMAGE = {
    "table offset of 0": (patched(PLAIN, ROW_OFFSET, ints(0)), "", "an offset is 0"),
    "table outside": (patched(PLAIN, ROW_OFFSET, ints(PAYLOAD - ROW_OFFSET)), "", OUTSIDE),
    "table behind its offset": (patched(PLAIN, ROW_OFFSET, ints(-12)), "", OUTSIDE),
    "table misaligned": (patched(PLAIN, ROW_OFFSET, ints(ROW - ROW_OFFSET + 2)), "", "which is misaligned"),
    "vtable before the start": (patched(PLAIN, ROW, ints(ROW + 6)), "", "is outside the buffer"),
    "vtable after the end": (patched(PLAIN, ROW, ints(ROW - PAYLOAD)), "", "is outside the buffer"),
    "vtable misaligned": (patched(PLAIN, ROW, ints(63)), "", "is misaligned"),
    "vtable of odd size": (patched(PLAIN, VTABLE, b"\5\0"), "", "impossible size, 5"),
    "vtable of no size": (patched(PLAIN, VTABLE, b"\0\0"), "", "impossible size, 0"),
    "vtable too long": (patched(PLAIN, VTABLE, b"\x5a\0"), "", f"the vtable {PAST_END}"),
    "field misaligned": (patched(PLAIN, entry_of("count"), b"\6\0"), ".count", "the field is misaligned"),
    "field outside": (patched(PLAIN, entry_of("count"), b"\x18\0"), ".count", f"the field {PAST_END}"),
    "field half outside": (patched(PLAIN, entry_of("wide"), b"\x14\0"), ".wide", f"the field {PAST_END}"),
    "struct half outside": (patched(PLAIN, entry_of("pair"), b"\x14\0"), ".pair", f"the field {PAST_END}"),
    "required field": (one_row(EMPTY_TABLE, word=HERE), ".word.text", "required field is missing"),
    "required union": (one_row(EMPTY_TABLE, needy=HERE), ".needy.part", "required field is missing"),
    "child outside": (one_row(word=HERE), ".word", OUTSIDE),
    "string offset of 0": (one_row(name=0), ".name", "an offset is 0"),
    "string outside": (one_row(name=HERE), ".name", OUTSIDE),
    "string misaligned": (one_row(bytes(8), name=18), ".name", "which is misaligned"),
    "string too long": (one_row(ints(5) + b"abc\0", name=HERE), ".name", PAST_END),
    "string without NUL": (one_row(ints(3) + b"abcd", name=HERE), ".name", "NUL"),
    "string up to the end": (one_row(sized(b"abcd"), name=HERE), ".name", "NUL"),
    "string not UTF-8": (one_row(sized(b"ab\xff") + b"\0", name=HERE), ".name", "not valid UTF-8"),
    "list too long": (one_row(ints(2, 7), ints=HERE), ".ints", PAST_END),
    "list of 2**32 bytes": (one_row(ints(2**30, 7), ints=HERE), ".ints", PAST_END),
    "array too long": (one_row(ints(2, 7), array=HERE), ".array", PAST_END),
    "bytes too long": (one_row(ints(5, 7), raw=HERE), ".raw", PAST_END),
    "structs too long": (one_row(ints(1, 7), pairs=HERE), ".pairs", PAST_END),
    "string of a vector": (one_row(ints(1, 4), names=HERE), ".names[0]", OUTSIDE),
    "offset64 of a string": (one_row(ints(0, 0), far_name=2**32 + 16), ".far_name", OUTSIDE),
    "offset64 of a vector": (one_row(ints(0, 0), far_ints=2**32 + 16), ".far_ints", OUTSIDE),
    "offset64 that wraps": (one_row(ints(0, 0), far_ints=2**64 - 8), ".far_ints", OUTSIDE),
    "vector64 too long": (one_row(longs(2**32), long_ints=HERE), ".long_ints", PAST_END),
    "vector64 of 2**64 bytes": (one_row(longs(2**62), long_ints=HERE), ".long_ints", PAST_END),
    "vector64 negative": (one_row(longs(2**64 - 1), long_ints=HERE), ".long_ints", PAST_END),
    "union's table": (one_row(EMPTY_TABLE, part_type=1, part=HERE), ".part.text", "required field"),
    "union's struct": (one_row(ints(0), part_type=2, part=HERE), ".part", OUTSIDE),
    "union's string": (one_row(sized(b"abcd"), part_type=3, part=HERE), ".part", "NUL"),
    "union's unknown member": (one_row(part_type=9, part=HERE), ".part", OUTSIDE),
    "struct's tag alone": (one_row(part_type=2), ".part", "tag of a struct but no value"),
    "tags alone": (one_row(ints(0), parts_type=HERE), ".parts", "only its tags or only its values"),
    "values alone": (one_row(ints(0), parts=HERE), ".parts", "only its tags or only its values"),
    "fewer tags": (one_row(ints(0, 1, 0), parts_type=HERE, parts=12), ".parts", "0 tags for 1 values"),
    "member of a vector": (one_row(ints(1, 1, 1, 0), parts_type=HERE, parts=16), ".parts[0]", "offset is 0"),
    "FlexBuffer": (one_row(sized(b"\x09\x14\1"), flex=HERE), ".flex", "the FlexBuffer has an offset"),
    "nested buffer too short": (one_row(sized(ints(4, 0)), letter=HERE), ".letter", "too few"),
    "nested root outside": (one_row(sized(ints(12, 0, 0)) + EMPTY_TABLE, letter=HERE), ".letter", OUTSIDE),
}


@pytest.mark.parametrize(
    ("rule", "way"),
    [
        (rule, way)
        for rule, (_, path, _) in DAMAGE.items()
        for way in READERS
        if way != "columns" or not path.startswith(BEYOND_COLUMNS)
    ],
)
def test_damage_is_refused(rule, way):
    data, path, reason = DAMAGE[rule]
    assert_refused(DecodeError, path, reason, READERS[way], data, None)


@pytest.mark.parametrize("way", READERS)
def test_a_sound_buffer_is_read_up_to_the_depth_limit(way):
    levels = way.startswith("nested")
    data = Rows([Row(name="a", next=Row(next=Row()), long_ints=[1], parts=[Word("b")])]).to_bytes()
    READERS[way](data, Limits(depth=4 + levels))
    assert_refused(DecodeError, ".next.next", "Limits(depth=", READERS[way], data, Limits(depth=3 + levels))


LONG = sized(b"x" * 4000) + bytes(4)
NUMBERS = ints(1000) + bytes(4000)
SHARED = {
    "string": one_row(LONG, repeats=50, name=HERE),
    "bytes": one_row(LONG, repeats=50, raw=HERE),
    "list": one_row(NUMBERS, repeats=50, ints=HERE),
    "array": one_row(NUMBERS, repeats=50, array=HERE),
    "FlexBuffer": one_row(sized(bytes(98) + b"\4\1"), repeats=50, flex=HERE),
    "union's string": one_row(LONG, repeats=50, part_type=3, part=HERE),
    "unions": one_row(NUMBERS, repeats=50, parts_type=HERE, parts=HERE),
}


@pytest.mark.parametrize(
    ("rule", "way"),
    [(rule, way) for rule in SHARED for way in WHOLE_READERS if way != "columns" or "union" not in rule],
)
def test_what_is_shared_is_charged_at_each_use(rule, way):
    unshared = one_row(repeats=50, count=1)
    rows_alone = least_budget(way, unshared)
    assert not is_read(way, SHARED[rule], rows_alone + 15_000)
    assert is_read(way, SHARED[rule], 10**8)


@pytest.mark.parametrize("way", ["bytes", "mapped", "materialize"])
@pytest.mark.parametrize(
    ("data", "more"),
    [
        (one_row(LONG, name=HERE), 4000),
        (one_row(LONG, raw=HERE), 4000),
        (one_row(sized(b"x" * 100) + bytes(4), part_type=3, part=HERE), 100),
        (one_row(ints(0, 0), part_type=2, part=HERE), 50),
        (one_row(ints(PAYLOAD - VTABLE), next=HERE), 1000),
        (patched(one_row(bytes(4000)), VTABLE, b"\xa0\x0f"), 3900),
    ],
    ids=["string", "bytes", "union's string", "union's struct", "wide table", "long vtable"],
)
def test_the_first_use_is_charged_too(data, more, way):
    row_alone = least_budget(way, PLAIN)
    assert not is_read(way, data, row_alone + more - 1)


def test_a_column_of_short_strings_is_charged():
    rows_alone = least_budget("columns", one_row(repeats=50))
    assert not is_read("columns", one_row(sized(b"") + bytes(4), repeats=50, name=HERE), rows_alone + 1000)


@pytest.mark.parametrize(
    "payload", [ints(1, 4, 0, 0), ints(-8, 0) + b"\6\0\x08\0\4\0\0\0"], ids=["vector of strings", "table"]
)
def test_looking_for_the_end_of_newer_data_is_charged(payload):
    without = one_row(payload + b"data", unknown=1)
    budget = least_budget("bytes", without)
    assert not is_read("bytes", one_row(payload + b"data", unknown=HERE), budget)


@pytest.mark.parametrize(
    "data",
    [
        Rows().to_bytes(),
        one_row(ints(2, 7, 7), ints=HERE),
        one_row(sized(b"abcd") + bytes(4), name=HERE),
        one_row(ints(7, 7), part_type=2, part=HERE),
        one_row(count=1, unknown=2**63),
        one_row(b"\4\0\4\0" + ints(4), next=20),
    ],
    ids=["vtable", "vector", "string", "struct", "newer field", "table"],
)
def test_a_buffer_ends_after_the_last_thing_in_it(data):
    assert pyschema.buffer_end(Rows, data + b"more data") == len(data)


def least_budget(way, data):
    return bisect_left(range(10**6), True, key=lambda budget: is_read(way, data, budget))


def is_read(way, data, budget):
    try:
        WHOLE_READERS[way](data, Limits(decoded_bytes=budget))
    except DecodeError as error:
        assert "Limits(decoded_bytes=" in error.reason
        return False
    return True


@pytest.mark.parametrize("way", WHOLE_READERS)
def test_a_shared_table_is_counted_at_each_use(way):
    WHOLE_READERS[way](one_row(repeats=50), Limits(tables=52))
    with pytest.raises(DecodeError, match=r"Limits\(tables="):
        WHOLE_READERS[way](one_row(repeats=50), Limits(tables=49))


@pytest.mark.parametrize(
    "read", [Rows.from_bytes, Rows.view, lambda *a, **k: pyschema.buffer_end(Rows, *a, **k)]
)
@pytest.mark.parametrize(
    ("data", "size_prefixed", "reason"),
    [
        (PLAIN[:11], False, "11 bytes are too few"),
        (patched(PLAIN, 4, b"ELSE"), False, "expected the file identifier 'ROWS'"),
        (patched(PLAIN, 0, ints(PAYLOAD)), False, OUTSIDE),
        (sized(PLAIN), False, "has a size prefix"),
        (PLAIN, True, "has no size prefix"),
        (sized(PLAIN)[:-1], True, "the size prefix says 120 bytes, but 119"),
        (ints(8) + PLAIN, True, "the size prefix says 8 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_start_is_refused(read, data, size_prefixed, reason):
    with pytest.raises(DecodeError, match=reason) as caught:
        read(data, size_prefixed=size_prefixed)
    assert caught.value.path == "Rows"


@pytest.mark.parametrize("source", [bytes, io.BytesIO])
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\1\0", "2 of the 4 bytes of its size prefix"),
        (sized(PLAIN)[:-1], "is cut off: its size prefix says 120 bytes, but 119 follow"),
        (sized(PLAIN[:8]), "has a size prefix of 8 bytes, too few"),
        (sized(PLAIN * 2), "more than the 200 allowed"),
        (sized(patched(PLAIN, 4, b"ELSE")), "'ROWS' or 'MORE', found 'ELSE'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused(source, data, reason):
    other = load_text('table More {} root_type More; file_identifier "MORE";').root
    with pytest.raises(DecodeError, match=reason) as caught:
        list(pyschema.read_stream(source(sized(PLAIN) + data), Rows, other, max_size=200))
    assert "message 1" in caught.value.reason


def test_too_few_bytes_have_no_identifier():
    with pytest.raises(DecodeError, match="too few"):
        pyschema.identify(PLAIN[:7], Rows)


# Values on their way out.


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
BAD_VALUES = BAD_NUMBERS | {
    "string for a vector": ({"names": "ab"}, ".names", "expected a list"),
    "no string": ({"name": b"a"}, ".name", "expected a str"),
    "surrogate": ({"name": "\ud800"}, ".name", "lone surrogate"),
    "string of a vector": ({"names": ["a", None]}, ".names[1]", "expected a str"),
    "no table": ({"word": Row()}, ".word", "expected Word"),
    "no nested table": ({"letter": Row()}, ".letter", "expected Word"),
    "required field": ({"word": Word(None)}, ".word.text", "required field is missing"),
    "required union": ({"needy": Needy(None)}, ".needy.part", "required field is missing"),
    "required union's tag alone": ({"needy": Needy(TagOnly(1))}, ".needy.part", "required field is missing"),
    "no member": ({"part": Row()}, ".part", "expected one of Word, Pair, Note"),
    "no member in a vector": ({"parts": [None, "a"]}, ".parts[1]", "expected one of"),
    "struct's tag alone": ({"part": TagOnly(2)}, ".part", "found TagOnly"),
    "tag alone in a vector": ({"parts": [TagOnly(1)]}, ".parts[0]", "found TagOnly"),
}


@pytest.mark.parametrize("way", WRITERS)
@pytest.mark.parametrize("rule", BAD_VALUES)
def test_a_bad_value_is_refused(rule, way):
    fields, path, reason = BAD_VALUES[rule]
    assert_refused(EncodeError, path, reason, WRITERS[way], Row(**fields))


@pytest.mark.parametrize("way", WRITERS)
def test_depth_and_cycles_are_refused(way):
    row, depth = Row(next=Row()), 2 + (way == "nested")
    WRITERS[way](row, limits=Limits(depth=depth + 1))
    assert_refused(
        EncodeError, ".next", "Limits(depth=", lambda: WRITERS[way](row, limits=Limits(depth=depth))
    )
    row.next.next = row.next
    assert_refused(EncodeError, ".next.next", "contains itself", WRITERS[way], row)


def through_json(row):
    return Row.from_json(row.to_json())


@pytest.mark.parametrize("way", BINARY_WRITERS)
@pytest.mark.parametrize("copy", [lambda row: row, through_json], ids=["itself", "through JSON"])
@pytest.mark.parametrize(
    ("fields", "path", "switch"),
    [
        ({"next": Rows.from_bytes(one_row(unknown=1)).rows[0]}, ".next", "drop_unknown"),
        ({"part": UnknownMember(9)}, ".part", "drop_unknown"),
        ({"parts": [UnknownMember(9)]}, ".parts[0]", "drop_unknown"),
        ({"next": Row.from_bytes(Row().to_bytes() + b"more")}, ".next", "drop_trailing"),
    ],
)
def test_a_loss_needs_its_switch(fields, path, switch, copy, way):
    row = copy(Row(**fields))
    assert_refused(EncodeError, path, f"{switch}=True", BINARY_WRITERS[way], row)
    assert BINARY_WRITERS[way](row, **{switch: True})


@pytest.mark.parametrize("way", ["JSON", "dict"])
@pytest.mark.parametrize(
    "fields", [{"name": "x" * 999}, {"raw": bytes(999)}, {"part": mirror["Note"]("x" * 999)}]
)
def test_json_has_a_budget_for_what_is_shared(fields, way):
    row = Row(**fields, next=Row(**fields))
    with pytest.raises(EncodeError, match=r"Limits\(decoded_bytes="):
        WRITERS[way](row, limits=Limits(decoded_bytes=500))


@pytest.mark.parametrize("way", BINARY_WRITERS)
def test_a_buffer_over_two_gibibytes_is_refused_where_it_gets_too_large(way):
    gibibyte = np.zeros(2**30, np.uint8)  # Its pages are never touched.
    assert_refused(
        EncodeError,
        ".raw",
        "2 GiB",
        BINARY_WRITERS[way],
        Row(raw=gibibyte, next=Row(raw=gibibyte)),
    )


@pytest.mark.parametrize(("last", "path"), [({"ints": [1] * 400}, "ints"), ({"rest": [{}] * 150}, "rest")])
def test_small_things_count_towards_the_largest_size(last, path):
    T = load_text("table T { first: [ubyte]; ints: [int]; rest: [T]; }")["T"]
    table = T.from_dict(last)
    table.first = np.zeros(MAX_BUFFER_SIZE - 1000, np.uint8)
    with pytest.raises(EncodeError, match=rf"^T\.{path}.*2 GiB"):
        table.to_bytes()


def test_padding_counts_towards_the_largest_size():
    holder = load_text("table T { a: [ubyte]; }")["T"](np.zeros(MAX_BUFFER_SIZE - 2**20, np.uint8))
    with pytest.raises(EncodeError, match="2 GiB"):
        holder.to_bytes(force_align={"T.a": 2**24})


@pytest.mark.parametrize(
    ("schema", "value", "options", "reason"),
    [
        ("table T { v: [int]; }", [1], {"force_align": 12}, "12 is not a power of two"),
        ("table T { v: [int]; }", [1], {"force_align": {"T.w": 16}}, "'T.w' is no vector"),
        ("struct S { a: [long:8192]; } table T { s: S; }", {"a": [0] * 8192}, {}, "a vtable reaches 65535"),
    ],
    ids=["caller's alignment", "no such vector", "wide table"],
)
def test_a_layout_that_the_format_lacks_is_refused(schema, value, options, reason):
    table = load_text(schema)["T"].from_dict({"s" if isinstance(value, dict) else "v": value})
    with pytest.raises(EncodeError, match=reason):
        table.to_bytes(**options)


def test_an_alignment_that_only_a_class_can_declare_is_refused():
    @dataclasses.dataclass
    class Odd(pyschema.Table):
        v: Annotated[list[Int32], Wire(force_align=12)]

    with pytest.raises(EncodeError, match="12, is not a power of two"):
        Odd([1]).to_bytes()


def flexbuffer(levels, width, innermost):
    """Vectors that each hold the one before `width` times. The root holds them all, the innermost first."""
    builder = flexbuffers.Builder()
    with builder.Vector():
        builder.Add(innermost)
        for _ in range(levels):
            last = builder.LastValue
            with builder.Vector():
                for _ in range(width):
                    builder.ReuseValue(last)
    return bytes(builder.Finish())


@pytest.mark.parametrize(
    "data",
    [
        flexbuffer(14, 2, 1),
        flexbuffer(1, 900, "x" * 9000),
        flexbuffer(70, 1, 1),
        flexbuffers.Dumps({"$blob": "AA=="}),
    ],
    ids=["shared vectors", "shared text", "depth by sharing", "reserved key"],
)
def test_a_flexbuffer_that_json_cannot_spell_is_kept_as_bytes(data):
    text = Row(flex=bytes(data)).to_json()
    assert list(json.loads(text)["flex"]) == ["$flexbuffer"]
    assert Row.from_json(text).flex == data


def test_a_big_endian_machine_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "byteorder", "big")
    with pytest.raises(pyschema.Error, match="little-endian"):
        runpy.run_path(plan.__file__)


# Assignments in place.

STORED = Row(1, 1, True, 1.0, 1.0, 1, Pair(1, [1, 2]), "a", ints=[1], array=[1], raw=b"a", names=["a"])
STORED.pairs, STORED.ranks, STORED.flex = [STORED.pair], [Rank(1), Rank(2)], b"\1\4\1"
BAD_ASSIGNMENTS = BAD_NUMBERS | {
    "string": ({"name": "b"}, ".name", "only numbers"),
    "not stored": ({"far_ints": [1]}, ".far_ints", "does not store this field"),
    "length": ({"ints": [1, 2]}, ".ints", "a length cannot change"),
    "order": ({"ranks": [Rank(2), Rank(1)]}, ".ranks", "unsorted"),
}


@pytest.fixture
def editable():
    """A writable view of `STORED`, which the test must leave as it was."""
    data = bytearray(Rows([STORED]).to_bytes())
    yield Rows.view(data, writable=True).rows[0]
    assert data == Rows([STORED]).to_bytes()


@pytest.mark.parametrize("rule", BAD_ASSIGNMENTS)
def test_a_bad_assignment_is_refused(editable, rule):
    fields, path, reason = BAD_ASSIGNMENTS[rule]
    assert_refused(EncodeError, path, reason, setattr, editable, *fields, *fields.values())


def test_a_bad_assignment_to_an_element_is_refused(editable):
    assert_refused(EncodeError, ".names", "only numbers", editable.names.__setitem__, 0, "b")
    assert_refused(EncodeError, ".ranks", "length cannot", editable.ranks.__setitem__, slice(2), [Rank(1)])
    assert_refused(EncodeError, ".ranks[0]", "unsorted", editable.ranks.__setitem__, 0, Rank(3))
    assert_refused(EncodeError, ".ranks[0].place", "unsorted", setattr, editable.ranks[0], "place", 3)
    with pytest.raises(IndexError, match="index 2 is out of range for 2 elements"):
        editable.ranks[2] = Rank(3)
    with pytest.raises(AttributeError, match="no field 'cuont'"):
        editable.cuont = 2


def test_only_a_writable_view_of_writable_memory_is_assigned_to():
    data = Rows([STORED]).to_bytes()
    row = Rows.view(bytearray(data)).rows[0]
    with pytest.raises(AttributeError, match="writable=True"):
        row.count = 2
    with pytest.raises(TypeError, match="writable=True"):
        row.ranks[0] = Rank(1)
    with pytest.raises(TypeError, match="pass a bytearray"):
        Rows.view(data, writable=True)


def test_a_lookup_needs_a_key_of_the_right_type(editable):
    with pytest.raises(TypeError, match="Pair has no key field"):
        pyschema.lookup(editable.pairs, 1)
    with pytest.raises(TypeError, match=r"Rank\.place is of type int32"):
        pyschema.lookup(editable.ranks, "1")


# JSON and dicts on their way in.

PARSERS = {
    "JSON": lambda row, **options: Rows.from_json(json.dumps({"rows": [row]}), **options),
    "dict": lambda row, **options: Rows.from_dict({"rows": [row]}, **options),
    "nested": lambda row, **options: Envelope.from_dict({"inner": {"rows": [row]}}, **options),
}
TOO_DEEP_FLEX = json.loads("[" * 65 + "]" * 65)
BAD_DATA = {
    "no object": (1, "", "expected an object"),
    "short positional list": ([1], "", "a list of all"),
    "unknown key": ({"cuont": 1}, "", "did you mean `count`"),
    "misspelt required key": ({"word": {"txet": "a"}}, ".word", "did you mean `text`"),
    "required field": ({"word": {}}, ".word.text", "required field is missing"),
    "struct's field": ({"pair": {"small": 1}}, ".pair.cells", "required field is missing"),
    "fixed array": ({"pair": {"small": 1, "cells": [1]}}, ".pair.cells", "expected 2 elements"),
    "integer too large": ({"count": 2**31}, ".count", "out of range"),
    "float for an integer": ({"count": 1.5}, ".count", "expected an integer, found the number"),
    "bool for an integer": ({"count": True}, ".count", "expected an integer, found true"),
    "name for an integer": ({"count": "Warm"}, ".count", "expected an integer"),
    "bool for a float": ({"exact": True}, ".exact", "expected a number"),
    "text for a float": ({"exact": "many"}, ".exact", "found `many`"),
    "float for a bool": ({"on": 0.5}, ".on", "expected true or false"),
    "text for a bool": ({"on": "perhaps"}, ".on", "found `perhaps`"),
    "enum's member": ({"tint": "Hot"}, ".tint", "Tint has no member `Hot`"),
    "no string": ({"name": 1}, ".name", "expected a string"),
    "surrogate": ({"name": "\ud800"}, ".name", "surrogate without its pair"),
    "string not UTF-8": ({"name": "\udcff"}, ".name", "not valid UTF-8"),
    "no list": ({"ints": "12"}, ".ints", "expected a list"),
    "byte too large": ({"raw": [1, 256]}, ".raw[1]", "out of range"),
    "tag's name": ({"part_type": "Hot", "part": {}}, ".part", "in `part_type`: Part has no member `Hot`"),
    "tag's number": ({"part_type": 9, "part": {}}, ".part", "no member with tag 9"),
    "value alone": ({"part": {}}, ".part", "`part_type` is missing"),
    "struct's tag alone": ({"part_type": "Pair"}, ".part", "tag of a struct but no value"),
    "required union": ({"needy": {"part_type": "Word"}}, ".needy.part", "required field is missing"),
    "fewer tags": ({"parts": [{}]}, ".parts", "0 tags for 1 values"),
    "member of a vector": ({"parts_type": ["Word"], "parts": [{}]}, ".parts[0].text", "required field"),
    "nested table": ({"letter": {}}, ".letter.text", "required field is missing"),
    "nested bytes lose data": ({"sealed": {"text": "", "$unknown": True}}, ".sealed", "drop_unknown"),
    "FlexBuffer's integer": ({"flex": {"a": [2**64]}}, ".flex.a[0]", "does not fit 64 bits"),
    "FlexBuffer's key": ({"flex": {"a\0": 1}}, ".flex", "cannot hold a NUL"),
    "FlexBuffer's depth": ({"flex": TOO_DEEP_FLEX}, ".flex" + "[0]" * 64, "more than 64 deep"),
    "FlexBuffer's bytes": ({"flex": {"$flexbuffer": "CRQB"}}, ".flex", "the FlexBuffer has an offset"),
    "mark of newer data": ({"$unknown": False}, ".$unknown", "expected true"),
    "notes": ({"$schema": 1}, ".$schema", "expected a string"),
    "note of bytes": ({"flex": 1, "$schema": "pyschema: flex=?"}, ".flex", "is damaged"),
    "note of trailing bytes": ({"$schema": "pyschema: $trailing=x"}, ".$schema", "is damaged"),
}


@pytest.mark.parametrize("way", PARSERS)
@pytest.mark.parametrize("rule", BAD_DATA)
def test_bad_data_is_refused(rule, way):
    row, path, reason = BAD_DATA[rule]
    assert_refused(DecodeError, path, reason, PARSERS[way], row)


@pytest.mark.parametrize("way", PARSERS)
def test_data_is_read_up_to_the_depth_limit(way):
    row, depth = {"next": {}}, 2 + (way == "nested")
    PARSERS[way](row, limits=Limits(depth=depth + 1))
    assert_refused(
        DecodeError, ".next", "Limits(depth=", lambda: PARSERS[way](row, limits=Limits(depth=depth))
    )


@pytest.mark.parametrize(
    ("row", "path", "reason"),
    [
        ({"raw": np.array([1])}, ".raw", "ambiguous as bytes"),
        ({"flex": b"\x09\x14\1"}, ".flex", "FlexBuffer"),
        ({"flex": {1, 2}}, ".flex", "expected a JSON value"),
    ],
)
def test_what_only_a_dict_can_hold_is_refused(row, path, reason):
    assert_refused(DecodeError, path, reason, PARSERS["dict"], row)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "expected JSON as str or bytes"),
        ("[[]]", "expected an object, found a list"),
        ("{} {}", "column 4: expected the end of the text"),
        ("{a: 1, a: 2}", "the key `a` is given twice"),
        ("{a: 1 b: 2}", "expected `,` or `}`"),
        ("{a 1}", "expected a key and `:`"),
        ("{a: ?}", "expected a value"),
        ('{a: "b\n"}', "a string that does not end"),
        (r'{a: "\q"}', "column 5: "),
        ("{a: rad(1}", "expected `)`"),
        ("{a: nope(1)}", "column 5: "),
        ("[" * 5000, "column 458: tables nest more than 128 deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_text_is_refused(text, reason):
    with pytest.raises(DecodeError, match=re.escape(reason)):
        Rows.from_json(text)


@pytest.mark.parametrize("way", ["bytes", "materialize"])
def test_depth_beyond_pythons_stack_is_an_error(way):
    """The source meets the recursion limit first, and compiled code the cap on depth."""
    links = b"".join(ints(PAYLOAD - VTABLE + 12 * n, 0, 4) for n in range(2000))
    with pytest.raises(DecodeError, match="recursion"):
        READERS[way](one_row(links, next=HERE), Limits(depth=10**6))


@pytest.mark.parametrize("start", ["[", "{next:"])
def test_text_beyond_pythons_stack_is_an_error(start):
    with pytest.raises(DecodeError, match="recursion"):
        Rows.from_json(start * 5000, limits=Limits(depth=10**6))


@pytest.mark.skipif(not why_not_compiled, reason="compiled code has no recursion limit")
def test_printing_beyond_pythons_stack_is_an_error():
    nested = []
    for _ in range(sys.getrecursionlimit()):
        nested = [nested]
    with pytest.raises(EncodeError, match="recursion limit"):
        Printer(None, None, False, True).print(nested)
