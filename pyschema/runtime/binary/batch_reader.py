"""`Reader` for many places at once: the same checks on numpy arrays of positions.

A batch raises `Irregular` without saying where. Its caller then reads one table at a time to find out.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyschema.errors import DecodeError
from pyschema.runtime.binary.reader import Reader
from pyschema.runtime.binary.shapes import slots_of, stored_shapes
from pyschema.runtime.plan import FieldPlan, RecordPlan

Positions: TypeAlias = NDArray[np.int64]


class Irregular(DecodeError):
    def __init__(self) -> None:
        super().__init__("the buffer is damaged")


def runs(starts: Positions, lengths: Positions, step: int = 1) -> Positions:
    """`range(start, start + length * step, step)` for each start and length, end to end."""
    ends = lengths.cumsum()
    result: Positions = (starts - (ends - lengths) * step).repeat(lengths)
    result += np.arange(0, len(result) * step, step)
    return result


def distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Positions | None]:
    """The different values, and each value's index among them unless there is only one."""
    if (values == values[0]).all():
        return values[:1], None
    ordered = np.sort(values)
    found = ordered[np.concatenate(([True], ordered[1:] != ordered[:-1]))]
    return found, found.searchsorted(values)


def gather(reader: Reader, dtype: Any, positions: Positions) -> NDArray[Any]:
    """The values at positions that have been checked."""
    dtype = np.dtype(dtype)
    size = dtype.itemsize
    if size <= 4 and dtype.kind != "V":
        items = np.frombuffer(reader.buf, dtype, len(reader.buf) // size)
        return items.take(positions >> (size >> 1) if size > 1 else positions)
    at_every_byte = np.ndarray((max(len(reader.buf) - size + 1, 0),), dtype, reader.buf, 0, (1,))
    return at_every_byte[positions]


def numbers(reader: Reader, field: FieldPlan, positions: Positions) -> NDArray[Any]:
    code = field.scalar.code
    return gather(reader, "B", positions) != 0 if code == "?" else gather(reader, code, positions)


def follow(reader: Reader, places: Positions) -> Positions:
    offsets = gather(reader, "i", places)
    targets: Positions = places + offsets
    if len(places) and (
        np.bitwise_or.reduce(offsets) & 3 or offsets.min() <= 0 or targets.max() > reader.last
    ):
        raise Irregular
    return targets


def vectors(reader: Reader, places: Positions, item_size: int) -> tuple[Positions, Positions]:
    """The positions of the vectors' first elements, and their lengths."""
    targets = follow(reader, places)
    lengths = gather(reader, "i", targets).astype(np.int64)
    if lengths.min(initial=0) < 0 or (targets + lengths * item_size).max(initial=0) > reader.last:
        raise Irregular
    return targets + 4, lengths


class Tables:
    """One or more verified tables of one type."""

    def __init__(self, reader: Reader, plan: RecordPlan, places: Positions) -> None:
        self.reader = reader
        self.positions = positions = follow(reader, places)
        vtables, self.shape_of = distinct(positions - gather(reader, "i", positions))
        known = stored_shapes(plan)
        shapes = [known.of(reader.vtable(at, 0), 0) for at in vtables.tolist()]
        self.classes, reach, *offsets = zip(*shapes, strict=True)
        self._offsets = {slot.number: each for slot, each in zip(slots_of(plan), offsets, strict=True)}
        if (
            positions.max() + max(reach) > reader.last
            and (positions + self._spread(reach)).max() > reader.last
        ):
            raise Irregular

    def _spread(self, by_shape: tuple[int, ...]) -> Any:
        """A number for each shape as one for each table, or as one number if they are all the same."""
        if self.shape_of is None or min(by_shape) == max(by_shape):
            return by_shape[0]
        return np.array(by_shape).take(self.shape_of)

    def offsets(self, slot: int) -> Positions:
        """Each table's offset for a slot; 0 where it is absent."""
        return np.broadcast_to(self._spread(self._offsets[slot]), len(self.positions))

    def places(self, slot: int) -> tuple[Positions, Positions | None]:
        """Where a slot's values lie, and the indices of the tables that have one unless all do."""
        by_shape = self._offsets[slot]
        if not any(by_shape):
            return self.positions[:0], self.positions[:0]
        offsets = self._spread(by_shape)
        if all(by_shape):
            return self.positions + offsets, None
        present = (offsets != 0).nonzero()[0]
        return (self.positions + offsets).take(present), present

    def numbers(self, field: FieldPlan, slot: int, default: Any) -> NDArray[Any]:
        """A number field, or a union's tag, of every table."""
        places, present = self.places(slot)
        values = numbers(self.reader, field, places)
        if present is None:
            return values
        # A float32's default is a double, as in the mirror.
        column = np.full(len(self.positions), default, "d" if field.scalar.is_float else values.dtype)
        with np.errstate(invalid="ignore"):
            column[present] = values
        return column
