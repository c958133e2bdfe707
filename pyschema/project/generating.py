"""What `pyschema generate` does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pyschema import model
from pyschema.emit import Mirrored, OptionError, Package, emit, is_generated
from pyschema.errors import Error
from pyschema.project.config import MIRRORS, Project
from pyschema.project.ledger import Entry, Files, Ledger, read_entry
from pyschema.project.output import Changes, Plan, carry_out


class MirroredEntry(NamedTuple):
    schema: model.Schema
    path: Path
    mirror: Mirrored


@dataclass(frozen=True)
class MirrorPlan(Plan):
    entries: Sequence[MirroredEntry]


def generate(project: Project, languages: Sequence[str] | None = None) -> list[Changes]:
    """Bring a project's generated files up to date: all, or those of `languages`. Mirrors are "python"."""
    config = project.config
    configured = [MIRRORS] * (config.output is not None) + list(config.languages)
    if not config.schemas or not configured:
        raise Error(
            f"{project.where} needs `{'output' if config.schemas else 'schemas'}` to generate anything"
        )
    for name in languages or ():
        if name not in configured:
            key = "`output`" if name == MIRRORS else f"a table [tool.pyschema.languages.{name}] with `output`"
            raise Error(f"{project.where} needs {key} to generate {name}")

    entries = [read_entry(path, project.include) for path in project.schemas]
    plans: list[Plan] = []
    for name in languages or configured:
        if name != MIRRORS:
            from pyschema.project.bindings import plan_language

            plans.append(plan_language(project, name, config.languages[name], entries))
            continue
        plan = _plan_mirrors(project, entries) if project.file else _plan_named(project, entries)
        plans.append(plan)
        if not plan.folder.exists() or not any(plan.folder.iterdir()):
            plans.append(Plan(plan.folder, {plan.folder / "__init__.py": b""}, (), frozenset()))
    return carry_out(plans)


def plan_mirrors(project: Project) -> MirrorPlan:
    """What `generate` would write for a configuration's mirrors. This changes nothing, and needs no flatc."""
    return _plan_mirrors(project, [read_entry(path, project.include) for path in project.schemas])


def _plan_mirrors(project: Project, entries: Sequence[Entry]) -> MirrorPlan:
    """The configuration lists all that belongs in the folder, so no list is kept there."""
    folder = _folder(project)
    package = _emit(project, entries)
    files = {folder / f"{name}.py": text.encode() for name, text in package.texts.items()}
    ours = _mirrors_in(folder)
    stale = sorted(ours - files.keys() - Ledger(folder, MIRRORS).paths)
    mirrored = [MirroredEntry(e.schema, e.path, m) for e, m in zip(entries, package.entries, strict=True)]
    return MirrorPlan(folder, files, stale, ours | {path for path in files if _is_mirror(path)}, mirrored)


def _plan_named(project: Project, entries: Sequence[Entry]) -> Plan:
    folder = _folder(project)
    plan = Ledger(folder, MIRRORS).plan_entries(entries, partial(_produce, project))
    return Plan(folder, plan.files, plan.stale, plan.ours | {path for path in plan.files if _is_mirror(path)})


def _folder(project: Project) -> Path:
    if project.output is None:
        raise Error(f"{project.where} has no `output`, so there are no generated mirrors")
    return project.output


def _emit(project: Project, entries: Sequence[Entry]) -> Package:
    config = project.config
    schemas = [entry.schema for entry in entries]
    try:
        return emit(schemas, modules=config.modules, forms=config.forms, command=config.command)
    except OptionError as error:
        raise Error(f"{project.where}.{error}") from None


def _produce(project: Project, entries: Sequence[Entry]) -> list[Files]:
    texts, mirrored = _emit(project, entries)
    return [{f"{name}.py": texts[name].encode() for name in entry.modules} for entry in mirrored]


def _is_mirror(path: Path) -> bool:
    return path.is_file() and is_generated(path.stem, path.read_bytes())


def _mirrors_in(folder: Path) -> frozenset[Path]:
    return frozenset(filter(_is_mirror, folder.glob("*.py")))
