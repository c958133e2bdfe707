"""One small input for each kind of fault that fuzzing has found. scripts/fuzz.py runs the fuzzers."""

import pyschema
from tests.support import run_cli


def test_decode_counts_a_shared_string_each_time_it_prints_it(tmp_path):
    schema, data = tmp_path / "t.fbs", tmp_path / "t.bin"
    schema.write_text("table T { texts: [string]; } root_type T;")
    data.write_bytes(pyschema.load(schema).root(texts=["x" * 1000] * 1000).to_bytes())
    assert data.stat().st_size < 10_000
    result = run_cli("decode", schema, data, "--max-decoded-bytes", 150_000)
    assert result.exit_code == 2 and "budget" in result.stderr
