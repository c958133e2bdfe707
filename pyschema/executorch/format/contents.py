"""Bytes on their way into a file: streamed in small pieces, and stored once where they are equal."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyschema.errors import EncodeError
from pyschema.executorch.format.alignment import check_alignment
from pyschema.executorch.format.dtypes import ITEM_SIZES, Array
from pyschema.executorch.format.layout import TensorLayout
from pyschema.support.mapping import same_bytes
from pyschema.support.pickling import public_in


@dataclass(frozen=True, slots=True, eq=False)
class Converted:
    """An array that stands for its elements in another dtype. They are converted a piece at a time."""

    array: Array
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return self.array.size * self.dtype.itemsize

    def __buffer__(self, flags: int = 0) -> memoryview:
        """All of the converted bytes at once."""
        return _raw(self.array, self.dtype)


Content: TypeAlias = "bytes | memoryview | Array | Converted"
"""Bytes, or an array of any strides and byte order that stands for its row-major, little-endian bytes."""

_CHUNK = 8 << 20
_SAMPLE = 64
_START = itemgetter(slice(_SAMPLE))
_BYTE = np.dtype(np.uint8)
_COPY_BUDGET = 24 << 20
_COPY_LIMIT = 16 << 10


@public_in("pyschema.executorch")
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
            content = content if isinstance(content, np.ndarray | Converted) else _as_bytes(content)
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
            array = as_array(value)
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
        assert not isinstance(self.content, Converted)
        return self.layout.array(memoryview(self.content))


def as_array(value: Any) -> Array:
    """Anything that numpy takes, or a torch tensor of any dtype, device or gradient, as an array."""
    torch = sys.modules.get("torch")  # Whoever has one of its tensors has imported it.
    try:
        if torch is None or not isinstance(value, torch.Tensor):
            return np.asarray(value)
        name = str(value.dtype).removeprefix("torch.")
        if not name.startswith(("bfloat", "float8")):
            return np.asarray(value.numpy(force=True))
        import ml_dtypes

        bits = value.detach().view(torch.int16 if value.element_size() == 2 else torch.uint8)
        return np.asarray(bits.numpy(force=True).view(getattr(ml_dtypes, name)))
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise EncodeError(f"cannot be read as a numpy array: {error}") from None


def same_entries(a: Entry, b: Entry) -> bool:
    """Whether two blobs are equal, or two tensors have one dtype, one shape and the same bits."""
    if a.layout is None or b.layout is None:
        return a.layout == b.layout and same_contents(a.content, b.content)
    return a.layout[:2] == b.layout[:2] and same_contents(a.array(), b.array())


def same_contents(a: Content, b: Content) -> bool:
    return len(distinct([a, b])[0]) == 1


def sha256_of(content: Content) -> str:
    digest = hashlib.sha256()
    for chunk in chunks(content):
        digest.update(chunk)
    return digest.hexdigest()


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
    if isinstance(content, Converted):
        yield from (_raw(piece, content.dtype) for piece in pieces(content.array))
        return
    if isinstance(content, np.ndarray):
        if not is_stored_as_is(content):
            yield from map(_raw, pieces(content))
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


def _raw(array: Array, dtype: np.dtype[Any] | None = None) -> memoryview:
    if dtype is not None:
        with np.errstate(all="ignore"):  # Whoever converts has checked the range, or only compares.
            array = array.astype(dtype)
    dtype = array.dtype
    return raw_bytes(np.ascontiguousarray(array, dtype.newbyteorder("<") if dtype.str[0] == ">" else dtype))


def pieces(array: Array) -> Iterator[Array]:
    """Views of a few megabytes that together are an array's elements in row-major order."""
    if array.nbytes <= _CHUNK:
        yield array
    elif rows := _CHUNK // (array.nbytes // len(array)):
        for start in range(0, len(array), rows):
            yield array[start : start + rows]
    else:
        for row in array:
            yield from pieces(row)


def copy_limit(count: int) -> int:
    """The size up to which each of `count` contents may be held as `bytes`, which are quickest to handle."""
    return min(_COPY_BUDGET // max(count, 1), _COPY_LIMIT)


def distinct(contents: Sequence[Content]) -> tuple[list[Content], Sequence[int]]:
    """Each different content once, in order, and for each of `contents` its number among those.

    Large contents are told apart by size and a few samples, and read whole only if those agree.
    """
    marks: list[Any] = list(contents)
    limit = copy_limit(len(contents))
    held = list(contents)
    if set(map(type, contents)) != {bytes} or max(map(len, marks)) > limit:
        alike: dict[Hashable, list[int]] = {}
        for index, content in enumerate(contents):
            if size_of(content) <= limit:
                if not isinstance(content, bytes):
                    marks[index] = held[index] = _copy(content)
            else:
                alike.setdefault(_samples(content), []).append(index)
        for indices in alike.values():
            if len(indices) == 1:
                marks[indices[0]] = indices[0]
            else:
                _mark_alike(contents, indices, marks)
    elif len(set(map(_START, marks))) == len(contents):
        return held, range(len(held))
    firsts = dict(zip(marks, held, strict=True))
    if len(firsts) == len(held):
        return held, range(len(held))
    numbers = dict(zip(firsts, range(len(firsts)), strict=True))
    return list(firsts.values()), list(map(numbers.__getitem__, marks))


def _copy(content: Content) -> bytes:
    if isinstance(content, Converted):
        return bytes(content.__buffer__())
    return bytes(_raw(content) if isinstance(content, np.ndarray) else content)


def _samples(content: Content) -> Hashable:
    size = size_of(content)
    middle, last = size // 2 & -_SAMPLE, max(size - _SAMPLE, 0) & -16
    if isinstance(content, bytes | memoryview):
        return size, hash(b"".join((content[:_SAMPLE], content[middle : middle + _SAMPLE], content[last:])))
    flat, dtype = (content.array if isinstance(content, Converted) else content).flat, content.dtype
    width = dtype.itemsize
    spans = (0, _SAMPLE), (middle, middle + _SAMPLE), (last, size)
    return size, hash(b"".join(_raw(flat[start // width : stop // width], dtype) for start, stop in spans))


def _mark_alike(contents: Sequence[Content], indices: list[int], marks: list[Hashable]) -> None:
    """Give equal marks to those of some similar contents that are equal.

    Most equal the first, which comparing shows fastest. The others are hashed, so no pair is tried in vain.
    """
    memories: dict[Hashable, list[int]] = {}
    for index in indices:
        memories.setdefault(_memory(contents[index]), []).append(index)
    first = indices[0]
    for same in memories.values():
        content = contents[same[0]]
        mark = first if same[0] == first or _equal(contents[first], content) else sha256_of(content)
        for index in same:
            marks[index] = mark


def _equal(a: Content, b: Content) -> bool:
    """Compare two contents of one size, whose chunks may end at different places."""
    theirs, rest = chunks(b), memoryview(b"")
    for chunk in chunks(a):
        while chunk:
            rest = rest or next(theirs)
            size = min(len(chunk), len(rest))
            if not same_bytes(chunk[:size], rest[:size]):
                return False
            chunk, rest = chunk[size:], rest[size:]
    return True


def _memory(content: Content) -> Hashable:
    if isinstance(content, Converted):
        return _memory(content.array), content.dtype
    array = content if isinstance(content, np.ndarray) else np.frombuffer(content, np.uint8)
    return array.ctypes.data, array.shape, array.strides, array.dtype
