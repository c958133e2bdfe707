"""The named data map: tensors and blobs by key, straight from mapped files."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any, Self

from pyschema.errors import DecodeError, Error
from pyschema.executorch.format.alignment import segment_alignments
from pyschema.executorch.format.container import at, in_file
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.format.layout import TensorLayout
from pyschema.support.files import StrPath

if TYPE_CHECKING:
    from typing_extensions import Buffer

    from pyschema.executorch.data.key_index import Index
    from pyschema.executorch.format.contents import Entry


class MissingKey(Error, KeyError):
    """A key is not in a named data map."""

    def __str__(self) -> str:
        return f"no data has the key {self.args[0]!r}"


class KeyIndexError(Error, IndexError):
    """A key was asked for by a number that is out of range."""


def open_data(*paths: StrPath) -> NamedDataMap:
    """Open one or more .ptd files, of today's layout or that of 0.6, as one map.

    Raises `FormatError` for a file that is truncated, inconsistent, too new or of another kind, and `Error`
    if two files have the same key.
    """
    if not paths:  # A program without data files needs no numpy.
        return NamedDataMap()
    from pyschema.executorch.data.flat_tensor_file import read_index

    return NamedDataMap([read_index(path) for path in paths])


class NamedDataMap(Mapping[str, Any]):
    """Tensors, as read-only numpy arrays, and blobs, as memoryviews, by key and in file order.

    Nothing is copied, and what was taken from the map stays valid after `close`. The `get_...` methods and
    `load_data_into` are those of the runtime's NamedDataMap.
    """

    def __init__(self, files: Sequence[Index] = (), *, first_wins: bool = False) -> None:
        self.files = tuple(files)
        self._forms: dict[int, tuple[Any, ...]] = {}  # By the identity of a layout that a file holds.
        self._firsts = list(accumulate((len(file.keys) for file in files), initial=0))
        self._keys = list(chain.from_iterable(file.keys for file in files))
        self._rows = dict(zip(self._keys, range(len(self._keys)), strict=True))
        if len(self._rows) < len(self._keys):
            self._rows = {}
            for row, key in enumerate(self._keys):
                if self._rows.setdefault(key, row) != row and not first_wins:
                    first, second = self._find(key)[0], self.files[bisect_right(self._firsts, row) - 1]
                    with in_file(second.path):
                        where = "twice" if first is second else f"in {first.path} too"
                        raise DecodeError(f"the key {key!r} is {where}")
            self._keys = list(self._rows)

    def get_num_keys(self) -> int:
        return len(self)

    def get_key(self, index: int) -> str:
        if not 0 <= index < len(self):
            raise KeyIndexError(f"there is no key number {index}: the map has {len(self)} keys")
        return self._keys[index]

    def get_data(self, key: str) -> memoryview:
        """Return the stored bytes of a tensor or blob."""
        file, row = self._find(key)
        start = file.starts[row]
        return file.buffer[start : start + file.sizes[row]]

    def get_tensor_layout(self, key: str) -> TensorLayout | None:
        """Return a tensor's scalar type, sizes and dim order; None for a blob."""
        file, row = self._find(key)
        return file.layouts[file.layout_numbers[row]]

    def get_position(self, key: str) -> int:
        """Say where a key's bytes start in its file."""
        file, row = self._find(key)
        return file.starts[row]

    def load_data_into(self, key: str, buffer: Buffer | Array) -> None:
        """Copy a tensor or blob into a writable buffer of exactly its size.

        An array of the tensor's shape and dtype gets its values, whatever the strides. Any other buffer
        gets the stored bytes, unless it holds numbers of another type.
        """
        import numpy as np

        value = self[key]
        target = buffer if isinstance(buffer, np.ndarray) else np.asarray(memoryview(buffer))
        is_tensor = isinstance(value, np.ndarray)
        holds_numbers = target.dtype.kind not in "uV" and target.itemsize > 1
        if not target.flags.writeable:
            raise Error(f"cannot load {key!r} into a read-only buffer")
        if is_tensor and target.shape == value.shape and target.dtype.name == value.dtype.name:
            target[...] = value
        elif is_tensor and holds_numbers and target.dtype != value.dtype:
            raise Error(f"{key!r} holds {value.dtype}, but the buffer holds {target.dtype}")
        elif target.nbytes != value.nbytes:
            raise Error(f"{key!r} has {value.nbytes} bytes, but the buffer has {target.nbytes}")
        elif not target.flags.c_contiguous:
            raise Error(f"cannot load {key!r} into a buffer that is not contiguous")
        else:
            target.reshape(-1).view(np.uint8)[:] = np.frombuffer(self.get_data(key), np.uint8)[: value.nbytes]

    def get_entry(self, key: str) -> Entry:
        """Return a key's exact layout, bytes and alignment, which `save_data` takes as a value."""
        from pyschema.executorch.format.contents import Entry

        return Entry(self.get_tensor_layout(key), self.get_data(key), self._alignments[self._rows[key]])

    @cached_property
    def _alignments(self) -> list[int]:
        return [
            alignment
            for file in self.files
            for alignment in segment_alignments(
                file.header.flatbuffer_end if file.header else file.base,
                file.base,
                [(start - file.base, size) for start, size in zip(file.starts, file.sizes, strict=True)],
            )
        ]

    def _find(self, key: str) -> tuple[Index, int]:
        if (row := self._rows.get(key)) is None:
            raise MissingKey(key)
        if not self.files:
            raise Error(f"cannot read {key!r}: the data map is closed")
        number = bisect_right(self._firsts, row) - 1
        return self.files[number], row - self._firsts[number]

    def __getitem__(self, key: str) -> Any:
        file, row = self._find(key)
        if (layout := file.layouts[file.layout_numbers[row]]) is None:
            return self.get_data(key)
        if (form := self._forms.get(id(layout))) is None:
            import numpy as np

            with in_file(file.path), at(key):
                form = self._forms[id(layout)] = np.ndarray, layout.sizes, layout.dtype, layout.strides
        array, shape, dtype, strides = form
        return array(shape, dtype, file.buffer, file.starts[row], strides)

    def __contains__(self, key: object) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    __eq__ = object.__eq__  # Mapping's would compare arrays, which has no single answer.
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<NamedDataMap of {len(self)} keys; open files: {[file.path for file in self.files]}>"

    def close(self) -> None:
        """Let go of the files. Each is unmapped when the last array or memoryview of it is gone."""
        self.files = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
