import pytest

from tests.support import run_cli
from tests.support.mirrors import write_files

PROJECT = '[tool.pyschema]\nschemas = ["schema/*.fbs"]\ninclude = ["{}"]\n'
ENTRY = 'include "c.fbs"; table R { c: C; } root_type R;'


def write_tree(top, fields, vendor="vendor", configured=True):
    files = {"schema/r.fbs": ENTRY, f"{vendor}/c.fbs": f"table C {{ {fields} }}"}
    write_files(top, files | ({"pyproject.toml": PROJECT.format(vendor)} if configured else {}))


@pytest.mark.parametrize("start", [".", "old", "new"])
@pytest.mark.parametrize(
    ("old", "old_options", "new_options", "include"),
    [
        ("old", {}, {}, []),
        ("old", {"vendor": "third_party"}, {}, []),
        ("old", {"configured": False}, {}, []),
        ("new/previous", {"configured": False}, {}, []),
        ("old", {"configured": False}, {"configured": False}, ["new/vendor"]),
        ("old", {"configured": False}, {"configured": False}, ["old/vendor", "new/vendor"]),
    ],
)
def test_each_side_has_its_own_includes(tmp_path, monkeypatch, start, old, old_options, new_options, include):
    write_tree(tmp_path / old, "a: int; b: int;", **old_options)
    write_tree(tmp_path / "new", "b: int; a: int;", **new_options)
    (tmp_path / start).mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / start)
    folders = [f"-I{tmp_path / folder}" for folder in include]
    result = run_cli("breaking", tmp_path / old / "schema/r.fbs", tmp_path / "new/schema/r.fbs", *folders)
    assert (result.exit_code, result.stdout.count("field-moved [wire]")) == (1, 2)


def test_a_lone_old_file_borrows_the_includes_and_a_note_says_so(tmp_path, monkeypatch):
    write_tree(tmp_path / "new", "a: int;")
    (tmp_path / "copy.fbs").write_text(ENTRY)
    monkeypatch.chdir(tmp_path / "new")
    result = run_cli("breaking", "../copy.fbs", "schema/r.fbs")
    assert result.exit_code == 0
    assert "note: both schemas include the one file vendor/c.fbs" in result.stdout
