"""What a comparison leaves out: the details of storage always, and other parts if the user says so."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field

from pyschema.errors import Error
from pyschema.inspection.diff.differences import Comparison
from pyschema.inspection.diff.tolerance import Tolerance
from pyschema.inspection.diff.values import Differ, FieldChange
from pyschema.support.wording import counted, suggestion

STORAGE_FIELDS = frozenset(
    {
        "Program.segments",
        "Program.constant_segment",
        "Program.constant_buffer",
        "Program.mutable_data_segments",
        "Program.backend_delegate_data",
        "NamedData.segment_index",
        "Tensor.data_buffer_idx",
        "ExtraTensorInfo.location",
        "ExtraTensorInfo.mutable_data_segments_idx",
        "BackendDelegate.processed",
    }
)
"""The fields that say where bytes are kept. The bytes that they lead to are compared in their place."""

WEIGHTS = "weights"
MISSING_WEIGHTS = "missing-weights"
UNKNOWN_FIELDS = "unknown-fields"
MEMORY_PLAN = "memory-plan"
DEBUG_INFO = "debug-info"
TEST_CASES = "test-cases"
PARTS = (WEIGHTS, MISSING_WEIGHTS, UNKNOWN_FIELDS, MEMORY_PLAN, DEBUG_INFO, TEST_CASES)
"""What the user may ask to ignore."""


@dataclass(slots=True)
class PartialComparison(Comparison):
    """A comparison of weights in which having no differences shows less than that they are the same."""

    extent: str = ""
    """What was compared, in words that follow "no differences"."""


@dataclass(slots=True)
class DiffScope:
    """One comparison: what counts as equal, and what has been found so far."""

    tolerance: Tolerance
    ignored: Collection[str] = ()
    found: Comparison = field(default_factory=Comparison)
    weights_met: dict[Hashable, str] = field(default_factory=dict)
    """For each pair of stored weights that has been compared, the method in which that was."""

    def __post_init__(self) -> None:
        for part in self.ignored:
            if part not in PARTS:
                raise Error(f"there is no part `{part}` to ignore; {suggestion(part, PARTS)}")

    def cannot_compare(self, part: str, subject: str, reason: str) -> None:
        """Record a gap in the comparison. Ignoring its `part` turns it into a note."""
        if part in self.ignored:
            self.found.note(f"something was left out by --ignore {part}")
        else:
            self.found.cannot_compare(subject, f"{reason}, or pass --ignore {part}")

    def state_extent(self, by_name: int, by_value: int, left_out: int) -> None:
        """Say how many tensors were compared, unless all were, and by name. With none, that is a gap."""
        found = self.found
        if not (by_name or by_value or found.exit_status):
            found.cannot_compare("all weights", "no tensor of one file could be compared with the other")
        elif by_value or left_out:
            parts = (
                (by_name, f"{counted(by_name, 'tensor')} compared by name"),
                (by_value, f"the values of {counted(by_value, 'tensor')} found without a name"),
            )
            extent = "in " + (" and ".join(text for count, text in parts if count) or "nothing")
            extent += "; which layer uses each value, and how, is not known" if by_value else ""
            extent += f"; {left_out:,} more left out" if left_out else ""
            self.found = PartialComparison(found.differences, found.not_compared, found.reasons, found.notes)
            self.found.extent = extent

    def meet_unknown(self, subject: str, paths: Iterable[str] = ("",)) -> None:
        """Record that `subject`, or what `paths` lead to within it, has content that no schema here lists."""
        for path in paths:
            place = f"{subject}: {path}" if path else subject
            self.cannot_compare(UNKNOWN_FIELDS, place, "it is of a newer schema; upgrade pyschema")

    def compare_order(self, subject: str, old: Collection[str], new: Collection[str]) -> None:
        """Compare the order of the names that both sides have."""
        shared = [name for name in old if name in new], [name for name in new if name in old]
        self.found.compare(subject, ", ".join(shared[0]), ", ".join(shared[1]))

    def walk(self, *elsewhere: str) -> Differ:
        """Make a walk over all fields but those of storage, and those that are compared `elsewhere`."""
        return Differ(ignored=STORAGE_FIELDS.union(elsewhere))

    def add_changes(self, subject: str, changes: list[FieldChange], group: str | None = None) -> None:
        for change in changes:
            self.found.add(f"{subject}: {change.pair.path}", change.detail, group=group)
