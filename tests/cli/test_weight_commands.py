"""split, merge, convert, replace and upgrade."""

import io
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from pyschema.cli import _writing
from pyschema.executorch import open_data, save_data
from tests.support import run_cli
from tests.support.payloads import delegated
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


@pytest.mark.parametrize(
    "words",
    [
        "w.ptd --with 1.npz --with 2.npz -o w.ptd",
        "w.ptd --with 1.npz 2.npz -o w.ptd",
        "-o w.ptd --with=1.npz 2.npz w.ptd",
        "--cast --with 1.npz 2.npz -o w.ptd -- w.ptd",
        "w.ptd --with . -ow.ptd",
    ],
)
def test_every_file_of_new_weights_is_applied(words):
    save_data("w.ptd", {"a": np.zeros(2), "b": np.zeros(3)})
    np.savez("1.npz", a=np.ones(2))
    np.savez("2.npz", b=np.ones(3))
    result = run_cli("replace", *words.split())
    assert result.exit_code == 0, result.stderr
    assert [array.sum() for array in open_data("w.ptd").values()] == [2, 3]


def test_a_delegated_program_is_retrained_in_place():
    old, new = SAMPLES / "tied_old.safetensors", SAMPLES / "tied_new.safetensors"
    words = "-o", "m.pte", "--data", "m.ptd", "--names", old
    assert run_cli("split", SAMPLES / "tied_xnnpack.pte", *words).exit_code == 0
    result = run_cli("replace", "m.pte", *words, "--with", new, "--data-output", "m.ptd")
    assert result.stderr == "wrote m.pte and m.ptd, with 1 key replaced\n"
    assert [bytes(each) for each in open_data("m.ptd").values()] == [
        load_file(new)["tok.weight"].tobytes()
    ] * 2


def test_split_sends_keys_elsewhere():
    names = SAMPLES / "mlp_external.ptd"
    result = run_cli(
        "split", "--names", names, MLP, "-o", "m.pte", "--data", "a.ptd", "--send", "fc2*", "b.ptd"
    )
    assert "a.ptd (2 keys) and b.ptd (2 keys)" in result.stderr


def test_merge_says_which_backends_keys_were_not_checked():
    result = run_cli(
        "merge", delegated("m.pte", "SomeBackend", b"?"), SAMPLES / "mlp_external.ptd", "-o", "m.pte"
    )
    assert "the keys that SomeBackend needs were not checked (unknown backend)" in result.stderr
