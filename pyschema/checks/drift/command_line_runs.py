"""Files that `pyschema generate SCHEMA -o FOLDER` put into one of a project's folders."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pyschema.checks.drift.stale_files import GENERATED_STALE, stale_files
from pyschema.checks.findings import Finding, shown
from pyschema.errors import Position
from pyschema.project.bindings import plan_bindings
from pyschema.project.config import MIRRORS, Config, Language, Project
from pyschema.project.generating import plan_mirrors
from pyschema.project.ledger import Ledger
from pyschema.project.output import Plan


def named_run(
    schema: Path, include: Sequence[Path], folder: Path, language: str = MIRRORS
) -> tuple[Project, str]:
    """The project that `pyschema generate SCHEMA -o FOLDER` amounts to, and that command as text."""
    words = [shown(schema), *(part for each in include for part in ("-I", shown(each))), "-o", shown(folder)]
    config = Config([os.fspath(schema)], [os.fspath(each) for each in include], os.fspath(folder))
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
            yield from (replace(each, fix=each.fix.format(regenerate=command)) for each in stale_files(own))
