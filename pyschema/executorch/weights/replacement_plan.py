"""A plan decides what each place gets. It refuses a value without a place, and a place without a source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyschema.errors import Error
from pyschema.executorch.data.any_format import Weights
from pyschema.executorch.format.contents import Content, same_contents, size_of
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.place import HASHED_KEY, MADE_UP_NAME, Place
from pyschema.executorch.program.tensors import EMBEDDED
from pyschema.executorch.weights.arrangements import Source, cast_fault, in_dtype, is_float
from pyschema.executorch.weights.holdings import TRAINING_COUNTER, Form, Holdings, account_for
from pyschema.executorch.weights.inventory import (
    arrays_at,
    blob_views,
    calibrations,
    require_data,
    spare_places,
)
from pyschema.executorch.weights.key_lists import some_of
from pyschema.executorch.weights.matching import find_sources, holds, is_telling
from pyschema.executorch.weights.tensor_names import viewed_key
from pyschema.executorch.weights.weight_map import WeightMap, value_digest
from pyschema.inspection.diff.arrays import change_between
from pyschema.inspection.diff.tolerance import Tolerance
from pyschema.support.wording import listed_lines

_OR_VOUCH = "; or pass --keep-copies, if you know that they do not depend on the keys that change"


class Job(NamedTuple):
    """What the user has asked for. `replace_weights` explains the options."""

    source: str
    new: Weights
    old: Mapping[str, Array] | None
    weight_map: WeightMap | None
    cast: bool
    ignore_extra: bool
    keep_copies: bool


def plan_for_program(pte: ProgramFile, places: Sequence[Place], job: Job) -> ReplacementPlan:
    """Plan a program's changes. All that it stores must be accounted for, or vouched for by the user."""
    require_data(pte, None if job.old is not None else job.new.entries)
    if job.weight_map:
        holdings = job.weight_map.holdings(pte, places)
    else:
        holdings = _by_names([*places, *spare_places(pte, places)], job)
        read = set(places)
        holdings.left = [*(place for place in holdings.left if place in read), *calibrations(pte)]
    plan = ReplacementPlan(holdings, job)
    # Nothing is computed from a position, such as `forward.value_3`, or from a blob.
    tensors = (key for key, entry in job.new.entries.items() if entry.layout)
    if job.old is None and all(map(MADE_UP_NAME.fullmatch, tensors)):
        plan.left = []
    names = ", or the old weights with --names" if job.old is None and not job.weight_map else ""
    plan.check(plan.left, f"give a weight map with --map (map_weights makes one){names}")
    return plan


def plan_for_data(places: Sequence[Place], job: Job) -> ReplacementPlan:
    """Change a data file by its keys. Without old weights, only an exact copy in it stops that."""
    holdings = _by_names(places, job)
    holdings.left = [
        place for place in holdings.left if place.layout or HASHED_KEY.fullmatch(place.key or "")
    ]
    plan = ReplacementPlan(holdings, job)
    stale = plan.left
    if job.old is None:
        changed = arrays_at([place for place in plan.by_place if place.own_name])
        before = {place.label: array for place, array in changed.items() if is_telling(array)}
        blobs = dict.fromkeys(place for place, _ in find_sources(blob_views(stale, before), before))
        stale = [*blobs, *find_sources(arrays_at(stale), before)]
    plan.check(stale, "run replace on the program, with --data and with --map or --names")
    return plan


def _by_names(places: Sequence[Place], job: Job) -> Holdings:
    if (old := job.old) is None:
        own = {viewed_key(name) or name for place in places if (name := place.own_name)}
        return account_for(places, {*own, *job.new.entries, *job.new.unusable}, {})
    holdings = account_for(places, {*old, *job.new.entries}, old)
    if not holdings.sources:
        raise Error(f"{job.source} has none of the tensors of --names; give the weights that were exported")
    holdings.forms |= {key: Form.of(array) for key, array in old.items()}
    # A name that is on other values than the checkpoint's was given to something that was made of them.
    named = [place for place in holdings.sources if place not in holdings.by_value]
    for place, values in arrays_at(named).items():
        source = holdings.sources[place][0]
        array = old.get(source.key)
        if array is not None and not (array.size == values.size and holds(values, source, array)):
            del holdings.sources[place]
            holdings.left.append(place)
    return holdings


