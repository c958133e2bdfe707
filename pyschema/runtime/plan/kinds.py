"""The closed list of the kinds, over which mypy can tell whether a dispatch is complete.

Code that treats kinds differently starts from `exact(kind)` and ends in `assert_never`. A new kind then fails
mypy in the planner until it is listed here, and after that in each dispatch that lacks it.
"""

from __future__ import annotations

from typing import TypeAlias, cast

from pyschema.runtime.plan.kind import Kind
from pyschema.runtime.plan.numbers import Boolean, Enumeration, Integer, Real
from pyschema.runtime.plan.records import StructPlan, TablePlan
from pyschema.runtime.plan.text import Text
from pyschema.runtime.plan.unions import UnionPlan
from pyschema.runtime.plan.vectors import ArrayVector, BytesVector, FixedArray, ListVector, NestedBuffer

AnyNumber: TypeAlias = Integer | Real | Enumeration | Boolean
AnyVector: TypeAlias = ListVector | BytesVector | ArrayVector | NestedBuffer
AnyKind: TypeAlias = TablePlan | Text | AnyVector | UnionPlan | AnyNumber | StructPlan | FixedArray


def exact(kind: Kind) -> AnyKind:
    """Return the same kind, typed as the union of all kinds."""
    return cast(AnyKind, kind)
