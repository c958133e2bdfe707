import dataclasses
import itertools
import json
import shutil
from pathlib import Path
from unittest import mock

import pytest

from pyschema.checks.drift.exchange import flatc_batches
from pyschema.checks.drift.exchange.samples import Sampler
from pyschema.idl import parse_schema
from pyschema.model import Table, Union, element_of, parts_of
from pyschema.project import generating
from pyschema.runtime.mirror import base
from pyschema.testing import assert_no_drift
from tests.support import CORPUS, ROOT, corpus_files, run_cli

AWKWARD = ROOT / "tests/data/drift/awkward.fbs"
SHOP = """\
namespace shop;
attribute unit;
table Box { side: float; }
table Bag { raw: [ubyte] (force_align: 32); }
union Pack { Box, Bag }
table Item {
  qty: int = 1 (unit: "each");
  pack: Pack;
}
root_type Item;
file_identifier "ITEM";
"""


def check(*arguments):
    result = run_cli("check", *arguments, "--format", "json")
    findings = json.loads(result.stdout)["findings"]
    assert result.exit_code == bool(findings)
    return findings


def rules(*arguments):
    return {finding["rule"] for finding in check(*arguments)}


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.fbs").write_text(SHOP)
    Path("pyproject.toml").write_text('[tool.pyschema]\nschemas = ["shop.fbs"]\noutput = "wire"\n')
    run_cli("generate")
    assert check() == []


def test_only_the_first_check_sees_an_edited_comment(shop):
    edit("wire/shop.py", "class Item(Table):", "class Item(Table):  # Mine.")
    (finding,) = check()
    line = Path("wire/shop.py").read_text().split("\n").index("class Item(Table):  # Mine.") + 1
    assert (finding["rule"], finding["position"]["file"]) == ("generated-stale", "wire/shop.py")
    assert finding["position"]["line"] == line
    assert "Run `pyschema generate`" in finding["fix"]


def test_only_the_second_check_sees_a_generator_that_garbles_an_attribute(shop, monkeypatch):
    def faulty(*arguments, mirrors=generating.Package.mirrors):
        return {name: text.replace("each", "all") for name, text in mirrors(*arguments).items()}

    monkeypatch.setattr(generating.Package, "mirrors", faulty)
    run_cli("generate")
    (finding,) = check()
    assert (finding["rule"], finding["subject"]) == ("classes-differ", "shop.Item.qty")
    assert (finding["other"]["file"], finding["other"]["line"]) == ("shop.fbs", 7)
    assert "qty" in Path("wire/shop.py").read_text().split("\n")[finding["position"]["line"] - 1]


def test_only_the_third_check_sees_a_codec_that_is_wrong_in_both_directions(shop, monkeypatch):
    to_bytes, from_bytes = base.Table.to_bytes, base.Table.from_bytes.__func__

    def negated(item):
        if hasattr(item, "side"):
            item.side *= -1
        return item

    monkeypatch.setattr(base.Table, "to_bytes", lambda self: to_bytes(negated(self)))
    reader = classmethod(lambda cls, data, **options: negated(from_bytes(cls, data, **options)))
    monkeypatch.setattr(base.Table, "from_bytes", reader)
    (finding,) = check()
    assert (finding["rule"], finding["subject"], finding["other"]["line"]) == (
        "bytes-differ",
        "shop.Box.side",
        3,
    )
    assert finding["message"].startswith("Box.side: flatc wrote -")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data.replace(b"ITEM", b"METI"), "did not write the identifier"),
        (lambda data: data[:12], "checking what the mirror wrote failed"),
        (lambda data: bytes([data[0] + 4]) + data[1:8] + data[4:], "not a multiple of 32"),
    ],
)
def test_the_third_check_sees_a_faulty_writer(shop, monkeypatch, spoil, message):
    monkeypatch.setattr(base.Table, "to_bytes", lambda self, write=base.Table.to_bytes: spoil(write(self)))
    findings = check()
    assert {finding["rule"] for finding in findings} == {"bytes-differ"}
    assert any(message in finding["message"] for finding in findings)


