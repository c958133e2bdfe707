"""Faults that FlatBuffers users have reported. Each folder's why.txt gives the right behaviour."""

import copy
import dataclasses
import importlib
import json
import math
import pickle
import struct
import sys

import pytest

import pyschema
from tests.support import ROOT, corpus_files, run_cli
from tests.support.flatc_json import flatc_decode, flatc_encode
from tests.support.zoo import exactly

CASES = ROOT / "tests" / "data" / "cases"
NAMES = sorted(path.name for path in CASES.iterdir())


def load(name):
    mirror = pyschema.load(CASES / name / "schema.fbs")
    return mirror, mirror.root.from_bytes((CASES / name / "data.bin").read_bytes())


def again(value):
    """Through JSON and through a buffer."""
    cls = type(value)
    return cls.from_bytes(cls.from_json(value.to_json()).to_bytes())


@pytest.mark.parametrize("name", NAMES)
def test_json_and_binary_agree_with_flatc(name):
    schema, (mirror, value) = CASES / name / "schema.fbs", load(name)
    text = value.to_json()
    assert json.loads(text, parse_constant=pytest.fail) == value.to_dict()
    assert exactly(mirror.root.from_json(text)) == exactly(value)
    ours = mirror.root.from_json((CASES / name / "data.json").read_bytes()).to_bytes()
    buffers = [(CASES / name / "data.bin").read_bytes(), ours, *flatc_encode(schema, [text])]
    assert len({mirror.root.from_bytes(buffer).to_bytes() for buffer in buffers}) == 1
    assert len(set(flatc_decode(schema, [*buffers, value.to_bytes()]))) == 1


@pytest.mark.parametrize("name", NAMES)
def test_values_can_be_copied_and_pickled(name):
    _, value = load(name)
    for duplicate in (dataclasses.replace(value), copy.deepcopy(value), pickle.loads(pickle.dumps(value))):
        assert exactly(duplicate) == exactly(value)


@pytest.mark.corpus
@pytest.mark.parametrize("why", corpus_files("cases/*/why.txt"))
def test_every_case_of_the_corpus_has_its_test(why):
    assert why.parent.name in NAMES
    assert f"test_{why.parent.name}" in globals()


def test_enum_flags_and_unknown():
    mirror, bulb = load("enum_flags_and_unknown")
    assert bulb.tint is mirror["Tint"].Cool
    assert bulb.features == mirror["Feature"].Dim | mirror["Feature"].Remote
    expected = {"tint": "Cool", "future": 9, "features": "Dim Remote", "history": ["Warm", "Cool"]}
    assert again(bulb).to_dict() == expected


def test_field_shadows_locals():
    job = again(load("field_shadows_locals")[1])
    assert dataclasses.astuple(job) == ("Oak and Sons", ["east", "west"], [2, 3], 1, 6)


def test_float_precision():
    _, params = load("float_precision")
    assert params.to_dict() == {"scales": [0.00390625, 3.1e-8, 0.1], "tiny": 1e-15, "ratio": 0.1 + 0.2}
    assert struct.pack("3f", *again(params).scales) == struct.pack("3f", 0.00390625, 3.1e-8, 0.1)


def test_force_align_vector():
    data = again(load("force_align_vector")[1]).to_bytes()
    assert data.index(bytes([1, 2, 3, 4, 5])) % 32 == data.index(bytes([6, 7, 8])) % 16 == 0


def test_identifier_size_prefix():
    mirror, tick = load("identifier_size_prefix")
    assert tick.to_bytes()[4:8] == tick.to_bytes(size_prefixed=True)[8:12] == b"TICK"
    prefixed = (CASES / "identifier_size_prefix" / "data.sizeprefixed.bin").read_bytes()
    assert mirror.root.from_bytes(prefixed, size_prefixed=True) == tick
    assert again(tick).at == 2**64 - 1
    with pytest.raises(pyschema.EncodeError, match=r"Tick\.symbol"):
        dataclasses.replace(tick, symbol=None).to_bytes()
    with pytest.raises(pyschema.DecodeError, match=r"Tick\.symbol"):
        mirror.root.from_json('{"at": 1}')


