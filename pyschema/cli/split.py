"""`pyschema split`: move a program's weights to data files."""

import click

from pyschema import executorch
from pyschema.cli._writing import (
    CHECKPOINT,
    FILE,
    TakesCheckpoints,
    not_a_checkpoint,
    output_option,
    progress_bar,
    report,
)
from pyschema.support.wording import counted


@click.command("split", cls=TakesCheckpoints)
@click.argument("pte", type=FILE)
@output_option(help="The program to write. It may be PTE.")
@output_option("--data", help="The .ptd file to write.")
@click.option("--map", "weight_map", type=FILE, help="Take names from this weight map of the program.")
@click.option(
    "--names",
    type=CHECKPOINT,
    metavar="WEIGHTS...",
    multiple=True,
    help="Take names from these .safetensors, .npz or .ptd files, index of shards, or folder.",
)
@click.option(
    "--send",
    type=(str, not_a_checkpoint),
    metavar="PATTERN FILE",
    multiple=True,
    help="Put the keys that match in another .ptd file. The first pattern that matches counts.",
)
def command(
    pte: str,
    output: str,
    data: str,
    weight_map: str | None,
    names: tuple[str, ...],
    send: tuple[tuple[str, str], ...],
) -> None:
    """Move a program's weights to .ptd files.

    Embedded constants have no names, so each is called after its first use (forward.value_3), or after the
    tensor of the checkpoint that it is certain to be. Delegates' named data moves too; mutable state stays.

    \b
    Examples:
      pyschema split model.pte -o lean.pte --data weights.ptd --names model.safetensors
      pyschema split model.pte -o lean.pte --data base.ptd --names tuned/ --send '*lora*' adapter.ptd
    """
    if output.lower().endswith(".ptd") and data.lower().endswith(".pte"):
        raise click.UsageError("-o is the program and --data the .ptd file; the names seem to be swapped")
    if len(dict(send)) < len(set(send)):
        raise click.UsageError("--send gives one pattern for two files")
    with progress_bar("Splitting") as progress:
        result = executorch.split(
            pte, output, data, map=weight_map, names=names or None, send=dict(send), progress=progress
        )
    if result.keys:
        moved = f"{counted(result.tensors, 'tensor')} and {counted(result.blobs, 'blob')}"
        shares = " and ".join(f"{path} ({counted(count, 'key')})" for path, count in result.files.items())
        report(f"wrote {output}, and moved {moved} to {shares if send else data}")
    else:
        report(f"wrote {output}; there was nothing to move, and the runtime refuses the empty {data}")
    if names or weight_map:
        report(f"named {counted(result.recovered, 'tensor')} after {weight_map or ', '.join(names)}")
    if result.ambiguous:
        left = counted(result.ambiguous, "tensor")
        report(f"left {left} with made-up names: none is certain to be one key as it is")
    if result.elsewhere:
        keys = counted(len(result.elsewhere), "key")
        report(f"the program still needs its other data files for {keys}, such as {result.elsewhere[0]!r}")
