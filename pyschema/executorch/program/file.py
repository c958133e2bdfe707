"""An opened .pte file: its Program, and the bytes that the Program points to."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pyschema.errors import DecodeError, EncodeError, Error
from pyschema.executorch.backends import known as backends
from pyschema.executorch.backends.description import DelegateDescription, StoredBytes, keys_of
from pyschema.executorch.data.key_index import Index
from pyschema.executorch.data.map import NamedDataMap, open_data
from pyschema.executorch.format.alignment import (
    TENSOR_ALIGNMENT,
    common_alignment,
    intended_alignment,
    segment_alignments,
)
from pyschema.executorch.format.container import (
    FileKind,
    ProgramHeader,
    at,
    check_version,
    in_file,
    kind_of,
    segment_of,
)
from pyschema.executorch.format.dtypes import ITEM_SIZES, Array
from pyschema.executorch.format.layout import TensorLayout, checked_size
from pyschema.executorch.program.tensors import (
    EMBEDDED,
    EXTERNAL,
    Storage,
    external_names,
    locate,
    name_of,
    storage_of,
    stored_tensors,
    value_path,
)
from pyschema.schema import BackendDelegate, Buffer, DataLocation, DataSegment, ExecutionPlan, Program, Tensor
from pyschema.support.files import StrPath, path_list, refuse_overwrite
from pyschema.support.mapping import map_file

if TYPE_CHECKING:
    from pyschema.bundled_program_schema import BundledProgram
    from pyschema.executorch.format.writing import Image, Progress
    from pyschema.executorch.program.bundle import BundledCase
    from pyschema.executorch.program.draft import Draft

_Item = TypeVar("_Item")


def open_program(path: StrPath, data: StrPath | Iterable[StrPath] = ()) -> ProgramFile:
    """Open a .pte or .bpte file, with the .ptd files that hold its external tensors.

    Raises `FormatError` for a file that is truncated, inconsistent, too new or of another kind, or if a
    data file has a tensor of the program under another layout. A tensor that is in none of them is an error
    only when it is read.
    """
    pte = ProgramFile(path, data)
    pte.check()
    return pte


def open_to_rewrite(path: StrPath, data: StrPath | Iterable[StrPath] = ()) -> ProgramFile:
    """Open a program for a job that moves every constant, and so need not load any."""
    pte = ProgramFile(path, data, map_constants=True)
    pte.check()
    return pte


class ProgramFile:
    """A mapped .pte or .bpte file. `open_program` makes one and also checks it.

    `program` may be edited and saved. Its offsets keep pointing into the file as it was opened.
    """

    def __init__(
        self, path: StrPath, data: StrPath | Iterable[StrPath] = (), *, map_constants: bool = False
    ) -> None:
        """`map_constants` leaves an early release's `Buffer.storage` in the file, as memoryviews."""
        self.path = os.fspath(path)
        self._buffer: memoryview | None = map_file(path)
        self.file_size = len(self.buffer)
        self.bundle: BundledProgram | None = None
        """For a .bpte file, a view of its root table."""
        self._descriptions: dict[object, tuple[DelegateDescription, memoryview]] = {}
        with in_file(path):
            if bytes(self.buffer[4:8]) == b"BP08":
                self._unbundle()
            kind_of(self.buffer, FileKind.PROGRAM)
            self.header = ProgramHeader.read(self.buffer)
            self.program_size = self.header.program_size if self.header else len(self.buffer)
            self.segment_base = (self.header and self.header.segment_base_offset) or len(self.buffer)
            size = self.header and self.header.segment_data_size
            self._segment_data = slice(self.segment_base, None if size is None else self.segment_base + size)
            flatbuffer = self.buffer[: self.program_size]
            if map_constants and (view := Program.view(flatbuffer)).constant_buffer:
                constants = [Buffer(table.storage) for table in view.constant_buffer]
                self.program: Program = replace(view, constant_buffer=constants)
            else:
                self.program = Program.from_bytes(flatbuffer)
            check_version(self.program.version)
            for index in range(len(self.program.segments)):
                self.segment(index)
        self.data = open_data(*path_list(data))
        """The data files that the program was opened with."""

    def _unbundle(self) -> None:
        from pyschema.bundled_program_schema import BundledProgram

        self.bundle = BundledProgram.view(self.buffer)
        self._buffer = memoryview(self.bundle.program)
        if bytes(self.buffer[4:8]) != b"ET12":
            raise DecodeError("is not a program (.pte)", "BundledProgram.program")

    @property
    def buffer(self) -> memoryview:
        """The whole program, segments included. In a .bpte file it lies among the test cases."""
        if self._buffer is None:
            raise Error(f"{self.path} is closed")
        return self._buffer

    def check(self) -> None:
        """Raise `FormatError` unless every stored tensor, payload and key has its bytes."""
        with in_file(self.path):
            for plan_index, value_index, tensor in stored_tensors(self.program):
                try:
                    self.bytes_at_hand(tensor)
                except DecodeError as error:
                    raise error.inside(value_path(plan_index, value_index)) from None
            for place, delegate in self.delegates():
                with at(place):
                    self.delegate_payload(delegate)
            self._own_index()

    def segment(self, index: int) -> memoryview:
        segment = _item(self.program.segments, index, "segments")
        return segment_of(self.buffer[self._segment_data], segment.offset, segment.size, index)

    @cached_property
    def own_data(self) -> NamedDataMap:
        """The blobs that `Program.named_data` lists, which delegates use."""
        with in_file(self.path):
            return NamedDataMap([self._own_index()], first_wins=True)  # As the runtime finds them.

    @cached_property
    def named_data(self) -> NamedDataMap:
        """All that the program can find by key: as in the runtime, its data files, then its own blobs."""
        return NamedDataMap([*self.data.files, *self.own_data.files], first_wins=True)

    def _own_index(self) -> Index:
        keys, starts, sizes = [], [], []
        for index, named in enumerate(self.program.named_data):
            with at(f"Program.named_data[{index}]"):
                if named.key is None:
                    raise DecodeError("is missing", "key")
                sizes.append(len(self.segment(named.segment_index)))
            keys.append(named.key)
            offset = self.program.segments[named.segment_index].offset
            starts.append(self.segment_base + (offset if sizes[-1] else 0))
        return Index(self.path, self.buffer, keys, starts, sizes, [0] * len(keys), [None], self.segment_base)

    def method(self, name: str | None = None) -> ExecutionPlan:
        """Return the method called `name`. By default the only one, or else `forward`."""
        plans = self.program.execution_plan
        if name is None and len(plans) == 1:
            return plans[0]
        name = "forward" if name is None else name
        for plan in plans:
            if plan.name == name:
                return plan
        raise Error(f"{self.path} has no method {name!r}; it has {[plan.name for plan in plans]}")

    def tensor_bytes(self, tensor: Tensor) -> memoryview | None:
        """Return a tensor's stored bytes, here or in a data file; None if it has none."""
        storage, layout = storage_of(tensor), TensorLayout.of(tensor)
        if storage not in EMBEDDED + EXTERNAL:
            return None
        with in_file(self.path):
            size = checked_size(layout) or layout.nbytes  # The second raises for an unknown dtype.
            if storage in EXTERNAL:
                return self._external(name_of(tensor), layout)
            segment, offset = locate(self.program, tensor)
            if segment is None:
                data = memoryview(self.program.constant_buffer[tensor.data_buffer_idx].storage)
            else:
                data = self.segment(segment)[offset:]
            if size > len(data):
                raise DecodeError(f"{layout} takes {size} bytes, but only {len(data)} are stored")
        return data[:size]

    def bytes_at_hand(self, tensor: Tensor) -> memoryview | None:
        """Return a tensor's stored bytes, unless its dtype is unknown or no open data file has its key."""
        is_absent = storage_of(tensor) in EXTERNAL and name_of(tensor) not in self.data
        return None if is_absent or tensor.scalar_type not in ITEM_SIZES else self.tensor_bytes(tensor)

    def _external(self, key: str | None, layout: TensorLayout) -> memoryview:
        if key is None or key not in self.data:
            paths = ", ".join(file.path for file in self.data.files)
            cause = f"is not in {paths}" if paths else "needs a data file, and none was given"
            raise DecodeError(f"the external tensor {key!r} {cause}")
        if (found := self.data.get_tensor_layout(key)) != layout:
            raise DecodeError(f"{key!r} is {layout} in the program, but {found or 'a blob'} in its data file")
        return self.data.get_data(key)[: layout.nbytes]

    def array(self, tensor: Tensor) -> Array | None:
        """Return a tensor's stored values as a read-only array; None if it has none."""
        data = self.tensor_bytes(tensor)
        return None if data is None else TensorLayout.of(tensor).array(data)

    def constants(self, method: str | None = None) -> dict[int, Array]:
        """Return a method's constant tensors, embedded and external, by their number among its values."""
        return self._arrays(method, (Storage.CONSTANT, Storage.EXTERNAL))

    def mutable_state(self, method: str | None = None) -> dict[int, Array]:
        """Return the initial values of a method's mutable tensors, by their number among its values."""
        return self._arrays(method, (Storage.STATE, Storage.EXTERNAL_STATE))

    def _arrays(self, method: str | None, kinds: tuple[Storage, ...]) -> dict[int, Array]:
        return {
            index: array
            for index, value in enumerate(self.method(method).values)
            if isinstance(value.val, Tensor)
            and storage_of(value.val) in kinds
            and (array := self.array(value.val)) is not None
        }

    def value(self, index: int, method: str | None = None) -> Any:
        """Return one of a method's values in Python's terms.

        A tensor is an array, or None if it has no stored bytes. A list of stored tensors of one dtype is a
        `TensorSequence`; any other list is a list.
        """
        from pyschema.executorch.program.values import read_value

        with in_file(self.path), at(f"values[{index}]"):
            return read_value(self.method(method).values, index, self.array)

    def test_cases(self) -> dict[str, list[BundledCase]]:
        """Return the test cases of a .bpte file, by method. A .pte file has none."""
        if self.bundle is None:
            return {}
        from pyschema.executorch.program.bundle import read_cases

        with in_file(self.path):
            return read_cases(self.bundle)

    def delegates(self) -> Iterator[tuple[str, BackendDelegate]]:
        """Return the delegates of all methods, each after its path in the program."""
        for plan_index, plan in enumerate(self.program.execution_plan):
            for index, delegate in enumerate(plan.delegates):
                yield f"Program.execution_plan[{plan_index}].delegates[{index}]", delegate

    def delegate_graph(self, delegate: BackendDelegate) -> backends.Graph:
        """Read a payload as a `pyschema.xnnpack_schema.XNNGraph` or `pyschema.vulkan_schema.VkGraph`.

        The graph is a copy. Raises `Error` for any other backend, and `FormatError` if it is damaged.
        """
        with self._reading(delegate) as payload:
            graph: backends.Graph = backends.backend_named(delegate.id or "").read(payload)[0]
        return graph

    def describe_delegate(self, delegate: BackendDelegate) -> DelegateDescription:
        """Return a delegate's operators, weights and keys, or else why they are not known.

        Raises `FormatError` if the payload of a known backend is damaged.
        """
        with self._reading(delegate) as payload:
            # Methods often share a payload, which is then read once. Keeping it keeps its owner's id in use.
            place = delegate.processed and (delegate.processed.location, delegate.processed.index)
            key = delegate.id, place, id(payload.obj), len(payload)
            if key not in self._descriptions:
                self._descriptions[key] = backends.describe(delegate.id or "", payload), payload
            return self._descriptions[key][0]

    def delegate_keys(self) -> dict[str, int]:
        """Give the keys that the delegates are known to ask for, each with the bytes that they read there."""
        descriptions = (self.describe_delegate(delegate) for _, delegate in self.delegates())
        return keys_of(constant for found in descriptions for constant in found.constants)

    def unchecked_backends(self) -> dict[str, str]:
        """Name the backends whose payloads, and so whose keys, cannot be read, with the reasons."""
        descriptions = (self.describe_delegate(delegate) for _, delegate in self.delegates())
        return {found.backend: found.unchecked for found in descriptions if found.unchecked}

    def needed_keys(self) -> list[str]:
        """List the keys that the program's tensors and delegates are known to need from data files."""
        blobs = (key for key in self.delegate_keys() if key not in self.own_data)
        return list(dict.fromkeys([*external_names(self.program), *blobs]))

    @contextmanager
    def _reading(self, delegate: BackendDelegate) -> Iterator[memoryview]:
        """Give a delegate's payload, and add the file and the delegate's place to errors in reading it."""
        with in_file(self.path):
            try:
                yield self.delegate_payload(delegate)
            except DecodeError as error:
                place = next((place for place, own in self.delegates() if own is delegate), "delegate")
                raise error.inside(place) from None

    def delegate_bytes(self, stored: StoredBytes) -> memoryview | None:
        """Give the bytes of a delegate's weight or scales, not copied. None if no open file has their key."""
        if stored.key is None:
            return stored.inline
        return self.named_data.get_data(stored.key) if stored.key in self.named_data else None

    def delegate_payload(self, delegate: BackendDelegate) -> memoryview:
        """Return the bytes that a delegate's backend is given, whether inline or in a segment."""
        with in_file(self.path), at("processed"):
            if (reference := delegate.processed) is None:
                raise DecodeError("is missing")
            if reference.location == DataLocation.SEGMENT:
                return self.segment(reference.index)
            if reference.location != DataLocation.INLINE:
                raise DecodeError(f"unknown location {int(reference.location)}")
            inline = _item(self.program.backend_delegate_data, reference.index, "backend_delegate_data")
            return memoryview(inline.data)

    def inline_positions(self) -> dict[str, list[int]]:
        """Say where each non-empty `Buffer.storage` and `BackendDelegateInlineData.data` lies in the file."""
        if not (self.program.constant_buffer or self.program.backend_delegate_data):
            return {}
        import numpy as np

        def address(data: bytes | memoryview) -> int:
            return np.frombuffer(data, np.uint8).ctypes.data

        view, start = Program.view(self.buffer[: self.program_size]), address(self.buffer)
        vectors = {
            "Buffer.storage": [item.storage for item in view.constant_buffer],
            "BackendDelegateInlineData.data": [item.data for item in view.backend_delegate_data],
        }
        return {name: [address(data) - start for data in found if data] for name, found in vectors.items()}

    def draft(self) -> Draft:
        """Make the program ready to be changed and written. Changing the draft changes `program`."""
        from pyschema.executorch.program.draft import Draft, Segment

        tables = self.program.segments
        with in_file(self.path):
            for index, table in enumerate(tables):
                if not isinstance(table, DataSegment):
                    raise EncodeError(f"expected DataSegment, got {table!r}", f"Program.segments[{index}]")
            contents = [self.segment(index) for index in range(len(tables))]
            inline = {name: common_alignment(found) for name, found in self.inline_positions().items()}
        spans = [(table.offset, table.size) for table in tables]
        alignments = segment_alignments(self.program_size, self.segment_base, spans)
        return Draft(
            self.program,
            list(map(Segment.of, contents, alignments)),
            {name: alignment for name, alignment in inline.items() if alignment > TENSOR_ALIGNMENT},
            intended_alignment(self.program_size, self.segment_base, spans),
        )

    def keeps_test_cases(self, output: StrPath) -> bool:
        """Say whether `output` is to be a bundle. A new name that ends in .pte asks for the program alone."""
        if self.bundle is None:
            return False
        is_source = os.path.exists(output) and os.path.samefile(output, self.path)
        return is_source or not os.fspath(output).lower().endswith(".pte")

    def image_for(self, output: StrPath, draft: Draft, drop_unknown: bool = False) -> Image:
        """Lay out a new version of this file."""
        image = draft.image(drop_unknown)
        if self.bundle is None or not self.keeps_test_cases(output):
            return image
        from pyschema.executorch.format.writing import Image, flatbuffer_of

        data = flatbuffer_of(replace(self.bundle, program=image.to_bytes()), drop_unknown=drop_unknown)
        return Image([0], [data], len(data))

    def save(self, path: StrPath, *, drop_unknown: bool = False, progress: Progress | None = None) -> None:
        """Write `program` with all of its segments and their alignment. Data files are not written.

        `path` may be the opened file. Raises `EncodeError`, naming the field, for a program that the runtime
        would reject or crash on, or that has parts from a newer schema unless `drop_unknown` is set.
        A .bpte file keeps its test cases, unless it is saved under a new name that ends in .pte.
        """
        from pyschema.executorch.format.writing import save_images

        refuse_overwrite(path, (file.path for file in self.data.files), "a data file of the program")
        save_images([(path, self.image_for(path, self.draft(), drop_unknown))], progress)

    def close(self) -> None:
        """Let go of the files. Arrays and memoryviews that were taken from them stay valid."""
        self._buffer = self.bundle = None
        self._descriptions.clear()
        for data in (self.data, vars(self).get("own_data"), vars(self).get("named_data")):
            if data is not None:
                data.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<ProgramFile {self.path!r}>"


def _item(items: Sequence[_Item], index: int, name: str) -> _Item:
    if not 0 <= index < len(items):
        raise DecodeError(f"{index} is out of range: {name} has {len(items)} items")
    return items[index]
