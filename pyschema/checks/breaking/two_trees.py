"""`read_both` reads the two schemas of `breaking OLD NEW`, each with the includes of its own tree."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from pyschema.idl import parse_schema
from pyschema.model import Schema
from pyschema.project.config import Project, find_project


def read_both(old: Path, new: Path, include: Sequence[Path], current: Project) -> tuple[Schema, Schema]:
    """Read each schema with `include`, and with the folders that the nearest project above it configures.

    A schema outside any project borrows the other's folders, or else those of the `current` project.
    Whenever a folder lies in the other schema's tree, its counterpart in the schema's own tree comes first.
    """
    old_project, new_project = find_project(old.parent), find_project(new.parent)
    if old_project and new_project and not old_project.folder.samefile(new_project.folder):
        old_top, new_top = _absolute(old_project.folder), _absolute(new_project.folder)
    else:
        old_top, new_top = _where_paths_part(_absolute(old.parent), _absolute(new.parent))
    old_include = [*include, *(old_project or new_project or current).include]
    new_include = [*include, *(new_project or old_project or current).include]
    return (
        parse_schema(old, _own_first(old_include, old_top, new_top)),
        parse_schema(new, _own_first(new_include, new_top, old_top)),
    )


def _where_paths_part(old: Path, new: Path) -> tuple[Path, Path]:
    """Find the tops of two trees: `a/schema` and `b/schema` give `a` and `b`."""
    while old != new and old.name == new.name and old.name:
        old, new = old.parent, new.parent
    return old, new


def _own_first(folders: Sequence[Path], own_top: Path, other_top: Path) -> list[Path]:
    """List the folders to search. Those of the other tree come last, for files that this tree lacks."""
    own, borrowed = [], []
    for folder in folders:
        absolute = _absolute(folder)
        # One tree may lie inside the other. The inner one has the folder then.
        tops = [top for top in (own_top, other_top) if absolute.is_relative_to(top)]
        if max(tops, key=lambda top: len(top.parts), default=own_top) == own_top:
            own.append(folder)
        else:
            own.append(Path(os.path.relpath(own_top / absolute.relative_to(other_top))))
            borrowed.append(folder)
    return [*own, *borrowed]


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
