import pytest

from tests.support.schemas import parse


def docs(text):
    found = {}
    for declaration in parse(text).declarations.values():
        parts = getattr(declaration, "fields", None) or getattr(declaration, "members", ())
        found |= {element.name: element.doc for element in (declaration, *parts) if element.doc}
    return found


def test_comments_above_and_beside_become_docs():
    text = """
namespace n;
// A section heading.

/// Detached, but a doc comment.

table T {  // Beside the brace.
  // Above,
  //   with an indent.
  //
  // And a paragraph.
  a: int;  // Beside,
           // lined up.
  // Above b.
  b: int; c: int;  // Only c.
  /* A block. */
  d: int;
  // Dangling.
}  // The end.
enum E : byte {
  A = 1 (deprecated, private),  // After the comma.
  //// Four slashes, and \\brief.
  B  // No comma.
}
union U { T }  // On one line.
"""
    assert docs(text) == {
        "n.T": "Detached, but a doc comment.\nBeside the brace.",
        "a": "Above,\n  with an indent.\n\nAnd a paragraph.\nBeside,\nlined up.",
        "b": "Above b.",
        "c": "Only c.",
        "A": "After the comma.",
        "B": "Four slashes, and \\brief.\nNo comma.",
        "n.U": "On one line.",
    }


@pytest.mark.parametrize(
    ("text", "file_doc", "table_doc"),
    [
        ("// File.\n\n// More.\nnamespace n;\ntable T {}", "File.\n\nMore.", ""),
        ("// File.\n\n// Table.\ntable T {}", "File.", "Table."),
        ("/// File.\n\n/// Table.\ntable T {}", "File.", "Table."),
        ("// File.\n\ntable T {}", "File.", ""),
        ("// Table.\ntable T {}", "", "Table."),
    ],
)
def test_the_opening_comment_is_the_files_unless_it_touches_a_declaration(text, file_doc, table_doc):
    schema = parse(text)
    (table,) = schema.declarations.values()
    assert (schema.files[0].doc, table.doc) == (file_doc, table_doc)


def test_a_comment_may_hold_bytes_that_are_not_utf8():
    assert docs(b"// caf\xe9\ntable T {}") == {"T": "caf\ufffd"}
