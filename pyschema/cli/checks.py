"""`pyschema lint`, `check` and `breaking`: the commands whose result is a list of findings."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from pyschema.checks.printing import FORMATS
from pyschema.checks.report import Report, invalid_schema
from pyschema.errors import SchemaError
from pyschema.support.rules import LEVELS, Level


def _reporting(find: Callable[..., Report]) -> Callable[..., None]:
    """Make a command of a function that gives a report. An invalid schema is printed in `--format` too."""

    @click.option(
        "-I", "--include", multiple=True, type=Path, metavar="DIR", help="A folder to look for includes in."
    )
    @click.option(
        "--format",
        "style",
        type=click.Choice(["text", "json", "github"]),
        default="text",
        help="`github` prints annotations for GitHub Actions.",
    )
    @wraps(find)
    def run(style: str, **options: Any) -> None:
        try:
            report = find(**options)
        except SchemaError as error:
            if style != "text":
                click.echo(FORMATS[style](invalid_schema(error)))
            raise
        click.echo(FORMATS[style](report))
        raise click.exceptions.Exit(1 if report.findings else 0)

    return run


@click.command("lint")
@click.argument("schemas", nargs=-1, type=Path, metavar="[SCHEMA]...")
@click.option(
    "--lang",
    metavar="L,...",
    multiple=True,
    help="Languages that flatc must be able to generate, besides those of [tool.pyschema].",
)
@_reporting
def lint_command(schemas: tuple[Path, ...], include: tuple[Path, ...], lang: tuple[str, ...]) -> Report:
    """Find what will cause trouble in a valid schema.

    Such as names that collide in generated code, features that a language lacks, wasted padding and unused
    includes. A SCHEMA may be a folder. With none, it lints the schemas of [tool.pyschema].

    \b
    Examples:
      pyschema lint
      pyschema lint shop.fbs --lang go,rust
    """
    from pyschema.checks.lint.run import lint

    return lint(schemas, include, [name for names in lang for name in names.split(",")])


@click.command("check")
@click.argument("schema", required=False, type=Path)
@click.option(
    "--mirror",
    "mirrors",
    multiple=True,
    metavar="FILE_OR_MODULE",
    help="A mirror of SCHEMA, hand-written or generated. Repeat it for one in several modules.",
)
@_reporting
def check_command(schema: Path | None, mirrors: tuple[str, ...], include: tuple[Path, ...]) -> Report:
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
        return check_mirror(schema, mirrors, include)
    if schema or mirrors or include:
        raise click.UsageError("Give both SCHEMA and --mirror, or no arguments to use [tool.pyschema].")
    return check_project()


@click.command("breaking")
@click.argument("schemas", nargs=-1, type=Path, metavar="[OLD NEW | SCHEMA...]")
@click.option("--against", "ref", metavar="GIT_REF", help="Take the old version, includes too, from git.")
@click.option(
    "--level",
    type=click.Choice(LEVELS),
    help="What must not break: stored bytes; JSON too; or code as well (the default).",
)
@_reporting
def breaking_command(
    schemas: tuple[Path, ...], ref: str | None, level: Level | None, include: tuple[Path, ...]
) -> Report:
    """Fail if a change to a schema breaks stored data, JSON or code.

    With --against and no SCHEMA, it compares the schemas of [tool.pyschema].

    \b
    Examples:
      pyschema breaking old/shop.fbs shop.fbs
      pyschema breaking --against origin/main --level wire
    """
    from pyschema.checks.breaking.run import compare_files, compare_history

    if ref is not None:
        return compare_history(ref, schemas, include, level)
    if len(schemas) == 2:
        return compare_files(schemas[0], schemas[1], include, level)
    raise click.UsageError("Give two schemas, OLD and NEW, or --against GIT_REF.")
