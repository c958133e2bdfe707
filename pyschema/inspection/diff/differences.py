"""The outcome of comparing two files, and its text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from pyschema.errors import printable
from pyschema.support.wording import counted

_MOST_OF_A_KIND = 20


@dataclass(slots=True)
class Change:
    """How two arrays of one shape differ.

    Attributes:
        changed: The number of elements that differ, out of `elements`.
        non_finite: How many of those are NaN or infinite on either side.
        largest: The greatest absolute difference among the others; None if there are none.
        mean: The mean absolute difference among them.
    """

    elements: int
    changed: int = 0
    non_finite: int = 0
    largest: float | None = None
    mean: float | None = None

    def __str__(self) -> str:
        text = f"{self.changed:,} of {self.elements:,} elements differ"
        if self.largest is not None:
            text += f", by at most {self.largest:.6g} (mean {self.mean:.3g})"
        return text + (f"; {self.non_finite:,} to or from NaN or infinity" if self.non_finite else "")


@dataclass(slots=True)
class Difference:
    """One way in which the second file differs.

    `change` is there if elements were compared. `group` names a set of like differences, such as
    `forward: instructions`, of which the text shows only the first few.
    """

    subject: str
    detail: str
    change: Change | None = None
    group: str | None = None

    def __str__(self) -> str:
        return printable(f"{self.subject}: {self.detail}")


@dataclass(slots=True)
class Comparison:
    """The differences, what could not be compared, and remarks on how the comparison was made.

    `reasons` says of each subject in `not_compared` why it is there and what the user can do about it.
    The files are known to be equal only if there are neither differences nor such subjects.
    """

    differences: list[Difference] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, subject: str, detail: str, change: Change | None = None, group: str | None = None) -> None:
        self.differences.append(Difference(subject, detail, change, group))

    def compare(self, subject: str, old: object, new: object) -> None:
        if old != new:
            self.add(subject, f"{old} -> {new}")

    def cannot_compare(self, subject: str, reason: str) -> None:
        if subject not in self.reasons:
            self.not_compared.append(subject)
            self.reasons[subject] = reason

    def note(self, remark: str) -> None:
        if remark not in self.notes:
            self.notes.append(remark)

    @property
    def exit_status(self) -> int:
        """The status is 2 if something could not be compared, or else 1 if anything differs, or else 0."""
        if self.not_compared:
            return 2
        return 1 if self.differences else 0


def comparison_lines(found: Comparison, everything: bool = False) -> list[str]:
    """Word a comparison for a terminal. Long groups are cut short unless `everything` is set."""
    lines = [
        *_difference_lines(found.differences, everything),
        *(f"note: {note}" for note in found.notes),
        *_gap_lines(found.reasons, everything),
    ]
    count = counted(len(found.differences), "difference")
    if found.not_compared:
        lines.append(f"incomplete: {len(found.not_compared):,} not compared, and {count} in the rest")
    else:
        lines.append(count if found.differences else "no differences")
    return list(map(printable, lines))


def _difference_lines(differences: list[Difference], everything: bool) -> Iterator[str]:
    sizes = Counter(difference.group for difference in differences)
    seen: Counter[str | None] = Counter()
    for difference in differences:
        group = difference.group
        seen[group] += 1
        if everything or group is None or seen[group] <= _MOST_OF_A_KIND:
            yield str(difference)
        elif seen[group] == _MOST_OF_A_KIND + 1:
            yield f"{group}: {sizes[group] - _MOST_OF_A_KIND:,} more, which --all lists"


def _gap_lines(reasons: dict[str, str], everything: bool) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for subject, reason in reasons.items():
        by_reason.setdefault(reason, []).append(subject)
    for reason, subjects in by_reason.items():
        if everything or len(subjects) == 1:
            yield from (f"not compared: {subject}: {reason}" for subject in subjects)
        else:
            yield f"not compared: {subjects[0]} and {len(subjects) - 1:,} more: {reason}"
