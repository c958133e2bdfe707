"""from_json and from_dict take what flatc takes, and name the place of what they refuse."""

import collections
import json
import math
import random
import re

import numpy as np
import pytest

import pyschema
from pyschema.flatc import FlatcError
from tests.support import load_text
from tests.support.flatc_json import flatc_encode
from tests.support.zoo import exactly, random_item, zoo

SCHEMA = """
enum Unused: int { One = 1, Z = 70 }
namespace n;
enum E: byte { A, B = 3, inf }  enum F: ubyte (bit_flags) { X, Y }
struct S { a: int; b: [ubyte:2]; }
table K { k: int (key); }
union U { K, S, Text: string }
table P { second: int (id: 3); first: int (id: 0); u: U (id: 2); }
table T {
  i: int; l: ulong; f: float = 1; d: double = 1; b: bool; e: E; flags: F; o: int = null; s: string;
  h: uint (hash: "fnv1a_32"); hl: long (hash: "fnv1_64"); hv: [int] (hash: "fnv1_32");
  v: [K]; st: S; p: P; u: U; uv: [U]; fv: [float]; iv: [short]; ev: [E]; bv: [bool]; sv: [string];
  raw: [ubyte]; nested: [ubyte] (nested_flatbuffer: "K"); next: T; old: int (deprecated);
}
root_type T;
"""

TAKEN = r"""
{}
{ i: 1, }  // The end.
/* { */ { 'i' /* : */ : /* , */ +1 /* } */ , "l": 0xFFFFFFFFFFFFFFFF }
{i: 010, l: "18446744073709551615", o: " 7 ", b: "true", old: -2}
{i: "Unused.Z", l: "Unused.Z Unused.One"}
{f: .5, d: 1., fv: [1e3, 0x1.8p1, -inf, "INF", Infinity, nan, 1e38, "2.5", 3, 010,]}
{"f": 7.038531e-26, "d": 123456789012345678901234567890, "fv": [16777217, 7.038531e-26]}
{"f": 1.00000005960464477539062500000001}
{"fv": [-0, 0, -0.0], "iv": [-0]}
{"f": NaN, "d": -Infinity}
{f: rad(180), d: sin(rad("90")), fv: [deg(1), cos(0)]}
{b: 2, bv: [true, 0, 1, "false"]}
{e: B, flags: "X Y", ev: [A, "B", 3, "3", 9, inf]}
{e: 9, flags: 7, o: null, s: null, v: null, st: null, u: null}
{o: "null"}
{h: abc, hl: "b", hv: ["a", b, 3, "12", "é"]}
{s: 'it\'s "\x41\u00e9\ud83c\udf75\/"'}
{s: "// not /* a comment", sv: ["a:b", "\":", "é", ""]}
{"s": "\\", "sv": [":", "\"\":"]}
{"$schema": "https://example.com/s.json", v: [{k: 2, "$schema": ""}, [1]], st: [1, [2, 3]]}
{p: [1, K, {k: 2}, 3]}
{u_type: K, i: 1, u: {k: 1}}
{u: "words", u_type: Text}
{u_type: 2, u: {a: 1, b: [1, 2]}}
{u_type: K}
{u_type: NONE, u: null}
{uv_type: [K, "Text"], uv: [{}, "a"]}
{uv_type: [], uv: [], v: [], raw: [0, 0xff]}
{nested: {k: 4}, next: {next: {}}}
""".strip().splitlines()

