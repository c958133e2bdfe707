"""The commands that take a schema and a buffer or its JSON share these options and ways to open files."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import wraps
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import click
from click.core import ParameterSource

import pyschema
from pyschema.cli._options import with_option_names
from pyschema.errors import DataError, DecodeError, Error
from pyschema.runtime.binary.limits import Limits
from pyschema.support.files import replacing
from pyschema.support.mapping import map_file

if TYPE_CHECKING:
    from pyschema.inspection.verified import Reading
    from pyschema.project.loading import LoadedMirror

_Command: TypeAlias = Callable[..., None]

FILE = click.Path(dir_okay=False, readable=False, allow_dash=True)
STANDARD_STREAM = "-"

SCHEMA_OPTIONS = (
    click.option("-I", "--include", multiple=True, metavar="DIR", help="A folder to search for includes."),
    click.option("--root-type", metavar="TABLE", help="The root table, if not the schema's root_type."),
    click.option("--size-prefixed", is_flag=True, help="Each buffer starts with its length."),
    click.option("--allow-non-utf8", is_flag=True, help="Take strings whose bytes are not UTF-8."),
    click.option(
        "--max-depth",
        type=click.IntRange(1),
        default=Limits().depth,
        metavar="N",
        show_default=True,
        help="The most tables nested in one another.",
    ),
)
BUFFER_OPTIONS = (
    click.option("--first", is_flag=True, help="With --size-prefixed: one buffer, and other data after it."),
    click.option("--raw-binary", is_flag=True, help="Read a buffer that lacks the file identifier."),
    click.option("--max-tables", type=click.IntRange(1), metavar="N", help="The most tables to read."),
    click.option(
        "--max-decoded-bytes", type=click.IntRange(1), metavar="N", help="The most memory for values."
    ),
)
_NEED_A_SCHEMA = (
    *("include", "root_type", "size_prefixed", "allow_non_utf8"),
    *("max_depth", "first", "raw_binary", "max_tables", "max_decoded_bytes"),
)
DROP_UNKNOWN = click.option("--drop-unknown", is_flag=True, help="Leave out what comes from a newer schema.")


def with_options(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def schema_option(*, excludes: tuple[str, ...]) -> Callable[[_Command], _Command]:
    """Add `--schema` and its options, which the command gets as `by_schema`, or None without a schema.

    `excludes` names the command's parameters that have no meaning with a schema.
    """

    def decorate(command: _Command) -> _Command:
        @click.option(
            "--schema", type=FILE, help="Read any FlatBuffer by this schema, with the options below."
        )
        @with_options(*SCHEMA_OPTIONS, *BUFFER_OPTIONS)
        @wraps(command)
        def run(schema: str | None, **values: Any) -> None:
            options = {name: values.pop(name) for name in _NEED_A_SCHEMA}
            if schema is not None:
                _refuse(excludes, "does not go with --schema")
                return command(by_schema=reading_by(schema, options), **values)
            _refuse(_NEED_A_SCHEMA, "needs --schema")
            try:
                command(by_schema=None, **values)
            except DecodeError as error:
                if "found a file that starts with" in error.reason:
                    error.reason += "; for any other FlatBuffer, pass --schema"
                raise

        return run

    return decorate


def _refuse(names: tuple[str, ...], reason: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option.opts[-1]} {reason}.")


def reading_by(schema: str, options: dict[str, Any]) -> Reading:
    """Turn the values of `SCHEMA_OPTIONS` and `BUFFER_OPTIONS` into a way to read a file."""
    from pyschema.inspection.verified import Reading
    from pyschema.runtime.plan.planner import record_plan
    from pyschema.runtime.plan.records import TablePlan

    if not options["size_prefixed"]:
        _refuse(("first",), "needs --size-prefixed")
    root = record_plan(root_class(schema, pyschema.load(schema, options["include"]), options["root_type"]))
    assert isinstance(root, TablePlan)
    limits = Limits(options["max_depth"], options["max_tables"], options["max_decoded_bytes"])
    checks_identifier, allow_non_utf8 = not options["raw_binary"], options["allow_non_utf8"]
    return Reading(
        root, options["size_prefixed"], checks_identifier, allow_non_utf8, limits, options["first"]
    )


def root_class(schema: str, mirror: LoadedMirror, name: str | None) -> Any:
    name = name or mirror.schema.root
    if name is None:
        raise Error(f"{schema} has no root_type; name a table with --root-type")
    cls = mirror[name]
    if not (isinstance(cls, type) and issubclass(cls, pyschema.Table)):
        raise Error(f"`{name}` is not a table, so it cannot be the root of a buffer")
    return cls


def input_name(path: str) -> str:
    return "standard input" if path == STANDARD_STREAM else path


def fault_text(path: str, error: DataError) -> str:
    """Word an error in a file with the file's name, and with options in place of Python's keywords."""
    return f"{input_name(path)}: {with_option_names(str(error))}"


@contextmanager
def wording_faults(path: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise Error(fault_text(path, error)) from None


@contextmanager
def reading(path: str) -> Iterator[bytes | memoryview]:
    """Give a file's content, and let go of it afterwards, since Windows cannot replace a mapped file.

    Errors about the file are worded by `fault_text`.
    """
    opened = nullcontext(sys.stdin.buffer.read()) if path == STANDARD_STREAM else map_file(path)
    with wording_faults(path), opened as content:
        yield content


def writing(path: str) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdout.buffer) if path == STANDARD_STREAM else replacing(path)
