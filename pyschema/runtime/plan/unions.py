"""A union's plan knows which tag goes with which class."""

from __future__ import annotations

from typing import Final, final

from pyschema import model
from pyschema.errors import EncodeError
from pyschema.runtime.mirror.markers import TagOnly, UnknownMember, non_utf8_member
from pyschema.runtime.plan import faults
from pyschema.runtime.plan.kind import Indirect, Kind
from pyschema.runtime.plan.numbers import Integer
from pyschema.runtime.plan.records import StructPlan
from pyschema.runtime.plan.text import is_non_utf8

NO_MEMBER: Final = "NONE"
LACKS_STRUCT: Final = "the union has the tag of a struct but no value"

_LISTED_TAGS: Final = 256


@final
class Case:
    """One member of a union: a table, a struct or a string."""

    def __init__(self, tag: int, name: str, cls: type, kind: Kind) -> None:
        self.tag: Final = tag
        self.name: Final = name
        self.json_name: Final = f'"{name}"'.encode()
        self.cls: Final = cls
        self.kind: Final = kind
        self.may_lack_value = not isinstance(kind, StructPlan)
        """Verifiers let a table or string be missing behind its tag, but not a struct."""

    def make_text(self, text: str) -> object:
        """Return a string member in the class of its tag."""
        if self.cls is str:
            return text
        return non_utf8_member(self.cls, text) if is_non_utf8(text) else self.cls(text)


@final
class UnionPlan(Indirect):
    def __init__(self, declaration: model.Union, cases: list[Case]) -> None:
        super().__init__(False)
        self.declaration: Final = declaration
        self.integer: Final = Integer(declaration.underlying)
        self.cases: Final = cases
        self.by_tag: Final = {case.tag: case for case in reversed(cases)}
        self.listed: Final[list[Case | None]] = [self.by_tag.get(tag) for tag in range(_LISTED_TAGS)]
        """The cases that have small tags, where an index finds them sooner than a key."""
        self.by_name: Final = {case.name: case for case in cases}
        self.by_class: Final = {case.cls: case for case in cases}
        self.numbers: Final = {NO_MEMBER: 0, **{case.name: case.tag for case in cases}}

    def case_of_tag(self, tag: int) -> Case | None:
        return self.listed[tag] if 0 <= tag < _LISTED_TAGS else self.by_tag.get(tag)

    def case_of_value(self, value: object) -> Case | None:
        """Return the member that a value is stored as, or None for `None`, `TagOnly` and `UnknownMember`."""
        cls = type(value)
        case = self.by_class.get(cls)
        if case is not None or value is None or cls is TagOnly or cls is UnknownMember:
            return case
        for base in cls.__mro__:
            if base in self.by_class:
                return self.by_class[base]
        raise faults.wrong_member([case.cls for case in self.cases], cls)

    def case_without_value(self, value: TagOnly, is_single: bool, is_required: bool) -> Case:
        """Return the member of a `TagOnly` that can be written."""
        case = self.by_tag.get(value.tag)
        if case is None or not case.may_lack_value or not is_single:
            raise faults.wrong_member([case.cls for case in self.cases], TagOnly)
        if is_required:
            raise EncodeError(faults.MISSING)
        return case
