import json
import subprocess
from pathlib import Path

import pytest

from tests.support import need_program, run_cli

SHOP = 'include "size.fbs";\ntable Item {\n  qty: int;\n  size: Size;\n}\nroot_type Item;\n'
CONFIG = '[tool.pyschema]\nschemas = ["schema/*.fbs"]\ninclude = ["inc"]\n'
WAIVER = '[[tool.pyschema.breaking.waivers]]\nrule = "{}"\nsubject = "Item.qty"\nreason = "{}"\n'


def git(*arguments, folder="."):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    subprocess.run([need_program("git"), *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder="."):
    git("add", ".", folder=folder)
    git("commit", "-m", "Change", folder=folder)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def against(*arguments):
    result = run_cli("breaking", "--against", "HEAD", "--format", "json", *arguments)
    findings = json.loads(result.stdout)["findings"]
    assert result.exit_code == bool(findings)
    return [finding["rule"] for finding in findings]


@pytest.fixture
def unborn(tmp_path, monkeypatch):
    """A project in a folder of a repository."""
    git("init", folder=tmp_path)
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")
    write("pyproject.toml", CONFIG)
    write("schema/shop.fbs", SHOP)
    write("inc/size.fbs", "enum Size : byte { Small, Large }")


@pytest.fixture
def project(unborn):
    commit()


def test_before_the_first_commit_everything_is_new(unborn):
    output = run_cli("breaking", "--against", "HEAD").stdout
    assert "note: schema/shop.fbs is new since HEAD" in output
    assert "No findings, but see 1 note: checked 0 schemas" in output


def test_includes_are_read_from_the_ref(project, monkeypatch):
    assert against() == []
    write("inc/size.fbs", "enum Size : byte { Small, Medium, Large }")
    assert against() == against("schema/shop.fbs") == ["member-renumbered"]
    assert "before: HEAD:inc/size.fbs:1:27" in run_cli("breaking", "--against", "HEAD").stdout
    monkeypatch.chdir("schema")
    assert against() == ["member-renumbered"]


def test_an_include_folder_that_moved(project):
    Path("inc").rename("vendor")
    write("pyproject.toml", CONFIG.replace('"inc"', '"vendor"'))
    assert against() == []


def test_an_include_in_a_submodule_is_read_at_its_pinned_commit(unborn):
    git("init", folder="inc")
    commit("inc")
    commit()
    write("inc/size.fbs", "enum Size : byte { Small }")
    commit("inc")
    assert against() == ["member-removed"]


def test_an_ignored_include_is_read_as_it_is(unborn):
    write(".gitignore", "inc/")
    commit()
    assert against() == []
    assert "note: git does not track inc/size.fbs" in run_cli("breaking", "--against", "HEAD").stdout


def test_schemas_added_and_deleted(project):
    write("schema/other.fbs", "table Other { s: string; } root_type Other;")
    assert against() == []
    Path("schema/shop.fbs").unlink()
    assert against() == against("schema/shop.fbs") == ["schema-removed"]


def test_renaming_a_file_cannot_hide_a_change(project):
    Path("schema/shop.fbs").unlink()
    write("schema/store.fbs", SHOP.replace("int", "long"))
    assert against() == against("schema/store.fbs") == ["field-type-changed", "schema-renamed"]


def test_levels(project):
    write("schema/shop.fbs", SHOP.replace("qty", "count").replace("Item", "Thing"))
    assert [len(against("--level", level)) for level in ("wire", "json", "source")] == [0, 1, 2]
    write("pyproject.toml", CONFIG + 'breaking.level = "wire"')
    assert (against(), against("--level", "json")) == ([], ["field-renamed"])


def test_a_waiver_covers_one_finding_and_then_goes_stale(project):
    write("schema/shop.fbs", SHOP.replace("int", "int (deprecated)").replace("Size;", "Size (deprecated);"))
    write("pyproject.toml", CONFIG + WAIVER.format("field-deprecated", "Unused."))
    assert (against(), against("--level", "wire")) == (["field-deprecated"], [])
    commit()
    assert against() == ["stale-waiver"]
    assert against("inc/size.fbs") == []


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (WAIVER.format("field-remove", "Why."), "did you mean `field-removed`?"),
        (WAIVER.format("field-removed", "..."), "waivers[0].reason must say why"),
        (WAIVER.format("field-removed", "Why.").replace("qty", "*"), "must name one thing"),
        ("breaking.levle = 1", "unknown key `levle`"),
    ],
)
def test_bad_configuration(project, config, message):
    write("pyproject.toml", CONFIG + config)
    result = run_cli("breaking", "--against", "HEAD")
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize("ref", ["nowhere", "--all", "-h", ""])
def test_a_ref_that_names_no_commit(project, ref):
    result = run_cli("breaking", f"--against={ref}")
    assert (result.exit_code, f"git knows no commit `{ref}`" in result.stderr) == (2, True)


