"""Comparing a checkpoint or data file with another by key, or with a program by the facts of `replace`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from pyschema.errors import Error
from pyschema.executorch.data.any_format import Weights
from pyschema.executorch.data.checkpoint import read_checkpoint
from pyschema.executorch.diff.scope import DEBUG_INFO, MISSING_WEIGHTS, WEIGHTS, DiffScope
from pyschema.executorch.diff.weights import compare_by_key, compare_weights, value_difference
from pyschema.executorch.format.container import FileKind
from pyschema.executorch.format.contents import Converted
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.place import HASHED_KEY, Place, key_place
from pyschema.executorch.weights.arrangements import Source
from pyschema.executorch.weights.holdings import TRAINING_COUNTER, Form, account_for
from pyschema.executorch.weights.inventory import arrays_at, blob_views, places_of
from pyschema.executorch.weights.matching import find_sources
from pyschema.executorch.weights.weight_map import WeightMap, given_map, value_digest
from pyschema.inspection.diff.differences import Change
from pyschema.inspection.diff.value_text import change_text
from pyschema.support.files import StrPath
from pyschema.support.mapping import map_file, same_bytes

_Side = TypeVar("_Side")

_NOT_HELD = "the program does not hold it as it is, but may have computed something from it; give --map"


def compare_keyed_files(first: StrPath, second: StrPath, scope: DiffScope) -> None:
    """Compare two files key by key. Metadata and dim orders count only if both files have one format."""
    a, b = read_checkpoint(first), read_checkpoint(second)
    is_one_format = set(a.files.values()) - {None} == set(b.files.values()) - {None}
    old, new = _places_by_key(a), _places_by_key(b)
    for key in a.unusable | b.unusable:
        old.pop(key, None)
        new.pop(key, None)
    data, checkpoint = (old, new) if FileKind.DATA in a.files.values() else (new, old)
    by_value, left_out = (0, 0) if is_one_format else _take_out_delegated(data, checkpoint, scope)
    compare_by_key(old, new, scope, with_order=is_one_format)
    _report_unreadable(a, b.files, scope)
    _report_unreadable(b, a.files, scope)
    if is_one_format and DEBUG_INFO not in scope.ignored:
        for name in a.metadata | b.metadata:
            if (ours := a.metadata.get(name)) != (theirs := b.metadata.get(name)):
                scope.found.add(f"metadata {name}", change_text(ours, theirs))
    if by_value or left_out:
        scope.state_extent(len(old.keys() & new.keys()), by_value, left_out)


def compare_with_program(
    pte: ProgramFile, path: StrPath, weight_map: WeightMap | StrPath | None, scope: DiffScope, is_first: bool
) -> None:
    """Compare a program, which `is_first` if it is file A, with the checkpoint at `path`."""
    if WEIGHTS in scope.ignored:
        raise Error("a program and a checkpoint have only weights to compare, so those cannot be ignored")
    checkpoint, weight_map = read_checkpoint(path), given_map(weight_map)
    _report_unreadable(checkpoint, (), scope)
    if weight_map:
        checkpoint.entries = weight_map.with_ties(checkpoint.entries)
    _ProgramComparison(pte, _places_by_key(checkpoint), weight_map, scope, is_first).run()


def _places_by_key(weights: Weights) -> dict[str, Place]:
    places = {}
    for key, (layout, content, _) in weights.entries.items():
        assert not isinstance(content, Converted)
        places[key] = Place(key, layout, content, name=key)
    return places


def _report_unreadable(weights: Weights, other_files: Collection[str], scope: DiffScope) -> None:
    """Record what could not be read. Fields of a newer schema cannot differ from those of an equal file."""
    for key, reason in weights.unusable.items():
        scope.cannot_compare(MISSING_WEIGHTS, key, f"{reason}; save it as another type")
    for path in weights.newer:
        if not any(same_bytes(map_file(path), map_file(twin)) for twin in other_files):
            scope.meet_unknown(f"a part of {path}")


def _take_out_delegated(
    data: dict[str, Place], checkpoint: dict[str, Place], scope: DiffScope
) -> tuple[int, int]:
    """Remove a data file's weights of delegates, and the tensors of a checkpoint that those are or may be.

    Returns how many tensors were found in them, and how many keys could not be compared.
    """
    places = [data.pop(key) for key in list(data) if not data[key].layout and HASHED_KEY.fullmatch(key)]
    arrays = {key: tensor.array() for key, tensor in checkpoint.items() if tensor.is_numeric}
    matches = find_sources(blob_views(places, arrays), arrays) if places else {}
    found = {source.key for sources in matches.values() for source in sources if not source.cut} - data.keys()
    known = {place for place, _ in matches}
    unknown = [place.label for place in places if place not in known]
    if unknown:
        unknown = [key for key in checkpoint if key not in data and key not in found] + unknown
    for key in unknown:
        reason = "a data file does not say what a delegate's weights are; compare its program"
        scope.cannot_compare(MISSING_WEIGHTS, key, reason)
    for key in (*found, *unknown):
        checkpoint.pop(key, None)
    return len(found), len(unknown)


@dataclass
class _ProgramComparison:
    pte: ProgramFile
    checkpoint: Mapping[str, Place]
    weight_map: WeightMap | None
    scope: DiffScope
    is_program_first: bool
    changes: dict[str, tuple[str, Change | None]] = field(default_factory=dict)
    """The first difference of each key, which may have many places."""

    def run(self) -> None:
        places, weight_map = places_of(self.pte), self.weight_map
        arrays = {key: tensor.array() for key, tensor in self.checkpoint.items() if tensor.is_numeric}
        holdings = (
            weight_map.holdings(self.pte, places) if weight_map else account_for(places, arrays, arrays)
        )
        named = {key for key in self.checkpoint.keys() - arrays if key in self.pte.named_data}
        for key in sorted(named):
            blobs = self._in_order(key_place(self.pte.named_data, key), self.checkpoint[key])
            compare_weights(*blobs, self.scope)
        for place, sources in holdings.sources.items():
            if place in holdings.by_value:
                self._check_equal(place, sources[0])
                continue
            for source in sources:
                self._compare(place, source, holdings.forms[source.key])
                named.add(source.key)
        fixed = {key: digest for key, digest in holdings.fixed.items() if not key.endswith(TRAINING_COUNTER)}
        for key, digest in fixed.items():
            if key not in self.checkpoint:
                self._leave_out(key, "the program was exported with it, but the checkpoint lacks it", False)
            elif key not in arrays or value_digest(arrays[key]) != digest:
                self._report(key, "the program was exported with another value for it")
        known = {*holdings.held, *named, *holdings.fixed, *(weight_map.keys if weight_map else ())}
        keys = [key for key in self.checkpoint if key not in known and not key.endswith(TRAINING_COUNTER)]
        left = [place for place in holdings.left if place.key not in named]
        self._report_left(keys, left)
        for key, change in self.changes.items():
            self.scope.found.add(key, *change)
        absent = {place.key for place in holdings.sources if place.data is None}
        by_value = holdings.held.keys() - named
        left_out = len(keys) + len(left) + len(absent) + len(fixed.keys() - self.checkpoint.keys())
        self.scope.state_extent(len(named - absent), len(by_value), left_out)

    def _compare(self, place: Place, source: Source, form: Form) -> None:
        """Compare a place with what it would hold if the checkpoint had been exported."""
        tensor = self.checkpoint.get(source.key)
        if tensor is None and source.key.endswith(TRAINING_COUNTER):
            return
        if tensor is None or not tensor.is_numeric:
            self._report(source.key, f"only in the program ({form})")
        elif Form.of(tensor.array()) != form:
            self._report(source.key, " -> ".join(self._in_order(str(form), tensor.form)))
        elif (values := arrays_at([place]).get(place)) is None:
            self._leave_out(source.key, "", is_absent=True)
        else:
            wanted = source.arrange(tensor.array(), values.shape).astype(values.dtype, copy=False)
            old, new = (Place(source.key, place.layout, array) for array in self._in_order(values, wanted))
            if self.weight_map and (reason := self.weight_map.untried(place, wanted)):
                self._leave_out(source.key, f"it {reason}", False)
            elif outcome := value_difference(old, new, self.scope.tolerance):
                self._report(source.key, *outcome)

    def _check_equal(self, place: Place, source: Source) -> None:
        """Report a tensor that the program has only with less precision, or as a transposed parameter."""
        assert place.layout is not None
        tensor = self.checkpoint[source.key]
        if source.rounded or place.layout.dtype.itemsize < tensor.array().itemsize:
            self._report(source.key, " -> ".join(self._in_order(source.rounded or place.form, tensor.form)))
        elif source.transpose and place.tensor and place.tensor.requires_grad:
            self._report(source.key, f"the program has it transposed, as {place.label}")
        elif len(source.transpose) == 2 and place.stored and place.stored.role:
            self._leave_out(source.key, "a layer has it transposed, which the exporter may have done", False)

    def _report_left(self, keys: list[str], places: list[Place]) -> None:
        """What is left on one side is a difference, unless it may be made of what is left on the other."""
        by_size: dict[int | None, list[Place]] = defaultdict(list)
        for place, array in arrays_at(places).items():
            by_size[array.size].append(place)
        tensors = [self.checkpoint[key] for key in keys]
        sizes = Counter(tensor.array().size if tensor.is_numeric else None for tensor in tensors)
        # If each key has a stored tensor of its size to itself, it is their values that differ.
        are_paired = all(len(by_size[size]) >= count for size, count in sizes.items())
        is_absent = any(place.data is None for place in places)
        for key, tensor in zip(keys, tensors, strict=True):
            if not places:
                self._report(key, f"only in the checkpoint ({tensor.form})")
            elif are_paired:
                self._report_unequal(key, by_size[tensor.array().size])
            else:
                self._leave_out(key, _NOT_HELD, is_absent)
        paired = {place for size in sizes for place in by_size[size][: sizes[size]] if are_paired}
        for place in (place for place in places if place not in paired):
            is_parameter = place.stored.role if place.stored else place.tensor and place.tensor.requires_grad
            if is_parameter and not keys:
                self._report(str(place), "only in the program")
            else:
                self._leave_out(str(place), "no key accounts for it; give --map", place.data is None)

    def _report_unequal(self, key: str, rivals: list[Place]) -> None:
        tensor, ours = self.checkpoint[key], rivals[0]
        if len(rivals) == 1 and Form.of(ours.array()) == Form.of(tensor.array()):
            if outcome := value_difference(*self._in_order(ours, tensor), self.scope.tolerance):
                detail, change = outcome
                self._report(key, f"{detail}, against the one weight of its size that is left", change)
        elif any(self.scope.tolerance):
            self._leave_out(key, "without a name, only equal values show where it is; give --map", False)
        else:
            self._report(key, f"no weight of the program has these values ({tensor.form})")

    def _report(self, subject: str, detail: str, change: Change | None = None) -> None:
        self.changes.setdefault(subject, (detail, change))

    def _leave_out(self, subject: str, reason: str, is_absent: bool) -> None:
        if is_absent:
            option = "--data-a" if self.is_program_first else "--data-b"
            reason = f"a data file of the program is not at hand; give it with {option}"
        self.scope.cannot_compare(MISSING_WEIGHTS, subject, reason)

    def _in_order(self, ours: _Side, theirs: _Side) -> tuple[_Side, _Side]:
        """Return the program's and the checkpoint's, in the order of the command line."""
        return (ours, theirs) if self.is_program_first else (theirs, ours)
