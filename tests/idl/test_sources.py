import codecs
import os

import pytest

from pyschema import SchemaError
from pyschema.idl import parse_schema
from tests.support import run_cli
from tests.support.mirrors import write_files
from tests.support.schemas import disagreement, faults, parse, parse_files

FILES = {
    "-the schema é.fbs": '/// Größe.\ninclude "sub dir/é b.fbs";\ntable A {\n  /// é\n  b: B;\n}\n',
    "sub dir/é b.fbs": '/// Ünï.\ntable B {\n  s: string = "é";  // ß\n}\n',
}


@pytest.mark.parametrize("bom", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(tmp_path, monkeypatch, bom, newline):
    write_files(tmp_path, {name: bom + text.replace("\n", newline).encode() for name, text in FILES.items()})
    monkeypatch.chdir(tmp_path)
    assert repr(parse_schema("-the schema é.fbs")) == repr(parse_files(FILES))
    assert disagreement("-the schema é.fbs") == ""


def test_flatc_takes_a_doc_comment_after_a_byte_order_mark(tmp_path):
    files = {
        "é x/a.fbs": '\ufeff/// A.\ninclude "b.fbs"; table A { b: B; } root_type A;',
        "inc/b.fbs": "\ufeff/// B.\ntable B {}",
    }
    schema, out = write_files(tmp_path, files), tmp_path / "out"
    assert run_cli("generate", schema, "-I", tmp_path / "inc", "-o", out).exit_code == 0
    result = run_cli("check", schema, "-I", tmp_path / "inc", "--mirror", out / "a.py")
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_named(encoding):
    ((line, column, message),) = faults("table T {}".encode(encoding))
    assert (line, column, "UTF-16" in message) == (1, 1, True)


def test_each_file_says_what_it_states_itself():
    files = {
        "a.fbs": 'include "b.fbs"; include "a.fbs"; include "b.fbs"; table A {} file_extension "a";',
        "inc/b.fbs": 'include "a.fbs"; namespace n; table B {} root_type B; file_identifier "BBBB";',
    }
    schema = parse_files(files, include=["inc"])
    included = os.path.join("inc", "b.fbs")
    stated = [
        (f.path, [*f.includes], f.declarations, f.root, f.identifier, f.extension) for f in schema.files
    ]
    assert stated == [
        (included, ["a.fbs"], ("n.B",), "n.B", "BBBB", None),
        ("a.fbs", [included], ("A",), None, None, "a"),
    ]
    assert (schema.root, schema.identifier, schema.extension) == (None, None, "a")


def test_string_and_vector_defaults_which_flatc_does_not_reflect():
    text = r'table T { s: string = "\u00e9\n"; z: string = "0"; v: [int] = []; w: [int]; }'
    assert [field.default for field in parse(text).declarations["T"].fields] == ["é\n", "0", (), None]


def test_a_missing_entry_is_a_schema_error(tmp_path):
    with pytest.raises(SchemaError, match=r"nothing\.fbs: No such file"):
        parse_schema(tmp_path / "nothing.fbs")


def test_an_include_that_is_a_folder(tmp_path):
    path = write_files(tmp_path, {"a.fbs": 'include "b";', "b/c.fbs": ""})
    with pytest.raises(SchemaError, match=r"a\.fbs:1:9: cannot read"):
        parse_schema(path)
