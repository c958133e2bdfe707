"""Which running class stands for which type of a schema, by the rules of `pyschema check`."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from pyschema import model
from pyschema.checks.declarations import reached_from
from pyschema.checks.drift.handwritten.annotations import Option, Plain, Shape
from pyschema.checks.drift.handwritten.class_source import ancestry
from pyschema.checks.drift.handwritten.matching import Matching
from pyschema.checks.drift.handwritten.pairing import PythonClass
from pyschema.checks.drift.handwritten.scopes import Scope, Sources
from pyschema.errors import Error, Position, printable

_REFUSED_RULES = {"missing-field", "extra-field", "wrong-type", "wrong-value"}
"""The codec takes names and defaults from the schema, so findings about those do no harm. Whether a missing
or extra type or member does is decided when its plan is made."""


class _MatchingForCodec(Matching):
    """Compares only the types that a root leads to, and lets `float` hold an integer, as typing does."""

    def __init__(
        self, schema: model.Schema, modules: Sequence[Scope], renames: Mapping[str, str], root: str
    ) -> None:
        super().__init__(schema, modules, renames)
        self.reached = dict.fromkeys(reached_from([root], schema.declarations))

    def needed_types(self) -> list[str]:
        return list(self.reached)

    def pair(self, declaration: model.Declaration, cls: Scope) -> None:
        if declaration.name in self.reached:
            super().pair(declaration, cls)

    def compare_enum(self, declaration: model.Enum, cls: Scope) -> None:
        if declaration.name in self.reached:
            super().compare_enum(declaration, cls)

    def option_fits(self, type_: model.Type, option: Option, at: Position) -> bool:
        is_wider = isinstance(type_, model.Scalar) and type_.is_integer and option == Plain("float")
        return is_wider or super().option_fits(type_, option, at)


class Pairs:
    """The classes for a root and all that it leads to, and the drift for which they are refused."""

    def __init__(
        self, schema: model.Schema, root: str, modules: Sequence[ModuleType], renames: Mapping[str, str]
    ) -> None:
        if not modules:
            raise Error("bind needs the module that defines the classes, after the schema")
        self.schema, self.root = schema, root
        self._modules = {_source_of(module).resolve(): module for module in modules}
        sources = Sources(near=self._modules)
        self._matching = _MatchingForCodec(schema, list(map(sources.read, self._modules)), renames, root)
        self._matching.run()
        self._pairing = self._matching.pairing
        self._scopes = {PythonClass(cls.path, cls.qualname): cls for cls in self._matching.used}
        self._running: dict[Scope, Any] = {}
        self._faults = [
            f"{each.position}: {each.message}"
            for each in self._matching.findings.values()
            if each.rule in _REFUSED_RULES
        ]

    def refuse(self, at: Position | None, what: str) -> None:
        self._faults.append(f"{at}: {what}" if at else what)

    def raise_if_refused(self) -> None:
        if self._faults:
            lines = [f"  {printable(fault)}" for fault in dict.fromkeys(self._faults)]
            head = f"these classes would lose or misread data of {self.root}:"
            raise Error("\n".join([head, *lines]))

    def class_for(self, name: str, options: Sequence[Option | None]) -> Scope | None:
        """The class for a type: the first that an annotation offers, or else the type's own."""
        offered = [each for each in options if isinstance(each, Scope) and self.paired_base(name, each)]
        own = [self._scopes[each] for each in self._pairing.classes.get(name, ())]
        return next(iter(offered or own), None)

    def paired_base(self, name: str, cls: Scope) -> Scope | None:
        """The nearest of a class and its bases that was compared with a type."""
        paired = self._pairing.classes.get(name, {})
        line = (each for each in ancestry(cls) if isinstance(each, Scope))
        return next((each for each in line if (each.path, each.qualname) in paired), None)

    def attributes(self, name: str, cls: Scope) -> dict[str, str]:
        """A class's attribute for each field or member of a type."""
        base = self.paired_base(name, cls) or cls
        return self._pairing.classes[name][PythonClass(base.path, base.qualname)]

    def tag_attribute(self, name: str, cls: Scope, field: str) -> str | None:
        base = self.paired_base(name, cls) or cls
        return self._pairing.tag_attributes.get((PythonClass(base.path, base.qualname), field))

    def members(self, union: model.Union, shape: Shape) -> dict[str, Option | None]:
        """What stands for each member of a union in an annotation. `Any` allows every class."""
        spellings, options = self._matching.spellings, shape.options
        if Plain("Any") in options:
            options = (*spellings.classes, Plain("str"))
        return spellings.options_for(union, options)

    def running(self, cls: Scope) -> Any:
        """The class that running a class's source has made."""
        if cls not in self._running:
            module = self._module_at(cls.path.resolve())
            found = reduce(lambda owner, name: getattr(owner, name, None), cls.qualname.split("."), module)
            if not isinstance(found, type):
                hint = "its module has no such class" if module else "import its module and pass it to bind"
                raise Error(f"{cls.position}: class {cls.qualname} is not loaded; {hint}")
            self._running[cls] = found
        return self._running[cls]

    def _module_at(self, path: Path) -> ModuleType | None:
        if path not in self._modules:
            for module in list(sys.modules.values()):
                # Plain `getattr` would make a lazy module import itself.
                names = vars(module) if type(module) is ModuleType else {}
                file = names.get("__file__") or ""
                if file.endswith(path.name) and Path(file).resolve() == path:
                    self._modules[path] = module
                    break
        return self._modules.get(path)


def _source_of(module: object) -> Path:
    if not isinstance(module, ModuleType):
        raise Error(f"bind takes imported modules after the schema, not {module!r}")
    path = Path(getattr(module, "__file__", None) or "")
    if path.suffix != ".py" or not path.is_file():
        raise Error(f"bind reads the source of the classes, and the module {module.__name__} has no .py file")
    return path
