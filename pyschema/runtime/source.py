"""Compiling the small functions that codecs write for each type."""

from __future__ import annotations

import linecache
from collections.abc import Callable, Iterable, MutableMapping
from typing import Any


def compile_function(label: str, lines: Iterable[str], names: dict[str, Any]) -> Callable[..., Any]:
    """Compile one `def` with `names` as its globals. Tracebacks and debuggers can show its source."""
    source = "\n".join(lines) + "\n"
    filename = f"<pyschema {label} {hash(source) & 0xFFFFFFFF:08x}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    defined: dict[str, Callable[..., Any]] = {}
    exec(compile(source, filename, "exec"), names, defined)
    return defined.popitem()[1]


def link(names: MutableMapping[Any, Any], name: Any, build: Callable[..., Any], *args: Any) -> None:
    """Bind `name` to the function `build(*args)`, which is built at its first call.

    So types can refer to each other, and only the types that the data holds cost time to compile.
    """

    def first_call(*arguments: Any) -> Any:
        function = names[name] = build(*args)
        return function(*arguments)

    names[name] = first_call


def indent(lines: Iterable[str], levels: int = 1) -> list[str]:
    return ["    " * levels + line for line in lines]
