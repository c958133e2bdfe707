import copy
import dataclasses
import random

import numpy as np
import pytest

import pyschema
from tests.support import load_text
from tests.support.zoo import exactly, random_item, zoo


def walk(part):
    """Read a view field by field, into what `plain` gives for the dataclass."""
    if dataclasses.is_dataclass(part):
        return type(part).__name__, [walk(getattr(part, field.name)) for field in dataclasses.fields(part)]
    if hasattr(part, "__len__") and not isinstance(part, str | tuple | int):
        return pyschema.is_absent(part), [walk(item) for item in part]
    return repr(part.item() if isinstance(part, np.generic) else part)


@pytest.mark.parametrize("seed", range(20))
def test_a_view_gives_what_from_bytes_gives(seed):
    data = random_item(random.Random(seed), density=0.7).to_bytes()
    view, value = zoo().Item.view(data), zoo().Item.from_bytes(data)
    assert walk(view) == walk(value)
    assert exactly(pyschema.materialize(view)) == exactly(value)
    for field in dataclasses.fields(value):
        assert pyschema.materialize(getattr(view, field.name)) == getattr(value, field.name)
    assert view == value == copy.deepcopy(view)
    assert zoo().Item.from_bytes(zoo().Item(next=view).to_bytes()).next == value


def test_replace_on_a_view_changes_nothing_else():
    cls = load_text("table T { cls: int; v: [int]; a: [int]; } root_type T;", forms={"a": "array"}).root
    changed = dataclasses.replace(cls.view(cls(1, pyschema.absent(), np.arange(2)).to_bytes()), cls=2)
    assert (changed.cls, pyschema.is_absent(changed.v), (changed.a * 2).tolist()) == (2, True, [0, 2])


def test_damage_gives_a_value_or_a_decode_error():
    rng = random.Random(1)
    data = random_item(rng, depth=0, density=1).to_bytes()
    refused = 0
    for _ in range(600):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.randrange(256)
        try:
            seen = walk(zoo().Item.view(damaged))
        except pyschema.DecodeError:
            refused += 1
        else:
            assert seen == walk(zoo().Item.from_bytes(damaged))
    assert refused > 100


def test_only_what_is_asked_for_is_read():
    z = zoo()
    data = (
        z.Item(count=3, children=[z.Item(), z.Item(name="broken")])
        .to_bytes()
        .replace(b"broken", b"\xffroken")
    )
    view = z.Item.view(data)
    assert view.count == 3
    for read in [lambda: view.children[-1].name, lambda: pyschema.materialize(view.children)]:
        with pytest.raises(pyschema.DecodeError, match=r"^Item\.children\[1\]\.name: "):
            read()
    with pytest.raises(IndexError):
        view.children[2]


def test_a_view_is_read_only_and_shares_the_buffer():
    z = zoo()
    buffer = bytearray(z.Item(ints=[1, 2], raw=b"ab", part=z.Twin(4)).to_bytes())
    view = z.Item.view(buffer)
    assert np.shares_memory(view.ints, np.frombuffer(buffer, np.uint8))
    assert not view.ints.flags.writeable
    assert view.raw.readonly
    assert isinstance(view.part, z.Twin)
    with pytest.raises(AttributeError):
        view.count = 1
    assert dataclasses.replace(view, count=1) == z.Item(count=1, ints=[1, 2], raw=b"ab", part=z.Twin(4))


@pytest.mark.parametrize("order", [list, pyschema.keep_order])
@pytest.mark.parametrize("read", ["view", "from_bytes"])
def test_lookup_finds_a_key_in_any_order(order, read):
    z = zoo()
    texts = ["pear", "éclair", "Zest", "apple", "fig"]
    value = z.Item(words=order(map(z.Word, texts, range(5))), ranks=order(map(z.Rank, [5, 1, 3])))
    item = getattr(z.Item, read)(value.to_bytes())
    assert pyschema.lookup(item.words, "plum") is None
    assert [pyschema.lookup(item.words, text).page for text in texts] == [0, 1, 2, 3, 4]
    assert pyschema.lookup(item.ranks, 5) == z.Rank(5)


@pytest.mark.parametrize("order", [list, pyschema.keep_order])
@pytest.mark.parametrize("part", [slice(None), slice(None, None, -1), slice(3, None, -1), slice(1, 4)])
def test_a_slice_of_a_keyed_vector_is_written_as_that_of_its_list_is(order, part):
    z = zoo()
    data = z.Item(ranks=order(map(z.Rank, [5, 4, 1, 2, 3][::-1]))).to_bytes()
    from_view, from_list = z.Item.view(data).ranks[part], z.Item.from_bytes(data).ranks[part]
    assert from_view == from_list
    assert z.Item(ranks=from_view).to_bytes() == z.Item(ranks=from_list).to_bytes()


def test_materialize_keeps_to_the_size_prefix():
    data = zoo().Word("abcdefghijkl").to_bytes(size_prefixed=True)
    view = zoo().Word.view((len(data) - 16).to_bytes(4, "little") + data[4:], size_prefixed=True)
    with pytest.raises(pyschema.DecodeError, match=r"^Word\.text: .*past the end"):
        pyschema.materialize(view)


def test_is_stored_tells_a_stored_default_from_an_absent_field():
    T = load_text("struct P { x: int; } table T { stars: int = 3; name: string; p: P; }")["T"]
    other = load_text("table T { stars: int; }")["T"]
    stored, lacking = T.view(other(3).to_bytes()), T.view(T(name="").to_bytes())
    assert stored.stars == lacking.stars == 3
    assert [pyschema.is_stored(stored, name) for name in ("stars", "name", "p")] == [True, False, False]
    assert [pyschema.is_stored(lacking, name) for name in ("stars", "name", "p")] == [False, True, False]
    with pytest.raises(AttributeError, match="no field 'star'"):
        pyschema.is_stored(stored, "star")
    with pytest.raises(TypeError, match="only a view"):
        pyschema.is_stored(T(), "stars")


def test_lookup_finds_a_key_that_was_written_after_a_miss():
    T = load_text("table Row { name: string (key); } table T { rows: [Row]; }")["T"]
    data = bytearray(T.from_dict({"rows": [{"name": name * 3} for name in "abc"]}).to_bytes())
    rows = T.view(data).rows
    assert pyschema.lookup(rows, "zzz") is None
    data[data.index(b"aaa") : data.index(b"aaa") + 3] = b"zzz"
    assert pyschema.lookup(rows, "zzz").name == "zzz"
