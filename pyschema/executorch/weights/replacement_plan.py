"""Deciding where new weights go, and refusing if any of them would be left out or left old."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import NamedTuple

from pyschema.executorch.contents import Converted, Entry, distinct, same_bytes, size_of
from pyschema.executorch.data.any_format import Weights
from pyschema.executorch.dtypes import Array
from pyschema.executorch.layout import TensorLayout
from pyschema.executorch.program.tensor_names import viewed_key
from pyschema.executorch.weights.arrangements import cast_fault, floats_of, in_dtype, is_float
from pyschema.executorch.weights.derivation import TRAINING_COUNTER, Derivations, fused_biases
from pyschema.executorch.weights.extra_keys import possible_homes, unclaimed
from pyschema.executorch.weights.matching import CheckpointSource, Match, arrays_of, match
from pyschema.executorch.weights.places import HASHED_KEY, TensorPlace, is_literal, is_made_up
from pyschema.executorch.weights.refusals import (
    EXPORT_AGAIN,
    first_of,
    some_of,
    why_stale,
    why_uncertain,
    why_unwritable,
)
from pyschema.executorch.weights.resemblance import lookalikes
from pyschema.executorch.weights.slices import match_slices


class Target(NamedTuple):
    """The program or data file that is to get new weights."""

    entries: Mapping[str, Entry]
    """The tensors and blobs that can be replaced by key."""
    places: Sequence[TensorPlace]
    fixed_sizes: Mapping[str, int] = {}
    """The keys that delegates ask for, with their sizes."""
    is_wholly_known: bool = True
    """False if a delegate may have weights that are not among the places."""
    neighbours: Sequence[TensorPlace] = ()
    """For a data file, what the programs that use it store elsewhere. Those are not written."""


class Permissions(NamedTuple):
    """What the user has allowed. `replace_weights` explains each."""

    cast: bool
    ignore_extra: bool
    keep_copies: bool


@dataclass
class ReplacementPlan:
    """The changes to make. They must not be made if there are `faults`."""

    by_key: dict[str, Entry] = field(default_factory=dict)
    by_place: dict[TensorPlace, Entry] = field(default_factory=dict)
    replaced: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    contradicted: list[str] = field(default_factory=list)
    """Keys of the old weights for which the target seems to have other values."""
    unverified: list[str] = field(default_factory=list)
    """Keys of the old weights that the target neither confirms nor contradicts."""
    faults: list[str] = field(default_factory=list)


def plan_replacement(
    target: Target, old: Weights | None, new: Weights, allowed: Permissions
) -> ReplacementPlan:
    """Place each new value by its key, and by the old value of that key if `old` is given."""
    planner = _Planner(target, old.entries if old else {}, new, allowed)
    planner.place_by_key()
    if old is not None:
        derivations = planner.find_old_weights()
        planner.place_by_value()
        if fault := planner.check_old_weights(old.name, derivations):
            return ReplacementPlan(faults=[fault])
    planner.find_copies()
    planner.account_for_every_key()
    return planner.plan


class _Planner:
    def __init__(self, target: Target, old: Mapping[str, Entry], new: Weights, allowed: Permissions) -> None:
        self.target, self.old, self.new, self.allowed = target, old, new, allowed
        self.plan = ReplacementPlan()
        self.matches: dict[TensorPlace, Match] = {}
        self.changed: dict[str, Array] = {}
        """The keys whose new value differs from that in the old weights, with the old value."""
        self.placed: dict[str, None] = {}
        """The new keys that have been put somewhere, in order."""
        self.obstacles: dict[str, str] = {}
        """For a key, why a place that has or may have its old value cannot get the new one."""
        self.unfit: dict[str, str] = {}
        """For a key, why its new value can go nowhere."""
        self._converted: dict[tuple[CheckpointSource, TensorLayout], Entry] = {}

    def place_by_key(self) -> None:
        entries, by_key = self.target.entries, self.plan.by_key
        for key, reason in self.new.unusable.items():
            if key in entries or key in self.old:
                self.unfit[key] = f"{key!r}: {reason}"
        for key, entry in self.new.entries.items():
            if key in entries and self._fits(key, entry, entries[key].layout):
                if layout := entries[key].layout:
                    entry = self._as_stored(key, entry.array(), layout)
                by_key[key] = entries[key]._replace(content=entry.content)
                self.placed[key] = None
        for key, stored in entries.items():
            base = viewed_key(key) or ""
            layout, base_layout = stored.layout, entries[base].layout if base in by_key else None
            if key not in by_key and layout and base_layout and base_layout.nbytes == layout.nbytes:
                view = self._as_stored(base, self.new.entries[base].array(), layout)
                by_key[key] = stored._replace(content=view.content)
                self.placed[key] = None

    def _fits(self, key: str, entry: Entry, layout: TensorLayout | None) -> bool:
        """Whether a new value can stand for one of `layout`. If not, the reason is noted."""
        new_layout = entry.layout
        if layout is None and new_layout is None:
            size = self.target.fixed_sizes.get(key)
            if size is None and HASHED_KEY.fullmatch(key):
                size = size_of(self.target.entries[key].content)
            if size not in (None, size_of(entry.content)):
                self.unfit[key] = f"{key!r} is a delegate's weight of {size} bytes, and must stay so"
            return key not in self.unfit
        fault = f"{key!r} is {layout or 'a blob'}, but the new value is {new_layout or 'a blob'}"
        if layout is None or new_layout is None or layout.sizes != new_layout.sizes:
            self.unfit[key] = fault
        return key not in self.unfit

    def _as_stored(self, key: str, array: Array, layout: TensorLayout) -> Entry:
        """A new value in the shape and dtype of its place. A conversion that is not allowed is noted."""
        array = array.reshape(layout.sizes)
        if array.dtype.name == layout.dtype.name:
            return Entry(layout, array)
        old_layout = self.old[key].layout if key in self.old else None
        # If the old value had this dtype too, the exporter made the same conversion.
        if self.allowed.cast or (old_layout and old_layout.dtype.name == array.dtype.name):
            if fault := cast_fault(array, layout.dtype):
                self.unfit[key] = f"{key!r}: {fault}"
        else:
            hint = " (--cast converts it)" if is_float(array.dtype) == is_float(layout.dtype) else ""
            self.unfit[key] = (
                f"{key!r} is {layout}, but the new value is {self.new.entries[key].layout}{hint}"
            )
        return Entry(layout, Converted(array.transpose(layout.dim_order), layout.dtype))

    def find_old_weights(self) -> Derivations:
        """Match the places with the old weights, and account for those that hold none of them as it is."""
        places, arrays = self.target.places, arrays_of(self.old)
        self.matches = match(places, self.old)
        slices = match_slices(self._unexplained(), arrays)
        self.matches |= slices
        found = self._found()
        # With every key in place there is nothing to check.
        derivations = Derivations(
            places, self._unexplained(), {} if arrays.keys() <= found else arrays, found
        )
        quantized = derivations.recomputed.unfused
        if any(bias in self.matches for place in quantized for bias in place.beside("weight", "bias")):
            self.matches = match(places, self.old, quantized) | slices
        return derivations

    def _found(self) -> set[str]:
        """The keys whose names or values the target has. Many places may share one list of them."""
        lists = {id(each.equal): each.equal for each in self.matches.values()}
        return {source.key for sources in lists.values() for source in sources} | self.placed.keys()

    def place_by_value(self) -> None:
        for key, entry in self.new.entries.items():
            old = self.old.get(key)
            if not (old and old.layout and self._fits(key, entry, old.layout)):
                continue
            if not _differ(old.array(), entry.array()):
                continue
            if not key.endswith(TRAINING_COUNTER):
                self.changed[key] = old.array()
            elif key not in self.placed:
                self.plan.ignored.append(key)
        doubted = set()
        for place, found in self.matches.items():
            if (place.key in self.plan.by_key and not place.is_packed) or id(found.equal) in doubted:
                continue
            if not (found.certain or found.is_distinctive):
                doubted.add(id(found.equal))  # Its equals share the list, and would add nothing.
            if keys := [source.key for source in found.equal if source.key in self.changed]:
                self._update(place, found, keys)
        self._update_shared_keys()
        unexplained = self._unexplained()
        for place, key, *_ in lookalikes(unexplained, floats_of(self.changed)):
            self.obstacles.setdefault(key, why_stale(place))
        biases = {
            source.key: place
            for place, found in self.matches.items()
            for source in found.certain
            if source.key in self.changed
        }
        for place, key in fused_biases(biases, unexplained):
            self.obstacles.setdefault(key, why_stale(place))

    def check_old_weights(self, old_name: str, derivations: Derivations) -> str | None:
        """Say why the old weights are not the target's, if that would leave a new value out."""
        found = self._found()
        if not (found or self.changed or derivations.recomputed.confirmed):
            self.plan.faults.append(f"it has none of the tensors of {old_name}")
        lost = {key: self.new.entries[key] for key in self.changed if key not in found}
        for each in match(self._unexplained() if lost else [], lost).values():
            if each.is_distinctive:
                return (
                    f"it has the value of {each.equal[0].key!r} from {self.new.name} already, and not that "
                    f"from {old_name}; are --names and --with swapped?"
                )
        self.plan.contradicted = list(derivations.contradicted())
        settled = {*found, *derivations.recomputed.confirmed, *self.plan.contradicted}
        self.plan.unverified = [
            key for key in self.old if key not in settled and not key.endswith(TRAINING_COUNTER)
        ]
        if keys := [key for key in self.plan.contradicted if key in self.new.entries]:
            return (
                f"it was not exported with the weights in {old_name}, and has other values for "
                f"{some_of(keys)}; give --names the weights that it has, or leave those keys out with --skip"
            )
        return None

    def _update(self, place: TensorPlace, found: Match, changed_keys: list[str]) -> None:
        """Give a place its new value. `changed_keys` are those whose old value it has."""
        keys = list(dict.fromkeys(source.key for source in found.certain))
        lacking = [key for key in keys if key not in self.new.entries]
        if not keys:
            obstacle = why_uncertain(place, found)
        elif lacking and (found.is_distinctive or len(lacking) < len(keys)):
            obstacle = f"is tied or equal to {lacking[0]!r}, which has no new value for {place.label}"
        elif not any(key in self.changed for key in keys):
            return
        elif (entry := self._new_value(place, found.certain)) is None:
            obstacle = why_unwritable(place) or why_uncertain(place, found)
        else:
            self.plan.by_place[place] = entry
            # The rest of a tensor that was cut may have gone into any constant that is not accounted for.
            if not found.certain[0].arrangement.cut or self._has_only_scalars_left:
                self.placed |= dict.fromkeys(keys)
            return
        for key in changed_keys:
            self.obstacles.setdefault(key, obstacle)

    def _new_value(self, place: TensorPlace, sources: Sequence[CheckpointSource]) -> Entry | None:
        """What all of `sources` agree on for a place. None if they differ, or if it cannot be written."""
        if (
            (layout := place.layout) is None
            or why_unwritable(place)
            or any(key in self.unfit for key, _ in sources)
        ):
            return None
        for source in sources:
            if (source, layout) not in self._converted:
                array = source.arrangement.apply(self.new.entries[source.key].array())
                self._converted[source, layout] = self._as_stored(source.key, array, layout)
        entries = [self._converted[source, layout] for source in sources]
        return entries[0] if len(entries) == 1 or _agree(entries) else None

    def _update_shared_keys(self) -> None:
        """Update the tensors in data files, each of which has one value for all the methods that read it."""
        users: dict[str, list[TensorPlace]] = defaultdict(list)
        for place in self.target.places:
            if place.name is not None and place.name == place.key and place.key in self.target.entries:
                users[place.key].append(place)
        for key, places in users.items():
            if not (updated := [place for place in places if place in self.plan.by_place]):
                continue
            entries = [self.plan.by_place[place] for place in updated]
            if len(updated) == len(places) and _agree(entries):
                self.plan.by_key[key] = self.target.entries[key]._replace(content=entries[0].content)
            else:
                source = self.matches[updated[0]].certain[0].key
                self.unfit[source] = f"{source!r} is stored as {key!r}, which other tensors share"

    def _unexplained(self) -> list[TensorPlace]:
        return [
            place
            for place in self.target.places
            if place not in self.matches and place.key not in self.plan.by_key
        ]

    @cached_property
    def _has_only_scalars_left(self) -> bool:
        left = (place for place in self._unexplained() if not is_literal(place.name))
        return self.target.is_wholly_known and all(
            each.layout and prod(each.layout.sizes) <= 1 for each in left
        )

    def find_copies(self) -> None:
        """Look for copies of replaced tensors that the old weights have not led to."""
        plan, entries = self.plan, self.target.entries
        suspects = [
            place
            for place in self.target.places
            if place.key not in plan.by_key and place not in plan.by_place and is_made_up(place.name)
        ]
        if not (suspects or self.target.neighbours):
            return
        before = {key: entries[key] for key in plan.by_key if entries[key].layout and key in self.new.entries}
        unvouched = {
            key: entry
            for key, entry in before.items()
            if not ((old := self.old.get(key)) and old.layout) or _differ(old.array(), entry.array())
        }
        advice = "--names does not have its old value" if self.old else "give the old weights with --names"
        self._find_copies(suspects, unvouched, advice)
        before |= {key: self.old[key] for key in self.changed}
        self._find_copies(
            self.target.neighbours, before, "run replace on that program, with --data and --names"
        )

    def _find_copies(self, places: Sequence[TensorPlace], before: Mapping[str, Entry], advice: str) -> None:
        if not (places and before):
            return
        arrays, matches = arrays_of(before), match(places, before)
        matches |= match_slices([each for each in places if each not in matches], arrays)
        copies = [
            (source.key, f"has a copy that would go stale, {place.label}; {advice}")
            for place, found in matches.items()
            # Constants that go by position are replaced one by one, even if they are equal.
            for source in (found.equal if found.is_distinctive else ())
            if place.is_packed or not is_made_up(source.key)
        ]
        derived = [
            each for each in places if each.is_packed or (each.layout and each.layout.dtype.kind in "iu")
        ]
        copies += ((key, why_stale(place)) for place, key, *_ in lookalikes(derived, floats_of(arrays)))
        biases = {place.key: place for place in self.target.places if place.key and place.key in before}
        copies += ((key, why_stale(place)) for place, key in fused_biases(biases, derived))
        for key, obstacle in copies:
            if key not in self.obstacles and _differ(arrays[key], self.new.entries[key].array()):
                self.obstacles[key] = obstacle

    def account_for_every_key(self) -> None:
        plan = self.plan
        plan.faults += self.unfit.values()
        unexplained, tied = self._unexplained(), self._tied_to_placed_keys()
        for key in self.new.entries:
            if key in self.unfit:
                continue
            is_placed = key in self.placed or key in tied
            if key in self.obstacles and not (is_placed and self.allowed.keep_copies):
                plan.faults.append(f"{key!r} {self.obstacles[key]}")
            elif is_placed:
                self.placed[key] = None
            elif key in self.changed and self._is_unused(key, unexplained):
                plan.ignored.append(key)
            elif key in self.changed:
                plan.faults.append(
                    f"{key!r} is not stored as it is in the old weights: the exporter fused or quantized it, "
                    "which takes a new export, or the model does not use it (--skip leaves it out)"
                )
        plan.faults.sort(key=lambda fault: EXPORT_AGAIN not in fault)  # With those, the rest hardly matter.
        self._refuse_extra_keys()
        entries = self.target.entries
        same = {key for key, entry in plan.by_key.items() if same_bytes(entry.stored, entries[key].stored)}
        plan.by_key = {key: entry for key, entry in plan.by_key.items() if key not in same}
        plan.replaced = [key for key in self.placed if key in self.changed or key not in same]
        plan.unchanged = self._unchanged()

    def _tied_to_placed_keys(self) -> set[str]:
        """The changed keys that equal a placed one, before and after. Tied ones are stored only once."""
        if self.changed.keys() <= self.placed.keys():
            return set()
        keys = [key for key in self.changed if key not in self.unfit]
        before = distinct([self.changed[key] for key in keys])[1]
        after = distinct([self.new.entries[key].array() for key in keys])[1]
        values = dict(
            zip(keys, zip(before, after, (self.changed[key].shape for key in keys), strict=True), strict=True)
        )
        placed = {value for key, value in values.items() if key in self.placed}
        return {key for key, value in values.items() if value in placed}

    def _is_unused(self, key: str, unexplained: Sequence[TensorPlace]) -> bool:
        """Whether a key that was not found may be passed over, as nothing stored can have come from it."""
        is_safe = self._has_only_scalars_left and (self.changed[key].size > 1 or not unexplained)
        return self.allowed.ignore_extra and is_safe

    def _refuse_extra_keys(self) -> None:
        plan, entries = self.plan, self.target.entries
        given = [*self.new.entries, *self.new.unusable]
        extra = [
            key for key in given if key not in entries and not (key in self.old and self.old[key].layout)
        ]
        plan.ignored += extra
        if len(extra) == len(given):
            whose, known = ("those of --names", self.old) if self.old else ("its own", entries)
            examples = f" ({some_of(extra)}); {whose} are {some_of(known)}" if known and extra else ""
            plan.faults.append(f"it has none of the {len(extra)} new keys{examples}")
            if not self.old and any(
                place.is_packed or is_made_up(place.name) for place in self.target.places
            ):
                plan.faults.append("to find weights that have no names, give the old ones with --names")
            return
        extra = [key for key in extra if not key.endswith(TRAINING_COUNTER)]
        if homes := self._possible_homes(extra):
            advice = "--names lacks the old values" if self.old else "give the old weights with --names"
            plan.faults.append(
                f"it does not name the key {first_of(homes)}, but may hold that weight in "
                f"{next(iter(homes.values()))}; {advice} (--skip leaves keys out)"
            )
        elif extra and not self.allowed.ignore_extra:
            plan.faults.append(
                f"it does not have the key {first_of(extra)} (--ignore-extra passes over such keys)"
            )

    def _possible_homes(self, keys: Sequence[str]) -> dict[str, str]:
        """Those of the extra keys that may be among the unnamed weights, each with where it may be."""
        new = self.new.entries
        if not (extra := {key: new[key] for key in keys if key in new and new[key].layout}):
            return {}
        if not self.target.is_wholly_known:
            return dict.fromkeys(extra, "a delegate that cannot be read")
        places = [place for place in self.target.places if place.key not in self.plan.by_key]
        placed = [new[key] for key in self.placed if key in new]
        homes = possible_homes(extra, unclaimed(places, self.matches), self.plan.by_place, placed)
        # The file is asked alone first, since a neighbour that has a new value may be a later version.
        if self.target.neighbours and not homes:
            places += self.target.neighbours
            homes = possible_homes(extra, unclaimed(places, self.matches), self.plan.by_place, placed)
        return {key: place.label for key, place in homes.items()}

    def _unchanged(self) -> list[str]:
        """The target's keys that keep their values, under the names that the old weights give them."""
        names: dict[str | None, list[str]] = defaultdict(list)
        for place in self.target.places:
            if place not in self.plan.by_place:
                certain = self.matches[place].certain if place in self.matches else ()
                names[place.key].append(certain[0].key if certain else place.key or "")
        updated = {place.key for place in self.plan.by_place}
        kept = (key for key in self.target.entries if key not in self.plan.by_key)
        return list(
            dict.fromkeys(name for key in kept for name in names[key] or [key] * (key not in updated))
        )


def _differ(a: Array, b: Array) -> bool:
    narrow, wide = (a, b) if a.itemsize <= b.itemsize else (b, a)
    return not same_bytes(in_dtype(narrow, wide.dtype), wide)


def _agree(entries: Sequence[Entry]) -> bool:
    return len(distinct([entry.stored for entry in entries])[0]) == 1
