import re

import pytest

from pyschema.checks.breaking.run import RULES, compare_files
from tests.support import ROOT, corpus_files, run_cli

# Each case is a title, with every rule that the change breaks, then the old schema and the new one.
TEXT = (ROOT / "tests/data/evolution/cases.txt").read_text()
CASES = {
    title: (old, new, rules) for title, rules, old, new in re.findall(r"(.+?):(.*)\n- (.+)\n\+ (.+)", TEXT)
}


def changes(folder, old, new):
    for name, text in (("old", old), ("new", new)):
        (folder / f"{name}.fbs").write_text(text)
    return compare_files(folder / "old.fbs", folder / "new.fbs", level="source").findings


@pytest.mark.parametrize(("old", "new", "rules"), CASES.values(), ids=CASES)
def test_a_change_breaks_exactly_these_rules(tmp_path, old, new, rules):
    assert {finding.rule for finding in changes(tmp_path, old, new)} == set(rules.split())
    assert changes(tmp_path, new, new) == []


def test_every_rule_has_a_case():
    covered = {rule for *_, rules in CASES.values() for rule in rules.split()}
    assert set(RULES) - covered == {"schema-removed", "schema-renamed"}  # These need a git history.


def test_a_finding_has_both_positions(tmp_path):
    (found,) = changes(tmp_path, "table T {\n  a: int;\n}", "\ntable T {\n  a: long;\n}")
    assert (found.subject, found.level) == ("T.a", "wire")
    assert (found.position.file[-7:], found.position.line) == ("new.fbs", 3)
    assert (found.other.file[-7:], found.other.line) == ("old.fbs", 2)


def test_a_long_chain_of_tables_needs_no_recursion(tmp_path):
    chain = "".join(f"table T{n} {{ next: T{n + 1}; }}" for n in range(1500))
    found = changes(tmp_path, chain + "table T1500 { a: int; }", chain + "table T1500 { a: long; }")
    assert [finding.subject for finding in found] == ["T1500.a"]


def test_the_ptd_layout_changed_after_0_6_under_one_identifier():
    old, new = ROOT / "schema/flat_tensor_v0_6.fbs", ROOT / "schema/flat_tensor.fbs"
    result = run_cli("breaking", old, new, "--level", "wire")
    assert result.exit_code == 1
    assert "FlatTensor.segments moves from slot" in result.stdout
    assert "identifier-changed" not in result.stdout


@pytest.mark.corpus
@pytest.mark.parametrize("verdict", corpus_files("evolution/*/verdict.txt"))
def test_corpus_verdict(verdict):
    pair = verdict.with_name("old.fbs"), verdict.with_name("new.fbs")
    statuses = [run_cli("breaking", *pair, "--level", level).exit_code for level in ("wire", "source")]
    expected = {"safe": [0, 0], "source-breaking": [0, 1], "wire-breaking": [1, 1]}
    assert statuses == expected[verdict.read_text().split()[0]]
