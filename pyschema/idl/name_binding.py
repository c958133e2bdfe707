"""`bind_names` binds each use of a name to its declaration.

As in flatc, all files feed one table of names, and a name is looked up among those declared so far.
Only a table or struct can be used earlier: the use waits for the next one declared under that name.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from pyschema.idl import limits
from pyschema.idl.faults import Faults, suggest
from pyschema.idl.syntax import Declaration, File, Item, TypeUse, Word
from pyschema.model import Named, Scalar, String, short_name
from pyschema.support.literals import quote
from pyschema.support.wording import nearest

_BUILT_IN_TYPES: dict[str, Scalar | String] = {
    **{scalar.value: scalar for scalar in Scalar},
    "byte": Scalar.INT8,
    "ubyte": Scalar.UINT8,
    "short": Scalar.INT16,
    "ushort": Scalar.UINT16,
    "int": Scalar.INT32,
    "uint": Scalar.UINT32,
    "long": Scalar.INT64,
    "ulong": Scalar.UINT64,
    "float": Scalar.FLOAT32,
    "double": Scalar.FLOAT64,
    "string": String(),
}
_BUILT_IN_ATTRIBUTES = """
    deprecated required key shared hash id force_align bit_flags original_order nested_flatbuffer flexbuffer
    offset64 vector64 private streaming idempotent csharp_partial cpp_type cpp_ptr_type cpp_ptr_type_get
    cpp_str_type cpp_str_flex_ctor native_inline native_custom_alloc native_type native_type_pack_name
    native_default
"""
_MOST_SEARCHES = 20
"""Only this many uses of unknown names get a hint, since finding one means reading every declaration."""


def bind_names(files: list[File], faults: Faults) -> None:
    """Qualify each declaration's name, set the target of every use of a type, and fill in `File.needs`."""
    binder = _Binder(files, faults)
    for file in files:
        binder.bind_file(file)
    binder.report_unbound()


def candidates(name: str, namespace: str) -> Iterator[str]:
    """List what `name` may stand for in `namespace`, innermost first."""
    while namespace:
        yield f"{namespace}.{name}"
        namespace = namespace.rpartition(".")[0]
    yield name


class _Waiting(NamedTuple):
    """A use of a name that no declaration has answered yet."""

    use: TypeUse
    enums_before: int | None = None
    """How many enums and unions preceded it, or None if neither could stand in its place."""
    is_root: bool = False


