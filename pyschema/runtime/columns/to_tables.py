"""`from_columns` lets a vector of tables be written from one sequence for each field."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING
from typing import Any

from pyschema.runtime.plan.faults import masked
from pyschema.support.pickling import public_in
from pyschema.support.wording import suggestion


@public_in("pyschema.pickles")
class Columnar:
    """A vector of tables as columns, for writing. It hands out no rows, as changes to them would be lost."""

    def __init__(self, cls: type[Any], columns: dict[str, Any]) -> None:
        fields = cls.__dataclass_fields__
        for name in columns.keys() - fields.keys():
            raise TypeError(f"{cls.__name__} has no field `{name}`; {suggestion(name, fields)}")
        for name, column in columns.items():
            if isinstance(column, str | Mapping | set | frozenset) or hasattr(column, "columns"):
                raise TypeError(f"`{name}` must have a value for each row, but is a {type(column).__name__}")
        lengths = set(map(len, columns.values()))
        if len(lengths) != 1:
            raise ValueError("expected one or more columns of the same length")
        self.cls, self.columns, self.length = cls, columns, lengths.pop()
        for name in fields.keys() - columns.keys():
            default, make = fields[name].default, fields[name].default_factory
            if default is MISSING and make is MISSING:
                raise TypeError(f"{cls.__name__}.{name} is required, and has no column")
            columns[name] = [default if make is MISSING else make()] * self.length

    def __len__(self) -> int:
        return self.length

    def __repr__(self) -> str:
        return f"<{self.length} {self.cls.__name__} tables, as columns>"

    def lists(self) -> dict[str, list[object]]:
        return {name: _as_list(name, column) for name, column in self.columns.items()}

    def tables(self) -> list[object]:
        rows = zip(*self.lists().values(), strict=True)
        return [self.cls(**dict(zip(self.columns, row, strict=True))) for row in rows]


def _as_list(name: str, column: Any) -> list[object]:
    """What pandas or Arrow marks as missing becomes None. Among numpy's floats, NaN is a number."""
    if hasattr(column, "to_pylist"):
        return list(column.to_pylist())
    dtype: Any = getattr(column, "dtype", None)
    if hasattr(column, "isna") and (hasattr(dtype, "na_value") or dtype.kind == "O"):
        return [None if is_missing else item for item, is_missing in zip(column, column.isna(), strict=True)]
    if hasattr(column, "filled") and column.mask.any():
        raise masked().inside(name)
    is_numbers = getattr(column, "ndim", 0) == 1 and getattr(dtype, "kind", "?") in "biuf"
    return column.tolist() if is_numbers else list(column)


def from_columns(cls: type[Any], /, **columns: Any) -> Any:
    """Make a vector of `cls` for writing, from a list, array or series for each field that is to be set.

    It saves making the tables, which takes longer than writing them.
    """
    return Columnar(cls, columns)
