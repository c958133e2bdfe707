"""What `check`, `breaking` and `lint` share."""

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
