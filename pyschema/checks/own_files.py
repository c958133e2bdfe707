"""This module chooses the schema files that `fmt` and `lint` work on."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from pyschema.checks.settings import check_settings
from pyschema.errors import Error
from pyschema.project.config import Project
from pyschema.support.files import StrPath


def named_schemas(paths: Iterable[Path]) -> list[Path]:
    """List the files named, and the .fbs files in and below the folders named, apart from hidden folders."""
    found = []
    for path in paths:
        files = sorted(_schemas_below(path)) if path.is_dir() else [path]
        if not files:
            raise Error(f"there is no .fbs file in or below {path}")
        found += files
    return _each_once(found)


def _schemas_below(top: Path) -> Iterable[Path]:
    for folder, inner, names in os.walk(top):
        inner[:] = [name for name in inner if not name.startswith(".")]
        yield from (Path(folder, name) for name in names if name.lower().endswith(".fbs"))


def configured_schemas(project: Project) -> list[Path]:
    """List the schemas that get generated code, and those that have hand-written mirrors."""
    paths = [*project.schemas, *(project.folder / path for path in check_settings(project).mirrors)]
    if not paths:
        raise Error(f"{project.where} lists no schemas")
    return _each_once(paths)


def _each_once(paths: Iterable[Path]) -> list[Path]:
    return list({os.path.abspath(path): path for path in paths}.values())


class OwnFiles:
    """Tells the included files that a team keeps itself from those that it takes from others.

    A file is its own if the nearest folder above it that holds a listed schema, or that is an include
    folder, holds a listed schema.
    """

    def __init__(self, schemas: Sequence[Path], include: Sequence[Path]) -> None:
        self._is_own = {Path(os.path.abspath(folder)): False for folder in include}
        self._is_own |= {Path(os.path.abspath(path)).parent: True for path in schemas}

    def __contains__(self, path: StrPath) -> bool:
        above = Path(os.path.abspath(path)).parents
        return next((self._is_own[folder] for folder in above if folder in self._is_own), False)
