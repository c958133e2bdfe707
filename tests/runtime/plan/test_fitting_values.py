"""A value that fits its field is taken, and one that would lose something is refused, on every way in."""

import dataclasses
import enum
import math
from decimal import Decimal

import ml_dtypes
import numpy as np
import pytest

import pyschema
from pyschema import DecodeError, EncodeError
from tests.support import load_text

SCHEMA = """
    enum Perm: ubyte (bit_flags) { Read, Write }
    struct Spot { x: float; pair: [float:2]; code: [byte:2]; }
    table Row { f: float; d: double; n: int; maybe: int = null; name: string; perm: Perm; }
    union Any { Row }
    table T { row: Row; rows: [Row]; any: Any; spot: Spot; spots: [Spot]; floats: [float]; doubles: [double];
              ints: [int]; signed: [byte]; names: [string]; inner: [ubyte] (nested_flatbuffer: "Row"); }
"""
T, Row, Spot, Perm = map(load_text(SCHEMA).get, ["T", "Row", "Spot", "Perm"])
WithArrays = load_text(SCHEMA, arrays=True)["T"]

every_writer = pytest.mark.parametrize("writer", ["to_bytes", "to_json", "to_dict"])


def written(value):
    """What comes back, which must be the same by every way out."""
    again = type(value).from_bytes(value.to_bytes())
    assert again == type(value).from_json(value.to_json()) == type(value).from_dict(value.to_dict())
    return again


def with_field(base, name):
    return dataclasses.make_dataclass("Noted", [(name, str, "")], bases=(base,))


@every_writer
def test_a_public_field_of_a_subclass_is_refused(writer):
    Noted, NotedSpot = with_field(Row, "note"), with_field(Spot, "note")
    row, spot = Noted(note="kept?"), NotedSpot(0, [0, 0], [0, 0])
    holders = [T(row=row), T(rows=[Row(), row]), T(any=row), T(inner=row), T(spot=spot), T(spots=[spot])]
    for value in [row, Noted.view(Row().to_bytes()), *holders, T(rows=pyschema.from_columns(Noted, n=[1]))]:
        with pytest.raises(EncodeError, match="would lose them: note"):
            getattr(value, writer)()


def test_a_private_field_of_a_subclass_is_left_out():
    row = with_field(Row, "_cache")(n=3)
    assert row.to_bytes() == Row(n=3).to_bytes() and written(T(row)).row == Row(n=3)


@every_writer
@pytest.mark.parametrize(
    "number",
    [
        1j,
        np.complex64(1 + 2j),
        np.complex128(1),
        np.array(1j),
        np.timedelta64(1),
        np.str_("1"),
        Decimal("1e400"),
    ],
    ids=repr,
)
def test_what_is_no_real_number_in_range_is_refused(writer, number):
    columns = [pyschema.from_columns(Row, d=hold([number])) for hold in (list, np.array)]
    for value in [
        T(Row(f=number)),
        T(Row(d=number)),
        T(doubles=[number]),
        T(doubles=np.array([number])),
        T(spot=Spot(number, [0, 0], [0, 0])),
        T(spot=Spot(0, [0, number], [0, 0])),
        *(T(rows=rows) for rows in columns),
    ]:
        with pytest.raises(EncodeError):
            getattr(value, writer)()


@pytest.mark.parametrize("cls", [T, WithArrays])
@pytest.mark.parametrize(
    ("shape", "number"),
    [
        *(("row: {f: %s}", number) for number in ("1e40", "-3.5e38", '"1e40"', "0x1p128", "1" + "0" * 40)),
        *(("row: {d: %s}", number) for number in ("1e400", '"-1e400"', "0x1p1024", "1" + "0" * 400)),
        ("floats: [1, %s]", "1e40"),
        ("doubles: [1.5, %s]", "1e400"),
        ("spot: {x: 0, pair: [0, %s], code: [0, 0]}", "1e40"),
    ],
    ids=lambda text: text[:24],
)
def test_a_number_too_large_for_its_float_is_refused_in_json(cls, shape, number):
    with pytest.raises(DecodeError, match="out of range"):
        cls.from_json("{" + shape % number + "}")


