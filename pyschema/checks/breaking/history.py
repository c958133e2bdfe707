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
from pyschema.checks.breaking.versions import Version, read_version
from pyschema.checks.findings import shown
from pyschema.checks.settings import check_settings
from pyschema.errors import Error, SchemaError
from pyschema.idl.schema_files import read_file
from pyschema.model import File
from pyschema.project.config import Config, Project, pyschema_table
from pyschema.project.toml_tables import read_table

_Reader = Callable[..., Version]

_IF_INVALID_THEN = (
    "These lines are those of that commit, so no edit can mend them. If an include was in another folder "
    "then, add that with -I. Otherwise compare with a commit at which the schema was valid, or mend a copy "
    "of the old version and run `pyschema breaking OLD NEW`."
)


class History(NamedTuple):
    old: dict[Path, Version]
    new: dict[Path, Version]
    predecessors: dict[Path, Path]
    """The old path of each new schema, or newly included file, that has one."""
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
    deleted = [path for path in old if path not in new]
    gone = {path: old[path] for path in deleted}
    if added or _files_of(new).keys() - _files_of(old).keys():
        for path in revision.everywhere("*.fbs"):
            if not path.exists() and os.path.abspath(path) not in paths:
                deleted.append(path)
                with suppress(Error):
                    gone[path] = read_old(path)
    predecessors |= _moved_from(revision, list(gone), gone, {path: added[path].files[-1] for path in added})
    old |= {source: gone[source] for source in predecessors.values() if source in gone}
    notes += [f"{shown(path)} is new since {revision.ref}" for path in added if path not in predecessors]
    fragments = _add_new_includes(history, revision, deleted, gone, read_old)
    _add_fragments(history, revision, fragments, read_new)
    _add_dissolved_files(history, gone)
    for file in _files_of(old).values():
        path = Path(file.path)
        if not revision.has(path) and path not in fragments:
            notes.append(f"git does not track {shown(path)}, so no change to it can show")
    return history


def _files_of(versions: Mapping[Path, Version]) -> dict[str, File]:
    """Schemas and their includes by absolute path. A file comes before those that it includes."""
    files = (file for version in versions.values() for file in reversed(version.files))
    return {os.path.abspath(file.path): file for file in files}


def _add_new_includes(
    history: History,
    revision: Revision,
    deleted: Sequence[Path],
    gone: Mapping[Path, Version],
    read_old: _Reader,
) -> dict[Path, Path]:
    """Add the past of each file that only the new schemas include.

    Return those whose past is not a valid schema by itself, each with its old path.
    """
    covered = set(_files_of(history.old))
    known = covered.union(map(os.path.abspath, history.new))
    included = {Path(file.path): file for path, file in _files_of(history.new).items() if path not in known}
    free = [path for path in deleted if os.path.abspath(path) not in covered]
    added = {path: file for path, file in included.items() if free and not revision.has(path)}
    moved = _moved_from(revision, free, gone, added)
    fragments = {}
    for path in included:
        source = moved.get(path, path)
        if os.path.abspath(source) in covered or not revision.has(source):
            continue
        try:
            history.old[source] = read_old(source)
        except SchemaError:
            fragments[path] = source
        else:
            covered.update(_files_of({source: history.old[source]}))
        history.predecessors[path] = source
    return {path: source for path, source in fragments.items() if os.path.abspath(source) not in covered}


def _add_fragments(
    history: History, revision: Revision, fragments: Mapping[Path, Path], read_new: _Reader
) -> None:
    """Add the past of files that rely on their includer, by reading that with their old text."""
    sources = {os.path.abspath(path): source for path, source in fragments.items()}
    unread = dict(sources)

    def read(path: str) -> bytes:
        source = sources.get(os.path.abspath(path))
        return revision.read(source) if source else read_file(path)

    for entry, version in history.new.items():
        wanted = [unread[path] for path in _files_of({entry: version}) if path in unread]
        if not wanted:
            continue
        try:
            mixed = read_new(entry, read=read)
        except SchemaError as error:
            names = ", ".join(map(shown, wanted))
            raise Error(
                f"{shown(entry)} now includes {names}, which as it was at {revision.ref} is valid neither "
                f"by itself nor there, so it cannot be compared:\n{error}\n{_IF_INVALID_THEN}"
            ) from None
        for path, file in _files_of({entry: mixed}).items():
            if source := unread.pop(path, None):
                history.old[source] = replace(mixed, files=(file,))


def _add_dissolved_files(history: History, gone: Mapping[Path, Version]) -> None:
    """Add the deleted files that had no successor, but whose types live on in the new schemas."""
    arrived = {name for version in history.new.values() for name in version.declarations}
    arrived -= {name for version in history.old.values() for name in version.declarations}
    for path, version in gone.items():
        if not arrived.isdisjoint(version.files[-1].declarations):
            history.old[path] = version


def _moved_from(
    revision: Revision, deleted: Sequence[Path], gone: Mapping[Path, Version], added: Mapping[Path, File]
) -> dict[Path, Path]:
    """The old path of each added file that moved. `gone` holds the `deleted` files that were valid schemas.

    git knows a moved file by its text. One that was rewritten as well, as by formatting, is still the same
    schema if it has the same root or the same file identifier.
    """
    sources = revision.moved(deleted, list(added))
    for mark in ("root", "identifier"):
        taken = set(sources.values())
        free = {getattr(gone[path], mark): path for path in deleted if path in gone and path not in taken}
        free.pop(None, None)
        for path, file in added.items():
            if path not in sources and getattr(file, mark) in free:
                sources[path] = free.pop(getattr(file, mark))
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
