"""to_json and to_dict are exact, and refuse what to_bytes refuses."""

import dataclasses
import json
import math
import random
import re

import numpy as np
import pytest

import pyschema
from pyschema.checks.drift.exchange.samples import Sampler
from pyschema.runtime.json import floats
from tests.support import load_text
from tests.support.flatc_json import flatc_encode
from tests.support.invented_schemas import invent_schema
from tests.support.zoo import SCHEMA, exactly, random_item, zoo

EVOLVING = "table A {{}} table B {{}} union U {{ A {} }} table T {{ u: U; us: [U]; t: T; {} }} root_type T;"


def stored(value):
    return type(value).from_bytes(value.to_bytes())


@pytest.mark.parametrize("seed", range(30))
def test_a_round_trip_is_exact_in_every_style(seed):
    item = stored(random_item(random.Random(seed)))
    data = item.to_dict()
    assert exactly(zoo().Item.from_dict(data)) == exactly(item)
    styles = [{}, {"indent": 2}, {"indent": "\t", "sort_keys": True, "ensure_ascii": False}]
    for style in [*styles, {"separators": (",", ":")}, {"indent": 0, "separators": (",", ":")}]:
        text = item.to_json(**style)
        assert json.loads(text, parse_constant=pytest.fail) == data
        assert exactly(zoo().Item.from_json(text)) == exactly(item)
    assert zoo().Item.view(item.to_bytes()).to_dict() == data


@pytest.mark.parametrize("seed", range(25))
def test_a_round_trip_is_exact_for_invented_schemas(seed, tmp_path):
    schema = tmp_path / "invented.fbs"
    schema.write_text(invent_schema(seed), encoding="utf-8")
    mirror = pyschema.load(schema)
    for name, sample in Sampler(mirror.schema).samples():
        value = stored(mirror[name].from_dict(sample))
        assert exactly(mirror[name].from_json(value.to_json())) == exactly(value)


def test_keys_are_in_the_order_of_their_ids():
    cls = load_text("table A {} union U { A } table T { p: U (id: 3); q: U (id: 1); } root_type T;").root
    assert list(cls.from_json("{p_type: A, p: {}, q_type: A, q: {}}").to_dict()) == [
        "q_type",
        "q",
        "p_type",
        "p",
    ]


def test_an_indent_keeps_numbers_together():
    text = (
        zoo().Item(ints=[1, 2], floats=[math.inf, 0.5], names=["a, b", "c"], raw=bytes(500)).to_json(indent=2)
    )
    assert '\n  "ints": [1, 2],\n' in text
    assert '\n  "floats": ["inf", 0.5],\n' in text
    assert '\n  "names": [\n    "a, b",\n    "c"\n  ]\n' in text
    assert '\n  "raw": [\n    0, 0, 0' in text
    assert max(map(len, text.splitlines())) < 110


def test_float32_is_as_short_as_numpy_prints_it_and_reads_back():
    rng = np.random.default_rng(0)
    anything = rng.integers(0, 0x7F800000, 4000, np.uint32).view("f")
    powers = np.ldexp(1.0, np.arange(-149, 128)).astype("f")
    near_ties = np.array([0x15AE43FD, 0x15AE43FE, 0x7F7FFFFF], np.uint32).view("f")
    values = np.concatenate(
        [anything, -powers, rng.standard_normal(4000, "f"), np.arange(999, dtype="f") / 10]
    )
    expected = [float(str(value)) for value in values]
    assert list(map(floats.shortest_single, values.tolist())) == expected
    assert list(map(floats.to_single, expected)) == values.tolist()
    short = list(map(floats.shortest_single, near_ties.tolist()))
    assert list(map(floats.to_single, short)) == np.array(short, "f").tolist() == near_ties.tolist()


def test_special_floats_keep_their_bits():
    odd = [-0.0, math.inf, -math.inf, math.nan, -math.nan, 1e-45] * 20
    item = stored(zoo().Item(floats=odd, exact=5e-324, ratio=-0.0))
    assert '[-0.0,"inf","-inf","nan","-nan",1e-45' in item.to_json()
    assert zoo().Item.from_json(item.to_json()).to_bytes() == item.to_bytes()


