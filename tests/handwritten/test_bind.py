"""Bound classes read and write what mirrors do, and drift that would hurt data is refused."""

import copy
import dataclasses
import importlib.util
import pickle
import sys
import textwrap
import uuid

import pytest

import pyschema
from pyschema import DecodeError, EncodeError, Error
from tests.handwritten import zoo_by_hand as hand
from tests.support import ROOT, load_text, run_cli

ZOO = ROOT / "tests" / "support" / "zoo.fbs"
FULL = """{
  on: true, tiny: 5, half: 9, big: 18446744073709551615, exact: -inf, maybe: 0, tint: Warm,
  features: "Dim Remote", name: "n", locale: "de", pair: {small: 1, wide: 2.5},
  grid: {cells: [1, 2, 3], pairs: [{small: 1, wide: 2}, {small: 3, wide: 4}], tint: Cool, on: true},
  leaf: {n: 1}, part_type: Twin, part: {n: 2}, ints: [], longs: [1, 2], shorts: [-3], bools: [true],
  tints: [Cool, 9], raw: [1, 255], aligned: [7], floats: [0.5, 1.5], names: ["a"], ranks: [{place: 1}],
  words: [{text: "a"}, {text: "b", page: 2}], letter: {n: 4}, children: [{}], next: {count: 1},
  parts_type: [Leaf, Note, Pair, Twin, Empty], parts: [{n: 1}, "hi", {small: 1, wide: 2}, {}, {}]
}"""
IMPORTS = "import enum\nfrom dataclasses import dataclass, field\nfrom typing import *\n"


@pytest.fixture(scope="module")
def codec():
    return pyschema.bind(ZOO, hand)


@pytest.fixture(scope="module")
def mirror():
    return pyschema.load(ZOO, forms={"letter": "bytes"})


@pytest.fixture
def bound(tmp_path, monkeypatch):
    """Binds Python text to schema text whose root is T, and returns the codec and the module."""

    def bind(schema, source, **options):
        name = f"classes_{uuid.uuid4().hex}"
        (tmp_path / "s.fbs").write_text(f"{schema} root_type T;")
        (tmp_path / f"{name}.py").write_text(IMPORTS + textwrap.dedent(source))
        spec = importlib.util.spec_from_file_location(name, tmp_path / f"{name}.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return pyschema.bind(tmp_path / "s.fbs", module, **options), module

    return bind


@pytest.mark.parametrize("text", [FULL, "{}"])
def test_bytes_and_json_are_those_of_a_mirror(codec, mirror, text):
    theirs = mirror.root.from_json(text)
    data = theirs.to_bytes()
    ours = codec.from_bytes(data)
    for value in (ours, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)), codec.from_json(text)):
        assert mirror.root.from_bytes(codec.to_bytes(value)) == theirs
    assert codec.to_bytes(ours) == data
    assert codec.to_json(ours, indent=1, sort_keys=True) == theirs.to_json(indent=1, sort_keys=True)
    assert codec.to_dict(codec.from_dict(theirs.to_dict())) == theirs.to_dict()


def test_values_have_the_types_of_their_annotations(codec):
    item = codec.from_bytes(codec.to_bytes(codec.from_json(FULL)))
    assert (item.tint, item.tints) == (hand.Tint.Warm, [hand.Tint.Cool, 9])
    assert item.features == hand.Feature.Dim | hand.Feature.Remote
    assert (item.exact, type(item.name), item.raw, item.longs) == ("-inf", hand.Name, [1, 255], (1, 2))
    assert (type(item.aligned), item.floats.dtype, item.shorts.typecode) == (bytearray, "float32", "h")
    assert {item.grid} == {hand.Grid((1, 2, 3), (hand.Pair(1, 2), hand.Pair(3, 4)), hand.Tint.Cool, True)}
    assert list(map(type, item.parts)) == [hand.Leaf, str, hand.Pair, hand.Twin, hand.Empty]
    assert (item.ints, item.next.ints, item.next.names) == ([], None, [])
    assert item._cache == {} and item._cache is not item.next._cache


