"""`generate` brings a project's mirrors and bindings up to date."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pyschema import model
from pyschema.emit import Mirrored, MirrorPackage, OptionError, Style, emit, is_generated, modules_of
from pyschema.errors import Error
from pyschema.project.config import GRPC, MIRRORS, Project
from pyschema.project.ledger import EntrySchema, Files, Ledger, imports_of_all, read_entry
from pyschema.project.locking import locked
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
    configured = [*config.languages] if config.output is None else [MIRRORS, *config.languages]
    if not config.schemas or not configured:
        raise Error(
            f"{project.where} needs `{'output' if config.schemas else 'schemas'}` to generate anything"
        )
    for name in languages or ():
        if name not in configured and not (name == GRPC and project.grpc):
            key = "`output`" if name == MIRRORS else f"a table [tool.pyschema.languages.{name}]"
            key += "" if name in (MIRRORS, GRPC) else " with `output`"
            raise Error(f"{project.where} needs {key} to generate {name}")

    entries = [read_entry(path, project.include) for path in project.schemas]
    chosen = list(dict.fromkeys(MIRRORS if name == GRPC else name for name in languages or configured))
    outputs = (config.output if name == MIRRORS else config.languages[name].output for name in chosen)
    with locked(project.folder / output for output in outputs if output is not None):
        return carry_out(_plan_languages(project, chosen, entries))


def _plan_languages(project: Project, languages: Sequence[str], entries: Sequence[EntrySchema]) -> list[Plan]:
    plans: list[Plan] = []
    for name in languages:
        if name != MIRRORS:
            from pyschema.project.bindings import plan_language

            plans.append(plan_language(project, name, project.config.languages[name], entries))
            continue
        plan = plan_mirrors(project, entries)
        plans.append(plan)
        if not any(path.is_file() for path in plan.folder.rglob("*")):
            plans.append(Plan(plan.folder, {plan.folder / "__init__.py": b""}, (), frozenset()))
    _refuse_shadows(plans)
    return plans


def _refuse_shadows(plans: Sequence[Plan]) -> None:
    """Refuse a package of flatc's that has a mirror's name, since Python would import it instead."""
    wanted = {path.absolute() for plan in plans for path in plan.files if path.suffix == ".py"}
    stale = {path.absolute() for plan in plans for path in plan.stale}
    for path in sorted(wanted):
        package = path.parent if path.name == "__init__.py" else path.with_suffix("")
        both = package / "__init__.py", package.with_name(f"{package.name}.py")
        if all(file in wanted or (file.is_file() and file not in stale) for file in both):
            raise Error(f"the package {package} would hide {both[1].name}; generate into separate folders")


def plan_mirrors(project: Project, entries: Sequence[EntrySchema] = ()) -> MirrorPlan:
    """Say what `generate` would write for a project's mirrors. `entries` are its schemas, if already read."""
    entries = entries or [read_entry(path, project.include) for path in project.schemas]
    folder = project.output
    if folder is None:
        raise Error(f"{project.where} has no `output`, so there are no generated mirrors")
    ledger = Ledger(folder, MIRRORS)
    entries = [entry._replace(imports=project.config.imports, grpc=project.grpc) for entry in entries]
    if project.file is None:
        plan, entries = ledger.plan_entries(entries, partial(_produce, project, ledger))
        package = _emit(project, entries, ledger.styles)
    else:
        package = _emit(project, entries)
        plan = _plan_configured(project, ledger, folder, _files(project, entries, package))
    # In a folder outside the project, a mirror that is not listed may be another project's.
    is_guest = project.file and not project.holds(folder)
    ours = plan.ours if is_guest else plan.ours.union(filter(_is_mirror, plan.files))
    mirrored = [
        MirroredEntry(entry.schema, entry.path, mirror)
        for entry, mirror in zip(entries, package.entries, strict=True)
    ]
    return MirrorPlan(folder, plan.files, plan.stale, ours, mirrored)


def _plan_configured(project: Project, ledger: Ledger, folder: Path, texts: Files) -> Plan:
    if not project.holds(folder):
        return ledger.plan_configured(project, texts)
    # The configuration lists all that belongs in its own folder, so the ledger need not.
    ledger.claim(project, texts)
    files = {folder / name: text for name, text in texts.items()}
    present = set(filter(_is_mirror, [*folder.glob("*.py"), *folder.glob("*.pyi")]))
    return Plan(folder, files, sorted(present - files.keys() - ledger.paths), frozenset())


def _emit(
    project: Project,
    entries: Sequence[EntrySchema],
    styles: Mapping[str, Style] | None = None,
    stubs: bool = False,
) -> MirrorPackage:
    config = project.config
    schemas = [entry.schema for entry in entries]
    try:
        return emit(
            schemas,
            modules=config.modules,
            imports=imports_of_all(entries),
            forms=config.forms,
            arrays=bool(config.arrays),
            default_vectors=config.default_vectors or "absent",
            styles=styles,
            stubs=stubs,
            grpc=[index for index, entry in enumerate(entries) if entry.grpc and not stubs],
            command=config.command,
        )
    except OptionError as error:
        raise Error(f"{project.where}.{error}" if project.file else str(error)) from None


def _styles(project: Project, ledger: Ledger, entries: Sequence[EntrySchema]) -> dict[str, Style]:
    """The options of a command line hold for the schemas that it names, with the files that they include.

    In all else a mirror stays as it was made, and a new one follows the schema that includes it.
    """
    given = {"arrays": project.config.arrays, "default_vectors": project.config.default_vectors}
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    named = set(project.schemas)
    styles: dict[str, Style] = {}
    all_modules = modules_of([entry.schema for entry in entries], imports_of_all(entries))
    for entry, modules in zip(entries, all_modules, strict=True):
        for module in modules:
            style = styles.get(module) or ledger.style_of(module) or ledger.style_of(modules[-1]) or Style()
            styles[module] = replace(style, **changes) if entry.path in named else style
    return styles


def _produce(project: Project, ledger: Ledger, entries: Sequence[EntrySchema]) -> list[Files]:
    ledger.styles = _styles(project, ledger, entries)
    package = _emit(project, entries, ledger.styles)
    files = _files(project, entries, package, ledger.styles)
    return [
        {name: text for name, text in files.items() if Path(name).stem in (*entry.modules, *entry.services)}
        for entry in package.entries
    ]


def _files(
    project: Project,
    entries: Sequence[EntrySchema],
    package: MirrorPackage,
    styles: Mapping[str, Style] | None = None,
) -> Files:
    """Give the mirrors of a package, and their stubs."""
    files = {f"{name}.py": text.encode() for name, text in package.texts.items()}
    stubs = _emit(project, entries, styles, stubs=True).texts if project.config.stubs else {}
    for name, text in stubs.items():
        path = (project.output or Path()) / f"{name}.pyi"
        if _is_mirror(path) or not path.exists():  # A stub that the user wrote stands.
            files[path.name] = text.encode()
    return files


def _is_mirror(path: Path) -> bool:
    return path.is_file() and is_generated(path.name, path.read_bytes())