class ReplacementPlan:
    """The changes that new weights make. They must not be made if there are `faults`."""

    def __init__(self, holdings: Holdings, job: Job) -> None:
        self.holdings, self.job, self.new = holdings, job, job.new
        self.by_place: dict[Place, Content] = {}
        """The new bytes of places, in the order in which they are stored."""
        self.by_key: dict[str, Content] = {}
        """The new bytes of keys of data files and of the program's named data."""
        self.replaced: dict[str, None] = {}
        self.ignored: list[str] = []
        self.left = list(holdings.left)
        """The places that keep their values although those may depend on the new ones."""
        self.faults: list[str] = []
        self._settled: set[str] = set()
        """The new keys that have a place, or a fault."""
        self._doubts: dict[str, str] = {}
        """For a key, why a place that may hold it was left."""
        self._may_vouch = not job.keep_copies
        """Whether a refusal may suggest --keep-copies."""
        self._place_tensors()
        self._place_blobs()
        self._account_for_keys()

    def check(self, left: Sequence[Place], advice: str) -> None:
        """Raise `Error` if there are faults, or if places are `left` for which the user does not vouch."""
        lines = [listed_lines(dict.fromkeys(self.faults))] if self.faults else []
        if left and (self.faults or not self.job.keep_copies):
            advice += _OR_VOUCH if self._may_vouch else ""
            heading = "  nothing accounts for these, which may have been made of the old weights:"
            lines += (heading, listed_lines(left, "    "), f"  {advice}")
        if lines:
            raise Error("\n".join([f"cannot replace weights in {self.job.source}:", *lines]))

    def _place_blobs(self) -> None:
        """Blobs go by their keys. So do the weights of delegates, if they are given as bytes."""
        for place in self.holdings.places:
            key = place.key or ""
            if place.data is None or key in self._settled or not (entry := self.new.entries.get(key)):
                continue
            if place.layout and not place.delegate:
                continue
            size = size_of(place.data)
            if entry.layout:
                self._refuse(key, f"is a blob, but the new value is {entry.layout}")
            elif (place.delegate or HASHED_KEY.fullmatch(key)) and size != size_of(entry.content):
                self._refuse(key, f"is a delegate's weight of {size} bytes, and must stay so")
            else:
                self._settled.add(key)
                if not same_contents(place.data, entry.content):
                    self.by_key[key], self.replaced[key] = entry.content, None

    def _place_tensors(self) -> None:
        values = self._new_arrays()
        outcomes: dict[object, tuple[Content | None, bool]] = {}
        for place, sources in self.holdings.sources.items():
            # Places that share their sources have equal values, so each outcome is worked out once.
            if (identity := (id(sources), place.layout)) not in outcomes:
                outcomes[identity] = self._outcome(place, sources, values)
            content, is_in_doubt = outcomes[identity]
            if is_in_doubt:
                self.left.append(place)
            elif content is not None and not same_contents(content, place.content):
                self.by_place[place] = content
                self.replaced |= dict.fromkeys(source.key for source in sources)
        self._join_shared_storage()

    def _new_arrays(self) -> dict[str, Array]:
        """Return the new values of the keys that are known, if they have the right shape."""
        values = {}
        for key, form in self.holdings.forms.items():
            entry = self.new.entries.get(key)
            if key in self.new.unusable:
                self._refuse(key, f"cannot be read: {self.new.unusable[key]}")
            elif entry and not (entry.layout and entry.layout.sizes == form.shape):
                self._refuse(key, f"is {form}, but the new value is {entry.layout or 'a blob'}")
            elif entry:
                values[key] = entry.array()
        return values

    def _outcome(
        self, place: Place, sources: Sequence[Source], values: Mapping[str, Array]
    ) -> tuple[Content | None, bool]:
        """Give the new content that a place's sources agree on, if any, and whether the place is in doubt."""
        if not (given := [source for source in sources if source.key in values]):
            return None, False
        contents = [self._as_stored(source, values[source.key], place) for source in given]
        keys = dict.fromkeys(source.key for source in sources)
        is_certain = self.holdings.by_value.get(place, True)
        if len(given) < len(sources) or not is_certain:
            contents.append(place.content)
        if all(same_contents(contents[0], other) for other in contents[1:]):
            self._settled.update(keys)
            return contents[0], False
        if not is_certain:
            doubt = f"has an old value that does not tell it from other tensors, as in {place}"
        elif len(keys) > 1:
            names = some_of(keys)
            doubt = f"is in {place} as one of {names}, which were equal and must all get one new value"
        else:
            doubt = f"fits {place} in more than one way"
        if self.job.weight_map:  # No further fact could settle it.
            self._refuse(given[0].key, doubt)
            self._settled.update(keys)
            return None, False
        self._doubts |= dict.fromkeys(keys, doubt)
        return None, True

    def _as_stored(self, source: Source, array: Array, place: Place) -> Content:
        """Put a new value in the order and dtype of its place, and note a fault if that is not allowed."""
        key, form, layout = source.key, self.holdings.forms[source.key], place.layout
        assert layout is not None
        arranged = source.arrange(array, layout.sizes).transpose(layout.dim_order)
        if array.dtype.name != layout.dtype.name:
            # If the old value had this dtype too, the exporter made the same conversion.
            if array.dtype.name != form.dtype and not self.job.cast:
                hint = " (--cast converts it)" if is_float(array.dtype) == is_float(layout.dtype) else ""
                self._refuse(key, f"is {form}, but the new value is {Form.of(array)}{hint}")
            elif fault := cast_fault(arranged, layout.dtype):
                self._refuse(key, f"does not fit: {fault}")
        weight_map = self.job.weight_map
        if weight_map and not self.job.keep_copies and (reason := weight_map.untried(place, arranged)):
            self._refuse(key, f"{reason} (--keep-copies vouches that they are not)")
        return in_dtype(arranged, layout.dtype)

    def _join_shared_storage(self) -> None:
        """Places that are one key of a data file, or one constant of a delegate, must all get one value."""
        users: dict[object, list[Place]] = {_storage_id(place): [] for place in self.by_place}
        for place in self.holdings.places:
            users.get(_storage_id(place), []).append(place)
        for storage, places in users.items():
            contents = [self.by_place.get(place, place.content) for place in places]
            if not all(same_contents(contents[0], other) for other in contents[1:]):
                key = next(self.holdings.sources[place][0].key for place in places if place in self.by_place)
                self._refuse(key, f"is stored once for {places[0]} and {places[-1]}, which would now differ")
            elif isinstance(storage, str):
                self.by_key[storage] = contents[0]

    def _account_for_keys(self) -> None:
        """Refuse the new values that have no place, unless they are known to change nothing."""
        old, weight_map = self.job.old or {}, self.job.weight_map
        extra = []
        settled = self._settled if self.job.keep_copies else self._settled - self._doubts.keys()
        for key in [key for key in (*self.new.entries, *self.new.unusable) if key not in settled]:
            entry = self.new.entries.get(key)
            array = entry.array() if entry and entry.layout else None
            if key in old and array is not None and not change_between(old[key], array, Tolerance()):
                continue
            if key in self._doubts:
                self._may_vouch &= key in self._settled
                self._refuse(key, self._doubts[key])
            elif key.endswith(TRAINING_COUNTER) or (weight_map and key in weight_map.keys):
                self.ignored.append(key)
            elif key in self.holdings.fixed:
                if array is None or value_digest(array) != self.holdings.fixed[key]:
                    self._refuse(key, "has changed, but is not among the `keys` that the map was made for")
            elif key in old:
                self._refuse(
                    key,
                    "is not stored as --names has it: the exporter fused, folded or quantised it, --names is "
                    "not what was exported, or the model does not use it (--skip leaves it out)",
                )
            else:
                extra.append(key)
        self.ignored += extra
        self._refuse_extra(extra)

    def _refuse_extra(self, extra: list[str]) -> None:
        names = some_of(extra)
        if len(extra) == len(self.new.entries) + len(self.new.unusable):
            own = self.holdings.forms or [place.key for place in self.left if place.tensor and place.key]
            known = f"; it has {some_of(own)}" if own else ""
            self.faults.append(f"it has none of the {len(extra)} new keys ({names}){known}")
        elif extra and self.left and not self.job.keep_copies:
            self.faults.append(f"it does not name {names}, but may hold that (--skip leaves keys out)")
        elif extra and not self.job.ignore_extra:
            self.faults.append(f"it does not have the key {names} (--ignore-extra passes over such keys)")

    def _refuse(self, key: str, reason: str) -> None:
        self._settled.add(key)
        self.faults.append(f"{key!r} {reason}")


def _storage_id(place: Place) -> object:
    """Identify the storage of a place, which others may share. For a data file's tensor, it is the key."""
    if place.stored:
        return id(place.delegate), place.stored.data.number
    return id(place.tensor) if place.storage in EMBEDDED else place.key
