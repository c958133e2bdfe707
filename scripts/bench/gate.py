"""How the cost of check, breaking, fmt and lint grows: each on a schema, and on one ten times its size.

The target is at most 15 times the cost. The commands run in this process, so that starting Python does not
flatter the ratio, and flatc's and git's time is counted.
"""

from __future__ import annotations

import contextlib
import gc
import itertools
import resource
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from click.testing import CliRunner

from pyschema.cli import main
from scripts.bench.measure import Row

_GROWTH = 10
_MOST_COST = 15
_ROUNDS = 3

_serial = itertools.count()


def _tables(size: int, name: str = "T") -> str:
    """Tables that nothing refers to, so that each is a root of its own."""
    return "".join(f"/// Doc.\ntable {name}{n}{{id:int;name:string;own_{n}:[float];}}\n" for n in range(size))


def _chain(size: int, name: str = "T") -> str:
    links = "".join(f"table {name}{n} {{ id: int; next: {name}{n + 1}; }}\n" for n in range(size))
    return f"{links}table {name}{size} {{}} root_type {name}0;"


def _union(size: int, name: str = "T") -> str:
    members = ", ".join(f"{name}{n}" for n in range(size))
    tag = ": ushort" if size > 255 else ""
    return f"{_tables(size, name)}union U {tag} {{ {members} }} table R {{ u: U; v: [U]; }} root_type R;"


def _enum(size: int, name: str = "T") -> str:
    """An enum of many members, and as many fields that use it."""
    members = ", ".join(f"{name}{n}" for n in range(size))
    fields = "".join(f"one_{n}: E = {name}{n}; all_{n}: [E];\n" for n in range(size))
    return f"enum E : int {{ {members} }} table R {{ {fields} }} root_type R;"


_Shape = Callable[..., str]
_Words = list[str]


def _write(path: str, shape: _Shape, size: int, name: str = "T") -> None:
    # A namespace of its own keeps a mirror from being found among those that are already imported.
    Path(path).write_text(f"namespace n{next(_serial)};\n{shape(size, name)}")


def _check(shape: _Shape, size: int) -> _Words:
    _write("s.fbs", shape, size)
    _run(["generate", "s.fbs", "-o", "mirror"])
    return ["check", "s.fbs", "--mirror", "mirror/s.py"]


def _check_by_hand(shape: _Shape, size: int, name: str = "T") -> _Words:
    """A generated mirror without its mark passes for a hand-written one."""
    _write("s.fbs", shape, size, name)
    _run(["generate", "s.fbs", "-o", "mirror"])
    Path("by_hand.py").write_text(Path("mirror/s.py").read_text().replace("__mirror__", "_format"))
    _write("s.fbs", shape, size)
    return ["check", "s.fbs", "--mirror", "by_hand.py"]


def _breaking(shape: _Shape, size: int) -> _Words:
    _write("old.fbs", shape, size)
    _write("new.fbs", shape, size, "Renamed")
    return ["breaking", "old.fbs", "new.fbs"]


def _fmt(shape: _Shape, size: int) -> _Words:
    _write("s.fbs", shape, size)
    return ["fmt", "--check", "s.fbs"]


def _lint(shape: _Shape, size: int) -> _Words:
    _write("s.fbs", shape, size)
    return ["lint", "s.fbs", "--lang", "go"]


_COMMANDS: dict[str, Callable[[_Shape, int], _Words]] = {
    "`check`": _check,
    "`check` of a hand-written mirror": _check_by_hand,
    "`check` of a hand-written mirror, all renamed": partial(_check_by_hand, name="Other"),
    "`breaking`, all renamed": _breaking,
    "`fmt --check`": _fmt,
    "`lint`": _lint,
}
_SHAPES: dict[str, tuple[_Shape, int]] = {
    "tables": (_tables, 200),
    "tables in a chain": (_chain, 200),
    "members of a union": (_union, 50),
    "members and uses of an enum": (_enum, 200),
}


def _run(words: _Words) -> None:
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    if result.exit_code > 1 or (result.exit_code and words[-1].startswith("mirror")):
        raise RuntimeError(result.output)


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _cost(prepare: Callable[[_Shape, int], _Words], shape: _Shape, size: int) -> float:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        words = prepare(shape, size)
        gc.collect()
        gc.freeze()  # Or the mirrors of earlier rounds would slow each collection.
        start = _cpu_seconds()
        _run(words)
        return _cpu_seconds() - start


def rows() -> Iterator[Row]:
    for (command, prepare), (what, (shape, size)) in itertools.product(_COMMANDS.items(), _SHAPES.items()):
        rounds = [[_cost(prepare, shape, each) for each in (size * _GROWTH, size)] for _ in range(_ROUNDS)]
        large, small = map(min, zip(*rounds, strict=True))
        yield Row(
            f"{command}, {size * _GROWTH:,} {what}", f"the same on {size}", large, small, 1 / _MOST_COST
        )
