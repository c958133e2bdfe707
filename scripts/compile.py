"""Compile the runtime's hot modules with mypyc. Run as a script, it brings a checkout's extension up to date.

It runs before pyschema's dependencies are installed, so it imports nothing from the package.
"""

from __future__ import annotations

import functools
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUNTIME = Path("pyschema", "runtime")

_FORMS = runpy.run_path(str(ROOT / RUNTIME / "compiled.py"))
_ALSO_BUILT_IN = ("binary.limits",)
"""Modules whose `Final` constants mypyc copies into the extension."""
_SETUP = """
import sys
from mypyc.build import mypycify
from setuptools import setup

options = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports", "--no-site-packages"]
modules = mypycify(options + sys.argv[1:], opt_level="3", debug_level="0", group_name="pyschema.runtime._hot")
setup(name="hot", packages=[], ext_modules=modules, script_args=["build_ext", "-j2", "--build-lib", "built"])
"""


class CompileError(Exception):
    """Its message says in one line why the runtime cannot be compiled here. `output` has the whole story."""

    output = ""


def has_headers() -> bool:
    return Path(sysconfig.get_path("include"), "Python.h").exists()


def needs_zig() -> bool:
    """Whether to fetch a compiler. On Windows, setuptools works only with MSVC, which it finds by itself."""
    is_wanted = not os.environ.get(_FORMS["SWITCH"]) and has_headers()
    return is_wanted and sys.platform != "win32" and _working_compiler() is None


def _usual_compiler() -> str:
    return os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc"


@functools.cache
def _working_compiler() -> str | None:
    """Python names the compiler that built it, which may be missing where another is present."""
    others = () if os.environ.get("CC") else ("cc", "gcc", "clang")
    return next(filter(_can_compile, dict.fromkeys((_usual_compiler(), *others))), None)


def _can_compile(compiler: str) -> bool:
    """A program may bear a compiler's name and be none, as on macOS without the developer tools."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.c").write_text("#include <Python.h>\nint main(void) { return 0; }\n")
        includes = [f"-I{sysconfig.get_path(name)}" for name in ("include", "platinclude")]
        command = [*shlex.split(compiler), *includes, "trial.c", "-o", "trial"]
        with suppress(OSError):
            subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        return Path(folder, "trial").exists()


def _compiler_settings() -> dict[str, str]:
    if sys.platform == "win32" or _working_compiler() == _usual_compiler():
        return {}
    compiler = _working_compiler() or shlex.join([sys.executable, "-m", "ziglang", "cc"])
    shared = "-shared -undefined dynamic_lookup" if sys.platform == "darwin" else "-shared"
    return {"CC": compiler, "LDSHARED": f"{compiler} {shared}", "CFLAGS": "-DNDEBUG -fwrapv -Wno-error"}


def build(folder: Path) -> dict[Path, Path]:
    """Compile in an empty folder. Returns each extension file by the path that it takes in the package."""
    if os.environ.get(_FORMS["SWITCH"]):
        raise CompileError(f"{_FORMS['SWITCH']} was set when it was installed")
    if not has_headers():
        raise CompileError("Python's headers (Python.h) were missing when it was installed")
    for package in (RUNTIME, RUNTIME.with_name("support")):
        shutil.copytree(
            ROOT / package, folder / package, ignore=shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
        )
    for name in ("errors", "model"):
        shutil.copy(ROOT / "pyschema" / f"{name}.py", folder / "pyschema")
    (folder / "pyschema" / "__init__.py").touch()
    sources = [f"{RUNTIME.as_posix()}/{module.replace('.', '/')}.py" for module in _FORMS["HOT_MODULES"]]
    done = subprocess.run(
        [sys.executable, "-c", _SETUP, *sources],
        cwd=folder,
        env=os.environ | _compiler_settings(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        cause = re.search(r"error: (.*)", done.stdout)
        error = CompileError(
            f"compiling failed when it was installed ({cause[1][:200] if cause else 'no message'})"
        )
        error.output = done.stdout
        raise error
    built = folder / "built"
    return {path.relative_to(built): path for path in built.rglob(f"*{EXTENSION_SUFFIXES[0]}")}


def build_with_record(folder: Path, is_editable: bool) -> tuple[dict[Path, Path], CompileError | None]:
    """As `build`, with the record that the runtime reads. If compiling fails, that is the only file."""
    modules = (*_FORMS["HOT_MODULES"], *_ALSO_BUILT_IN) if is_editable else ()
    checksums = [f"{module} {_FORMS['checksum'](module)}" for module in modules]
    files, failure = {}, None
    try:
        files = build(folder)
    except CompileError as error:
        failure = error
    record = folder / _FORMS["RECORD_NAME"]
    record.write_text("\n".join([str(failure or ""), *checksums]), encoding="utf-8")
    return files | {RUNTIME / record.name: record}, failure


def build_in_place() -> CompileError | None:
    with tempfile.TemporaryDirectory() as folder:
        files, failure = build_with_record(Path(folder), is_editable=True)
        # A running process keeps an unlinked extension, but would crash on one that is written over.
        for old in [
            *(ROOT / RUNTIME).rglob(f"*{EXTENSION_SUFFIXES[0]}"),
            ROOT / RUNTIME / _FORMS["RECORD_NAME"],
        ]:
            old.unlink(missing_ok=True)
        for destination, built in files.items():
            shutil.copy(built, ROOT / destination)
    return failure


def report(failure: CompileError | None) -> None:
    if failure:
        print(f"{failure.output}pyschema's runtime will run uncompiled: {failure}", file=sys.stderr)


def is_up_to_date() -> bool:
    return not _FORMS["why_not_compiled"] or bool(os.environ.get(_FORMS["SWITCH"]))


if __name__ == "__main__" and not is_up_to_date():
    if needs_zig():
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "ziglang"], check=False)
    report(build_in_place())
