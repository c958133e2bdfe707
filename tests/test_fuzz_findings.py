"""One small input for each kind of fault that fuzzing has found. scripts/fuzz.py runs the fuzzers."""

import pytest

import pyschema
from pyschema.executorch import ProgramBuilder, diff_files, split
from tests.support import load_text, run_cli


def test_decode_counts_a_shared_string_each_time_it_prints_it(tmp_path):
    schema, data = tmp_path / "t.fbs", tmp_path / "t.bin"
    schema.write_text("table T { texts: [string]; } root_type T;")
    data.write_bytes(pyschema.load(schema).root(texts=["x" * 1000] * 1000).to_bytes())
    assert data.stat().st_size < 20_000
    result = run_cli("decode", schema, data, "--max-decoded-bytes", 150_000)
    assert result.exit_code == 2 and "budget" in result.stderr


def test_a_nested_buffer_whose_root_is_a_struct_stays_bytes_in_json():
    cls = load_text('struct S { n: int; } table T { a: [ubyte] (nested_flatbuffer: "S"); }')["T"]
    value = cls(a=b"\4\0\0\0\7\0\0\0")
    assert cls.from_json(value.to_json()) == value
    with pytest.raises(pyschema.DecodeError, match=r"T\.a"):
        cls.from_json("{a: {n: 7}}")


def test_a_program_equals_its_split_whatever_backend_uses_its_named_data(tmp_path):
    whole, lean, data = tmp_path / "whole.pte", tmp_path / "lean.pte", tmp_path / "lean.ptd"
    builder = ProgramBuilder()
    forward = builder.method("forward")
    forward.delegate("OtherBackend", b"payload", forward.input((2,)))
    builder.named_data["weights"] = b"1234"
    builder.save(whole)
    split(whole, lean, data)
    assert diff_files(whole, lean, data=([], [data])).differences == []
    assert diff_files(lean, whole, data=([data], [])).differences == []


def test_combinations_of_flags_are_not_remembered_without_end():
    mirror = load_text("enum F: ulong (bit_flags) { A, B } table T { flags: [F]; } root_type T;")
    numbers = list(range(100_000))
    data = load_text("table T { flags: [ulong]; } root_type T;").root(numbers).to_bytes()
    flags = mirror.root.from_bytes(data).flags
    assert flags == numbers and mirror["F"].B in flags[-1]
    assert len(mirror["F"]._value2member_map_) < len(numbers) // 2
