"""Print one Markdown table of every benchmark, or of the modules named: `make bench ARGS=binary`."""

from __future__ import annotations

import platform
import subprocess
import sys
from importlib import import_module

from scripts.bench.measure import ROOT, Row

MODULES = (
    "binary",
    "values",
    "text",
    "flex",
    "bound",
    "binary_schemas",
    "data_files",
    "any_buffer",
    "arrow",
    "processes",
    "commands",
    "gate",
    "delegated",
    "weights",
    "editing",
)


def _amount(number: float, unit: str) -> str:
    prefixes = ((1e6, "M"), (1e3, "k")) * (unit == "B") + ((1, ""), (1e-3, "m"), (1e-6, "µ"), (1e-9, "n"))
    scale, prefix = next(pair for pair in prefixes if number >= pair[0])
    return f"{_rounded(number / scale)} {prefix}{unit}"


def _rounded(number: float) -> str:
    return (
        f"{number:.0f}"
        if number >= 10
        else f"{number:.1f}"
        if number >= 2.5
        else f"{number:.2f}"
        if number >= 0.2
        else f"{number:.3f}"
    )


def _line(row: Row) -> str:
    ratio = row.theirs / row.ours
    target = "" if row.target is None else f"{row.target:.3g}x" + (" (short)" if ratio < row.target else "")
    cells = [
        row.work,
        _amount(row.ours, row.unit),
        row.peer,
        _amount(row.theirs, row.unit),
        f"{_rounded(ratio)}x",
        target,
    ]
    return f"| {' | '.join(cells)} |"


def _print_rows(name: str) -> None:
    for row in import_module(f"scripts.bench.{name}").rows():
        print(_line(row), flush=True)


def main(names: list[str]) -> None:
    if not set(names) <= set(MODULES):
        sys.exit(f"choose from: {' '.join(MODULES)}")
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}\n")
    print("| Work | pyschema | Peer | Peer's figure | Ratio | Target |")
    print("| --- | --: | --- | --: | --: | --: |", flush=True)
    for name in names or MODULES:
        # A process each, so that one module's heap does not slow the next.
        script = f"from scripts.bench.__main__ import _print_rows; _print_rows({name!r})"
        subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
