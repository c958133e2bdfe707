"""Any legal name works, and a name is kept wherever Python allows."""

import builtins
import keyword
from dataclasses import fields

import pytest

import pyschema
from pyschema import runtime
from pyschema.idl import parse_schema
from tests.support.mirrors import (
    assert_linters_pass,
    lost_in_mirror,
    write_files,
    write_package,
)

VOCABULARY = [
    *runtime.__all__,
    *("bool", "bytes", "list", "str", "object", "dataclass", "field", "IntEnum", "IntFlag", "inf", "nan"),
    *("Annotated", "Never", "TypeAlias", "Union", "Any", "Enum", "List", "Type", "annotations"),
    *("builtins", "dataclasses", "enum", "math", "typing", "runtime", "pyschema"),
]
AWKWARD = [
    *keyword.kwlist,
    *("match", "type", "self", "cls", "mro", "name", "value", "real", "to_bytes", "to_json", "view", "from_"),
    *("_", "__", "___", "_x_", "_x__", "__x", "__x__", "__init__", "__slots__", "__mirror__", "__all__"),
    *("_value", "_value_", "_ignore_", "_E__x", "l", "O", "I", "n", "N", "property", "id", "super"),
]

# It takes every word of the vocabulary to write these.
USES = """
enum Shade : byte { Dark, Light }
enum Bits : ubyte (bit_flags) { A, B }
table Leaf {}
struct Pair { a: [short:2]; }
union Empty {}
union Choice { Leaf, Again: Leaf, Text: string }
"""
FIELDS = """
  f0: [int]; f1: [ubyte]; f2: string; f3: bool; f4: float = inf; f5: double = nan (deprecated); f6: Choice;
  f7: Shade = Light; f8: Bits = "A B"; f9: string (required); f10: byte; f11: [Choice]; f12: Pair;
  f13: [float];
"""


def each(pattern, names):
    return " ".join(pattern.format(name, index) for index, name in enumerate(names))


def numbers(names):
    return each("{}: int8;", names)


def tables(names):
    return each("table {} {{ a: string; }}", names)


MANY = [f"T{number}" for number in range(300)]
LONG = """
enum {0}E : int {{ {0}A }}
table {0}T {{ {0}a: {0}E; b: {0}T; {0}c: int (deprecated); {0}: int; }}
union {0}U {{ {0}T, {0}V: {0}T }}
table {0}W {{ u: {0}U; e: {0}E; {0}v: [{0}U]; {0}r: string (required); }}
root_type {0}W;
"""
SCHEMAS = {
    "fields_that_hide": f"{USES} table T {{ {FIELDS} {numbers(VOCABULARY)} }}",
    "fields_that_hide_first": f"{USES} table T {{ {numbers(VOCABULARY)} {FIELDS} }} table V {{ {FIELDS} }}",
    "types_that_hide": f"{USES} table T {{ {FIELDS} }} {tables(VOCABULARY)}",
    "builtin_types": tables(filter(str.isalnum, dir(builtins))),
    "builtin_types_used_early": f"table T {{ a: id; b: [Warning]; }} {tables(['id', 'Warning'])}",
    "awkward_fields": f"table T {{ {numbers(AWKWARD)} }} struct S {{ {numbers(AWKWARD)} }}",
    "awkward_members": f"""
        enum E : int {{ {each("{},", AWKWARD)} }}
        enum F : ulong (bit_flags) {{ {each("{},", AWKWARD[20:])} }}
        table T {{ {each("f{1}: E = {1};", AWKWARD)} }}
    """,
    "awkward_types": f"""
        {tables(AWKWARD)}
        union U {{ {each("{},", AWKWARD)} }}
        table T {{ {each("f{1}: {0};", AWKWARD)} }}
    """,
    "awkward_tags": f"table T {{ u: int; }} union U {{ {each('{}: T,', AWKWARD + VOCABULARY)} }}",
    "awkward_unions": f"""
        table T {{}}
        {each("union {} {{ T }}", AWKWARD)}
        table V {{ {each("f{1}: {0};", AWKWARD)} }}
    """,
    "fields_named_like_types": f"""{USES}
        table T {{
          {FIELDS} Shade: Shade = Light; Choice: Choice; ChoiceTag: int; Bits: Bits;
          Later: Later; Shade_: int;
        }}
        table Later {{}}
    """,
    "namespaces": """
        namespace a; table T {} enum E : int { X }
        namespace b; table T {} enum E : int { Y }
        namespace; table a_T {} union U { a.T, b.T } table UTag {}
        namespace c; table T { a: a.T; b: b.T; e: b.E; u: U; } root_type T;
    """,
    **{f"long_names_{length}": LONG.format("L" * length) for length in (20, 30, 40, 60, 75, 120)},
    "large": f"""
        {tables(MANY)}
        union U : int {{ {each("{},", MANY)} }}
        union V {{ {each("{},", MANY[:128])} }}
        table R {{ u: U; v: V; }}
        enum E : int {{ {each("M{},", range(1000))} }}
    """,
    "duplicates": """
        enum E : int { A, B = 1, C = 1 }
        table T { e: E = C; } table V {}
        union U { T = 1, V = 2, W: T = 2 } union One { T }
        enum Nothing : byte {} enum NoBits : ubyte (bit_flags) {}
    """,
    "empty": "namespace a;",
}


