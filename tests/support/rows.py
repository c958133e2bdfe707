"""The mirror of rows.fbs, and buffers for it that are laid out by hand, so that they can break any rule."""

import struct
from pathlib import Path

import pyschema

mirror = pyschema.load(Path(__file__).with_name("rows.fbs"), forms={"array": "array", "sealed": "bytes"})

ROW_OFFSET, VTABLE, ROW, FIRST_FIELD, PAYLOAD = 28, 32, 96, 104, 120
"""Positions in the buffer that `one_row` makes."""
HERE = object()
"""As a field's value, an offset to the payload."""

_IDS = {field.name: field.id for field in mirror.schema.declarations["Row"].fields}
_IDS |= {"part_type": _IDS["part"] - 1, "parts_type": _IDS["parts"] - 1, "unknown": 29}
_HEAD = struct.pack("<I4s4HiI", 16, b"ROWS", 6, 8, 4, 0, 8, 4)


def ints(*numbers):
    return struct.pack(f"<{len(numbers)}I", *(number % 2**32 for number in numbers))


def longs(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def sized(data):
    return ints(len(data)) + data


def one_row(payload=b"", *, repeats=1, **fields):
    """A `Rows` whose row has up to two fields, each a 64-bit number or `HERE`, and then `payload`."""
    entries, slots = [0] * 30, [0, 0]
    for index, (name, value) in enumerate(fields.items()):
        place = FIRST_FIELD + 8 * index
        entries[_IDS[name]], slots[index] = place - ROW, PAYLOAD - place if value is HERE else value
    offsets = [ROW - ROW_OFFSET + 4 * later for later in reversed(range(repeats))]
    row = struct.pack("<32H", 64, PAYLOAD - ROW, *entries) + ints(ROW - VTABLE, 0) + longs(*slots)
    return _HEAD + ints(repeats, *offsets) + row + payload


def entry_of(name):
    """The position of a field's entry in the row's vtable."""
    return VTABLE + 4 + 2 * _IDS[name]


def patched(data, position, new):
    return data[:position] + new + data[position + len(new) :]


def enveloped(data):
    """An `Envelope` whose nested buffer is `data`. Zeros follow, which the nested buffer must not reach."""
    return _HEAD + sized(data) + bytes(4096)
