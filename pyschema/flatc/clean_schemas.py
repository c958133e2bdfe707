"""Copies of schemas that flatc can read where it cannot read the originals.

It refuses a `///` comment after a byte order mark or a lone CR, and on Windows it opens only ASCII paths.
"""

from __future__ import annotations

import json
import os
import re
from functools import partial
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote, unquote

from pyschema.support.literals import STRING, parse_string


def are_needed(words: list[str], complaint: str) -> bool:
    """Tell whether a run of flatc must be made again on copies."""
    if os.name == "nt" and (re.search("unable to (load|locate)", complaint) or not "".join(words).isascii()):
        return True
    return "a documentation comment should be on a line on its own" in complaint


def copy_schemas(words: list[str], cwd: Path, scratch: Path) -> list[str]:
    """Copy the schemas of a command line, and those they include. Return the command line for the copies."""
    folders = {word: cwd / word for option, word in pairwise(words) if option == "-I"}
    entries = {word: cwd / word for word in words if word.endswith((".fbs", ".bfbs")) and word not in folders}
    search = [*folders.values(), *(entry.parent for entry in entries.values())]
    pending = list(entries.values())

    def copy_of(path: Path) -> Path:
        return scratch.joinpath(
            path.drive.strip(":\\"), *map(_spelled, Path(os.path.abspath(path)).parts[1:])
        )

    def follow(include: re.Match[str]) -> str:
        try:
            name = parse_string(include[1])
        except ValueError:
            return include[0]
        pending.extend(folder / name for folder in (path.parent, *search))
        if os.path.isabs(name):
            relative = os.path.relpath(copy_of(Path(name)), copy_of(path.parent))
            return f"include {json.dumps(Path(relative).as_posix())}"
        return f"include {json.dumps(_spelled(name))}"

    for folder in search:
        copy_of(folder).mkdir(parents=True, exist_ok=True)
    while pending:
        path = pending.pop()
        if os.path.isfile(path) and not (copy := copy_of(path)).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".bfbs":
                copy.write_bytes(path.read_bytes())
                continue
            text = re.sub(rf"\binclude\s*({STRING})", follow, path.read_text("utf-8-sig", "surrogateescape"))
            copy.write_text(text, "utf-8", "surrogateescape", newline="\n")
    # Relative paths are better, since the name of the folder for temporary files may not be ASCII either.
    spell = partial(os.path.relpath, start=cwd) if cwd.drive == scratch.drive else str
    moved = folders | entries
    return [spell(copy_of(moved[word])) if word in moved else word for word in words]


def with_original_paths(message: str, scratch: Path) -> str:
    start = rf"\S*{re.escape(scratch.name)}(?:\\(?P<drive>\w)\b)?"
    return unquote(re.sub(start, lambda match: f"{match['drive']}:" if match["drive"] else "", message))


def _spelled(name: str) -> str:
    return re.sub(r"[^ -~]+", lambda match: quote(match[0]), name) if os.name == "nt" else name