@pytest.fixture(scope="module")
def schemas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    return {name: parse_schema(write_files(folder, {f"{name}.fbs": text})) for name, text in SCHEMAS.items()}


def forms_for(name):
    return {"f13": "array"} if "f13: [float]" in SCHEMAS[name] else {}


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_classes_say_what_the_schema_says(schemas, name):
    assert lost_in_mirror(schemas[name], forms=forms_for(name)) == []


def test_the_linters_are_content(schemas, tmp_path):
    for name, schema in schemas.items():
        write_package(tmp_path / name, schema, forms=forms_for(name))
    assert_linters_pass(tmp_path)


def load(tmp_path, text):
    return pyschema.load(write_files(tmp_path, {"s.fbs": text}))


def test_only_fields_that_python_cannot_take_are_escaped(tmp_path):
    names = ["from", "from_", "to_json", "view", "__x", "list", "bytes", "field", "type", "_y"]
    table = load(tmp_path, f"table T {{ {numbers(names)} }}")["T"]
    expected = ["from__", "from_", "to_json_", "view_", "x__", "list", "bytes", "field", "type", "_y"]
    assert [field.name for field in fields(table)] == expected


def test_only_members_that_python_cannot_take_are_escaped(tmp_path):
    enum = load(tmp_path, "enum E : int { None, name, _a_, __b, real, list, _c }")["E"]
    assert [member.name for member in enum] == ["None_", "name_", "_a__", "b__", "real_", "list", "_c"]


def test_types_keep_names_that_the_mirror_uses_itself(tmp_path):
    mirror = load(tmp_path, "table Table {} table Int8 {} table Union { a: int8; } table class {}")
    assert [cls.__name__ for cls in mirror.values()] == ["Table", "Int8", "Union", "class_"]


def test_the_namespace_of_the_root_wins_a_clash(tmp_path):
    mirror = load(tmp_path, "namespace a; table T {} table V {} namespace b; table T {} root_type T;")
    assert (mirror["b.T"].__name__, mirror["a.T"].__name__) == ("T", "a_T")


def test_a_field_named_like_its_enum_keeps_its_name_and_default(tmp_path):
    mirror = load(tmp_path, "enum Color : byte { Red, Blue } table T { Color: Color = Blue; other: Color; }")
    value = mirror["T"]()
    assert (value.Color, value.other) == (mirror["Color"].Blue, mirror["Color"].Red)
