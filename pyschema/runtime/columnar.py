"""A vector of tables given as one sequence for each field, to be written without making the tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyschema.runtime.base import Table


class Columnar(Sequence[Any]):
    def __init__(self, cls: type[Table], columns: dict[str, Any]) -> None:
        if columns.keys() != cls.__dataclass_fields__.keys():
            raise TypeError(f"expected a column for each of: {', '.join(cls.__dataclass_fields__)}")
        lengths = set(map(len, columns.values()))
        if len(lengths) != 1:
            raise ValueError("the columns differ in length")
        self.cls, self.columns, self.length = cls, columns, lengths.pop()

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(self.length)[index]]
        return self.cls(**{name: column[index] for name, column in self.columns.items()})


def from_columns(cls: type[Table], /, **columns: Any) -> Any:
    """A value for a vector of `cls`, from a list or numpy array for each of its fields.

    Long ones are written several times faster than a list of tables. Where a column holds the same table
    object many times, that table may be stored only once.
    """
    return Columnar(cls, columns)
