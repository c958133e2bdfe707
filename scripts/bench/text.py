"""to_json and from_json against dataclasses-json's mixin, and `decode` and `encode` against flatc."""

from __future__ import annotations

import dataclasses
import inspect
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from dataclasses_json import DataClassJsonMixin, config

import pyschema.schema
from pyschema.flatc import find_flatc
from pyschema.schema import Program
from scripts.bench import peers
from scripts.bench.measure import CORPUS, ROOT, Row, have, python, timed

MIXIN = "dataclasses-json's mixin"
FIRST_RELEASE = "f2029f8"

_TIME_JSON = """
import sys
sys.path[:0] = sys.argv[1:3]
from pyschema.schema import Program
from scripts.bench.measure import timed

value = Program.from_bytes(open(sys.argv[3], "rb").read())
data, text = value.to_dict(), value.to_json()
print(*timed(value.to_dict, lambda: Program.from_dict(data), value.to_json, lambda: Program.from_json(text)))
"""


def rows() -> Iterator[Row]:
    if have(CORPUS):
        yield from _mixin_rows(CORPUS / "executorch" / "transformer_small.pte")
        yield from _release_rows(CORPUS / "executorch" / "transformer_small.pte")
        yield from _command_rows(
            ROOT / "schema" / "program.fbs", CORPUS / "executorch" / "transformer_large.pte"
        )
    yield from _command_rows(*_bulk_file())


def _mirror_with_mixin() -> ModuleType:
    """The source of `pyschema.schema`, with the mixin as the base of its tables."""
    module = sys.modules["_with_mixin"] = ModuleType("_with_mixin")
    vars(module).update(__package__="pyschema", DataClassJsonMixin=DataClassJsonMixin)
    exec(inspect.getsource(pyschema.schema).replace("(Table):", "(DataClassJsonMixin):"), vars(module))
    return module


def _copy(value: Any, module: ModuleType) -> Any:
    if dataclasses.is_dataclass(value):
        fields = {
            field.name: _copy(getattr(value, field.name), module) for field in dataclasses.fields(value)
        }
        return getattr(module, type(value).__name__)(**fields)
    return [_copy(item, module) for item in value] if isinstance(value, list) else value


def _tell_unions_apart(module: ModuleType) -> None:
    """Give the mixin a tag for each union value, which it needs in order to read back what it wrote."""
    metadata = config(
        encoder=lambda value: [type(value).__name__, value.to_dict()],
        decoder=lambda pair: getattr(module, pair[0]).from_dict(pair[1]),
    )
    for cls, name in ((module.EValue, "val"), (module.Instruction, "instr_args")):
        cls.__dataclass_fields__[name].metadata = metadata


def _mixin_rows(path: Path) -> Iterator[Row]:
    ours, module = Program.from_bytes(path.read_bytes()), _mirror_with_mixin()
    theirs, read = _copy(ours, module), partial(Program.from_json, ours.to_json())
    our_time, their_time = timed(ours.to_json, theirs.to_json)
    yield Row(f"to_json, {path.name}", MIXIN, our_time, their_time, 15)

    # As it comes, the mixin takes each union value for the first member that fits, and skips most fields.
    our_time, their_time = timed(read, partial(theirs.from_json, theirs.to_json()))
    yield Row(f"from_json, {path.name}", f"{MIXIN}, which misreads unions", our_time, their_time, 50)

    _tell_unions_apart(module)
    assert theirs.from_json(theirs.to_json()) == theirs
    our_time, their_time = timed(read, partial(theirs.from_json, theirs.to_json()))
    yield Row(f"from_json, {path.name}", f"{MIXIN}, given union tags", our_time, their_time, 50)


def _release_rows(path: Path) -> Iterator[Row]:
    """Two versions cannot share a process, so processes take turns, and the quickest of each counts."""
    archive = subprocess.run(["git", "archive", FIRST_RELEASE, "pyschema"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        print(f"left out: the rows that need commit {FIRST_RELEASE}", file=sys.stderr)
        return
    released = peers.scratch() / "released"
    released.mkdir()
    subprocess.run(["tar", "-x", "-C", released], input=archive.stdout, check=True)
    runs = [
        [python("-c", _TIME_JSON, tree, ROOT, path).split() for tree in (ROOT, released)] for _ in range(3)
    ]
    for index, name in enumerate(("to_dict", "from_dict", "to_json", "from_json")):
        ours, theirs = (min(float(run[side][index]) for run in runs) for side in (0, 1))
        yield Row(f"{name}, {path.name}", "pyschema 0.1.0", ours, theirs, 2)


def _bulk_file() -> tuple[Path, Path]:
    schema, path = peers.scratch() / "bulk.fbs", peers.scratch() / "bytes_and_floats.bin"
    schema.write_text("table Bulk { raw: [ubyte]; weights: [float]; } root_type Bulk;", "utf-8")
    random = np.random.default_rng(0)
    bulk = pyschema.load(schema).root(random.bytes(4 << 20), random.standard_normal(1 << 20, np.float32))
    path.write_bytes(bulk.to_bytes())
    return schema, path


def _command_rows(schema: Path, path: Path) -> Iterator[Row]:
    folder = peers.scratch()
    text, flatc = folder / "ours.json", [find_flatc(), "--no-warnings", "-o", folder]
    commands = {
        "decode": ((path, "-o", text), ["--json", "--strict-json", "--raw-binary", schema, "--", path]),
        "encode": ((text, "-o", folder / "ours.out", "--drop-trailing"), ["--binary", schema, text]),
    }
    for name, (ours, theirs) in commands.items():
        our_time, their_time, start = timed(
            partial(python, "-m", "pyschema", name, schema, *ours),
            partial(subprocess.run, list(map(str, [*flatc, *theirs])), check=True),
            partial(python, "-c", "pass"),
            rounds=5,
            wall=True,
        )
        work = f"`pyschema {name}` less Python's start, {path.name}"
        yield Row(work, "flatc (C++)", our_time - start, their_time, 1 / 3)
