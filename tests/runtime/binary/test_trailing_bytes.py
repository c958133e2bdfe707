"""Bytes after a buffer are never dropped unasked, and padding is not taken for them."""

import dataclasses
import json
import random

import pytest

import pyschema
from pyschema import EncodeError
from pyschema.executorch import ProgramBuilder, open_program
from pyschema.schema import Program
from tests.support import ROOT, load_text
from tests.support.copies import every_copy, every_reader
from tests.support.flatc_json import flatc_encode
from tests.support.rows import HERE, ints, one_row, sized
from tests.support.ways import Rows
from tests.support.zoo import SCHEMA, random_item, zoo

TAIL = b"weights that follow"
NEWER = """
    table Part { n: int; }
    struct Big { v: [double:9]; }
    table Model { name: string; %s }
    root_type Model;
"""
NEWER_FIELDS = {
    "added: long;": 7,
    "added: string;": "a string of some length",
    "added: [string];": ["one", "two", "three" * 9],
    "added: Part;": {"n": 1},
    "added: [Part];": [{"n": n} for n in range(9)],
}
UNSIZED_FIELDS = {
    "added: [ubyte];": list(range(1, 42)),
    "added: [int];": [7] * 16,
    "added: [double];": [1.5] * 9,
    "added: [Big];": [{"v": [1.5] * 9}] * 10,
}


@pytest.fixture(scope="module")
def item():
    return zoo().Item(name="model", ints=[1, 2, 3], leaf=zoo().Leaf(5))


@pytest.fixture(scope="module")
def older():
    return load_text(NEWER % "").root


@every_reader
@every_copy
def test_the_mark_survives_every_copy(item, reader, duplicate):
    Item, data = zoo().Item, item.to_bytes()
    value = duplicate(Item, getattr(Item, reader)(data + TAIL))
    assert value == item
    assert not pyschema.has_unknown_fields(value)
    for options in ({}, {"drop_unknown": True}, {"size_prefixed": True}):
        with pytest.raises(EncodeError, match=f"{len(TAIL)} bytes followed.*drop_trailing=True"):
            value.to_bytes(**options)
    assert value.to_bytes(drop_trailing=True) == data


@every_reader
@every_copy
def test_each_of_two_marks_needs_its_own_switch(older, reader, duplicate):
    data = load_text(NEWER % "added: long;").root("m", 7).to_bytes()
    value = duplicate(older, getattr(older, reader)(data + TAIL))
    with pytest.raises(EncodeError, match="drop_unknown=True"):
        value.to_bytes(drop_trailing=True)
    with pytest.raises(EncodeError, match="drop_trailing=True"):
        value.to_bytes(drop_unknown=True)
    assert value.to_bytes(drop_unknown=True, drop_trailing=True) == older("m").to_bytes()


@every_reader
@every_copy
def test_a_nested_buffer_has_a_mark_of_its_own(reader, duplicate):
    text = 'table Inner { n: int; } table Outer { inner: [ubyte] (nested_flatbuffer: "Inner"); }'
    mirror, opaque = load_text(text), load_text(text, forms={"inner": "bytes"})["Outer"]
    Outer, inner = mirror["Outer"], mirror["Inner"](3)
    data = opaque(inner.to_bytes() + TAIL).to_bytes()
    value = duplicate(Outer, getattr(Outer, reader)(data))
    with pytest.raises(EncodeError, match=rf"Outer\.inner: {len(TAIL)} bytes followed"):
        value.to_bytes()
    assert value.to_bytes(drop_trailing=True) == Outer(inner).to_bytes()
    kept = duplicate(opaque, getattr(opaque, reader)(data))
    assert kept.to_bytes() == data


@every_reader
def test_the_mark_goes_with_the_root_and_not_with_its_parts(item, reader):
    value = getattr(zoo().Item, reader)(item.to_bytes() + TAIL)
    assert value.leaf.to_bytes() == item.leaf.to_bytes()
    with pytest.raises(EncodeError, match=r"Item\.next: 19 bytes"):
        zoo().Item(next=value).to_bytes()
    with pytest.raises(EncodeError, match="19 bytes"):
        dataclasses.replace(value, name="edited").to_bytes()


