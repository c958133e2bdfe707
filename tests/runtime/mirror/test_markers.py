"""Read, change, write loses nothing silently."""

import copy
import dataclasses
import math
import pickle

import pytest

import pyschema
from tests.support import load_text
from tests.support.zoo import zoo

SCHEMA = """
    table A {{}}
    table B {{ n: int; }}
    union U {{ A {} }}
    table T {{ x: int; u: U; us: [U]; {} }}
    root_type T;
"""
COPIES = [copy.copy, copy.deepcopy, dataclasses.replace, lambda value: pickle.loads(pickle.dumps(value))]


def again(value):
    return type(value).from_bytes(value.to_bytes())


@pytest.fixture(scope="module")
def old():
    return load_text(SCHEMA.format("", ""))


@pytest.fixture(scope="module")
def new():
    return load_text(SCHEMA.format(", B", "y: int;"))


@pytest.mark.parametrize("duplicate", COPIES)
def test_absent_stays_absent_until_it_is_filled(duplicate):
    z = zoo()
    read = duplicate(again(z.Item(ints=pyschema.absent(), raw=pyschema.absent(bytes), longs=[])))
    read = again(read)
    assert [pyschema.is_absent(value) for value in (read.ints, read.raw, read.longs)] == [True, True, False]
    read.ints.append(1)
    assert again(read).ints == [1]


@pytest.mark.parametrize("duplicate", COPIES)
def test_newer_fields_are_read_past_but_not_dropped_unasked(old, new, duplicate):
    read = duplicate(old.root.from_bytes(new.root(x=1, y=2).to_bytes()))
    assert read == old.root(x=1)
    assert pyschema.has_unknown_fields(read)
    with pytest.raises(pyschema.EncodeError, match="drop_unknown=True"):
        read.to_bytes()
    assert new.root.from_bytes(read.to_bytes(drop_unknown=True)) == new.root(x=1)


def test_a_newer_schema_alone_marks_nothing(old, new):
    assert type(old.root.from_bytes(new.root(x=1).to_bytes())) is old.root


def test_a_newer_union_member_is_not_dropped_unasked(old, new):
    read = old.root.from_bytes(new.root(u=new["B"](1), us=[new["B"](2), new["A"]()]).to_bytes())
    assert (read.u, read.us) == (pyschema.UnknownMember(2), [pyschema.UnknownMember(2), old["A"]()])
    with pytest.raises(pyschema.EncodeError, match=r"T\.u: .*tag 2"):
        read.to_bytes()
    assert old.root.from_bytes(read.to_bytes(drop_unknown=True)) == old.root(us=[None, old["A"]()])


def test_a_tag_without_a_value_is_kept(old):
    assert type(again(old.root(u=pyschema.TagOnly(1))).u) is pyschema.TagOnly


def test_a_tag_of_a_struct_needs_its_value(old):
    struct = load_text("struct A { n: int; } union U { A } table T { x: int; u: U; } root_type T;").root
    with pytest.raises(pyschema.DecodeError, match=r"T\.u: .*no value"):
        struct.from_bytes(old.root(u=pyschema.TagOnly(1)).to_bytes())
    with pytest.raises(pyschema.EncodeError, match=r"T\.u: .*TagOnly"):
        struct(u=pyschema.TagOnly(1)).to_bytes()


@pytest.mark.parametrize("duplicate", COPIES)
def test_unlisted_enum_numbers_are_kept(duplicate):
    z = zoo()
    read = again(duplicate(again(z.Item(tint=-9, features=0x8001, tints=[7]))))
    assert (read.tint, read.features, read.tints) == (-9, 0x8001, [7])
    assert isinstance(read.tint, z.Tint)
    assert read.tint.name == "UNKNOWN_-9"
    assert z.Feature.Dim in read.features


def test_deprecated_fields_and_odd_floats_are_kept():
    read = again(zoo().Item(old=4, olds=[], exact=-0.0, ratio=math.nan))
    assert (read.old, read.olds, math.copysign(1, read.exact), math.isnan(read.ratio)) == (4, [], -1, True)
    assert (again(zoo().Item()).old, again(zoo().Item()).olds) == (None, None)


def test_a_vector_that_was_stored_unsorted_keeps_its_order():
    z = zoo()
    words, ranks = [z.Word("b"), z.Word("a")], [z.Rank(2), z.Rank(1)]
    read = again(again(z.Item(words=pyschema.keep_order(words), ranks=pyschema.keep_order(ranks))))
    assert (read.words, read.ranks) == (words, ranks)
    for source in (read, z.Item.view(read.to_bytes())):
        assert again(z.Item(words=source.words[:2])).words == words
    read = again(z.Item(words=words, ranks=ranks))
    assert (read.words, read.ranks) == (words[::-1], ranks[::-1])


def test_a_view_runs_no_subclass_hook(old):
    seen = []

    class Mine(old.root):
        def __init_subclass__(cls):
            seen.append(cls)

    assert (Mine.view(Mine(x=1).to_bytes()).x, seen) == (1, [])
