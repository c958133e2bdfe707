"""Bytes on their way into a file: streamed in small pieces, and stored once where they are equal."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyschema.errors import EncodeError
from pyschema.executorch.alignment import check_alignment
from pyschema.executorch.dtypes import ITEM_SIZES, Array
from pyschema.executorch.layout import TensorLayout

Content: TypeAlias = "bytes | memoryview | Array"
"""Bytes, or an array of any strides and byte order that stands for its row-major, little-endian bytes."""

_CHUNK = 8 << 20
_SAMPLE = 64
_START = itemgetter(slice(_SAMPLE))
_BYTE = np.dtype(np.uint8)
_COPY_BUDGET = 24 << 20
_COPY_LIMIT = 16 << 10


class Entry(NamedTuple):
    """What a data file holds under one key. A blob has no layout.

    A tensor's `content` is its bytes as they are stored, or an array of the layout's dtype and shape.
    """

    layout: TensorLayout | None
    content: Content
    alignment: int = 1

    @classmethod
    def of(cls, value: object) -> Entry:
        """An array as a tensor, or a buffer as a blob. Nothing is copied."""
        if isinstance(value, Entry):
            layout, content, alignment = value
            layout = layout and TensorLayout.of(layout)
            check_alignment(alignment)
            content = content if isinstance(content, np.ndarray) else _as_bytes(content)
            if layout is not None and _checked_size(layout) > size_of(content):
                raise EncodeError(f"{layout} does not fit in {size_of(content)} bytes")
            if layout is not None and isinstance(content, np.ndarray):
                found = f"{content.dtype.name}{list(content.shape)}"
                if found != f"{layout.dtype.name}{list(layout.sizes)}":
                    raise EncodeError(f"expected {layout}, got {found}; for raw data, pass bytes")
            return cls(layout, content, alignment)
        if type(value).__name__ == "MaskedArray":  # Naming the class would import numpy.ma.
            raise EncodeError("a mask cannot be stored; pass `array.filled()`")
        if hasattr(value, "__array__"):
            try:
                array = np.asarray(value)
            except (TypeError, ValueError, RuntimeError) as error:
                raise EncodeError(f"cannot be read as a numpy array: {error}") from None
            return cls(TensorLayout.of_array(array), array)
        return cls(None, _as_bytes(value))

    @property
    def stored(self) -> Content:
        """The content in the order in which it is stored."""
        if self.layout is not None and isinstance(self.content, np.ndarray):
            return self.content.transpose(self.layout.dim_order)
        return self.content

    def array(self) -> Array:
        """A tensor's values in their logical shape."""
        assert self.layout is not None
        if isinstance(self.content, np.ndarray):
            return self.content
        return self.layout.array(memoryview(self.content))


def _as_bytes(value: Any) -> bytes | memoryview:
    try:
        view = memoryview(value)
    except TypeError:
        raise EncodeError(f"expected a numpy array or bytes, got {type(value).__name__}") from None
    return view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()


@lru_cache(maxsize=1024)
def _checked_size(layout: TensorLayout) -> int:
    layout.check()
    return layout.nbytes if layout.scalar_type in ITEM_SIZES else 0


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.nbytes


def chunks(content: Content) -> Iterator[memoryview]:
    """The bytes of `content`, a few megabytes at a time. Only what must be reordered is copied."""
    if isinstance(content, np.ndarray):
        if not is_stored_as_is(content):
            yield from _reordered(content)
            return
        content = raw_bytes(content)
    view = memoryview(content)
    for start in range(0, len(view), _CHUNK):
        yield view[start : start + _CHUNK]


def is_stored_as_is(array: Array) -> bool:
    return bool(array.flags.c_contiguous) and array.dtype.str[0] != ">"


def raw_bytes(array: Array) -> memoryview:
    """The memory of an array that is stored as it is."""
    return np.ndarray(array.nbytes, _BYTE, array).data


def _raw(array: Array) -> memoryview:
    dtype = array.dtype
    return raw_bytes(np.ascontiguousarray(array, dtype.newbyteorder("<") if dtype.str[0] == ">" else dtype))


def _reordered(array: Array) -> Iterator[memoryview]:
    if array.nbytes <= _CHUNK:
        yield _raw(array)
    elif rows := _CHUNK // (array.nbytes // len(array)):
        for start in range(0, len(array), rows):
            yield _raw(array[start : start + rows])
    else:
        for row in array:
            yield from _reordered(row)


def copy_limit(count: int) -> int:
    """The size up to which each of `count` contents may be held as `bytes`, which are quickest to handle."""
    return min(_COPY_BUDGET // max(count, 1), _COPY_LIMIT)


def distinct(contents: Sequence[Content]) -> tuple[list[Content], Sequence[int]]:
    """Each different content once, in order, and for each of `contents` its number among those.

    Large contents are told apart by size and a few samples, and read whole only if those agree.
    """
    marks: list[Hashable] = list(contents)  # type: ignore[arg-type]
    limit = copy_limit(len(contents))
    held = list(contents)
    if set(map(type, contents)) != {bytes} or max(map(len, contents)) > limit:
        alike: dict[Hashable, list[int]] = {}
        for index, content in enumerate(contents):
            if size_of(content) <= limit:
                if not isinstance(content, bytes):
                    marks[index] = held[index] = bytes(
                        content if isinstance(content, memoryview) else _raw(content)
                    )
            else:
                alike.setdefault(_samples(content), []).append(index)
        for indices in alike.values():
            if len(indices) == 1:
                marks[indices[0]] = indices[0]
            else:
                _mark_alike(contents, indices, marks)
    elif len(set(map(_START, contents))) == len(contents):
        return held, range(len(held))
    firsts = dict(zip(marks, held, strict=True))
    if len(firsts) == len(held):
        return held, range(len(held))
    numbers = dict(zip(firsts, range(len(firsts)), strict=True))
    return list(firsts.values()), list(map(numbers.__getitem__, marks))


def _samples(content: Content) -> Hashable:
    size = size_of(content)
    middle, last = size // 2 & -_SAMPLE, max(size - _SAMPLE, 0) & -16
    if not isinstance(content, np.ndarray):
        return size, hash(b"".join((content[:_SAMPLE], content[middle : middle + _SAMPLE], content[last:])))
    flat, width = content.flat, content.itemsize
    spans = (0, _SAMPLE), (middle, middle + _SAMPLE), (last, size)
    return size, hash(b"".join(_raw(flat[start // width : stop // width]) for start, stop in spans))


def _mark_alike(contents: Sequence[Content], indices: list[int], marks: list[Hashable]) -> None:
    """Give equal marks to those of some similar contents that are equal. Each memory is read at most once."""
    memories: dict[Hashable, list[int]] = {}
    for index in indices:
        memories.setdefault(_memory(contents[index]), []).append(index)
    for same in memories.values():
        mark: Hashable = same[0]
        if len(memories) > 1:
            digest = hashlib.sha256()
            for chunk in chunks(contents[same[0]]):
                digest.update(chunk)
            mark = digest.hexdigest()
        for index in same:
            marks[index] = mark


def _memory(content: Content) -> Hashable:
    array = content if isinstance(content, np.ndarray) else np.frombuffer(content, np.uint8)
    return array.ctypes.data, array.shape, array.strides, array.dtype
