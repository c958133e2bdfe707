"""`pyschema check`, and what `pyschema breaking` shares with it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pyschema.checks.findings import Report

include_option = click.option(
    "-I", "--include", multiple=True, type=Path, metavar="DIR", help="A folder to look for includes in."
)
format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "github"]),
    default="text",
    help="`github` prints annotations for GitHub Actions.",
)


def finish(report: Report, style: str) -> None:
    from pyschema.checks.printing import FORMATS

    click.echo(FORMATS[style](report))
    click.get_current_context().exit(1 if report.findings else 0)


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
