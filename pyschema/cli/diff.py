"""`pyschema diff`: what differs between two programs, data files or traces."""

import click

from pyschema import executorch
from pyschema.cli._writing import FILE
from pyschema.errors import printable
from pyschema.inspection.json_text import json_text
from pyschema.wording import counted


@click.command("diff")
@click.argument("a", type=FILE)
@click.argument("b", type=FILE)
@click.option(
    "--data-a", type=FILE, multiple=True, help="A .ptd file of program A. [default: A's name, .ptd]"
)
@click.option("--data-b", type=FILE, multiple=True, help="The same for B. Both may be repeated.")
@click.option("--debug-buffer-a", type=FILE, help="The tensor data of trace A.")
@click.option("--debug-buffer-b", type=FILE, help="The same for B.")
@click.option("--atol", default=0.0, help="Ignore differences of elements up to this.")
@click.option("--rtol", default=0.0, help="Also ignore this fraction of A's element.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(
    a: str,
    b: str,
    data_a: tuple[str, ...],
    data_b: tuple[str, ...],
    debug_buffer_a: str | None,
    debug_buffer_b: str | None,
    atol: float,
    rtol: float,
    as_json: bool,
) -> None:
    """Compare two programs, data files or traces.

    Lists the methods, operators, shapes and weights that changed, and by how much. For traces, finds the
    first value that diverges. Exits with 1 if there is a difference.

    \b
    Examples:
      pyschema diff old.pte new.pte --data-a old.ptd --data-b new.ptd
      pyschema diff a.etdp b.etdp --debug-buffer-a a.bin --debug-buffer-b b.bin --atol 1e-5
    """
    found = executorch.diff_files(
        a, b, data=(data_a, data_b), debug_buffers=(debug_buffer_a, debug_buffer_b), atol=atol, rtol=rtol
    )
    if as_json:
        click.echo(json_text(found))
    else:
        lines = [*map(str, found.differences), *(f"note: {note}" for note in found.notes)]
        total = counted(len(found.differences), "difference") if found.differences else "no differences"
        if skipped := found.not_compared:
            total += (
                f", but the values of {counted(len(skipped), 'weight')} were not compared, "
                f"such as {skipped[0]!r}; give the data files with --data-a and --data-b"
            )
        click.echo("\n".join(map(printable, [*lines, total])))
    if found.differences:
        raise click.exceptions.Exit(1)