class _Binder:
    def __init__(self, files: list[File], faults: Faults) -> None:
        self._needs = {file.path: file.needs for file in files}
        self._faults = faults
        self._namespace = ""
        self._attributes = {name: set[str]() for name in _BUILT_IN_ATTRIBUTES.split()}
        """The paths of the files that declare each attribute."""
        self._enums: dict[str, Declaration] = {}
        self._records: dict[str, Declaration] = {}
        self._services: dict[str, Declaration] = {}
        self._waiting: dict[str, list[_Waiting]] = {}
        self._unknown_roots: list[_Waiting] = []

    def bind_file(self, file: File) -> None:
        self._namespace = ""
        for statement in file.statements:
            if isinstance(statement, Declaration):
                self._declare(statement)
            elif statement.keyword == "namespace":
                self._enter(statement.argument)
            elif statement.keyword == "attribute":
                self._attributes.setdefault(statement.argument.text, set()).add(file.path)
            elif statement.keyword == "root_type":
                file.roots.append(TypeUse(statement.argument.text, statement.argument.position))
                self._bind_root(file.roots[-1])

    def report_unbound(self) -> None:
        declared = self._enums | self._records
        unbound = chain(self._unknown_roots, *self._waiting.values())
        unknown = [waiting for waiting in unbound if not self._faults.may_have_missed(waiting.use.name)]
        for count, waiting in enumerate(unknown):
            message = _explain_unknown(waiting, declared if count < _MOST_SEARCHES else {})
            self._faults.add(waiting.use.position, message)

    def _enter(self, namespace: Word) -> None:
        if namespace.text.count(".") < limits.NAMESPACE_DEPTH:
            self._namespace = namespace.text
        else:
            self._faults.add(namespace.position, f"a namespace has at most {limits.NAMESPACE_DEPTH} parts")
            self._faults.skipped_a_file = True

    def _qualify(self, name: str) -> str:
        return f"{self._namespace}.{name}" if self._namespace else name

    def _declare(self, declaration: Declaration) -> None:
        bare, kind = declaration.name, declaration.kind
        name = declaration.name = self._qualify(bare)
        is_record = kind in ("table", "struct")
        if kind == "rpc_service":
            table, earlier = self._services, self._services.get(name)
        else:
            table = self._records if is_record else self._enums
            earlier = self._records.get(name) or self._enums.get(name)
        if earlier:
            self._faults.add(declaration.position, f"{quote(name)} is already declared at {earlier.position}")
        else:
            table[name] = declaration
        if is_record and not earlier:
            for use, *_ in self._waiting.pop(bare, None) or self._waiting.pop(name, []):
                self._link(use, declaration)
                use.early = True
        self._check_attributes(declaration.attributes)
        if declaration.underlying:
            self._bind(declaration.underlying)
        for item in declaration.items:
            self._bind_item(item, declaration)

    def _bind_item(self, item: Item, parent: Declaration) -> None:
        self._check_attributes(item.attributes)
        name, is_field = item.name, parent.kind in ("table", "struct")
        if is_field and (self._waits_as(name) or self._find(name, self._records)):
            self._faults.add(item.position, f"a field cannot be named like the table or struct {quote(name)}")
        if parent.kind == "union" and item.type is None:
            item.type = TypeUse(item.name, item.position)
            self._bind_record(item.type)
        elif item.type and parent.kind != "enum":
            self._bind(item.type, built_in=parent.kind != "rpc_service")
        if item.inner and parent.kind == "rpc_service":
            self._bind(item.inner, built_in=False)
        elif item.inner:
            self._bind_record(item.inner)
        for word in item.value.text.split() if item.value and item.value.kind == "string" else ():
            prefix, dot, _ = word.partition(".")  # An integer may default to "Color.Red".
            if dot and (enum := self._find(prefix, self._enums)):
                self._needs[item.position.file].add(enum.position.file)

    def _check_attributes(self, attributes: dict[str, Word]) -> None:
        for name, attribute in attributes.items():
            path = attribute.position.file
            if name in self._attributes:
                if path not in self._attributes[name]:
                    self._needs[path] |= self._attributes[name]
            elif not self._faults.may_have_missed(name):
                advice = f'; declare it first with `attribute "{name[:80]}";`'
                hint = suggest(name, self._attributes) or advice
                self._faults.add(attribute.position, f"unknown attribute {quote(name)}{hint}")

    def _bind(self, use: TypeUse, built_in: bool = True) -> None:
        if built_in and use.name in _BUILT_IN_TYPES:
            use.target = _BUILT_IN_TYPES[use.name]
        elif enum := self._find(use.name, self._enums):
            self._link(use, enum)
        else:
            self._bind_record(use, len(self._enums) if built_in else None)

    def _bind_record(self, use: TypeUse, enums_before: int | None = None) -> None:
        waits_as = self._waits_as(use.name)
        if not waits_as and (record := self._find(use.name, self._records)):
            self._link(use, record)
        else:
            self._waiting.setdefault(waits_as or use.name, []).append(_Waiting(use, enums_before))

    def _link(self, use: TypeUse, declaration: Declaration) -> None:
        kind: Any = declaration.kind
        use.target = Named(kind, declaration.name)
        self._needs[use.position.file].add(declaration.position.file)

    def _waits_as(self, name: str) -> str | None:
        """Find the name under which an earlier use is waiting for the same table or struct."""
        if name in self._waiting:
            return name
        for candidate in candidates(name, self._namespace):
            if candidate in self._waiting:
                return candidate
            if candidate in self._records:
                break
        return None

    def _find(self, name: str, declared: dict[str, Declaration]) -> Declaration | None:
        return next(filter(None, map(declared.get, candidates(name, self._namespace))), None)

    def _bind_root(self, use: TypeUse) -> None:
        names = (use.name, self._qualify(use.name))
        name = next((name for name in names if name in self._waiting or name in self._records), None)
        if name is None:
            self._unknown_roots.append(_Waiting(use, is_root=True))
        elif name in self._waiting:
            self._waiting[name].append(_Waiting(use))
        else:
            self._link(use, self._records[name])


def _explain_unknown(waiting: _Waiting, declared: dict[str, Declaration]) -> str:
    """Say why a use found no type. `declared` has the enums and unions first, in their order."""
    name = waiting.use.name
    if name in _BUILT_IN_TYPES and not waiting.is_root:
        hint = "; a union takes a string under an alias, as in `Text: string`" if name == "string" else ""
        return f"expected a table or struct, found `{name}`{hint}"
    unknown = f"unknown {'root type' if waiting.is_root else 'type'} {quote(name)}"
    for index, found in enumerate(declared.values()):
        if f".{found.name}".endswith(f".{name}"):
            what = f"the {found.kind} {quote(found.name)} at {found.position}"
            if waiting.is_root and found.kind != "table":
                return f"the root type must be a table, not {what}"
            if waiting.is_root:
                return f"{unknown}; write `root_type {found.name};`, after {what}"
            if found.kind in ("enum", "union"):
                if waiting.enums_before is None:
                    return f"expected a table or struct, found {what}; wrap it in a table"
                if index >= waiting.enums_before:
                    return f"{unknown}; {what} must be declared before its use"
            return f"{unknown}; {what} needs its full name here"
    by_short_name = {short_name(full): full for full in declared}
    if "." not in name:
        return unknown + suggest(name, [*(() if waiting.is_root else _BUILT_IN_TYPES), *by_short_name])
    meant = nearest(short_name(name), by_short_name)
    return f"{unknown}; did you mean {quote(by_short_name[meant])}?" if meant else unknown
