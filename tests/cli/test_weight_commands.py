"""split, merge, convert, replace and upgrade."""

import io
import sys

import pytest

from pyschema.cli import _writing
from tests.support import run_cli
from tests.support.weights import SAMPLES, stored

MLP = SAMPLES / "mlp.pte"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_model_gets_new_weights_through_all_five_commands():
    retrained = SAMPLES / "mlp_retrained_external.ptd"
    for *arguments, said in [
        ("upgrade", SAMPLES / "v0_2_mlp_constant_buffer.pte", "-o", "my model.pte", "today's layout"),
        ("convert", SAMPLES / "mlp_external.ptd", "old.safetensors", "4 keys"),
        ("convert", retrained, "new.NPZ", "4 keys"),
        (
            "split",
            "my model.pte",
            "-o",
            "lean.pte",
            "--data",
            "w.ptd",
            "--names",
            "old.safetensors",
            "named 4",
        ),
        ("replace", "w.ptd", "--with", "new.NPZ", "-o", "w.ptd", "4 keys replaced"),
        ("merge", "lean.pte", "w.ptd", "-o", "new.pte", "4 keys merged"),
    ]:
        result = run_cli(*arguments)
        assert (result.exit_code, result.stdout) == (0, ""), result.stderr
        assert said in result.stderr
    assert stored("new.pte") == stored(SAMPLES / "mlp_external.pte", [retrained])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["split", "missing.pte", "-o", "a", "--data", "b"], "missing.pte: No such file"),
        (["split", SAMPLES / "mlp_external.ptd", "-o", "a", "--data", "b"], "found a data file"),
        (["split", MLP, "-o", "a", "--data", "b.Safetensors"], "pyschema convert"),
        (["merge", MLP, MLP, "-o", "a"], "expected a data file"),
        (["convert", SAMPLES / "tensors_and_blobs.ptd", "a.safetensors"], "tokenizer.json"),
        (["replace", MLP, "--with", SAMPLES / "mlp_external.ptd", "-o", "a"], "forward.value_0"),
        (["upgrade", SAMPLES / "mlp_profile.etdp", "-o", "a"], "found a trace"),
    ],
    ids=range(7),
)
def test_bad_input_exits_2_and_writes_nothing(arguments, message, tmp_path):
    result = run_cli(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


def test_long_work_draws_a_bar_only_on_a_terminal(monkeypatch):
    monkeypatch.setattr(_writing, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    with _writing.progress_bar("Working") as progress:
        assert progress is None
    screen.isatty = lambda: True
    with _writing.progress_bar("Working") as progress:
        progress(1000, 2000)
    assert "Working" in screen.getvalue()
