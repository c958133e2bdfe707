"""The line of a dataclass that mirrors one field."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from pyschema import model
from pyschema.emit.forms import DefaultVectors, Form
from pyschema.emit.module_scope import ModuleScope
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
from pyschema.emit.symbols import EnumSymbol, TypeSymbol, UnionSymbol


def width_name(scalar: model.Scalar) -> str:
    """The runtime's name for a scalar type: `UInt8`."""
    return str(scalar).capitalize().replace("Ui", "UI")


def attributes_of(element: model.Element) -> Group | None:
    return dictionary((name, quoted(value)) for name, value in element.attributes.items())


def _shows_default(field: model.Field, form: Form | None) -> bool:
    return form is None and field.default not in (None, ()) and not field.deprecated


def has_no_default(field: model.Field, form: Form | None, in_table: bool) -> bool:
    """Whether a constructor must be given the field."""
    is_required = field.required and form is None and not field.deprecated
    return not in_table or (is_required and not _shows_default(field, form))


class FieldWriter:
    """Writes the fields of one table or struct, in order."""

    def __init__(
        self,
        scope: ModuleScope,
        types: Callable[[str], TypeSymbol],
        in_table: bool,
        default_vectors: DefaultVectors,
    ) -> None:
        self._default_vectors = default_vectors
        self._scope, self._types, self._in_table = scope, types, in_table
        self._word = scope.word
        self._next_id = 0
        self._after_default = False

    def lines(self, field: model.Field, attr: str, chosen: Form | None) -> list[str]:
        form, held = self.shape(field, chosen)
        symbol = self._types(held.name) if isinstance(held, model.Named) else None
        is_union = isinstance(symbol, UnionSymbol)

        shows_default, is_needed = _shows_default(field, form), has_no_default(field, form, self._in_table)
        is_optional = field.deprecated or not (form or shows_default or is_needed)
        hint = self.hint(held, form, is_union) + " | None" * is_optional

        facts = self._facts(field)
        facts.update(
            name=quoted(field.name) if attr != field.name else None,
            id=str(field.id) if field.id != self._next_id + is_union else None,
            required="True" if field.required and not is_needed else None,
            default=None if field.default is None or shows_default else self._literal(field.default),
            nested=field.nested and (quoted(field.nested) if form else "True"),
        )
        extras: list[Expression] = []
        if isinstance(symbol, UnionSymbol):
            extras.append(self._scope.symbol(symbol.tags))
        if any(facts.values()):
            extras.append(call(self._word("Wire"), **facts))
        annotation = Group(f"{self._word('Annotated')}[", [hint, *extras], "]") if extras else hint
        target = prefixed(f"{attr}: ", annotation)

        value: Expression | None
        if field.deprecated:
            value = call(self._word("field"), default="None", kw_only="True")
        elif is_needed:
            value = call(self._word("field"), kw_only="True") if self._after_default else None
        else:
            value = self._empty(field, held, form) if form else self._default(field, symbol, shows_default)
            if isinstance(value, str) and not extras and not fits(f"{INDENT}{target} = {value}"):
                value = call(self._word("field"), default=value)
            self._after_default = True
        self._next_id = field.id + 1
        code = statement(target, INDENT) if value is None else assignment(target, value, INDENT)
        return code + docstring(field.doc, INDENT)

    def shape(self, field: model.Field, chosen: Form | None) -> tuple[Form | None, model.Type]:
        """The form of a sequence (None for a single value), and the type of what the field holds."""
        if not isinstance(field.type, model.Vector | model.Array):
            return None, field.type
        if chosen or field.type != model.Vector(model.Scalar.UINT8):
            return chosen or "list", field.type.element
        if field.nested and isinstance(self._types(field.nested).declaration, model.Table):
            return None, model.Named("table", field.nested)
        return "bytes", field.type.element

    def hint(self, held: model.Type, form: Form | None, is_union: bool) -> str:
        if form == "bytes":
            return self._word("bytes")
        if isinstance(held, model.Named):
            one = self._scope.symbol(self._types(held.name))
        elif not isinstance(held, model.Scalar):
            one = self._word("str")
        elif form == "array":
            return self._word(f"{width_name(held)}Array")
        else:
            one = self._word("bool" if held is model.Scalar.BOOL else width_name(held))
        return f"{self._word('list')}[{one}{' | None' * is_union}]" if form else one

    def _facts(self, field: model.Field) -> dict[str, Expression | None]:
        """List the arguments of `Wire` in order. Those that the model alone does not decide are None."""
        facts: Mapping[str, model.Default] = {
            **dict.fromkeys(("name", "id", "required")),
            "deprecated": field.deprecated,
            "default": None,
            "key": field.key,
            "length": field.type.length if isinstance(field.type, model.Array) else None,
            "force_align": field.force_align,
            "offset64": field.offset64 and not field.vector64,
            "vector64": field.vector64,
            "nested": None,
            "flexbuffer": field.flexbuffer,
            "hash": field.hash,
        }
        spelled = {
            key: None if value is None or value is False else self._literal(value)
            for key, value in facts.items()
        }
        return {**spelled, "attributes": attributes_of(field)}

    def _empty(self, field: model.Field, held: model.Type, form: Form) -> Expression:
        is_absent = self._default_vectors == "absent" and not field.required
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

    def _default(self, field: model.Field, symbol: TypeSymbol | None, is_shown: bool) -> Expression:
        if not (isinstance(symbol, EnumSymbol) and isinstance(field.default, int)):
            return self._literal(field.default if is_shown else None)
        cls, number, names = self._scope.symbol(symbol), field.default, symbol.members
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
            return "-" * (math.copysign(1, value) < 0) + self._word("nan" if math.isnan(value) else "inf")
        return repr(value).replace("e+", "e")
