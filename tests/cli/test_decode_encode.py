import json
import os
import shutil
import subprocess
import sys

import flatbuffers
import numpy as np
import pytest

import pyschema
from tests.support import ROOT, run_cli
from tests.support.flatc_json import flatc_encode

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


@pytest.mark.posix("needs a pseudo-terminal")
def test_a_buffer_is_never_written_to_a_terminal():
    command = [sys.executable, "-m", "pyschema", "encode", TICK / "schema.fbs", TICK / "data.json"]
    screen, terminal = os.openpty()
    with open(screen, "rb"), open(terminal, "wb"):
        done = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "not for a terminal" in done.stderr


def test_bytes_after_the_buffer_are_dropped_only_on_request(tmp_path):
    schema, path = TICK / "schema.fbs", tmp_path / "tick.bin"
    data = (TICK / "data.bin").read_bytes() + b"some weights"
    path.write_bytes(data)
    decoded = run_cli("decode", schema, path)
    assert decoded.exit_code == 0
    assert decoded.stderr.count("\n") == 1 and "12 bytes follow the buffer" in decoded.stderr
    (by_flatc,) = flatc_encode(schema, [decoded.stdout])
    assert json.loads(run_cli("decode", schema, "-", input=by_flatc).stdout) == VALUE

    refused = run_cli("encode", schema, "-", "-o", path, input=decoded.stdout)
    assert refused.exit_code == 2 and "12 bytes" in refused.stderr and "--drop-trailing" in refused.stderr
    assert run_cli("decode", schema, path, "-o", path).exit_code == 2
    assert path.read_bytes() == data
    assert run_cli("encode", schema, "-", "-o", path, "--drop-trailing", input=decoded.stdout).exit_code == 0
    again = run_cli("decode", schema, path)
    assert (json.loads(again.stdout), again.stderr) == (VALUE, "")


def test_every_size_prefixed_buffer_is_converted():
    options = [TICK / "schema.fbs", "-", "--size-prefixed"]
    lines = "".join(f'{{"at":{at},"symbol":"OAT"}}\n' for at in range(3))
    stream = run_cli("encode", *options, input=lines).stdout_bytes
    assert run_cli("decode", *options, "--compact", input=stream).stdout == lines
    cut = run_cli("decode", *options, input=stream[:-1])
    assert cut.exit_code == 2 and "message 2 is cut off" in cut.stderr


@pytest.mark.parametrize(
    ("command", "given", "switch"),
    [
        ("decode", (TICK / "data.bin").read_bytes().replace(b"TICK", bytes(4)), "--raw-binary"),
        ("decode", (TICK / "data.bin").read_bytes().replace(b"OAT", b"O\xffT"), "--allow-non-utf8"),
        ("encode", r'{"symbol": "\xFF"}', "--allow-non-utf8"),
        ("encode", '{"symbol": "OAT", "remark": 2}', "--unknown-json"),
    ],
    ids=["identifier", "bytes in a buffer", "bytes in JSON", "extra key"],
)
def test_an_error_names_the_switch_that_gets_past_it(command, given, switch):
    refused = run_cli(command, TICK / "schema.fbs", "-", input=given)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert switch in refused.stderr
    assert run_cli(command, TICK / "schema.fbs", "-", switch, input=given).exit_code == 0


def test_raw_bytes_in_a_string_survive_both_commands():
    data = (TICK / "data.bin").read_bytes().replace(b"OAT", b"O\xffT")
    text = run_cli("decode", TICK / "schema.fbs", "-", "--allow-non-utf8", input=data).stdout_bytes
    assert b"O\xffT\0" in run_cli("encode", TICK / "schema.fbs", "-", input=text).stdout_bytes


@pytest.mark.parametrize("element", ["ubyte", "int", "double"])
def test_shared_vectors_meet_a_budget_before_any_output(element, tmp_path):
    builder = flatbuffers.Builder()
    numbers = builder.CreateNumpyVector(np.ones(40_000, {"int": "int32"}.get(element, element)))
    builder.StartObject(1)
    builder.PrependUOffsetTRelativeSlot(0, numbers, 0)
    row = builder.EndObject()
    builder.StartVector(4, 10_000, 4)
    for _ in range(10_000):
        builder.PrependUOffsetTRelative(row)
    rows = builder.EndVector()
    builder.StartObject(1)
    builder.PrependUOffsetTRelativeSlot(0, rows, 0)
    builder.Finish(builder.EndObject())
    schema = tmp_path / "rows.fbs"
    schema.write_text(f"table Row {{ v: [{element}]; }} table Rows {{ rows: [Row]; }} root_type Rows;")
    result = run_cli("decode", schema, "-", input=bytes(builder.Output()))
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--max-decoded-bytes" in result.stderr


def test_decode_says_when_the_data_is_newer_than_the_schema(tmp_path):
    (tmp_path / "old.fbs").write_text("table T { a: int; } root_type T;")
    (tmp_path / "new.fbs").write_text("table T { a: int; b: int; } root_type T;")
    (tmp_path / "t.bin").write_bytes(pyschema.load(tmp_path / "new.fbs").root(1, 2).to_bytes())
    assert "--drop-unknown" in run_cli("decode", tmp_path / "old.fbs", tmp_path / "t.bin").stderr
    assert run_cli("decode", tmp_path / "new.fbs", tmp_path / "t.bin").stderr == ""


@pytest.mark.parametrize("command", ["inspect", "verify"])
def test_a_buffer_of_another_schema_leads_to_the_schema_option(tmp_path, command):
    (tmp_path / "model.tflite").write_bytes(b"\x08\0\0\0TFL3" + bytes(32))
    assert "pass --schema" in run_cli(command, tmp_path / "model.tflite").stderr
