"""`pyschema lint`."""

from __future__ import annotations

from pathlib import Path

import click

from pyschema.cli._findings import finish, format_option, include_option


@click.command("lint")
@click.argument("schemas", nargs=-1, type=Path, metavar="[SCHEMA]...")
@include_option
@click.option(
    "--lang",
    metavar="L,...",
    multiple=True,
    help="Languages that flatc must be able to generate, besides those of [tool.pyschema].",
)
@format_option
def command(schemas: tuple[Path, ...], include: tuple[Path, ...], lang: tuple[str, ...], style: str) -> None:
    """Find what will cause trouble in a valid schema.

    Such as names that collide in generated code, features that a language lacks, wasted padding and unused
    includes. A SCHEMA may be a folder. With none, it lints the schemas of [tool.pyschema].

    \b
    Examples:
      pyschema lint
      pyschema lint shop.fbs --lang go,rust
    """
    from pyschema.checks.lint.run import lint

    finish(lint(schemas, include, [name for names in lang for name in names.split(",")]), style)