@pytest.mark.parametrize("ref", ["HEAD..HEAD", "HEAD...HEAD", "^HEAD"])
def test_a_range_is_no_commit(project, ref):
    result = run_cli("breaking", "--against", ref)
    assert (result.exit_code, "is a range" in result.stderr) == (2, True)


def test_comparing_only_ignored_schemas_is_an_error(unborn):
    write(".gitignore", "schema/")
    commit()
    result = run_cli("breaking", "--against", "HEAD")
    assert (result.exit_code, "git does not track schema/shop.fbs" in result.stderr) == (2, True)


def test_a_path_in_neither_version_is_an_error(project):
    assert run_cli("breaking", "--against", "HEAD", "schema/shpo.fbs").exit_code == 2


def test_a_schema_that_was_invalid_is_blamed_on_the_ref(project):
    write("schema/shop.fbs", "table {")
    commit()
    write("schema/shop.fbs", SHOP)
    message = run_cli("breaking", "--against", "HEAD").stderr
    assert "is not valid as it was at HEAD" in message
    assert "compare with a commit at which the schema was valid" in message


@pytest.mark.parametrize(
    ("old", "new", "arguments", "file"),
    [
        ("table {", SHOP, ["--against", "HEAD"], "HEAD:schema/shop.fbs"),
        (SHOP, "table {", ["--against", "HEAD"], "schema/shop.fbs"),
        ("table {", SHOP, ["old.fbs", "schema/shop.fbs"], "old.fbs"),
        (SHOP, "table {", ["old.fbs", "schema/shop.fbs"], "schema/shop.fbs"),
    ],
)
def test_an_invalid_schema_comes_out_in_the_format_asked_for(project, old, new, arguments, file):
    write("old.fbs", old)
    write("schema/shop.fbs", old + " ")
    commit()
    write("schema/shop.fbs", new)
    result = run_cli("breaking", *arguments, "--format", "json")
    last = json.loads(result.stdout)["findings"][-1]
    assert (result.exit_code, last["rule"]) == (2, "invalid-schema")
    assert last["position"] == {"file": file, "line": 1, "column": 7}
    assert run_cli("breaking", *arguments, "--format", "github").stdout.startswith("::error file=")


@pytest.mark.parametrize(("members", "rules"), [("A, B", []), ("A, C, B", ["member-renumbered"])])
@pytest.mark.parametrize("merged", [False, True])
def test_a_type_is_followed_to_another_file(project, members, rules, merged):
    stays = "table X {} table Y {}"
    write("schema/a.fbs", "enum E : byte { A, B }" + stays * (not merged))
    commit()
    Path("schema/a.fbs").unlink() if merged else write("schema/a.fbs", stays)
    write("schema/shop.fbs", f"{SHOP} enum E : byte {{ {members} }}")
    assert against() == rules


def test_another_schemas_own_type_of_that_name_is_no_new_home(project):
    write("schema/a.fbs", "table X {} table T { a: int; }")
    write("schema/b.fbs", "table T { a: long; }")
    commit()
    write("schema/a.fbs", "table X {}")
    assert against() == ["type-removed"]


def test_a_project_that_moved(project, monkeypatch):
    monkeypatch.chdir("..")
    Path("my project").rename("py")
    monkeypatch.chdir("py")
    assert against() == []
    write("inc/size.fbs", "enum Size : byte { Small }")
    assert against() == ["member-removed"]
    Path("schema/shop.fbs").unlink()
    assert against() == ["schema-removed"]


def test_the_statements_of_an_included_file(project):
    text = 'enum Size : byte { Small } table R {} root_type R; file_identifier "AAAA";'
    write("inc/size.fbs", text)
    commit()
    write("inc/size.fbs", text.replace("AAAA", "BBBB"))
    assert against() == ["identifier-changed"]


def test_two_renamed_schemas_with_one_root_name(project):
    write("schema/a.fbs", "namespace a; table R { x: int; } root_type R;")
    write("schema/b.fbs", "namespace b; table R { x: string; } root_type R;")
    commit()
    Path("schema/a.fbs").rename("schema/z.fbs")
    Path("schema/b.fbs").rename("schema/y.fbs")
    assert against() == ["schema-renamed"] * 2
    assert "checked 3 schemas" in run_cli("breaking", "--against", "HEAD").stdout


def test_a_waiver_that_fits_two_namespaces_is_refused(project):
    text = "namespace a; table Item { qty: int; } namespace b; table Item { qty: int; }"
    write("schema/a.fbs", text)
    commit()
    write("schema/a.fbs", text.replace("int", "long"))
    write("pyproject.toml", CONFIG + WAIVER.format("field-type-changed", "Why."))
    assert "could mean a.Item.qty or b.Item.qty" in run_cli("breaking", "--against", "HEAD").stderr


