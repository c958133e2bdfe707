"""What must be accounted for before a program or a data file may get new weights."""

from __future__ import annotations

from collections.abc import Sequence

from pyschema.errors import Error
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.place import HASHED_KEY, MADE_UP_NAME, Place
from pyschema.executorch.weights.holdings import Form, Holdings, account_for
from pyschema.executorch.weights.inventory import (
    arrays_at,
    blob_views,
    calibrations,
    require_data,
    spare_places,
)
from pyschema.executorch.weights.key_lists import listed
from pyschema.executorch.weights.matching import find_sources, holds, is_telling
from pyschema.executorch.weights.replacement_plan import Job, ReplacementPlan
from pyschema.executorch.weights.tensor_names import viewed_key


def plan_for_program(pte: ProgramFile, places: Sequence[Place], job: Job) -> ReplacementPlan:
    """Raises `Error` unless all that the program stores is accounted for, or the user vouches for it."""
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
    _refuse(plan, plan.left, f"give a weight map with --map (map_weights makes one){names}")
    return plan


def plan_for_data(places: Sequence[Place], job: Job) -> ReplacementPlan:
    """A data file is changed by its keys. Without old weights, only an exact copy in it stops that."""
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
    _refuse(plan, stale, "run replace on the program, with --data and with --map or --names")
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


def _refuse(plan: ReplacementPlan, left: Sequence[Place], advice: str) -> None:
    lines = [listed(list(dict.fromkeys(plan.faults)))] if plan.faults else []
    if left and (plan.faults or not plan.job.keep_copies):
        if not plan.job.keep_copies:
            advice += "; or pass --keep-copies, if you know that they do not depend on the keys that change"
        heading = "  nothing accounts for these, which may have been made of the old weights:"
        lines += (heading, listed(left, "    "), f"  {advice}")
    if lines:
        raise Error("\n".join([f"cannot replace weights in {plan.job.source}:", *lines]))
