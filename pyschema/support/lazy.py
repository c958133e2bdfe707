"""Imports that wait until they are used, so that importing a mirror loads no codec and no numpy.

A module states each such import twice: under `if TYPE_CHECKING`, where mypy and the test for rings see it,
and in a call of one of these functions. A test holds the two together.
"""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any


class _StandIn:
    """Imports a module at its first use and puts it in its own place, so that later uses cost nothing."""

    def __init__(self, scope: dict[str, Any], name: str, module: str) -> None:
        self._wanted = scope, name, module

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # Tools such as doctest probe every global of a module.
            raise AttributeError(attribute)
        scope, name, module = self._wanted
        scope[name] = import_module(module)
        return getattr(scope[name], attribute)


def import_lazily(scope: dict[str, Any], **modules: str) -> None:
    """Bind names in a module's globals to modules that are imported when an attribute is first read."""
    for name, module in modules.items():
        scope[name] = _StandIn(scope, name, module)


def export_lazily(scope: dict[str, Any], names_by_home: Mapping[str, Sequence[str]]) -> None:
    """Give a module public names that are imported from their homes when they are first asked for."""
    homes = {name: home for home, names in names_by_home.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {scope['__name__']!r} has no attribute {name!r}")
        scope[name] = getattr(import_module(homes[name]), name)
        return scope[name]

    scope.update(__all__=sorted(homes), __getattr__=find, __dir__=lambda: sorted({*scope, *homes}))
