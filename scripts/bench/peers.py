"""Other ways between Python objects and FlatBuffers, each generated for a schema on demand."""

from __future__ import annotations

import atexit
import builtins
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import flatbuffers

from pyschema.flatc import find_flatc, run_flatc
from pyschema.idl import parse_schema


class Codec(NamedTuple):
    name: str
    decode: Callable[[bytes], Any]
    encode: Callable[[Any], object]


@cache
def scratch() -> Path:
    """A folder on the import path that goes when the run ends."""
    folder = Path(tempfile.mkdtemp(prefix="pyschema-bench-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    sys.path.insert(0, str(folder))
    return folder


def _includes(include: tuple[Path, ...]) -> list[str]:
    return [word for folder in include for word in ("-I", str(folder))]


@cache
def flatc_module(schema: Path, root: str, include: tuple[Path, ...] = ()) -> Any:
    """flatc's Python module for the root table."""
    flags = ["--python", "--gen-object-api", "-o", str(scratch())]
    run_flatc([*flags, *_includes(include), *(file.path for file in parse_schema(schema, include).files)])
    # Its output for a table that holds its own kind uses the namespace without importing it.
    package = root.partition(".")[0]
    setattr(builtins, package, import_module(package))
    return import_module(root)


def object_api(schema: Path, root: str, include: tuple[Path, ...] = ()) -> Codec:
    cls = getattr(flatc_module(schema, root, include), root.rpartition(".")[2] + "T")

    def encode(value: Any) -> object:
        builder = flatbuffers.Builder(1024)
        builder.Finish(value.Pack(builder))
        return builder.Output()

    return Codec("flatc's object API", lambda data: cls.InitFromPackedBuf(data, 0), encode)


@cache
def msgspec_serde(schema: Path, root: str, include: tuple[Path, ...] = ()) -> Codec | None:
    """None where it cannot handle the schema."""
    from msgspec_serde import flatbuffer

    # Its output for a field called `overload` hides typing's. Names are not on the wire.
    sources = Path(tempfile.mkdtemp(dir=scratch()))
    for path in (Path(file.path) for file in parse_schema(schema, include).files):
        (sources / path.name).write_bytes(re.sub(rb"\boverload *:", b"overload_name:", path.read_bytes()))
    package = f"serde_{sources.name}"
    program = Path(sys.executable).with_name("msgspec_flatc")
    options: list[str | Path] = ["-o", scratch(), "--package", package, "--flatc", find_flatc()]
    if subprocess.run([program, "generate", *sources.iterdir(), *options], capture_output=True).returncode:
        return None
    name = root.rpartition(".")[2]
    home = next(p for p in (scratch() / package).rglob("*.py") if f"\nclass {name}(" in p.read_text("utf-8"))
    cls = getattr(import_module(".".join(home.relative_to(scratch()).with_suffix("").parts)), name)
    return Codec("msgspec-serde", lambda data: flatbuffer.decode(data, type=cls), flatbuffer.encode)


def executorch_serializer() -> Codec:
    from executorch.exir._serialize._program import deserialize_pte_binary, serialize_pte_binary

    return Codec("ExecuTorch's serializer", deserialize_pte_binary, serialize_pte_binary)
