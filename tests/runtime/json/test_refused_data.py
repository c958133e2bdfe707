"""Bad JSON and dicts are refused, with the place and the cause."""

import json
import re
import sys

import numpy as np
import pytest

from pyschema import DecodeError, EncodeError, Limits
from pyschema.runtime.compiled import why_not_compiled
from pyschema.runtime.json.printer import Printer
from tests.support.ways import Envelope, Rows, assert_refused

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
