"""The stub beside a mirror, which tells type checkers what would clutter the mirror itself.

That is what a vector takes besides a list, and the types of a view's fields.
"""

from __future__ import annotations

from pyschema import model
from pyschema.emit.field_writer import FieldWriter, MirroredField, or_none
from pyschema.emit.module_writer import SIGNATURE, Block, ModuleWriter
from pyschema.emit.python_names import escaped, field_names
from pyschema.emit.python_text import INDENT, comment
from pyschema.emit.symbols import EnumSymbol, RecordSymbol, Symbol, TagClass, TypeSymbol, UnionSymbol


class StubWriter(ModuleWriter):
    """Declares the same names as the mirror. Each table has the class of its views inside it."""

    def stub(self) -> str:
        name, body = self._module.name, self._body("", [])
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

    def _record(self, symbol: RecordSymbol) -> Block:
        record, fields = symbol.declaration, self._fields[symbol]
        with self._scope.inside_class([*(field.attr for field in fields), *_added_names(record)]):
            is_table = isinstance(record, model.Table)
            body = self._table_body(symbol) if is_table else self._struct_body(fields)
        base = self._word(type(record).__name__)
        return [f"@{self._word('dataclass')}(slots=True)", *self._class(symbol.name, base, record.doc, body)]

    def _table_body(self, symbol: RecordSymbol) -> Block:
        table, body, views = symbol.declaration, [], []
        for mirrored in self._fields[symbol]:
            plain, viewed, _ = self._hints(mirrored, may_be_absent=not mirrored.field.required)
            value = "" if mirrored.is_needed else " = ..."
            if mirrored.is_keyword_only:
                default = "" if mirrored.is_needed else "default=..., "
                value = f" = {self._word('field')}({default}kw_only=True)"
            body.append(f"{INDENT}{mirrored.attr}: {plain}{value}")
            if viewed != plain:
                views.append(f"{INDENT * 2}{mirrored.attr}: {viewed}")
        body += [f"{INDENT}class {_free(table, '_ViewFields')}:{'' if views else ' ...'}", *views]
        cls = self._scope.symbol(symbol)
        return body + self._view(table, cls, cls)

    def _struct_body(self, fields: list[MirroredField]) -> Block:
        """Spell out `__init__`, since mypy takes `Held` for a descriptor only in a field with a default."""
        hints = {field.attr: self._hints(field, may_be_absent=False) for field in fields}
        parameters = ", ".join(f"{attr}: {taken}" for attr, (_, _, taken) in hints.items())
        return [
            *(f"{INDENT}{attr}: {plain} = ..." for attr, (plain, _, _) in hints.items()),
            f"{INDENT}def __init__({escaped('self', lambda _: False, hints)}, {parameters}) -> None: ...",
        ]

    def _hints(self, mirrored: MirroredField, may_be_absent: bool) -> tuple[str, str, str]:
        """Spell a field's type in a value, in a view, and as a constructor takes it."""
        field, _, form, held, *_ = mirrored
        word, writer = self._word, FieldWriter(self._scope)
        item = writer.hint(mirrored, None)
        item_viewed = self._viewed(held) if isinstance(held, TypeSymbol) else item
        if form is None:
            plain = or_none(item, mirrored.is_optional)
            return plain, or_none(item_viewed, mirrored.is_optional), plain
        if form == "bytes":
            taken, seen = word("Bytes"), word("Memory")
        elif isinstance(held, model.Scalar):
            taken, seen = f"{word('Numbers')}[{item}]", f"{word('ArrayView')}[{item}]"
        else:
            sequence = word("Numbers" if isinstance(held, EnumSymbol) else "Sequence")
            taken = f"{sequence}[{or_none(item, mirrored.is_union)}]"
            seen = f"{word('VectorView')}[{or_none(item_viewed, mirrored.is_union)}]"
        plain = f"{or_none(writer.hint(mirrored, form), field.deprecated)}, {or_none(taken, may_be_absent)}"
        viewed = f"{or_none(seen, field.deprecated)}, {taken}"
        return f"{word('Held')}[{plain}]", f"{word('Held')}[{viewed}]", taken

    def _viewed(self, symbol: TypeSymbol) -> str:
        """Spell the type of a table, struct, enum or union where a view holds it."""
        if not isinstance(symbol, UnionSymbol):
            return self._scope.symbol(symbol) + _view_suffix(symbol.declaration)
        classes = []
        for member in symbol.declaration.members:
            held = symbol.source.held_by(member)
            cls = symbol.tag_classes.get(member.name) or held
            assert cls is not None
            classes.append(self._scope.symbol(cls) + (_view_suffix(held.declaration) if held else ""))
        return f"{self._word('Union')}[{', '.join(classes)}]" if classes else self._word("Never")

    def _members_of(self, union: UnionSymbol) -> list[Symbol]:
        held = map(union.source.held_by, union.declaration.members)
        return [*filter(None, held), *union.tag_classes.values()]

    def _tag_class(self, cls: TagClass) -> Block:
        block, held = super()._tag_class(cls), cls.source.held_by(cls.member)
        if held is None or not isinstance(held.declaration, model.Table):
            return block
        with self._scope.inside_class(_added_names(held.declaration)):
            return block + self._view(held.declaration, self._scope.symbol(cls), self._scope.symbol(held))

    def _view(self, table: model.Table | model.Struct, cls: str, fields_owner: str) -> Block:
        """Write the class of a table's views, and the method that gives one.

        The fields are a class apart. If the view of a union's further tag derived from the view of its table,
        mypy would fold the two into one, and take an `isinstance` for the tag to be false.
        """
        name, word = _free(table, "_View"), self._word
        options = f"**options: {word('Unpack')}[{word('ViewOptions')}]"
        return [
            f"{INDENT}class {name}({fields_owner}.{_free(table, '_ViewFields')}, {cls}):",
            f"{INDENT * 2}__stands_for__: {word('type')}[{cls}]",
            f"{INDENT}@{word('classmethod')}",
            f"{INDENT}def view(cls, buffer: {word('Buffer')}, {options}) -> {cls}.{name}: ...",
        ]


def _free(table: model.Table | model.Struct, name: str) -> str:
    """Name a class inside a table's class so that no field has its name."""
    return escaped(name, lambda _: False, field_names(table))


def _added_names(table: model.Table | model.Struct) -> list[str]:
    return ["view", _free(table, "_View"), _free(table, "_ViewFields")]


def _view_suffix(declaration: model.Declaration) -> str:
    """Give what follows a class's name to name its view. Only tables have one: structs are copied."""
    return f".{_free(declaration, '_View')}" if isinstance(declaration, model.Table) else ""
