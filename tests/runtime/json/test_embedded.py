"""FlexBuffers, and nested buffers that are kept as bytes."""

import array
import contextlib
import json
import math
import random
import re
import subprocess

import pytest
from flatbuffers import flexbuffers

import pyschema
from pyschema.flatc import include_dir
from pyschema.runtime.flex.reader import verify_flexbuffer
from tests.support import load_text, need_program
from tests.support.flatc_json import flatc_decode, flatc_encode

SCHEMA = "table T { x: [ubyte] (flexbuffer); } root_type T;"
PLAIN = [1, -300, 2**63 - 1, 1.5, 0.1, "é", True, [], {}, {"b": [1, None, "s", "s"], "é": {"b": 2.5}, "": 0}]
RICH = [None, b"\0\xff", {"a": b"blob", "f": -math.inf}, array.array("h", [1, -2]), {"$blob": "a map"}]


@pytest.fixture(scope="module")
def cls():
    return load_text(SCHEMA).root


def shared_pairs(levels):
    """A vector that holds another twice, and so on."""
    data = bytes([2, 1, 1, 4, 4])
    for _ in range(levels):
        data += bytes([2, 5, 6, 40, 40])
    return data + bytes([4, 40, 1])


@pytest.mark.parametrize("value", PLAIN, ids=ascii)
def test_a_flexbuffer_is_a_nested_value_as_for_flatc(cls, value, tmp_path):
    schema = tmp_path / "s.fbs"
    schema.write_text(SCHEMA)
    text = json.dumps({"x": value})
    ours, (theirs,) = cls.from_json(text), flatc_encode(schema, [text])
    assert ours.to_dict() == {"x": value}
    read = cls.from_bytes(theirs)
    assert read.to_dict()["x"] == value
    assert cls.from_json(read.to_json()) == read
    assert (
        len(set(flatc_decode(schema, [theirs, ours.to_bytes(), *flatc_encode(schema, [read.to_json()])])))
        == 1
    )


@pytest.mark.parametrize("value", RICH, ids=ascii)
def test_what_json_has_no_form_for_keeps_its_bytes(cls, value):
    table = cls(bytes(flexbuffers.Dumps(value)))
    assert json.loads(table.to_json(indent=1), parse_constant=pytest.fail)["x"] is not None
    assert cls.from_json(table.to_json()) == table


def test_an_edit_wins_over_the_noted_bytes_and_keeps_blobs(cls):
    data = cls(bytes(flexbuffers.Dumps({"blob": b"b", "n": 1, "typed": array.array("h", [7])}))).to_dict()
    assert next(iter(data)) == "$schema"
    data["x"]["n"] = 2
    assert flexbuffers.Loads(cls.from_dict(data).x) == {"blob": b"b", "n": 2, "typed": [7]}


def test_flatc_literals_and_large_numbers(cls):
    table = cls.from_json("{x: [inf, -0, +1, 18446744073709551615, 1e300, .5]}")
    assert flexbuffers.Loads(table.x) == [math.inf, 0, 1, 2**64 - 1, 1e300, 0.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{x: {a: [1, word]}}", "T.x.a[1]: expected a number, found `word`"),
        ('{"x": {"a": 1, "a": 2}}', "the key `a` is given twice"),
        ('{"x": {"a\\u0000": 1}}', "cannot hold a NUL"),
        ('{"x": 18446744073709551616}', "does not fit 64 bits"),
        ('{"x": {"$blob": "!"}}', "T.x: "),
        ('{"x": {"$flexbuffer": "AAAA"}}', "T.x: the FlexBuffer"),
        ('{"x": 1, "$schema": "pyschema: x=!"}', "T.x: the note"),
        ('{"x": ' + "[" * 65 + "]" * 65 + "}", "more than 64 deep"),
    ],
)
def test_bad_json_is_refused(cls, text, message):
    with pytest.raises(pyschema.DecodeError, match=re.escape(message)):
        cls.from_json(text)


def test_bad_bytes_are_refused_and_empty_ones_left_out(cls):
    with pytest.raises(pyschema.EncodeError, match=r"T\.x: these bytes are no FlexBuffer"):
        cls(b"\xff\xff\xff").to_json()
    assert cls().to_dict() == {}


