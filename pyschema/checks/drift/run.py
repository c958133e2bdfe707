"""`pyschema check` chooses here which mirrors get which checks, and gathers the report."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pyschema.checks.drift import handwritten_mirror
from pyschema.checks.drift.handwritten_mirror import HandwrittenMirror, unfollowed_code
from pyschema.checks.drift.stale_files import named_run, stale_files, stale_named_files
from pyschema.checks.report import Report, check_waivers
from pyschema.checks.settings import check_settings
from pyschema.emit.module_writer import is_generated
from pyschema.errors import Error, Position
from pyschema.handwritten import pairing
from pyschema.handwritten.source.classes import Reader, SourceModule
from pyschema.handwritten.source.modules import mirror_files
from pyschema.handwritten.source.scopes import Sources
from pyschema.idl import parse_schema
from pyschema.project.bindings import plan_bindings
from pyschema.project.config import MIRRORS, Config, Project, find_project, require_project
from pyschema.project.generating import MirrorPlan, plan_mirrors
from pyschema.support.files import StrPath
from pyschema.support.rules import Rule, rules_in, shown
from pyschema.support.wording import counted

RULES = rules_in(Rule, pairing, handwritten_mirror)
"""The rules for hand-written mirrors, which alone can be waived."""


def check_project(start: StrPath = ".") -> Report:
    """Check all that the nearest `[tool.pyschema]` configures."""
    project = require_project(start)
    config, settings = project.config, check_settings(project)
    committed = [name for name, language in config.languages.items() if language.committed]
    generated = len(project.schemas) if project.output else 0
    parts = [f"the generated mirrors of {counted(generated, 'schema')}"] if generated else []
    parts += [f"the bindings for {', '.join(committed)}"] if committed and config.schemas else []
    if settings.mirrors:
        parts.append(f"the mirrors listed for {counted(len(settings.mirrors), 'schema')}")
    if not parts:
        raise Error(
            f"{project.where} has nothing to check: it needs `schemas` and `output`, or `check.mirrors`"
        )
    report = Report("; ".join(parts))
    if generated:
        plan = plan_mirrors(project)
        _check_generated(report, plan, project.include, config.command)
        report.add(stale_named_files(plan, MIRRORS))
    if committed:
        for name, bindings in zip(committed, plan_bindings(project, committed_only=True), strict=True):
            report.add([*stale_files(bindings, config.command), *stale_named_files(bindings, name)])
    mirrors = {project.folder / schema: given for schema, given in settings.mirrors.items()}
    _check_listed(report, project, mirrors, project.folder, project.include)
    assert project.file is not None
    # Without listed mirrors, the waivers are for runs that name theirs.
    report.add_stale(settings.waivers if mirrors else (), project.file)
    return report


def check_mirror(schema: Path, mirrors: Sequence[str], include: Sequence[Path] = ()) -> Report:
    """Check files or modules, generated or hand-written, against one schema."""
    project = find_project() or find_project(schema.parent) or Project(Config())
    report = Report(f"{', '.join(mirrors)} against {shown(schema)}")
    _check_listed(report, project, {schema: mirrors}, Path(), [*include, *project.include])
    return report


def _check_listed(
    report: Report,
    project: Project,
    mirrors: Mapping[Path, Sequence[str]],
    base: Path,
    include: Sequence[Path],
) -> None:
    settings = check_settings(project)
    check_waivers(settings.waivers, RULES, f"{project.where}.check")
    sources = Sources(near=[*mirrors, base / "src" / "any"])
    reader, checked = Reader(), []
    for path, given in mirrors.items():
        files = list(dict.fromkeys(file for name in given for file in mirror_files(name, base)))
        generated = [file for file in files if b"\n__mirror__ = " in file.read_bytes()]
        if generated and all(file in generated or _goes_with_mirrors(file) for file in files):
            if _check_named_generated(report, path, generated, include):
                continue
            why = f"generating {shown(path)} writes no {shown(generated[0])}"
            report.notes.append(f"{why}, so only its source was compared, as for a hand-written mirror")
        schema = parse_schema(path, include)
        modules = [SourceModule(reader, sources.read(file)) for file in files]
        checked.append(HandwrittenMirror(schema, modules, settings.renames))
    # One module may mirror several schemas, so a class is spare only if none of them uses it.
    used = {cls for mirror in checked for cls in mirror.pairing.used}
    found = [finding for mirror in checked for finding in mirror.findings(used)]
    unique = {(finding.rule, finding.subject, finding.position): finding for finding in reversed(found)}
    report.add(sorted(unique.values(), key=lambda finding: finding.position[:2]), settings.waivers)
    report.notes += dict.fromkeys(note for mirror in checked for note in mirror.notes())
    report.notes += unfollowed_code(sources)


def _goes_with_mirrors(file: Path) -> bool:
    return file.name == "__init__.py" or is_generated(file.name, file.read_bytes())


def _check_named_generated(
    report: Report, schema: Path, files: Sequence[Path], include: Sequence[Path]
) -> bool:
    """Generate as the project that owns the folder does, or else as `generate SCHEMA -o FOLDER` does.

    False if neither would write the files, as with a copy under another name.
    """
    folder = files[0].parent
    runs = [named_run(schema, include, folder)]
    owner = find_project(folder)
    if owner and owner.output and owner.output.resolve() == folder.resolve():
        if schema.resolve() not in (path.resolve() for path in owner.schemas):  # One that they include.
            schemas = [*owner.config.schemas, os.path.abspath(schema)]
            owner = replace(owner, config=replace(owner.config, schemas=schemas))
        runs.insert(0, (owner, owner.config.command))
    for project, command in runs:
        plan = plan_mirrors(project)
        entry = next(entry for entry in plan.entries if entry.path.resolve() == schema.resolve())
        if entry.mirror.module in (file.stem for file in files):
            modules = (*entry.mirror.modules, *entry.mirror.services)
            own = {path: text for path, text in plan.files.items() if path.stem in modules}
            plan = replace(plan, files=own, stale=[], entries=[entry])
            _check_generated(report, plan, project.include, command)
            return True
    return False


def _check_generated(report: Report, plan: MirrorPlan, include: Sequence[Path], command: str) -> None:
    """Check the text, the classes and the bytes of the mirrors that a plan would write."""
    from pyschema.checks.drift.imported_mirror import ImportedMirror

    origins = {
        plan.folder / f"{module}.py": Position(at.file)
        for entry in plan.entries
        for name, (module, _) in entry.mirror.classes.items()
        if (at := entry.schema.declarations[name].position)
    }
    found = list(stale_files(plan, command, origins))
    for entry in plan.entries:
        mirror = ImportedMirror(entry, plan.folder, include)
        found += mirror.findings(command)
        report.notes += mirror.notes
    report.add(found)
