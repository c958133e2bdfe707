"""Files, modules and roots."""

import pytest

from pyschema import Error
from pyschema.idl import parse_schema
from pyschema.project.loading import import_sources
from tests.support.mirrors import assert_linters_pass, emit, lost_in_mirror, write_files, write_package

PROJECTS = {
    "cycle": {
        "a.fbs": 'include "b.fbs"; namespace a; table T { b: b.T; c: C; e: b.E = Y; } root_type T;',
        "b.fbs": 'include "c.fbs"; namespace b; enum E : int { Y } table T { a: a.T; } union U { T, V: T }',
        "c.fbs": "table C {}",
    },
    "never_included": {
        "all.fbs": 'include "a.fbs"; include "b.fbs"; table R { a: A; }',
        "a.fbs": "table A { b: B; }",
        "b.fbs": "table B { a: A; }",
    },
    "root_elsewhere": {
        "top.fbs": 'include "base.fbs"; table list {} root_type T; file_identifier "TOP0";',
        "base.fbs": 'table T {} root_type T; file_identifier "BASE";',
    },
    "root_that_needs_the_entry": {
        "top.fbs": 'include "base.fbs"; table Own {} root_type T;',
        "base.fbs": "table T { own: Own; }",
    },
    "file_names": {
        "class.fbs": 'include "x/t.fbs"; include "y/t.fbs"; include "3-d.fbs"; include "__init__.fbs";'
        'include "3_d.fbs"; include "größe.fbs";'
        "table T { x: x.T; y: y.T; a: A; b: B; g: G; Table: Table; E: E; e: E; }",
        "x/t.fbs": "namespace x; table T {}",
        "y/t.fbs": "namespace y; table T {}",
        "3-d.fbs": "table A {}",
        "3_d.fbs": "table B {}",
        "größe.fbs": "table G {}",
        "__init__.fbs": "enum Table : int { X } enum E : int { X }",
    },
}


def parse(folder, files, *entries):
    first = write_files(folder, files)
    return [parse_schema(folder / entry) for entry in entries or [first]]


@pytest.mark.parametrize("name", PROJECTS)
def test_the_classes_say_what_the_schema_says(tmp_path, name):
    assert lost_in_mirror(*parse(tmp_path, PROJECTS[name])) == []


def test_the_linters_are_content(tmp_path):
    for name, files in PROJECTS.items():
        write_package(tmp_path / name, *parse(tmp_path / "schemas" / name, files))
    assert_linters_pass(tmp_path)


def test_files_that_need_each_other_share_a_module_and_keep_their_names(tmp_path):
    modules = import_sources(emit(parse(tmp_path, PROJECTS["cycle"])).texts)
    assert sorted(modules) == ["_a_shared", "a", "b", "c"]
    assert modules["b"].__all__ == ["E", "T", "U", "UTag", "V"]
    assert modules["a"].T().e is modules["b"].E.Y
    assert modules["a"].T is not modules["b"].T


def test_file_names_become_module_names(tmp_path):
    texts = emit(parse(tmp_path, PROJECTS["file_names"])).texts
    assert sorted(texts) == ["_3_d", "_3_d_", "class_", "größe", "init____", "x_t", "y_t"]


def test_an_entry_says_what_its_root_carries(tmp_path):
    modules = import_sources(emit(parse(tmp_path, PROJECTS["root_elsewhere"])).texts)
    assert modules["top"].T is modules["base"].T
    assert modules["top"].T().to_bytes()[4:8] == b"TOP0"


def test_entries_that_disagree_about_a_root_are_refused(tmp_path):
    with pytest.raises(Error, match=r"top\.fbs and .*base\.fbs both have the root_type T"):
        emit(parse(tmp_path, PROJECTS["root_elsewhere"], "top.fbs", "base.fbs"))


def test_equal_copies_are_one_module_unless_what_they_use_differs(tmp_path):
    files = {
        **{f"{v}/same.fbs": "table S { f: float = nan; }" for v in ("v1", "v2")},
        **{f"{v}/top.fbs": 'include "same.fbs"; include "own.fbs"; table T { o: O; }' for v in ("v1", "v2")},
        "v1/own.fbs": "table O {}",
        "v2/own.fbs": "table O { a: int; }",
    }
    first, second = emit(parse(tmp_path, files, "v1/top.fbs", "v2/top.fbs")).entries
    assert first.modules == ("same", "v1_own", "v1_top")
    assert second.modules == ("same", "v2_own", "v2_top")


def test_a_file_that_means_two_things_is_refused(tmp_path):
    files = {
        "open.fbs": "table T { x: X; }",
        "a.fbs": 'include "open.fbs"; table X {}',
        "b.fbs": 'include "open.fbs"; table X { f: int; }',
    }
    with pytest.raises(Error, match=r"open\.fbs means one thing in .*a\.fbs and another in .*b\.fbs"):
        emit(parse(tmp_path, files, "a.fbs", "b.fbs"))


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        ({"t.fbs": "t"}, "must name one of these files"),
        ({"other.fbs": "t"}, "must name one of these files"),
        ({"x/t.fbs": "a-b"}, "try `a_b`"),
        ({"x/t.fbs": "t", "y/t.fbs": "T"}, "is given to two files"),
    ],
)
def test_a_module_name_that_does_not_fit_is_refused(tmp_path, modules, message):
    with pytest.raises(Error, match=message):
        emit(parse(tmp_path, PROJECTS["file_names"]), modules=modules)
