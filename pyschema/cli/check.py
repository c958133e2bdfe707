"""`pyschema check`."""

from __future__ import annotations

from pathlib import Path

import click

from pyschema.cli._findings import finish, format_option, include_option


@click.command("check")
@click.argument("schema", required=False, type=Path)
@click.option(
    "--mirror",
    "mirrors",
    multiple=True,
    metavar="FILE_OR_MODULE",
    help="A mirror of SCHEMA, hand-written or generated. Repeat it for one in several modules.",
)
@include_option
@format_option
def command(schema: Path | None, mirrors: tuple[str, ...], include: tuple[Path, ...], style: str) -> None:
    """Fail if mirrors have drifted from their schemas.

    With no SCHEMA, it checks all that [tool.pyschema] configures: generated mirrors, committed bindings
    and hand-written mirrors.

    \b
    Examples:
      pyschema check
      pyschema check shop.fbs --mirror shop/models.py
    """
    from pyschema.checks.drift.run import check_mirror, check_project

    if schema and mirrors:
        finish(check_mirror(schema, mirrors, include), style)
    elif schema or mirrors or include:
        raise click.UsageError("Give both SCHEMA and --mirror, or no arguments to use [tool.pyschema].")
    else:
        finish(check_project(), style)
