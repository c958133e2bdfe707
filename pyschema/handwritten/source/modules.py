"""These functions find the file of a module without importing anything."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pyschema.errors import Error


class Package(NamedTuple):
    """A module by its dotted name: the folders of its submodules, and its own source if it has any."""

    dotted: str
    folders: tuple[Path, ...] = ()
    file: Path | None = None

    def inside(self, *parts: str) -> Package:
        package = self
        for part in parts:
            paths = [folder / part for folder in package.folders]
            files = (file for path in paths for file in (path / "__init__.py", path.with_suffix(".py")))
            folders = tuple(path for path in paths if path.is_dir())
            package = Package(f"{package.dotted}.{part}", folders, next(filter(Path.is_file, files), None))
        return package


def mirror_files(given: str, base: Path) -> list[Path]:
    """List the source of a mirror given as a file, a folder or a module's name. Paths start at `base`."""
    path = base / given
    if path.is_file():
        return [path]
    module = Package(given, (path,) if path.is_dir() else ())
    if not module.folders and all(map(str.isidentifier, given.split("."))) and not given.endswith(".py"):
        module = find_module(given, [base, base / "src"])
    if found := [file for folder in module.folders for file in sorted(folder.glob("*.py"))]:
        return found
    if not module.file:
        raise Error(f"{given}: there is no such Python file, and no module of that name")
    return [module.file]


def relative_module(dotted: str, level: int, importer: Path) -> Package:
    above = importer.absolute().parents
    folder = above[min(level, len(above)) - 1]
    file = folder / "__init__.py"
    dots = level - 1 if dotted else level  # `inside` adds the last one.
    start = Package("." * dots, (folder,), file if file.is_file() else None)
    return start.inside(*filter(None, dotted.split(".")))


def find_module(dotted: str, roots: Iterable[Path]) -> Package:
    """Look in some folders, and then where this Python would look."""
    top, *rest = dotted.split(".")
    near = [Package("", (root,)).inside(top, *rest)._replace(dotted=dotted) for root in roots]
    if module := next((module for module in near if module.file), None):
        return module
    # Asking about a top-level name runs none of the package's code.
    spec = find_spec(top) if top != "__main__" else None
    folders = tuple(map(Path, (spec and spec.submodule_search_locations) or ()))
    file = Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None
    installed = Package(top, folders, file).inside(*rest)
    return installed._replace(folders=tuple(path for module in (*near, installed) for path in module.folders))