def test_a_float32_default_equals_itself_after_a_round_trip():
    cls = load_text("table T { f: float = 0.1; huge: float = 1e40; } root_type T;").root
    assert cls.from_json(cls().to_json()) == cls() == stored(cls())


def test_enums_and_flags():
    z = zoo()
    spelled = [z.Item(features=z.Feature(n), tint=n).to_dict() for n in (0, 3, 9)]
    assert [(each["features"], each["tint"]) for each in spelled] == [
        (0, "Warm"),
        ("Dim Timer", "Cool"),
        (9, 9),
    ]


def test_other_sequences_numbers_and_subclasses_give_plain_values():
    z = zoo()

    class Mine(z.Leaf):
        pass

    view = z.Item.view(z.Item(words=[z.Word("a")], names=["n"], raw=b"r", next=z.Item(count=2)).to_bytes())
    odd = z.Item(
        count=np.int8(1), on=1, exact=2, ratio=np.float32(0.1), ints=(1, np.int64(2)), part=Mine(z.Tint.Cool)
    )
    odd = dataclasses.replace(
        odd, floats=np.array([0.1]), words=view.words, names=view.names, raw=view.raw, next=view.next
    )
    assert repr(odd.to_dict()) == repr(stored(odd).to_dict())


@pytest.mark.parametrize(
    "fields",
    [
        *({"count": bad} for bad in (2**31, 1.0, "1", None)),
        *({"ratio": bad} for bad in (1e39, "1", None)),
        *({"ints": bad} for bad in ([1, None], [2**31], "12", {1}, np.array([0.5]))),
        *({"name": bad} for bad in (b"x", "\ud800")),
        *({"part": bad} for bad in ("text", 1, pyschema.TagOnly(99))),
        {"on": 2},
        {"tint": 300},
        {"names": ["a", None]},
        {"children": [None]},
        {"parts": [None, 1.5]},
        {"pair": (1, 2.0)},
    ],
    ids=ascii,
)
def test_bad_values_get_the_error_that_to_bytes_gives(fields):
    item = zoo().Item(children=[zoo().Item(**fields)])
    with pytest.raises(pyschema.EncodeError) as expected:
        item.to_bytes()
    with pytest.raises(pyschema.EncodeError, match=re.escape(str(expected.value))):
        item.to_json()


def test_required_fields_and_array_lengths_are_checked():
    z = zoo()
    with pytest.raises(pyschema.EncodeError, match=r"Word\.text: this required field is missing"):
        z.Word(None).to_dict()
    with pytest.raises(pyschema.EncodeError, match=r"Grid\.cells: expected exactly 3 elements, found 1"):
        z.Grid([1], [z.Pair(0, 0)] * 2, 0, False).to_json()


def test_cycles_and_depth():
    item = zoo().Item()
    item.children.append(item)
    with pytest.raises(pyschema.EncodeError, match="contains itself"):
        item.to_json()
    deep = None
    for depth in range(1, 3000):
        deep = zoo().Item(children=[deep] if deep else [])
        if depth == 128:
            assert zoo().Item.from_json(deep.to_json(indent=0)).to_bytes() == deep.to_bytes()
    for limits in (None, pyschema.Limits(depth=10**6)):
        with pytest.raises(pyschema.EncodeError, match="deep"):
            deep.to_json(limits=limits)


@pytest.mark.parametrize(
    "text", ["{y: 1}", "{t: {y: 1}}", "{u_type: B, u: {}}", "{us_type: [A, B], us: [{}, {}]}"]
)
def test_json_does_not_launder_data_from_a_newer_schema(text):
    old, new = load_text(EVOLVING.format("", "")).root, load_text(EVOLVING.format(", B", "y: int;")).root
    value = old.from_bytes(new.from_json(text).to_bytes())
    assert '"$unknown":true' in value.to_json()
    back = old.from_json(value.to_json())
    assert exactly(back) == exactly(value)
    with pytest.raises(pyschema.EncodeError, match="drop_unknown"):
        back.to_bytes()


