"""A closed file is unmapped at once, without the garbage collector: Windows cannot write to a mapped one."""

import gc
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from pyschema import Error, executorch
from tests.support.damage import write_unchecked
from tests.support.weights import SAMPLES

MAPS = Path("/proc/self/maps")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture
def is_mapped(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    gc.disable()
    yield lambda: str(tmp_path) in MAPS.read_text()
    gc.enable()


def test_a_program_and_its_data(is_mapped):
    with executorch.open_program("mlp_external.pte", "mlp_external.ptd") as pte:
        pte.save("copy.pte")
        assert pte.constants() and pte.named_data and is_mapped()
    assert not is_mapped()


def test_a_data_file_stays_mapped_only_for_an_array_that_was_taken(is_mapped):
    with executorch.open_data("mlp_external.ptd") as data:
        executorch.save_data("copy.ptd", data)
        bias = data["fc1.bias"]
    assert is_mapped() and bias.any()
    del bias
    assert not is_mapped()


def test_a_trace(is_mapped):
    with executorch.open_etdump("mlp_debug.etdp", "mlp_debug.debug.bin") as trace:
        event = trace.runs[-1].debug_events[0]
        assert event.value.size and is_mapped()
    assert not is_mapped()
    with pytest.raises(Error, match="is closed"):
        _ = event.value


@pytest.mark.parametrize("suffix", ["ptd", "npz", "safetensors"])
def test_jobs_leave_no_checkpoint_mapped(is_mapped, suffix):
    checkpoint = f"weights.{suffix}"
    for job in (
        lambda: executorch.convert("mlp_external.ptd", checkpoint),
        lambda: executorch.replace_weights("mlp_external.ptd", checkpoint, "new.ptd"),
        lambda: executorch.diff_files("mlp_external.ptd", checkpoint),
        lambda: executorch.split("mlp.pte", "out.pte", "out.ptd"),
        lambda: executorch.merge("out.pte", ["out.ptd"], "merged.pte"),
        lambda: executorch.verify_file("out.pte", ["out.ptd"]),
        lambda: executorch.inspect_file("merged.pte"),
    ):
        _result = job()
        assert not is_mapped()


def test_a_diff_that_fails_half_way(is_mapped):
    with executorch.open_program(SAMPLES / "mlp.pte") as pte:
        tensors = (value.val for value in pte.method().values)
        next(tensor for tensor in tensors if getattr(tensor, "data_buffer_idx", 0)).data_buffer_idx = 99
        write_unchecked(pte, pte.program, Path("damaged.pte"))
    with suppress(Error):
        executorch.diff_files("mlp.pte", "damaged.pte")
        pytest.fail("the damage went unnoticed")
    assert not is_mapped()
