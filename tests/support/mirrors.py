"""Writing schemas, and holding their mirrors to the linters and to the parsed model."""

import subprocess
import sys
from collections import namedtuple

import pytest

from pyschema.checks.compare import differences
from pyschema.emit.forms import DEFAULT_COMMAND, Forms, Style
from pyschema.emit.package import Package
from pyschema.project.loading import import_sources
from pyschema.runtime.mirror.classes import schema_of
from tests.support import ROOT

Emitted = namedtuple("Emitted", "texts entries")


def write_files(folder, files):
    """Write texts by relative path, and return the first one's path."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / next(iter(files))


def tree(folder):
    """The bytes of every file in a folder, by relative path."""
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def emit(schemas, modules=(), forms=(), command=DEFAULT_COMMAND, stubs=False, **style):
    """The texts of the schemas' mirrors or stubs, by module, and where each schema's types are."""
    package, chosen = Package(schemas, dict(modules)), Forms(dict(forms), lambda _: Style(**style))
    return Emitted(package.stubs(chosen) if stubs else package.mirrors(chosen, command), package.entries)


def write_package(folder, schema, **options):
    texts = emit([schema], **options).texts
    write_files(folder, {"__init__.py": "", **{f"{name}.py": text for name, text in texts.items()}})
    # In a package of their own, since mypy would read them in place of the mirrors.
    stubs = {f"{name}.pyi": text for name, text in emit([schema], stubs=True, **options).texts.items()}
    write_files(folder / "only_stubs", {"__init__.py": "", **stubs})


def lost_in_mirror(schema, **options):
    """The facts on which a model differs from what its mirror's classes say."""
    texts, (entry,) = emit([schema], **options)
    modules = import_sources(texts)
    root = None
    if schema.root:
        module, name = entry.classes[schema.root]
        root = getattr(modules[module], name)
    mirrored = schema_of([modules[name] for name in entry.modules], root)
    found = differences(schema, mirrored)
    # Without a root_type there is no class to carry an identifier or an extension.
    return [str(each) for each in found if root or each.subject != "the schema"]


def _complaints(folder, *command):
    done = subprocess.run(
        [sys.executable, "-m", *map(str, command)],
        cwd=folder,
        capture_output=True,
        text=True,
        encoding="utf-8",
    )
    return done.stdout + done.stderr if done.returncode else ""


def assert_linters_pass(folder):
    """Run ruff, with this project's settings and with its own, and `mypy --strict` in a folder."""
    complaints = [
        _complaints(folder, "ruff", *job, "--no-cache", *settings, ".")
        for settings in (["--config", ROOT / "pyproject.toml"], ["--isolated", "--target-version", "py311"])
        for job in (["check", "--output-format", "concise"], ["format", "--diff"])
    ]
    write_files(folder, {"mypy.ini": f"[mypy]\nmypy_path = {ROOT}\nfollow_imports = silent\n"})
    complaints.append(
        _complaints(folder, "mypy", "--strict", "--cache-dir", ROOT / ".mypy_cache" / "mirrors", ".")
    )
    if any(complaints):
        pytest.fail("".join(complaints), pytrace=False)
