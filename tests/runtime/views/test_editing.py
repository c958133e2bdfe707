"""A writable view changes stored values in place, and nothing else."""

import copy
import mmap
import random
import struct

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
        "item.pairs[0], item.pairs[1] = item.pairs[1], item.pairs[0]",
        "item.pair, item.grid.pairs[1] = item.grid.pairs[1], item.pair",
        "item.pairs, item.grid.pairs = item.grid.pairs[::-1], item.pairs",
        "item.ints[:1], item.ints[2:] = item.ints[2:], item.ints[:1]",
        "old = item.grid.pairs; item.grid = Grid([7, 8, 9], item.pairs, 3, True); item.pairs = old[::-1]",
        "item.ints, item.grid.cells = [7, 8, 9], item.ints",
        "old = item.ints; item.ints = [7, 8, 9]; item.count = sum(old)",
        "pair = item.pair; item.pair = pair; pair.small = 9",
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
        ("item.longs = [1]", "does not store this field"),
        ("item.longs += [1]", "a length cannot change"),
        ("item.longs[:] = [1]", "a length cannot change"),
        ("item.ints += [1]", "a length cannot change"),
        ("item.ints[:] = [1]", "a length cannot change"),
        ("item.ints <<= 30", "out of range"),
        ("item.ints[0] += 2**31 - 1", "out of range"),
        ("old = np.asarray(item.ints); item.ints = [7, 8, 9]", "still in use"),
        ("old = item.raw[1:]; item.raw = b'xyz'", "still in use"),
        ("old = item.pair; item.pair = Pair(1, 1.0); old.small = 9", "old value"),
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
        ("item.ints[1:][0] = 9", "is a copy"),
        ("item.ints[:] = np.ma.array([7, 8, 9], mask=[0, 1, 0])", "masked"),
        ("item.ints += 2**31 - 2", "out of range"),
        ("item.ints *= 2**30", "out of range"),
        ("np.add(item.ints, 2**31 - 2, out=item.ints)", "out of range"),
        ("np.multiply(np.int32([1, 2, 3]), np.int32(2**30), out=item.ints)", "out of range"),
        ("np.add.at(item.ints, [0], 2**31 - 1)", "out of range"),
        ("np.multiply(item.floats, 3e38, out=item.floats)", "out of range"),
        ("np.negative(item.ints[1:], out=item.ints[1:])", "is a copy"),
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
    run("item.ints += 1; item.ints *= 3; item.ints[1:] -= 2", z.Item.view(data, writable=True))
    run("item.ints -= np.array([1, 2, 3]); item.floats *= 2", z.Item.view(data, writable=True))
    assert (z.Item.from_bytes(data).ints, z.Item.from_bytes(data).floats) == ([5, 5, 7], [2.0, 4.0])


@pytest.mark.parametrize(
    "statement",
    [
        "np.clip(item.ints, 2, 2, out=item.ints)",
        "np.cumsum(item.ints, out=item.ints)",
        "np.add.at(item.ints, item.ints[:2], 5)",
        "np.sqrt(np.array([4, 9]), out=item.floats)",
        "np.add(item.floats, 1, out=item.floats, where=item.bools)",
        "np.invert(item.bools, out=item.bools)",
        "item.count = item.ints.sum() + (item.ints @ item.ints) + int(np.nanvar(item.floats) * 4)",
    ],
)
def test_numpys_functions_do_what_they_do_to_plain_arrays(statement):
    data, expected = bytearray(ITEM.to_bytes()), copy.deepcopy(ITEM)
    expected.ints, expected.floats, expected.bools = map(np.array, (ITEM.ints, ITEM.floats, ITEM.bools))
    run(statement, z.Item.view(data, writable=True))
    run(statement, expected)
    assert z.Item.from_bytes(data) == expected != ITEM


def test_a_flexbuffer_stays_one():
    T = load_text("table T { flex: [ubyte] (flexbuffer); }")["T"]
    data = bytearray(T.from_json("{flex: 1}").to_bytes())
    with pytest.raises(EncodeError, match="no FlexBuffer"):
        T.view(data, writable=True).flex = b"\xff" * 3
    with pytest.raises(TypeError, match="read-only"):
        T.view(data, writable=True).flex[-1] = 255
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


@pytest.mark.parametrize("value", [ITEM, z.Item(name="", ratio=float("nan"))], ids=["stored", "absent"])
def test_assigning_what_a_field_reads_as_succeeds(value):
    data = bytearray(value.to_bytes())
    view = z.Item.view(data, writable=True)
    for name in value.__dataclass_fields__:
        setattr(view, name, getattr(view, name))
        setattr(view, name, getattr(value, name))
    assert data == value.to_bytes()


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize("name", ["pairs", "words", "parts"])
def test_nothing_is_added_to_a_vector_that_the_buffer_lacks(name, writable):
    vector = getattr(z.Item.view(bytearray(z.Item(name="").to_bytes()), writable=writable), name)
    with pytest.raises(EncodeError, match="does not store"):
        vector.append(getattr(ITEM, name)[0])
    for own in (pyschema.materialize(vector), copy.copy(vector)):
        assert pyschema.is_absent(own)
        own.append(1)


