"""`Holdings` says which places of an open file hold which keys, and which are left over."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.program.place import Place
from pyschema.executorch.weights.arrangements import Shape, Source
from pyschema.executorch.weights.inventory import arrays_at
from pyschema.executorch.weights.matching import find_sources, is_telling
from pyschema.executorch.weights.tensor_names import viewed_key

TRAINING_COUNTER = "num_batches_tracked"
"""The key of a batch norm that torch reads only in training."""


class Form(NamedTuple):
    """The dtype and shape of a key."""

    dtype: str
    shape: Shape

    @classmethod
    def of(cls, array: Array) -> Form:
        return cls(array.dtype.name, array.shape)

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


@dataclass
class Holdings:
    """A place that is neither in `sources` nor in `left` is known not to depend on the keys."""

    places: Sequence[Place]
    sources: dict[Place, Sequence[Source]] = field(default_factory=dict)
    """What each place was made of. One that has several sources may hold any of them."""
    left: list[Place] = field(default_factory=list)
    """The places that nothing accounts for. They may have been computed from any key."""
    by_value: dict[Place, bool] = field(default_factory=dict)
    """For each place that was matched only by its values, whether those are unusual enough to be proof."""
    forms: dict[str, Form] = field(default_factory=dict)
    """All keys that are known, whether a place holds them or not."""
    fixed: Mapping[str, str] = field(default_factory=dict)
    """The digests of the keys that must keep their values."""

    @property
    def held(self) -> dict[str, None]:
        """The keys that some place holds, in the order of the places."""
        lists = {id(sources): sources for sources in self.sources.values()}
        return {source.key: None for sources in lists.values() for source in sources}


def account_for(places: Sequence[Place], names: Collection[str], arrays: Mapping[str, Array]) -> Holdings:
    """Account for places by a name or key that is among `names`, and else by the values of `arrays`."""
    holdings = Holdings(places, forms={key: Form.of(array) for key, array in arrays.items()})
    for place in places:
        own = (place.key, place.own_name, viewed_key(place.own_name or ""))
        if place.layout and not place.delegate and (key := next((key for key in own if key in names), None)):
            holdings.sources[place] = [Source(key)]
            if key in own[:2] or key not in holdings.forms:
                holdings.forms[key] = Form(place.layout.dtype.name, place.layout.sizes)
    named = list(holdings.sources)
    unnamed = arrays_at([place for place in places if place not in holdings.sources])
    found = find_sources(unnamed, arrays)
    holdings.sources |= found
    copies = Counter(map(id, found.values()))
    for place, sources in found.items():
        # A batch norm's counter is stored although nothing reads it, so a mistake there would do no harm.
        is_unread = place.tensor is not None and not place.user
        is_counter = is_unread and all(source.key.endswith(TRAINING_COUNTER) for source in sources)
        holdings.by_value[place] = is_counter or is_telling(unnamed[place], copies[id(sources)])
    holdings.left = [place for place in places if place not in holdings.sources]

    # Of keys that are tied, an exporter names only one.
    held = holdings.held
    if missing := {key: array for key, array in arrays.items() if key not in held and is_telling(array)}:
        for place, sources in find_sources(arrays_at(named), missing).items():
            holdings.sources[place] = [*holdings.sources[place], *sources]
    return holdings
