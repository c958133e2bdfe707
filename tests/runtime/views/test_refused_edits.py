"""An assignment in place refuses all that a writer does, and what would move something."""

import pytest

import pyschema
from pyschema import EncodeError
from tests.support.ways import BAD_NUMBERS, Pair, Rank, Row, Rows, assert_refused

STORED = Row(1, 1, True, 1.0, 1.0, 1, Pair(1, [1, 2]), "a", ints=[1], array=[1], raw=b"a", names=["a"])
STORED.pairs, STORED.ranks, STORED.flex = [STORED.pair], [Rank(1), Rank(2)], b"\1\4\1"
BAD_ASSIGNMENTS = BAD_NUMBERS | {
    "string": ({"name": "b"}, ".name", "only numbers"),
    "not stored": ({"far_ints": [1]}, ".far_ints", "does not store this field"),
    "length": ({"ints": [1, 2]}, ".ints", "a length cannot change"),
    "order": ({"ranks": [Rank(2), Rank(1)]}, ".ranks", "unsorted"),
}


@pytest.fixture
def editable():
    """A writable view of `STORED`, which the test must leave as it was."""
    data = bytearray(Rows([STORED]).to_bytes())
    yield Rows.view(data, writable=True).rows[0]
    assert data == Rows([STORED]).to_bytes()


@pytest.mark.parametrize("rule", BAD_ASSIGNMENTS)
def test_a_bad_assignment_is_refused(editable, rule):
    fields, path, reason = BAD_ASSIGNMENTS[rule]
    assert_refused(EncodeError, path, reason, setattr, editable, *fields, *fields.values())


def test_a_bad_assignment_to_an_element_is_refused(editable):
    assert_refused(EncodeError, ".names", "only numbers", editable.names.__setitem__, 0, "b")
    assert_refused(EncodeError, ".ranks", "length cannot", editable.ranks.__setitem__, slice(2), [Rank(1)])
    assert_refused(EncodeError, ".ranks[0]", "unsorted", editable.ranks.__setitem__, 0, Rank(3))
    assert_refused(EncodeError, ".ranks[0].place", "unsorted", setattr, editable.ranks[0], "place", 3)
    with pytest.raises(IndexError, match="index 2 is out of range for 2 elements"):
        editable.ranks[2] = Rank(3)
    with pytest.raises(AttributeError, match="no field 'cuont'"):
        editable.cuont = 2


def test_only_a_writable_view_of_writable_memory_is_assigned_to():
    data = Rows([STORED]).to_bytes()
    row = Rows.view(bytearray(data)).rows[0]
    with pytest.raises(AttributeError, match="writable=True"):
        row.count = 2
    with pytest.raises(TypeError, match="writable=True"):
        row.ranks[0] = Rank(1)
    with pytest.raises(TypeError, match="pass a bytearray"):
        Rows.view(data, writable=True)


def test_a_lookup_needs_a_key_of_the_right_type(editable):
    with pytest.raises(TypeError, match="Pair has no key field"):
        pyschema.lookup(editable.pairs, 1)
    with pytest.raises(TypeError, match=r"Rank\.place is of type int32"):
        pyschema.lookup(editable.ranks, "1")
