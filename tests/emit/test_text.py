"""Comments, defaults and file names stay text, whatever they hold."""

import ast
import dataclasses
import random

import pytest

from pyschema import model
from pyschema.emit.python_text import docstring
from pyschema.idl import parse_schema
from tests.support.mirrors import assert_linters_pass, emit, lost_in_mirror, write_files, write_package

PIECES = [
    *('"', '"""', "'", "'''", "\\", "\\n", "\\N{", "{x}", "#", " ", "    ", "\t", "\n", "\n\n", "\n  - "),
    *("\r", "\0", "\x1b", "\x0c", "\x85", "\u2028", "\u202e", "\ufeff", "\xa0", "é", "e\u0301", "表", "😀"),
    *("word", "a few words in a row, ", "x" * 50, "coding: rot13", "# noqa", ">>> 1", "raise SystemExit"),
]
SCHEMA = """
attribute note;
enum E : int { A }
table T (note: "") { s: string = "" (note: ""); gone: string = "" (deprecated); }
union U { T, V: T }
"""


def with_text(schema, text):
    """The schema with `text` in each comment, string default and attribute."""

    def changed(element):
        changes = {"doc": text, "attributes": {"note": text, text: ""}}
        if isinstance(element, model.Field):
            changes["default"] = text
        for parts in ("fields", "members"):
            if hasattr(element, parts):
                changes[parts] = tuple(map(changed, getattr(element, parts)))
        return dataclasses.replace(element, **changes)

    declarations = {name: changed(each) for name, each in schema.declarations.items()}
    files = (dataclasses.replace(schema.files[0], doc=text),)
    return dataclasses.replace(schema, declarations=declarations, files=files)


@pytest.fixture(scope="module")
def schemas(tmp_path_factory):
    plain = parse_schema(write_files(tmp_path_factory.mktemp("text"), {"s.fbs": SCHEMA}))
    rng = random.Random(1)
    texts = [*PIECES, *("".join(rng.choices(PIECES, k=rng.randint(2, 16))) for _ in range(100))]
    return [with_text(plain, text) for text in texts]


def test_defaults_and_attributes_arrive_unchanged(schemas):
    assert [lost for schema in schemas if (lost := lost_in_mirror(schema))] == []


def test_the_linters_are_content(schemas, tmp_path):
    for index, schema in enumerate(schemas):
        write_package(tmp_path / f"package_{index}", schema)
    assert_linters_pass(tmp_path)


@pytest.mark.parametrize("text", [r"\brief x", "ends in \\", '"quoted"', 'a """ b \\n', '""""', "é 表"])
def test_a_docstring_holds_its_comment(text):
    assert ast.literal_eval("\n".join(docstring(text))).strip() == text


def test_long_comments_are_wrapped_and_lists_stay_lists():
    text = f"{'word ' * 20}\ngoes on.\n\n- {'item ' * 20}\n- next"
    assert docstring(text) == [
        '"""' + "word " * 16 + "word",
        "word word word goes on.",
        "",
        "- " + "item " * 16 + "item",
        "  item item item",
        "- next",
        '"""',
    ]


def test_the_header_is_only_a_comment(tmp_path):
    schema = parse_schema(write_files(tmp_path, {"coding=rot13.fbs": "table T {}"}))
    (text,) = emit([schema], command="make\nraise SystemExit # coding: utf-7").texts.values()
    assert not any(isinstance(node, ast.Raise) for node in ast.parse(text.encode()).body)
