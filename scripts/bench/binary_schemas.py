"""Reading a binary schema, beside reading the same schema as text."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pyschema.idl import parse_schema
from pyschema.idl.binary.writer import write_binary
from scripts.bench import peers
from scripts.bench.measure import ROOT, Row, timed


def rows() -> Iterator[Row]:
    for name in ("flat_tensor", "xnnpack"):
        text, binary = ROOT / "schema" / f"{name}.fbs", peers.scratch() / f"{name}.bfbs"
        binary.write_bytes(write_binary(parse_schema(text)))
        times = timed(partial(parse_schema, binary), partial(parse_schema, text))
        yield Row(f"read {binary.name}", f"reading {text.name}", times[0], times[1])
