"""The options of every command follow these rules. The group applies them, so no command has to."""

from __future__ import annotations

import os
from collections import Counter
from itertools import pairwise
from typing import Any

import click

from pyschema.support.files import file_identity, protect

_AS_OPTIONS = {
    "with from_bytes(size_prefixed=True)": "with --first",
    "with size_prefixed=True": "with --size-prefixed",
    "with size_prefixed=False": "without --size-prefixed",
    "drop_unknown=True": "--drop-unknown",
    "check_identifier=False": "--raw-binary",
    "allow_non_utf8=True": "--allow-non-utf8",
    "skip_unknown=True": "--unknown-json",
    "To keep them, edit the file in place with view(buffer, writable=True), or copy them from "
    "pyschema.buffer_end(...) on": "To keep them, edit the original file in place from Python",
    "drop_trailing=True": "--drop-trailing",
    "max_rows=": "--max-rows ",
    "Limits(depth=...)": "--max-depth",
    "Limits(tables=...)": "--max-tables",
    "Limits(decoded_bytes=...)": "--max-decoded-bytes",
}
"""The commands that take a schema say these in place of an error's advice for Python."""


def with_option_names(message: str) -> str:
    for advice, option in _AS_OPTIONS.items():
        message = message.replace(advice, option)
    return message


def without_keywords(message: str) -> str:
    """Drop each clause of an error that still advises a keyword, since the command has no such option."""
    message = message.replace("update the schema, or pass drop_unknown=True", "upgrade pyschema")
    fault, *clauses = message.split("; ")
    return "; ".join([fault, *(clause for clause in clauses if with_option_names(clause) == clause)])


def expand_patterns(command: click.Command, words: list[str]) -> list[str]:
    """Expand `~/`, `*` and `?`, which Windows' shells do not. A pattern of keys is no pattern of files."""
    import glob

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
