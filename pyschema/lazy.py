"""Public names of a package that are imported when they are first asked for."""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


def export_lazily(package: dict[str, Any], homes: Mapping[str, str]) -> None:
    """Give a package's globals a `__getattr__` that finds each name in its home, a relative module name."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
        value = package[name] = getattr(import_module(f".{homes[name]}", package["__name__"]), name)
        return value

    package["__getattr__"] = find
    package["__dir__"] = lambda: sorted({*package, *homes})
