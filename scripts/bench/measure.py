"""Timing, and the inputs that the benchmarks share."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
CORPUS = Path(os.environ.get("PYSCHEMA_CORPUS") or ROOT.parent / "shared" / "corpus")

_SHORTEST_ROUND = 0.05


class Row(NamedTuple):
    """One line of the table. Times are seconds per call."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: float | None = None
    """The speed-up that the project aims at."""
    unit: str = "s"
    """Or "B", for a row of memory."""


def timed(*calls: Callable[[], object], rounds: int = 7, wall: bool = False) -> list[float]:
    """The median time of each call, in CPU seconds unless `wall`. Freeing its result is part of it.

    The calls take turns, so that a change in the machine's speed hits all of them alike.
    """
    clock = time.perf_counter if wall else time.process_time

    def run(call: Callable[[], object], repeats: int) -> float:
        start = clock()
        for _ in range(repeats):
            call()
        return (clock() - start) / repeats

    counts = []
    for call in calls:
        count = 1
        if run(call, 1) < 1:  # This first call also warms up.
            while run(call, count) * count < _SHORTEST_ROUND:
                count *= 2
        counts.append(count)
    times = [[run(call, count) for call, count in zip(calls, counts, strict=True)] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def python(*arguments: object) -> str:
    """Run a fresh interpreter, and return what it prints."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def have(thing: str | Path) -> bool:
    """Whether a module or file is there. If not, say that its rows are left out."""
    found = thing.exists() if isinstance(thing, Path) else find_spec(thing) is not None
    if not found:
        print(f"left out: the rows that need {thing}", file=sys.stderr)
    return found
