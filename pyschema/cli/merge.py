"""`pyschema merge`: put data files into their program."""

import click

from pyschema.cli._writing import FILE, output_option, progress_bar, report
from pyschema.support.wording import counted


@click.command("merge")
@click.argument("pte", type=FILE)
@click.argument("ptd", type=FILE, nargs=-1, required=True)
@output_option(help="The program to write. It may be PTE.")
def command(pte: str, ptd: tuple[str, ...], output: str) -> None:
    """Put .ptd files into their program, so that it runs alone.

    \b
    Example:
      pyschema merge lean.pte weights.ptd -o model.pte
    """
    from pyschema.executorch.program.file import open_to_rewrite
    from pyschema.executorch.weights.merge import merge_into

    with progress_bar("Merging") as progress, open_to_rewrite(pte, ptd) as program:
        keys, unchecked = len(program.data), program.unchecked_backends()
        merge_into(program, output, progress)
    report(f"wrote {output}, with {counted(keys, 'key')} merged in")
    for backend, reason in unchecked.items():
        report(f"the keys that {backend} needs were not checked ({reason})")
