"""Programs with one field removed or wrong, written without the checks of `save`."""

import copy
import dataclasses
import enum
import json
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pyschema
from pyschema.executorch import ProgramFile
from tests.support import ROOT, need_module
from tests.support.executorch_runtime import load


def write_unchecked(pte, program, path):
    """Write `program` with the segment data of the opened `pte`."""
    flat = program.to_bytes()
    data = bytes(pte.buffer[pte.segment_base :])
    end = len(flat) + 32
    base = -(-end // 128) * 128
    root = struct.pack("<I", int.from_bytes(flat[:4], "little") + 32)
    header = struct.pack("<4sIQQQ", b"eh00", 32, end, base, len(data))
    path.write_bytes((root + flat[4:8] + header + flat[8:]).ljust(base, b"\0") + data)
    return path


def edited(source, path, edit):
    """A copy of a .pte file whose Program has been through `edit`."""
    pte = ProgramFile(source)
    edit(pte.program)
    return write_unchecked(pte, pte.program, path)


def set_field(program, path, value):
    """Assign to a field such as `execution_plan.0.name`."""
    *steps, last = path.split(".")
    for step in steps:
        program = program[int(step)] if step.isdigit() else getattr(program, step)
    if last.isdigit():
        program[int(last)] = value
    else:
        setattr(program, last, value)


def _wrong_values(value):
    if isinstance(value, enum.Enum):
        return [99]
    if isinstance(value, list):
        return [pyschema.absent(), []] if value else [] if pyschema.is_absent(value) else [pyschema.absent()]
    if isinstance(value, bytes):
        return [pyschema.absent(bytes)]
    if isinstance(value, bool | float) or value is None:
        return []
    return [-1, 200, 2**31 - 1] if isinstance(value, int) else [None]


def _fields(value, path="", kind=""):
    """Each field's path, a name that fields of the same meaning share, and its value."""
    if dataclasses.is_dataclass(value):
        stored = getattr(value, "data_buffer_idx", 0) > 0, getattr(value, "allocation_info", None) is None
        for field in dataclasses.fields(value):
            child, name = getattr(value, field.name), f"{kind}/{type(value).__name__}{stored}.{field.name}"
            yield path + field.name, name, child
            yield from _fields(child, f"{path}{field.name}.", name)
    elif isinstance(value, list):
        for number, item in enumerate(value):
            if type(item) is int and (number or len(value) == 1):
                yield f"{path}{number}", f"{kind}[]", item
            yield from _fields(item, f"{path}{number}.", kind)


def damaged_copies(source, folder, seen):
    """Write copies of a program with one fault each, of the kinds not in `seen`. Yields (fault, path)."""
    pte = ProgramFile(source)
    for path, kind, value in _fields(pte.program):
        for wrong in _wrong_values(value):
            shown = "absent" if pyschema.is_absent(wrong) else repr(wrong)
            if (kind, shown) in seen:
                continue
            seen.add((kind, shown))
            program = copy.deepcopy(pte.program)
            set_field(program, path, wrong)
            try:
                yield (
                    f"{path} = {shown}",
                    write_unchecked(pte, program, folder / f"{source.stem}{len(seen)}.pte"),
                )
            except pyschema.EncodeError:
                continue  # The number does not fit the field.


def runtime_outcomes(jobs):
    """For each (pte, ptd, recorded run), whether the real runtime `ran`, `refused` or `crashed`."""
    need_module("executorch")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "jobs.json")
        file.write_text(json.dumps(jobs, default=str))
        subprocess.run([sys.executable, "-m", __name__, file], cwd=ROOT, check=True, capture_output=True)
        return json.loads(file.read_text())


def _outcome(pte, ptd, run):
    """Try one program in a child process, since a crash is among the answers."""
    import resource
    import signal

    import torch

    if child := os.fork():
        return {0: "ran", 1: "refused"}.get(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), "crashed")
    try:
        signal.alarm(20)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))  # A wrong size may ask for any amount.
        inputs = [
            torch.tensor(each["data"], dtype=getattr(torch, each["dtype"])).reshape(each["shape"])
            for each in run["inputs"]
        ]
        load(pte, ptd).run_method(run["method"], inputs)
        os._exit(0)
    finally:
        os._exit(1)


if __name__ == "__main__":
    need_module("executorch.extension.pybindings.portable_lib")
    _file = Path(sys.argv[1])
    _file.write_text(json.dumps([_outcome(*job) for job in json.loads(_file.read_text())]))
