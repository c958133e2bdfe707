"""The list, kept in an output folder, of which files were generated from which schema.

It lets one run find its own stale files and leave those of other runs alone.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from dataclasses_json import DataClassJsonMixin

from pyschema import model
from pyschema.emit import module_name
from pyschema.errors import Error
from pyschema.idl import parse_schema
from pyschema.project.output import Plan, as_written
from pyschema.project.tables import read_table

CONFIGURED = "[tool.pyschema]"
"""Stands in the list for all the schemas of a configuration, which is its own list of them."""


class Entry(NamedTuple):
    """A schema that was asked for."""

    path: Path
    include: Sequence[Path]
    schema: model.Schema


def read_entry(path: Path, include: Sequence[Path]) -> Entry:
    return Entry(path, include, parse_schema(path, include))


Files: TypeAlias = dict[str, bytes]
"""By path within the output folder, with forward slashes."""
Producer: TypeAlias = Callable[[Sequence[Entry]], list[Files]]
"""Generates entries together, and gives the files that each of them needs."""


@dataclass
class Record(DataClassJsonMixin):
    include: list[str]
    files: dict[str, str]
    """The first line of each. A file that has lost it is someone else's now."""


class Ledger:
    def __init__(self, folder: Path, language: str) -> None:
        self._folder = folder
        self._path = folder / f".pyschema-{language}.json"
        self._records = self._read() if self._path.exists() else {}
        """By the schema's path from the folder."""

    def _read(self) -> dict[str, Record]:
        try:
            listed = json.loads(self._path.read_bytes()).items()
            records = {schema: read_table(Record, record, schema) for schema, record in listed}
        except (ValueError, AttributeError, Error):
            raise Error(
                f"{self._path} is damaged; restore it, or delete it and the files that it lists"
            ) from None
        for record in records.values():
            record.files = {name: line for name, line in record.files.items() if self._still_has(name, line)}
        return {schema: record for schema, record in records.items() if record.files}

    def _still_has(self, name: str, line: str) -> bool:
        path = self._folder / name
        if not (path.is_file() and path.resolve().is_relative_to(self._folder.resolve())):
            return False
        return line in _lines(path.read_bytes()) if line else not path.stat().st_size

    @property
    def paths(self) -> frozenset[Path]:
        """The files that are listed and still there."""
        return frozenset(self._folder / name for record in self._records.values() for name in record.files)

    def plan_configured(self, files: Files) -> Plan:
        return self._plan({CONFIGURED: ([], files)}, dropped=())

    def plan_entries(self, entries: Sequence[Entry], produce: Producer) -> tuple[Plan, list[Entry]]:
        """The plan, and all the entries in it.

        Earlier entries that share files with these are generated again with them, so that they still fit.
        """
        asked = {self._relative(entry.path): entry for entry in entries}
        outputs = produce(list(asked.values()))
        wanted = {name for files in outputs for name in files}
        stems = {module_name(Path(file.path).stem) for entry in entries for file in entry.schema.files}

        together: dict[str, Entry] = {}
        dropped = []
        for schema, record in self._records.items():
            path = self._located(schema)
            if schema in asked:
                together[schema] = asked[schema]
            elif schema != CONFIGURED and not path.is_file():
                # Gone from beside these, it was deleted or renamed. Elsewhere it may just be out of reach.
                if any(os.path.dirname(schema) == os.path.dirname(other) for other in asked):
                    dropped.append(schema)
            elif schema != CONFIGURED and any(
                name in wanted or any(stem in name for stem in stems) for name in record.files
            ):
                together[schema] = read_entry(path, [self._located(folder) for folder in record.include])
        together |= asked
        if list(together) != list(asked):
            outputs = produce(list(together.values()))

        fresh = {}
        for (schema, entry), files in zip(together.items(), outputs, strict=True):
            if schema not in asked and (lost := wanted & self._records[schema].files.keys() - files.keys()):
                raise Error(
                    f"{self._folder / min(lost)} was generated for {entry.path}, from another file of "
                    "the same name; name both schemas in one command, or use another folder"
                )
            fresh[schema] = [self._relative(folder) for folder in entry.include], files
        return self._plan(fresh, dropped), list(together.values())

    def _plan(self, fresh: Mapping[str, tuple[list[str], Files]], dropped: Sequence[str]) -> Plan:
        records = {schema: record for schema, record in self._records.items() if schema not in dropped}
        contents: dict[Path, bytes] = {}
        for schema, (include, files) in fresh.items():
            records[schema] = Record(include, {name: _lines(files[name])[0] for name in sorted(files)})
            contents.update((self._folder / name, content) for name, content in files.items())
        listed = {self._folder / name for record in records.values() for name in record.files}
        text = json.dumps({schema: record.to_dict() for schema, record in records.items()}, indent=2)
        contents[self._path] = f"{text}\n".encode()
        return Plan(self._folder, contents, sorted(self.paths - listed), self.paths | {self._path})

    def _relative(self, path: Path) -> str:
        path = path.resolve()
        with suppress(ValueError):  # There is no way from one Windows drive to another.
            path = Path(os.path.relpath(path, self._folder.resolve()))
        return path.as_posix()

    def _located(self, relative: str) -> Path:
        return Path(os.path.normpath(self._folder.resolve() / relative))


def _lines(content: bytes) -> list[str]:
    return as_written(content).decode(errors="replace").strip().split("\n")
