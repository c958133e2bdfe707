import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pyschema.project.config import Config, Project
from pyschema.project.generating import plan_mirrors
from tests.support import run_cli
from tests.support.mirrors import tree, write_files

FILES = {
    "common.fbs": "/// Café.\nenum Color : byte { Red = 0, Blue = 1 }\ntable Shared {}\n",
    "a.fbs": 'include "common.fbs";\nnamespace n;\ntable A { color: Color; }\nroot_type A;\n',
    "b.fbs": 'include "common.fbs";\nnamespace n;\ntable B { shared: Shared; }\n',
}
CONFIG = '[tool.pyschema]\nschemas = ["a.fbs", "b.fbs"]\noutput = "out"\n'
OUT = Path("out")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(FILES)


def write(files):
    write_files(Path(), files)


def generate(*args):
    result = run_cli("generate", *args)
    assert result.exit_code == 0, result.output
    return result.stdout.replace("\\", "/")


def refused(*args):
    """The message of a run that must fail and change nothing."""
    before = tree(Path())
    result = run_cli("generate", *args)
    assert (result.exit_code, tree(Path())) == (2, before)
    return result.stderr


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def modules():
    return sorted(path.stem for path in OUT.glob("*.py") if path.stem != "__init__")


def test_the_output_imports_from_any_parent_package():
    assert "wrote out/a.py" in generate("a.fbs", "-o", "out")
    shutil.copytree(OUT, "deep/er/wire")
    assert python("from deep.er.wire.a import A; print(A.from_bytes(A().to_bytes()).color.name)") == "Red"


def test_mirrors_need_no_flatc(monkeypatch):
    monkeypatch.setenv("FLATC", "no-such-program")
    generate("a.fbs", "-o", "out")
    assert "FLATC is set to" in refused("a.fbs", "-o", "out", "--lang", "cpp")


def test_the_bytes_do_not_depend_on_how_or_where_the_schema_was_saved(monkeypatch):
    generate("a.fbs", "-o", "out")
    expected = tree(OUT)
    write({f"é x/{name}": "\ufeff\n" + text.replace("\n", "\r\n") for name, text in FILES.items()})
    monkeypatch.chdir("out")
    generate(Path("../é x/a.fbs").resolve(), "-o", "../é x/out")
    assert tree(Path("../é x/out")) == expected


def test_a_crlf_checkout_is_up_to_date():
    generate("a.fbs", "-o", "out", "--lang", "python,cpp")
    write_files(OUT, {name: content.replace(b"\n", b"\r\n") for name, content in tree(OUT).items()})
    assert generate("a.fbs", "-o", "out", "--lang", "python,cpp") == "everything is up to date\n"


def test_an_edit_in_the_same_second_is_not_hidden_by_bytecode():
    for number in "12":
        write({"common.fbs": FILES["common.fbs"].replace("= 1", f"= {number}")})
        generate("common.fbs", "-o", "out")
        assert python("from out.common import Color; print(Color.Blue.value)") == number


@pytest.mark.parametrize("args", [(), ("a.fbs", "b.fbs", "-o", "out")], ids=["configured", "named"])
class TestOtherPeoplesFiles:
    @pytest.fixture(autouse=True)
    def configured(self):
        write({"pyproject.toml": CONFIG})

    def test_one_in_the_way_stops_everything(self, args):
        write({"out/b.py": "mine = 1\n"})
        assert "did not write" in refused(*args)

    def test_an_edited_mirror_is_mended(self, args):
        generate(*args)
        expected = tree(OUT)
        write({"out/a.py": b"# A licence.\n" + expected["a.py"] + b"x = 1\n"})
        assert generate(*args) == "wrote out/a.py\n"
        assert tree(OUT) == expected

    def test_a_mirror_without_its_header_is_theirs(self, args):
        generate(*args)
        write({"out/a.py": tree(OUT)["a.py"].split(b"\n", 2)[2]})
        assert "did not write" in refused(*args)

    def test_only_stale_mirrors_go(self, args):
        write({"out/__init__.py": "mine = 1\n", "out/notes.py": ""})
        generate(*args)
        shutil.copy("out/common.py", "out/copied.py")
        write({"a.fbs": "table A {}", "b.fbs": "table B {}"})
        assert "removed out/common.py" in generate(*args)
        assert modules() == ["a", "b", "copied", "notes"]
        assert tree(OUT)["__init__.py"] == b"mine = 1\n"

    def test_a_bad_schema_changes_nothing(self, args):
        generate(*args)
        write({"a.fbs": "table A { new: int; }", "b.fbs": "table B { x: Missing; }"})
        assert "b.fbs:1:14" in refused(*args)


