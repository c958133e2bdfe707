"""`extract` writes a program's payloads and named blobs as files."""

from __future__ import annotations

import os
import re
from pathlib import Path

from pyschema.errors import Error
from pyschema.executorch.program.file import open_to_rewrite
from pyschema.support.files import Outputs, StrPath
from pyschema.support.mapping import map_file, same_bytes

_LONGEST_STEM = 200


def extract(source: StrPath, folder: StrPath) -> list[Path]:
    """Write each delegate's payload and each named blob of a program into `folder`, and return the paths.

    The files are called `payload.METHOD.NUMBER.BACKEND.bin` and `blob.KEY.bin`. Raises `Error`, and writes
    nothing, if the folder has something else under one of those names.
    """
    with open_to_rewrite(source) as pte:
        parts = [
            (f"payload.{plan.name}.{number}.{delegate.id}", pte.delegate_payload(delegate))
            for plan in pte.program.execution_plan
            for number, delegate in enumerate(plan.delegates)
        ]
        parts += ((f"blob.{key}", pte.own_data.get_data(key)) for key in pte.own_data)
    names = _file_names([name for name, _ in parts])
    files = {Path(folder, name): data for name, (_, data) in zip(names, parts, strict=True)}
    for path, data in files.items():
        is_same = not path.is_symlink() and path.is_file() and same_bytes(map_file(path), data)
        if os.path.lexists(path) and not is_same:
            raise Error(f"{path} exists, and is not this program's; remove it, or choose another folder")
    os.makedirs(folder, exist_ok=True)
    with Outputs(sync=False) as outputs:
        for path, data in files.items():
            if not path.exists():
                with outputs.open(path) as stream:
                    stream.write(data)
    return list(files)


def _file_names(texts: list[str]) -> list[str]:
    """Make names that are safe on any system, and that differ from each other in more than letter case."""
    names, taken = [], set()
    for number, text in enumerate(texts):
        data = text.encode(errors="surrogateescape")
        stem = re.sub(rb"[^\w.-]", lambda match: b"%%%02X" % match[0][0], data).decode()
        if len(stem) > _LONGEST_STEM or stem.lower() in taken:
            stem = f"{stem[:_LONGEST_STEM]}~{number}"
        taken.add(stem.lower())
        names.append(f"{stem}.bin")
    return names
