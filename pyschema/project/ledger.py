"""The list, kept in an output folder, of which files were generated from which schema.

It lets one run find its own stale files and leave those of other runs alone.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TypeAlias, TypeVar

from pyschema import model
from pyschema.emit.forms import Style
from pyschema.emit.module_map import ends_with
from pyschema.emit.python_names import module_name
from pyschema.errors import Error
from pyschema.idl import parse_schema
from pyschema.project.config import Project, find_project
from pyschema.project.output import Plan, as_written
from pyschema.project.toml_tables import read_table

CONFIGURED = "[tool.pyschema]"
"""Stands in the list for all the schemas of a configuration, which is its own list of them.

A project that writes to a folder outside its own is told from others by its path, which follows.
"""

Files: TypeAlias = dict[str, bytes]
"""The content of each file, by its path within the output folder, with forward slashes."""


@dataclass
class Entry:
    """A schema that the user named, as opposed to one that is only included, and what it is turned into."""

    path: Path
    include: Sequence[Path]
    schema: model.Schema
    imports: Mapping[str, str] = field(default_factory=dict)
    grpc: bool = False
    files: Files = field(default_factory=dict)
    """The files that it needs, once they have been generated."""
    styles: Mapping[str, Style] = field(default_factory=dict)
    """The options that each of its modules was generated with."""


_Made = TypeVar("_Made", bound=Entry)
Producer: TypeAlias = Callable[[Sequence[Entry]], list[_Made]]
"""Generates entries together, and gives a copy of each that has its files."""


def read_entries(project: Project) -> list[Entry]:
    include, imports = project.include, project.config.imports
    return [
        Entry(path, include, parse_schema(path, include), imports, project.grpc) for path in project.schemas
    ]


def imports_of_all(entries: Iterable[Entry | Listing]) -> dict[str, str]:
    return {ending: module for entry in entries for ending, module in entry.imports.items()}


def _imports_of(entry: Entry, imports: Mapping[str, str]) -> dict[str, str]:
    """Return those of `imports` that name a file which the entry includes."""
    paths = [os.path.abspath(file.path) for file in entry.schema.files[:-1]]
    return {end: module for end, module in imports.items() if any(ends_with(path, end) for path in paths)}


@dataclass
class Listing:
    """What the ledger says about one schema."""

    include: list[str]
    files: dict[str, str]
    """The header line or digest of each file. A file that no longer has it counts as the user's."""
    styles: dict[str, Style] = field(default_factory=dict)
    """By module, the options that its mirror was made with, unless they are the defaults."""
    imports: dict[str, str] = field(default_factory=dict)
    grpc: bool = False


