"""`pyschema generate` writes mirrors and bindings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import click

from pyschema.emit.forms import DefaultVectors
from pyschema.errors import printable
from pyschema.project.config import GRPC, MIRRORS, Config, Language, Project, language_name, require_project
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
    help="python for the mirrors (the default), grpc for those with their services, "
    "bfbs for a binary schema, or flatc's cpp, ts and others.",
)
@click.option(
    "--import",
    "imports",
    metavar="FILE=MODULE",
    multiple=True,
    help="Take the classes of an included file from a module that has them.",
)
@click.option("--arrays/--no-arrays", default=None, help="Make vectors of numbers numpy arrays, or lists.")
@click.option(
    "--default-vectors",
    type=click.Choice(["absent", "empty"], case_sensitive=False),
    help="Leave out a vector that a constructor does not mention (the default), or write it empty.",
)
def command(
    schemas: tuple[str, ...],
    output: str | None,
    include: tuple[str, ...],
    lang: tuple[str, ...],
    imports: tuple[str, ...],
    arrays: bool | None,
    default_vectors: DefaultVectors | None,
) -> None:
    """Write Python mirrors, and bindings for other languages.

    Without a SCHEMA, [tool.pyschema] in the nearest pyproject.toml says what to write and where.
    A file that pyschema did not write is never overwritten or removed.
    The folder remembers --lang grpc, --import, --arrays and --default-vectors for later runs.

    \b
    Examples:
      pyschema generate
      pyschema generate monster.fbs -I shared -o game/wire
      pyschema generate monster.fbs -o generated --lang cpp,ts
    """
    languages = list(dict.fromkeys(language_name(name) for names in lang for name in names.split(",")))
    if imports or (arrays, default_vectors) != (None, None):
        options = "--import, --arrays and --default-vectors"
        if not schemas:
            raise click.UsageError(f"{options} need a SCHEMA; without one, set them in [tool.pyschema]")
        if languages and {MIRRORS, GRPC}.isdisjoint(languages):
            raise click.UsageError(f"{options} are for the mirrors; add python to --lang")
    if not all("=" in pair for pair in imports):
        raise click.UsageError("--import takes FILE=MODULE, such as time.fbs=basewire.time")
    if not schemas:
        if output is not None or include:
            raise click.UsageError("-o and -I need a SCHEMA; without one, [tool.pyschema] gives the folders")
        project = require_project()
    elif output is None:
        raise click.UsageError("say where to write with -o DIR")
    else:
        bindings = {name: Language(output) for name in languages if name not in (MIRRORS, GRPC)}
        config = Config(list(schemas), list(include), output, languages=bindings)
        modules = {file: module for file, _, module in (pair.rpartition("=") for pair in imports)}
        config = replace(config, imports=modules, arrays=arrays, default_vectors=default_vectors)
        project = Project(config, grpc=GRPC in languages)

    report = [line for changes in generate(project, languages) for line in _report(changes)]
    click.echo("\n".join(map(printable, report)) or "everything is up to date")


def _report(changes: Changes) -> Iterator[str]:
    if len(changes.written) > _MOST_LISTED:
        yield f"wrote {len(changes.written)} files in {changes.folder}"
    else:
        yield from (f"wrote {path}" for path in changes.written)
    yield from (f"removed {path}" for path in changes.removed)
