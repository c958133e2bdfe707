"""The layout plan of each mirror class. Every codec is built from it, so wire rules are stated once."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from functools import cached_property, partial, wraps
from itertools import repeat
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from pyschema import model
from pyschema.errors import EncodeError
from pyschema.model import Scalar
from pyschema.runtime.base import Struct
from pyschema.runtime.classes import Binding, describe, facts_of
from pyschema.runtime.markers import AbsentBytes, AbsentList, AbsentStr, unmarked

Kind: TypeAlias = Literal["scalar", "string", "struct", "table", "union", "nested"]

_OBJECT_COST = 48
_POINTER_COST = 8
_FLEXBUFFER_ALIGNMENT = 8
_LARGEST_STRUCT_ALIGNMENT = 32
_MOST_REMEMBERED_NUMBERS = 4096

_Plan = TypeVar("_Plan", bound="Plan")
_Built = TypeVar("_Built")


class Plan:
    """Holds what codecs build from it, so that this lives as long as the mirror's classes do."""

    def __init__(self) -> None:
        self.built: dict[object, Any] = {}


def per_plan(build: Callable[[_Plan], _Built]) -> Callable[[_Plan], _Built]:
    """Cache a function of a plan. Threads that race may each build, but all get the same result."""

    @wraps(build)
    def cached(plan: _Plan) -> _Built:
        built: _Built | None = plan.built.get(build)
        return plan.built.setdefault(build, build(plan)) if built is None else built

    return cached


def plan_of(cls: Any) -> Any:
    """The `RecordPlan`, `EnumPlan` or `UnionPlan` of a mirror class or of a subclass."""
    plan = cls.__dict__.get("__plan__")
    if plan is None:
        if unmarked(cls) is not cls:
            plan = plan_of(unmarked(cls))
        elif issubclass(cls, enum.Enum):
            plan = UnionPlan(cls) if facts_of(cls).union else EnumPlan(cls)
        else:
            plan = RecordPlan(cls)
        cls.__plan__ = plan
    return plan


class Members(dict[int, Any]):
    """An enum's members by number. A number that the schema does not list gets a nameless extra member."""

    def __init__(self, cls: Any) -> None:
        super().__init__((member._value_, member) for member in cls.__members__.values())
        self.cls = cls

    def __missing__(self, number: int) -> Any:
        if issubclass(self.cls, enum.Flag) and number >= 0:
            member = self.cls(number)
        else:
            member = int.__new__(self.cls, number)
            member._name_, member._value_ = f"UNKNOWN_{number}", number
            member.__reduce_ex__ = lambda protocol: (enum_member, (self.cls, number))
        if len(self) < _MOST_REMEMBERED_NUMBERS:
            self[number] = member
        else:
            self.cls._value2member_map_.pop(number, None)  # Where a Flag would keep it for good.
        return member


def enum_member(cls: Any, number: int) -> Any:
    """The member of a mirror's enum that has this number, listed or not."""
    return plan_of(cls).members[number]


class EnumPlan(Plan):
    def __init__(self, cls: Any) -> None:
        super().__init__()
        declaration = describe(cls).declaration
        assert isinstance(declaration, model.Enum)
        self.cls = cls
        self.declaration = declaration
        self.scalar = declaration.underlying
        self.members = Members(cls)


class Case(NamedTuple):
    """One member of a union."""

    tag: int
    name: str
    cls: Any
    record: RecordPlan | None
    """None for a string."""


