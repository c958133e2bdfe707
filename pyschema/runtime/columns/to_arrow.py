"""`to_arrow` reads a log, or a vector of tables or structs, as Arrow's record batches."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pyschema.errors import DecodeError, Error
from pyschema.runtime.binary.limits import Limits
from pyschema.runtime.columns.batching import Batcher
from pyschema.runtime.columns.gathering import Gatherer, with_budgets
from pyschema.runtime.columns.picking import ColumnsError, measure, pick, pick_all
from pyschema.runtime.mirror.base import Struct, Table
from pyschema.runtime.plan.planner import record_plan
from pyschema.runtime.plan.records import RecordPlan, TablePlan
from pyschema.runtime.plan.vectors import ListVector
from pyschema.runtime.streams.messages import Messages
from pyschema.runtime.streams.reading import is_stream, read_ahead, read_whole
from pyschema.runtime.views.parts import VectorView
from pyschema.support.wording import counted

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS_IN_BATCH = 1 << 16
_ONE_BUFFER = "with size_prefixed=False"


class MissingExtra(Error, ImportError):
    """A library is missing that only some users need."""


def need_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise MissingExtra("Arrow and Parquet need the extra `arrow`: pip install 'pyschema-fbs[arrow]'")


def row_plan(cls: type) -> RecordPlan:
    if not (isinstance(cls, type) and issubclass(cls, Table | Struct)):
        raise ColumnsError(f"expected the class of a table or struct, found {cls!r}")
    return record_plan(cls)


def to_arrow(
    source: object,
    root: type[Table | Struct],
    columns: Sequence[str] | None = None,
    *,
    rows: str | None = None,
    max_rows: int | None = None,
    size_prefixed: bool | None = None,
    drop_unknown: bool = False,
    drop_trailing: bool = False,
    max_size: int | None = None,
    check_identifier: bool = True,
    allow_non_utf8: bool = False,
    limits: Limits | None = None,
    progress: Callable[[int], object] | None = None,
) -> pa.RecordBatchReader:
    """Read messages into Arrow, a batch at a time. The options that `read_stream` has mean the same here.

    Args:
        source: What `read_stream` takes, an iterable of buffers, or a view's vector of tables or structs.
        root: The class of the messages, or of the vector's elements.
        columns: Paths such as `"px.bid"`, which name their columns. By default each field is a column.
        rows: The path of a vector in each message, whose elements are the rows in place of the messages.
        max_rows: Stop after this many rows, and look at nothing that follows them.
        size_prefixed: Whether each buffer starts with its length. By default those of a file or stream do,
            and those of an iterable do not. With False, a file or stream is one buffer.
        drop_unknown: Leave out what comes from a newer schema, which otherwise raises `DecodeError`.
        drop_trailing: Leave out bytes that follow a buffer, which otherwise raise `DecodeError`.
        allow_non_utf8: Give strings as binary columns, whatever their bytes.
        progress: It is called after each batch with how far into the stream or buffer that ends.
    """
    need_pyarrow()
    import pyarrow as pa

    from pyschema.runtime.columns.arrow_arrays import ArrowArrays

    if max_rows is not None and max_rows < 0:
        raise ColumnsError(f"max_rows cannot be {max_rows}")
    plan = row_plan(root)
    top = Gatherer(plan.name, plan, None, None)
    top.refuses_trailing = not drop_trailing
    vectors: list[VectorView] = []
    row = top if rows is None else _row_at(top, rows, vectors)
    picked = _pick_columns(row, columns, not drop_unknown, not drop_trailing)
    roots = [plan] if isinstance(plan, TablePlan) else []
    messages = Messages(roots, 0, bool(check_identifier), bool(allow_non_utf8), limits)
    batcher = Batcher(row, top, vectors, messages)
    steps: Iterator[object]
    if isinstance(source, VectorView):
        if rows is not None:
            raise ColumnsError("rows= finds a vector in messages, and this source is a vector already")
        if not isinstance(source.element, RecordPlan) or source.element.base is not plan.base:
            raise ColumnsError(f"expected a vector of {plan.name}; name the class of this vector's elements")
        vectors.append(with_budgets(source))
        vectors[0].buffer.allows_non_utf8 = bool(allow_non_utf8)
        steps = batcher.elements([source])
    elif not roots and source != []:  # A view gives an absent vector as an empty list.
        raise ColumnsError(f"{plan.name} is a struct, so the source must be a view's vector of them")
    elif isinstance(source, Iterable) and not is_stream(source):
        steps = batcher.read_buffers(source, bool(size_prefixed))
    elif size_prefixed is None or size_prefixed:
        steps = read_ahead(source, messages, max_size)
    else:
        steps = batcher.read_buffers([read_whole(source, max_size)], False)
    if rows is not None:
        steps = batcher.elements(steps)
    arrays = ArrowArrays(bool(allow_non_utf8))
    wanted = sys.maxsize if max_rows is None else max_rows
    given = 0
    fault: BaseException | None = None

    def next_batch() -> object:
        """An error waits until the rows before it are given, and each later step raises it again."""
        nonlocal fault, given
        if fault is not None:
            raise fault
        try:
            try:
                batcher.fill(steps, min(_ROWS_IN_BATCH, wanted - given))
            except DecodeError as error:
                if sound := given + batcher.count:
                    error.reason += f"; max_rows={sound} takes the {counted(sound, 'row')} before it"
                elif size_prefixed is None and is_stream(source) and _ONE_BUFFER not in error.reason:
                    error.reason += f"; a source that is one plain buffer is read {_ONE_BUFFER}"
                fault = error
            given += batcher.count
            if progress:
                progress(messages.position - batcher.unread)
            if batcher.count:
                return arrays.batch(row, batcher.count, picked)
        except BaseException as error:
            fault = error
        return None if fault is None else next_batch()

    return pa.RecordBatchReader.from_batches(arrays.batch(row, 0, picked).schema, iter(next_batch, None))


def _row_at(top: Gatherer, path: str, vectors: list[VectorView]) -> Gatherer:
    """Make `top` put the vectors at a path into `vectors`, and return a gatherer for their elements."""
    holder = next(pick(top, path))[-1]
    if not isinstance(holder.kind, ListVector) or not isinstance(holder.kind.element, RecordPlan):
        raise ColumnsError(f"{top.name}.{path} is not a vector of tables or structs, so it has no rows")
    holder.vectors, holder.path = vectors, f"{top.name}.{path}"
    plan = record_plan(holder.kind.element.cls)
    return Gatherer(plan.name, plan, None, None)


def _pick_columns(
    row: Gatherer, columns: Sequence[str] | None, refuses_unknown: bool, refuses_trailing: bool
) -> dict[str, list[Gatherer]] | None:
    """Add the gatherers of the columns to `row`. Only a part that is taken whole refuses unknown data."""
    if columns is not None and (isinstance(columns, str) or not len(columns)):
        raise ColumnsError(f"columns must be a list of one or more paths, not {columns!r}")
    picked = None if columns is None else dict(zip(columns, pick(row, *columns), strict=True))
    for chain in [[row]] if picked is None else picked.values():
        for gatherer in pick_all(chain):
            gatherer.is_whole = True
            gatherer.refuses_unknown, gatherer.refuses_trailing = refuses_unknown, refuses_trailing
    measure(row)
    return picked
