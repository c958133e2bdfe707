"""Which roots and copies are compared when names, identifiers and files part ways."""

from pathlib import Path

import pytest

from pyschema.checks.breaking.run import compare_history
from tests.checks.breaking.test_history import CONFIG, commit, git
from tests.checks.breaking.test_layouts import put


def root(name, fields="x: int;", identifier=None, before=""):
    stated = f'file_identifier "{identifier}";' if identifier else ""
    return f"{before} table {name} {{ {fields} }} root_type {name}; {stated}"


def versioned(namespace, width, identifier):
    return root("Msg", "h: Head;", identifier, f"namespace {namespace}; table Head {{ id: {width}; }}")


@pytest.fixture
def compare(tmp_path, monkeypatch):
    def compare(old, new, level):
        git("init")
        Path("pyproject.toml").write_text(CONFIG)
        put({f"schema/{name}.fbs": text for name, text in old.items()})
        commit()
        put({f"schema/{name}.fbs": text for name, text in new.items()})
        return compare_history("HEAD", level=level)

    monkeypatch.chdir(tmp_path)
    return compare


def rules(report):
    return sorted(each.rule for each in report.findings)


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
    "renamed and broken, or moved": (
        {"a": root("Msg")},
        {"a": root("MsgV1", "x: float;"), "b": root("Msg")},
        ["field-type-changed"],
    ),
    "renamed, or moved": ({"a": root("Msg")}, {"a": root("MsgV1"), "b": root("Msg")}, []),
    "moved, and told by its identifier": (
        {"a": root("A", identifier="AAAA")},
        {"a": root("C", "x: float;", "CCCC"), "b": root("A", identifier="AAAA")},
        [],
    ),
    "two roots moved and replaced": (
        PLAIN,
        ROOTLESS
        | {"c": root("C", "a: A;", before='include "a.fbs";')}
        | {"d": root("D", "b: B;", before='include "b.fbs";')},
        ["field-type-changed"] * 2,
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
        (ENUM.replace(", B", ""), ENUM, ENUM, []),
        (ENUM.replace("A, B", "Other"), ENUM, ENUM, ["type-removed"]),
        (V1, V1, V1, []),
        (V1.replace("int", "long"), V1, V1, ["schema-removed"]),
        (V1.replace("MSG1", "MSG2"), V1, V1, ["schema-removed"]),
    ],
)
def test_a_deleted_file_whose_types_another_declares(compare, copy, kept, after, expected):
    assert rules(compare({"copy": copy, "kept": kept}, {"kept": after}, "source")) == expected


@pytest.mark.parametrize("added", [{}, {"c": root("C", "c: float;"), "d": root("D", "d: float;")}])
def test_deleted_root_types_pass_and_a_note_names_the_new_roots(compare, added):
    report = compare(PLAIN, ROOTLESS | added, "wire")
    assert not report.findings
    notes = [note.split(";")[0] for note in report.notes if "not compared" in note]
    assert notes == (["former roots (A, B) were not compared with new ones (C, D)"] if added else [])