class UnionPlan(Plan):
    def __init__(self, cls: Any) -> None:
        super().__init__()
        declaration, bindings = describe(cls)
        assert isinstance(declaration, model.Union)
        self.declaration = declaration
        self.scalar = declaration.underlying
        self.cases = [
            Case(member.value, member.name, held, None if issubclass(held, str) else plan_of(held))
            for member, (_, _, held) in zip(declaration.members, bindings, strict=True)
        ]
        self.by_tag = {case.tag: case for case in reversed(self.cases)}
        self.by_class = {case.cls: case for case in self.cases}

    def may_lack_value(self, tag: int) -> bool:
        """Verifiers let a table or string be missing behind its tag, but not a struct."""
        case = self.by_tag.get(tag)
        return case is not None and not (case.record and case.record.is_struct)

    def case_of(self, cls: type) -> Case:
        """The member that values of this class are stored as. The nearest base class decides."""
        for base in cls.__mro__:
            if base in self.by_class:
                return self.by_class[base]
        classes = [case.cls.__name__ for case in self.cases]
        expected = ", ".join(classes[:12]) + ", ..." * (len(classes) > 12)
        raise EncodeError(f"expected one of {expected or 'no class'}, found {cls.__name__}")


class FieldPlan(Plan):
    """One field of a table or struct.

    `kind` is what one value is, and `form` how Python holds the field: "single", or a vector or fixed array
    as "list", "bytes" or "array". A nested_flatbuffer typed as its root is a single "nested" value.
    """

    scalar: Scalar
    """Of a number or enum, or of a union's tag."""
    record: RecordPlan
    """Of a struct, table or nested root."""
    union: UnionPlan

    def __init__(self, owner: RecordPlan, field: model.Field, binding: Binding) -> None:
        super().__init__()
        self.owner, self.field = owner, field
        self.name, self.attr, self.form = field.name, binding.attr, binding.form
        self.slot = field.id
        self.required = field.required and not field.deprecated
        self.length = field.type.length if isinstance(field.type, model.Array) else None
        self.holds_buffer = field.flexbuffer or field.nested is not None
        self.enum: EnumPlan | None = None
        self.kind: Kind = "scalar"

        element = model.element_of(field.type)
        target = binding.target and plan_of(binding.target)
        if isinstance(target, EnumPlan):
            self.enum, self.scalar = target, target.scalar
        elif isinstance(target, UnionPlan):
            self.kind, self.union, self.scalar = "union", target, target.scalar
        elif isinstance(target, RecordPlan):
            self.kind = "nested" if field.nested else "struct" if target.is_struct else "table"
            self.record = target
        elif isinstance(element, Scalar):
            self.scalar = element
        else:
            self.kind = "string"

        # What one value takes where it is stored: itself, or an offset to it.
        self.item_size = self.item_alignment = 4
        self.item_cost = _POINTER_COST
        """Roughly the memory that one decoded value takes, beyond what its own reader accounts for."""
        if self.kind == "scalar":
            self.item_size = self.item_alignment = self.scalar.size
            self.item_cost = (
                self.item_size if self.form in ("bytes", "array") else min(8 * self.item_size, 40)
            )
        elif self.kind == "string":
            self.item_cost += _OBJECT_COST
        elif self.kind == "struct":
            self.item_size, self.item_alignment = self.record.size, self.record.alignment
            self.item_cost += self.record.cost

        # What the field takes in its table or struct.
        self.is_inline = owner.is_struct or (self.form == "single" and self.kind in ("scalar", "struct"))
        self.size = self.alignment = 8 if field.offset64 else 4
        if self.is_inline:
            self.size, self.alignment = self.item_size * (self.length or 1), self.item_alignment
        self.length_size = 8 if field.vector64 else 4

        self.content_alignment = max(
            self.length_size,
            self.item_alignment if self.kind in ("scalar", "struct") else 1,
            field.force_align or 1,
            _FLEXBUFFER_ALIGNMENT if field.flexbuffer else 1,
            # Nested bytes that stay opaque could hold anything.
            _LARGEST_STRUCT_ALIGNMENT if field.nested and self.kind != "nested" else 1,
        )
        """Of a vector's first element."""

    @cached_property
    def default(self) -> Any:
        """What the field reads as when it is absent. Use `make_absent` for a list or array."""
        default = self.field.default
        if self.field.deprecated:
            return None
        if self.form == "bytes":
            return AbsentBytes()
        if isinstance(default, str):
            return AbsentStr(default)
        if self.enum and isinstance(default, int):
            return self.enum.members[default]
        return default if self.kind == "scalar" else None

    @cached_property
    def make_absent(self) -> Callable[[], Any] | None:
        """Makes what an absent field reads as, where tables cannot share that."""
        if self.field.deprecated or self.form in ("single", "bytes"):
            return None
        if self.form == "list":
            return AbsentList
        from pyschema.runtime.arrays import AbsentArray

        return partial(AbsentArray, 0, self.scalar.value)

    def absent(self) -> Any:
        return self.make_absent() if self.make_absent else self.default

    def absents(self, count: int) -> Iterator[Any]:
        make = self.make_absent
        return (make() for _ in range(count)) if make else repeat(self.default, count)

    @cached_property
    def sort_key(self) -> Callable[[Any], Any] | None:
        """What the elements are ordered by, if this is a vector of keyed tables or structs."""
        keyed = self.form == "list" and self.length is None and self.kind in ("table", "struct")
        return self.record.sort_key if keyed else None


