"""These functions build the tree of gatherers that reads some paths of a table, or all of it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from pyschema.errors import Error
from pyschema.runtime.columns.gathering import Gatherer
from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.reach import parts_of
from pyschema.runtime.plan.records import Field, TablePlan
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import NestedBuffer
from pyschema.support.wording import suggestion

PLACEHOLDER = "_"
"""The name of the one column of a table without fields, since Parquet has no empty structs."""
MOST_LEVELS = 60
"""Arrow's files nest at most 64 deep."""
MOST_PARTS = 20_000

_ADVICE = "name the parts to take with columns=[...], or --column in the shell"


class ColumnsError(Error, TypeError):
    """What was asked for cannot be made into columns."""


class NoSuchField(Error, AttributeError):
    """A path names something that the schema lacks."""


@lru_cache(maxsize=256)
def _names_by_attr(holder: Kind) -> dict[str, str]:
    return {field.attr: name for name, (_, field) in parts_of(holder).items() if field}


def pick(root: Gatherer, *paths: str) -> Iterator[list[Gatherer]]:
    """Yield the gatherers from `root` along each path, which is spelled as in the schema or in the mirror."""
    for path in paths:
        chain = [root]
        for step in path.split("."):
            while "" in (parts := parts_of(chain[-1].kind)):
                chain.append(_child(chain[-1], "", *parts[""]))
            if (name := _names_by_attr(chain[-1].kind).get(step, step)) not in parts:
                hint = f"; {suggestion(step, parts)}" if parts else ""
                raise NoSuchField(f"{spelled(chain)} has no field {step!r}{hint}")
            chain.append(_child(chain[-1], name, *parts[name]))
        yield chain


def pick_all(chain: list[Gatherer]) -> list[Gatherer]:
    """Add all that lies below the last gatherer of a chain, and return that gatherer and each one added."""
    waiting = [chain]
    for count, way in enumerate(waiting):
        *above, last = way[len(chain) - 1 :]
        if isinstance(last.kind, TablePlan) and any(step.kind is last.kind for step in above):
            reason = f"{last.kind.name} contains itself at {spelled(way)}, and columns cannot"
            raise ColumnsError(f"{reason}; {_ADVICE}")
        if len(way) > MOST_LEVELS or count > MOST_PARTS:
            reason = f"columns have at most {MOST_LEVELS} levels and {MOST_PARTS:,} parts"
            raise ColumnsError(f"{spelled(chain)} is too large: {reason}; {_ADVICE}")
        waiting += [[*way, _child(last, name, *part)] for name, part in parts_of(last.kind).items()]
    return [way[-1] for way in waiting]


def measure(gatherer: Gatherer) -> int:
    """Work out the width of a gatherer, and of all below it."""
    below = sum(map(measure, gatherer.children))
    if isinstance(gatherer.kind, TablePlan | UnionPlan | NestedBuffer):
        gatherer.width += below
    return gatherer.width


def _child(parent: Gatherer, name: str, kind: Kind, field: Field | None) -> Gatherer:
    if name not in parent.members:
        kind = kind.resolved() if isinstance(kind, TablePlan) else kind
        parent.members[name] = Gatherer(name, kind, field, parent.shared)
        parent.children.append(parent.members[name])
    return parent.members[name]


def spelled(chain: list[Gatherer]) -> str:
    return ".".join(gatherer.name for gatherer in chain if gatherer.name)
