"""Laying out and writing a FlatBuffer with its header and segments."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, repeat
from operator import sub
from typing import BinaryIO, NamedTuple, TypeAlias

from pyschema.errors import Error
from pyschema.executorch.alignment import align_up
from pyschema.executorch.container import HEADER_START
from pyschema.executorch.contents import Content, chunks, size_of
from pyschema.files import StrPath, replacing

Progress: TypeAlias = Callable[[int, int], None]
"""Called now and then with the bytes written so far and the bytes in all."""

_BATCH = 4 << 20


class Image(NamedTuple):
    """A whole file, not yet written: contents at rising positions from 0, with zeros between them."""

    positions: Sequence[int]
    contents: Sequence[Content]
    size: int

    def write(self, stream: BinaryIO, progress: Progress | None = None) -> None:
        ends = [*self.positions[1:], self.size]
        spans = list(map(sub, ends, self.positions))
        step = max(_BATCH * len(spans) // max(self.size, 1), 1)
        for first in range(0, len(spans), step):
            contents, widths = self.contents[first : first + step], spans[first : first + step]
            done = self.positions[first]
            if sum(widths) <= 2 * _BATCH and set(map(type, contents)) == {bytes}:
                stream.write(b"".join(map(bytes.ljust, contents, widths, repeat(b"\0"))))  # type: ignore[arg-type]
                continue
            for content, width in zip(contents, widths, strict=True):
                for chunk in chunks(content):
                    done += stream.write(chunk)
                    if progress:
                        progress(done, self.size)
                for padding in range(width - size_of(content), 0, -_BATCH):
                    done += stream.write(bytes(min(padding, _BATCH)))


def save_images(outputs: Sequence[tuple[StrPath, Image]], progress: Progress | None = None) -> None:
    """Save files so that none replaces its old file until all are on disk. The last is renamed first."""
    total = sum(image.size for _, image in outputs)

    def save(number: int, before: int) -> None:
        path, image = outputs[number]
        with replacing(path) as stream:
            image.write(stream, progress and (lambda done, _: progress(before + done, total)))
            if number + 1 < len(outputs):
                stream.flush()
                if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
                    os.fsync(stream.fileno())
                save(number + 1, before + image.size)

    save(0, 0)


def refuse_overwrite(output: StrPath, others: Iterable[StrPath | None], role: str) -> None:
    """Raise if `output` is one of `others`, files that have another `role` and would be lost."""
    for other in others:
        if other is None:
            continue
        if os.path.exists(output) and os.path.exists(other):
            same = os.path.samefile(output, other) and os.path.isfile(output)
        else:
            same = os.path.normcase(os.path.realpath(output)) == os.path.normcase(os.path.realpath(other))
        if same:
            raise Error(f"{os.fspath(output)}: this output is also {role}; choose another name")


def place(sizes: Sequence[int], alignments: Sequence[int], base: int = 0) -> list[int]:
    """Offsets from `base` that put things one after another, each aligned by its absolute position."""
    if len(set(alignments)) == 1 and base % (unit := alignments[0]) == 0:
        padded = {size: align_up(size, unit) for size in set(sizes)}
        return list(accumulate(map(padded.__getitem__, sizes[:-1]), initial=0))
    offsets, end = [], base
    for size, alignment in zip(sizes, alignments, strict=True):
        start = align_up(end, alignment)
        offsets.append(start - base)
        end = start + size
    return offsets


def lay_out(
    sizes: Sequence[int], alignments: Sequence[int], encode: Callable[[list[int]], bytes], header_size: int
) -> tuple[bytes, int, list[int]]:
    """Find a FlatBuffer, a segment base and segment offsets that agree; each depends on the others."""
    first = next((alignment for size, alignment in zip(sizes, alignments, strict=True) if size), 1)
    base, offsets = 0, place(sizes, alignments)
    while True:
        flatbuffer = encode(offsets)
        base = max(base, align_up(len(flatbuffer) + header_size, first))
        moved = offsets if base % max(alignments, default=1) == 0 else place(sizes, alignments, base)
        if moved == offsets:
            return flatbuffer, base, offsets
        offsets = moved


def with_header(flatbuffer: bytes, header: bytes, size: int) -> tuple[list[int], list[Content]]:
    """The positions and contents of a FlatBuffer into which a header, padded to `size`, is spliced."""
    root = int.from_bytes(flatbuffer[:4], "little") + size
    head = root.to_bytes(4, "little") + flatbuffer[4:HEADER_START] + header
    return [0, HEADER_START + size], [head, memoryview(flatbuffer)[HEADER_START:]]
