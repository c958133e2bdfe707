"""`pyschema generate`."""

from __future__ import annotations

from collections.abc import Iterator

import click

from pyschema.errors import printable
from pyschema.project.config import MIRRORS, Config, Language, Project, language_name, require_project
from pyschema.project.generating import generate
from pyschema.project.output import Changes

_MOST_LISTED = 12


@click.command("generate")
@click.argument("schemas", metavar="[SCHEMA]...", nargs=-1, type=click.Path(dir_okay=False))
@click.option(
    "-o", "--output", metavar="DIR", type=click.Path(file_okay=False), help="The folder to write to."
)
@click.option("-I", "--include", metavar="DIR", multiple=True, help="Also look here for included files.")
@click.option(
    "--lang",
    metavar="L,...",
    multiple=True,
    help="python for the mirrors (the default), bfbs for a binary schema, or flatc's cpp, ts and others.",
)
def command(
    schemas: tuple[str, ...], output: str | None, include: tuple[str, ...], lang: tuple[str, ...]
) -> None:
    """Write Python mirrors, and bindings for other languages.

    Without a SCHEMA, [tool.pyschema] in the nearest pyproject.toml says what to write and where.
    A file that pyschema did not write is never overwritten or removed.

    \b
    Examples:
      pyschema generate
      pyschema generate monster.fbs -I shared -o game/wire
      pyschema generate monster.fbs -o generated --lang cpp,ts
    """
    languages = list(dict.fromkeys(language_name(name) for names in lang for name in names.split(",")))
    if not schemas:
        if output is not None or include:
            raise click.UsageError("-o and -I need a SCHEMA; without one, [tool.pyschema] gives the folders")
        project = require_project()
    elif output is None:
        raise click.UsageError("say where to write with -o DIR")
    else:
        bindings = {name: Language(output) for name in languages if name != MIRRORS}
        project = Project(Config(list(schemas), list(include), output, languages=bindings))

    report = [line for changes in generate(project, languages) for line in _report(changes)]
    click.echo("\n".join(map(printable, report)) or "everything is up to date")


def _report(changes: Changes) -> Iterator[str]:
    if len(changes.written) > _MOST_LISTED:
        yield f"wrote {len(changes.written)} files in {changes.folder}"
    else:
        yield from (f"wrote {path}" for path in changes.written)
    yield from (f"removed {path}" for path in changes.removed)
