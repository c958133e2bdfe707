"""These functions plan other languages' bindings, which flatc writes, and binary schemas."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from pyschema.errors import Error
from pyschema.flatc import FlatcError, find_flatc, run_flatc
from pyschema.idl.binary.writer import write_binary
from pyschema.project.config import BINARY_SCHEMA, Project
from pyschema.project.ledger import Entry, Files, Ledger, read_entries
from pyschema.project.output import Plan

_EXPORT = re.compile(rb"^export .* from .*;\n", re.MULTILINE)

# A JSON schema describes a root, and the other generator writes empty files for included types.
_ALL_AT_ONCE = ("jsonschema", "kotlin-kmp")


def plan_bindings(project: Project, committed_only: bool = False) -> list[Plan]:
    """Say what `generate` would write for each language of a project."""
    names = [name for name, kept in project.config.languages.items() if kept.committed or not committed_only]
    entries = read_entries(project) if names else []
    return [plan_language(project, name, entries) for name in names]


def plan_language(project: Project, name: str, entries: Sequence[Entry]) -> Plan:
    language = project.config.languages[name]
    ledger = Ledger(project.folder / language.output, name)
    return ledger.plan(project, entries, partial(_produce, name, language.flags))[0]


def _produce(language: str, flags: Sequence[str], entries: Sequence[Entry]) -> list[Entry]:
    """Generate each entry's files. An entry whose files clash with an earlier one's gets a subfolder."""
    if language != BINARY_SCHEMA:
        find_flatc()  # So that its absence is not blamed on a schema.
    elif flags:
        raise Error(f"{BINARY_SCHEMA} takes no `flags`: it always holds the comments and all attributes")
    run = cache(partial(_run, (f"--{language.removeprefix('flatc-')}", *flags)))
    everything: Files = {}
    needs = []
    for entry in entries:
        if language == "jsonschema" and not entry.schema.root:
            raise Error(f"{entry.path} has no root_type, and a JSON schema describes a root; add one")
        try:
            if language == BINARY_SCHEMA:
                files = {f"{entry.path.stem}.bfbs": write_binary(entry.schema)}
            else:
                files = _entry_files(run, entry, "--gen-all" in flags or language in _ALL_AT_ONCE)
        except FlatcError as error:
            raise Error(f"flatc cannot generate {language} from {entry.path}:\n{error}") from None
        subfolder = ""
        while not _merge(everything, {subfolder + name: content for name, content in files.items()}):
            subfolder = f"{subfolder[:-1]}_/" if subfolder else f"{entry.path.stem}/"
        needs.append((entry, [subfolder + name for name in files]))
    return [replace(entry, files={name: everything[name] for name in names}) for entry, names in needs]


def _entry_files(run: Callable[..., Files], entry: Entry, all_at_once: bool) -> Files:
    """flatc writes code only for the file that it is given, so each included file gets a run of its own.

    That fails for one that uses types which it does not include, or that has the name of another. Then
    `--gen-all` puts everything into the entry's code.
    """
    if os.name == "nt" and not all(Path(file.path).name.isascii() for file in entry.schema.files):
        raise FlatcError("on Windows, the names of a schema and of its included files must be ASCII")
    if entry.schema.is_binary:
        # flatc copies each stored line of a comment into code, so it gets a copy with no line ends in them.
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, f"{entry.path.stem}.bfbs")
            copy.write_bytes(write_binary(entry.schema))
            return run(copy)
    search = [word for folder in (*entry.include, entry.path.parent) for word in ("-I", folder.absolute())]
    files: Files = {}
    with suppress(FlatcError):
        outputs = (run(*search, Path(file.path).absolute()) for file in entry.schema.files)
        if not all_at_once and all(_merge(files, output) for output in outputs):
            return files
    return run("--gen-all", *search, entry.path.absolute())


def _run(options: Sequence[str], *arguments: str | Path) -> Files:
    # Some of flatc's generators ignore -o, so it works in the folder that it is to write to.
    with tempfile.TemporaryDirectory() as scratch:
        run_flatc([*options, *arguments], cwd=scratch)
        found = sorted(path for path in Path(scratch).rglob("*") if path.is_file())
        return {path.relative_to(scratch).as_posix(): _with_line_feeds(path.read_bytes()) for path in found}


def _with_line_feeds(content: bytes) -> bytes:
    """On Windows, flatc ends the lines of a text with CRLF."""
    return content if b"\0" in content else content.replace(b"\r\n", b"\n")


def _merge(files: Files, more: Files) -> bool:
    """Add `more` to `files`, unless they disagree about a file.

    Each run of flatc writes a TypeScript namespace's list of exports with only the types that it saw. Those
    lists are joined.
    """
    merged = dict(more)
    for name in sorted(more.keys() & files.keys()):
        old, new = files[name], more[name]
        if old != new:
            rest = _EXPORT.sub(b"", old)
            if rest != _EXPORT.sub(b"", new):
                return False
            merged[name] = rest + b"".join(sorted(set(_EXPORT.findall(old + new))))
    files.update(merged)
    return True
