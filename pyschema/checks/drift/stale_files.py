"""Generated files that are not what generating again would write."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from pathlib import Path

from pyschema.checks.findings import Finding, Rule, shown
from pyschema.errors import Position
from pyschema.project.output import Plan, as_written

GENERATED_STALE = Rule(
    "generated-stale", "drift", "Run `{regenerate}`, and commit what it writes.", is_waivable=False
)
"""A generated file is not what generating again would write."""


def stale_files(plan: Plan, origins: Mapping[Path, Position] = {}) -> Iterator[Finding]:
    """A finding for each file that is missing, outdated or left over. `origins` gives each file's schema."""
    for path in plan.outdated():
        if path.suffix == ".pyi" and not path.exists():
            continue  # A mirror is whole without its stub.
        line, what = 0, "is missing"
        if path.is_file():
            both = (as_written(content).split(b"\n") for content in (path.read_bytes(), plan.files[path]))
            line, (has, wanted) = next(
                (n, pair) for n, pair in enumerate(zip_longest(*both), 1) if len({*pair}) > 1
            )
            what = f"has {_quoted(has)} where generating it gives {_quoted(wanted)}"
        at = Position(str(path), line)
        yield GENERATED_STALE.finding(shown(path), f"{path.name} {what}", at, origins.get(path))
    for path in plan.stale:
        yield GENERATED_STALE.finding(shown(path), f"{path.name} is no longer generated", Position(str(path)))


def _quoted(line: bytes | None) -> str:
    if line is None:
        return "the end of the file"
    text = line.decode(errors="replace")
    return f"`{text if len(text) <= 120 else text[:117] + '...'}`" if text else "an empty line"
