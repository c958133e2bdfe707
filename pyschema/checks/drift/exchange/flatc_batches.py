"""`Flatc` has flatc write and print the samples of many roots at once.

Each run of flatc parses the whole schema, so a run for each root would take quadratic time.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import flatbuffers

from pyschema.flatc import run_flatc

_MOST_IN_A_RUN = 2000
"""With this many samples, their names fit any system's command line, and their offsets one table."""
_SCHEMA = "pyschema_samples.fbs"
_ALIGNMENT = 32


class Flatc:
    """Runs flatc with one schema, in a scratch folder."""

    def __init__(self, entry: Path, include: Sequence[Path], folder: Path) -> None:
        self._folder = folder
        self._include_line = f"include {json.dumps(entry.absolute().as_posix())};\n"
        self._search = [word for path in (*include, entry.parent) for word in ("-I", os.path.abspath(path))]

    def write(self, samples: Sequence[tuple[str, Any]], identifiers: Mapping[str, str | None]) -> list[bytes]:
        """Return the buffer for each root and JSON value."""
        # flatc takes a root_type and a file_identifier before the JSON in a file. It keeps the identifier
        # for the files that follow, so those that have none come first.
        order = sorted(range(len(samples)), key=lambda index: bool(identifiers[samples[index][0]]))
        for index, (root, value) in enumerate(samples):
            statements = f"root_type {root};"
            if identifiers[root]:
                statements += f"file_identifier {json.dumps(identifiers[root])};"
            (self._folder / f"{index}.json").write_text(statements + json.dumps(value))
        for start in range(0, len(order), _MOST_IN_A_RUN):
            self._run("", "--binary", *(f"{index}.json" for index in order[start : start + _MOST_IN_A_RUN]))
        return [(self._folder / f"{index}.bin").read_bytes() for index in range(len(samples))]

    def print(self, buffers: Sequence[tuple[str, bytes]]) -> list[str]:
        """Return the JSON text for each root and buffer.

        A run of flatc prints only one root type, so the buffers become the fields of a table made for them.
        """
        texts = []
        for start in range(0, len(buffers), _MOST_IN_A_RUN):
            batch = buffers[start : start + _MOST_IN_A_RUN]
            fields = "".join(f"pyschema_sample_{slot}: {root};\n" for slot, (root, _) in enumerate(batch))
            (self._folder / "batch.bin").write_bytes(_table_of([buffer for _, buffer in batch]))
            schema = f"table PyschemaSamples {{ {fields} }} root_type PyschemaSamples;"
            self._run(schema, "--json", "--defaults-json", "--raw-binary", "--", "batch.bin")
            printed = (self._folder / "batch.json").read_text("utf-8").rstrip().removesuffix("\n}")
            texts += re.split(r",?\n  pyschema_sample_\d+: ", printed)[1:]
        return texts

    def _run(self, declarations: str, *words: str) -> None:
        (self._folder / _SCHEMA).write_text(self._include_line + declarations, "utf-8")
        run_flatc(["--no-warnings", *self._search, _SCHEMA, *words], cwd=self._folder)


def _table_of(buffers: Sequence[bytes]) -> bytes:
    """Build a table that points to the root of each buffer. Offsets are relative, so none is changed."""
    builder = flatbuffers.Builder()
    roots = []
    for buffer in buffers:
        builder.Prep(_ALIGNMENT, len(buffer))
        first_byte = builder.CreateByteVector(buffer) - 4  # The builder counts from the end.
        roots.append(first_byte - int.from_bytes(buffer[:4], "little"))
    builder.StartObject(len(roots))
    for slot, root in enumerate(roots):
        builder.PrependUOffsetTRelativeSlot(slot, root, 0)
    builder.Finish(builder.EndObject())
    return bytes(builder.Output())
