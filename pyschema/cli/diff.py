"""`pyschema diff`: what differs between two programs, data files, checkpoints, traces or other buffers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from pyschema import executorch
from pyschema.cli._schema_input import STANDARD_STREAM, reading, schema_option
from pyschema.cli._writing import CHECKPOINT, FILE
from pyschema.executorch.diff.scope import PARTS, PartialComparison
from pyschema.inspection.diff.differences import Comparison, comparison_lines
from pyschema.inspection.diff.tolerance import Tolerance, checked_tolerance
from pyschema.inspection.render.json_text import json_text

if TYPE_CHECKING:
    from pyschema.inspection.verified import Reading


@click.command("diff")
@click.argument("a", type=CHECKPOINT)
@click.argument("b", type=CHECKPOINT)
@click.option(
    "--data-a", type=FILE, multiple=True, help="A .ptd file of program A. [default: A's name, .ptd]"
)
@click.option("--data-b", type=FILE, multiple=True, help="The same for B. Both may be repeated.")
@click.option("--map", type=FILE, help="The program's weight map, to compare with a checkpoint.")
@click.option("--debug-buffer-a", type=FILE, help="The tensor data of trace A.")
@click.option("--debug-buffer-b", type=FILE, help="The same for B.")
@click.option("--outputs-only", is_flag=True, help="Compare traces by their methods' outputs alone.")
@click.option("--atol", default=0.0, help="Ignore differences of elements up to this.")
@click.option("--rtol", default=0.0, help="Also ignore this fraction of A's element.")
@click.option(
    "--ignore",
    type=click.Choice(PARTS, case_sensitive=False),
    metavar="PART",
    multiple=True,
    help=f"Leave out one of: {', '.join(PARTS)}. May be repeated.",
)
@click.option("--all", "everything", is_flag=True, help="List every difference, however many are alike.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@schema_option(
    excludes=("data_a", "data_b", "map", "debug_buffer_a", "debug_buffer_b", "outputs_only", "ignore")
)
def command(
    a: str, b: str, everything: bool, as_json: bool, by_schema: Reading | None, **options: Any
) -> None:
    """Compare programs, weights, traces or any FlatBuffers.

    Compares everything but where the files keep their bytes, inside delegates too. For traces, finds the
    first value that diverges. With --schema, lists the changed paths; tolerances then apply to floats. Exits
    with 2 if something could not be compared, or else with 1 if there is a difference.

    \b
    Examples:
      pyschema diff old.pte new.pte --data-a old.ptd --data-b new.ptd
      pyschema diff model.pte model.safetensors
      pyschema diff a.etdp b.etdp --debug-buffer-a a.bin --debug-buffer-b b.bin --atol 1e-5
      pyschema diff old.tflite new.tflite --schema schema.fbs
    """
    if by_schema:
        found = _diff_buffers(a, b, by_schema, checked_tolerance(options["atol"], options["rtol"]))
    else:
        data = options.pop("data_a"), options.pop("data_b")
        debug_buffers = options.pop("debug_buffer_a"), options.pop("debug_buffer_b")
        found = executorch.diff_files(a, b, data=data, debug_buffers=debug_buffers, **options)
    lines = [json_text(found)] if as_json else comparison_lines(found, everything)
    if isinstance(found, PartialComparison) and not (as_json or found.exit_status):
        lines[-1] += f" {found.extent}"
    click.echo("\n".join(lines))
    raise click.exceptions.Exit(found.exit_status)


def _diff_buffers(a: str, b: str, by_schema: Reading, tolerance: Tolerance) -> Comparison:
    from pyschema.inspection.diff.buffers import compare_files, verified_file

    if a == b == STANDARD_STREAM:
        raise click.UsageError("Only one of A and B can be standard input.")
    with reading(a) as old_content:
        old = verified_file(old_content, by_schema)
        with reading(b) as new_content:
            new = verified_file(new_content, by_schema)
        return compare_files(old, new, by_schema, tolerance)
