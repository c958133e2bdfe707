"""The list, kept in an output folder, of which files were generated from which schema.

It lets one run find its own stale files and leave those of other runs alone.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from pyschema import model
from pyschema.emit import Style, ends_with, module_name
from pyschema.errors import Error
from pyschema.idl import parse_schema
from pyschema.project.config import Project, find_project
from pyschema.project.output import Plan, as_written
from pyschema.project.toml_tables import read_table

CONFIGURED = "[tool.pyschema]"
"""Stands in the list for all the schemas of a configuration, which is its own list of them.

A project that writes to a folder outside its own is told from others by its path, which follows.
"""


class EntrySchema(NamedTuple):
    """A schema that the user named, as opposed to one that is only included."""

    path: Path
    include: Sequence[Path]
    schema: model.Schema
    imports: Mapping[str, str] = {}
    grpc: bool = False


def read_entry(path: Path, include: Sequence[Path]) -> EntrySchema:
    return EntrySchema(path, include, parse_schema(path, include))


def imports_of_all(entries: Iterable[EntrySchema]) -> dict[str, str]:
    return {ending: module for entry in entries for ending, module in entry.imports.items()}


def _imports_of(entry: EntrySchema, imports: Mapping[str, str]) -> dict[str, str]:
    """Return those of `imports` that name a file which the entry includes."""
    paths = [os.path.abspath(file.path) for file in entry.schema.files[:-1]]
    return {end: module for end, module in imports.items() if any(ends_with(path, end) for path in paths)}


Files: TypeAlias = dict[str, bytes]
"""The content of each file, by its path within the output folder, with forward slashes."""
Producer: TypeAlias = Callable[[Sequence[EntrySchema]], list[Files]]
"""Generates entries together, and gives the files that each of them needs."""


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
        self._path = folder / f".pyschema-{language}.json"
        self._made_with: dict[str, Style] = {}
        self._listed = self._read() if self._path.exists() else {}
        """What was generated from each schema, by the schema's path from the folder."""
        self._records = {schema: record for schema, record in self._listed.items() if record.files}
        """The listings of the schemas that still have a generated file."""
        self.styles: dict[str, Style] = {}
        """The options of the mirrors that are being generated, by module, for the plan to list."""

    def _read(self) -> dict[str, Listing]:
        try:
            listed = json.loads(self._path.read_bytes()).items()
            records = {schema: read_table(Listing, record, schema) for schema, record in listed}
        except (ValueError, AttributeError, Error):
            raise Error(
                f"{self._path} is damaged; restore it, or delete it and the files that it lists"
            ) from None
        for record in records.values():
            modules = (name.removesuffix(".py") for name in record.files)
            self._made_with |= {module: record.styles.get(module, Style()) for module in modules}
            record.files = {name: line for name, line in record.files.items() if self._still_has(name, line)}
        return records

    def _still_has(self, name: str, line: str) -> bool:
        path = self._folder / name
        if not (path.is_file() and path.resolve().is_relative_to(self._folder.resolve())):
            return False
        content = path.read_bytes()
        return line == _mark(content) or (_is_header(line) and line in _lines(content))

    @property
    def paths(self) -> frozenset[Path]:
        """The files that are listed and still there."""
        return frozenset(self._folder / name for record in self._records.values() for name in record.files)

    def style_of(self, module: str) -> Style | None:
        """Give the options that a listed mirror was made with, even if its file is missing now."""
        return self._made_with.get(module)

    def as_before(self, entry: EntrySchema) -> EntrySchema:
        """Add to an entry the options of earlier runs that apply to it."""
        record = self._listed.get(self._relative(entry.path), Listing([], {}))
        known = {
            end: name for listing in (*self._listed.values(), record) for end, name in listing.imports.items()
        }
        imports = {**_imports_of(entry, known), **entry.imports}
        return entry._replace(imports=imports, grpc=entry.grpc or record.grpc)

    def named_runs(self) -> Iterator[tuple[Path, list[Path], list[Path]]]:
        """Yield each schema that was named on a command line, with its include folders and its files."""
        for schema, record in self._records.items():
            if not schema.startswith(CONFIGURED):
                include = [self._located(folder) for folder in record.include]
                yield self._located(schema), include, [self._folder / name for name in record.files]

    def plan_configured(self, project: Project, files: Files) -> Plan:
        return self._plan({self._key(project): (Listing([], {}), files)}, self.claim(project, files))

    def claim(self, project: Project, names: Iterable[str]) -> list[str]:
        """Refuse files that another project generates. Return this project's keys from before it moved."""
        own, wanted, former = self._key(project), set(names), []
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

    def _key(self, project: Project) -> str:
        return CONFIGURED if project.holds(self._folder) else f"{CONFIGURED} {self._relative(project.folder)}"

    def plan_entries(
        self, entries: Sequence[EntrySchema], produce: Producer
    ) -> tuple[Plan, list[EntrySchema]]:
        """Plan the files of `entries`. Return the plan, and all the entries that it covers.

        Earlier entries that share files with these are generated again with them, so that they still fit.
        """
        asked = {self._relative(entry.path): self.as_before(entry) for entry in entries}
        outputs = produce(list(asked.values()))
        wanted = {name for files in outputs for name in files}
        stems = {module_name(Path(file.path).stem) for entry in entries for file in entry.schema.files}

        together: dict[str, EntrySchema] = {}
        dropped = []
        for schema, record in self._records.items():
            path = self._located(schema)
            if schema.startswith(CONFIGURED):
                continue
            if schema in asked:
                together[schema] = asked[schema]
            elif not path.is_file():
                # Gone from beside these, it was deleted or renamed. Elsewhere it may just be out of reach.
                if any(os.path.dirname(schema) == os.path.dirname(other) for other in asked):
                    dropped.append(schema)
            elif any(name in wanted or any(stem in name for stem in stems) for name in record.files):
                include = [self._located(folder) for folder in record.include]
                together[schema] = self.as_before(read_entry(path, include))
        together |= asked
        # A file has one set of classes in a folder, so the latest word on where they are holds for all.
        imports = imports_of_all([*together.values(), *entries])
        together = {schema: entry._replace(imports=imports) for schema, entry in together.items()}
        if list(together) != list(asked):
            outputs = produce(list(together.values()))

        fresh = {}
        for (schema, entry), files in zip(together.items(), outputs, strict=True):
            if schema not in asked and (lost := wanted & self._records[schema].files.keys() - files.keys()):
                raise Error(
                    f"{self._folder / min(lost)} was generated for {entry.path}, from another file of "
                    "the same name; name both schemas in one command, or use another folder"
                )
            folders = [self._relative(folder) for folder in entry.include]
            fresh[schema] = Listing(folders, {}, {}, _imports_of(entry, imports), entry.grpc), files
        return self._plan(fresh, dropped), list(together.values())

    def _plan(self, fresh: Mapping[str, tuple[Listing, Files]], dropped: Sequence[str]) -> Plan:
        records = {schema: record for schema, record in self._records.items() if schema not in dropped}
        contents: dict[Path, bytes] = {}
        for schema, (listing, files) in fresh.items():
            styles = {
                module: style
                for module, style in sorted(self.styles.items())
                if f"{module}.py" in files and style != Style()
            }
            marks = {name: _mark(files[name]) for name in sorted(files)}
            records[schema] = replace(listing, files=marks, styles=styles)
            contents.update((self._folder / name, content) for name, content in files.items())
        listed = {self._folder / name for record in records.values() for name in record.files}
        text = json.dumps({schema: _as_json(record) for schema, record in records.items()}, indent=2)
        contents[self._path] = f"{text}\n".encode()
        return Plan(self._folder, contents, sorted(self.paths - listed), self.paths | {self._path})

    def _relative(self, path: Path) -> str:
        path = path.resolve()
        with suppress(ValueError):  # There is no way from one Windows drive to another.
            path = Path(os.path.relpath(path, self._folder.resolve()))
        return path.as_posix()

    def _located(self, relative: str) -> Path:
        return Path(os.path.normpath(self._folder.resolve() / relative))


def _as_json(record: Listing) -> dict[str, object]:
    return {key: value for key, value in asdict(record).items() if value or key in ("include", "files")}


def _mark(content: bytes) -> str:
    """Find the line that says that a file is generated. JSON and binary files are known by their digest."""
    header = None if b"\0" in content else next(filter(_is_header, _lines(content)[:3]), None)
    return header or f"sha256:{hashlib.sha256(as_written(content)).hexdigest()}"


def _is_header(line: str) -> bool:
    return "generated" in line.lower()


def _lines(content: bytes) -> list[str]:
    return as_written(content).decode(errors="replace").strip().split("\n")
