"""`pyschema upgrade`: an old program or data file in today's layout."""

import click

from pyschema import executorch
from pyschema.cli._writing import FILE, output_option, progress_bar, report


@click.command("upgrade")
@click.argument("source", metavar="IN", type=FILE)
@output_option(help="The file to write. It may be IN.")
def command(source: str, output: str) -> None:
    """Rewrite an old .pte or .ptd file in the current layout.

    That is a .ptd file from ExecuTorch 0.6, or a program without a constant segment. Any other is copied.

    \b
    Example:
      pyschema upgrade old.ptd -o new.ptd
    """
    with progress_bar("Upgrading") as progress:
        changed = executorch.upgrade(source, output, progress=progress)
    report(f"wrote {output} in today's layout" if changed else f"{source} is current; copied it to {output}")