def test_a_mirror_that_cannot_be_imported(shop):
    edit("wire/shop.py", "class Item(Table):", "class Item(Tabel):")
    stale, broken = check()
    assert "NameError" in broken["message"]
    assert broken["position"] == stale["position"]


def test_missing_and_left_over_mirrors(shop):
    Path("shop.fbs").rename("store.fbs")
    edit("pyproject.toml", "shop.fbs", "store.fbs")
    assert [found["message"] for found in check()] == [
        "store.py is missing",
        "shop.py is no longer generated",
        "shop.pyi is no longer generated",
    ]


def test_a_package_that_hides_a_mirror(shop):
    Path("wire/shop").mkdir()
    Path("wire/shop/__init__.py").touch()
    assert check()[0]["message"] == "Python imports the package wire/shop instead of shop.py"
    assert rules("shop.fbs", "--mirror", "wire/shop.py") == {"generated-stale"}


def test_committed_bindings_are_checked(shop):
    edit("pyproject.toml", "output", 'languages.cpp.output = "cpp"\noutput')
    run_cli("generate")
    assert check() == []
    edit("cpp/shop_generated.h", "qty", "count")
    assert [found["subject"] for found in check()] == ["cpp/shop_generated.h"]


def test_a_stale_binary_schema_is_not_quoted(shop):
    edit("pyproject.toml", "output", 'languages.bfbs.output = "bin"\noutput')
    run_cli("generate")
    edit("shop.fbs", "qty", "count")
    messages = {found["subject"]: found["message"] for found in check()}
    assert messages["bin/shop.bfbs"] == "shop.bfbs has other bytes than generating it gives"


def test_a_generated_mirror_given_by_name_gets_all_three_checks(shop):
    run_cli("generate", "shop.fbs", "-o", "loose")
    mirrors = ["wire/shop.py", "wire.shop", "loose/shop.py", "loose"]
    assert [rules("shop.fbs", "--mirror", mirror) for mirror in mirrors] == [set()] * 4
    edit("shop.fbs", "float", "double")
    for mirror in mirrors:
        assert rules("shop.fbs", "--mirror", mirror) == {"generated-stale", "classes-differ"}
    assert "`pyschema generate shop.fbs -o loose`" in check("shop.fbs", "--mirror", "loose")[0]["fix"]


def test_a_generated_mirror_under_another_name_is_compared_as_source(shop):
    shutil.copy("wire/shop.py", "copy.py")
    assert "only its source was compared" in run_cli("check", "shop.fbs", "--mirror", "copy.py").stdout
    assert rules("shop.fbs", "--mirror", "copy.py") == set()
    edit("copy.py", "side: Float32", "side: Float64")
    assert rules("shop.fbs", "--mirror", "copy.py") == {"wrong-type"}


def test_the_mirror_of_an_included_schema():
    assert check(ROOT / "schema/scalar_type.fbs", "--mirror", ROOT / "pyschema/scalar_type.py") == []


def test_missing_flatc_is_an_error(shop, monkeypatch):
    monkeypatch.setenv("FLATC", "no-such-flatc")
    result = run_cli("check")
    assert (result.exit_code, "no-such-flatc" in result.stderr) == (2, True)


def test_a_configuration_with_nothing_to_check_is_an_error(shop):
    edit("pyproject.toml", 'output = "wire"', "")
    assert "nothing to check" in run_cli("check").stderr


