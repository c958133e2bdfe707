import json
import re

import yaml

from pyschema.checks.breaking import run as breaking
from pyschema.checks.drift import imported_mirror
from pyschema.checks.drift import run as drift
from pyschema.checks.lint import run as lint
from pyschema.checks.printing import as_github, as_json, as_text
from pyschema.checks.report import STALE_WAIVER, Report
from pyschema.cli import main
from pyschema.errors import Position
from pyschema.support.rules import Rule, rules_in
from tests.support import ROOT

RULES = (
    breaking.RULES
    | lint.RULES
    | drift.RULES
    | rules_in(Rule, imported_mirror)
    | {STALE_WAIVER.id: STALE_WAIVER}
)
REPORT = Report(
    "two files",
    [
        RULES["field-moved"].finding(
            "T.a",
            "100%\n::warning::\x1b[2J",
            Position("a,b:c.fbs", 3, 5),
            Position("old.fbs", 2),
        )
    ],
)


def test_github_annotations_are_escaped(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    assert as_github(REPORT).split("\n")[0] == (
        "::error file=a%2Cb%3Ac.fbs,line=3,col=5,title=field-moved [wire]::"
        f"100%25%0A::warning::\\x1b[2J%0Abefore: old.fbs:2%0A{RULES['field-moved'].fix}"
    )


def test_github_paths_start_at_the_top_of_the_repository(tmp_path, monkeypatch):
    (tmp_path / "part").mkdir()
    monkeypatch.chdir(tmp_path / "part")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    assert as_github(REPORT).startswith("::error file=part/a%2Cb")


def test_text_keeps_a_finding_on_one_line():
    assert as_text(REPORT).startswith("a,b:c.fbs:3:5: field-moved [wire]: 100%\\n::warning::\\x1b[2J\n")


def test_json_holds_the_whole_report():
    printed = json.loads(as_json(REPORT))
    assert list(printed) == ["checked", "findings", "waived", "notes"]
    (only,) = printed["findings"]
    assert list(only) == ["rule", "level", "subject", "message", "fix", "position", "other"]
    assert only["other"] == {"file": "old.fbs", "line": 2, "column": 0}


def test_the_docs_have_a_line_for_every_rule_under_its_level():
    documented, heading = {}, ""
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("ci.md", "fmt-and-lint.md"))
    for first in re.findall(r"^\| (.+?) \|", pages, re.MULTILINE):
        if re.fullmatch(r"`[a-z]+(-[a-z]+)+`", first):
            documented[first.strip("`")] = heading
        elif first != "---":
            heading = first.lower()
    assert documented == {
        name: "rule" if rule.level in ("drift", "config") else f"{rule.level} rule"
        for name, rule in RULES.items()
    }


def test_the_hooks_and_the_workflow_use_commands_that_parse():
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    steps = yaml.safe_load((ROOT / "examples/ci/schemas.yml").read_text())["jobs"]["gate"]["steps"]
    lines = [hook["entry"].split() + hook.get("args", []) for hook in hooks]
    lines += [step["run"].split() for step in steps if step.get("run", "").startswith("pyschema")]
    assert [line[1] for line in lines] == ["fmt", "lint", "check", "breaking"] * 2
    for _, name, *arguments in lines:
        main.get_command(None, name).make_context(name, arguments)