@pytest.mark.parametrize("cls", [T, WithArrays])
@pytest.mark.parametrize("number", [1e40, 10**40, np.float64(1e40), 1j, np.complex64(1j), np.timedelta64(1)])
def test_what_no_float_holds_is_refused_in_a_dict(cls, number):
    for data in ({"row": {"f": number}}, {"floats": [number]}, {"floats": np.array([number])}):
        with pytest.raises(DecodeError):
            cls.from_dict(data)


def test_the_largest_float_and_the_infinities_are_taken():
    largest = float(np.finfo(np.float32).max)
    value = T.from_json('{floats: [3.4028235e38, inf, "-Infinity"]}')
    assert value.floats == [largest, math.inf, -math.inf]
    assert written(T(floats=[largest, Decimal("inf"), np.float16("-inf")])) == value


def test_numpy_floats_are_written_as_plain_ones():
    assert written(Row(f=ml_dtypes.bfloat16(1.5))).f == 1.5
    assert type(Row(d=np.float64(1.5)).to_dict()["d"]) is float
    assert '"d": 1.5' in Row(d=np.float64(1.5)).to_json(indent=1)


@pytest.mark.parametrize("hold", [bytes, bytearray, memoryview])
def test_bytes_fill_a_vector_of_signed_bytes(hold):
    raw = hold(b"\x01\xff")
    value = written(T(signed=raw, spot=Spot(0, [0, 0], raw)))
    assert value.signed == value.spot.code == [1, -1]
    assert written(WithArrays(signed=raw)).signed.tolist() == [1, -1]
    assert T.from_dict({"signed": bytes(raw)}).signed == [1, -1]


def test_flags_of_another_class_are_taken_if_each_means_the_same():
    Same, Swapped = enum.IntFlag("Perm", "Read Write"), enum.IntFlag("Perm", "Write Read Run")
    assert [written(Row(perm=Same(number))).perm for number in range(5)] == list(range(5))
    assert written(Row(perm=Swapped(0))).perm == Perm(0)
    with pytest.raises(EncodeError, match="Write: 1> is 2"):
        Row(perm=Swapped.Write | Swapped.Run).to_bytes()


@pytest.mark.parametrize("column", [{0: 70, 1: 80}, {70, 80}, "ab"])
def test_a_column_without_an_order_of_values_is_refused(column):
    with pytest.raises(TypeError, match="a value for each row"):
        pyschema.from_columns(Row, n=column)


def test_columns_of_pandas_are_taken_and_their_nulls_are_absent():
    pd = pytest.importorskip("pandas")
    columns = {"d": [1.5, 2.5], "n": [1, 2], "name": ["a", None], "maybe": pd.array([None, 0], "Int64")}
    frame = pd.DataFrame(columns, index=[9, 3])
    expected = [Row(d=1.5, n=1, name="a"), Row(d=2.5, n=2, maybe=0)]
    for variant in (frame, frame.convert_dtypes(), frame.astype(object), frame.astype({"name": "category"})):
        assert written(T(rows=pyschema.from_columns(Row, **variant))).rows == expected
        value = written(T(ints=variant["n"], doubles=variant["d"], names=variant["name"].dropna()))
        assert value == T(ints=[1, 2], doubles=[1.5, 2.5], names=["a"])
    assert T.from_dict({"ints": frame["n"]}).ints == [1, 2]
    for value in (T(doubles=frame["maybe"]), T(names=frame)):
        with pytest.raises(EncodeError):
            value.to_bytes()
    with pytest.raises(TypeError, match="DataFrame"):
        pyschema.from_columns(Row, name=frame)


def test_columns_of_arrow_are_taken_and_their_nulls_are_absent():
    pa = pytest.importorskip("pyarrow")
    rows = pyschema.from_columns(Row, name=pa.chunked_array([["a"], [None]]), n=pa.array([1, 2]))
    assert written(T(rows=rows, ints=pa.array([3]))) == T(rows=[Row(name="a", n=1), Row(n=2)], ints=[3])
    with pytest.raises(EncodeError, match="nulls"):
        T(doubles=pa.array([1.5, None])).to_bytes()
