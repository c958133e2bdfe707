"""Print one Markdown table of every benchmark, or of the modules named: `make bench ARGS=binary`."""

from __future__ import annotations

import platform
import sys
from importlib import import_module

from scripts.bench.measure import Row

MODULES = ("binary", "text", "data_files", "processes")


def _duration(seconds: float) -> str:
    scale, unit = next(
        pair for pair in ((1, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")) if seconds * pair[0] >= 1
    )
    return f"{_rounded(seconds * scale)} {unit}"


def _rounded(number: float) -> str:
    return f"{number:.0f}" if number >= 10 else f"{number:.1f}" if number >= 2.5 else f"{number:.2f}"


def _line(row: Row) -> str:
    ratio = row.theirs / row.ours
    target = "" if row.target is None else f"{row.target:.3g}x" + (" (short)" if ratio < row.target else "")
    cells = [row.work, _duration(row.ours), row.peer, _duration(row.theirs), f"{_rounded(ratio)}x", target]
    return f"| {' | '.join(cells)} |"


def main(names: list[str]) -> None:
    if not set(names) <= set(MODULES):
        sys.exit(f"choose from: {' '.join(MODULES)}")
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}\n")
    print(
        "| Work | pyschema | Peer | Peer's time | Speed-up | Target |\n| --- | --: | --- | --: | --: | --: |"
    )
    for name in names or MODULES:
        for row in import_module(f"scripts.bench.{name}").rows():
            print(_line(row), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
