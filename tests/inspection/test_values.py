import pytest

import pyschema
from pyschema.inspection.diff.values import Differ
from tests.support import load_text

SCHEMA = """
enum Colour: byte { Red, Green }
table Leaf { x: double; %s }
table Other {}
union Either { Leaf, Other }
table Root { name: string; leaves: [Leaf]; either: Either; colour: Colour; blob: [ubyte]; numbers: [int]; }
root_type Root;
"""


@pytest.fixture(scope="module")
def mirror():
    return load_text(SCHEMA % "")


def changes(mirror, old, new, **rules):
    sides = (mirror.root.from_bytes(mirror.root.from_json(text).to_bytes()) for text in (old, new))
    return [f"{change.pair.path}: {change.detail}" for change in Differ(**rules).changes(*sides)]


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("{leaves: [{x: nan}]}", "{leaves: [{x: nan}]}", []),
        ("{leaves: [{}, {x: 1}]}", "{leaves: [{}, {x: 2}]}", ["leaves[1].x: 1.0 -> 2.0"]),
        ("{leaves: [{}]}", "{leaves: [{}, {}]}", ["leaves[1]: added Leaf()"]),
        ("{}", '{name: "", colour: Green}', ["name: absent -> ''", "colour: Red -> Green"]),
        ("{blob: [97]}", "{blob: [98]}", ["blob: [97] -> [98]"]),
        ("{numbers: [1, 2]}", "{numbers: [2, 1]}", ["numbers: [1, 2] -> [2, 1]"]),
        (
            "{either_type: Leaf, either: {}}",
            "{either_type: Other, either: {}}",
            ["either: Leaf() -> Other()"],
        ),
    ],
)
def test_changes(mirror, old, new, wanted):
    assert changes(mirror, old, new) == wanted


def test_what_equality_overlooks(mirror):
    old = mirror.root(leaves=pyschema.absent(), either=mirror["Leaf"](0.0))
    new = mirror.root(leaves=[], either=mirror["Leaf"](-0.0))
    assert [change.detail for change in Differ().changes(old, new)] == ["absent -> []", "0.0 -> -0.0"]


def test_a_long_text_is_shown_where_it_changes(mirror):
    (line,) = changes(mirror, *(f'{{name: "{"a" * 999}{end}"}}' for end in "XY"))
    assert line == f"name: '...{'a' * 30}X' -> '...{'a' * 30}Y'"


def test_ignored_fields(mirror):
    assert changes(mirror, "{leaves: [{x: 1}]}", "{leaves: [{x: 2}]}", ignored={"Leaf.x"}) == []


@pytest.mark.parametrize("ignored", [(), ("Root.leaves",)])
def test_fields_of_a_newer_schema_are_noticed(mirror, ignored):
    newer = load_text(SCHEMA % "y: int;").root.from_json("{leaves: [{}, {y: 1}]}")
    value, walk = mirror.root.from_bytes(newer.to_bytes()), Differ(ignored=ignored)
    assert walk.changes(value, value) == []
    assert set(walk.unknown) == {"leaves" if ignored else "leaves[1]"}
