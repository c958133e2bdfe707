"""Running classes are outlined here. That needs no source, so they may come from a notebook."""

from __future__ import annotations

import ast
import builtins
import dataclasses
import inspect
import linecache
import re
import sys
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from types import ModuleType
from typing import Any

from pyschema.errors import Position
from pyschema.handwritten.annotations import library_shape, shape_of
from pyschema.handwritten.outline import ANY, LIBRARIES, Many, PyClass, PyField, PyMember, Shape, Unknown

_MISSING = object()


class LiveModules:
    """Treats the modules that were given to `bind` as one."""

    def __init__(self, modules: Sequence[ModuleType]) -> None:
        self.modules = {module.__name__: module for module in modules}
        self.outline = cache(partial(LiveClass, self))
        self._expanding: set[int] = set()

    def classes(self) -> Iterator[PyClass]:
        for module in self.modules.values():
            yield from map(self.outline, _classes_in(module))

    def shape_named(self, name: str) -> Shape | None:
        found = (vars(module)[name] for module in self.modules.values() if name in vars(module))
        return next((self._expanded(value, None) for value in found if _is_annotation(value)), None)

    def module_of(self, cls: type) -> ModuleType | None:
        return self.modules.get(cls.__module__) or sys.modules.get(cls.__module__)

    def meaning(self, owner: type | None, annotation: Any) -> Shape:
        """Return the shape of a part of an annotation in the class `owner`."""
        if isinstance(annotation, ast.AST):
            first, *rest = names = ast.unparse(annotation).split(".")
            value = self._lookup(first, owner)
            for name in rest:
                value = getattr(value, name, _MISSING)
            if value is _MISSING:
                return self._imported_for_type_checkers(names[-1], owner)
            return self._expanded(value, owner)
        if isinstance(annotation, type) and _is_users(annotation):
            return Shape((self.outline(annotation),))
        if isinstance(annotation, typing.TypeVar):
            return ANY
        # These are a `NewType`, and the alias that a `type` statement makes.
        if hasattr(annotation, "__supertype__") or hasattr(annotation, "__value__"):
            return self._expanded(getattr(annotation, "__supertype__", None) or annotation.__value__, owner)
        return library_shape(getattr(annotation, "__name__", type(annotation).__name__))

    def _expanded(self, value: object, owner: type | None) -> Shape:
        """Return the shape of what a name stands for. An alias that names itself ends here."""
        if id(value) in self._expanding:
            return ANY
        self._expanding.add(id(value))
        shape = shape_of(value, partial(self.meaning, owner))
        self._expanding.remove(id(value))
        return shape

    def _lookup(self, name: str, owner: type | None) -> object:
        if owner is not None:
            module = self.module_of(owner)
            holders: list[object] = [owner]
            outer: Any = module
            for part in owner.__qualname__.split(".")[:-1]:
                holders.insert(1, outer := getattr(outer, part, None))
            # In a class, the default in `bytes: bytes = b""` does not change what the annotation means.
            for holder in holders:
                if _is_annotation(inner := getattr(holder, name, None)):
                    return inner
            if hasattr(module, name):
                return getattr(module, name)
        found = (vars(module)[name] for module in (builtins, *self.modules.values()) if name in vars(module))
        return next(found, _MISSING)

    def _imported_for_type_checkers(self, name: str, owner: type | None) -> Shape:
        """Find a name that is not there at run time in the owner's package, or else in a library."""
        package = (owner.__module__ if owner else "").partition(".")[0] + "."
        modules = [module for path, module in list(sys.modules.items()) if f"{path}.".startswith(package)]
        found = {value for module in modules if _is_annotation(value := vars(module).get(name))}
        if len(found) == 1:
            return self._expanded(found.pop(), owner)
        known = library_shape(name)
        is_known = any(isinstance(kind, Many) or getattr(kind, "width", None) for kind in known.options)
        if not found and (is_known or name in (*typing.__all__, "Buffer")):
            return known
        return Shape((Unknown(name, "it is not defined at run time; pass its module to bind", True),))


class LiveClass(PyClass):
    def __init__(self, modules: LiveModules, cls: type) -> None:
        self.modules, self.cls, self.name = modules, cls, cls.__name__
        self.home = f"{cls.__module__}.{cls.__qualname__}".split(".")[-2]
        self.ancestry = [self, *(modules.outline(base) for base in cls.__mro__[1:] if _is_users(base))]
        self.library_bases = {base.__name__ for base in cls.__mro__ if not _is_users(base)}
        self.is_dataclass = dataclasses.is_dataclass(cls)

    @cached_property
    def position(self) -> Position:  # type: ignore[override]
        """Where the class stands, if its module has a file. This only words messages."""
        file = getattr(self.modules.module_of(self.cls), "__file__", None) or self.cls.__module__
        return Position(file, *_class_lines("".join(linecache.getlines(file))).get(self.name, ()))

    @cached_property
    def fields(self) -> Mapping[str, PyField]:  # type: ignore[override]
        stating = {
            name: base for base in reversed(self.cls.__mro__) for name in inspect.get_annotations(base)
        }
        found = {}
        for field in dataclasses.fields(self.cls) if self.is_dataclass else ():
            owner = stating.get(field.name, self.cls)
            shape = shape_of(field.type, partial(self.modules.meaning, owner))
            found[field.name] = PyField(field.name, shape, field.type, self, self.position, field.default)
        return found

    @cached_property
    def members(self) -> Mapping[str, PyMember]:  # type: ignore[override]
        constants = {name: value for name, value in vars(self.cls).items() if isinstance(value, int)}
        return {
            name: PyMember(name, int(value) if isinstance(value, int) else value.value, self.position)
            for name, value in getattr(self.cls, "__members__", constants).items()
        }


def _is_users(cls: type) -> bool:
    """A class that a call made, such as `make_dataclass`, may bear the name of a library's module."""
    is_made = dataclasses.is_dataclass(cls) or bool(getattr(cls, "__members__", None))
    return is_made or cls.__module__.partition(".")[0] not in LIBRARIES


def _is_annotation(value: object) -> bool:
    return isinstance(value, type) or typing.get_origin(value) is not None or hasattr(value, "__value__")


def _classes_in(holder: Any) -> Iterable[type]:
    prefix = "" if isinstance(holder, ModuleType) else f"{holder.__qualname__}."
    for value in list(vars(holder).values()):
        if isinstance(value, type) and _is_users(value) and value.__qualname__.startswith(prefix):
            yield value
            yield from _classes_in(value)


@lru_cache(maxsize=8)
def _class_lines(source: str) -> dict[str, tuple[int, int]]:
    matches = (re.match(r"(\s*)class (\w+)", line) for line in source.split("\n"))
    return {match[2]: (number, len(match[1]) + 1) for number, match in enumerate(matches, 1) if match}
