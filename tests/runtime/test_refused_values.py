"""What cannot be written is refused by every writer, which names its place."""

import dataclasses
import json
from typing import Annotated

import numpy as np
import pytest
from flatbuffers import flexbuffers

import pyschema
from pyschema import EncodeError, Limits, TagOnly, UnknownMember
from pyschema.runtime import Int32, Wire
from pyschema.runtime.binary.limits import MAX_BUFFER_SIZE
from tests.support import load_text
from tests.support.rows import (
    mirror,
    one_row,
)
from tests.support.ways import (
    BAD_NUMBERS,
    BINARY_WRITERS,
    WRITERS,
    Needy,
    Row,
    Rows,
    Word,
    assert_refused,
)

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
