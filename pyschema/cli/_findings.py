"""What `check`, `breaking` and `lint` share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pyschema.errors import SchemaError

if TYPE_CHECKING:
    from pyschema.checks.report import Report

include_option = click.option(
    "-I", "--include", multiple=True, type=Path, metavar="DIR", help="A folder to look for includes in."
)


def format_option(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--format`, which also decides how the errors of an invalid schema are printed."""

    @click.option(
        "--format",
        "style",
        type=click.Choice(["text", "json", "github"]),
        default="text",
        help="`github` prints annotations for GitHub Actions.",
    )
    @functools.wraps(command)
    def run(style: str, **options: object) -> None:
        try:
            command(style=style, **options)
        except SchemaError as error:
            if style != "text":
                from pyschema.checks.report import invalid_schema

                _print(invalid_schema(error), style)
            raise

    return run


def finish(report: Report, style: str) -> None:
    _print(report, style)
    click.get_current_context().exit(1 if report.findings else 0)


def _print(report: Report, style: str) -> None:
    from pyschema.checks.printing import FORMATS

    click.echo(FORMATS[style](report))
