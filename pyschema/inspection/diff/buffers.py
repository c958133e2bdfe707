"""Two files of one schema are compared here. Equal bytes are passed over, and views read the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pyschema.inspection.diff.arrays import Array, change_between
from pyschema.inspection.diff.differences import Comparison
from pyschema.inspection.diff.tolerance import EXACT, Tolerance
from pyschema.inspection.diff.values import Differ, Pair
from pyschema.inspection.verified import Reading, VerifiedBuffer, walked
from pyschema.runtime.binary.buffer import open_buffer
from pyschema.runtime.binary.walk import Walk
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.records import TablePlan
from pyschema.runtime.plan.vectors import NestedBuffer
from pyschema.runtime.views.parts import VectorView, view
from pyschema.support.mapping import same_bytes
from pyschema.support.wording import counted


class VerifiedFile(NamedTuple):
    data: memoryview
    buffers: list[VerifiedBuffer]


def verified_file(data: bytes | memoryview, reading: Reading) -> VerifiedFile:
    return VerifiedFile(memoryview(data), list(walked(data, reading, Walk())))


def compare_files(old: VerifiedFile, new: VerifiedFile, reading: Reading, tolerance: Tolerance) -> Comparison:
    """Compare two verified files. Raises `DecodeError` if shared vectors expand beyond the budget."""
    differ = _FileDiffer(max(old.data, new.data, key=len), reading, tolerance)
    found = Comparison()
    found.compare("number of buffers", len(old.buffers), len(new.buffers))
    for difference in differ.changes_in(differ.roots(old, new, reading, "")):
        found.add(difference.pair.path, difference.detail, difference.change, difference.pair.field or None)
    for path, reason in differ.unknown.items():
        found.cannot_compare(path or reading.root.name, f"{reason}; pass the newer schema")
    return found


class _FileDiffer(Differ):
    """A differ for views, which can look at the stored bytes first."""

    def __init__(self, larger: memoryview, reading: Reading, tolerance: Tolerance) -> None:
        super().__init__(tolerance)
        self._reading = reading
        self._budget = open_buffer(larger, reading.limits, False)

    def roots(self, old: VerifiedFile, new: VerifiedFile, reading: Reading, path: str) -> Iterator[Pair]:
        """Pair the root tables of the buffers whose bytes differ, and compare what follows each buffer."""
        is_stream = max(len(old.buffers), len(new.buffers)) > 1
        for number, (ours, theirs) in enumerate(zip(old.buffers, new.buffers, strict=False)):
            root = f"[{number}]" if is_stream else path
            contents = old.data[ours.start : ours.content_end], new.data[theirs.start : theirs.content_end]
            # Equal bytes prove equality also of what the schema does not describe.
            if not same_bytes(*contents):
                yield Pair(reading.root, _view(old, ours, reading), _view(new, theirs, reading), root)
            tails = old.data[ours.content_end : ours.end], new.data[theirs.content_end : theirs.end]
            self._tails(Pair(reading.root, *tails, f"{root}, bytes after the buffer".removeprefix(", ")))

    def _tails(self, pair: Pair) -> None:
        old, new = pair.old, pair.new
        if len(old) != len(new):
            self._add(pair, f"{len(old):,} -> {len(new):,} bytes")
        elif len(old) and (change := change_between(np.asarray(old), np.asarray(new), EXACT)):
            self._add(pair, f"{change.changed:,} of {counted(len(old), 'byte')} differ", change)

    def _nested(self, kind: NestedBuffer, pair: Pair) -> Iterable[Pair]:
        assert isinstance(kind.root, TablePlan)
        reading = self._reading._replace(root=kind.root, size_prefixed=False, check_identifier=False)
        buffers = [root.__state__.buffer for root in (pair.old, pair.new)]
        old, new = (buffer.memory(buffer.start, buffer.end - buffer.start) for buffer in buffers)
        self._budget.spend(min(len(old), len(new)), buffers[0].start)
        return self.roots(verified_file(old, reading), verified_file(new, reading), reading, pair.path)

    def _vectors(self, element: Kind, pair: Pair) -> Iterable[Pair]:
        if element.is_inline and not isinstance(pair.old, list):
            self._budget.spend_on_bulk(min(len(pair.old), len(pair.new)) * element.size, 0)
            if same_bytes(_stored_bytes(pair.old), _stored_bytes(pair.new)):
                return ()
        return super()._vectors(element, pair)

    def _suspects(self, element: Kind, pair: Pair, common: int) -> Iterable[int]:
        if not (element.is_inline and isinstance(pair.old, VectorView)):
            return range(common)
        old, new = (
            np.frombuffer(_stored_bytes(vector), f"V{element.size}", common)
            for vector in (pair.old, pair.new)
        )
        return map(int, np.flatnonzero(old != new))


def _view(file: VerifiedFile, buffer: VerifiedBuffer, reading: Reading) -> object:
    data = file.data[buffer.start : buffer.end]
    return view(
        reading.root, data, reading.size_prefixed, False, reading.allow_non_utf8, False, reading.limits
    )


def _stored_bytes(vector: VectorView | memoryview | Array) -> memoryview:
    """Return the bytes of a vector of numbers or structs, without a copy."""
    if isinstance(vector, VectorView):
        return vector.buffer.memory(vector.start, vector.length * vector.element.size)
    return vector if isinstance(vector, memoryview) else vector.view(np.uint8).data