def test_a_binary_schema_binds_as_its_text_does(codec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_cli("generate", ZOO, "-o", "out", "--lang", "bfbs").exit_code == 0
    path = tmp_path / "out" / "zoo.bfbs"
    for binary in (pyschema.bind(path, hand), pyschema.bind(path.read_bytes(), hand)):
        assert binary.to_bytes(binary.from_json(FULL)) == codec.to_bytes(codec.from_json(FULL))


def test_none_for_a_number_is_its_default(codec):
    assert codec.from_bytes(codec.to_bytes(hand.Item(half=None))).half == 7


def test_an_unsorted_tuple_keeps_its_order(codec, mirror):
    words = pyschema.keep_order([mirror["Word"](text="b"), mirror["Word"](text="a")])
    data = mirror.root(words=words).to_bytes()
    assert codec.to_bytes(codec.from_json(codec.to_json(codec.from_bytes(data)))) == data
    value = codec.from_bytes(data)
    assert codec.to_bytes(dataclasses.replace(value, words=value.words[:2])) == data


def test_options_and_errors_are_those_of_a_mirror(codec):
    data = codec.to_bytes(hand.Item(aligned=b"mark"), size_prefixed=True, force_align={"Item.aligned": 256})
    assert data.index(b"mark") % 256 == 0
    assert codec.from_bytes(data, size_prefixed=True).aligned == b"mark"
    with pytest.raises(DecodeError, match="Item"):
        codec.from_bytes(data[4:60])
    for fields, message in [
        ({"tiny": 300}, "tiny: 300 is out of range"),
        ({"exact": "much"}, "exact: expected a number"),
        ({"tints": [hand.Feature.Dim]}, "tints.*no member"),
        ({"part": hand.Word("w")}, "part: expected one of"),
    ]:
        for write in (codec.to_bytes, codec.to_json):
            with pytest.raises(EncodeError, match=rf"Item\.next\.{message}"):
                write(hand.Item(next=hand.Item(**fields)))


@pytest.mark.parametrize("options", ["", "frozen=True", "slots=True", "frozen=True, slots=True"])
@pytest.mark.parametrize("rest", ["", "b: string (deprecated);"])
def test_what_the_classes_cannot_hold_is_not_lost_unasked(bound, options, rest):
    codec, module = bound(f"table T {{ a: int; {rest} }}", f"@dataclass({options})\nclass T: a: int")
    newer = load_text("table T { a: int; b: string; } root_type T;").root
    value = codec.from_bytes(newer(a=1, b="x").to_bytes())
    assert value == module.T(1) == pickle.loads(pickle.dumps(value)) and pyschema.has_unknown_fields(value)
    assert "frozen" not in options or hash(value) == hash(module.T(1))
    with pytest.raises(EncodeError, match="drop_unknown"):
        codec.to_bytes(value)
    assert codec.to_bytes(value, drop_unknown=True) == newer(a=1).to_bytes()
    with pytest.raises(EncodeError, match="drop_trailing"):
        codec.to_bytes(codec.from_bytes(newer(a=1).to_bytes() + b"more data behind it"))


ENUM = "enum E: byte { A, B } table T { e: E; }"
UNION = "table A {} table B {} union U { A, B } table T { u: U; }"
A_AND_B = "@dataclass\nclass A: pass\n@dataclass\nclass B: pass\n"
T = "\n@dataclass\nclass T: "


@pytest.mark.parametrize(
    ("schema", "source", "message"),
    [
        ("table T { a: int; b: int; }", T + "a: int", r"\.py:6:1: T lacks the field `b"),
        ("table T { a: int; }", T + "a: int; b: int", "T.b is no field"),
        ("table T { a: int; }", T + "a: int; _b: int", "reading could not set it"),
        ("table T { a: float; }", T + "a: int", "T.a is int, but the schema has float32"),
        ("table T { a: int = null; }", T + "a: int = 0", "cannot hold the null"),
        ("table T { a: [ubyte] (flexbuffer); }", T + "a: dict", "read as bytes"),
        ("table T { a: int; }", "class T(NamedTuple): a: int", "no dataclass"),
        ("table T { a: int; }", "@dataclass\nclass T(Exception): a: int", "is an exception"),
        ("table T { a: int; }", "", "no class was found for the table T"),
        ("table A { x: int; } table T { a: A; }", T + "a: Any", "no class was found for the table A"),
        (ENUM, "class E(enum.IntEnum): B = 0; A = 1" + T + "e: E", "E.A is 1, but 0"),
        (ENUM, "class E(enum.IntEnum): A = 0; B = len('ab')" + T + "e: E", "E.B is 2, but 1"),
        (ENUM, "class E(enum.IntEnum): b = 0; a = 1" + T + "e: E", "E.a is 1, but 0"),
        (ENUM, "class E(enum.Enum): a = enum.auto(); b = enum.auto()" + T + "e: E", "E.a is 1, but 0"),
        (ENUM, "class E(enum.IntEnum): a = 0; b = len('ab')" + T + "e: E", "E.b is 2, but 1"),
        (ENUM, "class E(enum.Enum): a = 'B'; b = 'A'" + T + "e: E", "E.a is 'B', but 'A'"),
        (ENUM, "class Mine(enum.IntEnum): b = 0; a = 1" + T + "e: Mine", "Mine.a is 1, but 0"),
        (
            "enum E: byte { Byte, UByte } table T { e: E; }",
            "class E(enum.IntEnum): U_BYTE = 0" + T + "e: E",
            "E.U_BYTE is 0, but 1",
        ),
        (ENUM, "class E(enum.IntEnum): MY_A = 1; MY_B = 2" + T + "e: E", "E.MY_A is 1, but 0"),
        (ENUM, "class E(enum.IntEnum): UNKNOWN = 9; COUNT = 2; MY_B = 0" + T + "e: E", "E.MY_B is 0, but 1"),
        (
            "enum E: byte { Point, MultiPoint } table T { e: E; }",
            "class E(enum.IntEnum): GEOM_MULTI_POINT = 0" + T + "e: E",
            "E.GEOM_MULTI_POINT is 0, but 1",
        ),
        (
            "enum E: byte { MODE_ON, MODE_OFF } table T { e: E; }",
            "class E(enum.IntEnum): kOff = 0; kOn = 1" + T + "e: E",
            "E.kOn is 1, but 0",
        ),
        (
            "enum E: byte { DTInt8, DTUInt8 } table T { e: E; }",
            "class E(enum.IntEnum): UINT8 = 0; INT8 = 1" + T + "e: E",
            "E.INT8 is 1, but 0",
        ),
        (ENUM, "class E(enum.IntEnum): kB = 0; kA = 1" + T + "e: E", "E.kA is 1, but 0"),
        (
            "enum E: byte { NONE, MODE_ON, MODE_OFF } table T { e: E; }",
            "class E(enum.IntEnum): NONE = 0; OFF = 1; ON = 2" + T + "e: E",
            "E.ON is 2, but 1",
        ),
        (UNION, A_AND_B + T + "u: A", "no class stands for the member B"),
        (UNION, A_AND_B + "class C(A): pass" + T + "u: Union[A, B, C]", "would be written as A"),
        ("table A {} union U { X: A, Y: A } table T { u: U; }", A_AND_B + T + "u: A", "both X and Y"),
    ],
)
def test_drift_that_would_hurt_data_is_refused(bound, schema, source, message):
    with pytest.raises(Error, match=message):
        bound(schema, source)


@pytest.mark.parametrize(
    ("schema", "source", "text", "expected"),
    [
        ("table T { a: int = 3; }", T + "a: int = 4", "{}", "T(3)"),
        ("table T { a: [short]; }", T + "a: List[float]", "{a: [2]}", "T([2])"),
        ("table T { a: [byte]; }", T + "a: bytes", "{a: [-1]}", r"T(b'\xff')"),
        ("table T { a: [byte]; }", T + "a: bytearray", "{a: [-1]}", r"T(bytearray(b'\xff'))"),
        ("table T { a: [byte]; }", T + "a: bytes", "{}", "T(b'')"),
        ("table T { a: [byte]; }", T + "a: bytearray", "{}", "T(b'')"),
        ("table T {}", T + "_seen: list = field(default_factory=list)", "{}", "T()"),
        ("table T { a: string; }", T + "a: str", "{}", "T('')"),
        ("table T { from: int; }", T + "from_: int", "{from: 1}", "T(1)"),
        ("table Far { a: int; } table T {}", "@dataclass\nclass Far: b: str" + T + "pass", "{}", "T()"),
        ("table A {} table T { a: A (deprecated); b: int; }", T + "b: int", "{b: 1}", "T(1)"),
        (ENUM, "class E(enum.IntEnum): A = 0; b = 1; C = 2" + T + "e: E", "{e: B}", "T(E.b)"),
        (ENUM, "class E(enum.IntEnum): A = 0; Second = 1" + T + "e: E", "{e: B}", "T(E.Second)"),
        (ENUM, "class E(enum.Enum): a = 'A'; b = 'B'" + T + "e: E", "{e: B}", "T(E.b)"),
        (
            "enum E: byte { Mb, MB } table T { e: E; }",
            "class E(enum.Enum): mb = 1" + T + "e: E",
            "{e: MB}",
            "T(E.mb)",
        ),
        (
            UNION,
            A_AND_B + "class Tag(enum.Enum): b = 'B'; a = 'A'" + T + "u: Union[A, B]; u_type: Tag",
            "{u_type: B, u: {}}",
            "T(B(), Tag.b)",
        ),
        (ENUM, "class E(enum.IntEnum): A = 0" + T + "e: E", "{e: B}", "T(1)"),
        (ENUM, "class E(str, enum.Enum): A = 'A'; B = 'B'" + T + "e: E", "{e: B}", "T(E.B)"),
        (ENUM, "class E(enum.IntEnum): A = 0; B = 1" + T + "e: Union[E, str]", "{e: B}", "T(E.B)"),
        (ENUM, "class E(enum.Enum): A = 'A'; B = 'B'" + T + "e: str", "{e: B}", "T('B')"),
        (UNION, A_AND_B + T + "u: Any", "{u_type: B, u: {}}", "T(B())"),
        (UNION, A_AND_B + T + "u: Union[A, B]; u_type: str", "{u_type: B, u: {}}", "T(B(), 'B')"),
        (UNION, A_AND_B + T + "u: Union[A, B]; u_type: int", "{u_type: B, u: {}}", "T(B(), 2)"),
        (
            "table A {} union U { A } table T { u: [U]; }",
            A_AND_B + T + "u: Tuple[A, ...]; u_type: List[str]",
            "{u_type: [A], u: [{}]}",
            "T((A(),), ['A'])",
        ),
        (
            "struct S { b: [ubyte:2]; } table T { s: S; }",
            "@dataclass\nclass S: b: bytes" + T + "s: S",
            "{s: {b: [65, 66]}}",
            "T(S(b'AB'))",
        ),
        (
            "table T { a: int; }",
            "from dataclasses_json import DataClassJsonMixin as Mixin\n@dataclass\nclass T(Mixin): a: int",
            "{a: 1}",
            "T(1)",
        ),
        (
            'table A {} table T { a: [ubyte] (nested_flatbuffer: "A"); }',
            A_AND_B + T + "a: Optional[A]",
            "{a: {}}",
            "T(A())",
        ),
    ],
)
def test_harmless_drift_is_accepted(bound, schema, source, text, expected):
    codec, module = bound(schema, source)
    data = load_text(f"{schema} root_type T;").root.from_json(text).to_bytes()
    value = codec.from_bytes(data)
    assert value == eval(expected, vars(module)) == codec.from_json(text)
    assert codec.to_bytes(value) == data == codec.to_bytes(codec.from_json(codec.to_json(value)))
    assert codec.to_dict(value) == load_text(f"{schema} root_type T;").root.from_bytes(data).to_dict()


def test_what_no_class_holds_is_read_as_a_mirror_would(bound):
    schema = """enum E: byte { X, Y } table A { e: E; } union U { A, B: A, S: string }
        table T { old: [U] (deprecated); raw: [ubyte] (nested_flatbuffer: "A"); }"""
    codec, module = bound(schema, T + "raw: bytes")
    assert codec.to_dict(codec.from_json("{raw: {e: Y}}")) == {"raw": {"e": "Y"}}
    older = load_text(schema.replace("(deprecated)", "") + "root_type T;").root
    value = codec.from_bytes(older.from_json('{old_type: [B, S], old: [{}, "s"]}').to_bytes())
    assert value == module.T(b"") and pyschema.has_unknown_fields(value)


def test_a_tag_attribute_must_agree_with_its_value(bound):
    tags = "class UType(enum.Enum): NONE = 0; A = 1; B = 2"
    codec, module = bound(UNION, A_AND_B + tags + T + "u: Union[A, B]; u_type: UType = UType.NONE")
    assert codec.from_bytes(codec.to_bytes(module.T(module.B()))).u_type is module.UType.B
    with pytest.raises(EncodeError, match=r"T\.u: u_type is"):
        codec.to_bytes(module.T(module.B(), module.UType.A))


@pytest.mark.parametrize("write", ["to_bytes", "to_json", "to_dict"])
@pytest.mark.parametrize(
    ("value", "place"),
    [
        ("MoreT()", "T"),
        ("T(a=MoreA())", "T.a"),
        ("T(many=[A(), MoreA()])", r"T.many\[1\]"),
        ("T(u=MoreA())", "T.u"),
        ("T(s=MoreS())", "T.s"),
    ],
)
def test_the_fields_that_a_subclass_adds_are_not_dropped(bound, write, value, place):
    schema = "struct S { x: int; } table A {} union U { A } table T { a: A; many: [A]; u: U; s: S; }"
    source = "@dataclass\nclass S: x: int = 0\n@dataclass\nclass A: pass"
    source += T + "a: A = None; many: list[A] = None; u: A = None; s: S = None"
    source += "".join(f"\n@dataclass\nclass More{name}({name}): z: int = 5" for name in "SAT")
    codec, module = bound(schema, source)
    with pytest.raises(EncodeError, match=f"^{place}: More. has fields .* lose them: z;"):
        getattr(codec, write)(eval(value, vars(module)))


def test_a_subclass_without_public_fields_of_its_own_is_written(bound):
    source = T + "a: int\n@dataclass\nclass Sub(T): a: int = 2; _cache: int = 0; KIND: ClassVar[int] = 1"
    codec, module = bound("table T { a: int; }", source)
    assert codec.from_bytes(codec.to_bytes(module.Sub())) == module.T(2)
    with pytest.raises(EncodeError, match="expected T, found int"):
        codec.to_bytes(7)


MARKED = [
    lambda codec, a: codec.from_dict({"a": a, "$unknown": True}),
    lambda codec, a: codec.from_bytes(codec.to_bytes(codec.root(a)) + b"trailing"),
]


@pytest.mark.parametrize("read", MARKED)
@pytest.mark.parametrize("options", ["", "frozen=True", "slots=True"])
def test_a_marked_table_compares_as_its_class_does(bound, read, options):
    source = f"@dataclass(order=True, {options})\nclass T: a: int; b: int = field(default=0, compare=False)"
    codec, module = bound("table T { a: int; b: int; }", source + "; KIND: ClassVar[int] = 1")
    one = copy.deepcopy(read(codec, 1))
    assert type(one) is not module.T
    assert [each.a for each in sorted([module.T(2), read(codec, 3), one, module.T(0)])] == [0, 1, 2, 3]
    assert module.T(1) <= one <= module.T(1)
    assert module.T(1, b=9) == one != module.T(2)
    with pytest.raises(TypeError):
        sorted([one, 1])


@pytest.mark.parametrize("read", MARKED)
@pytest.mark.parametrize("base", ["object", "abc.ABC"])
@pytest.mark.parametrize("slots", [False, True])
def test_marking_runs_no_subclass_hook(bound, read, base, slots):
    source = f"""
        import abc
        KNOWN = {{}}
        class Base({base}):
            __slots__ = ()
            def __init_subclass__(cls): KNOWN[cls.__name__] = cls
        @dataclass(slots={slots})
        class T(Base): a: int
    """
    codec, module = bound("table T { a: int; }", source)
    value = pickle.loads(pickle.dumps(read(codec, 1)))
    assert module.KNOWN["T"] is module.T
    with pytest.raises(EncodeError, match="would lose"):
        codec.to_bytes(value)


def test_a_float_annotation_does_not_let_a_float_into_an_integer(bound):
    codec, module = bound("table T { a: int; }", T + "a: float")
    with pytest.raises(EncodeError, match=r"T\.a: expected an integer"):
        codec.to_bytes(module.T(2.0))


def test_renames_and_another_root(bound):
    schema = "namespace n; table Other { qty: int; } table T {}"
    renames = {"Other": "Mine", "Other.qty": "amount"}
    codec, module = bound(schema, "@dataclass\nclass Mine: amount: int", renames=renames, root="Other")
    assert codec.root is module.Mine and codec.to_dict(module.Mine(2)) == {"qty": 2}
    with pytest.raises(Error, match="no table called `Othr`; did you mean"):
        bound(schema, "", root="Othr")


@pytest.mark.parametrize(("modules", "message"), [((), "needs the module"), ((hand.Item,), "takes imported")])
def test_what_is_no_module_is_refused(modules, message):
    with pytest.raises(Error, match=message):
        pyschema.bind(ZOO, *modules)


def test_a_tag_enum_is_paired_by_its_names_like_any_other(bound):
    tags = "class Tag(enum.IntEnum): NONE = 0; TAG_B = 1; TAG_A = 2"
    codec, module = bound(UNION, A_AND_B + tags + T + "u: Union[A, B]; u_type: Tag = Tag.NONE")
    assert codec.from_bytes(codec.to_bytes(module.T(module.B()))).u_type is module.Tag.TAG_B
