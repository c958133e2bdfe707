"""What a view adds to its dataclass, and turning the parts of a view into ordinary values.

A view of a table is an instance of a subclass of its dataclass, so `isinstance` and `match` work on it.
"""

from __future__ import annotations

from dataclasses import InitVar, dataclass
from typing import Any, NoReturn, TypeVar

from pyschema.errors import EncodeError
from pyschema.runtime.binary.walk import Walk
from pyschema.runtime.mirror.markers import AbsentList, absent, is_absent, marked_class, unmarked
from pyschema.runtime.mirror.reprs import record_repr
from pyschema.runtime.plan.kind import Lazy
from pyschema.runtime.plan.vectors import ArrayVector
from pyschema.support.pickling import public_in

_T = TypeVar("_T")

REWRITE = "to do that, read the buffer with from_bytes and write it again"
NOT_STORED = (
    "the buffer does not store this field (writers leave out one that has its default value), "
    f"so there is no room to assign it in place; {REWRITE}"
)


@public_in("pyschema")
def materialize(part: _T) -> _T:
    """Turn any part of a view into the dataclass, list or bytes that `from_bytes` would have given for it.

    A numpy array becomes a list, whatever the form of its field.
    """
    value: Any = part.__state__ if isinstance(part, RecordView) else part
    if isinstance(value, Lazy):
        value = value.whole()
    elif isinstance(value, memoryview):
        value = bytes(value)
    elif isinstance(value, AbsentVectorView):
        value = absent()
    elif getattr(value, "ndim", 0):
        value = absent() if is_absent(value) else value.tolist()
    return value  # type: ignore[no-any-return]


def is_stored(view: object, name: str) -> bool:
    """Tell whether the buffer has this field of a view's table. One that it lacks reads as its default."""
    if not isinstance(view, RecordView):
        raise TypeError(f"only a view knows what its buffer stores, and this {type(view).__name__} is none")
    return bool(view.__state__.is_stored(str(name)))


class AbsentVectorView(AbsentList):
    """A vector that the buffer of a view lacks. What was added to it would be lost, so nothing can be."""

    __slots__ = ()

    def _refuse(self, *arguments: object) -> NoReturn:
        raise EncodeError(NOT_STORED)

    append = extend = insert = __iadd__ = __setitem__ = _refuse

    def __reduce__(self) -> tuple[object, ...]:
        return AbsentList, ()


@dataclass
class _Replaceable:
    __view__: InitVar[object] = None


REPLACED_VIEW = _Replaceable.__dataclass_fields__
"""Added to a view's fields, this makes `dataclasses.replace` hand the view itself to `__new__`."""


class RecordView:
    """The base of a table's or struct's view. Whatever needs all fields works on a materialized copy."""

    __slots__ = ()
    __state__: Any

    def __init_subclass__(cls) -> None:
        """Hides the hook of the table's own class, which might register a view in that class's place."""

    @property
    def __view__(self) -> RecordView:
        return self

    def __new__(cls, /, __view__: Any = None, **fields: object) -> Any:
        """Makes `dataclasses.replace` give an ordinary table, with the marks that reading would give it."""
        table: Any = object.__new__(unmarked(cls) if __view__ is None else _value_class(__view__))
        planned = () if __view__ is None else __view__.__state__.plan.fields
        arrays = [field.attr for field in planned if isinstance(field.kind, ArrayVector)]
        values = {name: part if name in arrays else materialize(part) for name, part in fields.items()}
        table.__init__(**values)
        return table

    def __setattr__(self, name: str, value: object) -> None:
        self.__state__.assign(name, value)

    def __repr__(self) -> str:
        return f"<view of {record_repr(self)}>"

    def __eq__(self, other: object) -> bool:
        return materialize(self) == materialize(other)

    def __reduce__(self) -> tuple[object, ...]:
        return materialize, (materialize(self),)


def _value_class(view: RecordView) -> type:
    """Return the class that `materialize` would give. Only a walk through a root shows if data follows it."""
    state, cls = view.__state__, type(view).__bases__[-1]
    trailing = state.is_root() and state.within_budgets(Walk().root, state.plan, state.place, state.depth)
    return marked_class(cls, trailing_bytes=trailing) if trailing else cls
