import pytest

from pyschema import SchemaError
from pyschema.idl import limits
from tests.support.schemas import faults, parse, parse_files


def test_errors_of_every_stage_come_at_once():
    text = """\
table Monster {
  hp: short = 40000;
  name: string
  mana: int;
  weapon: Wepon (requried);
  pos: [float:3];
}
tabel Broken { a: int; }
table Weapon { b: Broken; kind: Kind;
enum Kind : byte { Axe, Axe }
"""
    assert faults(text) == [
        (2, 15, "`40000` does not fit int16, which holds -32768 to 32767"),
        (3, 15, "expected `;` after `string`"),
        (5, 11, "unknown type `Wepon`; did you mean `Weapon`?"),
        (5, 18, "unknown attribute `requried`; did you mean `required`?"),
        (6, 9, "an array of fixed length belongs in a struct; wrap it in one, or use a vector"),
        (8, 1, "expected a declaration, found `tabel`; did you mean `table`?"),
        (9, 33, "unknown type `Kind`; the enum `Kind` at s.fbs:10:6 must be declared before its use"),
        (10, 1, "expected `}` before this `enum`"),
        (10, 25, "`Kind` already has a member `Axe`"),
    ]


def test_a_message_shows_the_file_and_its_line():
    with pytest.raises(SchemaError) as caught:
        parse_files({"a.fbs": 'include "b.fbs";', "b.fbs": "/* é\n*/ table T {\r\n\tx: Int;\r\n}"})
    assert str(caught.value) == "b.fbs:3:5: unknown type `Int`; did you mean `int`?\n     x: Int;\n        ^"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("table T { a: int; };", "no `;` follows a `}`"),
        ("table T { a: int;", "found the end of the file"),
        ("table T { a int; }", "expected `:`, found `int`"),
        ("table T { a: int = ; }", "expected a value, found `;`"),
        ("table T { a: bool = false(deprecated); }", "put a space before the attributes"),
        ("table T { a: int = null(id: 0); }", "put a space before the attributes"),
        ("enum E : byte { A } table T { e: E = E.A; }", "the bare name of a member"),
        ("enum E : byte { Red } table T { e: E = red; }", "did you mean `Red`?"),
        ("# Hello.\ntable T {}", "a comment starts with `//`"),
        ("table\u00a0T {}", "U+00A0"),
        (b"table T { \xe9: int; }", "unexpected byte 0xe9"),
        (b'table T { s: string = "\xe9"; }', "not valid UTF-8"),
        ("enum E : byte { A } union U { E }", "expected a table or struct, found the enum `E`"),
        ("union U { E } enum E : byte { A }", "expected a table or struct, found the enum `E`"),
        ("table A {} union V { A } union U { V }", "found the union `V`"),
        ('enum E : byte { A } table T { b: [ubyte] (nested_flatbuffer: "E"); }', "found the enum `E`"),
        ("namespace a; enum E : byte { A } namespace b; table T { e: E; }", "needs its full name"),
        ('syntax = "proto3";', "flatc --proto"),
        ("union U { string }", "`Text: string`"),
        ("namespace a; table X {} namespace b; table T { x: X; }", "the table `a.X` at s.fbs:1:20"),
        ("namespace a; table Xyz {} table T { x: a.Xyzz; }", "did you mean `a.Xyz`?"),
        ('include "b.fbs"; table T { b: B (custom); } root_type B;', "cannot find `b.fbs` in ."),
        ("enum E : byte { A B } table T { e: E = A; }", "found `B`"),
        ("enum E : byte { A, table T { e: E = A; }", "expected `}` before this `table`"),
        ("rpc_service R {}", "at least one method"),
        ("table T { a: float = exp(1); }", "`exp` is none of the functions deg, rad"),
        ("enum E: byte { A } root_type E;", "the root type must be a table, not the enum `E`"),
        ("root_type string;", "unknown root type `string`"),
        ("table A { a: int (id: 0); b: int; }", "`b` needs an id"),
        ("root_type T; namespace a; table T {}", "write `root_type a.T;`, after the table `a.T`"),
        ("table A {} union U { A } table T { u: U (id: 0); }", "a union's is at least 1"),
        ("struct S { a: int } table T { s: S; }", "expected `;` after `int`"),
        ("table T { a: int (id: 0); b int (id: 1); c: int (id: 2); }", "expected `:`"),
        ("struct X { a: int; } enum X : byte { A } struct S { x: X; }", "already declared at s.fbs:1:8"),
    ],
)
def test_one_fault_gives_one_message(text, message):
    ((_, _, found),) = faults(text)
    assert message in found


def test_a_proto_file_gets_one_message():
    with pytest.raises(SchemaError, match="flatc --proto") as caught:
        parse_files({"a.PROTO": "package a;\nmessage M { optional int32 n = 1; }"})
    assert len(caught.value.diagnostics) == 1


def nested_structs(depth, width=1):
    holders = (f"struct S{level + 1} {{ s: [S{level}:{width}]; }}" for level in range(depth - 1))
    return "struct S0 { a: byte; }" + "".join(holders)


def include_chain(depth):
    return {f"{level}.fbs": f'include "{level + 1}.fbs";' for level in range(depth)} | {
        f"{depth}.fbs": "table T {}"
    }


def test_the_limits_themselves_are_allowed():
    assert len(parse(nested_structs(limits.STRUCT_DEPTH)).declarations) == limits.STRUCT_DEPTH
    assert len(parse_files(include_chain(limits.INCLUDE_DEPTH)).files) == limits.INCLUDE_DEPTH + 1
    assert parse(nested_structs(3, 1024)).declarations["S2"].size == limits.STRUCT_BYTES


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nested_structs(2000), "nested more than 64 deep"),
        (lambda: nested_structs(3, 1025), "the limit is 1048576"),
        (lambda: include_chain(2000), "nested more than 200 deep"),
        (lambda: " " * (limits.FILE_BYTES + 1), "larger than 8 MiB"),
        (lambda: f"namespace {'a.' * 5000}a;", "at most 64 parts"),
        (lambda: f"table T {{ a: {'[' * 5000}int{']' * 5000}; }}", "cannot be nested"),
        (lambda: f"table T {{ a: int = {'sin(' * 5000}0{')' * 5000}; }}", "float or double only"),
        (lambda: f"table T {{ a: long = {'9' * 5000}; }}", "does not fit int64"),
        (lambda: f"union U {{}} table T {{ {''.join(f'u{n}: U;' for n in range(16383))} }}", "at most 32765"),
    ],
)
def test_past_a_limit(make, message):
    ((_, _, found),) = faults(make())
    assert message in found
    assert len(found) < 200


def test_a_flood_of_errors_is_cut_short():
    found = faults("table T {" + "?;" * 5000 + "}")
    assert len(found) == limits.FAULTS + 1
    assert found[-1][2] == "stopped after 100 errors"
