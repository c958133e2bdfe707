import json
from pathlib import Path

import pytest

from tests.support import ROOT, run_cli
from tests.support.mirrors import write_files

CONFIG = '[tool.pyschema]\nschemas = ["schema/main.fbs"]\ninclude = ["schema/vendor"]\n'
FILES = {
    "pyproject.toml": CONFIG,
    "schema/main.fbs": 'include "own.fbs"; include "theirs.fbs"; namespace n; table M{o:Own;t:Theirs;}',
    "schema/own.fbs": "table Own{}",
    "schema/vendor/theirs.fbs": "table Theirs{a:int=null;}",
}
WAIVER = '[[tool.pyschema.lint.waivers]]\nrule = "missing-namespace"\nsubject = "{}"\nreason = "Released."\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    write_files(tmp_path, FILES)
    monkeypatch.chdir(tmp_path)


def changed():
    return [name for name, text in FILES.items() if Path(name).read_text() != text]


def linted(*words, config=""):
    Path("pyproject.toml").write_text(CONFIG + config)
    result = run_cli("lint", "--format", "json", *words)
    findings = json.loads(result.stdout)["findings"]
    assert result.exit_code == bool(findings)
    return [(each["rule"], each["subject"]) for each in findings]


def test_our_own_schemas_are_formatted_and_pass_lint(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert [
        (result.exit_code, result.output)
        for result in (run_cli("fmt", "--check", "schema"), run_cli("lint"))
        if result.exit_code
    ] == []


def test_a_bare_fmt_takes_the_projects_own_files():
    assert run_cli("fmt").exit_code == 0
    assert changed() == ["schema/main.fbs", "schema/own.fbs"]
    result = run_cli("fmt", "--check")
    assert (result.exit_code, result.stdout, result.stderr) == (0, "", "2 files already formatted\n")


def test_named_files_and_folders_need_no_includes():
    assert run_cli("fmt", "schema/vendor").exit_code == 0
    assert changed() == ["schema/vendor/theirs.fbs"]
    Path("schema/own.fbs").unlink()
    assert run_cli("fmt", "schema/main.fbs").stderr == f"formatted {Path('schema/main.fbs')}\n"


def test_check_prints_the_diff_and_changes_nothing():
    Path("schema/own.fbs").write_text("// \x1b[2J\ntable Own{}\n")
    result = run_cli("fmt", "--check", "schema/own.fbs")
    assert (result.exit_code, Path("schema/own.fbs").read_text()[-6:]) == (1, "Own{}\n")
    assert result.stdout.split("\n")[2:] == [
        "@@ -1,2 +1,2 @@",
        " // \\x1b[2J",
        "-table Own{}",
        "+table Own {}",
        "",
    ]


def test_standard_input():
    assert run_cli("fmt", "-", input="table A{}").stdout == "table A {}\n"
    assert run_cli("fmt", "--check", "-", input="table A{}").exit_code == 1


def test_a_fault_in_one_file_changes_none():
    Path("bad.fbs").write_text("table {")
    result = run_cli("fmt", "schema", "bad.fbs", "absent.fbs")
    assert (result.exit_code, changed()) == (2, [])
    assert "bad.fbs:1:7: expected a name" in result.stderr
    assert "absent.fbs: No such file" in result.stderr


@pytest.mark.parametrize("command", ["fmt", "lint"])
def test_nothing_to_look_at_is_no_pass(command):
    Path("empty").mkdir()
    Path("pyproject.toml").write_text("[tool.pyschema]")
    assert [run_cli(command, *words).exit_code for words in ([], ["empty"])] == [2, 2]


def test_lint_leaves_vendored_files_alone_unless_their_code_cannot_be_generated():
    own = ("missing-namespace", "own.fbs")
    assert linted() == linted("schema/main.fbs") == [own]
    for_dart = [own, ("unsupported-feature", "Theirs.a")]
    assert linted("--lang", "go,Dart") == linted(config='lint.languages = ["dart"]') == for_dart
    assert linted(config='languages.dart.output = "dart"') == for_dart


def test_a_rule_is_ignored_or_a_finding_waived():
    assert linted(config='lint.ignore = ["missing-namespace"]') == []
    assert linted(config=WAIVER.format("own.fbs")) == linted(config=WAIVER.format("*")) == []
    assert linted(config=WAIVER.format("*") + WAIVER.format("gone.fbs")) == [("stale-waiver", "gone.fbs")]
    assert linted("schema/own.fbs", config=WAIVER.format("*") + WAIVER.format("gone.fbs")) == []


def test_the_waiver_that_lint_suggests_works():
    suggested = run_cli("lint").stdout.partition("pyproject.toml:\n")[2]
    assert linted(config=suggested.replace("...", "Why.")) == []


def test_a_file_that_is_valid_only_when_included_is_linted_there():
    Path("schema/own.fbs").write_text("namespace n; table Own { m: M; }")
    assert linted("schema/main.fbs", "schema/own.fbs") == []
    assert run_cli("lint", "schema/own.fbs").exit_code == 2


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('lint.ignore = ["unused-includes"]', "lint.ignore[0] cannot be `unused-includes`; did you mean"),
        ('lint.languages = ["rsut"]', "lint.languages: there is no language called `rsut`"),
        ("lint.rules = []", "lint has an unknown key `rules`"),
    ],
)
def test_bad_settings(config, message):
    Path("pyproject.toml").write_text(CONFIG + config)
    result = run_cli("lint")
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "command",
    [("lint", "bad.fbs"), ("check", "bad.fbs", "--mirror", "m.py"), ("breaking", "bad.fbs", "bad.fbs")],
)
def test_a_schemas_errors_come_in_the_format_asked_for(command):
    Path("bad.fbs").write_text("table T {\n  a: Int;\n}")
    Path("m.py").write_text("")
    result = run_cli(*command, "--format", "json")
    (error,) = json.loads(result.stdout)["findings"]
    assert (result.exit_code, error["rule"], error["position"]["line"]) == (2, "invalid-schema", 2)
    result = run_cli(*command, "--format", "github")
    assert result.exit_code == 2
    assert "bad.fbs,line=2,col=6,title=invalid-schema::unknown type `Int`" in result.stdout
