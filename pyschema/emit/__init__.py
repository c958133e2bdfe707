"""`emit` turns schemas into mirrors: the source of a package with one module for each .fbs file."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from pyschema import model
from pyschema.emit.forms import DefaultVectors, Form, Forms, Style
from pyschema.emit.module_map import ModuleMap, OptionError, Source, ends_with, free_module_name
from pyschema.emit.module_scope import Origin, public_origin
from pyschema.emit.module_writer import ModuleWriter, Types, is_generated
from pyschema.emit.python_names import module_name
from pyschema.emit.service_writer import ServiceWriter
from pyschema.emit.stub_writer import StubWriter
from pyschema.emit.symbols import Symbol, Symbols
from pyschema.errors import Error

__all__ = [
    "DEFAULT_COMMAND",
    "DefaultVectors",
    "Form",
    "MirrorPackage",
    "Mirrored",
    "OptionError",
    "Style",
    "emit",
    "ends_with",
    "is_generated",
    "module_name",
    "modules_of",
]

DEFAULT_COMMAND = "pyschema generate"


class Mirrored(NamedTuple):
    """Says where the types of one entry schema are in the package."""

    modules: tuple[str, ...]
    """Every module that it needs. Its own comes last."""
    classes: Mapping[str, tuple[str, str]]
    """By qualified name: the module and the Python name of each class, or of a union's alias."""
    imported: tuple[str, ...]
    """The modules of other packages that it takes classes from."""
    services: tuple[str, ...]
    """The gRPC modules beside its modules, if those were asked for."""

    @property
    def module(self) -> str:
        return self.modules[-1]


class MirrorPackage(NamedTuple):
    texts: Mapping[str, str]
    """The source of each module, by its name."""
    entries: Sequence[Mirrored]
    """Where each entry schema is mirrored, in the order of the schemas."""


def emit(
    schemas: Sequence[model.Schema],
    *,
    modules: Mapping[str, str] | None = None,
    imports: Mapping[str, str] | None = None,
    forms: Mapping[str, Form] | None = None,
    arrays: bool = False,
    default_vectors: DefaultVectors = "absent",
    styles: Mapping[str, Style] | None = None,
    stubs: bool = False,
    grpc: Container[int] = (),
    command: str = DEFAULT_COMMAND,
) -> MirrorPackage:
    """Mirror schemas. A file that several of them include gets one module.

    Args:
        schemas: The entries.
        modules: Module names, by the name of a file or the end of its path. The default is the file's stem.
        imports: The modules that already have the classes of included files, by the same keys.
        forms: Python forms, by the end of a vector field's qualified name.
        arrays: Make a numpy array of each vector of numbers that has no form of its own, except `[ubyte]`.
        default_vectors: Whether a vector that a constructor does not mention is left out, or written empty.
        styles: By module name, what holds there in place of `arrays` and `default_vectors`.
        stubs: Give the text of each module's .pyi file in place of its own.
        grpc: The indices of the entries whose files get a module for their services.
        command: What each module's header tells people to run.
    """
    module_map = ModuleMap(schemas, modules or {}, imports or {})
    declarations = (part for source in module_map.sources if source.module for part in source.declarations)
    chosen = Forms(forms or {}, declarations, Style(arrays, default_vectors), styles or {})
    groups = [Symbols(sources) for sources in module_map.groups]
    types: Types = {(cls.source, cls.declaration.name): cls for group in groups for cls in group.types}
    taken = {source.module.lower() for source in module_map.sources}
    texts: dict[str, str] = {}
    shared: dict[Source, str] = {}

    def write(name: str, origin: str, doc: str, own: Symbols | None, passed_on: dict[Symbol, Origin]) -> None:
        if stubs:
            texts[name] = StubWriter(own, passed_on, types, chosen).stub(name)
        else:
            texts[name] = ModuleWriter(own, passed_on, types, chosen).text(name, origin, doc, command)

    for group in groups:
        first, *others = sorted(group.sources, key=lambda source: source.module)
        if first.imported_from:
            continue
        if not others:
            write(first.module, first.name, first.file.doc, group, _foreign_root(first, types))
            continue
        private = free_module_name(f"_{first.module}_shared", taken)
        shared.update(dict.fromkeys(group.sources, private))
        listing = ", ".join(source.name for source in (first, *others))
        doc = "The types of files that need each other. Import them from each file's own module."
        write(private, "the .fbs files", f"{doc}\n\n{listing}", group, {})
        for source in group.sources:
            passed_on = {symbol: Origin(f".{private}", symbol.name) for symbol in group.of(source)}
            for root, origin in _foreign_root(source, types).items():
                passed_on[root] = Origin(f".{private}", root.name) if root.source in group.sources else origin
            write(source.module, source.name, source.file.doc, None, passed_on)

    entries = []
    for index, (schema, sources) in enumerate(zip(schemas, module_map.entries, strict=True)):
        symbols = {name: types[source, name] for source in sources for name in source.file.declarations}
        services = []
        for file, source in zip(schema.files, sources, strict=True):
            if index in grpc and file.services and source.module:
                name = f"{source.module}_grpc"
                text = ServiceWriter(source, file.services, symbols).text(name, command)
                if name.lower() in taken or texts.setdefault(name, text) != text:
                    raise Error(f"{name}.py is needed for the services of {file.path} and for another file")
                services.append(name)
        names = [*(shared.get(source) for source in sources), *(source.module for source in sources)]
        classes = {name: (symbol.source.module, symbol.public) for name, symbol in symbols.items()}
        imported = tuple(source.imported_from for source in sources if source.imported_from)
        needed = tuple(dict.fromkeys(filter(None, names)))
        entries.append(Mirrored(needed, classes, imported, tuple(services)))
    return MirrorPackage(texts, entries)


def modules_of(schemas: Sequence[model.Schema], imports: Mapping[str, str]) -> list[list[str]]:
    """List the default module names of each schema's files. The schema's own module comes last."""
    return [
        [source.module for source in sources if source.module]
        for sources in ModuleMap(schemas, {}, imports).entries
    ]


def _foreign_root(source: Source, types: Types) -> dict[Symbol, Origin]:
    """Find a file's root if another file declares it, so that this file's module can export it too."""
    root = source.file.root
    if root is None or root not in source.homes or source.homes[root] is source:
        return {}
    symbol = types[source.homes[root], root]
    return {symbol: public_origin(symbol)}
