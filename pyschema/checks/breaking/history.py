"""`History` reads a project's schemas as they were at a git ref, and as they are."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pyschema.checks.breaking.git_revision import Revision
from pyschema.checks.settings import check_settings
from pyschema.errors import Diagnostic, Error, Position, SchemaError
from pyschema.idl import parse_schema
from pyschema.idl.schema_files import read_file
from pyschema.model import Schema
from pyschema.project.config import Config, Project, pyschema_table
from pyschema.project.toml_tables import read_table
from pyschema.support.rules import shown

_IF_INVALID_THEN = (
    "If an include was in another folder then, add that with -I. Otherwise compare with a commit at which "
    "the schema was valid, or mend a copy of the old version and run `pyschema breaking OLD NEW`."
)


class History:
    """Reads the `named` schemas, or else those that the project configures now or did then."""

    def __init__(
        self, revision: Revision, project: Project, named: Sequence[Path], include: Sequence[Path]
    ) -> None:
        self.old: list[Schema] = []
        self.new: list[Schema] = []
        self.notes: list[str] = []
        self._revision = revision
        former = _projects_then(revision, project)
        self._include = [*include, *project.include]
        self._old_include = [*include, *(path for then in former for path in then.include), *project.include]
        paths = {os.path.abspath(path): path for path in named or _listed(revision, project, former)}
        if not paths:
            raise Error(f"{project.where} lists no schemas")
        for path in paths.values():
            self._add(path)
        if not self.old and (unkept := next(filter(revision.is_unkept, paths.values()), None)):
            raise Error(f"nothing could be compared: {_untracked(unkept)}")
        self._fragments: dict[str, Path] = {}
        """The deleted files that were not valid by themselves, by their names."""
        if arrived := _marks(self.new) - _marks(self.old):
            self._add_former_homes(arrived)
        self._add_past_of_includes()
        absent = (Path(path) for path in sorted(_files_of(self.old)) if not revision.has(path))
        self.notes += [_untracked(path) for path in absent if revision.is_unkept(path)]

    def _read_old(self, path: Path) -> Schema:
        return parse_schema(path, self._old_include, read=self._revision.read)

    def _add(self, path: Path) -> None:
        revision = self._revision
        # A path that is in neither version is a mistake, which parsing reports.
        if path.exists() or not revision.has(path):
            self.new.append(parse_schema(path, self._include))
        if revision.has(path):
            try:
                self.old.append(self._read_old(path))
            except SchemaError as error:
                invalid = f"{shown(path)} is not valid as it was at {revision.ref}"
                if path.exists():
                    raise self._invalid_then(path, invalid, error) from None
                self.notes.append(f"{invalid}, and is gone now, so it was not compared")
        elif revision.is_foreign(path):
            raise Error(f"{shown(path)} lies in another repository than {revision.top}; compare it there")
        elif revision.is_unkept(path):
            self.notes.append(_untracked(path))
        else:
            self.notes.append(f"{shown(path)} is new since {revision.ref}")

    def _add_former_homes(self, arrived: set[str]) -> None:
        """Add the files that have lost a type or an identifier which has arrived in the new schemas."""
        covered = _files_of(self.old)
        for path in self._revision.everywhere("*.fbs"):
            if os.path.abspath(path) in covered or (path.is_file() and self._revision.is_unchanged(path)):
                continue
            try:
                then = self._read_old(path)
            except SchemaError:
                if not path.exists():
                    self._fragments[path.name] = path
                continue
            if moved := arrived & _marks([then], own=True):
                now = [parse_schema(path, self._include)] if path.exists() else []
                if moved - _marks(now, own=True):
                    self.old.append(then)
                    self.new += now

    def _add_past_of_includes(self) -> None:
        """Add the files that only the new schemas use."""
        covered = _files_of(self.old)
        for version in self.new:
            for path in (Path(file.path) for file in reversed(version.files)):
                is_included = path != Path(version.files[-1].path)
                fragment = self._fragments.get(path.name) if is_included else None
                past = path if self._revision.has(path) else fragment
                if past and os.path.abspath(past) not in covered:
                    self.old.append(self._read_old_include(path, past, version))
                    covered |= {os.path.abspath(past), *_files_of(self.old[-1:])}

    def _read_old_include(self, path: Path, past: Path, includer: Schema) -> Schema:
        """A file that relies on what its includer declares is read there, with its old text."""
        with suppress(SchemaError):
            return self._read_old(past)

        def is_the_include(other: str) -> bool:
            return os.path.abspath(other) == os.path.abspath(path)

        def read(other: str) -> bytes:
            return self._revision.read(past) if is_the_include(other) else read_file(other)

        entry = includer.files[-1].path
        try:
            mixed = parse_schema(entry, self._include, read=read)
        except SchemaError as error:
            what = f"which as it was at {self._revision.ref} is valid neither by itself nor there"
            message = f"{shown(entry)} now includes {shown(path)}, {what}"
            raise self._invalid_then(path, message, error) from None
        return replace(mixed, files=tuple(file for file in mixed.files if is_the_include(file.path)))

    def _invalid_then(self, path: Path, what: str, error: SchemaError) -> SchemaError:
        """Place the faults at the ref, and put before them one on today's file that says what to do."""
        faults = [
            fault._replace(position=dated(fault.position, self._revision.ref)) for fault in error.diagnostics
        ]
        return SchemaError([Diagnostic(Position(shown(path)), f"{what}. {_IF_INVALID_THEN}"), *faults])


