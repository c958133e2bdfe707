"""Helpers for tests of programs and data files."""

import json
from pathlib import Path

import numpy as np

from pyschema.executorch import open_data, open_program
from pyschema.executorch.format.container import DATA_HEADER
from pyschema.executorch.program.tensors import stored_tensors
from tests.support import ROOT

SAMPLES = ROOT / "tests" / "data" / "executorch"


def expected(path):
    """The facts that the corpus records for a file."""
    return json.loads(Path(f"{path}.expected.json").read_text(encoding="utf-8"))


def data_files(path):
    return [path.parent / name for name in expected(path)["data_files"]]


def contents(*paths):
    """Each key of some data files with its layout and bytes."""
    with open_data(*paths) as data:
        return {key: (data.get_tensor_layout(key), bytes(data.get_data(key))) for key in data}


def stored(path, data=()):
    """All the bytes that a program runs with, wherever they are kept."""
    with open_program(path, data) as pte:
        found = {
            (plan, index): bytes(pte.tensor_bytes(each)) for plan, index, each in stored_tensors(pte.program)
        }
        plans = pte.program.execution_plan
        found["payloads"] = [bytes(pte.delegate_payload(each)) for plan in plans for each in plan.delegates]
        named = pte.named_data
        return found | {key: bytes(named[key]) for key in named if named.get_tensor_layout(key) is None}


def write_ptd(path, root, data=b""):
    """Wrap any root table, sound or not, as a data file."""
    flatbuffer = root if isinstance(root, bytes) else root.to_bytes()
    base = -(-(len(flatbuffer) + 48) // 128) * 128
    header = DATA_HEADER.pack(b"FH01", 40, 48, len(flatbuffer), base, len(data)).ljust(48, b"\0")
    start = (int.from_bytes(flatbuffer[:4], "little") + 48).to_bytes(4, "little")
    path.write_bytes((start + flatbuffer[4:8] + header + flatbuffer[8:]).ljust(base, b"\0") + data)
    return path


def assert_same(found, wanted):
    assert (found.dtype.name, found.shape) == (wanted.dtype.name, wanted.shape)
    assert found.tobytes() == np.asarray(wanted, found.dtype).tobytes()
