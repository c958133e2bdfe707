"""The `--schema` option of `inspect`, `verify` and `diff`, and the options that go with it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from pyschema.cli._schema_input import BUFFER_OPTIONS, FILE, SCHEMA_OPTIONS, root_class, with_options
from pyschema.errors import DecodeError
from pyschema.runtime.binary.limits import Limits

if TYPE_CHECKING:
    from pyschema.inspection.verified import Reading

_Command = Callable[..., None]

_SCHEMA = click.option(
    "--schema", type=FILE, help="Read any FlatBuffer by this schema, with the options below."
)
_NEED_A_SCHEMA = (
    *("include", "root_type", "size_prefixed", "allow_non_utf8"),
    *("max_depth", "first", "raw_binary", "max_tables", "max_decoded_bytes"),
)


def schema_option(*, excludes: tuple[str, ...]) -> Callable[[_Command], _Command]:
    """Add the options. The command gets them as its `by_schema`, which is None without `--schema`.

    `excludes` names the command's parameters that have no meaning with a schema.
    """

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(schema: str | None, **values: Any) -> None:
            options = {name: values.pop(name) for name in _NEED_A_SCHEMA}
            if schema is None:
                _refuse(_NEED_A_SCHEMA, "needs --schema")
                with _suggesting_a_schema():
                    command(by_schema=None, **values)
            else:
                _refuse(excludes, "does not go with --schema")
                command(by_schema=reading_by(schema, options), **values)

        return with_options(_SCHEMA, *SCHEMA_OPTIONS, *BUFFER_OPTIONS)(run)

    return decorate


@contextmanager
def _suggesting_a_schema() -> Iterator[None]:
    try:
        yield
    except DecodeError as error:
        if "found a file that starts with" in error.reason:
            error.reason += "; for any other FlatBuffer, pass --schema"
        raise


def _refuse(names: tuple[str, ...], reason: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option.opts[-1]} {reason}.")


def reading_by(schema: str, options: dict[str, Any]) -> Reading:
    """What the values of `SCHEMA_OPTIONS` and `BUFFER_OPTIONS` ask for."""
    from pyschema.inspection.verified import Reading
    from pyschema.runtime.plan.planner import record_plan
    from pyschema.runtime.plan.records import TablePlan

    if not options["size_prefixed"]:
        _refuse(("first",), "needs --size-prefixed")
    root = record_plan(root_class(schema, options["include"], options["root_type"]))
    assert isinstance(root, TablePlan)
    limits = Limits(options["max_depth"], options["max_tables"], options["max_decoded_bytes"])
    return Reading(
        root,
        options["size_prefixed"],
        not options["raw_binary"],
        options["allow_non_utf8"],
        limits,
        options["first"],
    )
