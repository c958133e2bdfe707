"""The rules that the options of every command follow. The group applies them, so no command has to."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter
from itertools import pairwise
from typing import Any

import click

from pyschema.support.files import file_identity, protect

_KEYWORD_ADVICE = r"; (read it with )?(\w+=(True|False)|Limits\(\w+=\.\.\.\))[^;\n]*"


def without_keywords(message: str) -> str:
    """Take advice for Python out of an error. A command that has such an option has put that in its place."""
    message = message.replace("update the schema, or pass drop_unknown=True", "upgrade pyschema")
    return re.sub(_KEYWORD_ADVICE, "", message)


def expand_patterns(command: click.Command, words: list[str]) -> list[str]:
    """Expand `~/`, `*` and `?`, which Windows' shells do not. A pattern of keys is no pattern of files."""
    options = [option for option in command.params if isinstance(option, click.Option) and not option.is_flag]
    literal = {name for option in options if not isinstance(option.type, click.Path) for name in option.opts}
    expanded = []
    for previous, word in pairwise(["", *words]):
        path = os.path.expanduser(word) if word.startswith(("~/", "~\\")) else word
        found = [] if previous in literal else glob.glob(path.replace("[", "[[]"), recursive=True)
        expanded += sorted(found) or [path]
    return expanded


def check_options(command: click.Command, name: str, words: list[str], parent: click.Context) -> None:
    """Refuse an option whose earlier value would be dropped, and protect a file that two options name."""
    # This parse is only a look. The real one follows, and reports any other fault.
    context = click.Context(command, parent, name, resilient_parsing=True)
    values, _, given = command.make_parser(context).parse_args(list(words))
    counts = Counter(param for param in given if isinstance(param, click.Option))
    for option, count in counts.items():
        is_switch = option.is_flag and not option.secondary_opts
        if count > 1 and not (option.multiple or option.count or is_switch):
            names = " / ".join([*option.opts, *option.secondary_opts])
            raise click.UsageError(f"{names} is given {count} times, but takes only one value.", context)
    _protect_shared_files({option: values.get(option.name or "") for option in counts})


def _protect_shared_files(values: dict[click.Option, Any]) -> None:
    """If the command writes a file that two options name, one is an output and the other would be lost."""
    named_by: dict[tuple[int, int], click.Option] = {}
    for option, value in values.items():
        if not isinstance(option.type, click.Path):
            continue
        for path in value if isinstance(value, list | tuple) else [value]:
            identity = isinstance(path, str) and file_identity(path)
            if identity and (first := named_by.setdefault(identity, option)) is not option:
                protect(path, f"an input ({first.opts[-1]} and {option.opts[-1]} name one file)")