def test_the_pytest_helper(shop):
    assert_no_drift()
    edit("shop.fbs", "pack: Pack;", "pack: Pack; note: string;")
    for arguments in (["shop.fbs", "wire/shop.py"], ["tests/test_drift.py"]):
        with pytest.raises(AssertionError, match=r"shop\.Item\.note is in flatc's reading"):
            assert_no_drift(*arguments)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("schema/program.fbs", "overload: string;", "overload: string;\n  added: int;"),
        ("schema/scalar_type.fbs", "BITS16 = 22", "BITS16 = 21"),
        ("pyschema/schema.py", "fully_qualified_name:", "name:"),
    ],
)
def test_regenerating_mends_drift_in_a_copy_of_this_project(tmp_path, monkeypatch, file, old, new):
    shutil.copytree(ROOT / "schema", tmp_path / "schema")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    monkeypatch.chdir(tmp_path)
    run_cli("generate", "--lang", "python")
    edit(file, old, new)
    findings = check()
    assert {finding["rule"] for finding in findings} == {"generated-stale", "classes-differ"}
    assert all("Run `make regen`" in finding["fix"] for finding in findings)
    run_cli("generate", "--lang", "python")
    assert check() == []


def set_in(sample, table, schema):
    for field in table.fields:
        if field.name in sample:
            yield f"{table.name}.{field.name}"
        union, tags = schema.declarations.get(str(element_of(field.type))), sample.get(f"{field.name}_type")
        if isinstance(union, Union):
            tags = tags if isinstance(tags, list) else [tags]
            yield from (f"{union.name}.{member.name}" for member in union.members if member.value in tags)


@pytest.mark.parametrize(
    ("path", "impossible"),
    [
        (ROOT / "schema/program.fbs", set()),
        (AWKWARD, {"awkward.Endless.next", "awkward.Link.Endless", "awkward.Tree.nothing"}),
    ],
)
def test_samples_set_every_field_and_union_member(path, impossible):
    schema, seen = parse_schema(path), set()
    for root, sample in Sampler(schema).samples():
        seen.update(set_in(sample, schema.declarations[root], schema))
    holders = [type_ for type_ in schema.declarations.values() if isinstance(type_, Table | Union)]
    everything = {f"{type_.name}.{part.name}" for type_ in holders for part in parts_of(type_)}
    assert everything - seen == impossible


def test_a_root_that_flatc_cannot_write_is_held_to_its_sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.fbs").write_text("table Far { s: string; v: [ubyte] (vector64); }")
    run_cli("generate", "s.fbs", "-o", "wire")
    write = base.Table.to_bytes
    monkeypatch.setattr(base.Table, "to_bytes", lambda self: write(self).replace(b"text", b"next"))
    (finding,) = check("s.fbs", "--mirror", "wire")
    assert finding["message"].startswith("Far.s: the sample has 'text")


def test_the_third_check_sees_a_faulty_reader(shop, monkeypatch):
    read = base.Table.from_bytes.__func__

    def spoiled(cls, data, **options):
        value = read(cls, data, **options)
        return dataclasses.replace(value, qty=77) if cls.__name__ == "Item" else value

    monkeypatch.setattr(base.Table, "from_bytes", classmethod(spoiled))
    (finding,) = check()
    assert (finding["subject"], finding["message"].endswith("the mirror read 77")) == ("shop.Item.qty", True)


@pytest.mark.parametrize("forms", ["", 'forms = { inner = "bytes", aligned = "list", numbers = "array" }'])
def test_an_awkward_schema_raises_no_alarm(tmp_path, monkeypatch, forms):
    monkeypatch.chdir(tmp_path)
    shutil.copy(AWKWARD, tmp_path)
    Path("wide.fbs").write_text("table A {} union U : int { A = 999, S: string } table R { u: U; v: [U]; }")
    Path("pyproject.toml").write_text(f'[tool.pyschema]\nschemas = ["*.fbs"]\noutput = "wire"\n{forms}')
    run_cli("generate")
    result = run_cli("check")
    assert result.exit_code == 0, result.output
    assert "awkward.Endless has no sample" in result.stdout


