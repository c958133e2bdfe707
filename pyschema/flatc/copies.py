"""Copies of schemas without their byte order marks, for flatc refuses a `///` comment straight after one."""

from __future__ import annotations

import codecs
import os
import re
from itertools import pairwise
from pathlib import Path

COMPLAINT = "a documentation comment should be on a line on its own"
_INCLUDE = r"""\binclude\s*["']([^"'\n\0]+)["']"""


def copy_schemas(words: list[str], cwd: Path, scratch: Path) -> list[str]:
    """Copy the schemas of a command line, and those they include. Return the command line for the copies."""

    def copy_of(path: Path) -> Path:
        return scratch.joinpath(path.drive.strip(":\\"), *Path(os.path.abspath(path)).parts[1:])

    folders = {word: cwd / word for option, word in pairwise(words) if option == "-I"}
    entries = {word: cwd / word for word in words if word.endswith(".fbs") and word not in folders}
    search = [*folders.values(), *(entry.parent for entry in entries.values())]
    for folder in search:
        copy_of(folder).mkdir(parents=True, exist_ok=True)
    pending = list(entries.values())
    while pending:
        path = pending.pop()
        copy = copy_of(path)
        if copy.exists() or not os.path.isfile(path):
            continue
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)
        names = re.findall(_INCLUDE, data.decode(errors="replace"))
        pending += [folder / name for name in names for folder in (path.parent, *search)]
    moved = folders | entries
    return [os.fspath(copy_of(moved[word])) if word in moved else word for word in words]
