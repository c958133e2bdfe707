"""Clean copies of schemas, for flatc refuses a `///` comment after a byte order mark or a lone CR."""

from __future__ import annotations

import json
import os
import re
from itertools import pairwise
from pathlib import Path

from pyschema.support.literals import STRING, parse_string

COMPLAINT = "a documentation comment should be on a line on its own"


def copy_schemas(words: list[str], cwd: Path, scratch: Path) -> list[str]:
    """Copy the schemas of a command line, and those they include. Return the command line for the copies."""
    folders = {word: cwd / word for option, word in pairwise(words) if option == "-I"}
    entries = {word: cwd / word for word in words if word.endswith(".fbs") and word not in folders}
    search = [*folders.values(), *(entry.parent for entry in entries.values())]
    pending = list(entries.values())

    def copy_of(path: Path) -> Path:
        return scratch.joinpath(path.drive.strip(":\\"), *Path(os.path.abspath(path)).parts[1:])

    def follow(include: re.Match[str]) -> str:
        try:
            name = parse_string(include[1])
        except ValueError:
            return include[0]
        pending.extend(folder / name for folder in (path.parent, *search))
        if os.path.isabs(name):
            return f"include {json.dumps(Path(os.path.relpath(name, path.parent)).as_posix())}"
        return include[0]

    for folder in search:
        copy_of(folder).mkdir(parents=True, exist_ok=True)
    while pending:
        path = pending.pop()
        if os.path.isfile(path) and not (copy := copy_of(path)).exists():
            text = re.sub(rf"\binclude\s*({STRING})", follow, path.read_text("utf-8-sig", "surrogateescape"))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(text, "utf-8", "surrogateescape")
    moved = folders | entries
    return [os.fspath(copy_of(moved[word])) if word in moved else word for word in words]
