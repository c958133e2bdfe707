"""The batch path and the table-by-table path must be impossible to tell apart."""

import random
from unittest import mock

import pytest

import pyschema
from pyschema.runtime.binary import batch_decoding, batch_encoding, bulk
from tests.support import load_text
from tests.support.zoo import exactly, random_item, table_by_table, zoo


def many(seed, count=200, **options):
    rng = random.Random(seed)
    return zoo().Item(children=[random_item(rng, **options) for _ in range(count)])


def outcome(data):
    try:
        return exactly(zoo().Item.from_bytes(data))
    except pyschema.DecodeError as error:
        return str(error)


@pytest.fixture
def no_fallback():
    """Fail, instead of starting again table by table, if a batch gives up."""

    def strict(function):
        def call(*arguments):
            try:
                result = function(*arguments)
            except Exception as error:
                raise AssertionError("the batch gave up") from error
            assert result is not None
            return result

        return mock.Mock(side_effect=call)

    with (
        mock.patch.multiple(bulk, FEW=8, MOST=150),
        mock.patch.object(batch_decoding, "read_vector", strict(batch_decoding.read_vector)) as read,
        mock.patch.object(batch_encoding, "write_vector", strict(batch_encoding.write_vector)) as write,
    ):
        yield
    assert read.called
    assert write.called


@pytest.mark.parametrize("density", [0.0, 0.1, 0.5, 1.0])
def test_both_paths_read_what_either_wrote(density, no_fallback):
    value = many(1, density=density)
    with table_by_table():
        slow_bytes = value.to_bytes()
        expected = outcome(slow_bytes)
    fast_bytes = value.to_bytes()
    assert zoo().Item.from_bytes(fast_bytes) == value
    assert outcome(slow_bytes) == outcome(fast_bytes) == expected
    with table_by_table():
        assert outcome(fast_bytes) == expected


def test_both_paths_agree_on_damaged_buffers():
    rng = random.Random(2)
    data = many(2, count=6, depth=0, density=0.8).to_bytes()
    outcomes = set()
    for _ in range(500):
        damaged = bytearray(data)
        damaged[rng.randrange(8, len(data))] = rng.choice([0, 1, 2, 4, 8, 0x80, 0xFF, rng.randrange(256)])
        with mock.patch.object(bulk, "BATCH_FROM", 2), mock.patch.object(bulk, "FEW", 1):
            fast = outcome(damaged)
        with table_by_table():
            assert outcome(damaged) == fast
        outcomes.add(type(fast))
    assert outcomes == {str, tuple}


@pytest.mark.parametrize(
    ("field", "bad"),
    [
        *[("count", 2**31), ("count", 1.5), ("count", None), ("on", "yes"), ("tint", "Warm"), ("name", b"x")],
        *[
            ("name", "\ud800"),
            ("ints", None),
            ("ints", [None]),
            ("ints", "12"),
            ("raw", "x"),
            ("ratio", 1e39),
        ],
        *[("names", [None]), ("pairs", [None]), ("words", [None]), ("leaf", 3), ("part", 3), ("parts", [3])],
    ],
)
def test_a_bad_value_in_a_batch_is_named(field, bad):
    value = many(3, depth=0)
    setattr(value.children[150], field, bad)
    with pytest.raises(pyschema.EncodeError, match=rf"^Item\.children\[150\]\.{field}\b"):
        value.to_bytes()


def test_strings_with_nul_long_strings_and_repeats(no_fallback):
    for odd in ["a\0b", "x" * 100_000, "7"]:
        names = [odd, *map(str, range(300)), odd]
        assert zoo().Item.from_bytes(zoo().Item(names=names).to_bytes()).names == names


def test_a_long_keyed_vector_is_sorted(no_fallback):
    z = zoo()
    words = [z.Word(str(n * 7919 % 500), n) for n in range(500)]
    read = z.Item.from_bytes(z.Item(words=words).to_bytes())
    assert read.words == sorted(words, key=lambda word: word.text)


def test_only_the_tables_with_newer_fields_are_marked(no_fallback):
    schema = "table Row {{ a: int; {} }} table Rows {{ rows: [Row]; }} root_type Rows;"
    old, new = load_text(schema.format("")), load_text(schema.format("b: int;"))
    data = new.root([new["Row"](n, n % 2) for n in range(200)]).to_bytes()
    assert [pyschema.has_unknown_fields(row) for row in old.root.from_bytes(data).rows] == [False, True] * 100


def test_a_wide_cycle_is_found_before_it_multiplies():
    item = zoo().Item()
    item.children = [item] * 500
    with pytest.raises(pyschema.EncodeError, match=r"^Item\.children\[0\]: .*cycle"):
        item.to_bytes()


def test_a_table_of_more_than_64_slots(no_fallback):
    fields = " ".join(f"f{n}: int;" for n in range(90))
    mirror = load_text(f"table Row {{ {fields} }} table Rows {{ rows: [Row]; }} root_type Rows;")
    value = mirror.root([mirror["Row"](**{f"f{n % 90}": n + 1}) for n in range(200)])
    assert mirror.root.from_bytes(value.to_bytes()) == value
