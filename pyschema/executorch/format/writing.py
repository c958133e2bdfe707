"""Laying out and writing a FlatBuffer with its header and segments."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BytesIO
from itertools import accumulate, groupby, repeat
from operator import sub
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from pyschema import Table
from pyschema.errors import EndInDoubt
from pyschema.executorch.format.alignment import align_up
from pyschema.executorch.format.container import HEADER_START
from pyschema.executorch.format.contents import Content, chunks, size_of
from pyschema.support.files import Outputs, StrPath

Progress: TypeAlias = Callable[[int, int], None]
"""Called now and then with the bytes written so far and the bytes in all."""

_BATCH = 256 << 10


class Image(NamedTuple):
    """A whole file, not yet written: contents at rising positions from 0, with zeros between them."""

    positions: Sequence[int]
    contents: Sequence[Content]
    size: int

    def write(self, stream: BinaryIO, progress: Progress | None = None) -> None:
        bounds, row = [*self.positions, self.size], 0
        for kind, run in groupby(map(type, self.contents)):
            stop = row + len(list(run))
            while row < stop:
                # Short contents are padded and joined many at a time.
                end = bisect_right(bounds, bounds[row] + _BATCH, row, stop + 1) - 1
                pieces: Iterable[bytes | memoryview]
                if end > row and kind in (bytes, memoryview):
                    short: Sequence[Any] = self.contents[row:end]
                    widths = map(sub, bounds[row + 1 : end + 1], bounds[row:end])
                    texts = short if kind is bytes else map(memoryview.tobytes, short)
                    pieces = [b"".join(map(bytes.ljust, texts, widths, repeat(b"\0")))]
                else:
                    end, pieces = row + 1, _padded(self.contents[row], bounds[row + 1] - bounds[row])
                done, row = bounds[row], end
                for piece in pieces:
                    done += stream.write(piece)
                    if progress:
                        progress(done, self.size)

    def to_bytes(self) -> bytes:
        self.write(stream := BytesIO())
        return stream.getvalue()


def _padded(content: Content, size: int) -> Iterator[bytes | memoryview]:
    yield from chunks(content)
    for padding in range(size - size_of(content), 0, -_BATCH):
        yield bytes(min(padding, _BATCH))


def save_images(outputs: Sequence[tuple[StrPath, Image]], progress: Progress | None = None) -> None:
    """Save all of the files or none. The last is renamed first."""
    total, before = sum(image.size for _, image in outputs), 0

    def report(done: int, _: int) -> None:
        if progress is not None:
            progress(before + done, total)

    with Outputs() as files:
        for path, image in outputs:
            with files.open(path) as stream:
                image.write(stream, progress and report)
            before += image.size


def flatbuffer_of(root: Table, **options: Any) -> bytes:
    """ExecuTorch's formats say where their FlatBuffer ends, so any bytes in doubt belong to newer fields."""
    try:
        return root.to_bytes(**options)
    except EndInDoubt:
        return root.to_bytes(drop_trailing=True, **options)


def place(sizes: Sequence[int], alignments: Sequence[int], base: int = 0) -> list[int]:
    """Return offsets from `base` that put things one after another, each aligned by its absolute position."""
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
    """Return the positions and contents of a FlatBuffer into which a header, padded to `size`, is spliced."""
    root = int.from_bytes(flatbuffer[:4], "little") + size
    head = root.to_bytes(4, "little") + flatbuffer[4:HEADER_START] + header
    return [0, HEADER_START + size], [head, memoryview(flatbuffer)[HEADER_START:]]
