import random

import pytest

from pyschema.inspection.diff import sequences
from pyschema.inspection.diff.sequences import line_up


def longest_common_length(a, b):
    row = [0] * (len(b) + 1)
    for item in a:
        above, row = row, [0]
        for at, other in enumerate(b):
            row.append(above[at] + 1 if item == other else max(above[at + 1], row[at]))
    return row[-1]


def lined_up(a, b):
    pairs = line_up([[item] for item in a], [[item] for item in b])
    assert [i for i, _ in pairs if i is not None] == list(range(len(a)))
    assert [j for _, j in pairs if j is not None] == list(range(len(b)))
    return pairs


def test_as_many_items_match_as_can():
    rng = random.Random(1)
    for _ in range(300):
        a, b = (rng.choices("abcd", k=rng.randrange(14)) for _ in "ab")
        equal = sum(a[i] == b[j] for i, j in lined_up(a, b) if None not in (i, j))
        assert equal == longest_common_length(a, b)


def test_looser_keys_pair_what_exact_ones_leave():
    old = [("a1", "a"), ("b1", "b"), ("c1", "c")]
    new = [("a1", "a"), ("x", "x"), ("b2", "b"), ("d", "d")]
    assert line_up(old, new) == [(0, 0), (None, 1), (1, 2), (2, 3)]


@pytest.mark.parametrize("inserted", [1, 10, 40])
def test_sequences_longer_than_a_window(monkeypatch, inserted):
    monkeypatch.setattr(sequences, "_WINDOW", 64)
    old = list(range(500))
    new = old[:100] + ["new"] * inserted + old[100:]
    assert [new[j] for i, j in lined_up(old, new) if i is None] == ["new"] * inserted
    assert lined_up(old, [-1] * 500) == list(zip(old, old, strict=True))
