import random

import numpy as np
import pytest

import pyschema
from tests.support import load_text
from tests.support.zoo import random_item, zoo

ROWS = """
    table Tag { n: int; }
    table Row { id: uint; name: string; tag: Tag; }
    table Rows { rows: [Row]; }
    root_type Rows;
"""


@pytest.mark.parametrize("count", [0, 3, 300])
def test_columns_hold_what_the_tables_hold(count):
    rng = random.Random(count)
    items = [random_item(rng, depth=0) for _ in range(count)]
    view = zoo().Item.view(zoo().Item(children=items).to_bytes())
    half, name, n, longs = pyschema.read_columns(view.children, "half", "name", "leaf.n", "longs")
    assert half.values.tolist() == [item.half for item in items]
    assert dict(zip(name.rows, name.values, strict=True)) == {
        row: item.name for row, item in enumerate(items) if item.name is not None
    }
    assert dict(zip(n.rows, n.values, strict=True)) == {
        row: item.leaf.n for row, item in enumerate(items) if item.leaf
    }
    assert longs.lengths.tolist() == [len(item.longs) for item in items if not pyschema.is_absent(item.longs)]
    assert longs.values.tolist() == [number for item in items for number in item.longs]


def test_damage_in_a_column_is_named():
    z = zoo()
    data = z.Item(children=[z.Item(name=f"n{n}") for n in range(200)]).to_bytes().replace(b"n77\0", b"n77!")
    with pytest.raises(pyschema.DecodeError, match=r"^Item\.children\[77\]\.name: "):
        pyschema.read_columns(z.Item.view(data).children, "name")


@pytest.mark.parametrize("count", [3, 300])
def test_columns_are_written_as_tables(count):
    mirror = load_text(ROWS)
    tags = [None, mirror["Tag"](1), mirror["Tag"](2)] * (count // 3)
    ids, names = np.arange(count), [str(n % 70) for n in range(count)]
    value = mirror.root(pyschema.from_columns(mirror["Row"], id=ids, name=names, tag=tags))
    assert mirror.root.from_bytes(value.to_bytes()).rows == list(
        map(mirror["Row"], range(count), names, tags)
    )
    ids[2] = -1
    with pytest.raises(pyschema.EncodeError, match=r"^Rows\.rows\[2\]\.id: -1 is out of range"):
        value.to_bytes()


def test_columns_take_defaults_and_hand_out_no_rows():
    mirror = load_text(ROWS)
    value = mirror.root(pyschema.from_columns(mirror["Row"], id=range(200)))
    assert mirror.root.from_bytes(value.to_bytes()).rows == list(map(mirror["Row"], range(200)))
    assert mirror.root.from_json(value.to_json()).rows[199].id == 199
    with pytest.raises(TypeError):
        value.rows[0]


@pytest.mark.parametrize("count", [0, 5, 300])
def test_rows_that_store_the_same_are_one_group(count):
    mirror = load_text("""
        table Shape { a: [ubyte]; b: [ubyte]; }
        table Row { id: int; shape: Shape; name: string; }
        table Rows { rows: [Row]; }
        root_type Rows;
    """)
    rng = random.Random(count)
    vectors = [None, b"", b"\0", b"\1", b"\0\0"]
    shapes = [None, *((a, b) for a in vectors for b in vectors)]
    contents = [(rng.randrange(2), rng.choice(shapes)) for _ in range(count)]
    rows = [mirror["Row"](number, shape and mirror["Shape"](*shape)) for number, shape in contents]
    view = mirror.root.view(mirror.root(rows).to_bytes())
    first_rows, numbers = pyschema.group_rows(view.rows, "id", "shape.a", "shape.b")
    assert [contents[row] for row in first_rows] == list(dict.fromkeys(contents))
    assert [contents[first_rows[number]] for number in numbers] == contents
    with pytest.raises(TypeError, match="name is not a number"):
        pyschema.group_rows(view.rows, "name")