REFUSED = [
    ("{i: 1.0}", "T.i: expected an integer, found the number 1.0"),
    ('{"i": 1.0}', "T.i: expected an integer, found the number 1.0"),
    ('{"i": true}', "T.i: expected an integer, found true"),
    ('{"i": null}', "T.i: expected an integer, found null"),
    ('{"i": 2147483648}', "T.i: 2147483648 is out of range for int32"),
    ('{"i": "E.C"}', "T.i: n.E has no member `C`"),
    ('{"i": "seven"}', "T.i: expected an integer, found `seven`"),
    ('{"l": ' + "9" * 5000 + "}", "does not fit uint64"),
    ('{"f": false}', "T.f: expected a number, found false"),
    ("{f: 0x10}", "T.f: a hexadecimal float needs an exponent"),
    ('{"b": 1.0}', "T.b: expected true or false"),
    ('{"e": "b"}', "T.e: n.E has no member `b`; did you mean `B`?"),
    ('{"e": 200}', "T.e: 200 is out of range for int8"),
    ('{"s": 1}', "T.s: expected a string, found the number 1"),
    ("{s: word}", "T.s: expected a string in quotes, found `word`"),
    ('{"s": "\\ud800"}', "T.s: the string has a \\u surrogate without its pair"),
    ('{"flgas": 1}', "T: T has no field `flgas`; did you mean `flags`?"),
    ('{"s": null, "x": 1}', "T has no field `x`"),
    ('{"v": [{}, {"j": 1}]}', "T.v[1]: K has no field `j`"),
    ('{"v": [null]}', "T.v[0]: expected an object, found null"),
    ('{"v": {}}', "T.v: expected a list, found an object"),
    ('{"v": [[]]}', "T.v[0]: expected an object, or a list of all 1 fields"),
    ('{"iv": [1, true]}', "T.iv[1]: expected an integer, found true"),
    ('{"iv": [' + "1, " * 99 + "32768]}", "T.iv[99]: 32768 is out of range"),
    ('{"raw": "AAAA"}', "T.raw: expected a list, found the string `AAAA`"),
    ('{"raw": [1, 256]}', "T.raw[1]: 256 is out of range"),
    ('{"fv": [1.5, true]}', "T.fv[1]: expected a number"),
    ('{"sv": ["a", 1]}', "T.sv[1]: expected a string"),
    ('{"st": {"a": 1}}', "T.st.b: this required field is missing"),
    ('{"st": {"a": 1, "c": [1, 2]}}', "T.st: S has no field `c`"),
    ('{"st": {"a": 1, "b": [1]}}', "T.st.b: expected 2 elements, found 1"),
    ('{"u": {}}', "T.u: this union has a value, but `u_type` is missing"),
    ('{"u_type": "NONE", "u": {}}', "but `u_type` is NONE"),
    ('{"u_type": "Txet", "u": ""}', "did you mean `Text`?"),
    ('{"u_type": 9, "u": {"k": 1}}', "n.U has no member with tag 9"),
    ('{"u_type": [], "u": {}}', "T.u: in `u_type`: expected a member's name, found a list"),
    ('{"uv_type": ["K"], "uv": [{}, {}]}', "T.uv: `uv_type` has 1 tags for 2 values"),
    ('{"$schema": 1}', "T.$schema: expected a string"),
    ("[]", "T: expected an object, found a list"),
    ('{"i": 1,\n "i": 2}', "line 2, column 2: the key `i` is given twice"),
    ('{"sv": ["a", ":"], "next": {"s": "\\\\", "s": "\\":"}}', "the key `s` is given twice"),
    ("", "line 1, column 1: expected a value, found the end of the text"),
    ("{i: 1\r\n l: 2}", "line 2, column 2: expected `,` or `}`, found `l:`"),
    ("{i: 1} {}", "column 8: expected the end of the text, found `{`"),
    ("{i: 1},", "column 7: expected the end of the text, found `,`"),
    ("{i: }", "column 5: expected a value, found `}`"),
    ("{i = 1}", "column 2: expected a key and `:`, or `}`, found `i`"),
    ("{iv: [1,, 2]}", "column 9: expected a value, found `,`"),
    ("{iv: [, 1]}", "column 7: expected a value, found `,`"),
    ("{iv: [1}", "column 8: expected `,` or `]`, found `}`"),
    ("{iv: [1", "found the end of the text"),
    ("{i: 12abc}", "expected a value, found `12abc`"),
    ('{s: "open\n}', "column 5: expected a value, found a string that does not end on its line"),
    ("{/* open", "found a comment that does not end"),
    ('{s: "\\q"}', "column 5: unknown escape"),
    ("{f: sqrt(4)}", "unknown function `sqrt`"),
    ("{f: sin(1, 2)}", "expected `)`, found `,`"),
]


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    path = tmp_path_factory.mktemp("schema") / "s.fbs"
    path.write_text(SCHEMA)
    return path


@pytest.fixture(scope="module")
def cls(schema):
    return pyschema.load(schema).root


@pytest.mark.parametrize("text", TAKEN)
def test_text_means_what_it_means_to_flatc(schema, cls, text):
    (theirs,) = flatc_encode(schema, [text])
    for variant in (text, text + "// So that the json module refuses it."):
        assert cls.from_bytes(cls.from_json(variant).to_bytes()).to_json() == cls.from_bytes(theirs).to_json()


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[text[:40] for text, _ in REFUSED])
def test_faults_are_named_and_flatc_agrees(schema, cls, text, message):
    with pytest.raises(pyschema.DecodeError, match=re.escape(message)):
        cls.from_json(text)
    if "uv_type" not in text:
        with pytest.raises(FlatcError):
            flatc_encode(schema, [text])


def test_minus_zero_keeps_its_sign_in_a_float(cls):
    assert math.copysign(1, cls.from_json('{"d": -0}').d) == -1


