"""This module decides how a dataclass holds each field, and writes the line that says so."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple, assert_never

from pyschema import model
from pyschema.emit.forms import Form, Forms
from pyschema.emit.module_scope import ModuleScope
from pyschema.emit.python_names import field_names
from pyschema.emit.python_text import (
    INDENT,
    Expression,
    Group,
    assignment,
    call,
    dictionary,
    docstring,
    fits,
    prefixed,
    quoted,
    statement,
)
from pyschema.emit.symbols import EnumSymbol, RecordSymbol, TypeSymbol, UnionSymbol


def width_name(scalar: model.Scalar) -> str:
    """Give the runtime's name for a scalar type, such as `UInt8`."""
    return str(scalar).capitalize().replace("Ui", "UI")


def attributes_of(element: model.Element) -> Group | None:
    return dictionary((name, quoted(value)) for name, value in element.attributes.items())


class MirroredField(NamedTuple):
    """How a dataclass holds one field. The mirror and its stub are both written from this."""

    field: model.Field
    attr: str
    form: Form | None
    """The Python form of a vector or array. It is None for a single value."""
    held: model.Scalar | model.String | TypeSymbol
    """The type of the single value, or of each element."""
    implied_id: int
    """The id that follows from the field before."""
    shows_default: bool
    is_needed: bool
    """Whether a constructor must be given the field."""
    is_keyword_only: bool
    starts_absent: bool
    """Whether a vector that a constructor does not mention is left out of the buffer."""

    @property
    def is_optional(self) -> bool:
        return self.field.deprecated or not (self.form or self.shows_default or self.is_needed)

    @property
    def is_union(self) -> bool:
        return isinstance(self.held, UnionSymbol)


def mirrored_fields(symbol: RecordSymbol, forms: Forms) -> Iterator[MirroredField]:
    """Decide how each field of a table or struct is held."""
    record, find, style = symbol.declaration, symbol.source.find, forms.style_of(symbol.source.module)
    free_id, follows_default = 0, False
    for field, attr in zip(record.fields, field_names(record), strict=True):
        form, element = forms.chosen_for(record, field, style), model.element_of(field.type)
        held = find(element.name) if isinstance(element, model.Named) else element
        if form is None and field.nested and isinstance(find(field.nested).declaration, model.Table):
            held = find(field.nested)
        elif form is None and element is not field.type:
            form = "bytes" if field.type == model.Vector(model.Scalar.UINT8) else "list"
        implied_id = free_id + 1 if isinstance(held, UnionSymbol) else free_id
        is_single = form is None and not field.deprecated
        shows_default = is_single and field.default not in (None, ())
        is_needed = isinstance(record, model.Struct) or (is_single and field.required and not shows_default)
        is_keyword_only = field.deprecated or (is_needed and follows_default)
        starts_absent = style.default_vectors == "absent" and not field.required
        yield MirroredField(
            field, attr, form, held, implied_id, shows_default, is_needed, is_keyword_only, starts_absent
        )
        free_id = field.id + 1
        follows_default |= not (is_needed or field.deprecated)


def or_none(hint: str, is_optional: bool) -> str:
    return f"{hint} | None" if is_optional else hint


