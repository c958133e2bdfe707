import array
import enum
import json
import random
import re
import subprocess
import sys

import numpy as np
import pytest

import pyschema
from pyschema.flatc import run_flatc
from pyschema.schema import DataSegment, Program
from tests.support import load_text
from tests.support.zoo import SCHEMA, random_item, zoo


def again(value, **options):
    return type(value).from_bytes(value.to_bytes(**options))


def refusal(value, **options):
    with pytest.raises(pyschema.EncodeError) as caught:
        value.to_bytes(**options)
    return str(caught.value)


def test_flatc_reads_what_we_write(tmp_path):
    z = zoo()
    value = z.Item(
        big=2**64 - 1,
        maybe=0,
        name="café",
        grid=z.Grid([1, 2, 3], [z.Pair(1, 0.5), z.Pair(-1, 2.0)], z.Tint.Cool, True),
        part=z.Twin(-5),
        words=[z.Word("pear", 1), z.Word("Zest", 2)],
        parts=[z.Note("hi"), z.Pair(3, 1.5)],
        letter=z.Leaf(9),
    )
    (tmp_path / "item.bin").write_bytes(value.to_bytes())
    run_flatc(["--json", "--strict-json", "-o", str(tmp_path), str(SCHEMA), "--", str(tmp_path / "item.bin")])
    printed = json.loads((tmp_path / "item.json").read_text("utf-8"))
    pairs = [{"small": 1, "wide": 0.5}, {"small": -1, "wide": 2.0}]
    assert {name: value for name, value in printed.items() if value != []} == {
        "big": 2**64 - 1,
        "maybe": 0,
        "name": "café",
        "locale": "en",
        "grid": {"cells": [1, 2, 3], "pairs": pairs, "tint": "Cool", "on": True},
        "part_type": "Twin",
        "part": {"n": -5},
        "words": [{"text": "Zest", "page": 2}, {"text": "pear", "page": 1}],
        "parts_type": ["Note", "Pair"],
        "parts": ["hi", {"small": 3, "wide": 1.5}],
        "letter": {"n": 9},
    }