def test_a_tag_without_a_value():
    data = zoo().Item(part=pyschema.TagOnly(1)).to_dict()
    assert (data["part_type"], "part" in data) == ("Leaf", False)
    assert type(zoo().Item.from_dict(data).part) is pyschema.TagOnly


def test_only_a_vector_that_was_stored_unsorted_keeps_its_order():
    z = zoo()
    ranks = [z.Rank(2), z.Rank(1)]
    kept, plain = stored(z.Item(ranks=pyschema.keep_order(ranks))).to_json(), z.Item(ranks=ranks).to_json()
    assert stored(z.Item.from_json(kept)).ranks == ranks
    assert stored(z.Item.from_json(plain)).ranks == ranks[::-1]
    assert len(z.Item.from_bytes(*flatc_encode(SCHEMA, [kept])).ranks) == 2


@pytest.mark.parametrize("style", [{}, {"indent": 1}, {"sort_keys": True}], ids=str)
def test_a_note_goes_into_the_table_that_it_is_about(style):
    z = zoo()
    unsorted = pyschema.keep_order([z.Rank(2), z.Rank(1)])
    item = z.Item(ranks=unsorted, children=[z.Item(ranks=unsorted), z.Item(name="ab")])
    data = item.to_bytes().replace(b"ab\0", b"a\xff\0")
    shown = json.loads(z.Item.from_bytes(data, allow_non_utf8=True).to_json(**style))
    assert [table.get("$schema") for table in (shown, *shown["children"])] == [
        "pyschema: ranks=keep_order $non_utf8=true",
        "pyschema: ranks=keep_order",
        None,
    ]


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_strings_are_escaped_as_by_the_json_module(ensure_ascii):
    rng = random.Random(0)
    letters = 'aaaaaaaaaaaa~\x7f\x80é\u07ff\u0800日\uffff\U00010000🍵\U0010ffff"\\\n\x01'
    for _ in range(200):
        item = zoo().Item(names=["".join(rng.choices(letters, k=rng.randrange(20))) for _ in range(2)])
        expected = json.dumps(item.to_dict()["names"], ensure_ascii=ensure_ascii, separators=(",", ":"))
        assert expected in item.to_json(ensure_ascii=ensure_ascii)


@pytest.mark.parametrize("seed", range(30))
def test_the_default_style_is_the_text_of_the_dict(seed):
    rng = random.Random(seed)
    item = stored(random_item(rng))
    for _ in range(50):
        number = round(rng.uniform(-1, 1) * 10 ** rng.randint(-6, 7), rng.randrange(13))
        ints = [rng.randrange(-(10**digits), 10**digits) for digits in range(rng.randrange(10))]
        item.children.append(zoo().Item(exact=number, ratio=number, ints=ints, big=rng.getrandbits(62)))
    item.children.append(zoo().Item(names=["é" * length for length in range(40, 60)], floats=[0.1] * 20))
    escaped = re.sub(r"[^\0-~]", lambda match: json.dumps(match[0])[1:-1], item.to_json(ensure_ascii=False))
    assert item.to_json() == escaped
    assert json.loads(escaped) == item.to_dict()


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_each_table_has_its_notes_first_in_compact_text(ensure_ascii):
    mirror = load_text("table K { n: int (key); } table T { below: [T]; ks: [K]; s: string; } root_type T;")
    T, K = mirror.root, mirror["K"]
    noted = T(ks=pyschema.keep_order([K(2), K(1)]))
    whole = T([noted, T(), T([noted], noted.ks)], s="~~").to_bytes().replace(b"~~", b"\xff\xfe")
    for data, notes in [(whole, 4), (T().to_bytes(), 1)]:
        value = T.from_bytes(data + b"labels", allow_non_utf8=True)
        text = value.to_json(ensure_ascii=ensure_ascii)
        assert text == json.dumps(value.to_dict(), separators=(",", ":"))
        assert text.count('{"$schema":') == notes
