"""Bytes on their way into a file: streamed in small pieces, and stored once where they are equal."""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyschema.errors import EncodeError
from pyschema.executorch.format.alignment import check_alignment
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.format.layout import TensorLayout, checked_size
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


Content: TypeAlias = "bytes | memoryview | Array | Converted"
"""Bytes, or an array of any strides and byte order that stands for its row-major, little-endian bytes."""

_CHUNK = 8 << 20
_SAMPLE = 64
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
        """Return an array as a tensor, or a buffer as a blob. Nothing is copied."""
        if isinstance(value, Entry):
            layout, content, alignment = value
            layout = layout and TensorLayout.of(layout)
            check_alignment(alignment)
            content = content if isinstance(content, np.ndarray | Converted) else _as_bytes(content)
            if layout is not None and checked_size(layout) > size_of(content):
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
        """Return a tensor's values in their logical shape."""
        assert self.layout is not None
        if isinstance(self.content, np.ndarray):
            return self.content
        assert not isinstance(self.content, Converted)
        return self.layout.array(memoryview(self.content))


def as_array(value: Any) -> Array:
    """Return anything that numpy takes, or a torch tensor of any dtype, device or gradient, as an array."""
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
    """Say whether two blobs are equal, or two tensors have one dtype, one shape and the same bits."""
    if a.layout is None or b.layout is None:
        return a.layout == b.layout and same_contents(a.content, b.content)
    return a.layout[:2] == b.layout[:2] and same_contents(a.array(), b.array())


def same_contents(a: Content, b: Content) -> bool:
    """Compare the bytes of two contents, whose chunks may end at different places."""
    if size_of(a) != size_of(b) or (size_of(a) > _COPY_LIMIT and _samples(a) != _samples(b)):
        return False
    theirs, rest = chunks(b), memoryview(b"")
    for chunk in chunks(a):
        while chunk:
            rest = rest or next(theirs)
            size = min(len(chunk), len(rest))
            if not same_bytes(chunk[:size], rest[:size]):
                return False
            chunk, rest = chunk[size:], rest[size:]
    return True


def sha256_of(content: Content) -> str:
    digest = hashlib.sha256()
    for chunk in chunks(content):
        digest.update(chunk)
    return digest.hexdigest()


def json_digest(value: object) -> str:
    return sha256_of(json.dumps(value, sort_keys=True).encode())


def _as_bytes(value: Any) -> bytes | memoryview:
    try:
        view = memoryview(value)
    except TypeError:
        raise EncodeError(f"expected a numpy array or bytes, got {type(value).__name__}") from None
    return view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.nbytes


def chunks(content: Content) -> Iterator[memoryview]:
    """Return the bytes of `content`, a few megabytes at a time. Only what must be reordered is copied."""
    if isinstance(content, Converted):
        return (_raw(piece, content.dtype) for piece in pieces(content.array))
    if isinstance(content, np.ndarray):
        return map(_raw, pieces(content)) if content.size else iter(())
    view = memoryview(content)
    return (view[start : start + _CHUNK] for start in range(0, len(view), _CHUNK))


def _raw(array: Array, dtype: np.dtype[Any] | None = None) -> memoryview:
    if dtype is not None:
        with np.errstate(all="ignore"):  # Whoever converts has checked the range, or only compares.
            array = array.astype(dtype)
    stored = array.dtype.newbyteorder("<") if array.dtype.str[0] == ">" else array.dtype
    return np.ndarray(array.nbytes, np.uint8, np.ascontiguousarray(array, stored)).data


def pieces(array: Array) -> Iterator[Array]:
    """Return views of a few megabytes that together are an array's elements in row-major order."""
    if array.nbytes <= _CHUNK:
        yield array
    elif rows := _CHUNK // (array.nbytes // len(array)):
        for start in range(0, len(array), rows):
            yield array[start : start + rows]
    else:
        for row in array:
            yield from pieces(row)


def copy_limit(count: int) -> int:
    """Give the size up to which each of `count` contents may be held as `bytes`, which are the quickest."""
    return min(_COPY_BUDGET // max(count, 1), _COPY_LIMIT)


def distinct(contents: Sequence[Content]) -> tuple[list[Content], Sequence[int]]:
    """Give each different content once, in order, and for each of `contents` its number among those.

    Large contents are told apart by size and a few samples. They are hashed only if those agree, and if they
    lie in different memory.
    """
    limit, held = copy_limit(len(contents)), list(contents)
    marks: list[object] = list(contents)
    alike: dict[Hashable, dict[Hashable, list[int]]] = {}
    for index, content in enumerate(contents):
        if isinstance(content, bytes) and len(content) <= limit:
            continue
        if size_of(content) <= limit:
            parts = [content] if isinstance(content, memoryview) else chunks(content)
            marks[index] = held[index] = b"".join(parts)
        else:
            alike.setdefault(_samples(content), {}).setdefault(_memory(content), []).append(index)
    for memories in alike.values():
        for indices in memories.values():
            mark = indices[0] if len(memories) == 1 else sha256_of(contents[indices[0]])
            for index in indices:
                marks[index] = mark
    if len(set(marks)) == len(held):
        return held, range(len(held))
    different = dict(zip(marks, held, strict=True))
    numbers = {mark: number for number, mark in enumerate(different)}
    return list(different.values()), [numbers[mark] for mark in marks]


def _samples(content: Content) -> Hashable:
    size = size_of(content)
    middle, last = size // 2 & -_SAMPLE, max(size - _SAMPLE, 0) & -16
    if isinstance(content, bytes | memoryview):
        return size, hash(b"".join((content[:_SAMPLE], content[middle : middle + _SAMPLE], content[last:])))
    flat, dtype = (content.array if isinstance(content, Converted) else content).flat, content.dtype
    width = dtype.itemsize
    spans = (0, _SAMPLE), (middle, middle + _SAMPLE), (last, size)
    return size, hash(b"".join(_raw(flat[start // width : stop // width], dtype) for start, stop in spans))


def _memory(content: Content) -> Hashable:
    if isinstance(content, Converted):
        return _memory(content.array), content.dtype
    array = content if isinstance(content, np.ndarray) else np.frombuffer(content, np.uint8)
    return array.ctypes.data, array.shape, array.strides, array.dtype
