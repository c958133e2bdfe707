"""Each lint rule beside the trouble that it foretells, as flatc or a compiler shows it."""

import json
import subprocess
from pathlib import Path

import pytest

from pyschema.checks.lint.run import lint
from pyschema.flatc import FlatcError, include_dir, reflect, run_flatc
from pyschema.idl import parse_schema
from tests.support import CORPUS, corpus_files, need_program, run_cli
from tests.support.mirrors import write_files

LANGUAGES = (
    "cpp csharp dart flatc-python go java jsonschema kotlin kotlin-kmp lobster lua nim php rust swift ts"
)
FEATURES = {
    "none": "enum E : byte { A } table R { e: E; s: string; v: [int]; }",
    "vector of unions": "table A {} union U { A } table R { v: [U]; }",
    "struct in a union": "struct S { a: int; } union U { S } table R {}",
    "string in a union": "union U { S: string } table R { u: U; }",
    "union's type": "table A {} union U : ubyte { A } table R { u: U; }",
    "array": "struct S { a: [int:2]; } table R { s: S; }",
    "optional number": "table R { a: int = null; }",
    "optional enum": "enum E : byte { A } table R { e: E = null; }",
    "string default": 'table R { s: string = ""; }',
    "string default 0": 'table R { s: string = "0"; }',
    "vector default": "table R { v: [int] = []; }",
    "offset64": "table R { v: [ubyte] (offset64); }",
    "vector64": "table R { v: [ubyte] (vector64); }",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def findings(text, languages=(), **others):
    """Those of s.fbs, which holds `text` in the namespace n unless the text starts otherwise."""
    head = "" if text.startswith(("include", "//")) else "namespace n; "
    write_files(Path(), {"s.fbs": head + text} | {f"{name}.fbs": each for name, each in others.items()})
    return lint([Path("s.fbs")], languages=languages).findings


def found(text, languages=(), **others):
    return [(each.rule, each.subject) for each in findings(text, languages, **others)]


def flatc(*words):
    run_flatc(["--no-warnings", *words])


def written(root, value, schema="s.fbs"):
    Path("value.json").write_text(json.dumps(value))
    flatc("-b", "--root-type", root, schema, "value.json")
    return Path("value.bin").read_bytes()


def printed(root, schema="s.fbs"):
    """What flatc reads in the buffer that was written last."""
    flatc("--json", "--strict-json", "--raw-binary", "--root-type", root, schema, "--", "value.bin")
    return json.loads(Path("value.json").read_text())


def cpp_errors(source="s_generated.h"):
    command = [need_program("g++"), "-std=c++17", "-fsyntax-only", "-I", include_dir(), "-x", "c++", source]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stderr if done.returncode else ""


@pytest.mark.parametrize(
    ("first", "second", "collide"),
    [
        ("foo_bar", "fooBar", True),
        ("n", "N", True),
        ("a_1", "a1", True),
        ("url", "URL", True),
        ("URL", "u_r_l", True),
        ("_a", "_A", True),
        ("ab", "a_b", False),
        ("xy", "xY", False),
        ("_b", "b", False),
        ("c_", "c", False),
    ],
)
def test_colliding_fields_get_one_accessor(first, second, collide):
    expected = [("name-collision", f"n.T.{second}")] * collide
    assert found(f"table T {{ {first}: int; {second}: int; }}") == expected
    flatc("--java", "--csharp", "s.fbs")
    accessors = [
        {line.split()[2] for line in Path("n", name).read_text().split("\n") if "  public int " in line}
        for name in ("T.java", "T.cs")
    ]
    assert (min(map(len, accessors)) == 1) == collide


def test_colliding_members_get_one_name_in_swift():
    assert found("enum E : byte { Foo = 0, FOO = 1, FooBar = 2 }") == [("name-collision", "n.E.FOO")]
    flatc("--swift", "s.fbs")
    assert Path("s_generated.swift").read_text().count("  case foo = ") == 2


@pytest.mark.parametrize(("second", "language"), [("Foo_Bar", "--ts"), ("Foobar", "--java")])
def test_colliding_types_get_one_file(second, language):
    assert found(f"table FooBar {{}} table {second} {{}} namespace m; table foobar {{}}") == [
        ("name-collision", f"n.{second}")
    ]
    flatc(language, "s.fbs")
    assert len({path.name.lower() for path in Path("n").iterdir()}) == 1


@pytest.mark.witness
def test_a_type_named_like_a_builder_does_not_compile():
    assert found("table Map {} table MapBuilder {}") == [("name-collision", "n.MapBuilder")]
    flatc("--cpp", "s.fbs")
    assert "redefinition" in cpp_errors()


def test_the_tag_of_a_union_field_takes_a_name():
    text = "table A {} union U { A } table T { part: U; PartType: int; }"
    assert found(text) == [("name-collision", "n.T.PartType")]
    flatc("--go", "s.fbs")
    assert Path("n/T.go").read_text().count(") PartType()") == 2


def test_a_deprecated_field_collides_with_nothing():
    assert found("table T { fooBar: int (deprecated); foo_bar: int; }") == []


@pytest.mark.parametrize("text", FEATURES.values(), ids=FEATURES)
def test_a_feature_is_reported_for_just_the_languages_that_flatc_refuses(text):
    for language in LANGUAGES.split():
        rules = [rule for rule, _ in found(f'{text} root_type R; file_identifier "ROOT";', [language])]
        try:
            flatc(f"--{language.removeprefix('flatc-')}", "s.fbs")
        except FlatcError:
            assert rules == ["unsupported-feature"], language
        else:
            assert rules == [], language


def test_a_binary_schema_does_not_state_the_usual_type_of_a_union():
    assert found("table A {} union U { A }", ["go"]) == []
    flatc("-b", "--schema", "s.fbs")
    assert lint([Path("s.bfbs")], languages=["go"]).findings == []


def test_padding_costs_bytes_and_the_fix_saves_them():
    value = {"v": [{"a": 1, "b": 2, "c": 3}] * 100}
    (padded,) = findings("struct S { a: byte; b: double; c: byte; } table R { v: [S]; }")
    assert (padded.rule, "as b, a, c." in padded.fix) == ("struct-padding", True)
    size = len(written("n.R", value))
    assert found("struct S { b: double; a: byte; c: byte; } table R { v: [S]; }") == []
    assert size - len(written("n.R", value)) == 800


def test_padding_that_every_order_needs_is_no_finding():
    assert (
        found(
            "struct S { a: long; b: int; c: long; } struct F (force_align: 32) { a: byte; b: int; c: byte; }"
        )
        == []
    )


def test_an_ignored_alignment_changes_no_byte():
    value = {"s": "text"}
    assert found("table R (force_align: 64) { s: string (force_align: 64); }") == [
        ("ignored-alignment", "n.R"),
        ("ignored-alignment", "n.R.s"),
    ]
    with_attributes = written("n.R", value)
    assert found("table R { s: string; v: [ubyte] (force_align: 64); }") == []
    assert (written("n.R", value), with_attributes.index(b"text") % 64 != 0) == (with_attributes, True)


def test_an_unused_include_is_still_demanded_by_the_generated_code():
    text = 'include "a.fbs"; namespace n; table R {}'
    assert found(text, a="namespace n; table A {}") == [("unused-include", "s.fbs:a.fbs")]
    flatc("--cpp", "s.fbs")
    assert '#include "a_generated.h"' in Path("s_generated.h").read_text()
    Path("a.fbs").unlink()
    with pytest.raises(FlatcError, match="unable to load include file"):
        flatc("--cpp", "s.fbs")


@pytest.mark.parametrize(
    "use",
    [
        "table R { a: [A]; }",
        "union U { A }",
        "table R (unit) {}",
        'table R { n: int = "E.X"; }',
        'table R { n: [ubyte] (nested_flatbuffer: "A"); }',
        "rpc_service S { Get(A): A; }",
        'root_type A; file_identifier "AAAA";',
        "table R { passed_on: B; }",
    ],
)
def test_an_include_that_cannot_be_deleted_is_no_finding(use):
    others = {
        "a": 'include "b.fbs"; namespace n; attribute unit; table A { b: B; } enum E : byte { X }',
        "b": "namespace n; table B {}",
    }
    assert found(f'include "a.fbs"; namespace n; {use}', **others) == []
    Path("s.fbs").write_text(f"namespace n; {use}")
    with pytest.raises(FlatcError):
        reflect("s.fbs")


def test_includes_that_serve_other_files_are_no_findings():
    others = {"a": 'include "b.fbs"; namespace n; table A {}', "b": "namespace n; table B {}"}
    assert found('include "a.fbs"; namespace n; table R { a: A; b: B; }', **others) == []
    assert found('include "b.fbs";', **others) == []


def test_a_duplicate_value_reads_as_the_other_member():
    text = "enum E : byte { None = 0, Go = 1, Stop = 1 } table R { e: E; }"
    assert found(text) == [("duplicate-value", "n.E.Stop")]
    written("n.R", {"e": "Stop"})
    assert printed("n.R") == {"e": "Go"}


@pytest.mark.parametrize(
    ("rule", "members", "victim"),
    [
        ("fragile-numbers", "Ant, Bee, Cat, +Dog, Eel", "Dog"),
        ("fragile-numbers", "Zero, One, +COUNT", "COUNT"),
        ("fragile-numbers", "Red = 0, +Green, Blue = 2", "Green"),
        ("fragile-numbers", "Z, +" + ", ".join(f"M{number}" for number in range(20)), "M0"),
        ("implicit-numbers", "Small, +Large", "Large"),
    ],
)
def test_numbers_shift_when_a_member_is_added_at_the_plus(rule, members, victim):
    text = f"enum E : byte {{ {members} }} table R {{ e: E; }}"
    if rule == "implicit-numbers":
        assert found(text.replace("+", "")) == []
        Path("pyproject.toml").write_text(f'[tool.pyschema.lint]\nenable = ["{rule}"]')
    assert found(text.replace("+", "")) == [(rule, "n.E")]
    written("n.R", {"e": victim})
    findings(text.replace("+", "Cow, "))
    assert printed("n.R") == {"e": "Cow"}


@pytest.mark.parametrize(
    ("text", "example"),
    [
        ("enum E : ubyte (bit_flags) { A, B, C, D, E }", "A = 0"),
        ("table T {} union U { A: T, B: T, C: T, D: T, E: T }", "A: T = 1"),
        ("table T {} table Y {} union U { n.T, X: T, Y = 3 }", "n.T = 1"),
        ("namespace z; table A {} namespace n; table Y {} union U { A: z.A, Y = 2 }", "A: z.A = 1"),
    ],
)
def test_the_example_in_the_fix_keeps_every_number(text, example):
    (fragile,) = findings(text)
    assert f"`{example}`" in fragile.fix
    before = parse_schema("s.fbs")
    findings(text.replace(f"{example.partition(' =')[0]},", f"{example},", 1))
    assert parse_schema("s.fbs") == before


def test_a_series_and_stated_numbers_are_no_findings():
    assert (
        found("enum V : byte { V1, V2, V3, V4, V5 } enum E : byte { A = 0, B = 1, C = 2, D = 3, F = 4 }")
        == []
    )


@pytest.mark.witness
def test_a_type_in_no_namespace_clashes_with_the_c_library():
    assert found("// None.\ntable tm {} table Other {}") == [("missing-namespace", "s.fbs")]
    flatc("--cpp", "s.fbs")
    Path("main.cpp").write_text('#include <ctime>\n#include "s_generated.h"\n')
    assert "redefinition" in cpp_errors("main.cpp")


def test_types_in_no_namespace_overwrite_each_other():
    assert found("// None.\ntable Item { a: int; }", other="table Item { b: int; }") == [
        ("missing-namespace", "s.fbs")
    ]
    flatc("--java", "s.fbs", "other.fbs")
    assert [" a()" in path.read_text() for path in Path().rglob("*.java")] == [False]


def test_without_an_identifier_another_type_is_misread():
    schema = "table Price { cents: int; } root_type Price;"
    assert found(schema, other="table Age { years: int; } root_type Age;") == [
        ("missing-identifier", "n.Price")
    ]
    written("Age", {"years": 42}, "other.fbs")
    assert json.loads(run_cli("decode", "s.fbs", "value.bin").stdout) == {"cents": 42}
    assert found(f'{schema} file_identifier "CENT";') == []
    assert run_cli("decode", "s.fbs", "value.bin").exit_code == 2


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("tflite/schema.fbs", ["fragile-numbers"] * 2),
        ("arrow", ["fragile-numbers"] + ["missing-identifier"] * 6),
    ],
)
def test_well_kept_public_schemas_get_few_findings(path, expected):
    assert sorted(each.rule for each in lint([CORPUS / "schemas" / path]).findings) == expected


@pytest.mark.corpus
@pytest.mark.parametrize("manifest", corpus_files("schemas/manifest.json"))
def test_each_unused_include_in_a_public_schema_can_be_deleted(manifest):
    for entry in json.loads(manifest.read_text()):
        schema = CORPUS / "schemas" / entry["schema"]
        include = [CORPUS / "schemas" / each for each in entry["include"]]
        if schema.name == "struct_self_reference.fbs":  # Only flatc accepts it, by mistake.
            continue
        for unused in (each for each in lint([schema], include).findings if each.rule == "unused-include"):

            def read(path, at=unused.position):
                lines = Path(path).read_bytes().split(b"\n")
                if Path(path).samefile(at.file):
                    del lines[at.line - 1]
                return b"\n".join(lines)

            assert parse_schema(schema, include, read=read).root == parse_schema(schema, include).root
