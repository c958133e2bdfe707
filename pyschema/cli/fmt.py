"""`pyschema fmt` formats schemas in one style."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

import click

from pyschema.checks.own_files import OwnFiles, configured_schemas, named_schemas
from pyschema.errors import Diagnostic, Position, SchemaError, printable
from pyschema.idl import limits, parse_schema
from pyschema.idl.formatting.document import Document
from pyschema.idl.formatting.style import format_schema
from pyschema.project.config import require_project
from pyschema.support.files import Outputs
from pyschema.support.wording import counted

_STANDARD_INPUT = Path("-")
_CONTROL_CHARACTER = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"


@click.command("fmt")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=Path)
@click.option("--check", is_flag=True, help="Only print the diff, and exit with 1 if there is one.")
def command(files: tuple[Path, ...], check: bool) -> None:
    """Format schemas in place, in one style.

    A FILE may be a folder, or - for standard input and output. With none, it formats the schemas of
    [tool.pyschema] and the project's own files that they include. If one has a syntax error, none is changed.

    \b
    Examples:
      pyschema fmt
      pyschema fmt --check schema/
    """
    if _STANDARD_INPUT in files and len(files) > 1:
        raise click.UsageError("- stands for standard input, and cannot be mixed with files.")
    documents = _format_all(files)
    contents = {path: document.content() for path, document in documents.items()}
    if _STANDARD_INPUT in contents and not check:
        sys.stdout.buffer.write(contents[_STANDARD_INPUT])
        return
    changed = [path for path in contents if contents[path] != documents[path].original]
    with Outputs() as outputs:
        for path in changed:
            if check:
                _print_diff(path, documents[path])
            else:
                outputs.write(path, contents[path])
    if not changed:
        click.echo(f"{counted(len(documents), 'file')} already formatted", err=True)
    elif check:
        click.echo(f"`pyschema fmt` would change {counted(len(changed), 'file')}", err=True)
        raise click.exceptions.Exit(1)
    else:
        click.echo("\n".join(printable(f"formatted {path}") for path in changed), err=True)


def _format_all(files: Sequence[Path]) -> dict[Path, Document]:
    """Format in memory, and raise one error with the faults of all files."""
    documents: dict[Path, Document] = {}
    faults: list[Diagnostic] = []
    for path in named_schemas(files or _project_files()):
        try:
            documents[path] = format_schema(os.fspath(path), _read(path))
        except SchemaError as error:
            faults += error.diagnostics
        except OSError as error:
            faults.append(Diagnostic(Position(os.fspath(path)), error.strerror or "cannot be read"))
    if faults:
        raise SchemaError(faults)
    return documents


def _project_files() -> list[Path]:
    """List the configured schemas, and those of the project's own files that reading them opens."""
    project = require_project()
    entries, opened = configured_schemas(project), []

    def read(path: str) -> bytes:
        content = _read(Path(path))
        opened.append(Path(os.path.normpath(path)))
        return content

    for entry in entries:
        with suppress(SchemaError):  # An invalid schema can be formatted, if its syntax is right.
            parse_schema(entry, project.include, read=read)
    own = OwnFiles(entries, project.include)
    return [*entries, *(path for path in opened if path in own)]


def _read(path: Path) -> bytes:
    with nullcontext(sys.stdin.buffer) if path == _STANDARD_INPUT else path.open("rb") as stream:
        return stream.read(limits.FILE_BYTES + 1)


def _print_diff(path: Path, document: Document) -> None:
    """Print a diff that suits `patch -p0`, unless a comment holds characters that a terminal would act on."""
    text = b"".join(document.diff(printable(path.as_posix()).encode())).decode(errors="surrogateescape")
    text = re.sub(_CONTROL_CHARACTER, lambda match: printable(match[0]), text)
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    sys.stdout.buffer.flush()
