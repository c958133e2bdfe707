"""Writing .ptd files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from pyschema.errors import DataError, EncodeError, Error
from pyschema.executorch.data.flat_tensor_file import encode_index, has_newer_fields
from pyschema.executorch.data.map import NamedDataMap
from pyschema.executorch.format.alignment import (
    SEGMENT_ALIGNMENT,
    TENSOR_ALIGNMENT,
    align_up,
    check_alignment,
)
from pyschema.executorch.format.container import DATA_HEADER, SMALLEST_FILE, by_key
from pyschema.executorch.format.contents import (
    Content,
    Entry,
    copy_limit,
    distinct,
)
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.format.writing import Image, Progress, lay_out, save_images, with_header
from pyschema.support.files import StrPath

_HEADER_SIZE = align_up(DATA_HEADER.size, TENSOR_ALIGNMENT)
_FORM = attrgetter("dtype", "shape", "strides")


def save_data(
    path: StrPath,
    data: Mapping[str, Any] | Iterable[tuple[str, Any]],
    *,
    alignment: int = SEGMENT_ALIGNMENT,
    progress: Progress | None = None,
) -> None:
    """Write arrays as tensors, and bytes as blobs, to a .ptd file. Equal content is stored once.

    Args:
        path: Replaced only when the new file is whole, so `data` may be mapped from it.
        data: Values by key. An array may have any strides or byte order; it is stored channels-last if it
            is so in memory, and otherwise row-major. An `Entry` states its own layout and alignment, and a
            `NamedDataMap` keeps them.
        alignment: Every value starts at a multiple of this, counted from the start of the file.
        progress: Called with the bytes written and the bytes in all.
    """
    save_images([(path, data_image(data, alignment))], progress)


def entries_of(data: NamedDataMap) -> dict[str, Entry]:
    """Take all of a map, to be written again. Raises `Error` if a file has parts that would be lost."""
    refuse_newer([file.path for file in data.files if has_newer_fields(file)])
    return {key: data.get_entry(key) for key in data}


def refuse_newer(paths: Sequence[str]) -> None:
    if paths:
        raise Error(f"{paths[0]} has fields from a newer schema, which writing its data would lose")


def data_image(
    data: Mapping[str, Any] | Iterable[tuple[str, Any]],
    alignment: int = SEGMENT_ALIGNMENT,
    spare: bytes = b"",
) -> Image:
    """Lay out a .ptd file. `spare` goes into a last segment, to which no key points."""
    check_alignment(alignment)
    data = entries_of(data) if isinstance(data, NamedDataMap) else data
    values = data if isinstance(data, Mapping) else by_key(data, EncodeError)
    keys = list(values)
    layouts, layout_numbers, contents, wanted = _describe(keys, list(values.values()))
    contents, numbers = distinct(contents)
    if spare:
        contents.append(spare)
    sizes = [len(content) if isinstance(content, bytes) else content.nbytes for content in contents]
    alignments = [alignment] * len(contents)
    for row, least in wanted.items():
        alignments[numbers[row]] = max(alignments[numbers[row]], least)

    def encode(offsets: list[int]) -> bytes:
        return encode_index(keys, numbers, layouts, layout_numbers, offsets, sizes)

    flatbuffer, base, offsets = lay_out(sizes, alignments, encode, _HEADER_SIZE)
    base = max(base, SMALLEST_FILE)
    size = offsets[-1] + sizes[-1] if sizes else 0
    header = DATA_HEADER.pack(b"FH01", DATA_HEADER.size, _HEADER_SIZE, len(flatbuffer), base, size)
    positions, head = with_header(flatbuffer, header, _HEADER_SIZE)
    return Image([*positions, *map(base.__add__, offsets)], head + contents, base + size)


def _describe(
    keys: Sequence[str], values: Sequence[Any]
) -> tuple[list[TensorLayout | None], list[int], list[Content], dict[int, int]]:
    """Give the different layouts, and each value's number among them, content, and alignment if any."""
    for key in keys:
        if not isinstance(key, str):
            raise EncodeError(f"keys are strings, but {key!r} is {type(key).__name__}")
        if "\0" in key:
            raise EncodeError(f"the key {key!r} has a NUL character, at which the runtime would cut it short")
    limit = copy_limit(len(values))
    layouts: dict[TensorLayout | None, int] = {}
    # Arrays of one dtype, shape and strides are all stored alike, so only the first is examined.
    known: dict[object, int] = {}
    numbers: list[int] = []
    contents: list[Content] = []
    alignments: dict[int, int] = {}
    for value in values:
        form = _FORM(value) if type(value) is np.ndarray else None
        if (number := known.get(form)) is not None:
            contents.append(value.tobytes() if value.nbytes <= limit else value)
        else:
            try:
                layout, _, alignment = entry = Entry.of(value)
            except DataError as error:
                raise EncodeError(error.reason, error.inside(keys[len(numbers)]).path) from None
            number = layouts.setdefault(layout, len(layouts))
            if form and value.flags.c_contiguous and value.dtype.str[0] != ">":
                known[form] = number
            if alignment > 1:
                alignments[len(numbers)] = alignment
            contents.append(entry.stored)
        numbers.append(number)
    return list(layouts), numbers, contents, alignments