@pytest.mark.parametrize("tail", [b"\1", b"\0\0\0\0\1", bytes(100), bytes(4096), TAIL], ids=len)
@pytest.mark.parametrize("hold", [bytes, bytearray, memoryview])
def test_buffer_end_finds_where_data_starts(tail, hold):
    rng = random.Random(len(tail))
    for _ in range(10):
        data = random_item(rng).to_bytes()
        assert pyschema.buffer_end(zoo().Item, hold(data)) == len(data)
        assert pyschema.buffer_end(zoo().Item, hold(data + tail)) == len(data)
        with pytest.raises(EncodeError, match=f" {len(tail)} bytes followed"):
            zoo().Item.from_bytes(hold(data + tail)).to_bytes()


@pytest.mark.parametrize("alignment", [4, 8, 16])
def test_zeros_up_to_an_alignment_of_the_schema_are_padding(alignment):
    for size in range(20):
        data = zoo().Item(raw=b"\1" * size).to_bytes()
        padded = data + bytes(-len(data) % alignment)
        assert zoo().Item.from_bytes(padded).to_bytes() == data
        assert pyschema.buffer_end(zoo().Item, padded) == len(padded)


def test_nothing_that_flatc_writes_is_marked():
    values = [{"aligned": [1] * size, "name": "n" * size} for size in range(18)] + [{}, {"longs": []}]
    for data in flatc_encode(SCHEMA, [json.dumps(value) for value in values]):
        assert type(zoo().Item.from_bytes(data)) is zoo().Item


@pytest.mark.parametrize(("field", "value"), NEWER_FIELDS.items(), ids=NEWER_FIELDS)
def test_what_a_newer_field_leads_to_is_part_of_the_buffer(older, field, value, tmp_path):
    text = json.dumps({"added": value, "name": "m"})
    (tmp_path / "newer.fbs").write_text(NEWER % field)
    ours = pyschema.load(tmp_path / "newer.fbs").root.from_json(text).to_bytes()
    for data in (ours, *flatc_encode(tmp_path / "newer.fbs", [text])):
        assert older.from_bytes(data).to_bytes(drop_unknown=True) == older("m").to_bytes()
        with pytest.raises(EncodeError, match="drop_trailing=True"):
            older.from_bytes(data + TAIL * 200).to_bytes(drop_unknown=True)


@pytest.mark.parametrize("field", NEWER_FIELDS | UNSIZED_FIELDS)
def test_buffer_end_is_exact_or_in_doubt(older, field, tmp_path):
    text = json.dumps({"added": (NEWER_FIELDS | UNSIZED_FIELDS)[field], "name": "m"})
    (tmp_path / "newer.fbs").write_text(NEWER % field)
    ours = pyschema.load(tmp_path / "newer.fbs").root.from_json(text).to_bytes()
    for data in (ours, *flatc_encode(tmp_path / "newer.fbs", [text])):
        for tail in (b"", b"\1" * 4, bytes(48), TAIL):
            try:
                assert pyschema.buffer_end(older, data + tail) == len(data)
            except pyschema.DecodeError as error:
                assert "in doubt" in error.reason


@every_reader
@every_copy
def test_in_doubt_a_write_stops_and_says_so(older, reader, duplicate):
    """Sixteen ints are also sixteen bytes with 48 others after them."""
    data = load_text(NEWER % "added: [int];").root("m", [7] * 16).to_bytes()
    value = duplicate(older, getattr(older, reader)(data))
    with pytest.raises(EncodeError, match=r"in doubt: the last 68 bytes.*drop_trailing=True"):
        value.to_bytes(drop_unknown=True)
    assert value.to_bytes(drop_unknown=True, drop_trailing=True) == older("m").to_bytes()


def test_a_newer_field_that_cannot_be_an_offset_leaves_no_doubt(older):
    data = load_text(NEWER % "added: int;").root("m", -1).to_bytes()
    assert pyschema.buffer_end(older, data + TAIL) == len(data)


def test_a_size_prefix_leaves_no_doubt(older):
    data = load_text(NEWER % "added: [int];").root("m", [7] * 16).to_bytes(size_prefixed=True)
    assert older.from_bytes(data, size_prefixed=True).to_bytes(drop_unknown=True) == older("m").to_bytes()
    with pytest.raises(EncodeError, match="19 bytes followed"):
        older.from_bytes(data + TAIL, size_prefixed=True).to_bytes(drop_unknown=True)


