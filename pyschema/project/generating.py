"""`generate` brings a project's mirrors and bindings up to date."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pyschema.emit.forms import Forms, OptionError, Style
from pyschema.emit.module_writer import is_generated
from pyschema.emit.package import Mirrored, Package
from pyschema.errors import Error
from pyschema.project.config import GRPC, MIRRORS, Project
from pyschema.project.ledger import Entry, Ledger, imports_of_all, read_entries
from pyschema.project.locking import locked
from pyschema.project.output import Changes, Plan, carry_out


@dataclass(kw_only=True)
class MirroredEntry(Entry):
    mirror: Mirrored


@dataclass(frozen=True)
class MirrorPlan(Plan):
    entries: Sequence[MirroredEntry]


def generate(project: Project, languages: Sequence[str] | None = None) -> list[Changes]:
    """Bring a project's generated files up to date: all, or those of `languages`. Mirrors are "python"."""
    config = project.config
    configured = [*config.languages] if config.output is None else [MIRRORS, *config.languages]
    if not config.schemas or not configured:
        missing = "output" if config.schemas else "schemas"
        raise Error(f"{project.where} needs `{missing}` to generate anything")
    for name in languages or ():
        if name not in configured and not (name == GRPC and project.grpc):
            key = "`output`" if name == MIRRORS else f"a table [tool.pyschema.languages.{name}]"
            key += "" if name in (MIRRORS, GRPC) else " with `output`"
            raise Error(f"{project.where} needs {key} to generate {name}")

    entries = read_entries(project)
    chosen = list(dict.fromkeys(MIRRORS if name == GRPC else name for name in languages or configured))
    outputs = (config.output if name == MIRRORS else config.languages[name].output for name in chosen)
    with locked(project.folder / output for output in outputs if output is not None):
        plans = [plan for name in chosen for plan in _plans(project, name, entries)]
        _refuse_shadows(plans)
        return carry_out(plans)


def _plans(project: Project, language: str, entries: Sequence[Entry]) -> list[Plan]:
    if language != MIRRORS:
        from pyschema.project.bindings import plan_language

        return [plan_language(project, language, entries)]
    plan = plan_mirrors(project, entries)
    if any(path.is_file() for path in plan.folder.rglob("*")):
        return [plan]
    return [plan, Plan(plan.folder, {plan.folder / "__init__.py": b""}, (), frozenset())]


def _refuse_shadows(plans: Sequence[Plan]) -> None:
    """Refuse a package of flatc's that has a mirror's name, since Python would import it instead."""
    wanted = {path.absolute() for plan in plans for path in plan.files if path.suffix == ".py"}
    stale = {path.absolute() for plan in plans for path in plan.stale}
    for path in sorted(wanted):
        package = path.parent if path.name == "__init__.py" else path.with_suffix("")
        both = package / "__init__.py", package.with_name(f"{package.name}.py")
        if all(file in wanted or (file.is_file() and file not in stale) for file in both):
            raise Error(f"the package {package} would hide {both[1].name}; generate into separate folders")


def plan_mirrors(project: Project, entries: Sequence[Entry] = ()) -> MirrorPlan:
    """Say what `generate` would write for a project's mirrors. `entries` are its schemas, if already read."""
    entries, folder = entries or read_entries(project), project.output
    if folder is None:
        raise Error(f"{project.where} has no `output`, so there are no generated mirrors")
    ledger = Ledger(folder, MIRRORS)
    try:
        produce = partial(_produce, project, folder, {} if project.file else ledger.styles)
        plan, mirrored = ledger.plan(project, entries, produce)
    except OptionError as error:
        raise Error(f"{project.where}.{error}" if project.file else str(error)) from None
    files, stale, ours = plan.files, plan.stale, plan.ours.union(filter(_is_mirror, plan.files))
    if project.file and project.holds(folder):
        # The configuration lists all that belongs in its own folder, so the ledger need not.
        files = {path: text for path, text in files.items() if path != ledger.path}
        present = set(filter(_is_mirror, [*folder.glob("*.py"), *folder.glob("*.pyi")]))
        stale = sorted(present - files.keys() - ledger.paths)
    elif project.file:
        ours = plan.ours  # In a folder outside the project, a mirror that is not listed may be another's.
    return MirrorPlan(folder, files, stale, ours, mirrored)


def _produce(
    project: Project, folder: Path, earlier: Mapping[str, Style], entries: Sequence[Entry]
) -> list[MirroredEntry]:
    """Generate the mirrors and stubs of `entries`. `earlier` has the styles that mirrors were made with."""
    config = project.config
    grpc = [index for index, entry in enumerate(entries) if entry.grpc]
    package = Package([entry.schema for entry in entries], config.modules, imports_of_all(entries), grpc)
    pairs = list(zip(entries, package.entries, strict=True))
    styles = _styles(project, earlier, pairs)
    forms = Forms(config.forms, styles.__getitem__)
    texts = {f"{name}.py": text for name, text in package.mirrors(forms, config.command).items()}
    for name, text in package.stubs(forms).items() if config.stubs else ():
        path = folder / f"{name}.pyi"
        if _is_mirror(path) or not path.exists():  # A stub that the user wrote stands.
            texts[path.name] = text
    made = []
    for entry, mirror in pairs:
        stems = {*mirror.modules, *mirror.services}
        files = {name: text.encode() for name, text in texts.items() if name.partition(".")[0] in stems}
        own = {module: style for module, style in styles.items() if module in stems}
        made.append(MirroredEntry(**vars(replace(entry, files=files, styles=own)), mirror=mirror))
    return made


def _styles(
    project: Project, earlier: Mapping[str, Style], entries: Sequence[tuple[Entry, Mirrored]]
) -> dict[str, Style]:
    """Choose each module's style. Options hold for the schemas that are named, with what those include.

    In all else a mirror stays as it was made, and a new one follows the schema that includes it.
    """
    given = {"arrays": project.config.arrays, "default_vectors": project.config.default_vectors}
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    named = set(project.schemas)
    styles: dict[str, Style] = {}
    for entry, mirror in entries:
        for module in mirror.public_modules:
            style = styles.get(module) or earlier.get(module) or earlier.get(mirror.module) or Style()
            styles[module] = replace(style, **changes) if entry.path in named else style
    return styles


def _is_mirror(path: Path) -> bool:
    return path.is_file() and is_generated(path.name, path.read_bytes())
