import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, run_cli

CASES = ROOT / "tests" / "data" / "cases"
TICK = CASES / "identifier_size_prefix"
VALUE = {"at": 2**64 - 1, "symbol": "OAT"}


def test_standard_input_and_output():
    encoded = run_cli(
        "encode", TICK / "schema.fbs", "-", "-o", "-", "--size-prefixed", input=json.dumps(VALUE)
    )
    assert encoded.stdout_bytes[8:12] == b"TICK"
    decoded = run_cli(
        "decode", TICK / "schema.fbs", "-", "--size-prefixed", "--compact", input=encoded.stdout_bytes
    )
    assert decoded.stdout == json.dumps(VALUE, separators=(",", ":")) + "\n"


def test_files_as_people_save_them(tmp_path):
    folder = tmp_path / "mes données"
    folder.mkdir()
    schema, text, binary = folder / "le tick.fbs", folder / "un tick.json", folder / "un tick.bin"
    shutil.copy(TICK / "schema.fbs", schema)
    text.write_bytes('\ufeff{\r\n  symbol: "thé", // é\r\n}\r\n'.encode())
    assert run_cli("encode", schema, text, "-o", binary).exit_code == 0
    assert run_cli("decode", schema, binary, "-o", text).exit_code == 0
    assert json.loads(text.read_bytes()) == {"at": 0, "symbol": "thé"}


def test_root_type_and_includes(tmp_path):
    schema = tmp_path / "s.fbs"
    schema.write_text('include "letter.fbs"; struct S { a: int; }')
    include = ["-I", CASES / "nested_flatbuffer"]
    encoded = run_cli(
        "encode", schema, "-", *include, "--root-type", "Letter", input="{stamp: 4}"
    ).stdout_bytes
    decoded = run_cli("decode", schema, "-", *include, "--root-type", "mail.inner.Letter", input=encoded)
    assert json.loads(decoded.stdout) == {"stamp": 4}
    for options, message in [
        ([], "--root-type"),
        (["--root-type=S"], "not a table"),
        (["--root-type=Leter"], "`Letter`?"),
    ]:
        result = run_cli("decode", schema, "-", *include, *options, input=encoded)
        assert result.exit_code == 2
        assert message in result.stderr


def test_newer_data_is_dropped_only_on_request(tmp_path):
    old = tmp_path / "old.fbs"
    old.write_text('file_identifier "TICK"; table Tick { at: ulong; } root_type Tick;')
    text = run_cli("decode", old, TICK / "data.bin").stdout
    refused = run_cli("encode", old, "-", input=text)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "pass --drop-unknown" in refused.stderr
    assert run_cli("encode", old, "-", "--drop-unknown", input=text).exit_code == 0
    assert json.loads(run_cli("decode", old, TICK / "data.bin", "--drop-unknown").stdout) == {
        "at": VALUE["at"]
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["decode", TICK / "data.sizeprefixed.bin"], "read it with --size-prefixed"),
        (["decode", TICK / "data.json"], "this seems to be JSON text"),
        (["decode", TICK / "none.bin"], "none.bin: No such file"),
        (["encode", TICK / "data.bin"], "data.bin: "),
        (["encode", CASES / "sorted_keys" / "data.json"], "data.json: Tick: Tick has no field `words`"),
    ],
)
def test_bad_input_leaves_the_output_alone(arguments, message, tmp_path):
    output = tmp_path / "out"
    output.write_text("kept")
    result = run_cli(arguments[0], TICK / "schema.fbs", arguments[1], "-o", output)
    assert (result.exit_code, output.read_text()) == (2, "kept")
    assert message in result.stderr


@pytest.mark.parametrize("option", ["--max-depth", "--max-tables", "--max-decoded-bytes"])
def test_a_limit_names_its_option(option):
    folder = CASES / "sorted_keys"
    result = run_cli("decode", folder / "schema.fbs", folder / "data.bin", option, 1)
    assert result.exit_code == 2
    assert f"{option} raises" in result.stderr


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_buffer_is_never_written_to_a_terminal():
    command = [sys.executable, "-m", "pyschema", "encode", TICK / "schema.fbs", TICK / "data.json"]
    screen, terminal = os.openpty()
    with open(screen, "rb"), open(terminal, "wb"):
        done = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "not for a terminal" in done.stderr
