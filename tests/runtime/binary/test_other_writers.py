"""What we write suits every language's reader, and what their writers write we read."""

import json
import struct

import pytest

import pyschema
from pyschema import DecodeError, EncodeError
from tests.support import load_text
from tests.support.copies import every_copy, every_reader
from tests.support.zoo import zoo

VECTORS = """
    table Leaf { n: int; }
    union Part { Leaf }
    struct Wide (force_align: 16) { n: long; }
    table Holder {
      odd: [ubyte]; doubles: [double]; wides: [Wide]; names: [string]; leaves: [Leaf]; parts: [Part];
    }
    root_type Holder;
"""
FIELDS = ["odd", "doubles", "wides", "names", "leaves", "parts"]


def first_element(data, field_id, start=0):
    """The position of a root's vector, found without the runtime; None if it is not stored."""
    table = start + struct.unpack_from("<I", data, start)[0]
    vtable = table - struct.unpack_from("<i", data, table)[0]
    entries = struct.unpack_from(f"<{data[vtable] // 2}H", data, vtable)[2:]
    if field_id >= len(entries) or not entries[field_id]:
        return None
    place = table + entries[field_id]
    return place + struct.unpack_from("<I", data, place)[0] + 4


def stored(value):
    data = value.to_bytes()
    ids = dict(zip(FIELDS, [0, 1, 2, 3, 4, 6], strict=True))
    return [name for name in FIELDS if first_element(data, ids[name])]


@pytest.mark.parametrize("arrays", [False, True])
@every_copy
def test_only_the_vectors_that_are_mentioned_are_written(arrays, duplicate):
    Holder = load_text(VECTORS, arrays=arrays).root
    assert stored(duplicate(Holder, Holder())) == []
    assert stored(duplicate(Holder, Holder(**dict.fromkeys(FIELDS)))) == []
    for name in FIELDS:
        assert stored(duplicate(Holder, Holder(**{name: []}))) == [name]


def test_a_default_vector_is_not_shared_and_is_written_once_it_is_filled():
    Holder = load_text(VECTORS).root
    filled = Holder()
    filled.names.append("a")
    assert (stored(filled), stored(Holder())) == (["names"], [])


@pytest.mark.parametrize("arrays", [False, True])
def test_a_setting_writes_unmentioned_vectors_empty(arrays):
    Holder = load_text(VECTORS, arrays=arrays, default_vectors="empty").root
    assert stored(Holder()) == FIELDS
    left_out = Holder(**dict.fromkeys(FIELDS))
    assert stored(left_out) == stored(Holder.from_bytes(left_out.to_bytes())) == []


@pytest.mark.parametrize("size_prefixed", [False, True])
def test_empty_vectors_are_aligned_for_their_elements(size_prefixed):
    Holder = load_text(VECTORS).root
    for size in range(17):
        data = Holder(odd=bytes(size), doubles=[], wides=[]).to_bytes(size_prefixed=size_prefixed)
        assert first_element(data, 1, 4 * size_prefixed) % 8 == 0
        assert first_element(data, 2, 4 * size_prefixed) % 16 == 0


def test_size_prefixed_buffers_stay_aligned_end_to_end():
    mirror, stream = load_text(VECTORS), b""
    for size in range(17):
        stream += mirror.root(odd=bytes(size)).to_bytes(size_prefixed=True)
        start = len(stream)
        stream += mirror.root(wides=[mirror["Wide"](1)], names=["n" * size]).to_bytes(size_prefixed=True)
        assert first_element(stream, 2, start + 4) % 16 == 0


@every_reader
def test_an_empty_flexbuffer_or_nested_buffer_is_unset(reader):
    data = load_text("table T { flex: [ubyte]; inner: [ubyte]; }")["T"](b"", b"").to_bytes()
    T = load_text('table T { flex: [ubyte] (flexbuffer); inner: [ubyte] (nested_flatbuffer: "T"); }')["T"]
    value = getattr(T, reader)(data)
    assert pyschema.is_absent(value.flex) and value.inner is None
    assert (value.to_bytes(), value.to_json()) == (T().to_bytes(), "{}")


@every_reader
def test_a_missing_identifier_needs_a_switch_that_the_error_names(reader):
    read, item = getattr(zoo().Item, reader), zoo().Item(count=3)
    data = item.to_bytes().replace(b"ZOOS", bytes(4))
    with pytest.raises(DecodeError, match="check_identifier=False"):
        read(data)
    assert read(data, check_identifier=False).to_bytes() == item.to_bytes()


@every_reader
@every_copy
def test_raw_bytes_in_a_string_need_a_switch_and_then_come_back(reader, duplicate):
    Item = zoo().Item
    item = Item(name="a??", names=["??"], part=zoo().Note("??"), next=Item(name="??" * 99))
    data = item.to_bytes().replace(b"??", b"\xff\xc3")
    with pytest.raises(DecodeError, match=r"Item\.name.*allow_non_utf8=True"):
        _ = getattr(Item, reader)(data).name
    value = duplicate(Item, getattr(Item, reader)(data, allow_non_utf8=True))
    assert value.name == "a\udcff\udcc3"
    assert value.to_bytes() == data


def test_raw_bytes_in_json_need_the_same_switch():
    text = r'{"name": "\xFF"}'
    with pytest.raises(DecodeError, match="allow_non_utf8=True"):
        zoo().Item.from_json(text)
    assert b"\1\0\0\0\xff\0" in zoo().Item.from_json(text, allow_non_utf8=True).to_bytes()
    with pytest.raises(EncodeError, match="lone surrogate"):
        zoo().Item(name="\udcff").to_bytes()


@pytest.mark.parametrize(("method", "prepare"), [("from_json", json.dumps), ("from_dict", dict)])
def test_extra_json_keys_need_a_switch_that_the_error_names(method, prepare):
    read = getattr(zoo().Item, method)
    given = prepare({"zzz": [{}], "count": 1, "leaf": {"n": 2, "zzz": None}})
    with pytest.raises(DecodeError, match="skip_unknown=True"):
        read(given)
    assert read(given, skip_unknown=True) == zoo().Item(count=1, leaf=zoo().Leaf(2))
