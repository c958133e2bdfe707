"""Every kind of damage is refused by every reader, which names its place."""

import io
import runpy
import sys

import pytest

import pyschema
from pyschema import DecodeError
from pyschema.runtime import plan
from tests.support import load_text
from tests.support.rows import (
    HERE,
    PAYLOAD,
    ROW,
    ROW_OFFSET,
    VTABLE,
    entry_of,
    ints,
    longs,
    one_row,
    patched,
    sized,
)
from tests.support.ways import PLAIN, READERS, Rows, assert_refused

BEYOND_COLUMNS = (".part", ".pair", ".names", ".letter", ".needy")

EMPTY_TABLE = ints(-4) + b"\4\0\4\0"
OUTSIDE, PAST_END = "outside the", "runs past the end"
DAMAGE = {
    "table offset of 0": (patched(PLAIN, ROW_OFFSET, ints(0)), "", "an offset is 0"),
    "table outside": (patched(PLAIN, ROW_OFFSET, ints(PAYLOAD - ROW_OFFSET)), "", OUTSIDE),
    "table behind its offset": (patched(PLAIN, ROW_OFFSET, ints(-12)), "", OUTSIDE),
    "table misaligned": (patched(PLAIN, ROW_OFFSET, ints(ROW - ROW_OFFSET + 2)), "", "which is misaligned"),
    "vtable before the start": (patched(PLAIN, ROW, ints(ROW + 6)), "", "is outside the buffer"),
    "vtable after the end": (patched(PLAIN, ROW, ints(ROW - PAYLOAD)), "", "is outside the buffer"),
    "vtable misaligned": (patched(PLAIN, ROW, ints(63)), "", "is misaligned"),
    "vtable of odd size": (patched(PLAIN, VTABLE, b"\5\0"), "", "impossible size, 5"),
    "vtable of no size": (patched(PLAIN, VTABLE, b"\0\0"), "", "impossible size, 0"),
    "vtable too long": (patched(PLAIN, VTABLE, b"\x5a\0"), "", f"the vtable {PAST_END}"),
    "field misaligned": (patched(PLAIN, entry_of("count"), b"\6\0"), ".count", "the field is misaligned"),
    "field outside": (patched(PLAIN, entry_of("count"), b"\x18\0"), ".count", f"the field {PAST_END}"),
    "field half outside": (patched(PLAIN, entry_of("wide"), b"\x14\0"), ".wide", f"the field {PAST_END}"),
    "struct half outside": (patched(PLAIN, entry_of("pair"), b"\x14\0"), ".pair", f"the field {PAST_END}"),
    "required field": (one_row(EMPTY_TABLE, word=HERE), ".word.text", "required field is missing"),
    "required union": (one_row(EMPTY_TABLE, needy=HERE), ".needy.part", "required field is missing"),
    "child outside": (one_row(word=HERE), ".word", OUTSIDE),
    "string offset of 0": (one_row(name=0), ".name", "an offset is 0"),
    "string outside": (one_row(name=HERE), ".name", OUTSIDE),
    "string misaligned": (one_row(bytes(8), name=18), ".name", "which is misaligned"),
    "string too long": (one_row(ints(5) + b"abc\0", name=HERE), ".name", PAST_END),
    "string without NUL": (one_row(ints(3) + b"abcd", name=HERE), ".name", "NUL"),
    "string up to the end": (one_row(sized(b"abcd"), name=HERE), ".name", "NUL"),
    "string not UTF-8": (one_row(sized(b"ab\xff") + b"\0", name=HERE), ".name", "not valid UTF-8"),
    "list too long": (one_row(ints(2, 7), ints=HERE), ".ints", PAST_END),
    "list of 2**32 bytes": (one_row(ints(2**30, 7), ints=HERE), ".ints", PAST_END),
    "array too long": (one_row(ints(2, 7), array=HERE), ".array", PAST_END),
    "bytes too long": (one_row(ints(5, 7), raw=HERE), ".raw", PAST_END),
    "structs too long": (one_row(ints(1, 7), pairs=HERE), ".pairs", PAST_END),
    "string of a vector": (one_row(ints(1, 4), names=HERE), ".names[0]", OUTSIDE),
    "offset64 of a string": (one_row(ints(0, 0), far_name=2**32 + 16), ".far_name", OUTSIDE),
    "offset64 of a vector": (one_row(ints(0, 0), far_ints=2**32 + 16), ".far_ints", OUTSIDE),
    "offset64 that wraps": (one_row(ints(0, 0), far_ints=2**64 - 8), ".far_ints", OUTSIDE),
    "vector64 too long": (one_row(longs(2**32), long_ints=HERE), ".long_ints", PAST_END),
    "vector64 of 2**64 bytes": (one_row(longs(2**62), long_ints=HERE), ".long_ints", PAST_END),
    "vector64 negative": (one_row(longs(2**64 - 1), long_ints=HERE), ".long_ints", PAST_END),
    "union's table": (one_row(EMPTY_TABLE, part_type=1, part=HERE), ".part.text", "required field"),
    "union's struct": (one_row(ints(0), part_type=2, part=HERE), ".part", OUTSIDE),
    "union's string": (one_row(sized(b"abcd"), part_type=3, part=HERE), ".part", "NUL"),
    "union's unknown member": (one_row(part_type=9, part=HERE), ".part", OUTSIDE),
    "struct's tag alone": (one_row(part_type=2), ".part", "tag of a struct but no value"),
    "tags alone": (one_row(ints(0), parts_type=HERE), ".parts", "only its tags or only its values"),
    "values alone": (one_row(ints(0), parts=HERE), ".parts", "only its tags or only its values"),
    "fewer tags": (one_row(ints(0, 1, 0), parts_type=HERE, parts=12), ".parts", "0 tags for 1 values"),
    "member of a vector": (one_row(ints(1, 1, 1, 0), parts_type=HERE, parts=16), ".parts[0]", "offset is 0"),
    "FlexBuffer": (one_row(sized(b"\x09\x14\1"), flex=HERE), ".flex", "the FlexBuffer has an offset"),
    "nested buffer too short": (one_row(sized(ints(4, 0)), letter=HERE), ".letter", "too few"),
    "nested root outside": (one_row(sized(ints(12, 0, 0)) + EMPTY_TABLE, letter=HERE), ".letter", OUTSIDE),
}