def test_deleting_an_invalid_schema_and_then_the_last(project):
    write("schema/bad.fbs", "table {")
    commit()
    Path("schema/bad.fbs").unlink()
    assert against() == []
    Path("schema/shop.fbs").unlink()
    assert against() == ["schema-removed"]


def test_annotations_count_from_the_top_of_the_repository(project):
    write("schema/shop.fbs", SHOP.replace("int", "long"))
    result = run_cli("breaking", "--against", "HEAD", "--format", "github")
    assert result.stdout.startswith("::error file=my project/schema/shop.fbs,")


@pytest.mark.parametrize("named", [[], ["schema/store.fbs"]])
def test_a_file_that_was_moved_and_rewritten_is_known_by_its_root(project, named):
    Path("schema/shop.fbs").unlink()
    write("schema/store.fbs", 'include"size.fbs";table Item{qty:long;size:Size;}root_type Item;')
    assert against(*named) == ["field-type-changed", "schema-renamed"]


def test_a_root_that_is_moved_and_renamed_needs_a_declared_rename(project):
    fields = "".join(f"  field_{number}: int;\n" for number in range(20))
    write("schema/a.fbs", f"table A {{\n{fields}}}\nroot_type A;\n")
    commit()
    Path("schema/a.fbs").unlink()
    write("schema/b.fbs", f"table B {{\n{fields.replace('int', 'long', 1)}}}\nroot_type B;\n")
    assert against() == against("--level", "wire") == ["schema-removed"]
    write("pyproject.toml", CONFIG + 'breaking.renames.A = "B"')
    assert against() == ["field-type-changed", "schema-renamed"]


def test_an_unrelated_new_file_is_no_successor(project):
    Path("schema/shop.fbs").unlink()
    write("schema/zoo.fbs", "namespace zoo; table Item { legs: byte; } root_type Item;")
    assert against() == ["schema-removed"]


def test_the_configuration_moves_to_another_file(project, monkeypatch):
    write("schema/a.fbs", "table A {} root_type A;")
    commit()
    write("pyproject.toml", "[project]")
    write("../pyproject.toml", '[tool.pyschema]\nschemas = ["*/schema/*.fbs"]\ninclude = ["my project/v"]')
    Path("inc").rename("v")
    monkeypatch.chdir("..")
    assert against() == []


def test_a_service_is_followed_to_another_file(project):
    write("schema/a.fbs", "table A {} rpc_service S { Get(A): A; }")
    commit()
    write("schema/a.fbs", "table A {}")
    assert against() == ["method-removed"]
    write("schema/b.fbs", 'include "a.fbs"; rpc_service S { Get(A): A; }')
    assert against() == []


def test_a_ref_that_is_ahead_is_pointed_out(project):
    write("schema/shop.fbs", SHOP.replace("Size;", "Size; more: int;"))
    commit()
    git("tag", "ahead")
    git("checkout", "HEAD^")
    assert "note: ahead has commits that HEAD lacks" in run_cli("breaking", "--against", "ahead").stdout


@pytest.mark.parametrize(("type_", "rules"), [("int", []), ("long", ["field-type-changed"])])
@pytest.mark.parametrize("entry", ["schema/api.fbs", "schema/shop.fbs"])
@pytest.mark.parametrize("folder", ["inc", "schema"])
def test_a_file_that_is_newly_included_is_compared_with_its_past(project, type_, rules, entry, folder):
    write("inc/part.fbs", 'include "bolt.fbs"; table Part { bolt: Bolt; } root_type Part;')
    write("inc/bolt.fbs", "table Bolt { size: int; }")
    commit()
    Path("inc/part.fbs").rename(f"{folder}/part.fbs")
    write("inc/bolt.fbs", f"table Bolt {{ size: {type_}; }}")
    write(entry, 'include "part.fbs";' + SHOP)
    assert against() == against(entry) == rules


@pytest.mark.parametrize(("type_", "rules"), [("int", []), ("long", ["field-type-changed"])])
def test_a_new_schema_is_compared_with_the_deleted_file_that_had_its_types(project, type_, rules):
    write("all.fbs", "namespace n; table A { x: int; } table B {}")
    write("unrelated.fbs", "table Other {} root_type Other;")
    commit()
    Path("all.fbs").unlink()
    Path("unrelated.fbs").unlink()
    write("schema/api.fbs", 'include "a.fbs";\ninclude "b.fbs";\n')
    write("inc/a.fbs", f"namespace n;\ntable A {{\n  x: {type_};\n}}\n")
    write("inc/b.fbs", "namespace n;\ntable B {\n}\n")
    assert against() == against("schema/api.fbs") == rules


