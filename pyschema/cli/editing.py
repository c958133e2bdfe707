"""`pyschema edit` and `extract`: the commands that change a program's methods and take its parts out."""

import json
from typing import Any

import click

from pyschema import executorch
from pyschema.cli._writing import FILE, output_option, progress_bar, report
from pyschema.support.wording import counted


def _pairs(_context: click.Context, option: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    """Read the words of an option that takes NAME=VALUE."""
    pairs: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals and value):
            raise click.BadParameter(f"expected {option.metavar}, got {word!r}")
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is given twice")
    return pairs


def _values(context: click.Context, option: click.Parameter, words: tuple[str, ...]) -> dict[str, Any]:
    """Read the words of an option that takes NAME=JSON."""
    values = {}
    for name, text in _pairs(context, option, words).items():
        try:
            values[name] = json.loads(text)
        except (ValueError, RecursionError):
            hint = """write true or false in lower case, and a string in quotes, as in 'name="text"'"""
            raise click.BadParameter(f"the value of {name!r} is not JSON; {hint}") from None
    return values


@click.command("edit")
@click.argument("pte", type=FILE)
@output_option(help="The program to write. It may be PTE.")
@click.option("--set", metavar="NAME=JSON", multiple=True, callback=_values, help="Set a metadata method.")
@click.option(
    "--drop", metavar="METHOD", multiple=True, help="Leave out a method, and all that only it uses."
)
@click.option("--rename", metavar="OLD=NEW", multiple=True, callback=_pairs, help="Rename a method.")
@click.option("--add", metavar="PTE", type=FILE, multiple=True, help="Add the methods of another program.")
@click.option("--strip", is_flag=True, help="Leave out stack traces.")
def edit(pte: str, output: str, **changes: Any) -> None:
    """Set metadata, and drop, rename or add whole methods.

    --drop and --rename apply to the methods of PTE. Then comes --add, and then --set. Each may be repeated.

    \b
    Examples:
      pyschema edit model.pte --set get_eos_ids=[2,7] --strip -o model.pte
      pyschema edit encoder.pte --rename forward=encode --add decoder.pte -o both.pte
    """
    if not any(changes.values()):
        raise click.UsageError("Nothing to change: give --set, --drop, --rename, --add or --strip.")
    with progress_bar("Editing") as progress:
        methods, settings = executorch.edit(pte, output, **changes, progress=progress)
    for setting in settings:
        report(str(setting))
    report(f"wrote {output}, with {counted(len(methods), 'method')}: {', '.join(methods)}")


@click.command("extract")
@click.argument("pte", type=FILE)
@click.option("-o", "--output", type=click.Path(file_okay=False), required=True, help="The folder to fill.")
def extract(pte: str, output: str) -> None:
    """Write each delegate's payload and each named blob to a file.

    \b
    Example:
      pyschema extract model.pte -o parts
    """
    paths = executorch.extract(pte, output)
    report(f"wrote {counted(len(paths), 'file')} in {output}" if paths else f"{pte} has no payloads or blobs")
