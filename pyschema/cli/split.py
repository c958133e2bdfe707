"""`pyschema split`: move a program's weights to a data file."""

import click

from pyschema import executorch
from pyschema.cli._writing import FILE, output_option, progress_bar, report
from pyschema.wording import counted


@click.command("split")
@click.argument("pte", type=FILE)
@output_option(help="The program to write. It may be PTE.")
@output_option("--data", help="The .ptd file to write.")
@click.option("--names", type=FILE, help="A checkpoint (.safetensors, .npz or .ptd) to take names from.")
def command(pte: str, output: str, data: str, names: str | None) -> None:
    """Move a program's weights to a .ptd file.

    Embedded constants have no names, so each is called after its first use (forward.value_3), or after the
    tensor with the same content in the checkpoint. Delegates' named data moves too; mutable state stays.

    \b
    Example:
      pyschema split model.pte -o lean.pte --data weights.ptd --names model.safetensors
    """
    if output.lower().endswith(".ptd") and data.lower().endswith(".pte"):
        raise click.UsageError("-o is the program and --data the .ptd file; the names seem to be swapped")
    with progress_bar("Splitting") as progress:
        result = executorch.split(pte, output, data, names=names, progress=progress)
    if result.keys:
        moved = f"{counted(result.tensors, 'tensor')} and {counted(result.blobs, 'blob')}"
        report(f"wrote {output}, and moved {moved} to {data}")
    else:
        report(f"wrote {output}; there was nothing to move, and the runtime refuses the empty {data}")
    if names is not None:
        report(f"named {counted(result.recovered, 'tensor')} after {names}")
    if result.ambiguous:
        report(f"left {counted(result.ambiguous, 'tensor')} with made-up names: their content fits several")
    if result.elsewhere:
        keys = counted(len(result.elsewhere), "key")
        report(f"the program still needs its other data files for {keys}, such as {result.elsewhere[0]!r}")