def test_a_new_include_that_cannot_be_compared_is_an_error(project):
    write("inc/part.fbs", "table {")
    commit()
    write("inc/part.fbs", "table Part {}")
    write("schema/api.fbs", 'include "part.fbs";')
    result = run_cli("breaking", "--against", "HEAD")
    assert (result.exit_code, "schema/api.fbs now includes inc/part.fbs" in result.stderr) == (2, True)


@pytest.mark.parametrize(("type_", "rules"), [("int", []), ("long", ["field-type-changed"])])
@pytest.mark.parametrize("folder", ["inc", "inc/parts"])
def test_a_new_include_that_relies_on_its_includer_is_compared_there(project, type_, rules, folder):
    text = "table Part {{\n  size_of_the_part: Size;\n  name_of_the_part: string;\n  qty: {};\n}}\n"
    write("inc/part.fbs", text.format("int"))
    commit()
    Path("inc/part.fbs").unlink()
    write(f"{folder}/part.fbs", text.format(type_))
    write("schema/api.fbs", f'include "size.fbs"; include "../{folder}/part.fbs"; table Api {{}}')
    assert against() == against("schema/api.fbs") == rules
    assert "does not track" not in run_cli("breaking", "--against", "HEAD").stdout


@pytest.mark.parametrize(
    ("root", "rules"),
    [
        ('table A { x: int; } root_type A; file_identifier "AAAA";', []),
        ('table A { x: int; } root_type A; file_identifier "BBBB";', ["identifier-changed"]),
        ("table A { x: int; } root_type A;", ["identifier-changed"]),
        ("table A { x: int; }", ["identifier-changed", "root-removed"]),
        ('table B { y: int; } root_type B; file_identifier "AAAA";', ["field-renamed", "type-renamed"]),
        ("table B { z: int; x: int; } root_type B;", ["schema-removed", "type-removed"]),
        ("table Other { s: string; } root_type Other;", ["schema-removed", "type-removed"]),
    ],
)
def test_a_root_leaves_a_file_that_stays(project, root, rules):
    write("schema/a.fbs", 'table K {} table A { x: int; } root_type A; file_identifier "AAAA";')
    commit()
    write("schema/a.fbs", "table K {}")
    write("schema/b.fbs", root)
    assert against() == rules


@pytest.mark.parametrize(("type_", "rules"), [("int", []), ("long", ["field-type-changed"])])
@pytest.mark.parametrize("home", ["schema/b.fbs", "schema/shop.fbs"])
def test_naming_the_new_end_of_a_move_is_enough(project, home, type_, rules):
    write("schema/a.fbs", "table K {} table A { x: int; }")
    commit()
    write("schema/a.fbs", "table K {}")
    write(home, f"{SHOP} table A {{ x: {type_}; }}" if Path(home).exists() else f"table A {{ x: {type_}; }}")
    assert against(home) == rules


def test_a_name_that_its_old_file_keeps_has_not_moved(project):
    write("schema/shop.fbs", SHOP.replace("int", "long"))
    write("schema/b.fbs", "table Item { s: string; }")
    assert against("schema/b.fbs") == []


def test_two_files_that_trade_their_roots_misread_each_others_data(project):
    texts = ["table A { x: int; } root_type A;", "table B { s: string; } root_type B;"]
    write("schema/a.fbs", texts[0])
    write("schema/b.fbs", texts[1])
    commit()
    write("schema/a.fbs", texts[1])
    write("schema/b.fbs", texts[0])
    assert against("--level", "wire") == ["field-type-changed"] * 2
    assert against().count("type-replaced") == 2


def test_a_renamed_type_is_reported_once(project):
    write("schema/other.fbs", 'include "size.fbs"; table Other {}')
    commit()
    write("inc/size.fbs", "enum Fit : byte { S, L }")
    write("schema/shop.fbs", SHOP.replace("Size", "Fit"))
    assert against() == ["member-renamed", "member-renamed", "type-renamed"]


def test_a_type_that_is_replaced_in_one_place_is_still_compared_with_itself(project):
    write("inc/size.fbs", "enum Size : byte { Large, Small } enum Fit : byte { Small, Large }")
    write("schema/shop.fbs", SHOP.replace("Size", "Fit"))
    assert against("--level", "wire") == ["member-renumbered"] * 2


def test_versions_of_a_schema_with_the_same_names_are_kept_apart(project):
    one, two = (f"table T {{ a: {type_}; }} root_type T;" for type_ in ("int", "long"))
    write("schema/one.fbs", one)
    write("schema/two.fbs", two)
    commit()
    assert against() == []
    write("schema/one.fbs", two)
    assert against() == ["field-type-changed"]
    write("schema/one.fbs", "namespace n;")
    write("schema/two.fbs", "namespace n;")
    write("schema/z.fbs", one)
    write("schema/y.fbs", two)
    assert against() == []
