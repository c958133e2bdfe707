"""These functions report the generated files that are not what generating again would write."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from pyschema.errors import Position
from pyschema.project.bindings import plan_bindings
from pyschema.project.config import MIRRORS, Config, Language, Project
from pyschema.project.generating import plan_mirrors
from pyschema.project.ledger import Ledger
from pyschema.project.output import Plan, as_written
from pyschema.support.rules import Finding, Rule, shown

GENERATED_STALE = Rule("generated-stale", "drift", "Run `{}`, and commit what it writes.", is_waivable=False)
"""A generated file is not what generating again would write."""


def stale_files(plan: Plan, command: str, origins: Mapping[Path, Position] = {}) -> Iterator[Finding]:
    """Report each file that is missing, outdated, hidden or left over. `origins` gives each file's schema."""
    rule = replace(GENERATED_STALE, fix=GENERATED_STALE.fix.format(command))
    for path in plan.outdated():
        if path.suffix == ".pyi" and not path.exists():
            continue  # A mirror is whole without its stub.
        line, what = 0, "is missing"
        if path.is_file() and b"\0" in plan.files[path]:
            what = "has other bytes than generating it gives"
        elif path.is_file():
            both = (as_written(content).split(b"\n") for content in (path.read_bytes(), plan.files[path]))
            pairs = enumerate(zip_longest(*both), 1)
            line, has, wanted = next((number, a, b) for number, (a, b) in pairs if a != b)
            what = f"has {_quoted(has)} where generating it gives {_quoted(wanted)}"
        yield rule.finding(shown(path), f"{path.name} {what}", Position(str(path), line), origins.get(path))
    for path in plan.files:
        if path.suffix == ".py" and (path.with_suffix("") / "__init__.py").is_file():
            message = f"Python imports the package {shown(path.with_suffix(''))} instead of {path.name}"
            fix = "Move the package out of this folder."
            yield GENERATED_STALE.finding(shown(path), message, Position(str(path)), fix=fix)
    for path in plan.stale:
        yield rule.finding(shown(path), f"{path.name} is no longer generated", Position(str(path)))


def _quoted(line: bytes | None) -> str:
    if line is None:
        return "the end of the file"
    text = line.decode(errors="replace")
    return f"`{text if len(text) <= 120 else text[:117] + '...'}`" if text else "an empty line"


def named_run(
    schema: Path, include: Sequence[Path], folder: Path, language: str = MIRRORS
) -> tuple[Project, str]:
    """Return the project that `pyschema generate SCHEMA -o FOLDER` amounts to, and that command as text."""
    words = [shown(schema), *(part for path in include for part in ("-I", shown(path))), "-o", shown(folder)]
    config = Config([os.fspath(schema)], list(map(os.fspath, include)), os.fspath(folder))
    if language != MIRRORS:
        words += ["--lang", language]
        config = replace(config, languages={language: Language(os.fspath(folder))})
    return Project(config), shlex.join(["pyschema", "generate", *words])


def stale_named_files(configured: Plan, language: str) -> Iterator[Finding]:
    """Check the files in a configured folder that came from a command line, each against its own schema."""
    for schema, include, listed in Ledger(configured.folder, language).named_runs():
        paths = [path for path in listed if path not in configured.files]
        if not schema.is_file():
            for path in paths:
                message = f"{path.name} was generated from {shown(schema)}, which is gone"
                fix = "Delete the file, or bring its schema back."
                yield GENERATED_STALE.finding(shown(path), message, Position(str(path)), fix=fix)
        elif paths:
            project, command = named_run(schema, include, configured.folder, language)
            plan = plan_mirrors(project) if language == MIRRORS else plan_bindings(project)[0]
            files = {path: text for path, text in plan.files.items() if path in paths}
            own = replace(plan, files=files, stale=[path for path in plan.stale if path in paths])
            yield from stale_files(own, command)
