"""`pyschema replace`: new weights for a program or a data file."""

import click

from pyschema import executorch
from pyschema.cli._writing import FILE, output_option, progress_bar, report
from pyschema.wording import counted

_KEYS_SHOWN = 5


@click.command("replace")
@click.argument("file", type=FILE)
@click.option("--with", "weights", type=FILE, required=True, help="New values: .ptd, .safetensors or .npz.")
@output_option(help="The file to write. It may be FILE.")
@click.option("--ignore-extra", is_flag=True, help="Pass over new values whose keys FILE does not have.")
def command(file: str, weights: str, output: str, ignore_extra: bool) -> None:
    """Give a .ptd or .pte file new weights, by key.

    Each must have the dtype and shape of the one that it replaces. Other keys stay as they are, even those
    that shared its bytes. A program's unnamed constants go by the names that `split` would give them.

    \b
    Example:
      pyschema replace weights.ptd --with retrained.safetensors -o new.ptd
    """
    with progress_bar("Replacing") as progress:
        result = executorch.replace_weights(
            file, weights, output, ignore_extra=ignore_extra, progress=progress
        )
    report(f"wrote {output}, with {counted(len(result.replaced), 'key')} replaced")
    for keys, fate in (
        (result.unchanged, "kept the old value of"),
        (result.ignored, "ignored the new value of"),
    ):
        if keys:
            shown = ", ".join(map(repr, keys[:_KEYS_SHOWN])) + ", ..." * (len(keys) > _KEYS_SHOWN)
            report(f"{fate} {counted(len(keys), 'key')}: {shown}")
