"""`from_arrow` turns the rows of a table of Arrow, pandas, polars or DuckDB into a mirror's values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from pyschema.errors import DataError, DecodeError
from pyschema.runtime.columns.cells import Paths, read_record
from pyschema.runtime.columns.gathering import Gatherer
from pyschema.runtime.columns.picking import PLACEHOLDER, NoSuchField, pick, spelled
from pyschema.runtime.columns.to_arrow import need_pyarrow, row_plan
from pyschema.runtime.mirror.base import Struct, Table
from pyschema.runtime.plan.records import RecordPlan

_Row = TypeVar("_Row", bound=Table | Struct)


def from_arrow(table: object, root: type[_Row]) -> Iterator[_Row]:
    """Yield a value for each row of a table, with its columns as `to_arrow` makes them.

    A field without a column is absent. A column without a field raises `DecodeError`, as a wrong value does.
    """
    need_pyarrow()
    from pyschema.runtime.columns.frames import names_and_rows

    plan = row_plan(root)
    names, rows = names_and_rows(table)
    return _values(plan, _paths_named(plan, names), rows)


def _paths_named(plan: RecordPlan, names: list[str]) -> list[str]:
    """Spell the names of columns as the schema does. No two may hold the same part."""
    row = Gatherer(plan.name, plan, None, None)
    paths = [name for name in names if plan.fields or name != PLACEHOLDER]
    try:
        chains = [chain[1:] for chain in pick(row, *paths)]
    except NoSuchField as error:
        raise DecodeError(str(error)) from None
    uses = Counter(step for chain in chains for step in chain)
    for chain in chains:
        if uses[chain[-1]] > 1:
            raise DecodeError(f"several columns hold {spelled(chain)!r} or a part of it", plan.name)
    return list(map(spelled, chains))


def _values(plan: RecordPlan, paths: list[str], rows: Iterable[Iterable[object]]) -> Iterator[Any]:
    cells_of = Paths if any("." in path for path in paths) else dict
    for number, row in enumerate(rows):
        try:
            value = read_record(plan, cells_of(zip(paths, row, strict=False)), 1)  # A placeholder has none.
        except DataError as error:
            raise DecodeError(f"{error.reason}, in row {number}", error.inside(plan.name).path) from None
        yield value
