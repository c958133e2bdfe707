"""`pyschema verify`: whether the runtime will take a program."""

import click

from pyschema import executorch
from pyschema.cli._writing import FILE
from pyschema.errors import printable
from pyschema.wording import counted

_MOST_LISTED = 50
_MOST_NAMED = 5


@click.command("verify")
@click.argument("file", type=FILE)
@click.option("--data", type=FILE, multiple=True, help="A .ptd file of the program. May be repeated.")
def command(file: str, data: tuple[str, ...]) -> None:
    """Check a .pte, .bpte or .ptd file for what the runtime needs.

    Finds indices out of range, absent fields, tensors that are misplaced or overwritten while in use, and
    with --data, missing keys of tensors and delegates. Exits with 1 if there is a problem.

    \b
    Example:
      pyschema verify model.pte --data weights.ptd
    """
    verdict = executorch.verify_file(file, data)
    lines = []
    for path, problems in verdict.problems.items():
        lines += [f"{path}: {problem}" for problem in problems[:_MOST_LISTED]]
        rest = f", of which the first {_MOST_LISTED} are listed" if len(problems) > _MOST_LISTED else ""
        lines.append(f"{path}: {counted(len(problems), 'problem')}{rest}")
    if verdict.ok:
        lines.append(f"{file}: ok")
    if keys := verdict.unchecked_keys:
        lines.append(f"not checked: {counted(len(keys), 'external key')}, such as {keys[0]!r}; pass --data")
    for backend, reason in verdict.unchecked_backends.items():
        lines.append(f"not checked: the payloads and keys of {backend!r} ({reason})")
    if names := verdict.supplied_state:
        listed = ", ".join(map(repr, names[:_MOST_NAMED])) + (", ..." if len(names) > _MOST_NAMED else "")
        state = counted(len(names), "state tensor")
        lines.append(f"the application must supply memory for {state} before it runs the program: {listed}")
    for name in verdict.methods_that_return_lists:
        lines.append(
            f"{name!r} returns a list, so it runs from C++ but not from ExecuTorch's Python bindings"
        )
    click.echo("\n".join(map(printable, lines)))
    if not verdict.ok:
        raise click.exceptions.Exit(1)
