"""`pyschema verify`: whether the runtime will take a program, or whether a buffer of any schema is sound."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from pyschema import executorch
from pyschema.cli._schema_input import fault_text, input_name, reading, schema_option
from pyschema.cli._writing import FILE
from pyschema.errors import DecodeError, OverLimit, printable
from pyschema.support.wording import counted, listed

if TYPE_CHECKING:
    from pyschema.inspection.verified import Reading

_MOST_LISTED = 50


@click.command("verify")
@click.argument("file", type=FILE)
@click.option("--data", type=FILE, multiple=True, help="A .ptd file of the program. May be repeated.")
@schema_option(excludes=("data",))
def command(file: str, data: tuple[str, ...], by_schema: Reading | None) -> None:
    """Check a .pte, .bpte or .ptd file, or any FlatBuffer.

    Finds what the runtime would refuse: indices out of range, absent fields, tensors that are misplaced or
    overwritten while in use, and with --data, missing keys of tensors and delegates. With --schema, gives
    the path of a buffer's first fault. Exits with 1 if there is a problem.

    \b
    Examples:
      pyschema verify model.pte --data weights.ptd
      pyschema verify orc.bin --schema monster.fbs
    """
    ok, lines = _verify_buffers(file, by_schema) if by_schema else _verify_program(file, data)
    click.echo("\n".join(map(printable, lines)))
    if not ok:
        raise click.exceptions.Exit(1)


def _verify_buffers(file: str, by_schema: Reading) -> tuple[bool, list[str]]:
    from pyschema.inspection.verdict import verdict_lines

    with reading(file) as content:
        try:
            return True, list(verdict_lines(input_name(file), content, by_schema))
        except OverLimit:
            raise
        except DecodeError as error:
            return False, [fault_text(file, error)]


def _verify_program(file: str, data: tuple[str, ...]) -> tuple[bool, list[str]]:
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
        state, shown = counted(len(names), "state tensor"), listed(map(repr, names))
        lines.append(f"the application must supply memory for {state} before it runs the program: {shown}")
    for name in verdict.methods_that_return_lists:
        lines.append(
            f"{name!r} returns a list, so it runs from C++ but not from ExecuTorch's Python bindings"
        )
    return verdict.ok, lines
