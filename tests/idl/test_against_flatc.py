"""A second parser earns trust by comparison: both must refuse a schema, or read the same model from it."""

import json
from pathlib import Path

import pytest

from pyschema import SchemaError
from pyschema.idl import parse_schema
from tests.support import CORPUS, ROOT, corpus_files, run_cli
from tests.support.invented_schemas import invent_schema
from tests.support.mirrors import write_files
from tests.support.schemas import disagreement, mutate, tangle

ODD_SCHEMAS = Path(__file__).with_name("odd_schemas.txt").read_text(encoding="utf-8").splitlines()
SCHEMAS = CORPUS / "schemas"

# Each of these is listed in docs/schemas.md.
ONLY_WE_REFUSE = [
    "struct S { a: int; s: S; }",
    "enum E : E { A }",
    "table T { v: [int] (force_align: 3); }",
    "table A {} union U (bit_flags) { A }",
    "table A {} union U : byte { A = -1, B: A = 0 }",
    "table T { x: X; } root_type X; struct X { a: int; }",
    "rpc_service R { Get(X): X; } struct X { a: int; }",
    "table T { a: int; } root_type T; { a: 1 }",
]
ONLY_FLATC_REFUSES = [
    "namespace int; table X {} table T { x: int.X; }",
    "struct S { a: float = 0.0; }",
]


def compare(folder, text):
    return disagreement(write_files(folder, {"s.fbs": text}))


def test_odd_schemas(tmp_path):
    assert {text: found for text in ODD_SCHEMAS if (found := compare(tmp_path, text))} == {}


@pytest.mark.parametrize("text", ONLY_WE_REFUSE)
def test_what_only_we_refuse(tmp_path, text):
    assert compare(tmp_path, text).startswith("only we refuse it")


@pytest.mark.parametrize("text", ONLY_FLATC_REFUSES)
def test_what_only_flatc_refuses(tmp_path, text):
    assert compare(tmp_path, text).startswith("only flatc refuses it")


@pytest.mark.parametrize("path", sorted(ROOT.glob("schema/*.fbs")), ids=lambda path: path.name)
def test_our_own_schemas(path):
    assert parse_schema(path).declarations
    assert disagreement(path) == ""


@pytest.mark.parametrize("seeds", [range(100), pytest.param(range(100, 3000), marks=pytest.mark.witness)])
def test_mutated_schemas(tmp_path, seeds):
    for seed in seeds:
        found = compare(tmp_path, mutate(invent_schema(seed, printable=False), seed))
        intended = ("a struct cannot hold itself", "force_align must be a power of two from 1 to 65536")
        assert not found or any(reason in found for reason in intended), f"seed {seed}: {found}"


def test_names_bind_to_the_same_declarations(tmp_path):
    assert {seed: found for seed in range(200) if (found := compare(tmp_path, tangle(seed)))} == {}


@pytest.mark.parametrize(
    "files",
    [
        {"a.fbs": 'include "b.fbs"; table A { b: B; }', "b.fbs": 'include "a.fbs"; table B { a: A; }'},
        {"a.fbs": 'include "b.fbs"; enum E : byte { X }', "b.fbs": 'include "a.fbs"; table B { e: E; }'},
        {"a.fbs": 'include "b.fbs";', "b.fbs": 'table B {} root_type B; file_identifier "BBBB";'},
        {"a.fbs": 'include "b.fbs"; table A {}', "b.fbs": "namespace N; table B {}"},
        {"a.fbs": 'include "b.fbs"; include "c.fbs";', "b.fbs": "table B {}", "c.fbs": "table C { b: B; }"},
        {"a.fbs": 'include "x/b.fbs"; include "y/b.fbs";', "x/b.fbs": "table B {}", "y/b.fbs": "table B {}"},
        {"a.fbs": 'include "x/b.fbs"; include "y/b.fbs";', "x/b.fbs": "table B {}", "y/b.fbs": "table C {}"},
        {"a.fbs": 'include "b.fbs"; include "c.fbs";', "b.fbs": "table B {}", "c.fbs": "table B {}"},
        {"a.fbs": 'include "x/b.fbs";', "x/b.fbs": 'include "c.fbs";', "c.fbs": "table Entry {}"},
        {
            "a.fbs": 'include "x/b.fbs";',
            "x/b.fbs": 'include "c.fbs";',
            "c.fbs": "x",
            "inc/c.fbs": "table I {}",
        },
        {"a.fbs": 'include "c.fbs";', "c.fbs": "table Beside {}", "inc/c.fbs": "table I {}"},
        {"x/a.fbs": "include '../b.fbs';", "b.fbs": "table B {}"},
        {"a.fbs": r'include "x\\b.fbs";', "x/b.fbs": "table B {}"},
        {"a.fbs": 'include "b.fbs"; table A (x) {}', "b.fbs": "attribute x;"},
        {"a.fbs": 'include "b.fbs"; table A {}', "b.fbs": "// Nothing."},
    ],
)
def test_includes(tmp_path, files):
    assert disagreement(write_files(tmp_path, files), [tmp_path / "inc"]) == ""


@pytest.mark.corpus
def test_the_models_of_public_schemas_equal_flatcs():
    found = {}
    for entry in json.loads((SCHEMAS / "manifest.json").read_text()):
        if problem := disagreement(SCHEMAS / entry["schema"], [SCHEMAS / name for name in entry["include"]]):
            found[entry["schema"]] = problem
    assert list(found) == ["planus/invalid/struct_self_reference.fbs"], found


def assert_refused(path, out):
    with pytest.raises(SchemaError) as caught:
        parse_schema(path)
    assert all(fault.position.line and fault.position.column for fault in caught.value.diagnostics)
    result = run_cli("generate", path, "-o", out)
    assert result.exit_code == 2
    assert f"{caught.value.diagnostics[0].position}: " in result.stderr
    assert not out.exists()


@pytest.mark.corpus
@pytest.mark.parametrize("path", corpus_files("invalid/*.fbs"))
def test_each_rule_of_flatc_is_ours(path, tmp_path):
    assert_refused(path, tmp_path / "out")


@pytest.mark.corpus
def test_public_schemas_that_flatc_rejects_are_refused(tmp_path):
    for entry in json.loads((SCHEMAS / "rejected.json").read_text()):
        assert_refused(SCHEMAS / entry["schema"], tmp_path / "out")
