"""Logs into Arrow and back, against pyarrow's own ways; and the memory that a long log takes."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyschema
from scripts.bench.measure import Row, have, python, timed

_SCHEMA = """
enum Side : byte { Buy, Sell }
struct Quote { bid: double; ask: double; }
table Fill { price: double; quantity: uint; venue: string; }
table Flat { id: ulong; time: long; symbol: string; side: Side; price: double; quantity: uint; open: bool; }
table Nested { id: ulong; symbol: string; px: Quote; fills: [Fill]; levels: [int]; }
"""
_COUNT, _LONG_COUNT = 200_000, 10_000_000
_MOST_MEMORY = 500e6
_PEAK = """
import re, sys
from pyschema.cli import main
main(sys.argv[1:], standalone_mode=False)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def _flat(n: int) -> dict[str, object]:
    return {
        "id": n,
        "time": 1_700_000_000_000 + n,
        "symbol": f"SYM{n % 500}",
        "side": ("Buy", "Sell")[n % 2],
        "price": 100 + n % 997 / 100,
        "quantity": n % 1000,
        "open": n % 3 == 0,
    }


def _nested(n: int) -> dict[str, object]:
    price = 100 + n % 997 / 100
    return {
        "id": n,
        "symbol": f"SYM{n % 500}",
        "px": {"bid": price, "ask": price + 0.25},
        "fills": [{"price": price, "quantity": 10 + fill, "venue": "XNAS"} for fill in range(n % 4)],
        "levels": list(range(n % 6)),
    }


def rows() -> Iterator[Row]:
    if not have("pyarrow"):
        return
    import pyarrow.json

    one_thread = pyarrow.json.ReadOptions(use_threads=False)
    with tempfile.TemporaryDirectory() as folder:
        schema, log, lines = (Path(folder, name) for name in ("ticks.fbs", "ticks.log", "ticks.jsonl"))
        schema.write_text(_SCHEMA)
        mirror = pyschema.load(schema)
        for name, make in (("Nested", _nested), ("Flat", _flat)):
            root, records = mirror[name], list(map(make, range(_COUNT)))
            log.write_bytes(
                b"".join(root.from_dict(record).to_bytes(size_prefixed=True) for record in records)
            )
            lines.write_text("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))
            del records
            peer = partial(pyarrow.json.read_json, lines, one_thread)
            ours, theirs = timed(partial(_read, log, root), peer)
            yield Row(f"`to_arrow`, {_COUNT:,} {name.lower()} messages", "pyarrow.json", ours, theirs, 1.5)
            table = pyschema.to_arrow(log, root).read_all()
            ours, theirs = timed(partial(_make_values, table, root), table.to_pylist, rounds=3)
            yield Row(f"`from_arrow`, {_COUNT:,} {name.lower()} rows", "to_pylist", ours, theirs, 0.5)
        if sys.platform == "linux":
            yield _long_log(schema, log)


def _read(log: Path, root: Any) -> None:
    assert len(pyschema.to_arrow(log, root).read_all()) == _COUNT


def _make_values(table: object, root: Any) -> None:
    assert len(list(pyschema.from_arrow(table, root))) == _COUNT


def _long_log(schema: Path, log: Path) -> Row:
    import pyarrow.parquet

    part, output = log.read_bytes(), log.with_suffix(".parquet")
    with log.open("wb") as stream:
        stream.writelines([part] * (_LONG_COUNT // _COUNT))
    peak = python("-c", _PEAK, "decode", schema, log, "--root-type", "Flat", "--size-prefixed", "-o", output)
    assert pyarrow.parquet.read_metadata(output).num_rows == _LONG_COUNT
    work = f"peak memory of `decode`, {_LONG_COUNT:,} messages to Parquet"
    return Row(work, "the limit", 1024 * int(peak), _MOST_MEMORY, 1.0, "B")
