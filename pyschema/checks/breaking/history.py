"""A project's schemas as they were at a git ref, and as they are."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pyschema.checks.breaking.git_revision import Revision
from pyschema.checks.breaking.services import Version, read_version
from pyschema.checks.findings import shown
from pyschema.checks.settings import check_settings
from pyschema.errors import Error, SchemaError
from pyschema.project.config import Config, Project, pyschema_table
from pyschema.project.toml_tables import read_table

_Reader = Callable[[Path], Version]

_IF_INVALID_THEN = (
    "These lines are those of that commit, so no edit can mend them. If an include was in another folder "
    "then, add that with -I. Otherwise compare with a commit at which the schema was valid, or mend a copy "
    "of the old version and run `pyschema breaking OLD NEW`."
)


class History(NamedTuple):
    old: dict[Path, Version]
    new: dict[Path, Version]
    predecessors: dict[Path, Path]
    """The old path of each new schema that has one."""
    notes: list[str]


def read_history(
    revision: Revision, project: Project, named: Sequence[Path], include: Sequence[Path]
) -> History:
    """Read the `named` schemas, or else those that the project configures now or did then."""
    then = _project_then(revision, project)
    old_include = [*include, *then.include, *project.include]
    paths = {os.path.abspath(path): path for path in named or _listed(revision, project, then)}
    if not paths:
        raise Error(f"{project.where} lists no schemas")

    read_old = partial(read_version, include=old_include, read=revision.read)
    read_new = partial(read_version, include=[*include, *project.include])
    history = History({}, {}, {}, [])
    old, new, predecessors, notes = history
    for path in paths.values():
        if revision.has(path):
            try:
                old[path] = read_old(path)
            except SchemaError as error:
                invalid = f"{shown(path)} is not valid as it was at {revision.ref}"
                if path.exists():
                    raise Error(f"{invalid}:\n{error}\n{_IF_INVALID_THEN}") from None
                notes.append(f"{invalid}, and is gone now, so it was not compared")
        # A path that is in neither version is a mistake, which parsing reports.
        if path.exists() or not revision.has(path):
            new[path] = read_new(path)

    predecessors |= {path: path for path in new if path in old}
    added = {path: version for path, version in new.items() if path not in old}
    # Any file of the repository that has gone since may be a new file's former self.
    gone = {path: version for path, version in old.items() if path not in new}
    if added or _files_of(new).keys() - _files_of(old).keys():
        for path in revision.everywhere("*.fbs"):
            if not path.exists() and os.path.abspath(path) not in paths:
                with suppress(Error):
                    gone[path] = read_old(path)
    predecessors |= _moved_from(revision, gone, added)
    old |= {source: gone[source] for source in predecessors.values() if source in gone}
    notes += [f"{shown(path)} is new since {revision.ref}" for path in added if path not in predecessors]
    _add_new_includes(history, revision, gone, read_old, read_new)
    _add_dissolved_files(history, gone)
    for path in _files_of(old).values():
        if not revision.has(path):
            notes.append(f"git does not track {shown(path)}, so no change to it can show")
    return history


def _files_of(versions: Mapping[Path, Version]) -> dict[str, Path]:
    """Schemas and their includes by absolute path. A file comes before those that it includes."""
    files = (file for version in versions.values() for file in reversed(version.files))
    return {os.path.abspath(file.path): Path(file.path) for file in files}


def _add_new_includes(
    history: History, revision: Revision, gone: Mapping[Path, Version], read_old: _Reader, read_new: _Reader
) -> None:
    """A file that only the new schemas include may have a past too. It is then compared as a schema."""
    covered = set(_files_of(history.old))
    known = covered.union(map(os.path.abspath, history.new))
    free = {path: version for path, version in gone.items() if os.path.abspath(path) not in covered}
    included = [path for absolute, path in _files_of(history.new).items() if absolute not in known]
    added = {}
    for path in included:
        if free and not revision.has(path):
            with suppress(SchemaError):
                added[path] = read_new(path)
    moved = _moved_from(revision, free, added)
    for path in included:
        source = moved.get(path, path)
        if os.path.abspath(source) in covered or not revision.has(source):
            continue
        try:
            history.old[source], history.new[path] = read_old(source), read_new(path)
        except SchemaError:
            what = f"{shown(path)} is not valid by itself, now or at {revision.ref}"
            history.notes.append(f"{what}, so it was not compared")
        else:
            history.predecessors[path] = source
            covered.update(_files_of({source: history.old[source]}))


def _add_dissolved_files(history: History, gone: Mapping[Path, Version]) -> None:
    """Add the deleted files that had no successor, but whose types live on in the new schemas."""
    arrived = {name for version in history.new.values() for name in version.declarations}
    arrived -= {name for version in history.old.values() for name in version.declarations}
    for path, version in gone.items():
        if not arrived.isdisjoint(version.files[-1].declarations):
            history.old[path] = version


def _moved_from(
    revision: Revision, gone: Mapping[Path, Version], added: Mapping[Path, Version]
) -> dict[Path, Path]:
    """The old path of each schema that moved.

    git knows a moved file by its text. One that was rewritten as well, as by formatting, is still the same
    schema if it has the same root or the same file identifier.
    """
    sources = revision.moved(list(gone), list(added))
    for mark in ("root", "identifier"):
        taken = set(sources.values())
        free = {getattr(version, mark): path for path, version in gone.items() if path not in taken}
        free.pop(None, None)
        for path, version in added.items():
            if path not in sources and getattr(version, mark) in free:
                sources[path] = free.pop(getattr(version, mark))
    return sources


def _listed(revision: Revision, project: Project, then: Project) -> list[Path]:
    earlier = {pattern: revision.matching(then.folder, pattern) for pattern in _patterns(then)}
    # A pattern that has lost its last file is a change to report, and no mistake in the configuration.
    patterns = [each for each in project.config.schemas if project.matching(each) or not earlier.get(each)]
    return [
        *replace(project, config=replace(project.config, schemas=patterns)).schemas,
        *(project.folder / path for path in check_settings(project).mirrors),
        *(path for paths in earlier.values() for path in paths),
    ]


def _patterns(project: Project) -> list[str]:
    return [*project.config.schemas, *check_settings(project).mirrors]


def _project_then(revision: Revision, project: Project) -> Project:
    """The project as its own pyproject.toml had it, or the one that it has moved from, or else as it is."""
    if project.file is None:
        return project
    if own := _project_at(revision, project.file):
        return own
    files = (file for file in revision.everywhere("pyproject.toml") if not _is_a_project_now(file))
    former = {file: then for file in files if (then := _project_at(revision, file))}
    owners = {file: file for file in former}
    for file, then in former.items():
        owners |= {path: file for each in _patterns(then) for path in revision.matching(then.folder, each)}
    matches = (path for pattern in _patterns(project) for path in project.matching(pattern))
    present = [project.file, *filter(Path.is_file, matches)]
    sources = revision.moved(list(owners), present).values()
    return next((former[owners[source]] for source in sources), project)


def _is_a_project_now(file: Path) -> bool:
    with suppress(Error, OSError):
        return pyschema_table(file.read_bytes(), file) is not None
    return False


def _project_at(revision: Revision, file: Path) -> Project | None:
    """Only the keys that list schemas are read, so that a fault in another does not matter any more."""
    with suppress(Error):
        table = pyschema_table(revision.read(file), file) if revision.has(file) else None
        if isinstance(table, dict):
            listing = {key: table[key] for key in ("schemas", "include", "check") if key in table}
            config = read_table(Config, listing, str(file))
            then = Project(replace(config, check={"mirrors": config.check.get("mirrors", {})}), file)
            check_settings(then)
            return then
    return None