class Ledger:
    def __init__(self, folder: Path, language: str) -> None:
        self._folder = folder
        self.path = folder / f".pyschema-{language}.json"
        self.styles: dict[str, Style] = {}
        """The options that each listed mirror was made with, by module, even if its file is missing now."""
        self._listed = self._read() if self.path.exists() else {}
        """What was generated from each schema, by the schema's path from the folder."""
        self._records = {schema: record for schema, record in self._listed.items() if record.files}
        """The listings of the schemas that still have a generated file."""
        self.paths = frozenset(folder / name for record in self._records.values() for name in record.files)
        """The files that are listed and still there."""

    def _read(self) -> dict[str, Listing]:
        try:
            listed = json.loads(self.path.read_bytes()).items()
            records = {schema: read_table(Listing, record, schema) for schema, record in listed}
        except (ValueError, AttributeError, Error):
            raise Error(
                f"{self.path} is damaged; restore it, or delete it and the files that it lists"
            ) from None
        for record in records.values():
            modules = (name.removesuffix(".py") for name in record.files)
            self.styles |= {module: record.styles.get(module, Style()) for module in modules}
            record.files = {name: line for name, line in record.files.items() if self._still_has(name, line)}
        return records

    def _still_has(self, name: str, line: str) -> bool:
        path = self._folder / name
        if not (path.is_file() and path.resolve().is_relative_to(self._folder.resolve())):
            return False
        content = path.read_bytes()
        return line == _mark(content) or (_is_header(line) and line in _lines(content))

    def named_runs(self) -> Iterator[tuple[Path, list[Path], list[Path]]]:
        """Yield each schema that was named on a command line, with its include folders and its files."""
        for schema, record in self._records.items():
            if not schema.startswith(CONFIGURED):
                include = [self._located(folder) for folder in record.include]
                yield self._located(schema), include, [self._folder / name for name in record.files]

    def plan(
        self, project: Project, entries: Sequence[Entry], produce: Producer[_Made]
    ) -> tuple[Plan, list[_Made]]:
        """Plan the files of a project's `entries`. Return the plan, and all the entries that it covers."""
        if project.file is None:
            made, fresh, dropped = self._produce_named(entries, produce)
        else:
            made = produce(entries)
            place = "" if project.holds(self._folder) else f" {self._relative(project.folder)}"
            files = {name: content for entry in made for name, content in entry.files.items()}
            fresh = {CONFIGURED + place: Listing([], _marks(files))}
            dropped = self._former_keys(project, CONFIGURED + place, files.keys())
        records = {key: record for key, record in self._records.items() if key not in dropped} | fresh
        listed = {self._folder / name for record in records.values() for name in record.files}
        text = json.dumps({key: _as_json(record) for key, record in records.items()}, indent=2)
        contents = {self._folder / name: content for entry in made for name, content in entry.files.items()}
        contents[self.path] = f"{text}\n".encode()
        return Plan(self._folder, contents, sorted(self.paths - listed), self.paths | {self.path}), made

    def _former_keys(self, project: Project, own: str, wanted: Set[str]) -> list[str]:
        """Refuse files that another project generates. Return this project's keys from before it moved."""
        former = []
        for key, record in self._records.items():
            if key.startswith(CONFIGURED) and key != own and (shared := wanted & record.files.keys()):
                place = key.removeprefix(CONFIGURED).strip()
                other = find_project(self._located(place))
                is_there = other and (not place or other.folder.resolve() == self._located(place))
                if other and is_there and other.folder.resolve() != project.folder.resolve():
                    raise Error(
                        f"{self._folder / min(shared)} is generated by {other.file} too; "
                        "give each project its own output folder"
                    )
                former.append(key)
        return former

    def _produce_named(
        self, entries: Sequence[Entry], produce: Producer[_Made]
    ) -> tuple[list[_Made], dict[str, Listing], list[str]]:
        """Generate named entries. Return what was made, its listings, and the schemas that are gone.

        Earlier entries that share files with these are generated again with them, so that they still fit.
        """
        asked = {self._relative(entry.path): self._as_before(entry) for entry in entries}
        made = produce(list(asked.values()))
        wanted = {name for entry in made for name in entry.files}
        stems = {stem for entry in entries for stem in _stems(entry.schema)}

        together: dict[str, Entry] = {}
        dropped = []
        for key, record in self._records.items():
            path = self._located(key)
            if key.startswith(CONFIGURED):
                continue
            if key in asked:
                together[key] = asked[key]
            elif not path.is_file():
                # Gone from beside these, it was deleted or renamed. Elsewhere it may just be out of reach.
                if any(os.path.dirname(key) == os.path.dirname(other) for other in asked):
                    dropped.append(key)
            elif earlier := self._if_sharing(path, record, wanted, stems):
                together[key] = self._as_before(earlier)
        together |= asked
        # A file has one set of classes in a folder, so the latest word on where they are holds for all.
        imports = imports_of_all([*together.values(), *entries])
        if list(together) != list(asked):
            made = produce([replace(entry, imports=imports) for entry in together.values()])

        fresh = {}
        for key, entry in zip(together, made, strict=True):
            if key not in asked and (lost := wanted & self._records[key].files.keys() - entry.files.keys()):
                raise Error(
                    f"{self._folder / min(lost)} was generated for {entry.path}, from another file of "
                    "the same name; name both schemas in one command, or use another folder"
                )
            folders = [self._relative(folder) for folder in entry.include]
            styles = {module: style for module, style in sorted(entry.styles.items()) if style != Style()}
            own_imports = _imports_of(entry, imports)
            fresh[key] = Listing(folders, _marks(entry.files), styles, own_imports, entry.grpc)
        return made, fresh, dropped

    def _if_sharing(self, path: Path, record: Listing, wanted: Set[str], stems: Set[str]) -> Entry | None:
        """Read an earlier entry if it has one of the `wanted` outputs, or a schema with one of the stems."""
        include = [self._located(folder) for folder in record.include]
        if not wanted.isdisjoint(record.files):
            return Entry(path, include, parse_schema(path, include))
        # A mirror's name holds its schema's stem, so most entries need not be read to rule them out.
        if any(stem in name for stem in stems for name in record.files):
            with suppress(Error):  # This run writes none of its files, so its faults are for its own run.
                schema = parse_schema(path, include)
                return None if stems.isdisjoint(_stems(schema)) else Entry(path, include, schema)
        return None

    def _as_before(self, entry: Entry) -> Entry:
        """Add to an entry the options of earlier runs that apply to it."""
        own = self._listed.get(self._relative(entry.path), Listing([], {}))
        known = imports_of_all([*self._listed.values(), own])
        imports = {**_imports_of(entry, known), **entry.imports}
        return replace(entry, imports=imports, grpc=entry.grpc or own.grpc)

    def _relative(self, path: Path) -> str:
        path = path.resolve()
        with suppress(ValueError):  # There is no way from one Windows drive to another.
            path = Path(os.path.relpath(path, self._folder.resolve()))
        return path.as_posix()

    def _located(self, relative: str) -> Path:
        return Path(os.path.normpath(self._folder.resolve() / relative))


def _stems(schema: model.Schema) -> set[str]:
    return {module_name(Path(file.path).stem) for file in schema.files}


def _as_json(record: Listing) -> dict[str, object]:
    return {key: value for key, value in asdict(record).items() if value or key in ("include", "files")}


def _marks(files: Files) -> dict[str, str]:
    return {name: _mark(files[name]) for name in sorted(files)}


def _mark(content: bytes) -> str:
    """Find the line that says that a file is generated. JSON and binary files are known by their digest."""
    header = None if b"\0" in content else next(filter(_is_header, _lines(content)[:3]), None)
    return header or f"sha256:{hashlib.sha256(as_written(content)).hexdigest()}"


def _is_header(line: str) -> bool:
    return "generated" in line.lower()


def _lines(content: bytes) -> list[str]:
    return as_written(content).decode(errors="replace").strip().split("\n")
