"""`pyschema convert`: weights from one file format to another."""

import click

from pyschema import executorch
from pyschema.cli._writing import CHECKPOINT, FILE, progress_bar, report
from pyschema.support.wording import counted


@click.command("convert")
@click.argument("source", metavar="IN", type=CHECKPOINT)
@click.argument("target", metavar="OUT", type=FILE)
def command(source: str, target: str) -> None:
    """Convert weights between .ptd, .safetensors and .npz.

    IN may also be an index of shards, or a folder. The suffix of OUT chooses the format. If that cannot hold
    all that is in IN, nothing is written.

    \b
    Example:
      pyschema convert model.safetensors weights.ptd
    """
    with progress_bar("Converting") as progress:
        keys = executorch.convert(source, target, progress=progress)
    report(f"wrote {target}, with {counted(keys, 'key')}")
