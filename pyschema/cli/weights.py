"""`pyschema split`, `merge`, `convert`, `replace` and `upgrade`: the commands that move weights."""

from typing import Any

import click

from pyschema import executorch
from pyschema.cli._writing import CHECKPOINT, FILE, not_a_checkpoint, output_option, progress_bar, report
from pyschema.support.wording import counted, listed

_Routes = tuple[tuple[str, str], ...]


class _TakesCheckpoints(click.Command):
    """A command whose options for checkpoints take several words, as in `--with shard-*.safetensors`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Repeat such an option before each further word. The command's one argument may still come last."""
        options = {
            name: param for param in self.params if isinstance(param, click.Option) for name in param.opts
        }
        owners: dict[int, str] = {}  # The option that each further word follows, by the word's position.
        has_argument, owner, awaited = False, None, 0
        for position, word in enumerate(args):
            if awaited:
                awaited -= 1
            elif word == "--":
                has_argument = has_argument or position + 1 < len(args)
                break
            elif word.startswith("-"):
                name, equals, _ = word.partition("=")
                option = options.get(name)
                owner = name if option and option.type is CHECKPOINT else None
                awaited = option.nargs - len(equals) if option and not option.is_flag else 0
            elif owner:
                owners[position] = owner
            else:
                has_argument = True
        if owners and not has_argument:
            del owners[max(owners)]
        words = [
            f"{owners[position]}={word}" if position in owners else word for position, word in enumerate(args)
        ]
        return super().parse_args(ctx, words)


@click.command("split", cls=_TakesCheckpoints)
@click.argument("pte", type=FILE)
@output_option(help="The program to write. It may be PTE.")
@output_option("--data", help="The .ptd file to write.")
@click.option("--map", type=FILE, help="Take names from this weight map of the program.")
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
def split(pte: str, output: str, data: str, map: str | None, names: tuple[str, ...], send: _Routes) -> None:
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
            pte, output, data, map=map, names=names or None, send=dict(send), progress=progress
        )
    if result.keys:
        moved = f"{counted(result.tensors, 'tensor')} and {counted(result.blobs, 'blob')}"
        shares = " and ".join(f"{path} ({counted(count, 'key')})" for path, count in result.files.items())
        report(f"wrote {output}, and moved {moved} to {shares if send else data}")
    else:
        report(f"wrote {output}; there was nothing to move, and the runtime refuses the empty {data}")
    if names or map:
        report(f"named {counted(result.recovered, 'tensor')} after {map or ', '.join(names)}")
    if result.ambiguous:
        left = counted(result.ambiguous, "tensor")
        report(f"left {left} with made-up names: none is certain to be one key as it is")
    if result.elsewhere:
        keys = counted(len(result.elsewhere), "key")
        report(f"the program still needs its other data files for {keys}, such as {result.elsewhere[0]!r}")


@click.command("merge")
@click.argument("pte", type=FILE)
@click.argument("ptd", type=FILE, nargs=-1, required=True)
@output_option(help="The program to write. It may be PTE.")
def merge(pte: str, ptd: tuple[str, ...], output: str) -> None:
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


@click.command("convert")
@click.argument("source", metavar="IN", type=CHECKPOINT)
@click.argument("target", metavar="OUT", type=FILE)
def convert(source: str, target: str) -> None:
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


@click.command("replace", cls=_TakesCheckpoints)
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
def replace(file: str, weights: tuple[str, ...], names: tuple[str, ...], output: str, **options: Any) -> None:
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
            report(f"{fate} {counted(len(keys), 'key')}: {listed(map(repr, keys))}")
    if not result.is_program:
        report("no program was looked at, so what one has computed from the old weights was not updated")
    elif result.kept:
        report(f"by --keep-copies, kept {counted(len(result.kept), 'tensor')}, such as {result.kept[0]}")


@click.command("upgrade")
@click.argument("source", metavar="IN", type=FILE)
@output_option(help="The file to write. It may be IN.")
def upgrade(source: str, output: str) -> None:
    """Rewrite an old .pte or .ptd file in the current layout.

    That is a .ptd file from ExecuTorch 0.6, or a program without a constant segment. Any other is copied.

    \b
    Example:
      pyschema upgrade old.ptd -o new.ptd
    """
    with progress_bar("Upgrading") as progress:
        changed = executorch.upgrade(source, output, progress=progress)
    report(f"wrote {output} in today's layout" if changed else f"{source} is current; copied it to {output}")
