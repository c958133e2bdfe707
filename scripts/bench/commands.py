"""Each command as a process, on a large input beside a small one."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scripts.bench import peers
from scripts.bench.measure import CORPUS, ROOT, Row, have, timed

_PROGRAM_COMMANDS = [
    "decode {schema} {pte} -o {out}.json",
    "encode {schema} {out}.json -o {out}.bin --drop-trailing",
    "inspect {pte}",
    "inspect --json {pte}",
    "inspect --html {out}.html {pte}",
    "verify {pte}",
    "diff {pte} {pte}",
    "ops {pte}",
    "split {pte} -o {out}.pte --data {out}.ptd",
    "merge {out}.pte {out}.ptd -o {out}.merged.pte",
    "replace {pte} --with {out}.ptd -o {out}.new.pte",
    "convert {out}.ptd {out}.safetensors",
    "upgrade {pte} -o {out}.new.pte",
]
_SCHEMA_COMMANDS = [
    "generate {schema} -o {out}",
    "check {schema} --mirror {out}/{stem}.py",
    "breaking {schema} {schema}",
]


def _run(command: str, **names: str | Path) -> None:
    words = [word.format(**names) for word in command.split()]
    subprocess.run([sys.executable, "-m", "pyschema", *words], check=True, capture_output=True)


def _row(command: str, large: Path, small: Path, role: str, **names: Path) -> Row:
    calls = [
        partial(
            _run, command, out=peers.scratch() / f"out_{path.stem}", stem=path.stem, **{role: path}, **names
        )
        for path in (large, small)
    ]
    on_large, on_small = timed(*calls, rounds=3, wall=True)
    name = " ".join(word for word in command.split()[:2] if "{" not in word)
    return Row(
        f"`pyschema {name}`, {large.parent.name}/{large.name}",
        f"the same on {small.name}",
        on_large,
        on_small,
    )


def rows() -> Iterator[Row]:
    if not have(CORPUS):
        return
    for command in _SCHEMA_COMMANDS:
        yield _row(command, CORPUS / "schemas/tflite/schema.fbs", ROOT / "schema/flat_tensor.fbs", "schema")
    large, small = CORPUS / "executorch/transformer_large.pte", CORPUS / "executorch/mlp.pte"
    for command in _PROGRAM_COMMANDS:
        yield _row(command, large, small, "pte", schema=ROOT / "schema/program.fbs")
