"""Every reader keeps to the limits of depth, tables and memory."""

from bisect import bisect_left

import pytest

from pyschema import DecodeError, Limits
from tests.support.rows import (
    HERE,
    PAYLOAD,
    VTABLE,
    ints,
    one_row,
    patched,
    sized,
)
from tests.support.ways import PLAIN, READERS, WHOLE_READERS, Row, Rows, Word, assert_refused


@pytest.mark.parametrize("way", READERS)
def test_a_sound_buffer_is_read_up_to_the_depth_limit(way):
    levels = way.startswith("nested")
    data = Rows([Row(name="a", next=Row(next=Row()), long_ints=[1], parts=[Word("b")])]).to_bytes()
    READERS[way](data, Limits(depth=4 + levels))
    assert_refused(DecodeError, ".next.next", "Limits(depth=", READERS[way], data, Limits(depth=3 + levels))


LONG = sized(b"x" * 4000) + bytes(4)
NUMBERS = ints(1000) + bytes(4000)
SHARED = {
    "string": one_row(LONG, repeats=50, name=HERE),
    "bytes": one_row(LONG, repeats=50, raw=HERE),
    "list": one_row(NUMBERS, repeats=50, ints=HERE),
    "array": one_row(NUMBERS, repeats=50, array=HERE),
    "FlexBuffer": one_row(sized(bytes(98) + b"\4\1"), repeats=50, flex=HERE),
    "union's string": one_row(LONG, repeats=50, part_type=3, part=HERE),
    "unions": one_row(NUMBERS, repeats=50, parts_type=HERE, parts=HERE),
}


@pytest.mark.parametrize(
    ("rule", "way"),
    [(rule, way) for rule in SHARED for way in WHOLE_READERS if way != "columns" or "union" not in rule],
)
def test_what_is_shared_is_charged_at_each_use(rule, way):
    unshared = one_row(repeats=50, count=1)
    rows_alone = least_budget(way, unshared)
    assert not is_read(way, SHARED[rule], rows_alone + 15_000)
    assert is_read(way, SHARED[rule], 10**8)


@pytest.mark.parametrize("way", ["bytes", "mapped", "materialize"])
@pytest.mark.parametrize(
    ("data", "more"),
    [
        (one_row(LONG, name=HERE), 4000),
        (one_row(LONG, raw=HERE), 4000),
        (one_row(sized(b"x" * 100) + bytes(4), part_type=3, part=HERE), 100),
        (one_row(ints(0, 0), part_type=2, part=HERE), 50),
        (one_row(ints(PAYLOAD - VTABLE), next=HERE), 1000),
        (patched(one_row(bytes(4000)), VTABLE, b"\xa0\x0f"), 3900),
    ],
    ids=["string", "bytes", "union's string", "union's struct", "wide table", "long vtable"],
)
def test_the_first_use_is_charged_too(data, more, way):
    row_alone = least_budget(way, PLAIN)
    assert not is_read(way, data, row_alone + more - 1)


def test_a_column_of_short_strings_is_charged():
    rows_alone = least_budget("columns", one_row(repeats=50))
    assert not is_read("columns", one_row(sized(b"") + bytes(4), repeats=50, name=HERE), rows_alone + 1000)


@pytest.mark.parametrize(
    "payload", [ints(1, 4, 0, 0), ints(-8, 0) + b"\6\0\x08\0\4\0\0\0"], ids=["vector of strings", "table"]
)
def test_looking_for_the_end_of_newer_data_is_charged(payload):
    without = one_row(payload + b"data", unknown=1)
    budget = least_budget("bytes", without)
    assert not is_read("bytes", one_row(payload + b"data", unknown=HERE), budget)


def least_budget(way, data):
    return bisect_left(range(10**6), True, key=lambda budget: is_read(way, data, budget))


def is_read(way, data, budget):
    try:
        WHOLE_READERS[way](data, Limits(decoded_bytes=budget))
    except DecodeError as error:
        assert "Limits(decoded_bytes=" in error.reason
        return False
    return True


@pytest.mark.parametrize("way", WHOLE_READERS)
def test_a_shared_table_is_counted_at_each_use(way):
    WHOLE_READERS[way](one_row(repeats=50), Limits(tables=52))
    with pytest.raises(DecodeError, match=r"Limits\(tables="):
        WHOLE_READERS[way](one_row(repeats=50), Limits(tables=49))


@pytest.mark.parametrize("way", ["bytes", "materialize"])
def test_depth_beyond_pythons_stack_is_an_error(way):
    """The source meets the recursion limit first, and compiled code the cap on depth."""
    links = b"".join(ints(PAYLOAD - VTABLE + 12 * n, 0, 4) for n in range(2000))
    with pytest.raises(DecodeError, match="recursion"):
        READERS[way](one_row(links, next=HERE), Limits(depth=10**6))
