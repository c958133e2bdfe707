import subprocess
import sys
from unittest import mock

import pytest

from pyschema.cli import COMMANDS
from pyschema.schema import Buffer, Program
from tests.support import ROOT, run_cli


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(name):
    result = run_cli(name, "--help")
    assert result.exit_code == 0
    assert f"pyschema {name}" in result.stdout.partition("\n")[2]


def test_the_list_of_commands_is_not_cut_short():
    assert "..." not in run_cli("--help").stdout.partition("Commands:")[2]


def test_version():
    assert run_cli("--version").stdout.startswith("pyschema, version 0.")


def test_ctrl_c_is_quiet():
    with mock.patch("pyschema.cli.weights.convert.callback", side_effect=KeyboardInterrupt):
        result = run_cli("convert", ROOT / "tests/data/executorch/mlp_external.ptd", "out.npz")
    assert (result.exit_code, result.stderr) == (130, "")


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "big.pte").write_bytes(Program(constant_buffer=[Buffer(bytes(500_000))]).to_bytes())
    command = [sys.executable, "-m", "pyschema", "decode", ROOT / "schema/program.fbs", tmp_path / "big.pte"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_file_name_cannot_drive_the_terminal():
    result = run_cli("inspect", "no\x1b[2Jfile.pte")
    assert result.exit_code == 2
    assert "\x1b" not in result.stderr
    assert "file.pte" in result.stderr