class TestOneFolderForSeveralRuns:
    def test_a_second_schema_leaves_the_first(self):
        write({"pyproject.toml": CONFIG.replace(', "b.fbs"', ""), "c.fbs": "table C {}"})
        generate("b.fbs", "-o", "out")
        generate("c.fbs", "-o", "out")
        generate()
        assert modules() == ["a", "b", "c", "common"]

    def test_a_shared_include_stays_while_one_needs_it(self):
        generate("a.fbs", "-o", "out")
        generate("b.fbs", "-o", "out")
        write({"b.fbs": "table B {}"})
        generate("b.fbs", "-o", "out")
        assert modules() == ["a", "b", "common"]

    @pytest.mark.parametrize("changed", ["table Changed {}", "table Broken {"])
    def test_a_schema_that_shares_nothing_is_left_alone_whatever_its_name(self, changed):
        write({"data.fbs": "table Data {}"})
        generate("data.fbs", "-o", "out")
        write({"data.fbs": changed})
        generate("a.fbs", "-o", "out")
        assert python("from out.data import Data; print(Data.__name__)") == "Data"

    def test_the_first_keeps_the_identifier_of_its_root(self):
        write({"top.fbs": 'include "common.fbs"; root_type Shared; file_identifier "TOP0";'})
        generate("top.fbs", "-o", "out")
        generate("b.fbs", "-o", "out")
        assert python("from out.top import Shared; print(Shared().to_bytes()[4:8])") == "b'TOP0'"
        assert plan_mirrors(Project(Config(["b.fbs"], output="out"))).outdated() == []

    def test_a_renamed_schema_takes_its_mirror_along(self):
        generate("a.fbs", "-o", "out")
        Path("a.fbs").rename("c.fbs")
        generate("c.fbs", "-o", "out")
        assert modules() == ["c", "common"]

    def test_a_schema_that_is_out_of_reach_keeps_its_mirror(self):
        write({"download/c.fbs": "table C {}"})
        generate("download/c.fbs", "-o", "out")
        shutil.rmtree("download")
        generate("a.fbs", "-o", "out")
        assert modules() == ["a", "c", "common"]

    def test_another_file_of_the_same_name_does_not_replace_the_first(self):
        write({"v1/s.fbs": "table S {}", "v2/s.fbs": "table S { a: int; }"})
        generate("v1/s.fbs", "-o", "out")
        assert "name both schemas in one command" in refused("v2/s.fbs", "-o", "out")
        generate("v1/s.fbs", "v2/s.fbs", "-o", "out")
        assert generate("v2/s.fbs", "-o", "out") == "everything is up to date\n"
        assert modules() == ["v1_s", "v2_s"]

    def test_a_damaged_list_is_named(self):
        write({"out/.pyschema-python.json": "<<<<<<< HEAD"})
        assert "is damaged" in refused("a.fbs", "-o", "out")

    def test_the_list_cannot_reach_outside_the_folder(self):
        listed = '{"../a.fbs": {"include": [], "files": {"../notes.txt": "keep"}}}'
        write({"notes.txt": "keep", "out/.pyschema-python.json": listed})
        generate("a.fbs", "-o", "out")
        assert Path("notes.txt").exists()


