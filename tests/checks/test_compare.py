import pytest

from pyschema.checks.compare import differences
from pyschema.idl import parse_schema


def described(a, b, **options):
    first, second = (parse_schema("s.fbs", read=lambda _, text=text: text.encode()) for text in (a, b))
    return [found.describe("a", "b") for found in differences(first, second, **options)]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("table T { x: int; }", "table T { x: long; }", "T.x has type int32 in a but int64 in b"),
        ("table T {}", "table T { x: int; }", "T.x is in b but not in a"),
        ("table T { x: int; }", "struct T { x: int; }", "T has kind table in a but struct in b"),
        ("enum E: byte { A }", "enum E: byte { A = 1 }", "E.A has value 0 in a but 1 in b"),
        ("table T { x: float; }", "table T { x: float = -0.0; }", "T.x has default 0.0 in a but -0.0 in b"),
        ("table T {} root_type T;", "table T {}", "the schema has root T in a but none in b"),
    ],
)
def test_a_difference(a, b, expected):
    assert described(a, b) == [expected]


def test_order_and_spelling_do_not_count():
    a = "table A {} table T { x: float = 0.1 (id: 0); y: double = nan (id: 1); }"
    b = "table T { y: double = nan (id: 1); x: float = 0.100000001 (id: 0); } table A {}"
    assert described(a, b) == []


def test_a_binary_schema_has_no_string_defaults():
    pair = 'table T { s: string = "x"; }', "table T { s: string; }"
    assert (len(described(*pair)), described(*pair, reflected=True)) == (1, [])
