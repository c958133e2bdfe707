"""No error advises an option that its command lacks. `run_cli` checks that of every error in every test."""

from pathlib import Path

import numpy as np
import pytest

from pyschema.cli.weights import merge
from pyschema.executorch import ProgramBuilder
from tests.support import foreign_options, load_text, run_cli
from tests.support.weights import SAMPLES


def write_newer_program(path):
    """A program with a named constant, and with a value of a kind that the schema lacks."""
    builder = ProgramBuilder()
    method = builder.method("newer")
    method.output(method.constant(np.ones(2, "f"), "w"))
    method.add(0)
    builder.save(path)
    tags = load_text(
        "table Value { tag: ubyte; } table Plan { a: uint; b: uint; values: [Value]; }"
        "table Program { version: uint; plans: [Plan]; } root_type Program;"
    )
    data = bytearray(Path(path).read_bytes())
    tags.root.view(data, writable=True).plans[0].values[1].tag = 99
    Path(path).write_bytes(data)


def test_foreign_options_are_found():
    errors = "pass drop_unknown=True or --cast, not --output; or run `pyschema split --data`"
    assert foreign_options(merge, [], errors) == ["drop_unknown=True", "--cast"]


@pytest.mark.parametrize(
    "words",
    [
        ["edit", "newer.pte", "--strip"],
        ["edit", SAMPLES / "mlp.pte", "--add", "newer.pte"],
        ["merge", "newer.pte", SAMPLES / "mlp_external.ptd"],
        ["split", "newer.pte", "--data", "out.ptd"],
        ["replace", "newer.pte", "--with", "new.npz"],
    ],
)
def test_a_program_of_a_newer_schema(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_newer_program("newer.pte")
    np.savez("new.npz", w=np.zeros(2, "f"))
    result = run_cli(*words, "-o", "out.pte")
    assert result.exit_code == 2 and "upgrade pyschema" in result.stderr
