"""to_json and from_json against msgspec and dataclasses-json, and `decode` and `encode` against flatc."""

from __future__ import annotations

import dataclasses
import inspect
import random
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from string import ascii_lowercase
from types import ModuleType
from typing import Any

import numpy as np
from dataclasses_json import DataClassJsonMixin, config

import pyschema.schema
from pyschema.flatc import find_flatc
from pyschema.runtime.mirror.classes import reference_to
from pyschema.schema import Double, Program
from scripts.bench import peers
from scripts.bench.measure import CORPUS, ROOT, Row, have, python, timed

MIXIN = "dataclasses-json's mixin"
FIRST_RELEASE = "f2029f8"
SAMPLES = Path(__file__).with_name("samples.fbs")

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
    if have("msgspec_serde"):
        for name, schema, value in _samples():
            yield from _serde_rows(name, schema, value)
        yield from map(_doubles_row, (2000, 200_000))
    if have(CORPUS):
        yield from _mixin_rows(CORPUS / "executorch" / "transformer_small.pte")
        yield from _release_rows(CORPUS / "executorch" / "transformer_small.pte")
        yield from _command_rows(
            ROOT / "schema" / "program.fbs", CORPUS / "executorch" / "transformer_large.pte"
        )
    yield from _command_rows(*_bulk_file())


def _samples() -> Iterator[tuple[str, Path, Any]]:
    mirror, rng = pyschema.load(SAMPLES), random.Random(1)
    batch, side, point = (mirror[f"samples.{name}"] for name in ("Batch", "Side", "Point"))

    def order(letters: str) -> Any:
        names = ["".join(rng.choices(letters, k=rng.randint(3, 14))) for _ in range(2)]
        fills = [rng.randrange(1000) for _ in range(3)]
        return mirror["samples.Order"](rng.getrandbits(60), *names, side(1), rng.random(), 300, fills)

    for count in (10, 10_000):
        plain, accented = ([order(ascii_lowercase + more) for _ in range(count)] for more in ("", "é"))
        yield f"{count:,} messages", SAMPLES, batch(orders=plain)
        yield f"{count:,} messages, some names not ASCII", SAMPLES, batch(orders=accented)
        words = ["".join(rng.choices("日本語の文字", k=8)) for _ in range(count)]
        yield f"{count:,} strings, none ASCII", SAMPLES, batch(words=words)
        points = [point(rng.random(), rng.random(), rng.random()) for _ in range(count)]
        yield f"{count:,} structs of floats", SAMPLES, batch(points=points)
    for name in ("mlp.pte", "transformer_small.pte") if have(CORPUS) else ():
        program = Program.from_bytes((CORPUS / "executorch" / name).read_bytes())
        for value in program.execution_plan[0].values:
            if isinstance(value.val, Double):  # The peer cannot read its own JSON for an infinity.
                value.val.double_val = max(value.val.double_val, -1e30)
        yield f"{name}, which has many unions", ROOT / "schema" / "program.fbs", program


def _serde_rows(name: str, schema: Path, value: Any) -> Iterator[Row]:
    from msgspec_serde import json

    serde, data = (
        peers.msgspec_serde(schema, reference_to(type(value)).name),
        value.to_bytes(drop_trailing=True),
    )
    assert serde is not None
    ours, theirs = type(value).from_bytes(data), serde.decode(data)
    our_time, their_time = timed(ours.to_json, partial(json.Encoder().encode, theirs))
    yield Row(f"to_json, {name}", serde.name, our_time, their_time, 1)
    read = partial(json.Decoder(type(theirs)).decode, json.encode(theirs))
    our_time, their_time = timed(partial(ours.from_json, ours.to_json()), read)
    yield Row(f"from_json, {name}", serde.name, our_time, their_time, 1)


def _doubles_row(count: int) -> Row:
    import msgspec

    schema = peers.scratch() / "doubles.fbs"
    schema.write_text("table Doubles { values: [double]; } root_type Doubles;", "utf-8")
    cls = pyschema.load(schema).root
    text = cls(np.random.default_rng(0).standard_normal(count).tolist()).to_json()
    decoder = msgspec.json.Decoder(msgspec.defstruct("Doubles", [("values", list[float])]))
    ours, theirs = timed(partial(cls.from_json, text), partial(decoder.decode, text))
    return Row(f"from_json, {count:,} doubles", "msgspec.json", ours, theirs, 0.35)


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
