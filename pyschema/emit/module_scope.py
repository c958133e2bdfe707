"""How one module spells what it refers to, and the imports that this takes.

The schema's names come first. Where one hides something that the mirror needs, that is reached another way:
`builtins.list` for `list`, or an alias for a type.
"""

from __future__ import annotations

import builtins
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from pyschema import runtime
from pyschema.emit.python_names import escaped, reserved_in_module
from pyschema.emit.python_text import INDENT, fits
from pyschema.emit.symbols import Symbol, claim_symbols

_RUNTIME = "pyschema.runtime"
_VOCABULARY = {
    name: module
    for module, names in {
        "builtins": ["bool", "bytes", "classmethod", "list", "str", "type"],
        "dataclasses": ["dataclass", "field"],
        "enum": ["IntEnum", "IntFlag"],
        "math": ["inf", "nan"],
        "typing": ["Annotated", "Never", "TypeAlias", "Union", "Unpack"],
        _RUNTIME: runtime.__all__,
        "pyschema.rpc": [
            *("AnyChannel", "Context", "Replies", "Reply", "Requests", "Server", "Stub", "serve"),
            *("stream_stream", "stream_unary", "unary_stream", "unary_unary", "unimplemented"),
        ],
        "pyschema.static_types": [
            "ArrayView",
            "Buffer",
            "Bytes",
            "Held",
            "Memory",
            "Numbers",
            "Sequence",
            "VectorView",
            "ViewOptions",
        ],
    }.items()
    for name in names
}


class ModuleScope:
    def __init__(
        self, own: Sequence[Symbol], used: Iterable[Symbol], fields: Iterable[str], shared_module: str = ""
    ) -> None:
        """`used` is all that the module may refer to, and `fields` every field name in it.

        What `shared_module` defines is imported from there, and all else from the module of its file.
        """
        self._own, self._shared_module = set(own), shared_module
        self._types = {symbol.name for symbol in own}
        self._names = {symbol: symbol.name for symbol in own}
        foreign = {symbol: symbol.public for symbol in used if symbol not in self._own}
        self._names.update(claim_symbols(foreign, self._types))
        self._taken = {*self._types, *fields, *_VOCABULARY}
        self._hidden: set[str] = set()
        self._module_names: dict[str, str] = {}
        self._imports: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        """By the module that they come from ("" for a plain import): each name, and its name here."""
        self.aliases: dict[Symbol, str] = {}
        """Second names for the types that a field or a builtin hides."""
        self.waived: set[str] = set()
        """The lint rules that the module has to break."""
        self.still_builtin = {
            symbol for symbol in own if symbol.name != "_" and hasattr(builtins, symbol.name)
        }
        """Not defined yet, and named like a builtin, which is what mypy would take the name for."""

    @contextmanager
    def inside_class(self, fields: Iterable[str]) -> Iterator[None]:
        self._hidden = set(fields)
        yield
        self._hidden = set()

    def word(self, name: str) -> str:
        """Spell a builtin, or a name from the standard library or the runtime."""
        module = _VOCABULARY[name]
        if module != "math" and name not in self._types and name not in self._hidden:
            if module != "builtins":
                self._imports[module].add((name, name))
            return name
        if module not in self._module_names:
            package, _, short = module.rpartition(".")
            self._module_names[module] = self._fresh(short)
            self._imports[package].add((short, self._module_names[module]))
        return f"{self._module_names[module]}.{name}"

    def symbol(self, symbol: Symbol) -> str:
        name = self._names[symbol]
        if name in self._hidden or symbol in self.still_builtin:
            if symbol not in self.aliases:
                self.aliases[symbol] = self._fresh(name)
            name = self.aliases[symbol]
        source = symbol.source
        if source.imported_from:
            self._imports[source.imported_from].add((symbol.public, name))
            self.waived.add("I001")  # Its section depends on whose package it is.
        elif self._shared_module and source.shared_module == self._shared_module:
            self._imports[f".{source.shared_module}"].add((symbol.name, name))
        elif symbol not in self._own:
            self._imports[f".{source.module}"].add((symbol.public, name))
        return name

    def _fresh(self, wanted: str) -> str:
        name = escaped(wanted, reserved_in_module, self._taken)
        self._taken.add(name)
        return name

    def imports(self) -> list[list[str]]:
        """Write the import statements, in isort's sections and order."""
        standard = [f"import {_renamed(*pair)}" for pair in sorted(self._imports[""])]
        ours: list[str] = []
        relative: list[str] = []
        for module in sorted(filter(None, self._imports), key=_natural):
            absolute = standard if module in sys.stdlib_module_names else ours
            section = relative if module.startswith(".") else absolute
            section += _from_import(module, self._imports[module])
        return [["from __future__ import annotations"], standard, ours, relative]


def export_order(name: str) -> tuple[object, ...]:
    """Make a key that sorts `__all__` as ruff does: constants, classes, the rest."""
    if len(name) > 1 and name.isupper():
        return 0, _digits_by_value(name)
    return 1 if name[0].isupper() else 2, _digits_by_value(name)


def _import_order(pair: tuple[str, str]) -> tuple[object, ...]:
    name, alias = pair
    return export_order(name)[0], _natural(name), alias != name, _digits_by_value(alias)


def _natural(name: str) -> tuple[str, str]:
    return _digits_by_value(name.lower()), _digits_by_value(name)


def _digits_by_value(name: str) -> str:
    """Make a key that sorts `Int8` before `Int16`."""
    return re.sub(r"\d+", lambda run: run[0] if run[0][0] == "0" else f"1{len(run[0]):04}{run[0]}", name)


def _renamed(name: str, alias: str) -> str:
    return name if alias == name else f"{name} as {alias}"


def _from_import(module: str, pairs: set[tuple[str, str]]) -> Iterator[str]:
    """Renamed imports get a statement each. Statements are in the order of their first names."""
    ordered = sorted(pairs, key=_import_order)
    plain = [name for name, alias in ordered if alias == name]
    for name, alias in ordered:
        if alias != name or name == plain[0]:
            names = plain if alias == name else [_renamed(name, alias)]
            flat = f"from {module} import {', '.join(names)}"
            broken = [f"from {module} import (", *(f"{INDENT}{name}," for name in names), ")"]
            yield from [flat] if fits(flat) else broken
