"""Which roots and copies are compared when names, identifiers and files part ways."""

from pathlib import Path

import pytest

from pyschema.checks.breaking.run import compare_history
from tests.checks.breaking.test_history import CONFIG, WAIVER, commit, git
from tests.checks.breaking.test_layouts import put


def root(name, fields="x: int;", identifier=None, before=""):
    stated = f'file_identifier "{identifier}";' if identifier else ""
    return f"{before} table {name} {{ {fields} }} root_type {name}; {stated}"


def versioned(namespace, width, identifier):
    return root("Msg", "h: Head;", identifier, f"namespace {namespace}; table Head {{ id: {width}; }}")


@pytest.fixture
def compare(tmp_path, monkeypatch):
    def compare(old, new, level, config=""):
        git("init")
        Path("pyproject.toml").write_text(CONFIG.replace("schema/", "schema/**/") + config)
        put({f"schema/{name}.fbs": text for name, text in old.items()})
        commit()
        put({f"schema/{name}.fbs": text for name, text in new.items()})
        return compare_history("HEAD", level=level)

    monkeypatch.chdir(tmp_path)
    return compare


def rules(report):
    return sorted(found.rule for found in report.findings)


V1 = versioned("n", "int", "MSG1")
V2 = versioned("n", "long", "MSG2")
TWO = {"a": root("A", identifier="AAAA"), "b": root("B", "p: float;", "BBBB")}
PLAIN = {"a": root("A"), "b": root("B", "y: int;")}
ROOTLESS = {"a": "table A { x: int; }", "b": "table B { y: int; }"}
ENUM = "namespace n; enum S : byte { A, B }"
WIRE_CASES = {
    "old version renamed": ({"a": V1}, {"a": V1.replace("Msg", "MsgV1"), "b": V2}, []),
    "old version in a new namespace": ({"a": V1}, {"a": versioned("n.v1", "int", "MSG1"), "b": V2}, []),
    "old version in a new file": ({"a": V1}, {"a": V2, "b": versioned("n.v1", "int", "MSG1")}, []),
    "old version copied as it is": ({"a": V1}, {"a": V2, "b": V1}, []),
    "old version broken": (
        {"a": V1},
        {"a": versioned("n.v1", "long", "MSG1"), "b": versioned("n", "int", "MSG2")},
        ["field-type-changed"],
    ),
    "names swapped": (TWO, {"a": root("B", identifier="AAAA"), "b": root("A", "p: float;", "BBBB")}, []),
    "identifiers swapped": (
        TWO,
        {"a": root("A", identifier="BBBB"), "b": root("B", "p: float;", "AAAA")},
        ["identifier-changed"] * 2,
    ),
    "the name outweighs the file": (
        {"a": root("Msg")},
        {"a": root("Other", "y: int;"), "b": root("Msg", "x: long;")},
        ["field-type-changed"],
    ),
    "moved unchanged, and another root takes its file": (
        {"a": root("Msg")},
        {"a": root("Other", "y: float;"), "b": root("Msg")},
        ["field-type-changed"],
    ),
    "moved with its identifier, and a root without one takes its file": (
        {"a": V1},
        {"a": versioned("n", "long", None), "b": V1},
        ["field-type-changed", "identifier-changed"],
    ),
    "without an identifier, the name decides": (
        {"a": versioned("n", "int", None)},
        {"a": versioned("n.v1", "int", None), "b": V2},
        ["field-type-changed", "identifier-changed"],
    ),
    "one of two roots with one identifier is deleted": (
        {"a": root("A", identifier="SAME"), "b": root("B", identifier="SAME")},
        {"b": root("B", identifier="SAME")},
        ["schema-removed"],
    ),
    "a root that only resembles the old one": ({"a": root("A")}, {"b": root("B")}, ["schema-removed"]),
    "folders with the same names move": (
        {"v1/s": root("R"), "v2/s": root("R", "x: long;")},
        {"m/v1/s": root("R", "x: long;"), "m/v2/s": root("R", "x: long;")},
        ["field-type-changed"],
    ),
    "renamed, or moved": ({"a": root("Msg")}, {"a": root("MsgV1"), "b": root("Msg")}, []),
    "moved, and told from its file's new root by its identifier": (
        {"a": root("A", identifier="AAAA")},
        {"a": root("C", "x: float;", "CCCC"), "b": root("A", identifier="AAAA")},
        [],
    ),
    "two roots moved and replaced": (
        PLAIN,
        ROOTLESS
        | {"c": root("C", "a: A;", before='include "a.fbs";')}
        | {"d": root("D", "b: B;", before='include "b.fbs";')},
        ["root-removed"] * 2,
    ),
    "copies merged and renumbered": (
        {"s": ENUM, "t": ENUM, "r": root("R", "s: n.S;", before='include "t.fbs";')},
        {"s": ENUM.replace("B", "B = 2"), "r": root("R", "s: n.S;", before='include "s.fbs";')},
        ["member-renumbered"],
    ),
}


