"""g++ judges which names keep flatc's C++ from compiling."""

import subprocess
from pathlib import Path

import pytest

from pyschema.checks.lint.run import lint
from pyschema.flatc import include_dir, run_flatc
from pyschema.idl import parse_schema
from pyschema.model import Table
from tests.support import need_program

REFUSED = {
    "enum E : byte { MIN, MID, MAX }": "n.E.MIN n.E.MAX",
    "enum E : ubyte (bit_flags) { NONE, ANY }": "n.E.NONE n.E.ANY",
    "enum E : byte { new, new_ }": "n.E.new_",
    "enum A_B : byte { C } enum A : byte { B_C }": "n.A.B_C",
    "enum E : byte { A } table E_A {}": "n.E_A",
    "table MAX {} union U { MAX }": "n.U.MAX",
    "table A {} union U { A } table UTraits {}": "n.UTraits",
    "table A {} union U { A } table VerifyU {}": "n.VerifyU",
    "table User {} table CreateUser {}": "n.CreateUser",
    "table User {} table GetUser {} root_type User;": "n.GetUser",
    "table delete {} table delete_ {}": "n.delete_",
    "table T { class: int; class_: int; }": "n.T.class_",
    "table T { xy: int; xY: int; }": "n.T.xY",
    "table T { a: int; VT_A: int; }": "n.T.VT_A",
    "table T { s: string; s__: int; }": "n.T.s__",
    "table T { errno: int; }": "n.T.errno",
    "table T { linux: bool; }": "n.T.linux",
    "table T { assert: bool; }": "n.T.assert",
    "table T { int32_t: int; }": "n.T.int32_t",
    "table T { Builder: int; }": "n.T.Builder",
    "table T { GetField: int; }": "n.T.GetField",
    "table T { fbb_: int; }": "n.T.fbb_",
    "table T { builder_: int; }": "n.T.builder_",
    "table T { verifier: string; }": "n.T.verifier",
    "table A {} union U { A } table T { u: U; u_as_A: int; }": "n.T.u_as_A",
    "table A {} union U { A } table T { u: U; u_Type: int; }": "n.T.u_Type",
    'table T { b: [ubyte] (nested_flatbuffer: "T"); b_nested_root: int; }': "n.T.b_nested_root",
    "struct V { size: int; size_: int; }": "n.V.size_",
    "struct V { a: byte; b: int; padding0_: int; }": "n.V.padding0_",
    "table NULL {}": "n.NULL",
    "namespace a.default; table T {}": "a.default",
    "namespace; enum Color : byte { Red } table T { Color: Color; }": "T.Color",
    "table A {} namespace n.A; table B {}": "n.A",
}
COMPILED = [
    "enum E : ubyte (bit_flags) { MIN, MAX } enum F : byte { NONE, ANY, EOF, NULL, class, Min }",
    "table T { class: int; size: int; size_: int; verifier: int; Verify: int; start_: int; n: int; }",
    "table T { class: int (deprecated); class_: int; }",
    "enum Color : byte { Red } table T { Color: Color; }",
    "table User {} table GetUser {} struct S { Builder: int; } table CreateS {}",
    "table A {} union U { A, B: A } table UTraits {}",
    "namespace a.module; table delete {} namespace b; table delete_ {}",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def subjects(text, languages=("cpp",)):
    Path("s.fbs").write_text(f"namespace n; {text}")
    findings = lint([Path("s.fbs")], languages=languages).findings
    return " ".join(found.subject for found in findings if found.rule == "name-collision")


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    header = tmp_path_factory.mktemp("precompiled") / "all.h"
    header.write_text('#include "flatbuffers/flatbuffers.h"')
    command = [need_program("g++"), "-std=gnu++17", "-I", include_dir()]
    subprocess.run([*command, header], check=True)
    return [*command, "-include", header, "-fsyntax-only"]


@pytest.mark.parametrize("text", [*REFUSED, *COMPILED])
def test_lint_names_the_culprit(text):
    assert subjects(text) == REFUSED.get(text, "")


def test_a_project_without_cpp_may_use_these_names():
    assert subjects("enum E : byte { MIN, MAX }", ["go"]) == ""


@pytest.mark.witness
@pytest.mark.parametrize("text", [*REFUSED, *COMPILED])
def test_the_compiler_agrees(text, compiler):
    is_reported = bool(subjects(text))
    run_flatc(["--no-warnings", "--cpp", "s.fbs"])
    lines = ['#include "s_generated.h"', "void use(flatbuffers::Verifier &verifier) {"]
    for name, declaration in parse_schema("s.fbs").declarations.items():
        if isinstance(declaration, Table) and "delete" not in name:
            lines.append(f"{{ {name.replace('.', '::')} *table = nullptr; table->Verify(verifier); }}")
    Path("use.cc").write_text("\n".join([*lines, "}"]))
    done = subprocess.run([*compiler, "use.cc"], capture_output=True, text=True)
    assert bool(done.returncode) == is_reported, done.stderr
