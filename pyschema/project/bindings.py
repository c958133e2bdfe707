"""Other languages' bindings, which flatc writes."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pyschema.errors import Error
from pyschema.flatc import FlatcError, find_flatc, run_flatc
from pyschema.project.config import Language, Project
from pyschema.project.ledger import Entry, Files, Ledger, read_entry
from pyschema.project.output import Plan

_EXPORT = re.compile(rb"^export .* from .*;\n", re.MULTILINE)


def plan_bindings(project: Project, committed_only: bool = False) -> list[Plan]:
    """What `generate` would write for each language of a project."""
    languages = {
        name: language
        for name, language in project.config.languages.items()
        if language.committed or not committed_only
    }
    entries = [read_entry(path, project.include) for path in project.schemas] if languages else []
    return [plan_language(project, name, language, entries) for name, language in languages.items()]


def plan_language(project: Project, name: str, language: Language, entries: Sequence[Entry]) -> Plan:
    ledger = Ledger(project.folder / language.output, name)
    produce = partial(_produce, name, language.flags, project.folder)
    if project.file is None:
        return ledger.plan_entries(entries, produce)
    return ledger.plan_configured({name: text for files in produce(entries) for name, text in files.items()})


def _produce(language: str, flags: Sequence[str], cwd: Path, entries: Sequence[Entry]) -> list[Files]:
    """An entry whose files clash with an earlier one's, as two versions of a schema do, gets a subfolder."""
    find_flatc()
    everything: Files = {}
    needs = []
    for entry in entries:
        files: Files = {}
        # flatc writes code only for the file that it is given, and that code refers to the includes' code.
        for file in entry.schema.files[-1:] if "--gen-all" in flags else entry.schema.files:
            if clash := _merge(files, _run(language, flags, cwd, Path(file.path), entry)):
                raise Error(f"flatc would write {clash} for two different files that {entry.path} includes")
        subfolder = ""
        while _merge(everything, {subfolder + name: content for name, content in files.items()}):
            subfolder = f"{subfolder[:-1]}_/" if subfolder else f"{entry.path.stem}/"
        needs.append([subfolder + name for name in files])
    return [{name: everything[name] for name in names} for names in needs]


def _run(language: str, flags: Sequence[str], cwd: Path, file: Path, entry: Entry) -> Files:
    search = [
        part for folder in (*entry.include, entry.path.parent) for part in ("-I", str(folder.absolute()))
    ]
    with tempfile.TemporaryDirectory() as scratch:
        option = f"--{language.removeprefix('flatc-')}"
        try:
            run_flatc([option, *flags, "-o", scratch, *search, str(file.absolute())], cwd=cwd)
        except FlatcError as error:
            raise Error(f"flatc cannot generate {language} from {file}:\n{error}") from None
        found = sorted(path for path in Path(scratch).rglob("*") if path.is_file())
        return {path.relative_to(scratch).as_posix(): path.read_bytes() for path in found}


def _merge(files: Files, more: Files) -> str | None:
    """Add `more` to `files`, unless they disagree about a file: then give its name.

    Each run of flatc writes a TypeScript namespace's list of exports with only the types that it saw. Those
    lists are joined.
    """
    merged = dict(more)
    for name in sorted(more.keys() & files.keys()):
        old, new = files[name], more[name]
        if old != new:
            rest = _EXPORT.sub(b"", old)
            if rest != _EXPORT.sub(b"", new):
                return name
            merged[name] = rest + b"".join(sorted(set(_EXPORT.findall(old + new))))
    files.update(merged)
    return None