def test_a_key_cannot_change_through_its_parts():
    mirror = load_text("""
        struct Id { digits: [int:2]; n: int; }
        table Row { id: Id (key); n: int; }
        table T { rows: [Row]; single: Row; }
    """)
    rows = [mirror["Row"](mirror["Id"]([n, n], n)) for n in (1, 2)]
    data = bytearray(mirror["T"](rows, rows[0]).to_bytes())
    view = mirror["T"].view(data, writable=True)
    for statement in ("item.id.n = 9", "item.id.digits[0] = 9"):
        with pytest.raises(EncodeError, match="unsorted"):
            run(statement, view.rows[0])
        run(statement, view.single)
    assert view.rows == rows and view.single.id == mirror["Id"]([9, 1], 9)


def share(data, source, target):
    """Make the offset of the root's field number `target` lead where that of field `source` leads."""
    (root,) = struct.unpack_from("<I", data)
    vtable = root - struct.unpack_from("<i", data, root)[0]
    places = [root + struct.unpack_from("<H", data, vtable + 4 + 2 * n)[0] for n in (source, target)]
    struct.pack_into(
        "<I", data, places[1], places[0] + struct.unpack_from("<I", data, places[0])[0] - places[1]
    )


@pytest.mark.parametrize(
    ("type_name", "json", "statement"),
    [
        ("Row", "{n: 1}", "item.{}.n = 9"),
        ("Row", "{p: {x: 1}}", "item.{}.p.x = 9"),
        ("Row", "{ns: [1]}", "item.{}.ns[0] = 9"),
        ("[Row]", "[{n: 1}]", "item.{}[0].n = 9"),
        ("[P]", "[{x: 1}]", "item.{}[0].x = 9"),
        ("[int]", "[1]", "item.{} = [9]"),
        ("[int]", "[1]", "item.{} += 1"),
        ("[int]", "[1]", "np.copyto(item.{}, 9)"),
        ("[ubyte]", "[1]", "item.{}[0] = 9"),
    ],
)
def test_what_is_stored_once_for_two_holders_cannot_change(type_name, json, statement):
    T = load_text(f"""
        struct P {{ x: int; }}
        table Row {{ n: int; p: P; ns: [int]; }}
        table T {{ a: {type_name}; b: {type_name}; own: {type_name}; }}
    """)["T"]
    data = bytearray(T.from_json(f"{{a: {json}, b: {json}, own: {json}}}").to_bytes())
    share(data, 0, 1)
    before, view = T.from_bytes(data), T.view(data, writable=True)
    for name in "ab":
        with pytest.raises((EncodeError, TypeError, ValueError), match=r"several holders|read-only"):
            run(statement.format(name), view)
    run(statement.format("own"), view)
    after = T.from_bytes(data)
    assert after.a == after.b == before.a != after.own


def test_vectors_that_are_held_as_arrays_are_swapped_and_their_slices_write_through():
    T = load_text("table T { a: [int]; b: [int]; }", arrays=True)["T"]
    data = bytearray(T([1, 2], [3, 4]).to_bytes())
    view = T.view(data, writable=True)
    view.a, view.b = view.b[::-1], view.a[::-1]
    view.a[1:][0] = 9
    view.b *= 2
    assert T.from_bytes(data) == T([4, 9], [4, 2])


def test_two_views_of_one_buffer_swap_its_structs():
    data = bytearray(ITEM.to_bytes())
    one, other = (z.Item.view(data, writable=True) for _ in range(2))
    one.pairs[0], other.pairs[1] = one.pairs[1], other.pairs[0]
    assert z.Item.from_bytes(data).pairs == ITEM.pairs[::-1]


@pytest.mark.parametrize("shuffle", [random.Random(1).shuffle, np.random.default_rng(1).shuffle])
@pytest.mark.filterwarnings("ignore:you are shuffling")
def test_a_shuffle_keeps_every_element(shuffle):
    numbers = list(range(20))
    data = bytearray(z.Item(name="", ints=numbers, pairs=[z.Pair(n, 0.0) for n in numbers]).to_bytes())
    view = z.Item.view(data, writable=True)
    shuffle(view.ints)
    shuffle(view.pairs)
    for shuffled in (view.ints.tolist(), [pair.small for pair in view.pairs]):
        assert sorted(shuffled) == numbers != shuffled


