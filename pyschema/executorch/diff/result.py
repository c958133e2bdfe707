"""The outcome of comparing two files."""

from __future__ import annotations

from dataclasses import dataclass, field

from pyschema.errors import printable
from pyschema.executorch.diff.arrays import Change


@dataclass(slots=True)
class Difference:
    """One way in which the second file differs. `change` is there if elements were compared."""

    subject: str
    detail: str
    change: Change | None = None

    def __str__(self) -> str:
        return printable(f"{self.subject}: {self.detail}")


@dataclass(slots=True)
class Comparison:
    """The differences, what could not be compared, and remarks on how the comparison was made."""

    differences: list[Difference] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, subject: str, detail: str, change: Change | None = None) -> None:
        self.differences.append(Difference(subject, detail, change))

    def compare(self, subject: str, old: object, new: object) -> None:
        if old != new:
            self.add(subject, f"{old} -> {new}")
