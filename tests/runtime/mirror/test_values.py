"""Values that could be misread in silence, and how values compare and print."""

import dataclasses

import numpy as np
import pytest

import pyschema
from pyschema import EncodeError
from tests.support import load_text
from tests.support.copies import every_reader
from tests.support.zoo import zoo

every_writer = pytest.mark.parametrize("writer", ["to_bytes", "to_json", "to_dict"])


@every_reader
def test_an_absent_default_string_keeps_its_text_in_another_field(reader):
    T = load_text('table T { a: string = "x"; b: string = "y"; c: string; d: [string]; }')["T"]
    text = getattr(T, reader)(T.from_json("{}").to_bytes()).a
    assert pyschema.is_absent(text)
    moved = T(text, text, text, [text])
    for again in (T.from_bytes(moved.to_bytes()), T.from_json(moved.to_json())):
        assert again == T("x", "x", "x", ["x"])
        assert pyschema.is_absent(again.a)


@every_writer
@pytest.mark.parametrize("dtype", ["int16", "uint32", "int64", "float32"])
@pytest.mark.parametrize("hold", [np.asarray, memoryview])
def test_an_array_of_wider_numbers_is_not_taken_for_bytes(writer, dtype, hold):
    with pytest.raises(EncodeError, match=r"Item\.raw.*tobytes\(\)"):
        getattr(zoo().Item(raw=hold(np.array([1, 2], dtype))), writer)()


@every_writer
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("ints", np.ma.array([1, 2], np.int32, mask=[0, 1])),
        ("floats", np.ma.array([1.0, 2.0], mask=[0, 1])),
        ("raw", np.ma.array([1, 2], np.uint8, mask=[0, 1])),
        ("floats", [1.0, np.ma.masked]),
        ("exact", np.ma.masked),
        ("count", np.ma.array(1, mask=True)),
        ("on", np.ma.array(True, mask=True)),
    ],
)
def test_a_masked_element_is_refused(writer, field, value):
    with pytest.raises(EncodeError, match=rf"Item\.{field}.*masked"):
        getattr(zoo().Item(**{field: value}), writer)()


def test_a_masked_array_that_hides_nothing_is_written():
    assert zoo().Item(ints=np.ma.array([1, 2])).to_bytes() == zoo().Item(ints=[1, 2]).to_bytes()


@every_reader
@pytest.mark.parametrize(
    "text",
    [
        "{ one: { added: 1 } }",
        "{ many: [{}, { added: 1 }] }",
        "{ part_type: Leaf, part: { added: 1 } }",
        "{ part_type: Added, part: {} }",
        "{ parts_type: [Leaf, Added], parts: [{}, {}] }",
        "{ inner: { added: 1 } }",
        "{ next: { next: { one: { added: 1 } } } }",
    ],
)
def test_has_unknown_fields_looks_through_the_whole_value(reader, text):
    schema = """
        table Leaf { n: int; %s } table Added {} union Part { Leaf %s }
        table T { one: Leaf; many: [Leaf]; part: Part; parts: [Part]; next: T;
                  inner: [ubyte] (nested_flatbuffer: "Leaf"); }
    """
    old, new = (load_text(schema % added)["T"] for added in [("", ""), ("added: int;", ", Added")])
    data = new.from_json(text).to_bytes()
    assert pyschema.has_unknown_fields(getattr(old, reader)(data))
    assert not pyschema.has_unknown_fields(getattr(old, reader)(data), deep=False)
    assert not pyschema.has_unknown_fields(getattr(new, reader)(data))


def test_equality_holds_when_a_list_field_has_an_array():
    Item = zoo().Item
    held = Item(next=Item(ints=np.array([1, 2])))
    assert held == Item(next=Item(ints=[1, 2])) == held == Item(next=Item(ints=np.array([1, 2])))
    for other in ([1, 3], [1], [], np.array([1, 2, 3])):
        assert held != Item(next=Item(ints=other))
    assert Item(ints=np.array([1, 1])) != Item(ints=np.array([1]))


@every_writer
@pytest.mark.parametrize("field", ["leaf", "part"])
def test_an_error_between_two_classes_of_one_name_gives_their_modules(writer, field):
    other = load_text("table Leaf { n: long; }")["Leaf"]
    with pytest.raises(EncodeError) as caught:
        getattr(zoo().Item(**{field: other(1)}), writer)()
    assert f"expected {zoo().Leaf.__module__}.Leaf, found {other.__module__}.Leaf" in str(caught.value)


@every_reader
@pytest.mark.parametrize(
    ("field", "value"),
    [("raw", bytes(100_000)), ("name", "x" * 100_000), ("ints", [7] * 100_000), ("names", ["x"] * 100_000)],
    ids=["bytes", "string", "numbers", "strings"],
)
def test_repr_is_short_for_bulk_data(reader, field, value):
    shown = repr(getattr(zoo().Item, reader)(zoo().Item(count=42, **{field: value}).to_bytes()))
    assert len(shown) < 1500
    assert "count=42" in shown and "..." in shown


def test_repr_is_whole_for_small_values_and_bounded_for_wide_and_cyclic_ones():
    z = zoo()
    assert repr(z.Word("fig", 3)) == "Word(text='fig', page=3)"
    assert repr(z.Word.view(z.Word("fig", 3).to_bytes())) == "<view of Word(text='fig', page=3)>"
    wide = z.Item()
    for _ in range(8):
        wide = z.Item(children=[wide] * 8)
    assert len(repr(wide)) < 2_000_000
    wide.next = wide
    assert "next=..." in repr(wide)


def test_repr_of_a_view_shows_damage_in_its_place():
    data = zoo().Word("fig", 3).to_bytes().replace(b"fig", b"\xffig")
    assert "text=<damaged: a string is not valid UTF-8" in repr(zoo().Word.view(data))


@pytest.mark.parametrize("slots", [False, True])
def test_reading_gives_the_fields_that_a_subclass_adds_their_defaults(slots):
    @dataclasses.dataclass(slots=slots)
    class Noted(load_text("table T { n: int; }")["T"]):
        _notes: list = dataclasses.field(default_factory=list)
        _count: int = 3

    data, newer = Noted(1).to_bytes(), load_text("table T { n: int; m: int; }")["T"](1, 2).to_bytes()
    values = [Noted.from_bytes(data), Noted.from_bytes(newer), Noted.view(data), Noted.from_json("{n: 1}")]
    assert [(value.n, value._notes, value._count) for value in values] == [(1, [], 3)] * 4
    assert values[0]._notes is not values[1]._notes
