"""What is written reads back into a value that gives the same bytes, and edits in place never wrap."""

import numpy as np
import pytest

import pyschema
from tests.support.zoo import zoo


def test_a_keyed_vector_gives_the_same_bytes_in_any_order():
    z = zoo()
    words = [z.Word("pear", 1), z.Word("fig", 2), z.Word("é", 3)]
    assert z.Item(words=words).to_bytes() == z.Item(words=words[::-1]).to_bytes()
    ranks = [z.Rank(np.uint16(9)), z.Rank(2)]
    assert z.Item.from_bytes(z.Item(ranks=ranks).to_bytes()).ranks == ranks[::-1]


def test_arithmetic_in_place_is_range_checked():
    item = zoo().Item.view(bytearray(zoo().Item(shorts=[30000, 1], floats=[1.5]).to_bytes()), writable=True)
    with pytest.raises(pyschema.EncodeError, match="60000 is out of range for int16"):
        item.shorts += 30000
    with pytest.raises(pyschema.EncodeError, match="does not convert"):
        item.shorts.fill(1.7)
    item.shorts -= np.array([1, 2])
    item.floats *= 2.0
    assert (item.shorts.tolist(), item.floats.tolist()) == ([29999, -1], [3.0])