@every_reader
@every_copy
@pytest.mark.parametrize("tail", [TAIL, bytes(4096)], ids=len)
def test_bytes_after_a_size_prefixed_buffer_mark_the_root(item, reader, duplicate, tail):
    Item, data = zoo().Item, item.to_bytes(size_prefixed=True)
    value = duplicate(Item, getattr(Item, reader)(data + tail, size_prefixed=True))
    with pytest.raises(EncodeError, match=f" {len(tail)} bytes followed"):
        value.to_bytes(size_prefixed=True)
    assert value.to_bytes(size_prefixed=True, drop_trailing=True) == data
    assert pyschema.buffer_end(Item, data + tail, size_prefixed=True) == len(data)


def test_padding_after_a_size_prefixed_buffer_is_no_data(item):
    data = item.to_bytes(size_prefixed=True)
    assert type(zoo().Item.from_bytes(data + bytes(4), size_prefixed=True)) is zoo().Item


def test_data_inside_the_size_that_a_prefix_states_is_marked(item):
    body = item.to_bytes(size_prefixed=True)[4:] + TAIL * 4
    value = zoo().Item.from_bytes(len(body).to_bytes(4, "little") + body, size_prefixed=True)
    with pytest.raises(EncodeError, match="drop_trailing=True"):
        value.to_bytes(size_prefixed=True)


def test_buffer_end_verifies(item):
    with pytest.raises(pyschema.DecodeError):
        pyschema.buffer_end(zoo().Item, item.to_bytes()[:-8])


def test_a_program_does_not_lose_its_segments():
    program = Program.from_bytes((ROOT / "tests" / "data" / "executorch" / "mlp.pte").read_bytes())
    with pytest.raises(EncodeError, match="bytes followed"):
        program.to_bytes()


def test_a_program_with_a_newer_vector_can_be_saved_without_it(tmp_path):
    text = (ROOT / "schema" / "program.fbs").read_text("utf-8")
    end = text.index("}", text.index("named_data:", text.index("table Program")))
    (tmp_path / "newer.fbs").write_text(f"{text[:end]} added: [int]; {text[end:]}")
    builder = ProgramBuilder()
    builder.method().output(7)
    builder.save(tmp_path / "plain.pte")
    plain = open_program(tmp_path / "plain.pte").program
    newer = pyschema.load(tmp_path / "newer.fbs", [ROOT / "schema"]).root
    (tmp_path / "m.pte").write_bytes(newer.from_dict(plain.to_dict() | {"added": [7] * 16}).to_bytes())
    with open_program(tmp_path / "m.pte") as pte:
        with pytest.raises(EncodeError, match="in doubt"):
            pte.program.to_bytes(drop_unknown=True)
        pte.save(tmp_path / "out.pte", drop_unknown=True)
    assert open_program(tmp_path / "out.pte").program == plain


def test_flatc_takes_the_json_of_a_marked_value(item):
    (data,) = flatc_encode(SCHEMA, [zoo().Item.from_bytes(item.to_bytes() + TAIL).to_json()])
    assert zoo().Item.from_bytes(data) == item


@pytest.mark.parametrize("length", range(4, 64, 4))
def test_a_zero_word_after_a_last_string_is_data(length):
    T = load_text('table T { n: uint; s: string; } root_type T; file_identifier "TICK";').root
    data = T(1, "s" * length).to_bytes()
    assert pyschema.buffer_end(T, data + bytes(8)) == len(data)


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


@pytest.mark.parametrize("seed", range(3))
def test_the_walk_and_the_reader_agree_on_damage_and_on_the_end(seed):
    def outcome(job, *arguments, **options):
        try:
            return job(*arguments, **options)
        except pyschema.DecodeError as error:
            return "in doubt" if "in doubt" in error.reason else str(error)

    def end_by_reading(data):
        count = getattr(zoo().Item.from_bytes(data, allow_non_utf8=True), "__trailing_bytes__", 0)
        return "in doubt" if count < 0 else len(data) - count

    rng = random.Random(seed)
    sound = random_item(rng, depth=0, density=1).to_bytes() + TAIL
    for _ in range(300):
        data = bytearray(sound)
        data[rng.randrange(len(data))] = rng.choice([0, 4, 8, rng.randrange(256)])
        assert outcome(pyschema.buffer_end, zoo().Item, data) == outcome(end_by_reading, data)