class TestBindings:
    def test_included_files_get_theirs_too(self):
        generate("a.fbs", "-o", "out", "--lang", "C++")
        assert sorted(tree(OUT)) == [".pyschema-cpp.json", "a_generated.h", "common_generated.h"]

    @pytest.mark.parametrize("language", ["go", "jsonschema", "kotlin-kmp", "lua", "flatc-python", "rust"])
    def test_a_language_writes_only_into_the_folder(self, language):
        generate("a.fbs", "-o", "out", "--lang", language)
        assert sorted(name for name in tree(Path()) if not name.startswith("out/")) == sorted(FILES)
        assert any(b"Blue" in content for content in tree(OUT).values())
        assert generate("a.fbs", "-o", "out", "--lang", language) == "everything is up to date\n"

    def test_stale_ones_go_with_their_empty_folders(self):
        write({"out/Mine.java": "// automatically generated by the FlatBuffers compiler, do not modify\n"})
        generate("a.fbs", "-o", "out", "--lang", "java")
        write({"a.fbs": "table A {}"})
        generate("a.fbs", "-o", "out", "--lang", "java")
        assert sorted(path.name for path in OUT.iterdir()) == [".pyschema-java.json", "A.java", "Mine.java"]

    def test_a_file_in_the_way_stops_the_mirrors_too(self):
        write({"out/a_generated.h": "// mine"})
        assert "did not write" in refused("a.fbs", "-o", "out", "--lang", "python,cpp")

    def test_a_failure_to_write_leaves_no_part_behind(self):
        write({"out/n": "a file where a folder is needed"})
        assert "out/n" in refused("a.fbs", "-o", "out", "--lang", "python,java").replace("\\", "/")

    def test_a_typescript_namespace_lists_the_types_of_every_run(self):
        generate("a.fbs", "-o", "out", "--lang", "ts")
        generate("b.fbs", "-o", "out", "--lang", "ts")
        assert b"export { A } from './n/a.js';\nexport { B } from './n/b.js';\n" in tree(OUT)["n.ts"]

    def test_a_second_version_gets_a_subfolder(self):
        write({"old.fbs": "namespace n; table A {}"})
        generate("a.fbs", "old.fbs", "-o", "out", "--lang", "java")
        assert b"color" in tree(OUT)["n/A.java"]
        assert b"color" not in tree(OUT)["old/n/A.java"]

    def test_files_that_compile_only_together_are_generated_together(self):
        write({"all.fbs": 'include "common.fbs"; include "c.fbs";', "c.fbs": "table C { color: Color; }"})
        generate("all.fbs", "-o", "out", "--lang", "cpp")
        assert b"struct C " in tree(OUT)["all_generated.h"]

    def test_a_feature_that_flatc_refuses_is_named(self):
        write({"u.fbs": "table A {}\nunion U { A }\ntable T { u: [U]; }"})
        message = refused("u.fbs", "-o", "out", "--lang", "python,go")
        assert "cannot generate go from u.fbs" in message
        assert "Vectors of unions" in message

    def test_the_configuration_gives_folders_and_flags(self, monkeypatch):
        write({"pyproject.toml": CONFIG + 'languages.cpp = { output = "cpp", flags = ["--gen-object-api"] }'})
        Path("below").mkdir()
        monkeypatch.chdir("below")
        generate("--lang", "cpp")
        assert b"struct AT " in tree(Path("../cpp"))["a_generated.h"]
        assert not Path("../out").exists()


@pytest.mark.parametrize(
    ("config", "args", "message"),
    [
        ("", (), "has a [tool.pyschema] table"),
        ("", ("a.fbs",), "-o DIR"),
        ("", ("missing.fbs", "-o", "out"), "missing.fbs"),
        ("", ("a.fbs", "-o", "b.fbs"), "is a file"),
        ("", ("a.fbs", "-o", "out", "--lang", "cobol"), "no language called `cobol`"),
        (CONFIG, ("-o", "elsewhere"), "need a SCHEMA"),
        (CONFIG, ("--lang", "rust"), "[tool.pyschema.languages.rust]"),
        (CONFIG + 'forms.nothing = "list"', (), "tool.pyschema.forms: no table has"),
        ('[tool.pyschema]\nschemas = ["a.fbs"]', (), "needs `output`"),
    ],
)
def test_bad_usage_is_explained(config, args, message):
    write({"pyproject.toml": config})
    assert message in refused(*args)


def test_projects_share_a_folder_but_no_file(monkeypatch):
    config = '[tool.pyschema]\nschemas = ["*.fbs"]\noutput = "../out"\nlanguages.cpp.output = "../out"'
    write({"pyproject.toml": CONFIG, "x/pyproject.toml": config, "y/pyproject.toml": config})
    write({"x/x.fbs": "table X {}", "y/y.fbs": "table Y {}"})
    top = Path.cwd()
    for folder in ("x", ".", "y", "x"):
        monkeypatch.chdir(top / folder)
        assert "removed" not in generate()
    write({"y.fbs": "table Mine {}"})
    assert "give each project its own output folder" in refused()


def test_a_json_file_in_place_of_a_json_schema_is_theirs():
    generate("a.fbs", "-o", "out", "--lang", "jsonschema")
    write({"out/a.schema.json": '{\n  "mine": 1\n}\n'})
    assert "did not write" in refused("a.fbs", "-o", "out", "--lang", "jsonschema")


def test_a_json_schema_needs_a_root():
    assert "b.fbs has no root_type" in refused("b.fbs", "-o", "out", "--lang", "jsonschema")


def test_flatcs_python_cannot_hide_a_mirror():
    write({"n.fbs": "namespace n; table T {}"})
    assert "would hide n.py" in refused("n.fbs", "-o", "out", "--lang", "python,flatc-python")


def test_check_covers_what_a_named_run_put_into_the_configured_folder():
    write({"pyproject.toml": CONFIG, "c.fbs": "table C {}"})
    generate()
    generate("c.fbs", "-o", "out")
    assert run_cli("check").exit_code == 0
    write({"c.fbs": "table C { a: int; }"})
    assert "pyschema generate c.fbs -o out" in run_cli("check").stdout
    Path("c.fbs").unlink()
    assert "c.fbs, which is gone" in run_cli("check").stdout