class FieldWriter:
    def __init__(self, scope: ModuleScope) -> None:
        self._scope, self._word = scope, scope.word

    def lines(self, mirrored: MirroredField) -> list[str]:
        field, attr, form, held, _, shows_default, is_needed, is_keyword_only, starts_absent = mirrored
        hint, facts = or_none(self.hint(mirrored, form), mirrored.is_optional), self._facts(mirrored)
        extras: list[Expression] = [self._scope.symbol(held.tags)] if isinstance(held, UnionSymbol) else []
        if any(facts.values()):
            extras.append(call(self._word("Wire"), **facts))
        annotation = Group(f"{self._word('Annotated')}[", [hint, *extras], "]") if extras else hint
        target = prefixed(f"{attr}: ", annotation)

        value: Expression
        if is_keyword_only:
            value = call(self._word("field"), default="None" if field.deprecated else None, kw_only="True")
        elif is_needed:
            return statement(target, INDENT) + docstring(field.doc, INDENT)
        elif form:
            value = self._empty(form, held, starts_absent)
        elif isinstance(held, EnumSymbol) and isinstance(field.default, int):
            value = self._member(held, field.default)
        else:
            value = self._literal(field.default if shows_default else None)
        if isinstance(value, str) and not extras and not fits(f"{INDENT}{target} = {value}"):
            value = call(self._word("field"), default=value)
        return assignment(target, value, INDENT) + docstring(field.doc, INDENT)

    def hint(self, mirrored: MirroredField, form: Form | None) -> str:
        """Spell the type of a field in one form. Without a form, that is the type of one element."""
        if form == "bytes":
            return self._word("bytes")
        match held := mirrored.held:
            case model.Scalar() if form == "array":
                return self._word(f"{width_name(held)}Array")
            case model.Scalar():
                element = self._word("bool" if held is model.Scalar.BOOL else width_name(held))
            case model.String():
                element = self._word("str")
            case RecordSymbol() | EnumSymbol() | UnionSymbol():
                element = self._scope.symbol(held)
            case _:
                assert_never(held)
        return f"{self._word('list')}[{or_none(element, mirrored.is_union)}]" if form else element

    def _facts(self, mirrored: MirroredField) -> dict[str, Expression | None]:
        """Spell the arguments of `Wire` in their order. Those that go without saying are None."""
        field = mirrored.field
        facts: dict[str, model.Default] = {
            "name": field.name if mirrored.attr != field.name else None,
            "id": field.id if field.id != mirrored.implied_id else None,
            "required": (field.required and not mirrored.is_needed) or None,
            "deprecated": field.deprecated or None,
            "default": None if mirrored.shows_default else field.default,
            "key": field.key or None,
            "length": field.type.length if isinstance(field.type, model.Array) else None,
            "force_align": field.force_align,
            "offset64": (field.offset64 and not field.vector64) or None,
            "vector64": field.vector64 or None,
            "nested": field.nested and (field.nested if mirrored.form else True),
            "flexbuffer": field.flexbuffer or None,
            "hash": field.hash,
        }
        spelled = {name: self._literal(fact) for name, fact in facts.items() if fact is not None}
        return {**spelled, "attributes": attributes_of(field)}

    def _empty(self, form: Form, held: object, is_absent: bool) -> Expression:
        factory: Expression
        if form == "array":
            factory = call(self._word("absent_array" if is_absent else "empty_array"), quoted(str(held)))
        elif form == "list":
            factory = self._word("AbsentList" if is_absent else "list")
        elif is_absent:
            factory = self._word("AbsentBytes")
        else:
            return 'b""'
        return call(self._word("field"), default_factory=factory)

    def _member(self, symbol: EnumSymbol, number: int) -> Expression:
        cls, names = self._scope.symbol(symbol), symbol.members
        if number in names:
            return f"{cls}.{names[number]}"
        bits = [bit for bit in sorted(names) if bit & number] if symbol.declaration.bit_flags else []
        combined = " | ".join(f"{cls}.{names[bit]}" for bit in bits)
        if bits and sum(bits) == number and fits(f"{INDENT * 2}default={combined},"):
            return combined
        # Linters take any call but `field` for a default that is mutable.
        return call(self._word("field"), default=f"{cls}({number})")

    def _literal(self, value: model.Default) -> str:
        if isinstance(value, str):
            return quoted(value)
        if isinstance(value, float) and not math.isfinite(value):
            word = self._word("nan" if math.isnan(value) else "inf")
            return f"-{word}" if math.copysign(1, value) < 0 else word
        return repr(value).replace("e+", "e")
