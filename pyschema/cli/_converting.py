"""What `decode` and `encode` share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import click

import pyschema
from pyschema.errors import DataError, Error
from pyschema.files import replacing
from pyschema.runtime.limits import Limits

_Command = TypeVar("_Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, readable=False, allow_dash=True)
STANDARD_STREAM = "-"

_OPTIONS = (
    click.option("-I", "--include", multiple=True, metavar="DIR", help="A folder to search for includes."),
    click.option("--root-type", metavar="TABLE", help="The root table, if not the schema's root_type."),
    click.option("--size-prefixed", is_flag=True, help="The buffer starts with its length."),
    click.option("--drop-unknown", is_flag=True, help="Leave out what comes from a newer schema."),
    click.option(
        "--max-depth",
        type=click.IntRange(1),
        default=Limits().depth,
        metavar="N",
        show_default=True,
        help="The most tables nested in one another.",
    ),
)
_AS_OPTIONS = {
    "with size_prefixed=True": "with --size-prefixed",
    "with size_prefixed=False": "without --size-prefixed",
    "drop_unknown=True": "--drop-unknown",
    "Limits(depth=...)": "--max-depth",
    "Limits(tables=...)": "--max-tables",
    "Limits(decoded_bytes=...)": "--max-decoded-bytes",
}


def shared_options(command: _Command) -> _Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def root_class(schema: str, include: tuple[str, ...], name: str | None) -> Any:
    mirror = pyschema.load(schema, include)
    name = name or mirror.schema.root
    if name is None:
        raise Error(f"{schema} has no root_type; name a table with --root-type")
    cls = mirror[name]
    if not (isinstance(cls, type) and issubclass(cls, pyschema.Table)):
        raise Error(f"`{name}` is not a table, so it cannot be the root of a buffer")
    return cls


@contextmanager
def reading(path: str) -> Iterator[bytes]:
    """A file's content. Errors about it get its name, and speak of options instead of Python's keywords."""
    is_piped = path == STANDARD_STREAM
    try:
        yield sys.stdin.buffer.read() if is_piped else Path(path).read_bytes()
    except DataError as error:
        message = str(error)
        for keyword, option in _AS_OPTIONS.items():
            message = message.replace(keyword, option)
        raise Error(f"{'standard input' if is_piped else path}: {message}") from None


def writing(path: str) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdout.buffer) if path == STANDARD_STREAM else replacing(path)
