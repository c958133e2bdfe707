"""`deepcopy` and `==` walk a mirror's values by themselves, and keep Python's rules."""

import copy
import dataclasses
import random

import numpy as np
import pytest

import pyschema
from tests.support.zoo import exactly, random_item, zoo

z = zoo()


def chain(length, count=0):
    item = z.Item(count=count)
    for _ in range(length):
        item = z.Item(children=[item])
    return item


@pytest.mark.parametrize("seed", range(20))
def test_a_copy_keeps_every_value_and_marker_and_shares_nothing_that_can_change(seed):
    item = random_item(random.Random(seed), 2)
    made = copy.deepcopy(item)
    assert exactly(made) == exactly(item) and made == item
    for field in dataclasses.fields(item):
        if isinstance(part := getattr(item, field.name), list | pyschema.Table | pyschema.Struct):
            assert getattr(made, field.name) is not part


def test_a_copy_keeps_shared_objects_and_cycles():
    leaf, numbers = z.Leaf(1), [1, 2]
    item = z.Item(leaf=leaf, parts=(leaf,), ints=numbers, longs=numbers, floats=np.ones(2))
    item.next = z.Item(children=[item])
    before, made, after = copy.deepcopy([leaf, item, numbers])
    assert made.leaf is made.parts[0] is before is not leaf
    assert made.ints is made.longs is after is not numbers
    assert made.next.children[0] is made is not item
    assert not np.shares_memory(made.floats, item.floats)


def test_a_copy_keeps_the_marks_of_a_table():
    marked = z.Item.from_bytes(z.Item(ints=[1]).to_bytes() + b"labels")
    for made in (copy.deepcopy(marked), copy.deepcopy(z.Item(next=marked)).next):
        assert type(made) is type(marked) and made == marked and made.ints is not marked.ints


def test_a_subclass_is_copied_and_compared_in_its_own_way():
    class Noted(z.Leaf):
        def __eq__(self, other):
            return True

    class Kept:
        def __deepcopy__(self, memo):
            return self

    class Single(z.Leaf, Kept):
        pass

    noted, single = Noted(1), Single(2)
    noted.notes = ["a"]
    made = copy.deepcopy(z.Item(leaf=noted, part=single))
    assert type(made.leaf) is Noted and made.leaf.notes == ["a"] and made.leaf.notes is not noted.notes
    assert made.part is single is copy.deepcopy(single)
    assert z.Item(parts=[Noted(1)]) == z.Item(parts=[Noted(2)])


def test_deep_values_are_copied_and_compared_to_the_end():
    assert copy.deepcopy(chain(128)) == chain(128) != chain(128, count=1)


def test_comparing_cycles_ends_as_it_does_for_a_dataclass():
    first, second = z.Item(), z.Item()
    first.next, second.next = first, second
    with pytest.raises(RecursionError):
        assert first == second


def test_vectors_are_equal_whichever_sequence_holds_them():
    assert z.Item(ints=(1, 2), raw=[7]) == z.Item(ints=[1, 2], raw=b"\7") != z.Item(ints=(1, 3), raw=[7])
    assert z.Item(parts=[z.Leaf(1)]) != z.Item(parts=[z.Twin(1)])