@pytest.mark.parametrize(
    ("rule", "way"),
    [
        (rule, way)
        for rule, (_, path, _) in DAMAGE.items()
        for way in READERS
        if way != "columns" or not path.startswith(BEYOND_COLUMNS)
    ],
)
def test_damage_is_refused(rule, way):
    data, path, reason = DAMAGE[rule]
    assert_refused(DecodeError, path, reason, READERS[way], data, None)


@pytest.mark.parametrize(
    "read", [Rows.from_bytes, Rows.view, lambda *a, **k: pyschema.buffer_end(Rows, *a, **k)]
)
@pytest.mark.parametrize(
    ("data", "size_prefixed", "reason"),
    [
        (PLAIN[:11], False, "11 bytes are too few"),
        (patched(PLAIN, 4, b"ELSE"), False, "expected the file identifier 'ROWS'"),
        (patched(PLAIN, 0, ints(PAYLOAD)), False, OUTSIDE),
        (sized(PLAIN), False, "has a size prefix"),
        (PLAIN, True, "has no size prefix"),
        (sized(PLAIN)[:-1], True, "the size prefix says 120 bytes, but 119"),
        (ints(8) + PLAIN, True, "the size prefix says 8 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_start_is_refused(read, data, size_prefixed, reason):
    with pytest.raises(DecodeError, match=reason) as caught:
        read(data, size_prefixed=size_prefixed)
    assert caught.value.path == "Rows"


@pytest.mark.parametrize("source", [bytes, io.BytesIO])
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\1\0", "2 of the 4 bytes of its size prefix"),
        (sized(PLAIN)[:-1], "is cut off: its size prefix says 120 bytes, but 119 follow"),
        (sized(PLAIN[:8]), "has a size prefix of 8 bytes, too few"),
        (sized(PLAIN * 2), "more than the 200 allowed"),
        (sized(patched(PLAIN, 4, b"ELSE")), "'ROWS' or 'MORE', found 'ELSE'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused(source, data, reason):
    other = load_text('table More {} root_type More; file_identifier "MORE";').root
    with pytest.raises(DecodeError, match=reason) as caught:
        list(pyschema.read_stream(source(sized(PLAIN) + data), Rows, other, max_size=200))
    assert "message 1" in caught.value.reason


def test_too_few_bytes_have_no_identifier():
    with pytest.raises(DecodeError, match="too few"):
        pyschema.identify(PLAIN[:7], Rows)


def test_a_big_endian_machine_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "byteorder", "big")
    with pytest.raises(pyschema.Error, match="little-endian"):
        runpy.run_path(plan.__file__)
