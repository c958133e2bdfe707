"""The stub beside a mirror, which tells type checkers what would clutter the mirror itself.

That is what a vector takes besides a list, and the types of a view's fields.
"""

from __future__ import annotations

from typing import NamedTuple

from pyschema import model
from pyschema.emit.field_writer import FieldWriter, has_no_default
from pyschema.emit.forms import Form
from pyschema.emit.module_writer import SIGNATURE, Block, ModuleWriter
from pyschema.emit.python_names import escaped, field_names
from pyschema.emit.python_text import INDENT, comment
from pyschema.emit.symbols import Symbol, TagClass, TypeSymbol, UnionSymbol


class _Hints(NamedTuple):
    plain: str
    viewed: str
    taken: str
    """What a constructor takes."""
    is_needed: bool


class StubWriter(ModuleWriter):
    """Declares the same names as the mirror. Each table has the class of its views inside it."""

    def stub(self, name: str) -> str:
        body = self._body("", [])
        header = [
            comment(f"{SIGNATURE.format(f'{name}.pyi')} Do not edit it."),
            comment(f"It is for type checkers; people read {name}.py."),
            "# ruff: noqa",
            "# fmt: off",
            '# mypy: disable-error-code="arg-type, assignment, misc, override"',
            "# pyright: reportIncompatibleVariableOverride=false",
        ]
        return "\n".join([*header, "", body, ""])

    def _wire(self, symbol: TypeSymbol, *underlying: str, **facts: object) -> Block:
        return []

    def _members(self, enum: model.Enum | model.Union, cls: str, as_bits: bool) -> tuple[None, Block]:
        return None, super()._members(enum, cls, as_bits)[1]

    def _record(self, symbol: TypeSymbol, record: model.Table | model.Struct) -> Block:
        style, writer = self._forms.style_of(symbol.source), self._field_writer(symbol)
        with self._scope.inside_class([*self._attrs[symbol], *_added_names(record)]):
            fields = {
                attr: self._hints(
                    symbol, writer, field, *writer.shape(field, self._forms.chosen_for(record, field, style))
                )
                for field, attr in zip(record.fields, self._attrs[symbol], strict=True)
            }
            if isinstance(record, model.Table):
                body = self._table_body(record, self._scope.symbol(symbol), fields)
            else:
                body = _struct_body(fields)
        base = self._word("Table" if isinstance(record, model.Table) else "Struct")
        return [f"@{self._word('dataclass')}(slots=True)", *self._class(symbol.name, base, record.doc, body)]

    def _table_body(self, table: model.Table, cls: str, fields: dict[str, _Hints]) -> Block:
        body, after_default = [], False
        for field, (attr, hints) in zip(table.fields, fields.items(), strict=True):
            value = "" if hints.is_needed else " = ..."
            if field.deprecated or (hints.is_needed and after_default):
                value = f" = {self._word('field')}({'default=..., ' * field.deprecated}kw_only=True)"
            after_default |= not (hints.is_needed or field.deprecated)
            body.append(f"{INDENT}{attr}: {hints.plain}{value}")
        viewed = [f"{INDENT * 2}{attr}: {it.viewed}" for attr, it in fields.items() if it.viewed != it.plain]
        body += [f"{INDENT}class {_fields_name(table)}:{'' if viewed else ' ...'}", *viewed]
        return body + self._view(table, cls, cls)

    def _hints(
        self, owner: TypeSymbol, writer: FieldWriter, field: model.Field, form: Form | None, held: model.Type
    ) -> _Hints:
        word, in_table = self._word, isinstance(owner.declaration, model.Table)
        symbol = self._find(owner.source, held.name) if isinstance(held, model.Named) else None
        is_union = isinstance(symbol, UnionSymbol)
        one = writer.hint(held, None, is_union)
        one_viewed = self._viewed(symbol) if symbol else one
        is_needed = has_no_default(field, form, in_table)
        if form is None:
            has_value = is_needed or field.default is not None
            or_none = " | None" * (field.deprecated or not has_value)
            return _Hints(one + or_none, one_viewed + or_none, one + or_none, is_needed)

        if form == "bytes":
            taken, seen = word("Bytes"), word("Memory")
        elif isinstance(held, model.Scalar):
            taken, seen = f"{word('Numbers')}[{one}]", f"{word('ArrayView')}[{one}]"
        else:
            is_enum = isinstance(held, model.Named) and held.kind == "enum"
            taken = f"{word('Numbers' if is_enum else 'Sequence')}[{one}{' | None' * is_union}]"
            seen = f"{word('VectorView')}[{one_viewed}{' | None' * is_union}]"
        or_none, may_be_absent = " | None" * field.deprecated, in_table and not field.required
        plain = f"{writer.hint(held, form, is_union)}{or_none}, {taken}{' | None' * may_be_absent}"
        return _Hints(
            f"{word('Held')}[{plain}]", f"{word('Held')}[{seen}{or_none}, {taken}]", taken, is_needed
        )

    def _viewed(self, symbol: TypeSymbol) -> str:
        """The type of a table, struct, enum or union where a view holds it."""
        if not isinstance(symbol, UnionSymbol):
            return self._scope.symbol(symbol) + _view_suffix(symbol.declaration)
        classes = []
        for member in symbol.declaration.members:
            held = self._member_symbol(symbol, member)
            cls = symbol.tag_classes.get(member.name) or held
            assert cls is not None
            classes.append(self._scope.symbol(cls) + (_view_suffix(held.declaration) if held else ""))
        return f"{self._word('Union')}[{', '.join(classes)}]" if classes else self._word("Never")

    def _members_of(self, union: UnionSymbol) -> list[Symbol]:
        held = (self._member_symbol(union, member) for member in union.declaration.members)
        return [*filter(None, held), *union.tag_classes.values()]

    def _member_symbol(self, union: UnionSymbol | TagClass, member: model.Member) -> TypeSymbol | None:
        return self._find(union.source, member.type.name) if isinstance(member.type, model.Named) else None

    def _tag_class(self, cls: TagClass) -> Block:
        block, held = super()._tag_class(cls), self._member_symbol(cls, cls.member)
        if held is None or not isinstance(held.declaration, model.Table):
            return block
        with self._scope.inside_class(_added_names(held.declaration)):
            return block + self._view(held.declaration, self._scope.symbol(cls), self._scope.symbol(held))

    def _view(self, table: model.Table, cls: str, fields_owner: str) -> Block:
        """The class of a table's views, and the method that gives one.

        The fields are a class apart. If the view of a union's further tag derived from the view of its table,
        mypy would fold the two into one, and take an `isinstance` for the tag to be false.
        """
        name, word = _view_name(table), self._word
        options = f"**options: {word('Unpack')}[{word('ViewOptions')}]"
        return [
            f"{INDENT}class {name}({fields_owner}.{_fields_name(table)}, {cls}):",
            f"{INDENT * 2}__stands_for__: {word('type')}[{cls}]",
            f"{INDENT}@{word('classmethod')}",
            f"{INDENT}def view(cls, buffer: {word('Buffer')}, {options}) -> {cls}.{name}: ...",
        ]


def _struct_body(fields: dict[str, _Hints]) -> Block:
    """mypy takes `Held` for a descriptor only in a field with a default, so `__init__` is spelled out."""
    parameters = ", ".join(f"{attr}: {hints.taken}" for attr, hints in fields.items())
    return [
        *(f"{INDENT}{attr}: {hints.plain} = ..." for attr, hints in fields.items()),
        f"{INDENT}def __init__({escaped('self', lambda _: False, fields)}, {parameters}) -> None: ...",
    ]


def _view_name(table: model.Table | model.Struct) -> str:
    return escaped("_View", lambda _: False, field_names(table))


def _fields_name(table: model.Table | model.Struct) -> str:
    return escaped("_ViewFields", lambda _: False, field_names(table))


def _added_names(table: model.Table | model.Struct) -> list[str]:
    return ["view", _view_name(table), _fields_name(table)]


def _view_suffix(declaration: model.Declaration) -> str:
    """Give what follows a class's name to name its view. Only tables have one: structs are copied."""
    return f".{_view_name(declaration)}" if isinstance(declaration, model.Table) else ""
