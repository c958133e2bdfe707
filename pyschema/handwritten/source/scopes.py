"""Python source is read as scopes of names, with imports followed from file to file.

Every binding of a name is counted. The source settles a name only if they all give it the same meaning.
"""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

from pyschema.errors import Error, Position
from pyschema.handwritten.outline import LIBRARIES, Unknown
from pyschema.handwritten.source.modules import Package, find_module, relative_module

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Library(NamedTuple):
    """A builtin, or a name in one of the known libraries."""

    dotted: str

    @property
    def name(self) -> str:
        return self.dotted.rpartition(".")[2]


class Assigned(NamedTuple):
    """The right-hand side of a plain `name = ...` that always runs."""

    name: str
    value: ast.expr
    scope: Scope
    position: Position


class _Import(NamedTuple):
    module: str
    level: int = 0
    name: str | None = None


def _running(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """Yield the nodes that run in a body's own scope on import, without those that only read a value."""
    waiting: list[object] = [body]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += reversed(node)
        elif isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                yield node
        elif isinstance(node, ast.AST) and not isinstance(node, (ast.Constant, ast.Load)):
            yield node
            is_apart = isinstance(node, (*FUNCTIONS, ast.Lambda, ast.ClassDef)) or _is_for_scripts(node)
            skipped = "body" if is_apart else "target" if isinstance(node, ast.comprehension) else None
            waiting += [getattr(node, part) for part in reversed(node._fields) if part != skipped]


def _is_for_scripts(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


class Scope:
    """A module, or the body of a class."""

    def __init__(
        self, sources: Sources, path: Path, node: ast.Module | ast.ClassDef, parent: Scope | None = None
    ) -> None:
        self.sources, self.path, self.node, self.parent = sources, path, node, parent
        self.name = node.name if isinstance(node, ast.ClassDef) else path.stem
        self.module: Scope = parent.module if parent else self
        self.position = self.at(node)
        self.unconditional = set(node.body)
        self.running = list(_running(node.body))
        self.annotated: dict[str, ast.AnnAssign] = {}
        self.bindings: dict[str, list[Scope | Assigned | _Import | Unknown]] = {}
        self.stars: dict[_Import, Position] = {}
        self._looked_up: dict[str, Meaning] = {}
        plain = {target: value for statement in node.body for target, value in _plainly_assigned(statement)}
        for inner in self.running:
            self._bind(inner, plain)
        for function in (inner for inner in self.running if isinstance(inner, FUNCTIONS)):
            for statement in (inner for inner in ast.walk(function) if isinstance(inner, ast.Global)):
                for name in statement.names:
                    self.module._bind_unknown(name, statement)

    def at(self, node: ast.AST) -> Position:
        return Position(str(self.path), getattr(node, "lineno", 0), getattr(node, "col_offset", -1) + 1)

    @property
    def is_rebound(self) -> bool:
        """Whether this is a class whose name is bound to something else too."""
        return bool(self.parent and self.parent.meanings(self.name)[1:])

    def classes(self) -> Iterator[Scope]:
        """Yield the last class that is defined here under each name, and those inside it."""
        for bindings in self.bindings.values():
            for cls in [binding for binding in bindings if isinstance(binding, Scope)][-1:]:
                yield cls
                yield from cls.classes()

    def resolve(self, node: ast.AST) -> Meaning:
        """Return what `name` or `a.b.name` stands for here."""
        if isinstance(node, ast.Attribute):
            return self.sources.attribute(self.resolve(node.value), node.attr)
        if isinstance(node, ast.Name):
            return self._meaning_of(node.id)
        return Unknown(ast.unparse(node), "only running it would tell")

    def _meaning_of(self, name: str) -> Meaning:
        if self.parent and name not in self.bindings:
            return self.parent._meaning_of(name)
        if name not in self._looked_up:
            found = self.member(name)
            is_unbound = name not in self.bindings and isinstance(found, Unknown)
            self._looked_up[name] = Library(name) if is_unbound and hasattr(builtins, name) else found
        return self._looked_up[name]

    def library_name(self, node: ast.AST) -> str | None:
        meaning = self.resolve(node)
        return meaning.name if isinstance(meaning, Library) else None

    def member(self, name: str) -> Meaning:
        meanings = self.meanings(name)
        if len(meanings) == 1:
            return meanings[0]
        # A class is still compared. Its outline has the doubt, to be named beside whatever that finds.
        if own := [cls for cls in meanings if isinstance(cls, Scope) and cls.parent is self]:
            return own[-1]
        if meanings:
            return Unknown(name, f"{self.path.name} binds that name more than once")
        if unread := self.unread_stars():
            return Unknown(name, f"it may come from {unread[0].module}, which was not read")
        return Unknown(name, f"{self.path.name} neither defines nor imports it", is_fault=True)

    def meanings(self, name: str) -> list[Meaning]:
        """List the different things that a name is bound to, by this scope or by an `import *`."""
        if (self, name) in self.sources.following:
            return []
        self.sources.following.add((self, name))
        found = [
            self._follow(bound) if isinstance(bound, _Import) else bound
            for bound in self.bindings.get(name, ())
        ]
        own = [bound.position for bound in found if isinstance(bound, Assigned | Scope)]
        for star, position in self.stars.items():
            if not any(later.file == position.file and later > position for later in own):
                found += self._offered(star, name)
        self.sources.following.remove((self, name))
        # Libraries offer the same things under one name, as `typing` and `typing_extensions` do.
        return list({bound.name if isinstance(bound, Library) else bound: bound for bound in found}.values())

    def unread_stars(self) -> list[_Import]:
        return [star for star in self.stars if not self._is_readable(star)]

    def _is_readable(self, star: _Import) -> bool:
        module = self.sources.imported(star.module, star.level, self.path)
        return module.dotted in sys.modules if isinstance(module, Library) else bool(module.file)

    def _offered(self, star: _Import, name: str) -> list[Meaning]:
        module = self.sources.imported(star.module, star.level, self.path)
        if isinstance(module, Package):
            return self.sources.read(module.file).meanings(name) if module.file else []
        loaded = sys.modules.get(module.dotted)
        return [Library(f"{module.dotted}.{name}")] if name in getattr(loaded, "__all__", dir(loaded)) else []

    def _follow(self, imported: _Import) -> Meaning:
        module = self.sources.imported(imported.module, imported.level, self.path)
        return self.sources.attribute(module, imported.name) if imported.name else module

    def _bind(self, node: ast.AST, plain: dict[ast.AST, ast.expr | None]) -> None:
        match node:
            case ast.Name(id=name) if node in plain:
                if value := plain[node]:
                    self.bindings.setdefault(name, []).append(Assigned(name, value, self, self.at(node)))
            case ast.AnnAssign(target=ast.Name(id=name)):
                self.annotated[name] = node
            case ast.ClassDef():
                self.bindings.setdefault(node.name, []).append(Scope(self.sources, self.path, node, self))
            case ast.Import():
                for alias in node.names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    self.bindings.setdefault(alias.asname or module, []).append(_Import(module))
            case ast.ImportFrom():
                for alias in node.names:
                    imported = _Import(node.module or "", node.level, alias.name)
                    if alias.name == "*":
                        self.stars[imported] = self.at(node)
                    else:
                        self.bindings.setdefault(alias.asname or alias.name, []).append(imported)
            case ast.alias():
                pass
            case ast.Name(id=name) | ast.AST(name=str(name)) | ast.MatchMapping(rest=str(name)):  # type: ignore[misc]
                self._bind_unknown(name, node)

    def _bind_unknown(self, name: str, node: ast.AST) -> None:
        why = f"only running {self.path.name} would tell what line {self.at(node).line} makes of it"
        self.bindings.setdefault(name, []).append(Unknown(name, why))


def _plainly_assigned(statement: ast.stmt) -> Iterator[tuple[ast.AST, ast.expr | None]]:
    """Yield the targets of an assignment that always runs, with their values."""
    match statement:
        case ast.Assign(targets=targets, value=value):
            for target in targets:
                yield target, value
                items = getattr(target, "elts", [])
                if all(isinstance(item, ast.Name) for item in items):
                    for index, item in enumerate(items):
                        yield item, ast.copy_location(ast.Subscript(value, ast.Constant(index)), value)
        # The second is Python 3.12's `type X = ...`.
        case ast.AnnAssign(target=target, value=given) | ast.stmt(name=ast.Name() as target, value=given):  # type: ignore[misc]
            yield target, given


Meaning: TypeAlias = Scope | Assigned | Library | Package | Unknown


class Sources:
    """Parses each module once. An absolute import is looked for above its file and above those `near`."""

    def __init__(self, near: Iterable[Path] = ()) -> None:
        self.near = [folder for path in near for folder in path.absolute().parents]
        self.parsed: dict[Path, Scope] = {}
        self.following: set[tuple[Scope, str]] = set()
        """The names being looked up, so that imports that go round in a ring end."""
        # Every use of an imported name asks again, and the answers take many looks at the disk.
        self.imported = cache(self._imported)
        self._submodule = cache(Package.inside)
        self._real = cache(Path.resolve)

    def read(self, path: Path) -> Scope:
        real = self._real(path)
        if real not in self.parsed:
            try:
                tree = ast.parse(path.read_bytes(), str(path))
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                at = Position(str(path), getattr(error, "lineno", 0) or 0, getattr(error, "offset", 0) or 0)
                raise Error(f"{at}: cannot be read as Python: {getattr(error, 'msg', error)}") from None
            self.parsed[real] = Scope(self, path, tree)
        return self.parsed[real]

    def _imported(self, dotted: str, level: int, importer: Path) -> Library | Package:
        if level:
            return relative_module(dotted, level, importer)
        if dotted.partition(".")[0] in LIBRARIES or dotted == "pyschema.runtime":
            return Library(dotted)
        return find_module(dotted, [*importer.absolute().parents, Path.cwd(), *self.near])

    def attribute(self, owner: Meaning, name: str) -> Meaning:
        if isinstance(owner, Library):
            return Library(f"{owner.dotted}.{name}")
        if isinstance(owner, Scope) and not owner.is_rebound:
            return owner.member(name)
        if isinstance(owner, Scope | Assigned):
            return Unknown(name, f"only running it would tell what {owner.name} holds")
        if isinstance(owner, Unknown):
            return owner._replace(name=name)
        inner = self._submodule(owner, name)
        if (inner.file or inner.folders) and not (owner.file and self.read(owner.file).meanings(name)):
            return inner
        if owner.file:
            return self.read(owner.file).member(name)
        # A package may just not be installed here, but a relative import that leads nowhere is broken.
        return Unknown(name, f"the module {owner.dotted} was not found", owner.dotted.startswith("."))
