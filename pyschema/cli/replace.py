"""`pyschema replace`: new weights for a program or a data file."""

from typing import Any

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

_KEYS_SHOWN = 5


@click.command("replace", cls=TakesCheckpoints)
@click.argument("file", type=FILE)
@click.option(
    "--with",
    "weights",
    type=CHECKPOINT,
    metavar="WEIGHTS...",
    multiple=True,
    required=True,
    help="New values: .safetensors, .npz or .ptd files, an index of shards, or a folder.",
)
@click.option("--map", type=FILE, help="A weight map of the program, as map_weights saves it.")
@click.option(
    "--names",
    type=CHECKPOINT,
    metavar="OLD_WEIGHTS...",
    multiple=True,
    help="Without a map: all weights that the model was exported with.",
)
@output_option(help="The file to write. It may be FILE.")
@click.option("--data", type=FILE, multiple=True, help="A data file of the program. Repeat it for several.")
@click.option(
    "--data-output",
    # As a path it would count as a second mention of the file, which then could not be replaced.
    type=not_a_checkpoint,
    metavar="FILE",
    multiple=True,
    help="Where to write each --data file that changes, which may be that file.",
)
@click.option("--cast", is_flag=True, help="Convert new values to the dtype that is stored.")
@click.option(
    "--skip", metavar="PATTERN", multiple=True, help="Leave out the new keys that match, like 'aux.*'."
)
@click.option("--ignore-extra", is_flag=True, help="Pass over new values whose keys FILE cannot hold.")
@click.option("--keep-copies", is_flag=True, help="Vouch that what is not accounted for may stay as it is.")
def command(file: str, weights: tuple[str, ...], names: tuple[str, ...], output: str, **options: Any) -> None:
    """Give a .ptd or .pte file new weights.

    Each goes to the tensor of its key, and must have that one's shape. With --map or --names it also goes to
    unnamed constants and into XNNPACK and Vulkan delegates. Nothing is written if the program stores a tensor
    that is not accounted for, since that may have been computed from the old weights.

    \b
    Examples:
      pyschema replace weights.ptd --with retrained.safetensors -o new.ptd
      pyschema replace model.pte --map model.map.json --with tuned/ -o new.pte
      pyschema replace model.pte --names base/ --with tuned/ -o new.pte
    """
    with progress_bar("Replacing") as progress:
        result = executorch.replace_weights(
            file, weights, output, names=names or None, progress=progress, **options
        )
    written = " and ".join(result.written)
    report(f"wrote {written}, with {counted(len(result.replaced), 'key')} replaced")
    for keys, fate in (
        (result.unchanged, "kept the old value of"),
        (result.ignored, "ignored the new value of"),
        (result.unverified, f"{file} could not be checked against --names in"),
    ):
        if keys:
            shown = ", ".join(map(repr, keys[:_KEYS_SHOWN])) + ", ..." * (len(keys) > _KEYS_SHOWN)
            report(f"{fate} {counted(len(keys), 'key')}: {shown}")
    if not result.is_program:
        report("no program was looked at, so what one has computed from the old weights was not updated")
    elif result.kept:
        report(f"by --keep-copies, kept {counted(len(result.kept), 'tensor')}, such as {result.kept[0]}")
