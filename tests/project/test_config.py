from pathlib import Path

import pytest

from pyschema import Error
from pyschema.project.config import Language, find_project, read_project, require_project
from tests.support.mirrors import write_files


def read(tmp_path, body):
    return read_project(write_files(tmp_path, {"pyproject.toml": f"[tool.pyschema]\n{body}"}))


def test_the_nearest_table_is_found_from_below(tmp_path, monkeypatch):
    files = {
        "pyproject.toml": '[tool.pyschema]\noutput = "out"',
        "a/pyproject.toml": "[project]",
        "a/b/x": "",
    }
    write_files(tmp_path, files)
    monkeypatch.chdir(tmp_path / "a" / "b")
    assert find_project().output == Path("../../out")


def test_the_lack_of_one_is_explained(tmp_path):
    with pytest.raises(Error, match=r"no pyproject\.toml in or above"):
        require_project(tmp_path)


def test_a_bom_and_crlf_change_nothing(tmp_path):
    file = write_files(tmp_path, {"pyproject.toml": '\ufeff[tool.pyschema]\r\noutput = "é"\r\n'})
    assert read_project(file).output == tmp_path / "é"


def test_utf16_is_named(tmp_path):
    with pytest.raises(Error, match="not UTF-8"):
        read_project(write_files(tmp_path, {"pyproject.toml": "[tool.pyschema]".encode("utf-16")}))


def test_keys_are_read_as_people_type_them(tmp_path):
    body = 'forms.T.v = "array"\nmodules."a.fbs" = "b"\nlanguages.TypeScript.output = "ts"\ncheck.x = [1]'
    config = read(tmp_path, body).config
    assert (config.forms, config.modules, config.check) == ({"T.v": "array"}, {"a.fbs": "b"}, {"x": [1]})
    assert config.languages == {"ts": Language("ts")}


def test_the_settings_for_vectors(tmp_path):
    plain, chosen = (read(tmp_path, body).config for body in ("", 'default_vectors = "empty"\narrays = true'))
    assert (plain.default_vectors, plain.arrays) == (None, None)
    assert (chosen.default_vectors, chosen.arrays) == ("empty", True)


def test_patterns_are_expanded_in_order(tmp_path):
    write_files(tmp_path, {"s/b.fbs": "", "s/deep/a.fbs": "", "s/[x].fbs": ""})
    found = read(tmp_path, 'schemas = ["s/[x].fbs", "s/**/*.fbs"]').schemas
    assert found == [tmp_path / "s" / name for name in ("[x].fbs", "b.fbs", "deep/a.fbs")]
    with pytest.raises(Error, match=r"no file matches `\*\.fbs`"):
        _ = read(tmp_path, 'schemas = ["*.fbs"]').schemas


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("schema = []", "tool.pyschema has an unknown key `schema`; did you mean `schemas`?"),
        ('schemas = "a.fbs"', 'tool.pyschema.schemas must be an array, not "a.fbs"'),
        ("include = [1]", "tool.pyschema.include[0] must be a string, not 1"),
        ('forms.v = "lists"', "tool.pyschema.forms.v cannot be `lists`; did you mean `list`?"),
        ("languages.cpp = {}", "tool.pyschema.languages.cpp needs the key `output`"),
        ('languages.cpp = { output = "x", committed = 0 }', "committed must be true or false, not 0"),
        ('languages.rsut.output = "x"', "did you mean `rust`?"),
        ('languages.python.output = "x"', "the mirrors' folder is tool.pyschema.output"),
        ('default_vectors = "none"', "tool.pyschema.default_vectors cannot be `none`"),
        ('arrays = "yes"', 'tool.pyschema.arrays must be true or false, not "yes"'),
        ("output = ", "is not valid TOML"),
    ],
)
def test_a_fault_is_named(tmp_path, body, message):
    with pytest.raises(Error) as caught:
        read(tmp_path, body)
    assert message in str(caught.value)
    assert "pyproject.toml" in str(caught.value)