@pytest.mark.parametrize("title", WIRE_CASES)
def test_wire_findings(compare, title):
    old, new, expected = WIRE_CASES[title]
    assert rules(compare(old, new, "wire")) == expected


@pytest.mark.parametrize(
    ("copy", "kept", "after", "expected"),
    [
        (ENUM, ENUM, ENUM, []),
        (ENUM, ENUM, ENUM.replace("B", "B, C"), []),
        (ENUM, ENUM, ENUM.replace(", B", ""), ["member-removed"]),
        (ENUM.replace(", B", ""), ENUM, ENUM, ["type-removed"]),
        (ENUM.replace("A, B", "Other"), ENUM, ENUM, ["type-removed"]),
        (V1, V1, V1, []),
        (V1.replace("int", "long"), V1, V1, ["schema-removed"]),
        (V1.replace("MSG1", "MSG2"), V1, V1, ["schema-removed"]),
    ],
)
def test_a_deleted_file_whose_types_another_declares(compare, copy, kept, after, expected):
    assert rules(compare({"copy": copy, "kept": kept}, {"kept": after}, "source")) == expected


@pytest.mark.parametrize("added", [{}, {"c": root("C", "c: float;"), "d": root("D", "d: float;")}])
@pytest.mark.parametrize("level", ["wire", "json", "source"])
def test_a_root_without_a_partner_is_a_finding_at_every_level(compare, added, level):
    assert rules(compare(PLAIN, ROOTLESS | added, level)) == ["root-removed"] * 2


def test_a_waiver_settles_a_root_without_a_partner(compare):
    waiver = WAIVER.format("root-removed", "Nothing was stored.").replace("Item.qty", "A")
    assert [found.subject for found in compare(PLAIN, ROOTLESS, "wire", waiver).findings] == ["B"]


@pytest.mark.parametrize(("width", "expected"), [("int", []), ("long", ["field-type-changed"])])
@pytest.mark.parametrize("identifier", [None, "MSG2"])
def test_a_declared_rename_tells_two_versions_apart(compare, identifier, width, expected):
    old = {"a": versioned("n", "int", None)}
    new = {"a": versioned("n", "byte", identifier), "b": versioned("n.v1", width, None)}
    assert (
        rules(compare(old, new, "json", '[tool.pyschema.breaking.renames]\nn.Msg = "n.v1.Msg"')) == expected
    )


def test_a_rename_that_is_already_in_the_old_version_hides_nothing(compare):
    old = {"a": root("Msg"), "b": root("MsgV1")}
    report = compare(old, old | {"a": root("Msg", "x: long;")}, "wire", 'breaking.renames.Msg = "MsgV1"')
    assert rules(report) == ["field-type-changed"]
    assert "the declared rename was not used" in report.notes[0]


def test_a_declared_rename_pairs_tables_that_no_root_reaches(compare):
    old, new = {"a": "table A { x: int; }"}, {"a": "table B { y: int; x: int; }"}
    assert rules(compare(old, new, "source", 'breaking.renames.A = "B"')) == ["field-moved"]


@pytest.mark.parametrize("name", ["A", "C"])
def test_a_root_that_lives_on_only_in_an_include_has_lost_its_readers(compare, name):
    old = {"a": root("A", identifier="AAAA")}
    new = {
        "a": root(name, "x: int;", "CCCC", 'include "../vendor/b.fbs"; namespace v2;'),
        "../vendor/b": old["a"],
    }
    assert rules(compare(old, new, "wire")) == ["identifier-changed"]
