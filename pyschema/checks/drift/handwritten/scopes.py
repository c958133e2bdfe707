"""Python source as scopes of names, with imports followed from file to file."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, TypeAlias

from pyschema.errors import Error, Position

_LIBRARIES = sys.stdlib_module_names | {
    *("attr", "attrs", "dataclasses_json", "mashumaro", "msgspec", "numpy", "pydantic", "typing_extensions"),
}
"""Their names are known by what they are called, so their source is not read."""


class Library(NamedTuple):
    """A builtin, or a name in one of `_LIBRARIES`."""

    dotted: str

    @property
    def name(self) -> str:
        return self.dotted.rpartition(".")[2]


class Unknown(NamedTuple):
    name: str
    module: str | None = None
    """The module, which was not found, that it is imported from. None if nothing defines the name."""


class Assigned(NamedTuple):
    """The right-hand side of `name = ...`."""

    name: str
    value: ast.expr
    scope: Scope
    position: Position


class _Import(NamedTuple):
    module: str
    level: int = 0
    name: str | None = None


@dataclass(eq=False)
class Scope:
    """A module, or the body of a class."""

    sources: Sources
    path: Path
    name: str
    body: Sequence[ast.stmt]
    parent: Scope | None = None
    node: ast.ClassDef | None = None
    names: dict[str, Scope | Assigned | _Import] = field(default_factory=dict)
    stars: list[_Import] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._bind(self.body)

    @property
    def position(self) -> Position:
        return self.at(self.node) if self.node else Position(str(self.path))

    @property
    def qualname(self) -> str:
        """A class's `__qualname__`."""
        return f"{self.parent.qualname}.{self.name}" if self.parent and self.parent.node else self.name

    def at(self, node: ast.stmt | ast.expr) -> Position:
        return Position(str(self.path), node.lineno, node.col_offset + 1)

    def classes(self) -> Iterator[Scope]:
        """The classes defined here, and those inside them."""
        for value in self.names.values():
            if isinstance(value, Scope):
                yield value
                yield from value.classes()

    def resolve(self, node: ast.expr) -> Meaning | None:
        """What `name` or `a.b.name` stands for here. None for any other expression."""
        if isinstance(node, ast.Name):
            return self.lookup(node.id)
        owner = self.resolve(node.value) if isinstance(node, ast.Attribute) else None
        if not isinstance(node, ast.Attribute) or owner is None:
            return None
        return self.sources.attribute(owner, node.attr)

    def lookup(self, name: str) -> Meaning:
        # In a class, `bytes: bytes = b""` does not change what the annotation means.
        if self.parent:
            inner = self.names.get(name)
            return inner if isinstance(inner, Scope) else self.parent.lookup(name)
        if name not in self.names and hasattr(builtins, name):
            return Library(name)
        return self.member(name)

    def member(self, name: str) -> Meaning:
        if (self, name) in self.sources.following:
            return Unknown(name)
        self.sources.following.add((self, name))
        try:
            value = self.names.get(name)
            if isinstance(value, _Import):
                return self._follow(value)
            if value is not None:
                return value
            found = [self._follow(star._replace(name=name)) for star in self.stars]
            return min([*found, Unknown(name)], key=_vagueness)
        finally:
            self.sources.following.remove((self, name))

    def _follow(self, imported: _Import) -> Meaning:
        module = self.sources.imported(imported.module, imported.level, self.path)
        return self.sources.attribute(module, imported.name) if imported.name else module

    def _bind(self, body: Iterable[ast.stmt]) -> None:
        for node in body:
            match node:
                case ast.ClassDef(name=name):
                    self.names[name] = Scope(self.sources, self.path, name, node.body, self, node)
                case ast.Import():
                    for alias in node.names:
                        top = alias.name.partition(".")[0]
                        self.names[alias.asname or top] = _Import(alias.name if alias.asname else top)
                case ast.ImportFrom():
                    for alias in node.names:
                        imported = _Import(node.module or "", node.level, alias.name)
                        if alias.name == "*":
                            self.stars.append(imported)
                        else:
                            self.names[alias.asname or alias.name] = imported
                case ast.If() | ast.Try():
                    # The first branch has the last word: it is the one for type checkers, or the usual one.
                    self._bind([*node.orelse, *node.body])
                case ast.Assign(targets=[ast.Tuple(elts=targets) | ast.List(elts=targets)]):
                    for index, target in enumerate(targets):
                        if isinstance(target, ast.Starred):
                            break
                        if isinstance(target, ast.Name):
                            item = ast.Subscript(node.value, ast.Constant(index))
                            self.names[target.id] = Assigned(target.id, item, self, self.at(target))
                case (
                    ast.Assign(targets=[ast.Name(id=name), *_], value=ast.expr() as value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                    | ast.stmt(name=ast.Name(id=name), value=ast.expr() as value)  # type: ignore[misc]
                ):  # The last is Python 3.12's `type X = ...`.
                    self.names[name] = Assigned(name, value, self, self.at(node))


class Package(NamedTuple):
    """A module by its dotted name: the folders of its submodules, and its own source if it has any."""

    dotted: str
    folders: tuple[Path, ...] = ()
    file: Path | None = None


Meaning: TypeAlias = Scope | Assigned | Library | Package | Unknown


def _vagueness(meaning: Meaning) -> int:
    """Ranks what several `import *` offer for one name. A library offers only the names that it has."""
    if isinstance(meaning, Library):
        module = sys.modules.get(meaning.dotted.rpartition(".")[0])
        return 1 if hasattr(module, meaning.name) else 4
    return (2 if meaning.module else 3) if isinstance(meaning, Unknown) else 0


class Sources:
    """Finds modules, and parses each once.

    An absolute import is looked for in the folders above the file that has it, in those above the files
    `near`, and then where this Python would look.
    """

    def __init__(self, near: Iterable[Path] = ()) -> None:
        self.near = [folder for path in near for folder in path.absolute().parents]
        self.parsed: dict[Path, Scope] = {}
        self.following: set[tuple[Scope, str]] = set()
        """The names being looked up, so that imports that go round in a ring end."""
        # Every use of an imported name asks again, and the answers take many looks at the disk.
        self.imported = cache(self._imported)
        self._submodule = cache(lambda package, name: _descend(package, [name]))
        self._real = cache(Path.resolve)

    def read(self, path: Path) -> Scope:
        real = self._real(path)
        if real not in self.parsed:
            try:
                tree = ast.parse(path.read_bytes(), str(path))
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                at = Position(str(path), getattr(error, "lineno", 0) or 0, getattr(error, "offset", 0) or 0)
                raise Error(f"{at}: cannot be read as Python: {getattr(error, 'msg', error)}") from None
            self.parsed[real] = Scope(self, path, path.stem, tree.body)
        return self.parsed[real]

    def files(self, given: str, base: Path) -> list[Path]:
        """The source of a mirror given as a file, a folder or a module's name. Paths start at `base`."""
        path = base / given
        if path.is_file():
            return [path]
        if path.is_dir():
            module = Package(given, (path,))
        elif all(part.isidentifier() for part in given.split(".")) and not given.endswith(".py"):
            module = self._find(given, [base, base / "src"])
        else:
            module = Package(given)
        found = [file for folder in module.folders for file in sorted(folder.glob("*.py"))]
        if not found and not module.file:
            raise Error(f"{given}: there is no such Python file, and no module of that name")
        return found or [file for file in [module.file] if file]

    def _imported(self, dotted: str, level: int, importer: Path) -> Library | Package:
        above = importer.absolute().parents
        if level:
            folder = above[min(level, len(above)) - 1]
            start = Package("." * (level - 1), (folder,), _existing(folder / "__init__.py"))
            return _descend(start, dotted.split(".") if dotted else [])
        if dotted.partition(".")[0] in _LIBRARIES:
            return Library(dotted)
        return self._find(dotted, [*above, Path.cwd(), *self.near])

    def attribute(self, owner: Meaning, name: str) -> Meaning:
        if isinstance(owner, Library):
            return Library(f"{owner.dotted}.{name}")
        if isinstance(owner, Scope):
            return owner.member(name)
        if isinstance(owner, Package):
            found = self.read(owner.file).member(name) if owner.file else Unknown(name, owner.dotted)
            inner: Package = self._submodule(owner, name)
            return inner if isinstance(found, Unknown) and (inner.file or inner.folders) else found
        return Unknown(name, (owner.module or owner.name) if isinstance(owner, Unknown) else owner.name)

    def _find(self, dotted: str, roots: Iterable[Path]) -> Package:
        top, *rest = parts = dotted.split(".")
        near = [_descend(Package("", (root,)), parts)._replace(dotted=dotted) for root in roots]
        if module := next((module for module in near if module.file), None):
            return module
        # Asking about a top-level name runs none of the package's code.
        spec = find_spec(top) if top != "__main__" else None
        folders = tuple(map(Path, (spec and spec.submodule_search_locations) or ()))
        file = Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None
        installed = _descend(Package(top, folders, file), rest)
        return installed._replace(
            folders=(*(f for module in near for f in module.folders), *installed.folders)
        )


def _descend(package: Package, parts: Iterable[str]) -> Package:
    for part in parts:
        paths = [folder / part for folder in package.folders]
        files = (_existing(path / "__init__.py") or _existing(path.with_suffix(".py")) for path in paths)
        folders = tuple(path for path in paths if path.is_dir())
        package = Package(f"{package.dotted}.{part}", folders, next(filter(None, files), None))
    return package


def _existing(path: Path) -> Path | None:
    return path if path.is_file() else None
