"""`carry_out` brings folders up to date, without harm to files that pyschema did not write."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pyschema.errors import Error
from pyschema.support.files import Outputs


def as_written(content: bytes) -> bytes:
    """Give a text file's bytes without what a checkout or an editor may have added: CRs and a BOM."""
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


@dataclass(frozen=True)
class Plan:
    """What one language's generated files in a folder should be."""

    folder: Path
    files: Mapping[Path, bytes]
    stale: Sequence[Path]
    """Files that pyschema wrote and would no longer write."""
    ours: frozenset[Path]
    """Files that pyschema wrote, and so may overwrite."""

    def outdated(self) -> list[Path]:
        """List those of `files` that are missing or hold something else."""
        return [
            path
            for path, content in self.files.items()
            if not path.is_file() or as_written(path.read_bytes()) != as_written(content)
        ]


class Changes(NamedTuple):
    """What carrying out one plan did."""

    folder: Path
    written: list[Path]
    removed: list[Path]


def carry_out(plans: Sequence[Plan]) -> list[Changes]:
    """Write the outdated files and remove the stale ones. Nothing changes unless all can be written."""
    wanted: dict[Path, bytes] = {}
    for path, content in (pair for plan in plans for pair in plan.files.items()):
        if wanted.setdefault(path, content) != content:
            raise Error(f"two languages would both write {path}; give them separate folders")
    changes = [
        Changes(plan.folder, _writable(plan), [path for path in plan.stale if path not in wanted])
        for plan in plans
    ]
    with Outputs(sync=False) as outputs:
        for path in (path for change in changes for path in change.written):
            path.parent.mkdir(parents=True, exist_ok=True)
            outputs.write(path, wanted[path])
        # Last, so that they go first: where case is ignored, a stale name may be that of a new file.
        for path in (path for change in changes for path in change.removed):
            outputs.remove(path)
    for folder, written, removed in changes:
        _forget_bytecode([*written, *removed])
        for path in removed:
            with suppress(OSError):  # It is not empty.
                for parent in path.relative_to(folder).parents[:-1]:
                    (folder / parent).rmdir()
    return changes


def _writable(plan: Plan) -> list[Path]:
    outdated = plan.outdated()
    if foreign := [path for path in outdated if os.path.lexists(path) and path not in plan.ours]:
        more = f" (nor {len(foreign) - 1} more files there)" if len(foreign) > 1 else ""
        raise Error(
            f"pyschema did not write {foreign[0]}{more} and will not overwrite it; "
            "move it away, or generate into another folder"
        )
    return outdated


def _forget_bytecode(paths: Iterable[Path]) -> None:
    """Delete cached bytecode, which Python trusts if a module keeps its size and its second of writing."""
    for path in paths:
        if path.suffix == ".py":
            for cached in (path.parent / "__pycache__").glob(f"{path.stem}.*.pyc"):
                cached.unlink(missing_ok=True)
