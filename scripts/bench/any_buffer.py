"""How the cost of `verify`, `inspect` and `diff` with `--schema` grows with the number of tables."""

from __future__ import annotations

import contextlib
import io
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyschema
from pyschema.cli import main
from scripts.bench.measure import Row, timed

_SCHEMA = """
table Item { name: string (key); count: int; shape: [int]; scale: float; }
table Store { items: [Item]; }
root_type Store;
"""
_FEW, _MANY = 10_000, 100_000


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        schema = Path(folder, "store.fbs")
        schema.write_text(_SCHEMA)
        pairs = [[_write_store(schema, count, scale) for scale in (1, 2)] for count in (_MANY, _FEW)]
        for command, inputs in (("verify", 1), ("inspect", 1), ("diff", 2)):
            many, few = timed(*(partial(_run, command, schema, pair[:inputs]) for pair in pairs), rounds=3)
            yield Row(f"`{command} --schema`, {_MANY:,} tables", f"10 times {_FEW:,} tables", many, 10 * few)


def _write_store(schema: Path, count: int, last_scale: float) -> Path:
    mirror = pyschema.load(schema)
    items = [mirror["Item"](f"item {number:06}", number, [number, 3], 0.5) for number in range(count)]
    items[-1].scale = last_scale
    path = schema.with_name(f"{count}-{last_scale}.bin")
    path.write_bytes(mirror.root(items).to_bytes())
    return path


def _run(command: str, schema: Path, files: list[Path]) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        status = main([command, *map(str, files), "--schema", str(schema)], standalone_mode=False)
    assert bool(status) == (command == "diff")
