"""What holds for every command: options, outputs, signals and closed streams."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import click
import pytest

from pyschema.cli import COMMANDS, main
from pyschema.support.files import replacing
from tests.support import ROOT, run_cli
from tests.support.mirrors import write_files

PYSCHEMA = [sys.executable, "-m", "pyschema"]
CLOSED = "error: standard input or output, or a descriptor that was named, is closed\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    files = {"s.fbs": 'include "c.fbs"; table T { a: int; } root_type T;', "vendor/c.fbs": "table C {}"}
    write_files(tmp_path, files | {"t.json": "{}"})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


@pytest.mark.parametrize("name", COMMANDS)
def test_no_option_drops_a_value(name):
    for option in main.get_command(click.Context(main), name).params:
        if isinstance(option, click.Option) and not (option.is_flag or option.multiple):
            result = run_cli(name, option.opts[0], "1", f"{option.opts[-1]}=2")
            assert result.exit_code == 2
            assert f"{option.opts[-1]} is given 2 times" in result.stderr


def test_a_switch_or_a_list_may_be_repeated():
    twice = ["--size-prefixed", "-I", "vendor"] * 2
    assert run_cli("encode", "s.fbs", "t.json", "-o", "t.bin", *twice).exit_code == 0


@pytest.mark.parametrize("output", ["s.fbs", "vendor/../vendor/c.fbs"])
def test_an_output_never_replaces_a_schema(output):
    before = Path(output).read_bytes()
    result = run_cli("encode", "s.fbs", "t.json", "-I", "vendor", "-o", output)
    assert (result.exit_code, Path(output).read_bytes()) == (2, before)
    assert "this output is also a schema" in result.stderr


def test_a_new_command_cannot_write_over_the_file_of_another_option():
    @click.command("convert")
    @click.option("--source", type=click.Path(), multiple=True)
    @click.option("--output", type=click.Path())
    def command(source, output):
        with replacing(output) as file:
            file.write(b"lost")

    with mock.patch("pyschema.cli.weights.convert", command):
        result = run_cli("convert", "--source", "s.fbs", "--source", "t.json", "--output", "./t.json")
    assert (result.exit_code, Path("t.json").read_text()) == (2, "{}")


@pytest.mark.posix("needs signals and a POSIX shell")
@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("t.json >&-", 2, CLOSED),
        ("t.json -o /dev/stdout >&-", 2, CLOSED),
        ("- -o t.bin <&-", 2, CLOSED),
        ("t.json -o t.bin >&- 2>&- <&-", 0, ""),
        ("absent.json 2>&-", 2, ""),
    ],
)
def test_closed_streams(words, status, message):
    line = ["sh", "-c", f'"$@" {words}', "sh", *PYSCHEMA, "encode", "-I", "vendor", "s.fbs"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, done.stderr, Path("t.bin").exists()) == (status, message, status == 0)


def run_with(preparation):
    program = f"import os, sys\n{preparation}\nfrom pyschema.__main__ import run\nrun()"
    words = ["encode", "-I", "vendor", "s.fbs", "t.json", "-o", "t.bin"]
    return subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)


@pytest.mark.posix("needs signals and a POSIX shell")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_the_old_file_and_no_other(name):
    number = getattr(signal, name).value
    Path("t.bin").write_bytes(b"old")
    before = sorted(os.listdir())
    listen = f"import signal; signal.signal({number}, signal.SIG_DFL)"
    done = run_with(f"{listen}; os.fsync = lambda _: signal.raise_signal({number})")
    assert (done.returncode, done.stderr) == (128 + number, "")
    assert (sorted(os.listdir()), Path("t.bin").read_bytes()) == (before, b"old")


@pytest.mark.posix("needs signals and a POSIX shell")
def test_ctrl_c_is_quiet_while_the_program_loads():
    listen = "import signal; signal.signal(2, signal.default_int_handler)"
    hook = "lambda event, args: event == 'import' and args[0] == 'click' and signal.raise_signal(2)"
    done = run_with(f"{listen}; sys.addaudithook({hook})")
    assert (done.returncode, done.stderr) == (130, "")


@pytest.mark.posix("needs signals and a POSIX shell")
def test_parallel_runs_of_generate_share_a_folder():
    names = [f"s{number}.fbs" for number in range(4)]
    write_files(Path(), {name: f"table T{name[1]} {{ a: int; }}" for name in names})
    runs = [subprocess.Popen([*PYSCHEMA, "generate", name, "-o", "a/b", "--lang", "cpp"]) for name in names]
    assert [run.wait() for run in runs] == [0] * len(names)
    listed = Path("a/b/.pyschema-cpp.json").read_text()
    assert [name for name in names if name not in listed] == []


def test_a_generate_that_fails_leaves_no_folder():
    Path("u.fbs").write_text("table A {} union U { A } table T { v: [U]; }")
    assert run_cli("generate", "u.fbs", "-o", "a/b", "--lang", "go").exit_code == 2
    assert not Path("a").exists()
