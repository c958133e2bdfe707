"""`pyschema breaking`."""

from __future__ import annotations

from pathlib import Path

import click

from pyschema.cli._findings import finish, format_option, include_option
from pyschema.support.rules import LEVELS, Level


@click.command("breaking")
@click.argument("schemas", nargs=-1, type=Path, metavar="[OLD NEW | SCHEMA...]")
@click.option("--against", "ref", metavar="GIT_REF", help="Take the old version, includes too, from git.")
@click.option(
    "--level",
    type=click.Choice(LEVELS),
    help="What must not break: stored bytes; JSON too; or code as well (the default).",
)
@include_option
@format_option
def command(
    schemas: tuple[Path, ...], ref: str | None, level: Level | None, include: tuple[Path, ...], style: str
) -> None:
    """Fail if a change to a schema breaks stored data, JSON or code.

    With --against and no SCHEMA, it compares the schemas of [tool.pyschema].

    \b
    Examples:
      pyschema breaking old/shop.fbs shop.fbs
      pyschema breaking --against origin/main --level wire
    """
    from pyschema.checks.breaking.run import compare_files, compare_history

    if ref is not None:
        finish(compare_history(ref, schemas, include, level), style)
    elif len(schemas) == 2:
        finish(compare_files(schemas[0], schemas[1], include, level), style)
    else:
        raise click.UsageError("Give two schemas, OLD and NEW, or --against GIT_REF.")
