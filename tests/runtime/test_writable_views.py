"""A writable view changes stored values in place, and nothing else."""

import copy
import mmap

import numpy as np
import pytest

import pyschema
from pyschema import EncodeError
from tests.support import load_text
from tests.support.zoo import zoo

z = zoo()
NAMES = {**vars(z), "np": np}
ITEM = z.Item(
    **{"on": True, "tiny": 1, "octet": 1, "count": 1, "big": 1, "ratio": 1.0, "exact": 1.0, "maybe": 0},
    tint=z.Tint.Warm,
    features=z.Feature.Dim,
    name="name",
    pair=z.Pair(1, 1.0),
    grid=z.Grid([1, 2, 3], [z.Pair(1, 1.0), z.Pair(2, 2.0)], z.Tint.Warm, True),
    leaf=z.Leaf(1),
    part=z.Pair(1, 1.0),
    ints=[1, 2, 3],
    bools=[True, False],
    tints=[z.Tint.Warm, z.Tint.Cool],
    raw=b"abc",
    floats=[1.0, 2.0],
    names=["a"],
    pairs=[z.Pair(1, 1.0), z.Pair(2, 2.0)],
    ranks=[z.Rank(1), z.Rank(2)],
    words=[z.Word("a", 1)],
    parts=[z.Leaf(1), z.Pair(1, 1.0)],
    letter=z.Leaf(1),
)
TAIL = b"what follows the buffer"


def run(statement, item):
    exec(statement, {**NAMES, "item": item})


@pytest.mark.parametrize(
    "statement",
    [
        "item.on = False",
        "item.tiny = -128",
        "item.count += 41",
        "item.count = 0",
        "item.big = 2**64 - 1",
        "item.ratio = np.float32(0.25)",
        "item.exact = float('-inf')",
        "item.maybe = 5",
        "item.tint = Tint.Cool",
        "item.features |= Feature.Remote",
        "item.pair = Pair(-1, 0.5)",
        "item.pair.wide = 0.5",
        "item.grid.cells[-1] = 9",
        "item.grid.cells = [7, 8, 9]",
        "item.grid.pairs[1].small = 9",
        "item.leaf.n = -1",
        "item.part.small = 9",
        "item.ints[1] = -9",
        "item.ints[1:] = [8, 9]",
        "item.ints = np.array([7, 8, 9])",
        "item.bools[1] = True",
        "item.tints[0] = Tint.Cool",
        "item.tints[::-1] = [Tint.Warm, Tint.Cool]",
        "item.raw = b'xyz'",
        "item.floats[0] = 3",
        "item.pairs[0] = Pair(9, 9.0)",
        "item.pairs[1].small = 9",
        "item.pairs = item.pairs[::-1]",
        "item.ranks = [Rank(5), Rank(6)]",
        "item.words[0].page = 9",
        "item.parts[0].n = 9",
        "item.parts[1].wide = 9.0",
        "item.letter.n = 9",
    ],
)
def test_an_assignment_does_what_it_does_to_a_dataclass(statement):
    data, expected = bytearray(ITEM.to_bytes() + TAIL), copy.deepcopy(ITEM)
    view = z.Item.view(data, writable=True)
    run(statement, view)
    run(statement, expected)
    assert z.Item.from_bytes(data) == view == expected != ITEM
    assert data.endswith(TAIL) and len(data) == len(ITEM.to_bytes() + TAIL)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("item.tiny = 128", r"Item\.tiny: 128 is out of range"),
        ("item.big = -1", "out of range"),
        ("item.ratio = 1e39", "out of range"),
        ("item.count = 1.5", "expected an integer"),
        ("item.maybe = None", "expected an integer"),
        ("item.tint = Feature.Dim", "expected Tint"),
        ("item.half = 8", r"Item\.half: the buffer does not store this field"),
        ("item.longs = []", "does not store this field"),
        ("item.name = 'same'", "only numbers"),
        ("item.leaf = Leaf(2)", "only numbers"),
        ("item.part = Pair(1, 2.0)", "only numbers"),
        ("item.letter = Leaf(2)", "only numbers"),
        ("item.names[0] = 'b'", "only numbers"),
        ("item.pair = Pair(1, 'x')", r"Item\.pair\.wide"),
        ("item.grid.cells[0] = 2**15", r"Item\.grid\.cells\[0\].*out of range"),
        ("item.grid.cells = [1]", "exactly 3"),
        ("item.ints = [1, 2]", "expected 3 elements, found 2"),
        ("item.ints = [7, 8, 2**31]", "out of range"),
        ("item.ints[0] = 2**31", "out of range"),
        ("item.ints[0] = 1.5", "does not convert"),
        ("item.ints[:] = np.array([7, 8, 2**40])", "out of range"),
        ("item.ints[1:][0] = 2**40", "out of range"),
        ("item.ints[:] = np.ma.array([7, 8, 9], mask=[0, 1, 0])", "masked"),
        ("item.ints += 2**31 - 2", "out of range"),
        ("item.ints *= 2**30", "out of range"),
        ("item.ints -= -(2**31) + 2", "out of range"),
        ("item.ints.fill(1.5)", "does not convert"),
        ("item.floats[0] = 1e39", "out of range"),
        ("item.bools[0] = 2", "out of range"),
        ("item.raw = b'abcd'", "a length cannot change"),
        ("item.tints[:] = [3, 300]", r"Item\.tints\[1\].*out of range"),
        ("item.tints[:] = [3]", "a length cannot change"),
        ("item.ranks[0].place = 9", "unsorted"),
        ("item.ranks[0] = Rank(9)", "unsorted"),
        ("item.ranks = [Rank(2), Rank(1)]", "unsorted"),
    ],
)
def test_a_refused_assignment_changes_nothing(statement, message):
    data = bytearray(ITEM.to_bytes())
    with pytest.raises(EncodeError, match=message):
        run(statement, z.Item.view(data, writable=True))
    assert data == ITEM.to_bytes()


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("item.count = 2", AttributeError, "writable=True"),
        ("item.leaf.n = 2", AttributeError, "writable=True"),
        ("item.tints[0] = 3", TypeError, "writable=True"),
        ("item.ints[0] = 2", ValueError, "read-only"),
        ("item.raw[0] = 2", TypeError, "read-only"),
        ("item.cuont = 2", AttributeError, "no field 'cuont'"),
    ],
)
def test_a_plain_view_never_writes(statement, error, message):
    data = bytearray(ITEM.to_bytes())
    with pytest.raises(error, match=message):
        run(statement, z.Item.view(data))
    assert data == ITEM.to_bytes()


