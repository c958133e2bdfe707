"""Which strings are stored once."""

import pytest

from pyschema import EncodeError
from tests.support import load_text

T, Row = map(
    load_text("""
        table Row { path: string (shared); other: string (shared); plain: string; }
        table T { rows: [Row]; texts: [string]; data: [ubyte]; far: string (shared, offset64); }
    """).get,
    ["T", "Row"],
)


def test_a_marked_string_is_stored_once():
    rows = [Row(f"file_{n % 3}", "é" * (n % 2), "plain") for n in range(30)]
    value = T(rows, data=bytes(5000), far="file_0")
    data = value.to_bytes()
    assert [data.count(text) for text in (b"file_0", "é".encode(), b"plain")] == [1, 1, 30]
    assert T.from_bytes(data) == value


def test_strings_that_only_their_class_calls_equal_are_kept_apart():
    class Folded(str):
        def __eq__(self, other):
            return self.lower() == other.lower()

        def __hash__(self):
            return hash(self.lower())

    assert Row.from_bytes(Row(Folded("A"), Folded("a")).to_bytes()) == Row("A", "a")


def test_a_shared_string_that_cannot_be_written_is_named():
    with pytest.raises(EncodeError, match=r"T\.rows\[1\]\.path: .*surrogate"):
        T([Row("a"), Row("\ud800")]).to_bytes()


@pytest.mark.parametrize("length", [64, 1000, 100_000])
@pytest.mark.parametrize("distinct", [1, 7, 64])
def test_repeats_of_long_strings_do_not_add_up(length, distinct):
    texts = [str(n).ljust(length, "x") for n in range(distinct)] * (12_800 // distinct)
    data = T(texts=texts).to_bytes()
    assert len(data) < 4 * len(texts) + (distinct + 1) * (2 * length + 5000)
    assert T.from_bytes(data).texts[:200] == texts[:200]


@pytest.mark.parametrize("size_prefixed", [False, True])
@pytest.mark.parametrize("length", [2047, 2048, 2049, 2051, 2052])
def test_long_strings_end_with_a_zero_whatever_follows_them(length, size_prefixed):
    value = T(texts=["a" * length, "é" * length], data=b"\1" * 4096, far="c")
    for table in (value, T(texts=value.texts[:1])):
        assert T.from_bytes(table.to_bytes(size_prefixed=size_prefixed), size_prefixed=size_prefixed) == table


def test_equal_values_give_equal_bytes_whether_or_not_their_strings_are_one_object():
    assert (
        T(texts=["7".zfill(100)] * 500).to_bytes() == T(texts=["7".zfill(100) for _ in range(500)]).to_bytes()
    )