def test_shared_offsets_do_not_blow_up(cls):
    assert cls(shared_pairs(1)).to_dict()["x"] == [[1, 1], [1, 1]]
    table = cls(shared_pairs(60))
    assert len(table.to_json()) < 1000
    assert cls.from_json(table.to_json()) == table


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "too short"),
        (bytes([0, 4, 3]), "root of 3 bytes"),
        (bytes([9, 20, 1]), "leads outside"),
        (bytes([9, 65, 0, 2, 20, 1]), "runs past its end"),
        (bytes([65, 1, 16, 1]), "key without an end"),
        (bytes([0, 0, 30 << 2, 1]), "unknown type 30"),
        (bytes([0, 0, 0, 2, 25, 1]), "misaligned"),
        (bytes([1, 0, 40, 2, 40, 1]), "hold themselves"),
        (shared_pairs(64), "more than 64 deep"),
    ],
)
def test_the_verifier_names_the_fault(data, message):
    with pytest.raises(pyschema.DecodeError, match=message):
        verify_flexbuffer(data)


def damaged_that_verify(count):
    rng = random.Random(0)
    whole = flexbuffers.Dumps({"a": [1, 2.5, "text", b"blob", {"k": None}], "t": array.array("f", [1, 2])})
    for _ in range(count):
        data = bytearray(whole)
        for _ in range(rng.choice([1, 1, 2, 3])):
            data[rng.randrange(len(data))] = rng.choice([rng.randrange(256), rng.randrange(12)])
        with contextlib.suppress(pyschema.DecodeError):
            verify_flexbuffer(bytes(data))
            yield bytes(data)


def test_any_flexbuffer_that_verifies_survives_json(cls):
    buffers = list(damaged_that_verify(1500))
    assert 100 < len(buffers) < 1400
    assert [cls.from_json(cls(data).to_json()).x for data in buffers] == buffers


COUNT_REFUSED = """
#include <cstdio>
#include "flatbuffers/flexbuffers.h"
int main() {
  int refused = 0;
  for (int size; (size = getchar()) != EOF;) {
    std::vector<uint8_t> data(size);
    refused += fread(data.data(), size, 1, stdin) != 1 || !flexbuffers::VerifyBuffer(data.data(), size);
  }
  printf("%d", refused);
}
"""


@pytest.mark.witness
def test_we_pass_no_flexbuffer_that_the_cpp_verifier_refuses(tmp_path):
    source, program = tmp_path / "verify.cpp", tmp_path / "verify"
    source.write_text(COUNT_REFUSED)
    subprocess.run([need_program("g++"), "-I", include_dir(), source, "-o", program], check=True)
    buffers = b"".join(bytes([len(data)]) + data for data in [*damaged_that_verify(100_000), b"\xff\xff\xff"])
    assert subprocess.run([program], input=buffers, check=True, capture_output=True).stdout == b"1"


def test_a_nested_buffer_kept_as_bytes_is_an_object_and_keeps_its_bytes():
    text = 'table Inner { n: int; } table T { body: [ubyte] (nested_flatbuffer: "Inner"); } root_type T;'
    mirror = load_text(text, forms={"T.body": "bytes"})
    inner = mirror["Inner"](5).to_bytes()
    assert mirror.root(inner).to_dict() == {"body": {"n": 5}}
    for body in (inner, inner + bytes(8), b"no buffer"):
        assert mirror.root.from_json(mirror.root(body).to_json()).body == body
    edited = mirror.root.from_dict(mirror.root(inner + bytes(8)).to_dict() | {"body": {"n": 6}})
    assert mirror["Inner"].from_bytes(edited.body).n == 6


def test_a_flexbuffer_of_enum_type_reads_as_members():
    mirror = load_text("enum E: ubyte { A, B } table T { x: [E] (flexbuffer); } root_type T;")
    for data in ({"x": 1}, {"x": b"\1\4\1"}, {"x": 1, "$schema": "pyschema: x=AQAEAg=="}):
        value = mirror.root.from_dict(data)
        assert {type(item) for item in value.x} == {mirror["E"]}
        assert mirror.root.from_json(value.to_json()) == value


@pytest.mark.parametrize("number", ["1e400", "-9223372036854775809"])
def test_a_number_that_a_flexbuffer_cannot_hold_is_refused(cls, number):
    with pytest.raises(pyschema.DecodeError, match=r"T\.x\[0\]: .*(out of range|does not fit)"):
        cls.from_json(f'{{"x": [{number}]}}')