@pytest.mark.parametrize("seed", range(30))
def test_values_come_back_and_bytes_are_stable(seed):
    value = random_item(random.Random(seed))
    data = value.to_bytes()
    assert again(value) == value
    assert again(value).to_bytes() == data
    assert zoo().Item.from_bytes(value.to_bytes(size_prefixed=True), size_prefixed=True) == value


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tiny": 128}, "Item.tiny: 128 is out of range for int8 (-128 to 127)"),
        ({"big": -1}, "Item.big: -1 is out of range for uint64"),
        ({"big": 10**5000}, "Item.big: an integer of 16610 bits is out of range"),
        ({"count": 1.5}, "Item.count: expected an integer, found float 1.5"),
        ({"count": None}, "Item.count: expected an integer, found None"),
        ({"count": np.arange(3)}, "Item.count: expected an integer, found ndarray"),
        ({"ratio": 1e39}, "Item.ratio: 1e+39 is out of range for float32"),
        ({"exact": "1"}, "Item.exact: expected a number, found str '1'"),
        ({"on": "no"}, "Item.on: expected a bool"),
        ({"on": 2}, "Item.on: expected a bool"),
        ({"tint": 200}, "Item.tint: 200 is out of range for int8"),
        ({"name": b"x"}, "Item.name: expected a str, found bytes"),
        ({"name": "a\ud800"}, "Item.name: character 1 is a lone surrogate"),
        ({"ints": [1, None]}, "Item.ints[1]: expected an integer, found None"),
        ({"ints": {1, 2}}, "Item.ints: expected a list, found set"),
        ({"ints": b"\1\0\0\0"}, "Item.ints: expected a list, found bytes"),
        ({"bools": [True, None]}, "Item.bools[1]: expected a bool"),
        ({"names": "abc"}, "Item.names: expected a list, found str"),
        ({"names": ["a", None]}, "Item.names[1]: expected a str, found None"),
        ({"raw": "abc"}, "Item.raw: expected bytes, found str"),
        ({"children": [None]}, "Item.children[0]: expected Item, found None"),
        ({"pairs": [None]}, "Item.pairs[0]: expected Pair, found None"),
        ({"part": "text"}, "Item.part: expected one of Leaf, Empty, Pair, "),
        ({"ints": np.array([1, 2**31])}, "Item.ints[1]: 2147483648 is out of range for int32"),
        ({"longs": np.array([2**63], np.uint64)}, "Item.longs[0]: 9223372036854775808 is out of range"),
        ({"ints": np.array([1.0])}, "Item.ints: an array of float64 does not convert to int32"),
        ({"ints": np.zeros((2, 2), np.int32)}, "Item.ints: expected a 1-dimensional array"),
        ({"ints": np.ma.array([1], mask=[True])}, "Item.ints: the array has masked elements"),
        ({"floats": np.array([1e39])}, "Item.floats[0]: 1e+39 is out of range for float32"),
        (
            {"raw": np.ones(2, np.float32)},
            "Item.raw: an array of float32 does not convert to uint8; for its raw",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_value_is_refused_with_its_path(fields, message):
    assert refusal(zoo().Item(**fields)).startswith(message)


def test_paths_lead_through_tables_structs_and_sorted_vectors():
    z = zoo()
    assert refusal(z.Item(next=z.Item(words=[z.Word("b"), z.Word(None)]))) == (
        "Item.next.words[1].text: this required field is missing"
    )
    grid = z.Grid([1, 2, 3], [z.Pair(0, 0.0), z.Pair(999, 0.0)], z.Tint.Warm, False)
    assert refusal(z.Item(grid=grid)).startswith("Item.grid.pairs[1].small: 999 is out of range")
    grid.cells = [1]
    assert refusal(z.Item(grid=grid)) == "Item.grid.cells: expected exactly 3 elements, found 1"
    assert refusal(z.Item(leaf=z.Empty())) == "Item.leaf: expected Leaf, found Empty"
    assert refusal(z.Item(tint=z.Feature.Dim)) == "Item.tint: expected Tint, found Feature"


@pytest.mark.parametrize(
    "given",
    [
        np.array([1, 2], np.int64),
        np.array([1, 2], ">i4"),
        np.array([1, 9, 2], np.int32)[::2],
        array.array("q", [1, 2]),
        memoryview(array.array("h", [1, 2])),
        (1, np.int8(2)),
        range(1, 3),
    ],
)
def test_any_sequence_of_numbers_is_converted_by_value(given):
    read = again(zoo().Item(ints=given, floats=given))
    assert (read.ints, read.floats) == ([1, 2], [1.0, 2.0])


def test_a_cycle_is_told_from_depth():
    z = zoo()
    loop = z.Item()
    loop.next = z.Item(children=[loop])
    assert refusal(z.Item(next=loop)).startswith("Item.next.next.children[0]: this table contains itself")
    chain = z.Item()
    for _ in range(150):
        chain = z.Item(next=chain)
    assert "nest more than 128 deep" in refusal(chain)
    limits = pyschema.Limits(depth=200)
    assert z.Item.from_bytes(chain.to_bytes(limits=limits), limits=limits) == chain


def test_output_over_two_gibibytes_is_refused_before_it_is_made():
    z = zoo()
    assert re.match(
        r"Item.children\[31\].raw: .*2 GiB", refusal(z.Item(children=[z.Item(raw=bytes(1 << 26))] * 40))
    )
    assert "2 GiB" in refusal(z.Item(ints=np.broadcast_to(np.int8(1), 1 << 30)))


@pytest.mark.parametrize("size_prefixed", [False, True])
@pytest.mark.parametrize("count", [1, 200])
@pytest.mark.parametrize(
    ("force_align", "aligned", "raw"),
    [(None, 16, 4), (256, 256, 4), (2, 16, 4), ({"Item.raw": 128}, 16, 128)],
)
def test_vectors_are_aligned(size_prefixed, count, force_align, aligned, raw):
    z = zoo()
    value = z.Item(children=[z.Item(name="x" * n, aligned=b"@@@", raw=b"###") for n in range(count)])
    data = value.to_bytes(size_prefixed=size_prefixed, force_align=force_align)
    assert {found.start() % aligned for found in re.finditer(b"@@@", data)} == {0}
    assert {found.start() % raw for found in re.finditer(b"###", data)} == {0}


@pytest.mark.parametrize("force_align", [0, 24, "16", {"Item.nope": 16}, {"Item.name": 16}])
def test_a_bad_force_align_is_refused(force_align):
    assert refusal(zoo().Item(), force_align=force_align).startswith("force_align: ")


def test_64_bit_offsets_and_wide_tags():
    mirror = load_text(
        "table A { n: int; } union U : int { A = 70000 }"
        "table T { u: U; us: [U]; far: [short] (offset64); text: string (offset64);"
        "long: [ubyte] (vector64); } root_type T;"
    )
    value = mirror.root(mirror["A"](1), [mirror["A"](2)], [1, 2], "cold", b"abc")
    assert b"\3\0\0\0\0\0\0\0abc" in value.to_bytes()
    assert again(value) == value == mirror.root.view(value.to_bytes())
    assert mirror.root.view(value.to_bytes()).u.n == 1


def test_bytes_do_not_depend_on_what_the_process_has_loaded():
    script = "from pyschema.schema import *; print(Program(segments=[DataSegment(1)] * 200).to_bytes().hex())"
    fresh = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert bytes.fromhex(fresh.stdout) == Program(segments=[DataSegment(1)] * 200).to_bytes()


def test_a_nan_key_leaves_the_others_in_order():
    mirror = load_text("table K { k: float (key); } table T { ks: [K]; } root_type T;")
    read = again(mirror.root([mirror["K"](key) for key in (2, float("nan"), 1)]))
    assert [row.k for row in read.ks[:2]] == [1, 2]


def test_a_member_of_another_enum_is_taken_unless_its_name_has_another_number():
    root = load_text("enum Color: byte { Red, Green } table T { c: Color; } root_type T;").root
    assert root.from_bytes(root(enum.IntEnum("Mine", "GREEN").GREEN).to_bytes()).c == 1
    with pytest.raises(pyschema.EncodeError, match="is 0 in the schema's Color"):
        root(enum.IntEnum("Mine", "RED").RED).to_bytes()