def test_a_tag_may_come_anywhere(cls):
    value = cls.from_json('{"u": {"k": 1}, "uv": [{"k": 1}], "i": 2, "uv_type": ["K"], "u_type": "K"}')
    assert value.u.k == value.uv[0].k == 1


@pytest.mark.parametrize("text", ['{\n"s": "é"\n}\n', '{\ns: "é" // é\n}\n'])
def test_saved_forms(cls, text):
    saved = "\ufeff" + text.replace("\n", "\r\n")
    for form in (saved, saved.encode(), bytearray(text.encode()), text.encode() + b"// \xe9"):
        assert cls.from_json(form).s == "é"
    with pytest.raises(pyschema.DecodeError, match="UTF-16"):
        cls.from_json(text.encode("utf-16"))
    with pytest.raises(pyschema.DecodeError, match="not valid UTF-8"):
        cls.from_json(text.encode("latin-1"))


def test_depth_is_limited(cls):
    def nested(depth):
        return '{"next": ' * (depth - 1) + "{}" + "}" * (depth - 1)

    assert cls.from_json(nested(128)).next
    assert cls.from_json(nested(300), limits=pyschema.Limits(depth=300)).next
    for text, limits in [(nested(129), None), (nested(5000), pyschema.Limits(10**6)), ("[" * 10**6, None)]:
        with pytest.raises(pyschema.DecodeError, match="deep"):
            cls.from_json(text, limits=limits)
    cycle = {}
    cycle["next"] = cycle
    with pytest.raises(pyschema.DecodeError, match="deep"):
        cls.from_dict(cycle)


def test_a_dict_may_hold_other_sequences_and_numbers(cls):
    given = {"iv": (1, np.int8(2)), "fv": np.array([0.5]), "raw": b"ab", "i": np.int64(3), "b": np.True_}
    value = cls.from_dict(collections.OrderedDict(given))
    assert exactly(value) == exactly(cls.from_json("{iv: [1, 2], fv: [0.5], raw: [97, 98], i: 3, b: true}"))


def test_a_value_shares_no_list_with_its_dict(cls):
    data = {"iv": [1], "bv": [True], "sv": ["a"]}
    value = cls.from_dict(data)
    assert not any(getattr(value, key) is source[key] for source in (data, value.to_dict()) for key in data)


def test_vectors_take_their_configured_form():
    forms = {"T.a": "array", "T.b": "list", "T.c": "array"}
    cls = load_text("table T { a: [float]; b: [ubyte]; c: [ubyte]; } root_type T;", forms=forms).root
    value = cls.from_json("{a: [0.1], b: [2], c: [3]}")
    assert (value.a.dtype, value.b, value.c.dtype, value.c.flags.writeable) == (
        np.float32,
        [2],
        np.uint8,
        True,
    )
    assert value.to_dict() == {"a": [0.1], "b": [2], "c": [3]}
    assert cls.from_json("{}").to_dict() == {}


def test_damaged_text_gives_a_value_or_a_decode_error():
    rng, outcomes = random.Random(0), collections.Counter()
    words = [
        *'{}[],:"(',
        "null",
        "-0",
        "1e999",
        "true",
        "1.5",
        "[]",
        "{}",
        '"x"',
        "nan",
        "9" * 30,
        '"$unknown"',
        "",
    ]
    for _ in range(40):
        tokens = re.findall(r'"[^"]*"|[-\w.]+|\S', random_item(rng).to_json())
        for _ in range(50):
            damaged = tokens.copy()
            damaged[rng.randrange(len(tokens))] = rng.choice([*words, rng.choice(tokens)])
            results = []
            for text in (" ".join(damaged), " ".join(damaged) + " // Read by our own parser."):
                try:
                    results.append(json.dumps(zoo().Item.from_json(text).to_dict()))
                except pyschema.DecodeError:
                    results.append(None)
            assert results[0] == results[1], text
            outcomes[results[0] is None] += 1
    assert min(outcomes[True], outcomes[False]) > 50


@pytest.mark.parametrize("gap", ["", " ", "\n"])
@pytest.mark.parametrize("text", ["", ":", " :", '":', '\\":', "\\", '{"i": 1}'], ids=ascii)
def test_a_repeated_key_is_found_whatever_the_strings_hold(cls, text, gap):
    for padding in range(9):
        start = f'{{"s":{json.dumps(text)},{" " * padding}{json.dumps(text + "?" + text)}{gap}:0,"i"{gap}:1'
        assert cls.from_json(start + "}", skip_unknown=True).s == text
        for repeat in (f'"i"{gap}:1', '"\\u0069":1', f"{json.dumps(text + '?' + text)}:0"):
            with pytest.raises(pyschema.DecodeError, match="given twice"):
                cls.from_json(f"{start},{repeat}}}", skip_unknown=True)
