"""A generated mirror is checked as it is imported, by its classes and by the bytes that they exchange."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path

from pyschema.checks.compare import differences
from pyschema.checks.drift.exchange.round_trips import Exchange
from pyschema.checks.drift.stale_files import GENERATED_STALE
from pyschema.checks.report import locate
from pyschema.errors import Position
from pyschema.flatc import reflect
from pyschema.handwritten.source.classes import Reader
from pyschema.handwritten.source.scopes import Scope, Sources
from pyschema.model import Element, parts_of
from pyschema.project.generating import MirroredEntry
from pyschema.project.loading import import_sources
from pyschema.project.output import as_written
from pyschema.runtime.mirror.classes import classes_of, describe, facts_of, schema_of
from pyschema.support.rules import Finding, Rule, shown

_FIX = f"{GENERATED_STALE.fix} If that changes nothing, report a fault in pyschema."

CLASSES_DIFFER = Rule("classes-differ", "drift", _FIX, is_waivable=False)
"""The classes, as imported, disagree with flatc's reading of the schema."""

BYTES_DIFFER = Rule("bytes-differ", "drift", _FIX, is_waivable=False)
"""A sample does not survive the way from the mirror to flatc, or back."""

_STATEMENTS = {"root": "root_type", "identifier": "file_identifier", "extension": "file_extension"}


def _part_positions(cls: type, source: Scope) -> dict[str | None, Position]:
    """Find where each field or member stands in the source of a class, by the schema's name for it."""
    outline = Reader().outline(source)
    lines = {name: member.position for name, member in outline.members.items()}
    lines |= {name: field.position for name, field in outline.fields.items()}
    described, bindings = describe(cls)
    pairs = zip(parts_of(described), bindings, strict=True)
    return {part.name: lines[binding.attr] for part, binding in pairs if binding.attr in lines}


class ImportedMirror:
    def __init__(self, entry: MirroredEntry, folder: Path, include: Sequence[Path]) -> None:
        self.entry, self.include = entry, include
        self.paths = {name: folder / f"{name}.py" for name in entry.mirror.modules}
        self.classes: dict[str, type] = {}
        self.sources = Sources()
        self.notes: list[str] = []
        declarations = entry.schema.declarations.items()
        self.parts: dict[tuple[str, str | None], Element] = {
            (name, part.name): part for name, type_ in declarations for part in parts_of(type_)
        }
        self.part_positions = cache(_part_positions)

    def is_imported(self, cls: type) -> bool:
        """Tell whether a class is another package's, which `imports` names."""
        package = cls.__module__.partition(".")[0]
        return any(name.partition(".")[0] == package for name in self.entry.mirror.imported)

    def findings(self, command: str) -> Iterator[Finding]:
        """Bytes are exchanged only with classes that agree with the schema, since samples must fit them."""
        fix = _FIX.format(command)
        if packages := ", ".join(self.entry.mirror.imported):
            fix = f"Run `{command}`, and install {packages} in the version made from the included files."
        is_binary = self.entry.schema.is_binary
        reflected = self.entry.schema if is_binary else reflect(self.entry.path, self.include)
        if not all(path.is_file() for path in self.paths.values()):
            return  # The check of stale files has reported it.
        texts = {
            name: as_written(path.read_bytes()).decode(errors="replace") for name, path in self.paths.items()
        }
        try:
            modules = [*map(import_module, self.entry.mirror.imported), *import_sources(texts).values()]
            self.classes = classes_of(modules)
            root = self.classes.get(reflected.root or "")
            imported = schema_of(
                modules, root if root and (facts_of(root).root or self.is_imported(root)) else None
            )
        except Exception as error:  # An edited module can raise anything.
            message = f"the mirror cannot be imported: {type(error).__name__}: {getattr(error, 'msg', error)}"
            yield CLASSES_DIFFER.finding(self.entry.mirror.module, message, self.raised_at(error), fix=fix)
            return

        # A mirror keeps the identifier on its root, and another schema may make a root of one of its tables.
        found = differences(reflected, imported, reflected=True)
        found = [mismatch for mismatch in found if reflected.root or mismatch.fact not in _STATEMENTS]
        if not found and any(getattr(part, "nested", None) for part in self.parts.values()):
            # flatc's reading does not tell nested roots of one name apart.
            found = [own for own in differences(self.entry.schema, imported) if own.fact == "nested"]
        source = "the schema" if is_binary else "flatc's reading of the schema"
        for mismatch in found:
            owner, _, part_name = mismatch.subject.rpartition(".")
            if mismatch.fact in _STATEMENTS:
                at = self.places(reflected.root or "", None)[0]
                in_schema: Position | None = locate(self.entry.path, _STATEMENTS[mismatch.fact])
            elif mismatch.subject in reflected.declarations or mismatch.subject in self.classes:
                at, in_schema = self.places(mismatch.subject, None)
            else:
                at, in_schema = self.places(owner, part_name)
            message = mismatch.describe(source, "the mirror")
            yield CLASSES_DIFFER.finding(mismatch.subject, message, at, in_schema, fix)
        if is_binary:
            self.notes.append(f"{shown(self.entry.path)} is binary, so no bytes were exchanged with flatc")
        if found or is_binary:
            return

        exchange = Exchange(self.entry.schema, self.include, self.classes)
        for name, part, message in exchange.mismatches():
            subject = f"{name}.{part}" if part else name
            yield BYTES_DIFFER.finding(subject, message, *self.places(name, part), fix)
        for name in exchange.sampler.impossible:
            self.notes.append(f"{name} has no sample, since it requires itself or very many other tables")

    def places(self, name: str, part: str | None) -> tuple[Position, Position | None]:
        """Find where a declaration, or a field or member of it, is in the mirror and in the schema."""
        declaration = self.entry.schema.declarations.get(name)
        element = self.parts.get((name, part), declaration)
        in_schema = element.position if element else Position(str(self.entry.path))

        cls = self.classes.get(name)
        module = cls.__module__.rpartition(".")[2] if cls else self.entry.mirror.classes.get(name, [""])[0]
        path = self.paths.get(module, self.paths[self.entry.mirror.module])
        if cls and self.is_imported(cls):
            path = Path(inspect.getfile(cls))
        source = self.sources.read(path).member(cls.__name__) if cls else None
        if cls is None or not isinstance(source, Scope):
            return Position(str(path)), in_schema
        return self.part_positions(cls, source).get(part, source.position), in_schema

    def raised_at(self, error: Exception) -> Position:
        frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            frames.append((error.filename or "", error.lineno))
        for file, line in reversed(frames):
            if file.startswith("<") and Path(file).stem in self.paths:
                return Position(str(self.paths[Path(file).stem]), line or 0)
        return Position(str(self.paths[self.entry.mirror.module]))
