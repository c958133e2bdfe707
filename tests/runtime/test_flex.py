"""`pyschema.flex`, with the flatbuffers package as its witness."""

import array
import math
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from flatbuffers import flexbuffers

from pyschema import DecodeError, EncodeError, Limits, flex

EDGES = [sign * 2**bits + near for bits in (7, 8, 15, 16, 31, 32, 62) for sign in (1, -1) for near in (-1, 0)]
SCALARS = [
    None,
    True,
    False,
    0,
    -(2**63),
    2**63 - 1,
    *EDGES,
    0.5,
    0.1,
    -0.0,
    1e30,
    math.inf,
    "",
    "é日🍵",
    b"\0",
]


def invented(rng, depth=3):
    size = rng.choice([0, 1, 3, 6, 300 if depth == 1 else 2])
    match rng.randrange(5) if depth else 0:
        case 0:
            return rng.choice(SCALARS)
        case 1:
            return rng.choice(["x", b"y"]) * rng.choice([1, 255, 256, 70_000])
        case 2:
            return [invented(rng, depth - 1) for _ in range(size)]
    return {key: invented(rng, depth - 1) for key in sorted(f"k{rng.randrange(999)}" for _ in range(size))}


@pytest.mark.parametrize("seed", range(60))
def test_values_cross_the_flatbuffers_package_both_ways(seed):
    value = invented(random.Random(seed))
    assert flexbuffers.Loads(flex.dumps(value)) == value
    assert repr(flex.loads(flexbuffers.Dumps(value))) == repr(flex.loads(flex.dumps(value))) == repr(value)


@pytest.mark.parametrize(
    "value", [*SCALARS[:-3], SCALARS[:-3], [["a" * 300], 1], {"a": {"b": [1.5]}, "c": b"d"}], ids=ascii
)
def test_the_layout_is_that_of_the_package(value):
    assert flex.dumps(value) == flexbuffers.Dumps(value)


def test_every_type_of_the_format_is_read():
    builder, types = flexbuffers.Builder(), flexbuffers.Type
    with builder.Vector():
        builder.UInt(2**64 - 1)
        builder.Key("key")
        builder.IndirectInt(-300)
        builder.IndirectUInt(200)
        builder.IndirectFloat(0.1)
        for kind, items in [
            (types.INT, [-1, 2, 3, 4]),
            (types.UINT, [255, 1, 2, 3]),
            (types.FLOAT, [0.5] * 4),
        ]:
            builder.TypedVectorFromElements(items, kind)
            for count in (2, 3, 4):
                builder.FixedTypedVectorFromElements(items[:count], kind)
        builder.TypedVectorFromElements([True, False])
        builder.TypedVectorFromElements(["a", "b"], types.KEY)
        builder.TypedVectorFromElements(["c", "d"], types.STRING)
    data = builder.Finish()
    assert repr(flex.loads(data)) == repr(flexbuffers.Loads(data))
    assert len(flex.loads(memoryview(data))) == 20


@pytest.mark.parametrize(
    "value",
    [array.array("h", [1, -2]), np.arange(300, dtype=np.uint8) % 7, np.array([0.1], "f"), np.array([True])],
    ids=["short", "more than a byte counts", "float", "bool"],
)
def test_an_array_is_a_typed_vector(value):
    root = flexbuffers.GetRoot(flex.dumps(value))
    assert root.IsTypedVector
    assert root.Value == flex.loads(flex.dumps(value)) == value.tolist()


def test_other_numbers_and_sequences():
    value = (np.int8(3), np.float32(0.5), np.eye(2, dtype=int), bytearray(b"a"), 2**64 - 1, {"é": 1, "z": 2})
    assert flex.loads(flex.dumps(value)) == [3, 0.5, [[1, 0], [0, 1]], b"a", 2**64 - 1, {"é": 1, "z": 2}]
    assert flexbuffers.GetRoot(flex.dumps({"b": 1, "a": 2})).AsMap["a"].AsInt == 2
    assert math.isnan(flex.loads(flex.dumps(math.nan)))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [2**64]}, "a[0]: the integer does not fit 64 bits"),
        ({1: 2}, "expected a str as a key, found int"),
        ({"a\0": 1}, "cannot hold a NUL"),
        (["\ud800"], "[0]: character 0 is a lone surrogate"),
        ([{1}], "[0]: expected a JSON value, bytes or an array, found set"),
    ],
    ids=ascii,
)
def test_what_the_format_cannot_hold_is_refused(value, message):
    with pytest.raises(EncodeError, match=re.escape(message)):
        flex.dumps(value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            flex.dumps({"k": ["é"]}).replace("é".encode(), b"\xff\xff"),
            "k[0]: the FlexBuffer has text that is not",
        ),
        (flex.dumps({"a": 1, "b": 2}).replace(b"b\0", b"a\0"), "lacks one key for each value"),
        (bytes([0, 3 << 2, 1]), "a float of 1 bytes"),
        (flex.dumps([1, 2])[1:], "starts before"),
    ],
)
def test_what_has_no_value_is_refused(data, message):
    with pytest.raises(DecodeError, match=re.escape(message)):
        flex.loads(data)


def test_budgets():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(EncodeError, match="contains itself"):
        flex.dumps(cycle)
    with pytest.raises(EncodeError, match="more than 1 deep"):
        flex.dumps([[]], limits=Limits(depth=1))
    data = flex.dumps([[1], [2], "x" * 1000])
    for limits, message in [
        (Limits(1), "1 deep"),
        (Limits(tables=2), "tables"),
        (Limits(9, 9, 999), "decoded_"),
    ]:
        with pytest.raises(DecodeError, match=message):
            flex.loads(data, limits=limits)
    doubling = bytes([2, 1, 1, 4, 4]) + bytes([2, 5, 6, 40, 40]) * 60 + bytes([4, 40, 1])
    with pytest.raises(DecodeError, match="Limits"):
        flex.loads(doubling, limits=Limits(tables=1000))


def test_a_repeated_string_is_stored_and_made_once():
    data = flex.dumps(["x" * 1000] * 100)
    assert len(data) < 1500
    assert len(set(map(id, flex.loads(data)))) == 1


def test_it_needs_no_import_of_its_own_nor_the_flatbuffers_package():
    script = "import pyschema, sys; assert pyschema.flex.dumps(1) and 'flatbuffers' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
