"""These functions find, fetch and run flatc."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pyschema.errors import Error
from pyschema.flatc import clean_schemas
from pyschema.support.files import StrPath

VERSION = "25.12.19"
_PROGRAM = "Library/bin/flatc.exe" if os.name == "nt" else "bin/flatc"
_CHANNEL = "conda-forge"
_FETCH_SECONDS = 300


class FlatcError(Error):
    """flatc could not be found or fetched, or it refused its input."""


def find_flatc() -> Path:
    """Find `$FLATC`, else our version of flatc on PATH, else a copy fetched once into the user's cache."""
    if chosen := os.environ.get("FLATC"):
        found = shutil.which(os.path.expanduser(chosen))
        if found is None:
            raise FlatcError(f"FLATC is set to {chosen}, which is not a program that can be run")
        return Path(found).absolute()
    found = shutil.which("flatc")
    if found and _version_of(os.path.abspath(found)) == VERSION:
        return Path(found).absolute()
    return _cached()


def include_dir() -> Path:
    """Find the folder to give a C++ compiler with `-I`. Its headers have the version of the flatc in use.

    Generated code asserts that version, so any other headers would not compile.
    """
    program = find_flatc()
    version = _version_of(os.fspath(program))
    for beside in (program.resolve().parent.parent / "include", program.parent.parent / "include"):
        if version and _version_of_headers(beside) == version:
            return beside
    if version != VERSION:
        raise FlatcError(
            f"{program} is flatc {version or 'of an unknown version'}, and {beside} lacks the headers "
            f"of that version; use those that came with it, or unset FLATC to use flatc {VERSION}"
        )
    return _cached().parent.parent / "include"


def _version_of_headers(folder: Path) -> str | None:
    base = folder / "flatbuffers" / "base.h"
    pattern = rb"#define FLATBUFFERS_VERSION_(?:MAJOR|MINOR|REVISION) +(\d+)"
    return b".".join(re.findall(pattern, base.read_bytes())).decode() if base.is_file() else None


def run_flatc(args: Iterable[StrPath], cwd: StrPath | None = None) -> str:
    """Run flatc and return what it prints, or raise FlatcError with its message.

    A `Path` is made absolute (from `cwd`), so that flatc cannot take its name for an option.
    """
    words = [arg if isinstance(arg, str) else os.fspath(Path(cwd or "", arg).absolute()) for arg in args]
    program = os.fspath(find_flatc())
    done = _run([program, *words], cwd)
    if clean_schemas.are_needed(words, done.stderr + done.stdout):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(cwd or "").resolve()
            words = clean_schemas.copy_schemas(words, folder, Path(scratch).resolve())
            done = _run([program, *words], folder)
            done.stderr = clean_schemas.with_original_paths(done.stderr, Path(scratch))
    if done.returncode:
        raise FlatcError(f"flatc: {_complaint(done)}")
    return done.stdout


def _run(
    command: Sequence[StrPath], cwd: StrPath | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            **options,
        )
    except OSError as error:
        raise FlatcError(f"cannot run {command[0]}: {error}") from error


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    """Give flatc's errors, without the usage text and warnings that it prints around them."""
    output = f"{done.stdout}\n{done.stderr}"
    _, marker, errors = output.partition("\nerror:\n")
    lines = [
        line.strip() for line in (errors if marker else output).splitlines() if ": warning: " not in line
    ]
    return "\n".join(filter(None, lines)) or f"it stopped with status {done.returncode} and no message"


@functools.cache
def _version_of(program: str) -> str | None:
    try:
        found = re.search(r"\d+\.\d+\.\d+", _run([program, "--version"]).stdout)
    except FlatcError:
        return None
    return found[0] if found else None


def _cached() -> Path:
    import platformdirs

    home = platformdirs.user_cache_path("pyschema", appauthor=False).absolute() / f"flatc-{VERSION}"
    if not (home / _PROGRAM).is_file():
        print(f"Fetching flatc {VERSION} from conda-forge into {home} (once).", file=sys.stderr)
        try:
            _install(home)
        except (FlatcError, OSError, subprocess.TimeoutExpired) as error:
            reason = "it took too long" if isinstance(error, subprocess.TimeoutExpired) else error
            raise FlatcError(
                f"cannot fetch flatc {VERSION} from conda-forge: {reason}\n"
                f"Check the network, or install flatc {VERSION} and put it on PATH or name it in FLATC."
            ) from error
    return home / _PROGRAM


def _install(home: Path) -> None:
    """Fill a scratch folder and rename it, so that racing processes never see half a copy."""
    home.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=home.parent, prefix=".fetch-", ignore_cleanup_errors=True
    ) as scratch:
        fresh = Path(scratch, "prefix")
        _download(fresh, Path(scratch, "downloads"))
        if home.exists() and not (home / _PROGRAM).is_file():
            shutil.rmtree(home, ignore_errors=True)  # A cache cleaner has been at it.
        try:
            fresh.rename(home)
        except OSError:
            if not (home / _PROGRAM).is_file():
                raise


def _download(prefix: Path, downloads: Path) -> None:
    if getattr(sys, "frozen", False):  # Running `sys.executable` would start the application again.
        raise FlatcError("a frozen application cannot download it")
    script, package = Path(__file__).with_name("download.py"), f"flatbuffers =={VERSION}"
    command: list[StrPath] = [sys.executable, "-P", script, _CHANNEL, package, prefix, downloads]
    done = _run(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, timeout=_FETCH_SECONDS)
    if done.returncode:
        raise FlatcError(done.stderr.strip() or f"the download stopped with status {done.returncode}")
