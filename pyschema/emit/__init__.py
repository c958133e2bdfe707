"""Model -> mirror: the source of a package with one module for each .fbs file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyschema import model
from pyschema.emit.forms import DefaultVectors, Form, Forms, Style
from pyschema.emit.module_map import ModuleMap, OptionError, Source, free_module_name
from pyschema.emit.module_scope import Origin, public_origin
from pyschema.emit.module_writer import ModuleWriter, Types, is_generated
from pyschema.emit.python_names import module_name
from pyschema.emit.stub_writer import StubWriter
from pyschema.emit.symbols import Symbol, Symbols

__all__ = [
    "DEFAULT_COMMAND",
    "DefaultVectors",
    "Form",
    "MirrorPackage",
    "Mirrored",
    "OptionError",
    "Style",
    "emit",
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

    @property
    def module(self) -> str:
        return self.modules[-1]


class MirrorPackage(NamedTuple):
    texts: Mapping[str, str]
    """By module name."""
    entries: Sequence[Mirrored]
    """One for each schema, in their order."""


def emit(
    schemas: Sequence[model.Schema],
    *,
    modules: Mapping[str, str] | None = None,
    forms: Mapping[str, Form] | None = None,
    arrays: bool = False,
    default_vectors: DefaultVectors = "absent",
    styles: Mapping[str, Style] | None = None,
    stubs: bool = False,
    command: str = DEFAULT_COMMAND,
) -> MirrorPackage:
    """Mirror schemas. A file that several of them include gets one module.

    Args:
        schemas: The entries.
        modules: Module names, by the name of a file or the end of its path. The default is the file's stem.
        forms: Python forms, by the end of a vector field's qualified name.
        arrays: Make a numpy array of each vector of numbers that has no form of its own, except `[ubyte]`.
        default_vectors: Whether a vector that a constructor does not mention is left out, or written empty.
        styles: By module name, what holds there in place of `arrays` and `default_vectors`.
        stubs: Give the text of each module's .pyi file in place of its own.
        command: What each module's header tells people to run.
    """
    module_map = ModuleMap(schemas, modules or {})
    declarations = (each for source in module_map.sources for each in source.declarations)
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
        if not others:
            write(first.module, first.name, first.file.doc, group, _foreign_root(first, types))
            continue
        private = free_module_name(f"_{first.module}_shared", taken)
        shared.update(dict.fromkeys(group.sources, private))
        listing = ", ".join(source.name for source in (first, *others))
        doc = (
            f"The types of files that need each other. Import them from each file's own module.\n\n{listing}"
        )
        write(private, "the .fbs files", doc, group, {})
        for source in group.sources:
            passed_on = {each: Origin(private, each.name) for each in group.of(source)}
            for root, origin in _foreign_root(source, types).items():
                passed_on[root] = Origin(private, root.name) if root.source in group.sources else origin
            write(source.module, source.name, source.file.doc, None, passed_on)

    entries = []
    for sources in module_map.entries:
        names = [*(shared[each] for each in sources if each in shared), *(each.module for each in sources)]
        classes = {
            name: (each.module, types[each, name].public)
            for each in sources
            for name in each.file.declarations
        }
        entries.append(Mirrored(tuple(dict.fromkeys(names)), classes))
    return MirrorPackage(texts, entries)


def modules_of(schemas: Sequence[model.Schema]) -> list[list[str]]:
    """List the default module names of each schema's files. The schema's own module comes last."""
    return [[source.module for source in sources] for sources in ModuleMap(schemas, {}).entries]


def _foreign_root(source: Source, types: Types) -> dict[Symbol, Origin]:
    """Find a file's root if another file declares it, so that this file's module can export it too."""
    root = source.file.root
    if root is None or root not in source.homes or source.homes[root] is source:
        return {}
    symbol = types[source.homes[root], root]
    return {symbol: public_origin(symbol)}