class RecordPlan(Plan):
    """A table or struct. `cls` is the class to make: the mirror's, or a subclass of it."""

    def __init__(self, cls: Any) -> None:
        super().__init__()
        self.cls = cls
        self.name: str = cls.__name__
        self.is_struct = issubclass(cls, Struct)
        identifier = facts_of(cls).identifier
        self.identifier = identifier.encode() if identifier else b""

    @cached_property
    def declaration(self) -> Any:
        return describe(self.cls).declaration

    @cached_property
    def fields(self) -> tuple[FieldPlan, ...]:
        """In the order of the class."""
        pairs = zip(self.declaration.fields, describe(self.cls).bindings, strict=True)
        return tuple(FieldPlan(self, field, binding) for field, binding in pairs)

    @property
    def size(self) -> int:
        """Of a struct."""
        return self.declaration.size  # type: ignore[no-any-return]

    @property
    def alignment(self) -> int:
        """Of a struct."""
        return self.declaration.alignment  # type: ignore[no-any-return]

    @cached_property
    def slot_count(self) -> int:
        return max((field.slot + 1 for field in self.fields), default=0)

    @cached_property
    def cost(self) -> int:
        """Roughly the memory that one decoded value takes, without what its offsets lead to."""
        inline = sum(field.item_cost * (field.length or 1) for field in self.fields if field.is_inline)
        others = sum(_POINTER_COST + _OBJECT_COST for field in self.fields if not field.is_inline)
        return _OBJECT_COST + inline + others

    @cached_property
    def tables_below(self) -> set[RecordPlan]:
        """The tables that this one can hold, at any depth."""
        found: set[RecordPlan] = set()
        queue = [self]
        for table in queue:
            for field in table.fields:
                held = [case.record for case in field.union.cases] if field.kind == "union" else []
                for record in [field.record] if field.kind in ("table", "nested") else held:
                    if record and not record.is_struct and record not in found:
                        found.add(record)
                        queue.append(record)
        return found

    @cached_property
    def key(self) -> FieldPlan | None:
        return next((field for field in self.fields if field.field.key), None)

    @cached_property
    def sort_key(self) -> Callable[[Any], Any] | None:
        """Gives a value's key. Python orders strings by code point, which is also their order in UTF-8."""
        key = self.key
        if key is None:
            return None
        get = attrgetter(key.attr)
        if key.field.deprecated:
            fallback = key.field.default or (
                "" if key.kind == "string" else () if key.kind == "struct" else 0
            )
            return lambda value: comparable(fallback if get(value) is None else get(value))
        return get if key.form == "single" and key.kind != "struct" else lambda value: comparable(get(value))


def comparable(key: Any) -> Any:
    """A key that is a struct or an array as nested tuples, which order as flatc orders it."""
    if isinstance(key, Struct):
        return tuple(comparable(getattr(key, name)) for name in key.__dataclass_fields__)
    return tuple(map(comparable, key)) if isinstance(key, list | tuple | bytes) else key