EDITED = load_text("""
    enum E: byte { A, B, C }
    struct P { x: byte; }
    struct Box { p: P; ps: [P:2]; ns: [byte:2]; }
    struct Keyed { p: P (key); n: byte; }
    table Row { n: byte; p: P; ns: [byte]; ps: [P]; }
    table T {
        n: byte; p: P; box: Box; ns: [byte]; ms: [byte]; no_ns: [byte]; es: [E]; fs: [E];
        ps: [P]; qs: [P]; no_ps: [P]; boxes: [Box]; keyed: [Keyed]; rows: [Row]; row: Row;
    }
""")
BOX = "{p: {x: 1}, ps: [{x: 2}, {x: 3}], ns: [4, 5]}"
EDITED_JSON = f"""{{
    n: 6, p: {{x: 7}}, box: {BOX}, ns: [8, 9], ms: [10, 120], es: [A, B], fs: [C, A],
    ps: [{{x: 11}}, {{x: 12}}], qs: [{{x: 13}}, {{x: 14}}], boxes: [{BOX}, {BOX.replace("2", "15")}],
    keyed: [{{p: {{x: 16}}, n: 17}}, {{p: {{x: 18}}, n: 19}}],
    rows: [{{n: 20, ns: [21, 22]}}, {{p: {{x: 23}}, ps: [{{x: 24}}, {{x: 25}}]}}], row: {{n: 26}}
}}"""
# For each type, the ways to reach a value of it. `#` is an index, and `{type}` is any way to that type.
PLACES = {
    "n": ["v.n", "{p}.x", "{ns}[#]", "{row}.n", "v.keyed[#].n"],
    "p": ["v.p", "{box}.p", "{ps}[#]", "{row}.p", "v.keyed[#].p"],
    "box": ["v.box", "v.boxes[#]"],
    "row": ["v.row", "v.rows[#]"],
    "ns": ["v.ns", "v.ms", "v.no_ns", "{box}.ns", "{row}.ns", "{ns}[#:]", "{ns}[::-1]"],
    "ps": ["v.ps", "v.qs", "v.no_ps", "{box}.ps", "{row}.ps", "{ps}[#:]", "{ps}[::-1]"],
    "es": ["v.es", "v.fs", "{es}[::-1]"],
}
EDITS = [
    *(f"held_{name} = {{{name}}}" for name in PLACES),
    *(f"{{{name}}} = {{{name}}}" for name in PLACES for _ in range(3)),
    *("{n} += 100", "{n} -= #", "{n} = #", "{p} = P(#)", "{ns} = [#, #]", "{ns} = [#]", "{ns} = [#, 999]"),
    *("{ns} += [#]", "{ps} += [P(#)]", "{ps}.append(P(#))", "{ps}.insert(0, P(#))", "{ps} = [P(#), P(999)]"),
    *("{ns}.sort()", "{ps}.reverse()", "{ps}.pop()", "del {ps}[#]", "del {ns}[#]", "del {box}.p"),
]


def random_edit(rng):
    class Ways(dict):
        def __missing__(self, name):
            return rng.choice([*PLACES[name], f"held_{name}"]).format_map(self)

    text = rng.choice(EDITS).format_map(Ways())
    return "".join(rng.choice("01") if letter == "#" else letter for letter in text)


def copied(value, old, is_slice):
    """A buffer cannot hold one object in two places, so the dataclass is given a copy of what moves."""
    if is_slice and len(value) == len(old):
        return [copied(item, old_item, False) for item, old_item in zip(value, old, strict=True)]
    return value if value is old else copy.deepcopy(value)


@pytest.mark.parametrize("seed", range(40))
def test_random_edits_do_what_they_do_to_a_dataclass_or_nothing(seed):
    """Parts that are held from one edit to the next stand for the operands of swaps."""
    rng, T, P = random.Random(seed), EDITED["T"], EDITED["P"]
    data = bytearray(T.from_json(EDITED_JSON).to_bytes())
    plain = {"v": T.from_bytes(data), "P": P, "copied": copied}
    viewed = {"v": T.view(data, writable=True), "P": P}
    changes = 0
    for _ in range(150):
        edit, before = random_edit(rng), bytes(data)
        try:
            exec(edit, viewed)
        except (EncodeError, AttributeError, IndexError, NameError, TypeError, ValueError):
            assert data == before, edit
            continue
        target, _, value = edit.partition(" = ")
        is_in_list = value and target[-1] == "]" and type(eval(target.rpartition("[")[0], viewed)) is list
        if value and not target.isidentifier() and not is_in_list:
            edit = f"{target} = copied({value}, {target}, {target.endswith((':]', ':-1]'))})"
        exec(edit, plain)
        changes += data != before
        assert T.from_bytes(data) == plain["v"], edit
    assert changes


def test_a_nested_buffer_that_two_tables_share_cannot_change():
    mirror = load_text("""
        table In { n: int; }
        table Row { inner: [ubyte] (nested_flatbuffer: "In"); }
        table T { rows: [Row]; }
    """)
    data = bytearray(mirror["T"]([mirror["Row"](mirror["In"](n)) for n in (1, 2)]).to_bytes())
    rows = mirror["T"].view(data, writable=True).rows
    first, second = (row.__state__.start + 4 for row in rows)
    struct.pack_into("<I", data, first, second + struct.unpack_from("<I", data, second)[0] - first)
    assert [row.inner.n for row in rows] == [2, 2]
    with pytest.raises(EncodeError, match="several holders"):
        rows[0].inner.n = 9


@pytest.mark.parametrize("method", ["sort", "reverse", "append"])
def test_the_methods_of_a_list_are_refused_with_a_way_on(method):
    with pytest.raises(AttributeError, match="assign to its slice"):
        getattr(z.Item.view(bytearray(ITEM.to_bytes()), writable=True).pairs, method)