@pytest.mark.parametrize("data", [ITEM.to_bytes(), memoryview(bytearray(400))[::2]], ids=["bytes", "strided"])
def test_memory_that_cannot_be_edited_is_refused(data):
    with pytest.raises(pyschema.Error, match="pass a bytearray"):
        z.Item.view(data, writable=True)


def test_arithmetic_that_fits_is_done_in_place():
    data = bytearray(ITEM.to_bytes())
    run("item.ints += 1; item.ints *= 3; item.ints -= np.array([1, 2, 3])", z.Item.view(data, writable=True))
    assert z.Item.from_bytes(data).ints == [5, 7, 9]


def test_a_flexbuffer_stays_one():
    T = load_text("table T { flex: [ubyte] (flexbuffer); }")["T"]
    data = bytearray(T.from_json("{flex: 1}").to_bytes())
    with pytest.raises(EncodeError, match="no FlexBuffer"):
        T.view(data, writable=True).flex = b"\xff" * 3
    T.view(data, writable=True).flex = T.from_json("{flex: 2}").flex
    assert T.from_bytes(data).to_dict() == {"flex": 2}


def test_a_mapped_file_of_a_newer_schema_keeps_all_else(tmp_path):
    old, new = (load_text(f"table T {{ n: int; v: [float]; {added} }}")["T"] for added in ("", "s: string;"))
    path = tmp_path / "file"
    path.write_bytes(new(1, [1.0, 2.0], "newer").to_bytes(size_prefixed=True) + TAIL)
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        view = old.view(mapped, size_prefixed=True, writable=True)
        view.n = 2
        view.v *= 2
        del view
    assert path.read_bytes() == new(2, [2.0, 4.0], "newer").to_bytes(size_prefixed=True) + TAIL


def test_a_materialized_copy_no_longer_follows_the_buffer():
    view = z.Item.view(bytearray(ITEM.to_bytes()), writable=True)
    before = pyschema.materialize(view)
    view.ints[0] = view.raw[0] = view.pair.small = 9
    assert before == ITEM != view