def dated(position: Position, ref: str) -> Position:
    return position._replace(file=f"{ref}:{shown(position.file)}")


def _untracked(path: Path) -> str:
    return f"git does not track {shown(path)}, so no change to it can show"


def _files_of(versions: Iterable[Schema]) -> set[str]:
    return {os.path.abspath(file.path) for version in versions for file in version.files}


def _marks(versions: Iterable[Schema], own: bool = False) -> set[str]:
    """Return the qualified names and the file identifiers of some schemas, or of their `own` files."""
    files = [file for version in versions for file in (version.files[-1:] if own else version.files)]
    identifiers = {f'"{file.identifier}"' for file in files if file.identifier}
    return identifiers.union(*(file.declarations for file in files))


def _listed(revision: Revision, project: Project, former: Sequence[Project]) -> list[Path]:
    earlier = [
        (pattern, path)
        for then in former
        for pattern in (*then.config.schemas, *check_settings(then).mirrors)
        for path in revision.matching(then.folder, pattern)
    ]
    # A pattern that has lost its last file is a change to report, and no mistake in the configuration.
    matched = {pattern for pattern, _ in earlier}
    patterns = [glob for glob in project.config.schemas if project.matching(glob) or glob not in matched]
    return [
        *replace(project, config=replace(project.config, schemas=patterns)).schemas,
        *(project.folder / path for path in check_settings(project).mirrors),
        *(path for _, path in earlier),
    ]


def _projects_then(revision: Revision, project: Project) -> list[Project]:
    """Return the project as it was. One that is new may have moved, so it takes over those that are gone."""
    file = project.file
    if file and revision.has(file) and (own := _listing(revision.read(file), file)):
        return [own]
    files = revision.everywhere("pyproject.toml") if file else []
    gone = (file for file in files if not (file.is_file() and _listing(file.read_bytes(), file)))
    return [then for file in gone if (then := _listing(revision.read(file), file))] or [project]


def _listing(content: bytes, file: Path) -> Project | None:
    """Read only the keys that list schemas, so that a fault in another does not matter any more."""
    with suppress(Error):
        if isinstance(table := pyschema_table(content, file), dict):
            listing = {key: table[key] for key in ("schemas", "include", "check") if key in table}
            config = read_table(Config, listing, str(file))
            then = Project(replace(config, check={"mirrors": config.check.get("mirrors", {})}), file)
            check_settings(then)
            return then
    return None
