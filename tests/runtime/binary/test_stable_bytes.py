"""What is written reads back into a value that gives the same bytes."""

import numpy as np

from tests.support.zoo import zoo


def test_a_keyed_vector_gives_the_same_bytes_in_any_order():
    z = zoo()
    words = [z.Word("pear", 1), z.Word("fig", 2), z.Word("é", 3)]
    assert z.Item(words=words).to_bytes() == z.Item(words=words[::-1]).to_bytes()
    ranks = [z.Rank(np.uint16(9)), z.Rank(2)]
    assert z.Item.from_bytes(z.Item(ranks=ranks).to_bytes()).ranks == ranks[::-1]