@pytest.mark.parametrize(
    "text",
    [
        'struct S { a: long; } table R { p: [ubyte] (nested_flatbuffer: "S"); }',
        """table U { first: a.Y; } namespace a; table X { p: [ubyte] (nested_flatbuffer: "Y"); }
        namespace; table Y { n: int; } namespace a; table Y { s: string; }""",
        """namespace a.b; table X { n: int; } namespace a; table Y { p: [ubyte] (nested_flatbuffer: "X"); }
        namespace a.b; table Y { p: [ubyte] (nested_flatbuffer: "X"); }
        namespace a; table X { s: string; }""",
    ],
)
def test_a_nested_root_raises_no_alarm(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    Path("s.fbs").write_text(text)
    run_cli("generate", "s.fbs", "-o", "wire")
    assert check("s.fbs", "--mirror", "wire") == []


def test_a_mirror_with_a_namesake_for_a_nested_root_is_drift(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = "namespace a; table X { n: int; } namespace b; table X { s: string; }"
    Path("s.fbs").write_text(f'{tables} table R {{ p: [ubyte] (nested_flatbuffer: "a.X"); }}')
    run_cli("generate", "s.fbs", "-o", "wire")
    edit("s.fbs", "a.X", "b.X")
    assert rules("s.fbs", "--mirror", "wire") == {"generated-stale", "classes-differ"}


def test_the_work_grows_no_faster_than_the_schema(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = "".join(f"table M{n} {{ a: int; }} table R{n} {{ u: U; v: [U]; }}" for n in range(40))
    Path("s.fbs").write_text(f"union U {{ {', '.join(f'M{n}' for n in range(40))} }} {tables}")
    assert str(list(Sampler(parse_schema("s.fbs")).samples())).count("{") < 40 * 15
    run_cli("generate", "s.fbs", "-o", "wire")
    with mock.patch.object(flatc_batches, "run_flatc", wraps=flatc_batches.run_flatc) as runs:
        assert check("s.fbs", "--mirror", "wire") == []
    assert runs.call_count == 3


@pytest.mark.parametrize("refused", [False, True])
def test_what_only_flatc_sees_is_blamed_on_the_right_root(tmp_path, monkeypatch, refused):
    monkeypatch.chdir(tmp_path)
    Path("s.fbs").write_text("table A { a: int; } table B { b: string; } table C { c: int; }")
    run_cli("generate", "s.fbs", "-o", "wire")
    calls = itertools.count()

    def spoiled(self, buffers, print_=flatc_batches.Flatc.print):
        euro, other = "\N{EURO SIGN}".encode(), b"\xff\xff\xff" if refused else b"EUR"
        is_mirrors = next(calls)
        return print_(
            self, [(root, data.replace(euro, other) if is_mirrors else data) for root, data in buffers]
        )

    monkeypatch.setattr(flatc_batches.Flatc, "print", spoiled)
    (finding,) = check("s.fbs", "--mirror", "wire")
    assert finding["message"].startswith("B: flatc prints")
    assert ("Unable to generate" in finding["message"]) == refused


@pytest.mark.corpus
@pytest.mark.parametrize("manifest", corpus_files("schemas/manifest.json"))
def test_no_public_schema_raises_an_alarm(manifest, tmp_path):
    outputs = {}
    for index, entry in enumerate(json.loads(manifest.read_text())):
        schema, folder = CORPUS / "schemas" / entry["schema"], tmp_path / str(index)
        include = [part for folder in entry["include"] for part in ("-I", CORPUS / "schemas" / folder)]
        if schema.name != "struct_self_reference.fbs":  # Only flatc accepts it, by mistake.
            run_cli("generate", schema, "-o", folder, *include)
            result = run_cli("check", schema, "--mirror", folder, *include)
            outputs[entry["schema"]] = result.output if result.exit_code else None
    assert {name: output for name, output in outputs.items() if output} == {}


def test_a_field_that_claims_both_kinds_of_buffer_holds_a_flexbuffer_as_in_flatc(tmp_path):
    schema = tmp_path / "both.fbs"
    schema.write_text('table T { a: [ubyte] (nested_flatbuffer: "T", flexbuffer); } root_type T;')
    assert run_cli("generate", schema, "-o", tmp_path / "m").exit_code == 0
    assert check(schema, "--mirror", tmp_path / "m" / "both.py") == []