def test_include_same_type_name(tmp_path, monkeypatch):
    folder = CASES / "include_same_type_name"
    assert run_cli("generate", folder / "schema.fbs", "-o", tmp_path / "some_shop" / "wire").exit_code == 0
    monkeypatch.syspath_prepend(tmp_path)
    try:
        module = importlib.import_module("some_shop.wire.schema")
        stock = again(module.Stock.from_bytes((folder / "data.bin").read_bytes()))
    finally:
        for name in [name for name in sys.modules if name.startswith("some_shop")]:
            del sys.modules[name]
    assert type(stock.a) is not type(stock.b) is type(stock.pick)
    assert (stock.a.kilos, stock.pick.label) == (4, "nuts")


def test_nested_flatbuffer():
    mirror, envelope = load("nested_flatbuffer")
    assert type(envelope.body) is mirror["mail.inner.Letter"]
    assert envelope.to_dict() == {"body": {"subject": "tea at four", "stamp": 2**53 + 1}}
    assert again(envelope).to_bytes().index(struct.pack("<Q", 2**53 + 1)) % 8 == 0


def test_nonfinite_floats():
    assert again(load("nonfinite_floats")[1]).to_dict() == {
        **{"low": "-inf", "high": "inf", "gap": "nan", "cap": "inf", "unset": "nan"},
        **{"series": [1.5, "-inf", "nan"], "note": "inf and nan are only words here"},
    }


def test_numeric_vector_equality():
    _, trace = load("numeric_vector_equality")
    assert (trace == load("numeric_vector_equality")[1]) is True
    assert pyschema.is_absent(again(trace).absent)
    assert again(trace).to_dict() == {"samples": [5, -6, 7], "none": [], "raw": [0, 255]}


def test_offset64_vectors():
    _, shard = load("offset64_vectors")
    data = again(shard).to_bytes()
    length_at = data.index(b"\3\0\0\0\1\2\3")
    assert any(at + struct.unpack_from("<Q", data, at)[0] == length_at for at in range(0, length_at - 7, 8))
    assert (shard.far, shard.label) == (b"\1\2\3", "cold")


def test_python_keywords():
    mirror, leg = load("python_keywords")
    assert (leg.from_, leg.class_, leg.in_, leg.toll) == ("quay", 2, [1, -1], mirror["Toll"].pass_)
    assert leg.to_dict() == json.loads((CASES / "python_keywords" / "data.json").read_bytes())


def test_sorted_keys():
    mirror, _ = load("sorted_keys")
    given = mirror.root.from_json((CASES / "sorted_keys" / "data.json").read_bytes())
    assert [word.text for word in again(given).words] == ["Zest", "apple", "pear", "éclair"]


def test_string_vector_defaults():
    profile = again(load("string_vector_defaults")[1])
    assert (profile.locale, profile.tags, profile.nick) == ("en", [], "kit")
    assert profile.to_dict() == {"nick": "kit"}


def test_strings_are_text():
    card = again(load("strings_are_text")[1])
    assert dataclasses.astuple(card) == ("café 🍵", ["smør", "", "a\0b"], "", None)


def test_struct_array_of_structs():
    _, cloth = load("struct_array_of_structs")
    assert [thread.shade for thread in cloth.band.threads] == [[1, 2, 3], [9, 8, 7]]
    assert struct.pack("<3Bxf3BxfH2x", 1, 2, 3, 0.5, 9, 8, 7, 1.25, 40) in again(cloth).to_bytes()


def test_union_same_shape():
    mirror, ledger = load("union_same_shape")
    moves = [entry.move for entry in again(ledger).entries]
    assert list(map(type, moves)) == [mirror["Debit"], mirror["Credit"], mirror["Refund"], type(None)]


def test_union_string_member():
    parcel = again(load("union_string_member")[1])
    assert parcel.to == "4 Mill Lane"
    assert parcel.to_dict()["to_type"] == "Street"


def test_union_tag_after_value():
    mirror, _ = load("union_tag_after_value")
    graph = mirror.root.from_json((CASES / "union_tag_after_value" / "data.json").read_bytes())
    assert [slot.val.v for slot in graph.slots] == [-math.inf, math.inf, -(2**63)]


def test_union_vector():
    mirror, recipe = load("union_vector")
    stir, bake = mirror["Stir"], mirror["Bake"]
    match again(recipe).steps:
        case [stir(first), bake(celsius=heat), stir(turns=0)]:
            assert (first, heat) == (12, 180)
        case other:
            pytest.fail(repr(other))
