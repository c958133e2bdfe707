"""Which files get which lint rules, and the report."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyschema.checks.declarations import subject_scope
from pyschema.checks.findings import Finding, Report
from pyschema.checks.lint.cpp_names import uncompilable_names
from pyschema.checks.lint.file_statements import missing_identifier, missing_namespace
from pyschema.checks.lint.includes import unused_includes
from pyschema.checks.lint.language_features import unsupported_features
from pyschema.checks.lint.memory_layout import ignored_alignment, wasted_padding
from pyschema.checks.lint.name_collisions import colliding_parts, colliding_types
from pyschema.checks.lint.numbering import duplicate_values, shifting_numbers
from pyschema.checks.own_files import OwnFiles, configured_schemas, named_schemas
from pyschema.checks.rules import LINT, OFF_BY_DEFAULT
from pyschema.checks.settings import lint_settings
from pyschema.errors import SchemaError
from pyschema.idl import Parsed, parse_with_syntax
from pyschema.project.config import Config, Project, find_project, language_name, require_project
from pyschema.wording import counted


def lint(schemas: Sequence[Path] = (), include: Sequence[Path] = (), languages: Sequence[str] = ()) -> Report:
    """Lint `schemas`, or else those that the project configures, with the project's own includes."""
    if schemas:
        project = find_project() or find_project(schemas[0].parent) or Project(Config())
        paths = named_schemas(schemas)
    else:
        project = require_project()
        paths = configured_schemas(project)
    settings = lint_settings(project)
    targets = sorted({*project.config.languages, *settings.languages, *map(language_name, languages)})
    include = [*include, *project.include]
    entries, own = _parse(paths, include), OwnFiles(paths, include)
    rules = (LINT.keys() - OFF_BY_DEFAULT).union(settings.enable).difference(settings.ignore)

    found = [each for each in _findings(entries, own, targets) if each.rule in rules]
    if "implicit-numbers" in rules:  # It says all that the narrower rule does.
        found = [each for each in found if each.rule != "fragile-numbers"]
    files = {os.path.abspath(file.path) for entry in entries for file in entry.files if file.path in own}
    report = Report(counted(len(files), "file") + f" for {', '.join(targets)}" * bool(targets))
    report.add(sorted(found, key=lambda each: (each.position.file, each.position.line)), settings.waivers)
    if project.file:
        in_scope = subject_scope(entry.schema for entry in entries) if schemas else None
        report.add_stale([each for each in settings.waivers if each.rule in rules], project.file, in_scope)
    return report


def _parse(paths: Sequence[Path], include: Sequence[Path]) -> list[Parsed]:
    """A file that is valid only where another of `paths` includes it is linted as part of that one."""
    entries, failures = [], {}
    for path in paths:
        try:
            entries.append(parse_with_syntax(path, include))
        except SchemaError as error:
            failures[os.path.abspath(path)] = error.diagnostics
    read = {os.path.abspath(file.path) for entry in entries for file in entry.files}
    if faults := [fault for path, found in failures.items() if path not in read for fault in found]:
        raise SchemaError(dict.fromkeys(faults))
    return entries


def _findings(entries: Sequence[Parsed], own: OwnFiles, languages: Sequence[str]) -> Iterator[Finding]:
    seen = set()
    for schema, files in entries:
        yield from colliding_types(schema, own)
        if "cpp" in languages:
            yield from uncompilable_names(schema, own)
        for file, written in zip(schema.files, files, strict=True):
            if os.path.abspath(file.path) in seen:
                continue
            seen.add(os.path.abspath(file.path))
            is_own = file.path in own
            if is_own:
                yield from missing_namespace(file, schema)
                yield from missing_identifier(file, written)
            for syntax in written.declarations:
                declaration = schema.declarations[syntax.name]
                # flatc generates code for every included file, whoever keeps it.
                yield from unsupported_features(declaration, syntax, languages)
                if is_own:
                    yield from colliding_parts(declaration)
                    yield from wasted_padding(declaration, schema)
                    yield from ignored_alignment(declaration)
                    yield from duplicate_values(declaration)
                    yield from shifting_numbers(declaration, syntax)
    yield from unused_includes([file for entry in entries for file in entry.files], own)
